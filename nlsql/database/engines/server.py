"""Connecting to a database server, through SQLAlchemy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy
from sqlalchemy import URL, Connection
from sqlalchemy.exc import DBAPIError

from nlsql.errors import DatabaseError, UsageError

CONNECT_SECONDS = 10
CANCEL_ATTEMPTS = 4
CANCEL_PAUSE_SECONDS = 0.05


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
            raise DatabaseError(f"Cannot connect to {self._name}: {_cause(error)}") from None
        except (TypeError, ValueError, OSError) as error:
            raise self._bad_parameter(error) from None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """For nlsql's own queries, whose failure no model can mend."""
        try:
            with self.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise DatabaseError(f"Cannot read {self._name}: {_cause(error)}") from None

    def _bad_parameter(self, error: Exception) -> UsageError:
        return UsageError(f"The driver cannot use a parameter in the URL of {self._name}: {error}")


def _cause(error: DBAPIError) -> str:
    """On one line, and without PyMySQL's error code."""
    details = error.orig.args if error.orig else ()
    return " ".join(str(details[-1]).split()) if details and details[-1] else "no reason was given"


def fetch(connection: Connection, sql: str) -> list[Any]:
    return list(connection.exec_driver_sql(sql))
