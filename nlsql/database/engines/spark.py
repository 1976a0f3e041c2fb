"""Spark, through Spark Connect. It has no read-only mode, so here the guard stands alone."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from multiprocessing.pool import ThreadPool
from typing import Any
from urllib.parse import quote

import pyarrow
from pyspark.errors import PySparkException
from pyspark.errors.exceptions.connect import SparkConnectGrpcException
from pyspark.sql import types
from pyspark.sql.connect.session import SparkSession
from sqlalchemy import URL

from nlsql.core.schema import Account
from nlsql.database.engines.engine import WAREHOUSE_PROBE_SECONDS, Cursor, query_error, unknown_zone
from nlsql.database.engines.exact_values import converted, shortest_float32
from nlsql.database.engines.server import (
    ServerEngine,
    bad_parameter,
)
from nlsql.database.engines.tables import ColumnRow, Naming, build_tables
from nlsql.database.engines.tls import Mode, TlsSupport, split_tls, tls_error
from nlsql.database.guard.policy import Survey, Uses, uses_in
from nlsql.database.guard.rules import Path
from nlsql.database.guard.warehouses import RULES
from nlsql.errors import DatabaseError, NlsqlError, QueryError
from nlsql.sql.parse import without_terminator
from nlsql.sql.types import sized_type

# With these, the server reads SQL as the guard does, and reads only tables.
_SETTINGS = {
    "spark.sql.variable.substitute": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.ansi.doubleQuotedIdentifiers": "false",
    "spark.sql.runSQLOnFiles": "false",
}
_UNKNOWN = {
    "column": r"with name (?:`[^`]+`\.)*`([^`]+)` cannot be resolved",
    "table": r"table or view (?:`[^`]+`\.)*`([^`]+)` cannot be found",
}
_COLUMN = re.compile(r"^ \|-- (.*): (.+) \(nullable = \w+\)$", re.MULTILINE)
_VIEW_TEXT = re.compile(r"^View Text: (.*?)\n(?:View \w[\w ]*|Schema): ", re.MULTILINE | re.DOTALL)
_CHANGES_WITH_DATA = re.compile(r"^(?:Last Access|Statistics|Table Properties): .*", re.MULTILINE)
_SCRIPT = "a script"
# Comments and nested types take a call for each table.
_DESCRIBED_TABLES, _THREADS = 200, 8
_REMEDY = """Spark has no accounts of its own. Start the Connect server with credentials that can
only read its storage, or grant only SELECT in the catalog's own access control."""
_TLS_SUPPORT = TlsSupport(settings=(), when_on=Mode.VERIFY_IDENTITY)


class Spark(ServerEngine):
    rules = RULES["spark"]
    advice = (
        "Quote names with backticks. Use date_trunc('MONTH', x), date_add and "
        "datediff(end, start). Unnest with LATERAL VIEW explode."
    )
    probe_seconds = WAREHOUSE_PROBE_SECONDS

    def __init__(self, name: str, url: URL) -> None:
        url, tls = split_tls(name, url, _TLS_SUPPORT)
        if tls.mode not in (None, Mode.DISABLED, Mode.VERIFY_IDENTITY):
            raise tls_error(name, "Spark's client always verifies. Use use_ssl=true or false")
        super().__init__(name, url.update_query_dict({"use_ssl": "true"} if tls.mode else {}))
        self._listed: dict[Path, str] = {}
        self._functions: list[str] = []

    def fingerprint(self) -> object:
        catalog, _ = self._home
        self._listed, self._functions = {}, []
        for (schema,) in self._read("SHOW SCHEMAS"):
            # Of all the schemas, one that is closed to the account must not hide the rest.
            with suppress(QueryError):
                name = schema if "`" in schema else f"`{schema}`"
                for _, table, is_temporary, text in self._read(
                    f"SHOW TABLE EXTENDED IN {name} LIKE '*'"
                ):
                    if not is_temporary:
                        self._listed[catalog, name.strip("`"), table] = text
        self._functions = [name.rpartition(".")[2] for (name,) in self._read("SHOW USER FUNCTIONS")]
        listed = [(path, _CHANGES_WITH_DATA.sub("", text)) for path, text in self._listed.items()]
        return self._home, listed, self._functions

    def survey(self) -> Survey:
        if not self._listed:
            self.fingerprint()
        naming = Naming("spark", (), self._home)
        views = {
            path: found[1]
            for path, text in self._listed.items()
            if (found := _VIEW_TEXT.search(text))
        }
        nearest = sorted(self._listed, key=lambda path: path[:2] != self._home)[:_DESCRIBED_TABLES]
        with ThreadPool(_THREADS) as pool:
            described = dict(
                zip(nearest, pool.map(self._describe, map(naming.table, nearest)), strict=True)
            )
        columns = []
        for path, text in self._listed.items():
            comment = re.search(r"^Comment: (.*)", text, re.MULTILINE)
            kind = "view" if path in views else "table"
            listed = described.get(path) or [(*own, None) for own in _COLUMN.findall(text)]
            columns += [ColumnRow(path, kind, comment and comment[1], *own) for own in listed]
        return Survey(
            f"Spark {self._session.version}",
            build_tables(columns, (), naming),
            (self._home,),
            frozenset([*self._functions, _SCRIPT]),
            views={path: _uses(sql) for path, sql in views.items()},
            definition=views.get,
        )

    def view_definition(self, view: Path, seconds: float | None = None) -> str:
        found = _VIEW_TEXT.search(self._listed.get(view, ""))
        return found[1] if found else ""

    @contextmanager
    def execute(self, sql: str, backstop: float) -> Iterator[Cursor]:
        session = self._running = self._session
        started = time.monotonic()
        try:
            with self._errors():
                frame = session.sql(without_terminator(sql, "spark"))
                fields = frame.schema.fields
                # Its own rows would have times with no zone, and take many times longer to make.
                parts = session.client.to_table_as_iterator(
                    frame._plan.to_proto(session.client), {}
                )
                tables = (own for own in parts if isinstance(own, pyarrow.Table))
                blocks = ([_values(column) for column in own.columns] for own in tables)
                converters = [
                    partial(_exact, own.dataType) if _needs_care(own.dataType) else None
                    for own in fields
                ]
                names, declared = [own.name for own in fields], [own.dataType for own in fields]
                rows = converted(blocks, converters)
                yield Cursor(names, rows, started, types=list(map(_type_of, declared)))
        except BaseException:
            _interrupt(session)
            raise
        finally:
            self._running = None

    def validate(self, sql: str, backstop: float) -> bool:
        with self._errors():
            return self._session.sql(without_terminator(sql, "spark")).schema is not None

    def cancel(self) -> None:
        self._cancel_repeatedly(_interrupt)

    def account(self) -> Account:
        return Account("Spark does not say whether it can write. Assume that it can.", _REMEDY)

    @cached_property
    def _session(self) -> Any:
        url = self._url
        given = {"user_id": url.username, "token": url.password, "user_agent": "nlsql", **url.query}
        options = "".join(
            f";{name}={quote(str(own), safe='')}" for name, own in given.items() if own
        )
        address = URL.create("sc", host=url.host, port=url.port)
        try:
            session = SparkSession(f"{address}/{options}")
        except PySparkException as error:
            raise bad_parameter(self._name, error) from None
        # By default it tries for ten minutes, and a query outlives its connection.
        session.client.set_retry_policies([])
        session.client.disable_reattachable_execute()
        try:
            with self._errors():
                for name, value in (
                    _SETTINGS | {"spark.sql.session.timeZone": self.timezone}
                ).items():
                    session.conf.set(name, value)
                if url.database:
                    path = (f"`{own.replace('`', '``')}`" for own in url.database.split("/"))
                    session.sql(f"USE {'.'.join(path)}")
        except QueryError as error:
            if self.timezone in str(error):
                raise unknown_zone(self._name, self.timezone) from None
            raise DatabaseError(f"Cannot connect to {self._name}: {error}") from None
        return session

    @cached_property
    def _home(self) -> Path:
        return tuple(self._read("SELECT current_catalog(), current_schema()")[0])

    def _describe(self, table: str) -> list[tuple[Any, ...]]:
        with suppress(QueryError):
            rows = self._read(f"DESCRIBE TABLE {table}")
            # Facts about partitions follow the columns.
            ends = (at for at, row in enumerate(rows) if not row[0] or row[0].startswith("# "))
            return [tuple(row) for row in rows[: next(ends, None)]]
        return []

    def _read(self, sql: str) -> list[Any]:
        session = self._session
        with self._errors():
            return list(session.sql(sql).collect())

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except PySparkException as error:
            raise self._translated(error) from None

    def _translated(self, error: PySparkException) -> NlsqlError:
        text = str(error)
        # A server that has restarted knows no session, so the next query opens one.
        if type(error) is SparkConnectGrpcException and re.search(
            "StatusCode|INVALID_HANDLE", text
        ):
            self.__dict__.pop("_session", None)
            if "handshake" in text.lower():
                return DatabaseError(f"TLS to {self._name} failed. A token or use_ssl asks for it.")
            cause = re.search(r'details = "(?:.*: )?(.*)"', text)
            return DatabaseError(f"Cannot reach {self._name}: {cause[1] if cause else text[:300]}")
        message = re.split(
            r" SQLSTATE: |\n(?:\n|JVM stacktrace|Search path|If you did)", text.strip()
        )[0]
        return query_error(message, _UNKNOWN)


def _interrupt(session: Any) -> None:
    with suppress(PySparkException):
        session.interruptAll()


def _uses(view: str) -> Uses:
    runs_script = re.search(r"(?i)\busing\s+r?['\"]", view)
    return uses_in(view) | Uses(frozenset([_SCRIPT] if runs_script else []))


def _type_of(declared: types.DataType) -> str:
    is_zoned = isinstance(declared, types.TimestampType)
    return "TIMESTAMPTZ" if is_zoned else sized_type(declared.simpleString()) or "VARCHAR"


def _values(column: Any) -> list[Any]:
    try:
        return list(column.to_pylist(maps_as_pydicts="lossy"))
    except (KeyError, ValueError, OverflowError, NotImplementedError):
        raise QueryError(f"A {column.type} cannot be read. Cast that column to STRING.") from None


def _needs_care(declared: types.DataType) -> bool:
    return bool(re.search(r"float|variant|interval (?:year|month)", declared.simpleString()))


def _exact(declared: types.DataType, value: Any) -> object:
    match declared:
        case _ if value is None:
            return None
        case types.FloatType():
            return shortest_float32(value)
        case types.YearMonthIntervalType():
            return f"{value[0]} months"
        case types.VariantType():
            return types.VariantVal(value["value"], value["metadata"]).toJson()
        case types.ArrayType():
            return [_exact(declared.elementType, own) for own in value]
        case types.MapType():
            return {key: _exact(declared.valueType, own) for key, own in value.items()}
        case types.StructType():
            return {own.name: _exact(own.dataType, value[own.name]) for own in declared.fields}
    return value
