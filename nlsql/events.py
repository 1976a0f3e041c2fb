"""What a run reports as it goes. The live view, and any program that embeds nlsql, reads these."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from nlsql.results import Result, Rows


class Status(StrEnum):
    ANSWERED = "answered"
    FAILED = "failed"
    REFUSED = "refused"
    PARTIAL = "partial"
    UNVERIFIED = "unverified"
    NEEDS_INPUT = "needs_input"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Caveat:
    """A warning that belongs beside the answer."""

    kind: str
    message: str


def loss_warnings(results: Iterable[Result]) -> tuple[Caveat, ...]:
    return tuple(
        Caveat("incomplete", f"The database left data out of this result: {loss}")
        for result in results
        for loss in result.rows.losses
    )


@dataclass(frozen=True)
class Answer:
    status: Status
    text: str | None = None
    error: str | None = None
    rows: Rows = field(default_factory=Rows)
    basis: tuple[Result, ...] = ()
    """The queries that the rows come from."""
    warnings: tuple[Caveat, ...] = ()


@dataclass(frozen=True)
class Usage:
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Started:
    run: str
    question: str
    databases: tuple[str, ...]
    model: str


@dataclass(frozen=True)
class Thought:
    text: str


@dataclass(frozen=True)
class Action:
    tool: str
    arguments: Mapping[str, object]


@dataclass(frozen=True)
class Observation:
    text: str
    result: Result | None = None
    failed: bool = False
    is_repeat: bool = False


@dataclass(frozen=True)
class Rejected:
    """A reply that was sent back instead of being used."""

    reason: Literal["ungrounded", "premature", "cut_off", "empty", "no_action"]
    detail: str


@dataclass(frozen=True)
class Notice:
    """A change of course that the loop made by itself."""

    text: str


@dataclass(frozen=True)
class Finished:
    run: str
    question: str | None
    answer: Answer
    queries: tuple[Result, ...] = ()
    usage: Usage = Usage()


Event = Started | Thought | Action | Observation | Rejected | Notice | Finished


def new_run_id() -> str:
    return uuid.uuid4().hex[:12]
