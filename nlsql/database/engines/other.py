"""Any other SQLAlchemy dialect. Only the guard and the account's own rights protect it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import URL, inspect
from sqlalchemy.exc import DBAPIError, NoSuchModuleError
from sqlglot import Dialect

from nlsql.core.schema import Account
from nlsql.database.engines.engine import Cursor, Engine
from nlsql.database.engines.reflection import reflect
from nlsql.database.engines.server import Server
from nlsql.database.engines.tables import Naming
from nlsql.database.guard.policy import Survey
from nlsql.database.guard.rules import Rules
from nlsql.errors import QueryError, UsageError

_PARSER_NAMES = {"mssql": "tsql", "awsathena": "athena", "cockroachdb": "postgres"}


class Other(Engine):
    # It may bill by the byte, even for a query with a LIMIT.
    probe_seconds = 0

    def __init__(self, name: str, url: URL) -> None:
        self._backend = url.get_backend_name()
        dialect = _PARSER_NAMES.get(self._backend, self._backend)
        self.rules = Rules(dialect if Dialect.get(dialect) else "")
        try:
            self._server = Server(name, url)
        except NoSuchModuleError:
            raise UsageError(f"No SQLAlchemy dialect for {url.drivername} is installed.") from None
        except ModuleNotFoundError as error:
            raise UsageError(f"The driver is missing. Run: pip install {error.name}") from None

    def survey(self) -> Survey:
        with self._server.reading() as connection:
            inspector = inspect(connection)
            names = inspector.get_schema_names()
            schemas = [name for name in names if name.lower() != "information_schema"]
            home = (inspector.default_schema_name or schemas[0],)
            reserved = connection.dialect.identifier_preparer.reserved_words
            naming = Naming(self.rules.dialect, reserved, home, keeps_case=True)
            return Survey(self._backend, reflect(inspector, schemas, naming), (home,))

    @contextmanager
    def execute(self, sql: str, backstop: float) -> Iterator[Cursor]:
        self.disconnect()
        with self._server.connect() as connection:
            started = time.monotonic()
            try:
                result = connection.execution_options(stream_results=True).exec_driver_sql(sql)
                yield Cursor(tuple(result.keys()), result, started)
            except DBAPIError as error:
                raise QueryError(str(error.orig)) from None

    def disconnect(self) -> None:
        self._server.disconnect()

    def account(self) -> Account:
        return Account("The configuration says that the account cannot write. That is unchecked.")
