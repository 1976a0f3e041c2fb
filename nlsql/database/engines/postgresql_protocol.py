"""A server with PostgreSQL's protocol and without its catalog, such as CockroachDB or Redshift."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from sqlalchemy import URL

from nlsql.core.schema import Account
from nlsql.database.engines.engine import Cursor, catalog_queries
from nlsql.database.engines.generic import UNCHECKED_ACCOUNT, session_statements
from nlsql.database.engines.postgresql_values import column_names, streamed
from nlsql.database.engines.server import ServerEngine
from nlsql.database.engines.tables import ColumnRow, Naming, build_tables
from nlsql.database.guard.policy import Survey, uses_in
from nlsql.database.guard.rules import Path
from nlsql.database.guard.warehouses import POSTGRESQL_PROTOCOL, RULES
from nlsql.errors import DatabaseError, QueryError

_SQL = catalog_queries("postgresql")


class PostgresqlProtocol(ServerEngine):
    """It goes by psycopg alone, since SQLAlchemy's dialect reads the catalog as it connects."""

    probe_seconds = 0

    def __init__(self, name: str, url: URL, schema: str) -> None:
        super().__init__(name, url)
        self._setup = [f"SET search_path TO {schema}"] if schema else []
        ((version,),) = self._read("SELECT version()")
        is_redshift = "redshift" in version.lower()
        self.rules = RULES["redshift"] if is_redshift else POSTGRESQL_PROTOCOL
        self.product = "Redshift" if is_redshift else " ".join(version.split(" (")[0].split()[:4])

    def survey(self) -> Survey:
        ((home,),) = self._read("SELECT current_schema()")
        columns = [
            ColumnRow((schema, name), "view" if "VIEW" in kind else "table", None, own, typed, None)
            for schema, name, kind, own, typed in self._read(_SQL["standard_columns"])
        ]
        views: dict[Path, str] = {
            (schema, name): sql for schema, name, sql in self._read(_SQL["standard_views"])
        }
        naming = Naming(self.rules.dialect, (), (home or "public",), keeps_case=True)
        return Survey(
            self.product,
            build_tables(columns, (), naming),
            (naming.home,),
            views={path: uses_in(sql or "") for path, sql in views.items()},
            definition=views.get,
        )

    @contextmanager
    def execute(self, sql: str, backstop: float) -> Iterator[Cursor]:
        setup = [*session_statements(self.timezone, backstop), *self._setup]
        with self._cursor(setup) as cursor:
            started = time.monotonic()
            with streamed(cursor, sql) as (result, rows):
                yield Cursor(column_names(result), rows, started)

    def cancel(self) -> None:
        if running := self._running:
            running.cancel_safe()

    def account(self) -> Account:
        return Account(UNCHECKED_ACCOUNT)

    def _read(self, sql: str) -> list[Any]:
        try:
            with self._cursor(self._setup) as cursor:
                return list(cursor.execute(sql))
        except QueryError as error:
            raise DatabaseError(f"nlsql cannot read the catalog of {self._name}: {error}") from None

    @contextmanager
    def _cursor(self, setup: list[str]) -> Iterator[Any]:
        _, arguments = self._url.get_dialect()().create_connect_args(self._url)
        try:
            with psycopg.connect(autocommit=True, **arguments) as self._running:
                for sql in setup:
                    self._running.execute(sql)
                yield self._running.cursor()
        except psycopg.Error as error:
            raise QueryError(error.diag.message_primary or " ".join(str(error).split())) from None
        finally:
            self._running = None
