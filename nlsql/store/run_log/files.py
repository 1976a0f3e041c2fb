"""The log's segment files: appending a run's events as they pass, and reading them back."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from nlsql.core.paths import state_folder
from nlsql.errors import UsageError
from nlsql.events import Caveat, Draft, Event, Finished, Started
from nlsql.store.run_log.records import Record, to_record

_SEGMENTS = 10
_SEGMENT_NAME = re.compile(r"runs-(\d{6,})\.jsonl")
_RECORD_START = re.compile(rb'(?=\{"version": \d+, "run": )')


def log_folder() -> Path:
    return state_folder() / "log"


class Appender:
    """Appends the records of one run, all to one segment. Raises OSError."""

    def __init__(self, max_bytes: int) -> None:
        state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        log_folder().mkdir(mode=0o700, exist_ok=True)
        sizes = _segment_sizes()
        number = max(sizes, default=1)
        if sizes.get(number, 0) >= max_bytes // _SEGMENTS:
            number += 1
        # The oldest go, until the newest has room to fill up.
        older = sorted(segment for segment in sizes if segment < number)
        while sum(sizes[segment] for segment in older) > max_bytes - max_bytes // _SEGMENTS:
            # Windows cannot delete one that is being read.
            with suppress(FileNotFoundError, PermissionError):
                _segment(older.pop(0)).unlink()
        self._file = os.open(_segment(number), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def add(self, record: Record) -> None:
        line = f"{json.dumps(record, ensure_ascii=False, default=str)}\n".encode(errors="replace")
        # One write, with no buffer: lines of two processes never mix, and a kill loses none.
        if os.write(self._file, line) < len(line):
            raise OSError(0, "There is no room for it")

    def close(self) -> None:
        with suppress(OSError):
            os.close(self._file)


def read_records() -> Iterator[Record]:
    """Yield every record, oldest first. What is left of a line that was cut short is skipped."""
    for content in _contents():
        for line in content.split(b"\n"):
            yield from _records_in(line)


def records_with(text: str, *, newest_first: bool = False) -> Iterator[Record]:
    """Yield the records whose line holds the text, and parse no others."""
    wanted = text.encode(errors="replace")
    for content in _contents(newest_first=newest_first):
        places = [found.start() for found in re.finditer(re.escape(wanted), content)]
        starts = sorted({content.rfind(b"\n", 0, at) + 1 for at in places}, reverse=newest_first)
        for start in starts:
            end = content.find(b"\n", start)
            yield from _records_in(content[start : end if end >= 0 else None])


def _contents(*, newest_first: bool = False) -> Iterator[bytes]:
    try:
        for number in sorted(_segment_sizes(), reverse=newest_first):
            with suppress(FileNotFoundError):
                yield _segment(number).read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read the log in {log_folder()}: {error.strerror}.") from None


def _records_in(line: bytes) -> Iterator[Record]:
    # After a cut, the next record begins in the middle of the line.
    for start in _RECORD_START.finditer(line):
        with suppress(ValueError, RecursionError):
            record = json.loads(line[start.start() :])
            if all(isinstance(record.get(key), str) for key in ("run", "time", "event")):
                yield record
            return


def _segment(number: int) -> Path:
    return log_folder() / f"runs-{number:06}.jsonl"


def _segment_sizes() -> dict[int, int]:
    sizes = {}
    with suppress(FileNotFoundError), os.scandir(log_folder()) as entries:
        for entry in entries:
            # Another process may be deleting it.
            with suppress(FileNotFoundError):
                if name := _SEGMENT_NAME.fullmatch(entry.name):
                    sizes[int(name[1])] = entry.stat().st_size
    return sizes


def logged(events: Iterable[Event], max_bytes: int) -> Iterator[Event]:
    """Log the events and pass them on. An unwritable log costs a warning, never the answer."""
    problem: Caveat | None = None
    with ExitStack() as resources:
        for event in events:
            try:
                if isinstance(event, Started):
                    run, log = event.run, resources.enter_context(closing(Appender(max_bytes)))
                if not (problem or isinstance(event, Draft)):
                    log.add(to_record(run, event))
            except OSError as error:
                problem = Caveat("log", f"This run is not in the log: {error.strerror}.")
            if problem and isinstance(event, Finished):
                answer = event.answer.with_warnings(problem)
                event = replace(event, answer=answer)
            yield event
