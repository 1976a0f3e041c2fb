"""ClickHouse over HTTP, with `readonly = 1` on every query."""

import re
import time
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import clickhouse_connect
from clickhouse_connect.driver import exceptions
from sqlalchemy import URL
from sqlglot import exp
from urllib3.exceptions import HTTPError, InsecureRequestWarning

from nlsql.core.schema import Account
from nlsql.database.engines.clickhouse_tables import StoredColumn, StoredTable, plain_type
from nlsql.database.engines.engine import Cursor, catalog_queries, query_error, unknown_zone
from nlsql.database.engines.exact_values import Convert, converted, shortest_float32
from nlsql.database.engines.server import (
    CONNECT_SECONDS,
    ServerEngine,
    bad_parameter,
    root_cause,
)
from nlsql.database.engines.tables import ColumnRow, Naming, build_tables
from nlsql.database.engines.tls import Mode, TlsSupport, check_files, split_tls, tls_error
from nlsql.database.guard.policy import Survey, Uses, uses_in
from nlsql.database.guard.rules import Path
from nlsql.database.guard.warehouses import RULES
from nlsql.errors import DatabaseError, LimitError, NlsqlError, QueryError, RefusedError
from nlsql.sql.parse import without_terminator
from nlsql.sql.types import sized_type

_SQL = catalog_queries("clickhouse")
_HARMLESS_TABLE_FUNCTIONS = frozenset(
    """numbers numbers_mt zeros zeros_mt primes generateSeries generate_series generateRandom values
    SQLStandardValues null view format""".split()
)
_UNKNOWN = {
    "table": r"(?:Unknown table expression identifier '|Table )([\w.]+)",
    "column": r"(?:Unknown [\w ]*identifier|Identifier|Missing columns:) [`']([^`']+)",
}
_ERROR = re.compile(r"DB::Exception: (.*)\. \(([A-Z_]+)\)", re.DOTALL)
_TLS_SUPPORT = TlsSupport(settings={"ca", "cert", "key"}, when_on=Mode.VERIFY_IDENTITY)
_HTTPS_PORTS, _NATIVE_PORTS = (443, 8443), (9000, 9440)
_SILENT = ("break", "any")
_REMEDY = """CREATE USER nlsql_reader IDENTIFIED BY 'CHANGE_ME' SETTINGS readonly = 2;
GRANT SELECT ON {database}.* TO nlsql_reader;
GRANT SELECT (query_id, user, query) ON system.processes TO nlsql_reader;"""
_READING = re.compile(r"(?:SELECT|SHOW [A-Z ]+|SHOW|dictGet|KILL QUERY)(?:\(.*\))?")


class Clickhouse(ServerEngine):
    rules = RULES["clickhouse"]
    advice = (
        "Function names are case-sensitive. An outer join fills in 0 or '', not NULL, and so do "
        "aggregates of no rows. An alias hides a column of the same name."
    )

    def __init__(self, name: str, url: URL) -> None:
        url, self._tls = _tls_arguments(name, url)
        super().__init__(name, url)

    def fingerprint(self) -> object:
        return self._read(_SQL["fingerprint"])

    def survey(self) -> Survey:
        ((version, home),) = self._read("SELECT version(), currentDatabase()")
        stored: dict[Path, StoredTable] = {
            (database, name): StoredTable((database, name), *rest)
            for database, name, *rest in self._read(_SQL["tables"])
        }
        for database, name, *rest in self._read(_SQL["columns"]):
            if table := stored.get((database, name)):
                table.columns.append(StoredColumn(*rest))
        columns = [
            ColumnRow(
                path, table.kind, table.note, own.name, plain_type(own.type), own.comment or None
            )
            for path, table in stored.items()
            if not path[-1].startswith(".inner")
            for own in table.columns
        ]
        definitions = {path: sql for path, own in stored.items() if (sql := own.definition(stored))}
        uses = {path: own.uses(definitions.get(path, "")) for path, own in stored.items()}
        functions = self._read(_SQL["functions"])
        denied = {name for name, origin, _ in functions if origin != "SQLUserDefined"}
        refused = {
            path: f"is a {own.engine} table, which changes or runs something when it is read"
            for path, own in stored.items()
            if own.is_active
        }
        # These hold a materialized view's rows, under a name that no setting would list.
        refused |= {own: "is a view's storage" for own in stored if own[-1].startswith(".inner")}
        return Survey(
            f"ClickHouse {version}",
            build_tables(columns, (), Naming("clickhouse", (), (home,))),
            ((home,),),
            frozenset(denied - _HARMLESS_TABLE_FUNCTIONS),
            catalog_functions=frozenset(name for (name,) in self._read(_SQL["lookups"])),
            views={path: own for path, own in uses.items() if own != Uses()},
            functions={name.casefold(): uses_in(sql) for name, _, sql in functions if sql},
            definition=definitions.get,
            denied_views=refused,
        )

    @contextmanager
    def execute(self, sql: str, backstop: float) -> Iterator[Cursor]:
        sql, started = without_terminator(sql, "clickhouse"), time.monotonic()
        settings = self._settings | self._writable(max_execution_time=backstop)
        self._running = str(uuid.uuid4())
        try:
            with self._client.query_column_block_stream(
                sql,
                settings=settings | {"query_id": self._running},
                query_formats={"FixedString": "string"},
                tz_mode="aware",
                query_tz=self.timezone,
            ) as blocks:
                names, types = blocks.source.column_names, blocks.source.column_types
                declared = [plain_type(own.name) for own in types]
                if not names:
                    # With no rows, the server may send no columns either.
                    described = self._client.query(f"DESCRIBE ({sql}\n)", settings=settings)
                    names = [own[0] for own in described.result_rows]
                    declared = [plain_type(own[1]) for own in described.result_rows]
                rows = converted(blocks, list(map(_converter, declared)))
                losses = partial(self._losses, sql, declared)
                yield Cursor(names, rows, started, losses, list(map(_type_of, declared)))
        except (ValueError, OverflowError, exceptions.NotSupportedError) as error:
            raise QueryError(f"{error}. Convert that column with toString.") from None
        except (exceptions.Error, exceptions.StreamFailureError, HTTPError) as error:
            raise self._translated(error) from None
        except BaseException:
            self.cancel()
            raise
        finally:
            self._running = None

    def validate(self, sql: str, backstop: float) -> bool:
        return super().validate(without_terminator(sql, "clickhouse"), backstop)

    def cancel(self) -> None:
        self._cancel_repeatedly(self._kill)

    def zone_doubt(self, statement: exp.Expr, tables: object) -> str | None:
        own = self._client.server_settings.get("session_timezone")
        zone = (own and own.value) or str(self._client.server_tz)
        if "session_timezone" in self._settings or zone == self.timezone:
            return None
        return f"The account may not set a time zone, so days are those of {zone}."

    def account(self) -> Account:
        ((database,),) = self._read("SELECT currentDatabase()")
        remedy = _REMEDY.format(database=exp.to_identifier(database).sql("clickhouse"))
        if self._client.server_settings["readonly"].value != "0":
            return Account()
        for (grant,) in self._read("SHOW GRANTS"):
            granted = re.match(r"GRANT (.+?) (?:ON|TO) ", grant)
            for right in re.findall(r"\w[^,(]*(?:\(.*?\))?", granted[1] if granted else ""):
                if not _READING.fullmatch(right):
                    return Account(f"The account may be able to write: it has {right}.", remedy)
        return Account()

    @cached_property
    def _client(self) -> Any:
        url = self._url
        waits = {"connect_timeout": CONNECT_SECONDS, "send_receive_timeout": 10**6}
        try:
            return clickhouse_connect.get_client(
                host=url.host,
                port=url.port,
                username=url.username,
                password=url.password or "",
                database=url.database,
                generic_args=waits | dict(url.query),
                **self._tls,
                client_name="nlsql",
                # A session takes one query at a time, and so no cancel.
                autogenerate_session_id=False,
                query_retries=0,
            )
        except exceptions.ProgrammingError as error:
            raise bad_parameter(self._name, error) from None
        except (exceptions.Error, HTTPError, ValueError) as error:
            found = _ERROR.search(str(error))
            cause = found[1].partition("\n")[0] if found else root_cause(error)
            hint = ". Give its HTTP port, such as 8123 or 8443." * (url.port in _NATIVE_PORTS)
            raise DatabaseError(
                f"Cannot connect to {self._name} at {url.host}: {cause}{hint}"
            ) from None

    @cached_property
    def _settings(self) -> dict[str, object]:
        # Any other mode ends a query at a limit with part of its rows, and no error.
        modes = dict.fromkeys(self._silent_limits, "throw")
        return self._writable(
            **modes,
            session_timezone=self.timezone,
            cancel_http_readonly_queries_on_client_close=1,
            readonly=1,
        )

    @property
    def _silent_limits(self) -> list[str]:
        known = self._client.server_settings.items()
        return [name for name, own in known if "overflow_mode" in name and own.value in _SILENT]

    def _writable(self, **wanted: object) -> dict[str, object]:
        """Leave out what the server lacks, and what a read-only account may not change."""
        known = self._client.server_settings
        is_fixed = {"readonly": known["readonly"].value != "0"}
        return {
            name: value
            for name, value in wanted.items()
            if name in known and not is_fixed.get(name, known[name].readonly)
        }

    def _losses(self, sql: str, declared: list[str]) -> list[str]:
        kept = (name for name in self._silent_limits if name not in self._settings)
        losses = [f"The account's {name} lets a limit drop rows with no error." for name in kept]
        if any(re.search(r"DateTime64\([7-9]", own) for own in declared):
            losses.append("Times are cut to microseconds. toString keeps every digit.")
        if re.search(r"(?i)\bwith\s+totals\b", sql):
            losses.append("The row of WITH TOTALS is not sent. WITH ROLLUP gives it.")
        return losses

    def _kill(self, query_id: str) -> None:
        with suppress(exceptions.Error):
            self._client.command(f"KILL QUERY WHERE query_id = '{query_id}'")

    def _read(self, sql: str) -> list[Any]:
        try:
            return list(self._client.query(sql).result_rows)
        except (exceptions.Error, HTTPError) as error:
            raise DatabaseError(f"Cannot read {self._name}: {self._translated(error)}") from None

    def _translated(self, error: Exception) -> NlsqlError:
        if not (found := _ERROR.search(str(error))):
            return DatabaseError(f"The connection to ClickHouse was lost: {root_cause(error)}")
        message, code = found.groups()
        if code == "READONLY":
            return RefusedError(f"ClickHouse allows only reading here: {message}.")
        if re.match(r"TIMEOUT_|MEMORY_LIMIT|TOO_SLOW|TOO_MANY_(?:ROWS|BYTES)|TOO_LARGE", code):
            return LimitError(f"ClickHouse stopped the query: {message}.")
        if "time zone" in message and self.timezone in message:
            return unknown_zone(self._name, self.timezone)
        return query_error(f"{message}.", _UNKNOWN)


def _converter(declared: str) -> Convert | None:
    if declared.startswith("Interval"):
        return f"{{}} {declared.removeprefix('Interval').lower()}".format
    if declared in ("Array(Float32)", "Array(BFloat16)"):
        return lambda values: list(map(shortest_float32, values))
    return shortest_float32 if declared in ("Float32", "BFloat16") else None


def _type_of(declared: str) -> str:
    return "TIMESTAMPTZ" if declared.startswith("DateTime") else sized_type(declared) or "VARCHAR"


def _tls_arguments(database: str, url: URL) -> tuple[URL, dict[str, Any]]:
    url, tls = split_tls(database, url, _TLS_SUPPORT)
    if tls.mode in (Mode.ALLOWED, Mode.PREFERRED, Mode.VERIFY_CA):
        raise tls_error(database, "ClickHouse takes sslmode=disable, require or verify-full")
    check_files(database, tls)
    if tls.mode is Mode.DISABLED or (tls.mode is None and url.port not in _HTTPS_PORTS):
        return url, {"interface": "http"}
    # The user asked for this, and the warning would land on the live view.
    warnings.simplefilter("ignore", InsecureRequestWarning)
    names = {"ca": "ca_cert", "cert": "client_cert", "key": "client_cert_key"}
    files = {names[setting]: path for setting, path in tls.settings.items()}
    return url, {"interface": "https", "verify": tls.mode is not Mode.REQUIRED, **files}
