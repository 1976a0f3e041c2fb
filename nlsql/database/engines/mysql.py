"""MySQL and MariaDB: a read-only session, set to read strings and quotes as the guard does."""

import configparser
import os
import pathlib
import re
import ssl
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import groupby
from typing import Any

import pymysql
from pymysql.constants import ER
from pymysql.cursors import SSCursor
from pymysql.optionfile import Parser
from sqlalchemy import URL, Connection
from sqlalchemy.exc import DBAPIError
from sqlglot import exp

from nlsql.core.schema import Account, Table
from nlsql.database.engines.engine import Cursor, catalog_queries, query_error
from nlsql.database.engines.mysql_functions import read_functions
from nlsql.database.engines.mysql_values import set_decoders, type_of
from nlsql.database.engines.mysql_zone import SessionZone
from nlsql.database.engines.server import CONNECT_SECONDS, SessionEngine, fetch
from nlsql.database.engines.tables import ColumnRow, KeyRow, Naming, build_tables
from nlsql.database.engines.tls import (
    Mode,
    Option,
    Tls,
    TlsSupport,
    check_files,
    is_about_tls,
    split_tls,
    tls_error,
)
from nlsql.database.guard.policy import Survey, uses_in
from nlsql.database.guard.rules import Path, Rules
from nlsql.errors import DatabaseError, LimitError, NlsqlError, QueryError, RefusedError, UsageError

_SQL = catalog_queries("mysql")
# These change where a string or a name ends, or switch to another grammar.
_LEXING_MODES = frozenset(
    "NO_BACKSLASH_ESCAPES ANSI_QUOTES ANSI ORACLE MSSQL POSTGRESQL DB2 MAXDB".split()
)
# GROUP_CONCAT cut, a value over the packet size, rows examined, recursion stopped.
_LOSSES = {1260, 1301, 1931, 4186}
_READ_ONLY, _TIMEOUTS, _CONNECTION_LOST = 1792, (1969, 3024), (1053, 1927, 2006, 2013, 4031)
_READING_GRANTS = {"USAGE", "SELECT", "SHOW VIEW", "SHOW DATABASES"}
_SYSTEM_SCHEMAS = {"mysql", "sys", "information_schema", "performance_schema"}
_SOURCE_IN_VIEW = re.compile(r"(?:from|join) \(*`([^`]+)`\.`([^`]+)`")
_UNKNOWN = {"column": r"^Unknown column '(.+?)' in", "table": r"^Table '(.+)' doesn't exist"}
_TLS_SUPPORT = TlsSupport(settings={"ca", "capath", "cert", "key", "key_password", "cipher"})
_CLIENT_GROUPS = ("client-server", "client", "client-mariadb", "mysql", "mariadb-client")


class Mysql(SessionEngine):
    driver_error = pymysql.MySQLError
    rules = Rules("mysql")
    advice = "Quote names with backticks."

    def __init__(self, name: str, url: URL) -> None:
        url, tls = _pymysql_tls(name, url)
        query = {"connect_timeout": str(CONNECT_SECONDS), **url.query, "charset": "utf8mb4"}
        # `connect_timeout` does not cover the greeting, which another product never sends.
        events = [] if "read_timeout" in query else [(_lift_read_timeout, "connect")]
        query.setdefault("read_timeout", query["connect_timeout"])
        password = url.password or os.environ.get("MYSQL_PWD")
        url = url.set(drivername="mysql+pymysql", query=query, password=password)
        arguments = tls | {"local_infile": False, "password": (password or "").encode()}
        super().__init__(name, url, connect_args=arguments, pool_events=events)
        self._restricted: object = None
        """The connection whose session has been made read-only."""

    @cached_property
    def _zone(self) -> SessionZone:
        return SessionZone(self.timezone, self._name)

    def zone_doubt(self, statement: exp.Expr, tables: Sequence[Table]) -> str | None:
        return self._zone.doubt(statement, tables)

    def fingerprint(self) -> object:
        """Count the statements that change the catalog, which is as slow to sum up as to read.

        One is counted as it starts, and may end after the survey. So this expires in 10 minutes.
        """
        with self._server.reading() as connection, suppress(DBAPIError):
            status = dict(fetch(connection, _SQL["changes"]))
            account = fetch(connection, _SQL["session"]) + fetch(connection, "SHOW GRANTS")
            # A restart sets the counts back, and so could bring old ones round again.
            if uptime := status.pop("Uptime", None):
                return status, list(map(tuple, account)), (time.time() - int(uptime)) // 60
        return None

    def survey(self) -> Survey:
        with self._server.reading() as connection:
            ((version, database),) = fetch(connection, "SELECT version(), database()")
            reserved = connection.dialect.identifier_preparer.reserved_words
            naming = Naming("mysql", reserved, (database or "",))
            table_details = {tuple(row[:2]): row[2:] for row in fetch(connection, _SQL["tables"])}
            columns = [
                ColumnRow((schema, table), *table_details[schema, table], *column)
                for schema, table, *column in fetch(connection, _SQL["columns"])
                if (schema, table) in table_details
            ]
            definitions = {tuple(row[:2]): row[2] for row in fetch(connection, _SQL["views"])}
            product = "MariaDB" if "MariaDB" in version else "MySQL"
            functions = read_functions(connection, product, definitions.values())
            views = {path: uses_in(sql, functions.overloaded) for path, sql in definitions.items()}
            for path in map(tuple, fetch(connection, _SQL["merged_tables"])):
                ((_, created),) = fetch(connection, f"SHOW CREATE TABLE {naming.table(path)}")
                views[path] = uses_in(created.rpartition("UNION=")[2])
            return Survey(
                f"{product} {version.partition('-')[0]}",
                build_tables(columns, _keys(connection), naming),
                search_path=(naming.home,),
                denied_functions=functions.denied,
                overloaded_functions=functions.overloaded,
                known_functions=functions.known,
                denied_views=_unchecked_views(connection, definitions, table_details),
                views=views,
                definition=definitions.get,
            )

    @contextmanager
    def execute(self, sql: str, backstop: float) -> Iterator[Cursor]:
        with self._transaction(backstop) as driver:
            cursor, started = driver.cursor(SSCursor), time.monotonic() + self._round_trip

            def rows() -> Iterator[tuple[object, ...]]:
                yield from iter(cursor.fetchone, None)
                self._running = None

            def losses() -> list[str]:
                warnings = driver.show_warnings()
                return [message for _, code, message in warnings if code in _LOSSES][:1]

            try:
                self._running = driver.thread_id()
                cursor.execute(sql)
                if cursor.description:
                    set_decoders(cursor._result, sql, is_mariadb=_is_mariadb(driver))
                columns = [column[0] for column in cursor.description or ()]
                types = [
                    type_of(column[1], column[4], column[5]) for column in cursor.description or ()
                ]
                yield Cursor(columns, rows(), started, losses, types)
            except UnicodeDecodeError:
                raise QueryError("A value is not valid text. Read it with HEX().") from None
            finally:
                # Otherwise PyMySQL reads every row that is left, even from a closed socket.
                if driver._result:
                    driver._result.unbuffered_active = False
                cursor.connection = None

    def validate(self, sql: str, backstop: float) -> bool:
        """EXPLAIN would run some subqueries, to plan the rest."""
        with self._transaction(backstop) as driver, driver.cursor() as cursor:
            cursor.execute("PREPARE nlsql FROM %s", [sql])
            cursor.execute("DEALLOCATE PREPARE nlsql")
        return True

    def cancel(self) -> None:
        if thread := self._running:
            with suppress(DBAPIError, DatabaseError), self._server.connect() as connection:
                connection.exec_driver_sql(f"KILL {thread}")
            self._running = None

    def account(self) -> Account:
        with self._server.reading() as connection:
            privileges = _write_privileges(connection)
            databases = sorted({row[0] for row in fetch(connection, _SQL["tables"])})
        quote = Naming("mysql", (), ()).quote
        remedy = ["CREATE USER nlsql_reader IDENTIFIED BY 'CHANGE_ME';"]
        remedy += [
            f"GRANT SELECT, SHOW VIEW ON {quote(name)}.* TO nlsql_reader;" for name in databases
        ]
        warning = f"The account can write: it has {', '.join(privileges[:6])}."
        return Account(warning, "\n".join(remedy)) if privileges else Account()

    def _begin(self, driver: Any) -> None:
        with driver.cursor() as cursor:
            if driver is not self._restricted:
                cursor.execute("SELECT @@sql_mode")
                (modes,) = cursor.fetchone()
                kept = ",".join(mode for mode in modes.split(",") if mode not in _LEXING_MODES)
                # The server's own sql_select_limit would cut results without a word.
                cursor.execute(f"SET sql_mode = '{kept}', sql_select_limit = {2**64 - 1}")
                # A read-only transaction alone still permits DROP and TRUNCATE.
                cursor.execute("SET SESSION TRANSACTION READ ONLY")
                self._zone.apply(cursor)
                self._restricted = driver
            cursor.execute("START TRANSACTION READ ONLY")

    def _limit_time(self, driver: Any, seconds: float) -> None:
        if _is_mariadb(driver):
            driver.query(f"SET max_statement_time = {seconds:.3f}")
        else:
            driver.query(f"SET max_execution_time = {round(seconds * 1000)}")

    def _translate_error(self, error: pymysql.MySQLError, driver: Any) -> NlsqlError:
        code, message = error.args[0], str(error.args[-1])
        if not driver.open or code in _CONNECTION_LOST:
            # The server may not have noticed.
            self.cancel()
            cause = message or "the server closed it"
            return DatabaseError(f"The connection to {self._name} was lost: {cause}")
        self._running = None
        if code == _READ_ONLY:
            return RefusedError(f"The server allows only reading here: {message}")
        if code in (*_TIMEOUTS, ER.OUTOFMEMORY):
            return LimitError(f"The server stopped the query: {message}")
        return query_error(message, _UNKNOWN)


def _lift_read_timeout(driver: Any, _: object) -> None:
    """A query has nlsql's own time limit."""
    driver._read_timeout = None


def _is_mariadb(driver: Any) -> bool:
    return "MariaDB" in driver.server_version


def _keys(connection: Connection) -> Iterator[KeyRow]:
    for (schema, table, _), group in groupby(fetch(connection, _SQL["keys"]), lambda row: row[:3]):
        names, target_schemas, targets, target_names = zip(*(row[3:] for row in group), strict=True)
        target = (target_schemas[0], targets[0]) if targets[0] else None
        yield KeyRow((schema, table), names, target, target_names)


def _write_privileges(connection: Connection, scope: str = "") -> list[str]:
    """List the account's privileges beyond reading, on objects that start with `scope`."""
    grants = "\n".join(grant for (grant,) in fetch(connection, "SHOW GRANTS"))
    # Only the privileges are taken from a grant, whose text may hold a password's hash.
    pattern = rf"^GRANT (.+?) ON {re.escape(scope)}"
    lists = re.findall(pattern, re.sub(r" \(.*?\)", "", grants), re.MULTILINE)
    return sorted({name for listed in lists for name in re.split(", ?", listed)} - _READING_GRANTS)


def _unchecked_views(
    connection: Connection, definitions: Mapping[Path, str], visible: Collection[Path]
) -> dict[Path, str]:
    """Return the views to refuse because their text or their sources cannot be inspected.

    They could hide a function that changes the server. Such a function needs a global privilege of
    its caller, even inside another user's view, so only such accounts are refused.
    """
    unseen = [
        path
        for path, sql in definitions.items()
        if not sql
        or any(
            source not in visible and source[0] not in _SYSTEM_SCHEMAS
            for source in _SOURCE_IN_VIEW.findall(sql)
        )
    ]
    reason = (
        "is a view that this account cannot look into. Grant SELECT and SHOW VIEW on it and "
        "on what it reads, or use an account with no global privileges"
    )
    return dict.fromkeys(unseen, reason) if unseen and _write_privileges(connection, "*.*") else {}


def _pymysql_tls(database: str, url: URL) -> tuple[URL, dict[str, object]]:
    """Return the URL without its TLS options, and the PyMySQL arguments that replace them.

    PyMySQL's own options take the text "false" for true, and override one another.
    """
    url, tls = split_tls(database, url, _TLS_SUPPORT, _tls_from_option_file(url))
    if tls.mode is None:
        return url, {}
    if tls.mode is Mode.DISABLED:
        return url, {"ssl_disabled": True}
    if tls.mode < Mode.REQUIRED:
        if tls.settings:
            raise tls_error(database, "certificates and ciphers need sslmode=require or stricter")
        return url, {}
    check_files(database, tls)
    try:
        # Given a context, PyMySQL gives up on a server without TLS before it logs in.
        return url, {"ssl": _ssl_context(tls)}
    except OSError as error:
        cause = f"a certificate, key, key password or cipher is not valid ({error})"
        raise tls_error(database, cause) from None


def _ssl_context(tls: Tls) -> ssl.SSLContext:
    settings = tls.settings
    context = ssl.create_default_context(cafile=settings.get("ca"), capath=settings.get("capath"))
    # The certificates that MySQL generates for itself fail Python 3.13's strict checks.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.check_hostname = tls.mode is Mode.VERIFY_IDENTITY
    if tls.mode is Mode.REQUIRED:
        context.verify_mode = ssl.CERT_NONE
    if "cert" in settings:
        # With no password at all, OpenSSL would ask for one at the terminal.
        password = settings.get("key_password", "")
        context.load_cert_chain(settings["cert"], settings.get("key"), password)
    if "cipher" in settings:
        context.set_ciphers(settings["cipher"])
    return context


def _tls_from_option_file(url: URL) -> list[Option]:
    """Read TLS options from the option file, where PyMySQL skips ssl-mode and other groups."""
    query = {key: values[-1] for key, values in url.normalized_query.items()}
    if not (query.get("read_default_file") or query.get("read_default_group")):
        return []
    path = pathlib.Path(query.get("read_default_file", "/etc/my.cnf")).expanduser()
    group = query.get("read_default_group", "client")
    parser = Parser()
    try:
        parser.read(path)
    except (configparser.Error, UnicodeError):
        # The error would quote a line, which may hold the password.
        raise UsageError(f"{path} is not an option file that PyMySQL can read.") from None
    groups = filter(parser.has_section, dict.fromkeys([*_CLIENT_GROUPS, group]))
    options = {key: value for name in groups for key, value in parser.items(name)}
    return [
        (key.removeprefix("loose-"), "true" if value is None else value.strip("'\""))
        for key, value in options.items()
        if is_about_tls(key)
    ]
