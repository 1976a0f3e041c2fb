"""The requests that the worker takes, and the replies that it sends."""

from dataclasses import dataclass, field

from nlsql.core.results import Rows
from nlsql.core.schema import Table
from nlsql.database.sources.source import Limits, Source
from nlsql.privacy.kinds import Kind


@dataclass(frozen=True)
class ReadSchema:
    """Always the first request: it also opens the database."""

    source: Source
    limits: Limits


@dataclass(frozen=True)
class RereadSchema:
    """The reply is the new Schema, or None if it has not changed."""


@dataclass(frozen=True)
class SampleTables:
    """The replies are a Sample for each table that there is time for, and a Tail."""

    tables: tuple[Table, ...]
    seconds: float


@dataclass(frozen=True)
class Sample:
    table: str
    rows: int = 0
    is_whole: bool = False
    values: dict[str, dict[str, int]] = field(default_factory=dict)
    """How often each column has each value, commonest first. Both are by `sql_name`."""
    masked: dict[str, Kind] = field(default_factory=dict)
    """The kind of value that was left out of `values`, by column."""
    total: int | None = None
    """How many rows the table has, if that was cheap to learn."""
    is_estimate: bool = False
    has_failed: bool = False


@dataclass(frozen=True)
class RunQuery:
    """The replies are a Head, any number of Batches, and a Tail."""

    sql: str
    probe_seconds: float | None = None
    """For a query of nlsql's own: its time limit, past which the worker lives on."""
    is_screened: bool = False
    """Whether its rows or its error may be told to the model, or stored."""
    may_look: bool = False
    """Whether a few rows of the columns that it shows may be read, to learn what they hold."""
    on_behalf_of: str | None = None
    """The combined query that it fetches for, whose use of the columns decides their doubts."""


@dataclass(frozen=True)
class ReadAccount:
    pass


@dataclass(frozen=True)
class ReadStatistics:
    table: Table


@dataclass(frozen=True)
class ReadIndexes:
    table: Table


@dataclass(frozen=True)
class Head:
    header: Rows
    """The result's columns, and which of them are hidden."""
    seconds: float


@dataclass(frozen=True)
class Batch:
    pickled_rows: bytes
    count: int
    seconds: float
    """Spent on the database, and so not in waiting for the reader."""


@dataclass(frozen=True)
class Tail:
    losses: tuple[str, ...] = ()
    seconds: float | None = None
    """How long the database worked on the query."""


Request = (
    ReadSchema | RereadSchema | SampleTables | RunQuery | ReadAccount | ReadStatistics | ReadIndexes
)
