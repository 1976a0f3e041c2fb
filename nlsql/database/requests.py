"""What the worker process can be asked. It replies with a value or an exception."""

from dataclasses import dataclass

from nlsql.database.source import Source


@dataclass(frozen=True)
class Limits:
    seconds: float
    rows: int
    result_bytes: int = 32 * 2**20


@dataclass(frozen=True)
class ReadSchema:
    """Always the first request: it also opens the database."""

    source: Source


@dataclass(frozen=True)
class RunQuery:
    sql: str
    limits: Limits


Request = ReadSchema | RunQuery
