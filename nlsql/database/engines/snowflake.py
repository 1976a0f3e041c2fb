"""Snowflake. It has no read-only mode, so here the guard stands alone."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import snowflake.connector
from pydantic import TypeAdapter
from snowflake.connector import errors
from snowflake.connector.connection import DEFAULT_CONFIGURATION
from snowflake.connector.constants import FIELD_ID_TO_NAME
from sqlalchemy import URL

from nlsql.core.schema import Account, Table
from nlsql.database.engines.engine import (
    WAREHOUSE_PROBE_SECONDS,
    Cursor,
    catalog_queries,
    query_error,
)
from nlsql.database.engines.server import CONNECT_SECONDS, ServerEngine, bad_parameter, root_cause
from nlsql.database.engines.tables import ColumnRow, KeyRow, Naming, build_tables
from nlsql.database.guard.policy import Survey, uses_in
from nlsql.database.guard.rules import Path
from nlsql.database.guard.warehouses import RULES
from nlsql.database.sources.address import SNOWFLAKE_DOMAIN
from nlsql.errors import DatabaseError, LimitError, NlsqlError, QueryError, UsageError
from nlsql.sql.parse import without_terminator
from nlsql.sql.types import sized_type

_SQL = catalog_queries("snowflake")
_UNKNOWN = {
    "column": r"(?:invalid identifier '|column (?:named )?\")([^'\"]+)",
    "table": r"(?:Object '|Table '|Table with name )([^' ]+)'? does not exist",
}
_RESERVED = """account connection current database gscluster increment issue minus organization
    qualify regexp rlike row rows sample schema start trigger values view""".split()
_CANCELLED, _TIMED_OUT = 604, 630
_ERRORS_OF_SESSIONS = range(390_000, 391_000)


class Snowflake(ServerEngine):
    rules = RULES["snowflake"]
    advice = (
        "A name in quotes is case-sensitive. Read a VARIANT as column:field::type, and an array "
        "with LATERAL FLATTEN. Use DATEADD, DATEDIFF and DATE_TRUNC."
    )
    probe_seconds = WAREHOUSE_PROBE_SECONDS

    def __init__(self, name: str, url: URL) -> None:
        super().__init__(name, url)
        # It is kept, since each sign-in may open a browser. The guard lets no query change it.
        self._connection: Any = None

    def fingerprint(self) -> object:
        return self._read(_SQL["fingerprint"]), self._functions()

    def survey(self) -> Survey:
        session = "SELECT current_version(), current_database(), current_schema()"
        ((version, database, schema),) = self._read(session)
        naming = Naming("snowflake", _RESERVED, (database, schema or "PUBLIC"), True, str.upper)
        columns = [
            ColumnRow((database, own, name), kind.lower() if "VIEW" in kind else "table", *rest)
            for own, name, kind, *rest in self._read(_SQL["columns"])
        ]
        views: dict[Path, str] = {
            (database, own, name): sql for own, name, sql in self._read(_SQL["views"])
        }
        keys = [*self._keys("PRIMARY", ""), *self._keys("IMPORTED", "fk_")]
        return Survey(
            f"Snowflake {version}",
            build_tables(columns, keys, naming),
            (naming.home,),
            frozenset(self._functions()),
            views={path: uses_in(sql or "") for path, sql in views.items()},
            definition=views.get,
        )

    @contextmanager
    def execute(self, sql: str, backstop: float) -> Iterator[Cursor]:
        started = time.monotonic()
        with self._run(without_terminator(sql, "snowflake"), backstop) as cursor:
            names = [own.name for own in cursor.description]
            yield Cursor(names, cursor, started, types=list(map(_type_of, cursor.description)))

    def cancel(self) -> None:
        if connection := self._running:
            with suppress(errors.Error):
                connection.cursor().execute(
                    f"SELECT SYSTEM$CANCEL_ALL_QUERIES({connection.session_id})"
                )

    def indexed_key(self, table: Table) -> str | None:
        return None

    def account(self) -> Account:
        connection = self._connected()
        names = {"database": connection.database, "warehouse": connection.warehouse or "NAME"}
        return Account(
            "nlsql cannot tell whether the role can write. Assume that it can.",
            catalog_queries("readers")["snowflake"].format(**names) + ";",
        )

    def _functions(self) -> list[str]:
        """Name the users' functions. Any may call another system, or read a hidden table."""
        return sorted(own["name"] for own in self._shown("USER FUNCTIONS"))

    def _keys(self, kind: str, prefix: str) -> Iterator[KeyRow]:
        def path(row: dict[str, Any], side: str) -> Path:
            return tuple(row[f"{side}{part}_name"] for part in ("database", "schema", "table"))

        keys = defaultdict(list)
        with suppress(QueryError):
            for row in self._shown(f"{kind} KEYS"):
                keys[path(row, prefix), row.get("fk_name")].append(row)
        for (table, _), rows in keys.items():
            rows.sort(key=lambda row: row["key_sequence"])
            own = [row[f"{prefix}column_name"] for row in rows]
            theirs = [row["pk_column_name"] for row in rows if prefix]
            yield KeyRow(table, own, path(rows[0], "pk_") if prefix else None, theirs)

    def _shown(self, what: str) -> list[dict[str, Any]]:
        with self._run(f"SHOW {what} IN DATABASE") as cursor:
            names = [own.name.lower() for own in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def _read(self, sql: str) -> list[Any]:
        try:
            with self._run(sql) as cursor:
                return list(cursor)
        except QueryError as error:
            raise DatabaseError(f"Cannot read {self._name}: {error}") from None

    @contextmanager
    def _run(self, sql: str, backstop: float = 60) -> Iterator[Any]:
        limit = {"STATEMENT_TIMEOUT_IN_SECONDS": str(math.ceil(backstop))}
        self._running = self._connected()
        cursor = self._running.cursor()
        try:
            yield cursor.execute(sql, num_statements=1, _statement_params=limit)
        except errors.Error as error:
            raise self._translated(error) from None
        finally:
            self._running = None

    def _translated(self, error: errors.Error) -> NlsqlError:
        message = " ".join(str(error.raw_msg).split())
        if error.errno in (_CANCELLED, _TIMED_OUT):
            return LimitError(f"Snowflake stopped the query: {message}")
        if isinstance(error, errors.ProgrammingError) and error.errno not in _ERRORS_OF_SESSIONS:
            return query_error(message, _UNKNOWN)
        self._connection = None
        return DatabaseError(f"The connection to Snowflake was lost: {root_cause(error)}")

    def _connected(self) -> Any:
        if self._connection is None:
            try:
                connection = snowflake.connector.connect(**self._arguments())
            except errors.Error as error:
                raise DatabaseError(f"Cannot connect to {self._name}: {_why(error)}") from None
            except (TypeError, ValueError, OSError) as error:
                raise bad_parameter(self._name, error) from None
            if not connection.database:
                raise UsageError(
                    f"{self._name} names no database that its role can use. "
                    "Write snowflake://user@account/database/schema?warehouse=NAME."
                )
            self._connection = connection
        return self._connection

    def _arguments(self) -> dict[str, Any]:
        url = self._url
        database, _, schema = (url.database or "").partition("/")
        parts = {"user": url.username, "password": url.password, "port": url.port}
        parts |= {"database": database, "schema": schema}
        parts["account"] = (url.host or "").removesuffix(SNOWFLAKE_DOMAIN)
        # Otherwise the connector makes a host's name of the account's.
        if url.port or "account" in url.query:
            parts["host"] = url.host
        usual = {
            "login_timeout": CONNECT_SECONDS,
            # Otherwise the connector asks the clouds' metadata services where it runs.
            "platform_detection_timeout_seconds": 0.0,
            "client_store_temporary_credential": True,
            "client_request_mfa_token": True,
        }
        given = {name: _typed(name, str(value)) for name, value in url.query.items()}
        session = {"ABORT_DETACHED_QUERY": True, "CLIENT_TELEMETRY_ENABLED": False}
        own = {"timezone": self.timezone, "session_parameters": session}
        return usual | {name: value for name, value in parts.items() if value} | given | own


def _typed(name: str, text: str) -> object:
    """The connector would take the text "false" for true, and ignore a misspelt name."""
    if name == "connection_name":
        return text
    if name not in DEFAULT_CONFIGURATION:
        raise ValueError(f"it has none called {name}")
    kinds = DEFAULT_CONFIGURATION[name][1]
    for kind in kinds if isinstance(kinds, tuple) else (kinds,):
        if kind in (bool, int, float):
            return TypeAdapter(kind).validate_python(text)
    return text


def _why(error: errors.Error) -> str:
    if "404" in str(error.raw_msg):
        return "Snowflake has no such account. Write it as ORGANIZATION-ACCOUNT."
    return root_cause(error) if isinstance(error, errors.OperationalError) else str(error.raw_msg)


def _type_of(column: Any) -> str:
    name = FIELD_ID_TO_NAME[column.type_code]
    if name == "FIXED":
        return sized_type(f"DECIMAL({column.precision}, {column.scale})" if column.scale else "INT")
    return sized_type(name) or "VARCHAR"
