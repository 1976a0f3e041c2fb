"""What a run reports as it goes. The live view, and any program that embeds nlsql, reads these."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from typing import Literal, TypeVar, cast

from nlsql.core.budget import Usage as Usage
from nlsql.core.results import Caveat as Caveat
from nlsql.core.results import Cell, Result, Rows, cell_text
from nlsql.core.results import Reference as Reference
from nlsql.errors import (
    ActionError,
    AmbiguityError,
    DeclinedError,
    LimitError,
    NlsqlError,
    RefusedError,
)


class Status(StrEnum):
    ANSWERED = "answered"
    FAILED = "failed"
    REFUSED = "refused"
    PARTIAL = "partial"
    UNVERIFIED = "unverified"
    NEEDS_INPUT = "needs_input"
    CANCELLED = "cancelled"


Quotation = tuple[Reference, str]
"""A piece of knowledge, with the words of it that an answer may repeat."""


@dataclass(frozen=True)
class Citation:
    """A piece of an answer's text that is a cell, or was worked out from several."""

    start: int
    text: str
    cells: tuple[Cell, ...]


@dataclass(frozen=True)
class Answer:
    status: Status
    text: str | None = None
    error: str | None = None
    rows: Rows = field(default_factory=Rows)
    basis: tuple[Result, ...] = ()
    """The queries that it rests on. The rows are those of the one that it cites most."""
    warnings: tuple[Caveat, ...] = ()
    cited: tuple[Cell, ...] = ()
    unfilled: str | None = None
    """The text with its citations left as they were written, if it cites a hidden cell."""
    knowledge: tuple[Reference, ...] = ()
    """What its queries follow, and the documents and examples that the model was given."""
    citations: tuple[Citation, ...] = field(default=(), repr=False, compare=False)
    """In the order of the text."""
    is_markdown: bool = False
    """Whether a model wrote the text's sentences. Titles and saved questions give plain text."""

    @property
    def redacted_text(self) -> str | None:
        """What the model and the log may have of the text."""
        return self.text and (self.unfilled or self.text)

    def with_warnings(self, *caveats: Caveat) -> "Answer":
        return replace(self, warnings=(*self.warnings, *caveats))


@dataclass(frozen=True)
class Started:
    run: str
    question: str
    databases: tuple[str, ...]
    model: str
    prompt_version: str = ""
    """A hash of the prompts and the tools' definitions."""
    is_replay: bool = False
    max_seconds: float = 0
    db: tuple[str, ...] = ()
    """What to give `--db` to reach the same databases. It holds no password."""
    today: date | None = None


@dataclass(frozen=True)
class Draft:
    """The end of a reply that is still arriving, with its digits masked."""

    text: str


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
    full_error: str | None = None
    """For the user's eyes alone, where `text` leaves out what the database said."""
    error: ActionError | None = field(default=None, repr=False, compare=False)
    repaired_sql: str | None = None
    """What ran in place of a query that failed."""
    question: str | None = None
    """Something that only the user can settle."""
    knowledge: Sequence[Quotation] = ()


@dataclass(frozen=True)
class Rejected:
    """A reply that was sent back instead of being used."""

    reason: Literal["ungrounded", "premature", "cut_off", "empty", "no_action", "doubtful"]
    detail: str


@dataclass(frozen=True)
class Notice:
    """A change of course that the loop made by itself."""

    text: str


@dataclass(frozen=True)
class Retrying:
    reason: str
    retry: int
    max_retries: int
    seconds: float
    """The wait before it."""


@dataclass(frozen=True)
class Finished:
    run: str
    question: str | None
    answer: Answer
    results: tuple[Result, ...] = ()
    usage: Usage = field(default_factory=Usage)
    is_private: bool = False
    """Whether the model was shown no values."""
    summary: str | None = None
    """Of the conversation's oldest questions, if this run wrote a new one."""
    time: float = field(default_factory=time.time, repr=False, compare=False)

    @property
    def queries(self) -> list[Result]:
        return [result for result in self.results if result.query]


Event = Started | Draft | Thought | Action | Observation | Rejected | Notice | Retrying | Finished


@dataclass(frozen=True)
class Progress:
    """Of slow set-up, which comes before any run."""

    task: str
    share: float | None = None
    """From 0 to 1, if that is known. The last report of a task has 1."""
    outcome: tuple[str, ...] = ()
    """Lines for the trace, with the last report."""


FETCHING = "Fetching"
"""The task whose outcome is a fetch for a combined query."""
Notify = Callable[[str], None]
"""Tells the user of surprising set-up."""
OnProgress = Callable[[Progress], None]
_Outcome = TypeVar("_Outcome")
Reporting = Generator[Event, None, _Outcome]
"""Work that reports events as it goes, and then returns its outcome."""


def outcome_of(work: Reporting[_Outcome]) -> _Outcome:
    """Do the work without reading its events."""
    try:
        while True:
            next(work)
    except StopIteration as ending:
        return cast(_Outcome, ending.value)


def new_run_id() -> str:
    return uuid.uuid4().hex[:12]


def resting_on(cells: Sequence[Cell], text: str) -> Answer:
    used = list({cell.result.id: cell.result for cell in cells}.values())
    queries = {query.id: query for result in used for query in result.queries()}
    basis = tuple(sorted(queries.values(), key=lambda result: result.number))
    uses = Counter(query.id for cell in cells for query in cell.result.queries()[-1:])
    rows = max(reversed(basis), key=lambda result: uses[result.id]).rows if basis else Rows()
    return Answer(Status.ANSWERED, text, None, rows, basis, caveats_of(used), tuple(cells))


def as_lines(lines: Iterable[tuple[str, Sequence[Citation]]], answer: Answer) -> Answer:
    """Give an answer a text of several lines. Each has citations that count from its own start."""
    texts, citations, start = [], list[Citation](), 0
    for text, own in lines:
        texts.append(text)
        citations += (replace(one, start=start + one.start) for one in own)
        start += len(text) + 1
    return replace(answer, text="\n".join(texts), citations=tuple(citations))


def failure(error: NlsqlError) -> Answer:
    """Return the answer for a query that failed, when there is no model to try another."""
    if isinstance(error, DeclinedError):
        return Answer(Status.CANCELLED)
    statuses: dict[type, Status] = {
        RefusedError: Status.REFUSED,
        LimitError: Status.PARTIAL,
        AmbiguityError: Status.NEEDS_INPUT,
    }
    return Answer(statuses.get(type(error), Status.FAILED), error=str(error))


def caveats_of(results: Sequence[Result]) -> tuple[Caveat, ...]:
    constants = {
        value
        for result in results
        for origin in result.origins
        for value in origin.assumed - origin.conversions
    }
    assumptions = (
        Caveat("assumption", f"This assumes {cell_text(value)}, which is not from the data.")
        for value in sorted(constants)
    )
    queries = (query for result in results for query in result.queries())
    found = (caveat for query in queries for caveat in caveats_in(query.rows))
    return tuple(dict.fromkeys((*assumptions, *found)))


def caveats_in(rows: Rows) -> tuple[Caveat, ...]:
    lost = (f"The database left data out of this result: {loss}" for loss in rows.losses)
    return (*(Caveat("incomplete", loss) for loss in lost), *rows.caveats)
