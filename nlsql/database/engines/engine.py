"""What the worker needs from an engine."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import sqlalchemy
from sqlalchemy import URL, Connection
from sqlalchemy.exc import DBAPIError

from nlsql.database.guard.policy import Survey
from nlsql.database.guard.rules import Rules
from nlsql.database.schema import Account
from nlsql.errors import DatabaseError, QueryError, UnknownNameError, UsageError

CONNECT_SECONDS = 10
CANCEL_ATTEMPTS = 4
CANCEL_PAUSE_SECONDS = 0.05


@dataclass(frozen=True)
class Cursor:
    columns: Sequence[str]
    rows: Iterable[Sequence[object]]
    losses: Callable[[], Sequence[str]] = tuple
    """Once every row is read: the engine's warnings that it dropped rows or cut values."""


class Engine(Protocol):
    rules: Rules
    advice: str

    def survey(self) -> Survey: ...

    def execute(self, sql: str, backstop: float | None) -> AbstractContextManager[Cursor]:
        """Run `sql` as written, read-only, on a fresh connection, and stream its rows.

        A server that can is told to end the query by itself after `backstop` seconds.
        """

    def cancel(self) -> None:
        """Stop the running query on the server. Called from another thread, before exiting."""

    def account(self) -> Account: ...


class Server:
    """Connects afresh each time, so no lock outlives a query and no dropped connection matters."""

    def __init__(self, name: str, url: URL, **options: Any) -> None:
        self._name = name
        try:
            self._engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, **options)
        except ValueError as error:
            raise self._bad_parameter(error) from None

    def connect(self) -> Connection:
        try:
            # Otherwise a driver takes % and : in the SQL for placeholders.
            return self._engine.connect().execution_options(no_parameters=True)
        except DBAPIError as error:
            cause = " ".join(str(error.orig.args[-1] if error.orig else error).split())
            raise DatabaseError(f"Cannot connect to {self._name}: {cause}") from None
        except (TypeError, ValueError, OSError) as error:
            raise self._bad_parameter(error) from None

    def _bad_parameter(self, error: Exception) -> UsageError:
        return UsageError(f"The driver cannot use a parameter in the URL of {self._name}: {error}")


def fetch(connection: Connection, sql: str) -> list[Any]:
    return list(connection.exec_driver_sql(sql))


def query_error(message: str, unknown: Mapping[str, str]) -> QueryError:
    """`unknown` has a pattern for "column" and one for "table", whose group is the name."""
    for kind, pattern in unknown.items():
        if match := re.search(pattern, message):
            return UnknownNameError(message, kind, match[1])
    return QueryError(message)
