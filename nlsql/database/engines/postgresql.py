"""PostgreSQL: a read-only transaction, in which a superuser gives up everything but reading."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from decimal import Decimal
from functools import cache, partial
from itertools import chain, islice
from typing import Any

import psycopg
from psycopg.adapt import Buffer, Loader
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader
from sqlalchemy import URL, Connection

from nlsql.database.engines.catalog_queries import catalog_queries
from nlsql.database.engines.engine import Cursor, Engine, query_error
from nlsql.database.engines.server import (
    CANCEL_ATTEMPTS,
    CANCEL_PAUSE_SECONDS,
    CONNECT_SECONDS,
    Server,
    fetch,
)
from nlsql.database.engines.tables import ColumnRow, KeyRow, Naming, build_tables
from nlsql.database.guard.policy import Survey, Uses, uses_in
from nlsql.database.guard.rules import Path, Rules, fold
from nlsql.database.schema import Account
from nlsql.errors import DatabaseError, LimitError, RefusedError

_SQL = catalog_queries("postgresql")
# Volatile only because they differ from call to call.
_SAFE_VOLATILE = frozenset(
    "random random_normal array_sample array_shuffle clock_timestamp timeofday gen_random_uuid "
    "uuidv4 uuidv7 uuid_generate_v4 system bernoulli system_rows pg_is_in_recovery "
    "pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size pg_database_size".split()
)
# Marked stable, but they read whatever a string names, or what the denied catalogs hold.
_UNSAFE_STABLE = frozenset(
    "crosstab crosstab2 crosstab3 crosstab4 connectby xpath_table txid_current pg_current_xact_id "
    "pg_show_all_settings pg_stat_get_activity pg_stat_get_backend_activity "
    "pg_stat_get_wal_receiver".split()
    + [
        f"{subject}_to_{form}"
        for subject in ("table", "schema", "database")
        for form in ("xml", "xmlschema", "xml_and_xmlschema")
    ]
)
_REVEALING = frozenset({"pg_get_viewdef", "pg_get_constraintdef", "pg_get_functiondef"})
_UNKNOWN = {"column": r'^column "?(.+?)"? does not exist', "table": r'^relation "(.+)" does not'}


class Postgresql(Engine):
    rules = Rules("postgres", calls_by_attribute=True)
    advice = "Integer / integer drops the fraction. round(x, 2) needs x::numeric."

    def __init__(self, name: str, url: URL) -> None:
        defaults = {"connect_timeout": str(CONNECT_SECONDS), "fallback_application_name": "nlsql"}
        query = {**defaults, **url.query, "client_encoding": "utf8"}
        url = url.set(drivername="postgresql+psycopg", query=query)
        self._server = Server(name, url, use_native_hstore=False)
        self._running: psycopg.Connection | None = None

    def fingerprint(self) -> object:
        with self._server.reading() as connection:
            return [tuple(row) for row in fetch(connection, _SQL["fingerprint"])]

    def survey(self) -> Survey:
        with self._server.reading() as connection:
            ((version, search_path, reserved),) = fetch(connection, _SQL["session"])
            naming = Naming("postgres", reserved, tuple(search_path[:1]), keeps_case=True)
            columns = [
                ColumnRow(tuple(path), *rest) for path, *rest in fetch(connection, _SQL["columns"])
            ]
            keys = [
                KeyRow(tuple(path), names, target and tuple(target), target_names)
                for path, names, target, target_names in fetch(connection, _SQL["keys"])
            ]
            unchecked = {name for (name,) in fetch(connection, _SQL["unchecked_functions"])}
            views, functions = _read_definitions(connection)
            parents = {
                tuple(path): naming.table(tuple(root))
                for path, root in fetch(connection, _SQL["partitions"])
            }
        view_paths = {column.table for column in columns if column.kind != "table"}
        return Survey(
            f"PostgreSQL {version.split()[0]}",
            [
                replace(table, parent=parents[table.path]) if table.path in parents else table
                for table in build_tables(columns, keys, naming)
            ],
            search_path=tuple((schema,) for schema in search_path),
            denied_functions=frozenset(unchecked - _SAFE_VOLATILE) | _UNSAFE_STABLE,
            catalog_functions=_REVEALING,
            views=views,
            functions=functions,
            definition=cache(lambda path: self._definition(path) if path in view_paths else None),
        )

    @contextmanager
    def execute(self, sql: str, backstop: float | None) -> Iterator[Cursor]:
        with self._server.connect() as connection:
            driver = self._running = connection.connection.driver_connection
            assert driver
            try:
                self._restrict(driver, backstop)
                cursor = driver.cursor()
                # Unlike execute, stream takes one statement only, and does not buffer its rows.
                with closing(cursor.stream(sql)) as rows:
                    first = list(islice(rows, 1))
                    names = [each.name for each in cursor.description or ()] if first else None
                    yield Cursor(names or _column_names(driver, sql), chain(first, rows))
            except psycopg.Error as error:
                raise _explain(error) from None
            finally:
                self._running = None
                connection.invalidate()

    def cancel(self) -> None:
        # The server ignores a cancel that arrives between the steps of starting a query.
        for _ in range(CANCEL_ATTEMPTS):
            if running := self._running:
                running.cancel_safe()
                time.sleep(CANCEL_PAUSE_SECONDS)

    def account(self) -> Account:
        with self._server.reading() as connection:
            ((power, database, schemas),) = fetch(connection, _SQL["account"])
        remedy = [
            "CREATE ROLE nlsql_reader LOGIN PASSWORD 'CHANGE_ME';",
            "ALTER ROLE nlsql_reader SET default_transaction_read_only = on;",
            f"GRANT CONNECT ON DATABASE {database} TO nlsql_reader;",
        ]
        for schema in schemas:
            remedy += [
                f"GRANT USAGE ON SCHEMA {schema} TO nlsql_reader;",
                f"GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO nlsql_reader;",
                f"ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} "
                "GRANT SELECT ON TABLES TO nlsql_reader;",
            ]
        return (
            Account(f"The account can write: {power}.", "\n".join(remedy)) if power else Account()
        )

    def _definition(self, view: Path) -> str:
        """Read only when needed, and briefly, since it waits for locks on the view's tables."""
        with self._server.connect() as connection:
            driver = connection.connection.driver_connection
            assert driver
            try:
                driver.execute("SET LOCAL lock_timeout = 250")
                return str(driver.execute(_SQL["view_definition"], view).fetchone()[0])
            except psycopg.Error:
                return ""

    def _restrict(self, driver: psycopg.Connection, backstop: float | None) -> None:
        driver.read_only = True
        # All local to the transaction, so nothing stays behind on a pooler's connection.
        driver.execute(
            f"SET LOCAL statement_timeout = {round((backstop or 0) * 1000)};"
            # The guard reads backslashes in strings as the standard does.
            "SET LOCAL standard_conforming_strings = on;"
            "SET LOCAL DateStyle = ISO"
        )
        if driver.info.server_version >= 140_000:
            driver.execute(_SQL["watch_client"])
            driver.execute(_SQL["give_up_superuser"])
        set_json_loads(partial(json.loads, parse_float=Decimal), driver)
        # A timedelta would turn months into 30 days.
        driver.adapters.register_loader("interval", TextLoader)
        for name in ("date", "timestamp", "timestamptz", "time"):
            driver.adapters.register_loader(name, _LenientLoader)


class _LenientLoader(Loader):
    """Gives text for dates that Python lacks, such as infinity."""

    def __init__(self, oid: int, context: Any = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, self.format)
        assert usual
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> object:
        try:
            return self._usual.load(data)
        except psycopg.DataError:
            return bytes(data).decode()


def _read_definitions(connection: Connection) -> tuple[dict[Path, Uses], dict[str, Uses]]:
    views: dict[Path, Uses] = defaultdict(Uses)
    functions: dict[str, Uses] = defaultdict(Uses)
    for schema, name, source, calls, reads in fetch(connection, _SQL["definitions"]):
        paths = frozenset(tuple(map(fold, path)) for path in reads)
        uses = Uses(frozenset(map(fold, calls)), paths) | uses_in(source)
        if schema:
            views[schema, name] |= uses
        else:
            functions[fold(name)] |= uses
    return dict(views), dict(functions)


def _column_names(driver: psycopg.Connection, sql: str) -> list[str]:
    """A stream with no rows has no description."""
    driver.pgconn.prepare(b"", sql.encode())
    description = driver.pgconn.describe_prepared(b"")
    return [(description.fname(index) or b"").decode() for index in range(description.nfields)]


def _explain(error: psycopg.Error) -> Exception:
    message = error.diag.message_primary or " ".join(str(error).split())
    if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
        return RefusedError(f"PostgreSQL allows only reading here: {message}.")
    if isinstance(error, psycopg.errors.QueryCanceled | psycopg.errors.OutOfMemory):
        return LimitError(f"PostgreSQL stopped the query: {message}.")
    if isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08")[:2] in ("08", "57"):
        return DatabaseError(f"The connection to PostgreSQL was lost: {message}")
    hint = f"\nHint: {error.diag.message_hint}" if error.diag.message_hint else ""
    return query_error(message + hint, _UNKNOWN)
