"""MySQL and MariaDB: a read-only session, set to read strings and quotes as the guard does."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any

import pymysql
from pymysql.constants import ER, FIELD_TYPE
from pymysql.converters import conversions
from pymysql.cursors import SSCursor
from sqlalchemy import URL, Connection
from sqlalchemy.exc import DBAPIError

from nlsql.database.engines.catalog_queries import catalog_queries
from nlsql.database.engines.engine import Cursor, Engine, query_error
from nlsql.database.engines.server import CONNECT_SECONDS, Server, fetch
from nlsql.database.engines.tables import ColumnRow, KeyRow, Naming, build_tables
from nlsql.database.guard.policy import Survey, uses_in
from nlsql.database.guard.rules import Rules
from nlsql.database.schema import Account
from nlsql.errors import DatabaseError, LimitError, RefusedError

_SQL = catalog_queries("mysql")
_DENIED_FUNCTIONS = frozenset(
    "load_file sleep benchmark get_lock release_lock release_all_locks nextval setval "
    "master_pos_wait master_gtid_wait source_pos_wait wait_for_executed_gtid_set "
    "wait_until_sql_thread_after_gtids wsrep_sync_wait_upto_gtid des_encrypt des_decrypt".split()
)
# These change where a string or a name ends, or switch to another grammar.
_LEXING_MODES = {
    "NO_BACKSLASH_ESCAPES",
    "ANSI_QUOTES",
    "ANSI",
    "ORACLE",
    "MSSQL",
    "POSTGRESQL",
    "DB2",
    "MAXDB",
}
# GROUP_CONCAT cut, a value over the packet size, rows examined, recursion stopped.
_LOSSES = {1260, 1301, 1931, 4186}
_READ_ONLY, _TIMEOUTS, _CONNECTION_LOST = 1792, (1969, 3024), (1927, 2006, 2013)
_READING_GRANTS = {"USAGE", "SELECT", "SHOW VIEW", "SHOW DATABASES"}
_UNKNOWN = {"column": r"^Unknown column '(.+?)' in", "table": r"^Table '(.+)' doesn't exist"}


class Mysql(Engine):
    rules = Rules("mysql")
    advice = "Quote names with backticks."

    def __init__(self, name: str, url: URL) -> None:
        query = {"connect_timeout": str(CONNECT_SECONDS), **url.query, "charset": "utf8mb4"}
        password = url.password or os.environ.get("MYSQL_PWD")
        url = url.set(drivername="mysql+pymysql", query=query, password=password)
        # A TIME stays text: as a timedelta, 26:00:00 would read "1 day, 2:00:00".
        decoders = {key: value for key, value in conversions.items() if key != FIELD_TYPE.TIME}
        arguments = {"conv": decoders, "local_infile": False, "password": (password or "").encode()}
        self._server = Server(name, url, connect_args=arguments)
        self._running: int | None = None

    def survey(self) -> Survey:
        with self._server.reading() as connection:
            ((version, database),) = fetch(connection, "SELECT version(), database()")
            reserved = connection.dialect.identifier_preparer.reserved_words
            naming = Naming("mysql", reserved, (database or "",))
            about = {tuple(row[:2]): row[2:] for row in fetch(connection, _SQL["tables"])}
            columns = [
                ColumnRow((schema, table), *about[schema, table], *column)
                for schema, table, *column in fetch(connection, _SQL["columns"])
                if (schema, table) in about
            ]
            definitions = {tuple(row[:2]): row[2] for row in fetch(connection, _SQL["views"])}
            views = {path: uses_in(sql) for path, sql in definitions.items()}
            for path in map(tuple, fetch(connection, _SQL["merged_tables"])):
                ((_, created),) = fetch(connection, f"SHOW CREATE TABLE {naming.table(path)}")
                views[path] = uses_in(created.rpartition("UNION=")[2])
            return Survey(
                f"{'MariaDB' if 'MariaDB' in version else 'MySQL'} {version.partition('-')[0]}",
                build_tables(columns, _keys(connection), naming),
                search_path=(naming.home,),
                denied_functions=_DENIED_FUNCTIONS | _added_functions(connection),
                views=views,
                definition=definitions.get,
            )

    @contextmanager
    def execute(self, sql: str, backstop: float | None) -> Iterator[Cursor]:
        with self._server.connect() as connection:
            driver: Any = connection.connection.driver_connection
            cursor = driver.cursor(SSCursor)

            def rows() -> Iterator[tuple[object, ...]]:
                yield from iter(cursor.fetchone, None)
                self._running = None

            def losses() -> list[str]:
                warnings = driver.show_warnings()
                return [message for _, code, message in warnings if code in _LOSSES][:1]

            try:
                self._restrict(driver, backstop or 0)
                self._running = driver.thread_id()
                cursor.execute(sql)
                yield Cursor([column[0] for column in cursor.description or ()], rows(), losses)
            except pymysql.MySQLError as error:
                self._running = None
                raise _explain(error) from None
            finally:
                # Closing an unbuffered cursor reads every row that is left, so kill it first.
                self.cancel()
                with suppress(pymysql.MySQLError):
                    cursor.close()
                connection.invalidate()

    def cancel(self) -> None:
        if thread := self._running:
            with suppress(DBAPIError, DatabaseError), self._server.connect() as connection:
                connection.exec_driver_sql(f"KILL {thread}")
            self._running = None

    def account(self) -> Account:
        with self._server.reading() as connection:
            grants = [grant for (grant,) in fetch(connection, "SHOW GRANTS")]
            databases = sorted({row[0] for row in fetch(connection, _SQL["tables"])})
        # Only the privileges are taken from a grant, whose text may hold a password's hash.
        lists = re.findall(r"^GRANT (.+?) ON ", re.sub(r" \(.*?\)", "", "\n".join(grants)), re.M)
        powers = sorted({each for listed in lists for each in listed.split(", ")} - _READING_GRANTS)
        quote = Naming("mysql", (), ()).quote
        remedy = ["CREATE USER nlsql_reader IDENTIFIED BY 'CHANGE_ME';"]
        remedy += [
            f"GRANT SELECT, SHOW VIEW ON {quote(name)}.* TO nlsql_reader;" for name in databases
        ]
        warning = f"The account can write: it has {', '.join(powers[:6])}."
        return Account(warning, "\n".join(remedy)) if powers else Account()

    def _restrict(self, driver: Any, backstop: float) -> None:
        with driver.cursor() as cursor:
            cursor.execute("SELECT @@sql_mode, version()")
            modes, version = cursor.fetchone()
            kept = ",".join(mode for mode in modes.split(",") if mode not in _LEXING_MODES)
            timeout = (
                f"max_statement_time = {backstop}"
                if "MariaDB" in version
                else f"max_execution_time = {round(backstop * 1000)}"
            )
            # The server's own sql_select_limit would cut results without a word.
            cursor.execute(f"SET sql_mode = '{kept}', sql_select_limit = {2**64 - 1}, {timeout}")
            # Its default would drop an export whose reader pauses for a minute.
            cursor.execute("SET net_write_timeout = 86400")
            # A read-only transaction alone still permits DROP and TRUNCATE.
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
            cursor.execute("START TRANSACTION READ ONLY")


def _keys(connection: Connection) -> Iterator[KeyRow]:
    for (schema, table, _), group in groupby(fetch(connection, _SQL["keys"]), lambda row: row[:3]):
        names, target_schemas, targets, target_names = zip(*(row[3:] for row in group), strict=True)
        target = (target_schemas[0], targets[0]) if targets[0] else None
        yield KeyRow((schema, table), names, target, target_names)


def _added_functions(connection: Connection) -> set[str]:
    """Stored and loadable functions. What they declare about their effects is not enforced."""
    names = {name for (name,) in fetch(connection, _SQL["functions"])}
    with suppress(DBAPIError):
        names |= {name for (name,) in fetch(connection, _SQL["loadable_functions"])}
    return names


def _explain(error: pymysql.MySQLError) -> Exception:
    code, message = error.args[0], str(error.args[-1])
    if code == _READ_ONLY:
        return RefusedError(f"The server allows only reading here: {message}")
    if code in (*_TIMEOUTS, ER.OUTOFMEMORY):
        return LimitError(f"The server stopped the query: {message}")
    if code in _CONNECTION_LOST:
        return DatabaseError(message)
    return query_error(message, _UNKNOWN)
