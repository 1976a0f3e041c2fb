"""A file of every request and reply: one JSON object a line, the first of which describes it."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from threading import Lock
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from nlsql.errors import UsageError
from nlsql.files import replacing
from nlsql.model.conversation import Json
from nlsql.model.faults import FaultError, Kind
from nlsql.model.traits import Traits
from nlsql.model.transport import Arriving, Attempt, Completion, Transport

_MAX_BYTES = 256 * 2**20
_OPENING = b'{"format":"nlsql recording"'


class Heading(BaseModel):
    format: Literal["nlsql recording"] = "nlsql recording"
    version: int = 1
    today: date
    models: list[Traits] = Field(min_length=1)
    """The main one, and then any for side work."""


class Fault(BaseModel):
    kind: Kind
    message: str
    detail: str


class Entry(BaseModel):
    run: str
    question: str
    request: Json
    reply: Completion | None = None
    fault: Fault | None = None


class Recording:
    """The file is replaced only once there is something to put in it."""

    def __init__(self, path: Path, heading: Heading, notify: Callable[[str], None]) -> None:
        self._path, self._notify = path, notify
        self._heading: Heading | None = heading
        self._has_failed = False
        self._turn = Lock()

    def add(self, entry: Entry) -> None:
        with self._turn:
            try:
                if not self._has_failed:
                    self._append(entry)
            except OSError as error:
                self._has_failed = True
                self._notify(f"The recording {self._path} is incomplete: {error.strerror}.")

    def _append(self, entry: Entry) -> None:
        if self._heading:
            with replacing(self._path, is_private=True) as draft:
                draft.write_text(f"{self._heading.model_dump_json()}\n", encoding="utf-8")
            self._heading = None
        with self._path.open("a", encoding="utf-8") as file:
            file.write(f"{entry.model_dump_json()}\n")


class Recorder:
    def __init__(self, transport: Transport, recording: Recording) -> None:
        self._transport, self._recording = transport, recording

    def send(self, attempt: Attempt) -> Arriving:
        entry = Entry(run=attempt.run, question=attempt.question, request=attempt.body)
        try:
            entry.reply = yield from self._transport.send(attempt)
        except FaultError as error:
            entry.fault = Fault(kind=error.kind, message=str(error), detail=error.detail)
            raise
        finally:
            self._recording.add(entry)
        return entry.reply


def check_recordable(path: Path) -> None:
    try:
        if not path.resolve().parent.is_dir():
            raise UsageError(f"Cannot write {path}: its folder does not exist.")
        if path.exists() and not (path.is_file() and _start_of(path) in (b"", _OPENING)):
            raise UsageError(f"{path} exists and is not a recording, so it is not replaced.")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def read_recording(path: Path) -> tuple[Heading, list[Entry]]:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > _MAX_BYTES:
        raise UsageError(f"{path} is larger than {_MAX_BYTES // 2**20} MB.")
    lines = enumerate(content.decode("utf-8-sig", errors="replace").split("\n"), 1)
    heading, entries = None, []
    for number, line in ((number, line) for number, line in lines if line.strip()):
        try:
            if heading:
                entries.append(Entry.model_validate_json(line))
            elif (heading := Heading.model_validate_json(line)).version != 1:
                raise UsageError(f"{path} was recorded by a later nlsql.")
        except ValidationError:
            if heading:
                raise UsageError(f"Line {number} of the recording {path} is damaged.") from None
            break
    if heading is None:
        raise UsageError(f"{path} is not a recording. --record makes one.")
    return heading, entries


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(_OPENING))
