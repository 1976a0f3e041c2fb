"""Any other SQLAlchemy dialect. Only the guard and the account's own rights protect it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar

from sqlalchemy import URL, Connection, Inspector, event, inspect
from sqlalchemy.engine import ObjectKind
from sqlalchemy.exc import DBAPIError, NoSuchModuleError, SQLAlchemyError
from sqlalchemy.types import NullType
from sqlglot import Dialect

from nlsql.core.schema import Account
from nlsql.database.engines.engine import Cursor
from nlsql.database.engines.server import Server, ServerEngine, server_url
from nlsql.database.engines.tables import ColumnRow, KeyRow, Naming, build_tables
from nlsql.database.guard.policy import Survey, uses_in
from nlsql.database.guard.rules import Path, Rules
from nlsql.database.guard.warehouses import RULES
from nlsql.database.sources.source import Limits, Source
from nlsql.errors import QueryError, UsageError
from nlsql.events import OnProgress

UNCHECKED_ACCOUNT = "The configuration says that the account cannot write. That is unchecked."
_PARSER_NAMES = {"mssql": "tsql", "awsathena": "athena"}
_KINDS = {
    "table": ObjectKind.TABLE,
    "view": ObjectKind.VIEW,
    "materialized view": ObjectKind.MATERIALIZED_VIEW,
}
# A broken view, or a feature that the dialect lacks, must not hide the other tables.
_UNREADABLE = (SQLAlchemyError, NotImplementedError)
_Found = TypeVar("_Found")


class MissingDriverError(UsageError):
    pass


class GenericEngine(ServerEngine):
    # It may bill by the byte, even for a query with a LIMIT.
    probe_seconds = 0

    def __init__(self, name: str, url: URL) -> None:
        super().__init__(name, url)
        self._backend = url.get_backend_name()
        dialect = _PARSER_NAMES.get(self._backend, self._backend)
        self.rules = RULES.get(dialect) or Rules(dialect if Dialect.get(dialect) else "")
        self._cursor: Any = None
        self._reads_views = False
        try:
            self._server = Server(name, url)
        except NoSuchModuleError:
            message = f"No SQLAlchemy dialect for {url.drivername} is installed."
            raise MissingDriverError(message) from None
        except ModuleNotFoundError as error:
            message = f"The driver is missing. Run: pip install {error.name}"
            raise MissingDriverError(message) from None

    @classmethod
    def from_source(cls, source: Source, limits: Limits, on_progress: OnProgress) -> Self:
        engine = cls(source.name, server_url(source))
        # It takes a call for each view.
        engine._reads_views = bool(source.exclude or source.secret or source.inherited)
        return engine

    def survey(self) -> Survey:
        with self._inspecting() as inspector:
            schemas = schemas_of(inspector)
            home = (inspector.default_schema_name or next(iter(schemas), ""),)
            reserved = inspector.dialect.identifier_preparer.reserved_words
            naming = Naming(self.rules.dialect, reserved, home, keeps_case=True)
            columns: list[ColumnRow] = []
            keys: list[KeyRow] = []
            for schema in schemas:
                for kind in _KINDS:
                    _reflect(inspector, schema, kind, columns, keys)
            tables = build_tables(columns, keys, naming)
            views: dict[Path, str] = {}
            for view in (own for own in tables if own.kind != "table" and self._reads_views):
                with suppress(*_UNREADABLE):
                    views[view.path] = inspector.get_view_definition(*view.path[::-1]) or ""
        uses = {path: uses_in(sql) for path, sql in views.items()}
        return Survey(self._backend, tables, (home,), views=uses, definition=views.get)

    @contextmanager
    def execute(self, sql: str, backstop: float) -> Iterator[Cursor]:
        self.disconnect()
        with self._server.connect() as connection:
            started = time.monotonic()
            event.listen(connection, "before_cursor_execute", self._note_cursor)
            try:
                self._prepare(connection, backstop)
                result = connection.execution_options(stream_results=True).exec_driver_sql(sql)
                yield Cursor(tuple(result.keys()), result, started)
            except DBAPIError as error:
                raise QueryError(str(error.orig)) from None
            finally:
                self._cursor = None

    def cancel(self) -> None:
        if cancel := getattr(self._cursor, "cancel", None):
            cancel()

    def validate(self, sql: str, backstop: float) -> bool:
        return False

    def disconnect(self) -> None:
        self._server.disconnect()

    def account(self) -> Account:
        return Account(UNCHECKED_ACCOUNT)

    def _prepare(self, connection: Connection, backstop: float) -> None:
        """Set what the engine has of a time limit, a time zone and a read-only mode."""

    def _note_cursor(self, _: Connection, cursor: Any, *__: object) -> None:
        self._cursor = cursor

    @contextmanager
    def _inspecting(self) -> Iterator[Inspector]:
        with self._server.reading() as connection:
            yield inspect(connection)


def schemas_of(inspector: Inspector) -> list[str]:
    return [own for own in inspector.get_schema_names() if own.lower() != "information_schema"]


def session_statements(timezone: str, backstop: float) -> list[str]:
    """Return what sets up a query on the engines that descend from PostgreSQL."""
    limit = f"SET statement_timeout TO {round(backstop * 1000)}"
    return [limit, f"SET timezone TO '{timezone}'", "BEGIN READ ONLY"]


def _reflect(
    inspector: Inspector, schema: str, kind: str, columns: list[ColumnRow], keys: list[KeyRow]
) -> None:
    """Add the columns and keys of a schema's tables of one kind to `columns` and `keys`."""
    list_names = {
        "table": inspector.get_table_names,
        "view": inspector.get_view_names,
        "materialized view": inspector.get_materialized_view_names,
    }[kind]
    try:
        names = list_names(schema)
    except _UNREADABLE:
        return
    if not names:
        return

    def read(
        for_all: Callable[..., dict[tuple[str | None, str], _Found]],
        for_one: Callable[[str, str], _Found],
    ) -> dict[str, _Found]:
        found: dict[str, _Found] = {}
        with suppress(*_UNREADABLE):
            found = {name: value for (_, name), value in for_all(schema, kind=_KINDS[kind]).items()}
        for name in names:
            if name not in found:
                with suppress(*_UNREADABLE):
                    found[name] = for_one(name, schema)
        return found

    columns_of = read(inspector.get_multi_columns, inspector.get_columns)
    comments = read(inspector.get_multi_table_comment, inspector.get_table_comment)
    primary_keys = read(inspector.get_multi_pk_constraint, inspector.get_pk_constraint)
    foreign_keys = read(inspector.get_multi_foreign_keys, inspector.get_foreign_keys)
    for name in names:
        path = (schema, name)
        comment = comments[name]["text"] if comments.get(name) else None
        for column in columns_of.get(name, ()):
            type_name = "" if isinstance(column["type"], NullType) else str(column["type"])
            columns.append(
                ColumnRow(path, kind, comment, column["name"], type_name, column.get("comment"))
            )
        if primary_key := primary_keys.get(name):
            keys.append(KeyRow(path, primary_key["constrained_columns"]))
        for key in foreign_keys.get(name, ()):
            target = (key["referred_schema"] or schema, key["referred_table"])
            keys.append(KeyRow(path, key["constrained_columns"], target, key["referred_columns"]))
