"""Trino. It has no read-only mode, so here the guard stands alone."""

import json
import re
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import requests
import trino
from requests.adapters import HTTPAdapter
from sqlalchemy import URL
from sqlglot import exp
from urllib3.exceptions import InsecureRequestWarning

from nlsql.core.schema import Account, Table
from nlsql.database.engines.engine import (
    WAREHOUSE_PROBE_SECONDS,
    Cursor,
    catalog_queries,
    query_error,
    unknown_zone,
)
from nlsql.database.engines.server import (
    CONNECT_SECONDS,
    Server,
    ServerEngine,
)
from nlsql.database.engines.tables import ColumnRow, Naming, build_tables
from nlsql.database.engines.tls import Mode, Tls, TlsSupport, check_files, split_tls, tls_error
from nlsql.database.guard.policy import Survey, Uses, uses_in
from nlsql.database.guard.rules import Path, Rules, holds_secrets
from nlsql.errors import DatabaseError, LimitError, QueryError
from nlsql.sql.parse import without_terminator
from nlsql.sql.types import sized_type

_SQL = catalog_queries("trino")
# In a view's text, `TABLE (` starts a table function. The ai_ functions send data to a model.
_TABLE_FUNCTION = re.compile(r"\bTABLE\s*\((?!\s*sequence\s*\()", re.IGNORECASE)
_PASS_THROUGH = "a pass-through table function"
_DENIED_FUNCTIONS = frozenset(
    f"ai_{name}"
    for name in "analyze_sentiment classify extract fix_grammar gen mask translate".split()
) | {_PASS_THROUGH}
_UNKNOWN = {"column": r"Column '(.+)' cannot be resolved", "table": r"Table '(.+)' does not exist"}
_REMEDY = """Give a user of its own this rule, in the coordinator's file-based access control:
{"catalogs": [{"user": "nlsql_reader", "catalog": ".*", "allow": "read-only"}]}"""
_HTTPS_PORT = 443
# A connector is asked for the columns of each table in turn. So few are read by each command.
_FEW_TABLES = 100
_TLS_SUPPORT = TlsSupport(settings={"ca", "cert", "key"}, when_on=Mode.VERIFY_IDENTITY)


class Trino(ServerEngine):
    rules = Rules("trino", has_pass_through=True)
    advice = (
        "Write dates as DATE '2000-01-31'. Integer / integer drops the fraction. "
        "Before taking the day of a time with a zone, put it AT TIME ZONE current_timezone()."
    )
    probe_seconds = WAREHOUSE_PROBE_SECONDS
    fingerprints_columns = False

    def __init__(self, name: str, url: URL) -> None:
        url, self._tls = _split_trino_tls(name, url)
        url = url.set(
            drivername="trino",
            username=url.username or "nlsql",
            query={"source": "nlsql", **url.query},
        )
        super().__init__(name, url)
        self._home = tuple((url.database or "").lower().split("/")) if url.database else ()
        self._definitions: dict[Path, str] = {}
        self._version = ""
        self._has_few_tables = False

    def fingerprint(self) -> object:
        if self._has_few_tables:
            return None
        counts, checksums = [], []
        for catalog in self._catalogs():
            # The survey reports a catalog that cannot be read.
            with suppress(QueryError):
                ((self._version, count, checksum),) = self._read_about(catalog, "fingerprint")
                counts.append(count)
                checksums.append((catalog, checksum))
        self._has_few_tables = sum(counts) <= _FEW_TABLES
        return None if self._has_few_tables else (self._version, checksums)

    def column_names(self, table: Table) -> list[str]:
        return [name for name, *_ in self._fetch(f"DESCRIBE {table.sql_name}")]

    def survey(self) -> Survey:
        with self._server().connect() as connection:
            reserved = connection.dialect.identifier_preparer.reserved_words
        naming = Naming("trino", reserved, (*self._home, "", "")[:2])
        columns: list[ColumnRow] = []
        views: dict[Path, Uses] = {}
        for catalog in self._catalogs():
            try:
                self._read_catalog(catalog, columns, views)
            except QueryError as error:
                # Of all the catalogs, one that is down must not hide the rest.
                if self._home:
                    raise DatabaseError(f"Cannot read the catalog {catalog}: {error}") from None
        tables = build_tables(columns, (), naming)
        return Survey(
            f"Trino {self._version}".strip(),
            tables,
            (naming.home,),
            _DENIED_FUNCTIONS,
            views=views,
            definition=self._definitions.get,
        )

    @contextmanager
    def execute(self, sql: str, backstop: float) -> Iterator[Cursor]:
        started = time.monotonic()
        # Unlike the other engines, Trino rejects a closing semicolon.
        with self._run(without_terminator(sql, "trino"), backstop) as cursor:
            columns = [column[0] for column in cursor.description]
            types = [sized_type(column[1]) for column in cursor.description]
            yield Cursor(columns, iter(cursor.fetchone, None), started, types=types)

    def validate(self, sql: str, backstop: float) -> bool:
        return bool(
            self._fetch(f"EXPLAIN (TYPE VALIDATE) {without_terminator(sql, 'trino')}", backstop)
        )

    def cancel(self) -> None:
        self._cancel_repeatedly(_cancel)

    def account(self) -> Account:
        return Account(
            "Trino does not say whether the account can write. Assume that it can.", _REMEDY
        )

    def _catalogs(self) -> Sequence[str]:
        return self._home[:1] or [name for (name,) in self._fetch(_SQL["catalogs"])]

    def _read_about(self, catalog: str, query: str) -> list[Any]:
        quoted = exp.to_identifier(catalog, quoted=True).sql("trino")
        return self._fetch(_SQL[query].format(catalog=quoted, text=catalog.replace("'", "''")))

    def _read_catalog(
        self, catalog: str, columns: list[ColumnRow], views: dict[Path, Uses]
    ) -> None:
        kinds = {}
        for schema, name, kind, definition in self._read_about(catalog, "views"):
            kinds[schema, name] = kind
            self._definitions[catalog, schema, name] = definition
            passes = frozenset([_PASS_THROUGH] if _TABLE_FUNCTION.search(definition) else [])
            views[catalog, schema, name] = uses_in(definition) | Uses(calls=passes)
        for schema, name, *rest in self._read_about(catalog, "columns"):
            if not holds_secrets((schema, name)):
                kind = kinds.get((schema, name), "table")
                columns.append(ColumnRow((catalog, schema, name), kind, *rest))

    def _server(self, backstop: float | None = None) -> Server:
        properties = json.loads(str(self._url.query.get("session_properties", "{}")))
        if backstop:
            properties["query_max_run_time"] = f"{round(backstop * 1000)}ms"
        waits = {"request_timeout": (CONNECT_SECONDS, None), "max_attempts": 2}
        session = {"session_properties": properties, "timezone": self.timezone}
        arguments = waits | _http_arguments(self._tls) | session
        return Server(self._name, self._url, connect_args=arguments)

    def _fetch(self, sql: str, backstop: float | None = None) -> list[Any]:
        with self._run(sql, backstop) as cursor:
            return list(cursor.fetchall())

    @contextmanager
    def _run(self, sql: str, backstop: float | None = None) -> Iterator[Any]:
        with self._server(backstop).connect() as connection:
            driver: Any = connection.connection.driver_connection
            cursor = self._running = driver.cursor()
            try:
                cursor.execute(sql)
                yield cursor
            except trino.exceptions.TrinoQueryError as error:
                if error.error_type == "INSUFFICIENT_RESOURCES":
                    raise LimitError(f"Trino stopped the query: {error.message}") from None
                if error.message == f"Time zone not supported: {self.timezone}":
                    raise unknown_zone(self._name, self.timezone) from None
                raise query_error(error.message, _UNKNOWN) from None
            except (trino.exceptions.TrinoDataError, OverflowError) as error:
                raise QueryError(f"{error}. Cast that column to varchar.") from None
            except (trino.exceptions.Error, trino.exceptions.HttpError) as error:
                raise DatabaseError(f"Cannot reach {self._name}: {error}") from None
            except json.JSONDecodeError:
                raise DatabaseError(f"The reply of {self._name} is cut, or not Trino's.") from None
            finally:
                _cancel(cursor)
                self._running = None


def _cancel(cursor: Any) -> None:
    with suppress(trino.exceptions.Error, trino.exceptions.HttpError, OSError, DatabaseError):
        cursor.cancel()


def _split_trino_tls(database: str, url: URL) -> tuple[URL, Tls]:
    """Take the TLS options out of the URL, since the dialect ignores those it does not know."""
    url, tls = split_tls(database, url, _TLS_SUPPORT)
    if tls.mode is None:
        return url, Tls(Mode.VERIFY_IDENTITY if url.port == _HTTPS_PORT else Mode.DISABLED)
    if tls.mode in (Mode.ALLOWED, Mode.PREFERRED):
        raise tls_error(database, "a port of Trino has TLS or has not. Use ssl=true or ssl=false")
    check_files(database, tls)
    return url, tls


def _http_arguments(tls: Tls) -> dict[str, object]:
    if tls.mode is Mode.DISABLED:
        return {"http_scheme": "http"}
    return {"http_scheme": "https", "http_session": _HttpsSession(tls)}


class _HttpsSession(requests.Session):
    def __init__(self, tls: Tls) -> None:
        super().__init__()
        self.verify = tls.settings.get("ca", True)
        if tls.mode is Mode.REQUIRED:
            self.verify = False
            # The user asked for this, and the warning would land on the live view.
            warnings.simplefilter("ignore", InsecureRequestWarning)
        elif tls.mode is Mode.VERIFY_CA:
            self.mount("https://", _AnyHostAdapter())
        if cert := tls.settings.get("cert"):
            self.cert = (cert, tls.settings.get("key", cert))

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        # The server names the address of each next page, and behind a proxy may name a plain one.
        if not str(request.url).lower().startswith("https://"):
            raise DatabaseError(
                "Trino sent nlsql on to an address without TLS. If it is behind a proxy, set "
                "http-server.process-forwarded=true on the coordinator."
            )
        # Otherwise REQUESTS_CA_BUNDLE takes the place of what the URL asks for.
        if self.verify is not True:
            options["verify"] = self.verify
        return super().send(request, **options)


class _AnyHostAdapter(HTTPAdapter):
    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, **options, assert_hostname=False)
