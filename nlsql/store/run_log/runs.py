"""The runs in the log."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from pydantic import TypeAdapter

from nlsql.errors import UsageError
from nlsql.events import Event, Started, Usage
from nlsql.store.run_log.files import read_records, records_with
from nlsql.store.run_log.records import VERSION, Record, to_event

_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_STARTED, _USAGE = TypeAdapter(Started), TypeAdapter(Usage)


@dataclass
class LoggedRun:
    started: Started
    time: datetime
    status: str
    """A Status, or else "running", or "unfinished" once its time is up."""
    usage: Usage = field(default_factory=Usage)
    calls: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    last_tool: str = ""


def read_runs(since: datetime | None) -> list[LoggedRun]:
    """Read the runs that began at `since` or later, oldest first."""
    return [run for run in _runs_in(read_records()) if since is None or run.time >= since]


def _runs_in(records: Iterable[Record]) -> list[LoggedRun]:
    runs: dict[str, LoggedRun] = {}
    for record in records:
        try:
            if record["event"] == "started":
                runs[record["run"]] = _start(record)
            elif run := runs.get(record["run"]):
                _add(record, run)
        except (KeyError, TypeError, ValueError, OverflowError):
            # One damaged record must not hide the rest.
            continue
    return sorted(runs.values(), key=lambda run: run.time)


def find_run(wanted: str) -> list[Record]:
    """The records of the run whose id begins with `wanted`, or of the last."""
    if wanted == "last":
        starts = records_with('"event": "started"', newest_first=True)
        latest = (run.started.run for record in starts for run in _runs_in([record]))
        wanted = next(latest, wanted)
    records = list(records_with(f'"run": "{wanted}'))
    found = [run.started.run for run in _runs_in(records) if run.started.run.startswith(wanted)]
    if len(found) != 1:
        if wanted == "last":
            raise UsageError("The log has no runs. It keeps questions, but not nlsql sql or run.")
        problem = "Several runs begin with" if found else "The log has no run"
        raise UsageError(f"{problem} {wanted}. nlsql log lists them.")
    return [record for record in records if record["run"] == found[0]]


def events_of(records: list[Record]) -> list[Event]:
    try:
        return [event for record in records if (event := to_event(record))]
    except ValueError:
        raise UsageError("The run's record is damaged. --format jsonl shows it as it is.") from None


def read_since(text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        if span := re.fullmatch(
            r"(\d+(?:\.\d+)?) ?(min|[smhdw])(?:ours?|ays?|eeks?)?", text.strip()
        ):
            return datetime.now(UTC) - timedelta(seconds=float(span[1]) * _UNITS[span[2]])
        return datetime.fromisoformat(text.strip()).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(f"--since: {text!r} is not like 30m, 24h, 7d or 2026-12-01.") from None


def _start(record: Record) -> LoggedRun:
    if record["version"] > VERSION:
        raise UsageError("The log has runs from a later nlsql, which this one cannot read.")
    started = _STARTED.validate_python(record)
    time = datetime.fromisoformat(record["time"]).astimezone()
    is_over = datetime.now(UTC) > time + timedelta(seconds=started.max_seconds)
    return LoggedRun(started, time, "unfinished" if is_over else "running")


def _add(record: Record, run: LoggedRun) -> None:
    if record["event"] == "action":
        run.last_tool = str(record["tool"])
    elif record["event"] == "observation":
        run.calls[run.last_tool] += 1
        run.failures[run.last_tool] += bool(record["failed"])
    elif record["event"] == "finished":
        run.status, run.usage = str(record["status"]), _USAGE.validate_python(record["usage"])
