"""Cutting a cursor's rows into batches of bounded size, in types that need no driver to read."""

import pickle
import time as clock
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain, islice

from nlsql.core.results import Rows
from nlsql.core.schema import Table
from nlsql.database.sources.source import Source
from nlsql.errors import LimitError
from nlsql.privacy.kinds import Kind

_BATCH_BYTES = 2**18
_MAX_BATCH_ROWS = 4096
_PLAIN_TYPES = {type(None), str, int, float, bool, Decimal, bytes}


@dataclass(frozen=True)
class Limits:
    seconds: float
    rows: int
    """How many are kept in memory. An export has no such limit."""
    counting_seconds: float = 0
    """How long to go on reading past those, to learn how many there are."""
    memory_bytes: int = 2**30
    result_bytes: int = 32 * 2**20


@dataclass(frozen=True)
class ReadSchema:
    """Always the first request: it also opens the database."""

    source: Source
    limits: Limits


@dataclass(frozen=True)
class RereadSchema:
    """The reply is None if it has not changed."""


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
    """What has been left out of those, by column."""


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


@dataclass(frozen=True)
class ReadAccount:
    pass


@dataclass(frozen=True)
class ReadStatistics:
    table: Table


@dataclass(frozen=True)
class Head:
    header: Rows
    """The result's columns, and which of them are hidden."""
    seconds: float


@dataclass(frozen=True)
class Batch:
    pickled_rows: bytes
    seconds: float
    """Spent on the database, and so not in waiting for the reader."""


@dataclass(frozen=True)
class Tail:
    losses: tuple[str, ...] = ()
    seconds: float | None = None
    """How long the database worked on the query."""


Request = ReadSchema | RereadSchema | SampleTables | RunQuery | ReadAccount | ReadStatistics


def batches(rows: Iterable[Sequence[object]], max_row_bytes: int) -> Iterator[Batch]:
    source, wanted = iter(rows), 1
    while True:
        started = clock.monotonic()
        fetched = list(map(tuple, islice(source, wanted)))
        if not fetched:
            return
        if not _PLAIN_TYPES.issuperset(map(type, chain.from_iterable(fetched))):
            fetched = [tuple(map(_plain, row)) for row in fetched]
        data = pickle.dumps(fetched)
        if len(data) > max_row_bytes * len(fetched):
            raise LimitError(f"One row is larger than {max_row_bytes // 2**20} MB.")
        # The width of a row is not known until some have been read.
        wanted = max(1, min(4 * wanted, _MAX_BATCH_ROWS, _BATCH_BYTES * len(fetched) // len(data)))
        yield Batch(data, clock.monotonic() - started)


def _plain(value: object) -> object:
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"-{-value}" if value.days < 0 else str(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    return bytes(value) if isinstance(value, memoryview | bytearray) else str(value)
