"""What the worker process can be asked. It replies with a value or an exception."""

from dataclasses import dataclass

from nlsql.database.source import Source


@dataclass(frozen=True)
class Limits:
    seconds: float
    rows: int
    memory_bytes: int = 2**30
    result_bytes: int = 32 * 2**20


@dataclass(frozen=True)
class ReadSchema:
    """Always the first request: it also opens the database."""

    source: Source
    limits: Limits


@dataclass(frozen=True)
class RunQuery:
    sql: str


@dataclass(frozen=True)
class ReadAccount:
    pass


Request = ReadSchema | RunQuery | ReadAccount
