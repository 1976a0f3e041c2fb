"""Playing a recording's replies back, and saying where a run departs from it."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import zip_longest
from os.path import commonprefix
from threading import Lock

from nlsql.model.conversation import Json
from nlsql.model.faults import FaultError
from nlsql.model.recording import Entry
from nlsql.model.transport import Arriving, Attempt

_BEFORE, _AFTER = 30, 50
_PARTS = {"system": "the instructions or the schema", "assistant": "an earlier reply"}


class Replay:
    def __init__(self, entries: Iterable[Entry]) -> None:
        runs: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            runs[entry.run].append(entry)
        self._unplayed = list(runs.values())
        self._playing: dict[str, deque[tuple[int, Entry]]] = {}
        self._departures: dict[str, dict[str, str]] = defaultdict(dict)
        self._turn = Lock()

    def send(self, attempt: Attempt) -> Arriving:
        left = self._entries_for(attempt)
        if not left or not (left[0][1].reply or left[0][1].fault):
            raise FaultError("lasting", "The run needs a model call after the recording's last.")
        number, entry = left.popleft()
        if found := _difference(entry.request, attempt.body):
            part, detail = found
            message = f"Model call {number} departs from the recording in {part}{detail}."
            self._departures[attempt.run].setdefault(part, message)
        if entry.fault:
            raise FaultError(entry.fault.kind, entry.fault.message, entry.fault.detail, 0)
        yield from ()
        assert entry.reply
        return entry.reply

    def departures(self, run: str) -> list[str]:
        """For a run that has ended."""
        left = self._playing.pop(run, None)
        early = [f"The run ended before model call {left[0][0]} of the recording."] if left else []
        return [*self._departures.pop(run, {}).values(), *early]

    def _entries_for(self, attempt: Attempt) -> deque[tuple[int, Entry]]:
        """By its question, since replies to another would pass for an answer to this one."""
        with self._turn:
            if attempt.run not in self._playing:
                same = [run for run in self._unplayed if run[0].question == attempt.question]
                if not same:
                    held = "; ".join(f'"{run[0].question}"' for run in self._unplayed[:3])
                    message = "The question departs from the recording, which has replies for"
                    raise FaultError("lasting", f"{message} {held or 'no further question'}.")
                self._unplayed.remove(same[0])
                self._playing[attempt.run] = deque(enumerate(same[0], 1))
            return self._playing[attempt.run]


def _difference(recorded: Json, sent: Json) -> tuple[str, str] | None:
    """The part that differs, and how. The last is the likeliest to be new at this call."""
    key = "input" if "input" in sent else "messages"
    pairs: list[tuple[Json, Json]] = list(
        zip_longest(recorded.get(key) or (), sent[key], fillvalue={})
    )
    for old, new in reversed(pairs):
        if old != new:
            role = new.get("role") or ("tool" if "output" in new else "assistant")
            is_observation = role == "tool" or _text(new).startswith("Observation:")
            part = "a tool's result" if is_observation else _PARTS.get(role, "the conversation")
            return part, _contrast(_text(old), _text(new))
    return (
        ("the tools that are offered", "") if recorded.get("tools") != sent.get("tools") else None
    )


def _text(message: object) -> str:
    text = (message.get("content") or message.get("output")) if isinstance(message, dict) else None
    return text if isinstance(text, str) else json.dumps(message, ensure_ascii=False)


def _contrast(old: str, new: str) -> str:
    at = len(commonprefix([old, new]))  # noqa: RUF071
    was, now = (" ".join(text[max(0, at - _BEFORE) : at + _AFTER].split()) for text in (old, new))
    return f': "{was}" is now "{now}"' if was != now else ""
