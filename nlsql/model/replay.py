"""Recordings of model calls: their file format, and the transports that write and play them."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from itertools import accumulate, zip_longest
from os.path import commonprefix
from pathlib import Path
from threading import Lock
from typing import Literal

from pydantic import BaseModel, Field, ValidationError, field_serializer, field_validator

from nlsql.core.files import write_errors, write_text
from nlsql.errors import ModelError, UsageError
from nlsql.events import Notify
from nlsql.model.messages import Call, Json
from nlsql.model.reply import read_reply
from nlsql.model.traits import Traits
from nlsql.model.transport import Attempt, Completion, FaultError, FaultKind, ReplyStream, Transport

_MAX_BYTES = 256 * 2**20
_OPENING = b'{"format":"nlsql recording"'
_BEFORE, _AFTER = 30, 50
_STORED_KINDS = {"transient": "passing", "permanent": "lasting"}
"""How the format spells them."""
# SQLite's version comes with Python, and the zone with the machine.
_OF_THE_MACHINE = re.compile(r"(?<=\bSQLite) \d+(?:\.\d+)+|(?<=\bin the time zone) [\w/+:-]+")
_RESULT = re.compile(
    r"^(?:Observation: )?(r\d+): ((?:more than )?[\d,]+ rows?).*(?:\n<data>\n((?s:.*?))\n</data>)?",
    re.MULTILINE,
)
_PARTS = {"system": "the instructions or the schema", "assistant": "an earlier reply"}


class Heading(BaseModel):
    format: Literal["nlsql recording"] = "nlsql recording"
    version: int = 2
    today: date
    models: list[Traits] = Field(min_length=1)
    """The main one, and then any for side work."""


class RecordedFault(BaseModel):
    kind: FaultKind
    message: str
    detail: str

    @field_validator("kind", mode="before")
    @classmethod
    def _read_kind(cls, stored: object) -> object:
        return next((kind for kind, name in _STORED_KINDS.items() if name == stored), stored)

    @field_serializer("kind")
    def _write_kind(self, kind: FaultKind) -> str:
        return _STORED_KINDS.get(kind, kind)


class RecordedAttempt(BaseModel):
    run: str
    question: str
    request: Json
    reply: Completion | None = None
    fault: RecordedFault | None = None
    context_window: int | None = None
    """As the endpoint had reported it. It decides how much later requests hold."""
    is_version_1: bool = Field(default=False, exclude=True)
    """If so, its request was written from other prompts."""


class Recording:
    """A recording's file, which is replaced only once there is an attempt to put in it."""

    def __init__(self, path: Path, heading: Heading, notify: Notify) -> None:
        self._path, self._notify = path, notify
        self._heading: Heading | None = heading
        self._has_failed = False
        self._lock = Lock()

    def add(self, entry: RecordedAttempt) -> None:
        with self._lock:
            try:
                if not self._has_failed:
                    self._append(entry)
            except OSError as error:
                self._has_failed = True
                self._notify(f"The recording {self._path} is incomplete: {error.strerror}.")

    def _append(self, entry: RecordedAttempt) -> None:
        if self._heading:
            write_text(self._path, f"{self._heading.model_dump_json()}\n", is_private=True)
            self._heading = None
        with self._path.open("a", encoding="utf-8") as file:
            file.write(f"{entry.model_dump_json()}\n")


class Recorder:
    def __init__(self, transport: Transport, recording: Recording) -> None:
        self._transport, self._recording = transport, recording
        self._window: int | None = None

    def context_window(self, model: str) -> int | None:
        self._window = self._transport.context_window(model)
        return self._window

    def send(self, attempt: Attempt) -> ReplyStream:
        entry = RecordedAttempt(run=attempt.run, question=attempt.question, request=attempt.body)
        entry.context_window = self._window
        try:
            entry.reply = yield from self._transport.send(attempt)
        except FaultError as error:
            entry.fault = RecordedFault(kind=error.kind, message=str(error), detail=error.detail)
            raise
        finally:
            self._recording.add(entry)
        return entry.reply


def check_recordable(path: Path) -> None:
    with write_errors(path):
        if not path.resolve().parent.is_dir():
            raise UsageError(f"Cannot write {path}: its folder does not exist.")
        if path.exists() and not (path.is_file() and _start_of(path) in (b"", _OPENING)):
            raise UsageError(f"{path} exists and is not a recording, so it is not replaced.")


def read_recording(path: Path) -> tuple[Heading, list[RecordedAttempt]]:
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
                entries.append(RecordedAttempt.model_validate_json(line))
            elif (heading := Heading.model_validate_json(line)).version not in (1, 2):
                raise UsageError(f"{path} was recorded by a later nlsql.")
        except ValidationError:
            if heading:
                raise UsageError(f"Line {number} of the recording {path} is damaged.") from None
            break
    if heading is None:
        raise UsageError(f"{path} is not a recording. --record makes one.")
    return heading, list(_migrated(entries)) if heading.version == 1 else entries


def _migrated(entries: list[RecordedAttempt]) -> Iterator[RecordedAttempt]:
    """Version 1 sent an answer with its query. If that was taken, it becomes the next reply."""
    for at, entry in enumerate(entries, 1):
        entry.is_version_1 = True
        thought, calls = _read(entry.reply) if entry.reply else ("", ())
        if not (entry.reply and any(map(_has_answer, calls))):
            yield entry
            continue
        entry.reply = _without_answers(entry.reply, thought, calls)
        yield entry
        following = next((later for later in entries[at:] if later.run == entry.run), None)
        # A vote, a plan or a review also has further calls, but they do not repeat this one.
        went_on = following and calls[-1].arguments in _last_arguments(following.request)
        if (answer := calls[-1].arguments.get("answer")) and not went_on:
            reply = Completion({"role": "assistant", "content": answer}, "stop")
            yield entry.model_copy(update={"request": {}, "reply": reply})


def _has_answer(call: Call) -> bool:
    return call.tool == "run_sql" and "answer" in call.arguments


def _read(completion: Completion) -> tuple[str, tuple[Call, ...]]:
    try:
        reply = read_reply(completion, turn=0)
    except ModelError:
        return "", ()
    return reply.text, reply.calls


def _without_answers(completion: Completion, thought: str, calls: tuple[Call, ...]) -> Completion:
    kept = [
        {name: value for name, value in call.arguments.items() if name != "answer"}
        for call in calls
    ]
    if not (native := completion.message.get("tool_calls")):
        action = json.dumps({"thought": thought, "tool": calls[0].tool, **kept[0]})
        return replace(completion, message=completion.message | {"content": action})
    rewritten = [
        entry | {"function": {"name": call.tool, "arguments": json.dumps(arguments)}}
        if _has_answer(call)
        else entry
        for entry, call, arguments in zip(native, calls, kept, strict=True)
    ]
    return replace(completion, message=completion.message | {"tool_calls": rewritten})


def _last_arguments(request: Json) -> list[object]:
    """Return the arguments of the calls in the last reply that a request repeats."""
    for message in reversed(_messages(request)):
        if message.get("type") == "function_call":
            message = {"role": "assistant", "tool_calls": [{"function": message}]}
        if message.get("role") == "assistant":
            return [call.arguments for call in _read(Completion(message))[1]]
    return []


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(_OPENING))


class Replay:
    def __init__(self, entries: Iterable[RecordedAttempt]) -> None:
        runs: dict[str, list[RecordedAttempt]] = defaultdict(list)
        self._windows: dict[str, int] = {}
        for entry in entries:
            runs[entry.run].append(entry)
            if entry.context_window:
                self._windows[str(entry.request.get("model"))] = entry.context_window
        self._unplayed = list(runs.values())
        self._playing: dict[str, deque[tuple[int, RecordedAttempt]]] = {}
        self._departures: dict[str, dict[str, str]] = defaultdict(dict)
        self._lock = Lock()

    def send(self, attempt: Attempt) -> ReplyStream:
        attempt.meanwhile()
        left = self._entries_for(attempt)
        if not left or not (left[0][1].reply or left[0][1].fault):
            raise FaultError("permanent", "The run needs a model call after the recording's last.")
        number, entry = left.popleft()
        compare = _difference_in_rows if entry.is_version_1 else _difference
        if found := compare(entry.request, attempt.body):
            part, detail = found
            message = f"Model call {number} departs from the recording in {part}{detail}."
            self._departures[attempt.run].setdefault(part, message)
        if entry.fault:
            raise FaultError(entry.fault.kind, entry.fault.message, entry.fault.detail, 0)
        yield from ()
        assert entry.reply
        return entry.reply

    def context_window(self, model: str) -> int | None:
        return self._windows.get(model)

    def departures(self, run: str) -> list[str]:
        """Return the ways in which a finished run differed from the recording."""
        left = self._playing.pop(run, None)
        early = [f"The run ended before model call {left[0][0]} of the recording."] if left else []
        return [*self._departures.pop(run, {}).values(), *early]

    def _entries_for(self, attempt: Attempt) -> deque[tuple[int, RecordedAttempt]]:
        """Return the run's unplayed attempts. Only a recording of the same question will do."""
        with self._lock:
            if attempt.run not in self._playing:
                same = [run for run in self._unplayed if run[0].question == attempt.question]
                if not same:
                    held = "; ".join(f'"{run[0].question}"' for run in self._unplayed[:3])
                    message = "The question departs from the recording, which has replies for"
                    raise FaultError("permanent", f"{message} {held or 'no further question'}.")
                self._unplayed.remove(same[0])
                # A reply that was split off by migration has no request, and no number of its own.
                numbers = accumulate(int(bool(entry.request)) for entry in same[0])
                self._playing[attempt.run] = deque(zip(numbers, same[0], strict=True))
            return self._playing[attempt.run]


def _difference(recorded: Json, sent: Json) -> tuple[str, str] | None:
    """Name the last part of a request that differs, as the likeliest to be new, and say how."""
    pairs: list[tuple[Json, Json]] = list(
        zip_longest(_messages(recorded), _messages(sent), fillvalue={})
    )
    for pair in reversed(pairs):
        old, new = map(_without_the_machine, pair)
        if old != new:
            role = new.get("role") or ("tool" if "output" in new else "assistant")
            is_observation = role == "tool" or _text(new).startswith("Observation:")
            part = "a tool's result" if is_observation else _PARTS.get(role, "the conversation")
            return part, _contrast(_text(old), _text(new))
    if recorded.get("tools") != sent.get("tools"):
        return "the tools that are offered", ""
    return None


def _difference_in_rows(recorded: Json, sent: Json) -> tuple[str, str] | None:
    """Compare only each result's count and the rows that both requests show."""
    now = _results_in(sent)
    for name, old in _results_in(recorded).items():
        if name not in now and old[1:]:
            return "a tool's result", f": there is no {name}"
        for was, line in zip(old, now.get(name, ()), strict=False):
            if was != line and "… [cut]" not in was + line:
                return "a tool's result", _contrast(was, line)
    return None


def _results_in(request: Json) -> dict[str, list[str]]:
    texts = (_text(message) for message in _messages(request) if message.get("role") != "system")
    found = _RESULT.findall("\n".join(texts))
    return {name: [count, *table.splitlines()] for name, count, table in found}


def _messages(request: Json) -> list[Json]:
    messages = request.get("input") or request.get("messages") or ()
    return [message for message in messages if isinstance(message, dict)]


def _without_the_machine(message: Json) -> Json:
    if not isinstance(message.get("content"), str):
        return message
    return message | {"content": _OF_THE_MACHINE.sub("", message["content"])}


def _text(message: object) -> str:
    text = (message.get("content") or message.get("output")) if isinstance(message, dict) else None
    return text if isinstance(text, str) else json.dumps(message, ensure_ascii=False)


def _contrast(old: str, new: str) -> str:
    at = len(commonprefix([old, new]))  # noqa: RUF071
    was, now = (" ".join(text[max(0, at - _BEFORE) : at + _AFTER].split()) for text in (old, new))
    return f': "{was}" is now "{now}"' if was != now else ""
