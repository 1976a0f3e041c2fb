"""PostgreSQL: a read-only transaction, in which a superuser gives up everything but reading."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache

import psycopg
from psycopg.pq import ExecStatus
from sqlalchemy import URL, Connection
from sqlalchemy.exc import DBAPIError
from sqlglot import exp

from nlsql.core.schema import Account
from nlsql.database.engines.engine import (
    Cursor,
    Engine,
    catalog_queries,
    not_read_only,
    query_error,
    unknown_zone,
)
from nlsql.database.engines.postgresql_functions import REVEALING, PostgresqlFunctions
from nlsql.database.engines.postgresql_protocol import PostgresqlProtocol
from nlsql.database.engines.postgresql_values import column_names, prepare, set_loaders, streamed
from nlsql.database.engines.server import (
    CONNECT_SECONDS,
    OtherProductError,
    SessionEngine,
    fetch,
    server_url,
)
from nlsql.database.engines.tables import ColumnRow, KeyRow, Naming, build_tables
from nlsql.database.engines.tls import Mode, TlsSupport, split_tls, tls_error
from nlsql.database.guard.policy import Survey, Uses, uses_in
from nlsql.database.guard.rules import Path, Rules, fold
from nlsql.database.sources.source import Limits, Source
from nlsql.errors import DatabaseError, LimitError, NlsqlError, RefusedError
from nlsql.events import OnProgress
from nlsql.sql.types import PARSED_JSON, sized_type

_SQL = catalog_queries("postgresql")
_DEFINITION_SECONDS = 0.5
_UNKNOWN = {"column": r'^column "?(.+?)"? does not exist', "table": r'^relation "(.+)" does not'}
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_SSL_PARAMETERS = {
    "ca": "sslrootcert",
    "cert": "sslcert",
    "key": "sslkey",
    "key_password": "sslpassword",
}
_TLS_SUPPORT = TlsSupport(
    settings=_SSL_PARAMETERS,
    own_options="sslcertmode sslcompression sslcrl sslcrldir sslkeylogfile sslnegotiation sslsni "
    "ssl_min_protocol_version ssl_max_protocol_version".split(),
    with_ca=Mode.VERIFY_CA,
)


class Postgresql(SessionEngine):
    driver_error = psycopg.Error
    advice = "Integer / integer drops the fraction. round(x, 2) needs x::numeric."

    def __init__(self, name: str, url: URL) -> None:
        self.rules = Rules("postgres", calls_by_attribute=True, resolve_calls=self._resolve_calls)
        # Prisma's and Supabase's way to give a search path, which is no parameter of libpq's.
        names = (own.strip(' "') for own in str(url.query.get("schema", "")).split(","))
        self._schema = ", ".join(exp.to_identifier(own, quoted=True).sql() for own in names if own)
        url = _with_libpq_tls(name, url.difference_update_query(["schema"]))
        defaults = {"connect_timeout": str(CONNECT_SECONDS), "fallback_application_name": "nlsql"}
        query = {**defaults, **url.query, "client_encoding": "utf8"}
        url = url.set(drivername="postgresql+psycopg", query=query)
        # A prepared statement would stay behind on a pooler's connection.
        options = {"isolation_level": "AUTOCOMMIT", "connect_args": {"prepare_threshold": None}}
        super().__init__(name, url, use_native_hstore=False, **options)

    @classmethod
    def from_source(cls, source: Source, limits: Limits, on_progress: OnProgress) -> Engine:
        engine = cls(source.name, server_url(source))
        if engine._has_its_catalog():
            return engine
        other = PostgresqlProtocol(source.name, engine._url, engine._schema)
        if not source.read_only_account:
            raise not_read_only(f"{other.product}, which only speaks PostgreSQL's protocol,")
        return other

    def fingerprint(self) -> object:
        with self._reading() as connection:
            return [tuple(row) for row in fetch(connection, _SQL["fingerprint"])]

    def survey(self) -> Survey:
        with self._reading() as connection:
            ((version, search_path, reserved),) = fetch(connection, _SQL["session"])
            naming = Naming("postgres", reserved, tuple(search_path[:1]), keeps_case=True)
            columns = [
                ColumnRow(tuple(path), *rest) for path, *rest in fetch(connection, _SQL["columns"])
            ]
            keys = [
                KeyRow(tuple(path), names, target and tuple(target), target_names)
                for path, names, target, target_names in fetch(connection, _SQL["keys"])
            ]
            functions = PostgresqlFunctions(
                fetch(connection, _SQL["functions"]), fetch(connection, _SQL["operators"])
            )
            views, bodies = _read_definitions(connection, functions)
            parents = {
                tuple(path): naming.table(tuple(root))
                for path, root in fetch(connection, _SQL["partitions"])
            }
        view_paths = {column.table for column in columns if column.kind != "table"}

        @cache
        def definition(path: Path) -> str | None:
            # Read only when needed, and briefly, since it waits for locks on the view's tables.
            return self.view_definition(path, _DEFINITION_SECONDS) if path in view_paths else None

        return Survey(
            f"PostgreSQL {version.split()[0]}",
            [
                replace(table, parent=parents[table.path]) if table.path in parents else table
                for table in build_tables(columns, keys, naming)
            ],
            search_path=tuple((schema,) for schema in search_path),
            denied_functions=functions.denied,
            catalog_functions=REVEALING,
            overloaded_functions=functions.overloaded,
            operators=functions.operator_patterns,
            views=views,
            functions=bodies | functions.operators,
            definition=definition,
        )

    @contextmanager
    def execute(self, sql: str, backstop: float) -> Iterator[Cursor]:
        with self._transaction(backstop) as driver:
            started, self._running = time.monotonic() + self._round_trip, driver
            try:
                with streamed(driver.cursor(), sql) as (result, rows):
                    if result.status == ExecStatus.COMMAND_OK:
                        started += 2 * self._round_trip
                    places = range(result.nfields)
                    types = [_type_of(result.ftype(at), result.fmod(at), driver) for at in places]
                    yield Cursor(column_names(result), rows, started, types=types)
            finally:
                self._running = None

    def cancel(self) -> None:
        self._cancel_repeatedly(psycopg.Connection.cancel_safe)

    def account(self) -> Account:
        with self._reading() as connection:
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

    def _has_its_catalog(self) -> bool:
        with suppress(OtherProductError), self._server.reading() as connection:
            try:
                return bool(fetch(connection, _SQL["is_postgresql"]))
            except DBAPIError as error:
                if error.connection_invalidated:
                    raise
        self.disconnect()
        return False

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        with self._server.reading() as connection:
            if self._schema:
                connection.exec_driver_sql(f"BEGIN; SET LOCAL search_path = {self._schema}")
            yield connection

    def _resolve_calls(self, sql: str) -> frozenset[str]:
        """Ask the server which functions the query calls, from its parse tree.

        Types decide which overload is meant, and only that tree shows the choice. EXPLAIN would not
        do: it names no ids, and planning already runs some functions.
        """
        trees: list[str] = []

        def collect(notice: psycopg.errors.Diagnostic) -> None:
            trees.append(notice.message_detail or "")

        with self._transaction(CONNECT_SECONDS) as driver:
            functions = PostgresqlFunctions(
                driver.execute(_SQL["functions"]), driver.execute(_SQL["operators"])
            )
            driver.execute(_SQL["show_parse_tree"])
            driver.add_notice_handler(collect)
            try:
                prepare(driver, sql)
            finally:
                driver.remove_notice_handler(collect)
        if not any(tree.startswith("{QUERY") for tree in trees):
            raise RefusedError("The server does not say which functions this query would call.")
        return functions.names_in_tree(" ".join(trees))

    def _limit_time(self, driver: psycopg.Connection, seconds: float) -> None:
        driver.execute(f"SET LOCAL statement_timeout = {round(seconds * 1000)}")

    def _translate_error(self, error: psycopg.Error, driver: psycopg.Connection) -> NlsqlError:
        message = error.diag.message_primary or " ".join(str(error).split())
        if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
            return RefusedError(f"PostgreSQL allows only reading here: {message}.")
        if isinstance(error, psycopg.errors.QueryCanceled | psycopg.errors.OutOfMemory):
            return LimitError(f"PostgreSQL stopped the query: {message}.")
        # The server calls it a violation of the protocol if the SQL has a parameter such as $1.
        is_misuse = isinstance(error, psycopg.errors.ProtocolViolation) and "parameters" in message
        is_operational = isinstance(error, psycopg.OperationalError) and not is_misuse
        if driver.broken or (is_operational and (error.sqlstate or "08")[:2] in ("08", "57")):
            return DatabaseError(f"The connection to PostgreSQL was lost: {message}")
        hint = f"\nHint: {error.diag.message_hint}" if error.diag.message_hint else ""
        return query_error(message + hint, _UNKNOWN)

    def _begin(self, driver: psycopg.Connection) -> None:
        # All local to the transaction, so nothing stays behind on a pooler's connection.
        statements = [
            "BEGIN READ ONLY",
            # The guard reads backslashes in strings as the standard does.
            "SET LOCAL standard_conforming_strings = on",
            "SET LOCAL DateStyle = ISO",
            f"SET LOCAL TimeZone = '{self.timezone}'",
        ]
        statements += [f"SET LOCAL search_path = {self._schema}"] * bool(self._schema)
        if driver.info.server_version >= 140_000:
            statements += [_SQL["watch_client"], _SQL["give_up_superuser"]]
        try:
            replies = driver.execute(";\n".join([*statements, "SELECT '0'::pg_catalog.money"]))
        except psycopg.errors.InvalidParameterValue as error:
            if self.timezone not in str(error):
                raise
            raise unknown_zone(self._name, self.timezone) from None
        while replies.nextset():
            pass
        assert replies.pgresult
        set_loaders(driver, replies.pgresult.get_value(0, 0) or b"")


def _read_definitions(
    connection: Connection, functions: PostgresqlFunctions
) -> tuple[dict[Path, Uses], dict[str, Uses]]:
    views: dict[Path, Uses] = defaultdict(Uses)
    bodies: dict[str, Uses] = defaultdict(Uses)
    for schema, name, source, called, operators, reads in fetch(connection, _SQL["definitions"]):
        calls = functions.names(called, operators) | functions.operators_in(source)
        uses = Uses(calls, frozenset(tuple(map(fold, path)) for path in reads)) | uses_in(source)
        if schema:
            views[schema, name] |= uses
        else:
            bodies[fold(name)] |= uses
    return dict(views), dict(bodies)


def _type_of(oid: int, modifier: int, driver: psycopg.Connection) -> str:
    known = driver.adapters.types.get(oid)
    # psycopg gives a value of any other type as text.
    name = known.name + "[]" * (oid == known.array_oid) if known else "text"
    if known and name == "numeric":
        name = known.get_type_display(oid, modifier)
    return PARSED_JSON if name in ("json", "jsonb") else sized_type(name) or "VARCHAR"


def _with_libpq_tls(database: str, url: URL) -> URL:
    """Rewrite the URL's TLS options in the one spelling that libpq knows.

    TLS on a Unix socket is refused, because there libpq would silently skip them all.
    """
    is_explicit = "sslmode" in url.query
    url, tls = split_tls(database, url, _TLS_SUPPORT)
    options = {_SSL_PARAMETERS[setting]: value for setting, value in tls.settings.items()}
    if (mode := tls.mode) is None:
        return url.update_query_dict(options)
    if mode >= Mode.REQUIRED:
        if _is_unix_socket(url):
            raise tls_error(database, "PostgreSQL has no TLS on a Unix socket. Name a host")
        # With a Kerberos ticket at hand, libpq would use that in place of TLS.
        options["gssencmode"] = "disable"
    if mode >= Mode.REQUIRED and not is_explicit:
        # A mode that is only implied must not weaken what libpq would have chosen.
        is_system = options.get("sslrootcert") == "system"
        usual = "verify-full" if is_system else os.environ.get("PGSSLMODE")
        mode = max(mode, Mode(_SSL_MODES.index(usual))) if usual in _SSL_MODES else mode
    return url.set(query={**options, **url.query, "sslmode": _SSL_MODES[mode]})


def _is_unix_socket(url: URL) -> bool:
    query, variables = url.normalized_query, os.environ
    if {"hostaddr", "service"} & set(query) or {"PGHOSTADDR", "PGSERVICE"} & set(variables):
        return False
    hosts = ",".join(query.get("host", ())) or url.host or variables.get("PGHOST", "")
    # Windows has no default socket.
    return any(
        host.startswith(("/", "@")) or (not host and os.name != "nt") for host in hosts.split(",")
    )
