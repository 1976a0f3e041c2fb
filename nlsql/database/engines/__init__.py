"""One module for each engine, stating only what is particular to it."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from nlsql.database.guard import Rules
from nlsql.database.schema import Schema
from nlsql.database.source import Source
from nlsql.errors import UsageError
from nlsql.results import Row

Cursor = tuple[tuple[str, ...], Iterable[Row]]


class Engine(Protocol):
    rules: Rules

    def read_schema(self) -> Schema: ...

    def execute(self, sql: str, seconds: float) -> AbstractContextManager[Cursor]:
        """Run `sql` as written, read-only, on a fresh connection, and stream its rows."""

    def cancel(self) -> None:
        """Stop the running query. Called from another thread."""


def open_engine(source: Source) -> Engine:
    from nlsql.database.engines.sqlite import Sqlite

    if "://" not in source.location:
        return Sqlite(Path(source.location).expanduser())
    try:
        url = make_url(source.location)
    except (ArgumentError, ValueError):
        raise UsageError(f"The URL of {source.name} is not a database URL.") from None
    if url.get_backend_name() != "sqlite":
        raise UsageError(f"nlsql reads SQLite, and {source.name} is {url.get_backend_name()}.")
    return Sqlite(Path(url.database or "").expanduser())
