"""SQLite: opened read-only, with an authorizer that permits nothing but reading."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import sqlalchemy
import sqlglot
from sqlalchemy.exc import DBAPIError
from sqlglot import exp
from sqlglot.errors import SqlglotError

from nlsql.database.engines import Cursor
from nlsql.database.guard import Rules
from nlsql.database.reflection import reflect
from nlsql.database.schema import Schema, Table
from nlsql.errors import (
    DatabaseError,
    LimitError,
    QueryError,
    RefusedError,
    UnknownNameError,
    UsageError,
)

_MAX_VALUE_BYTES = 32 * 2**20
_DENIED_FUNCTIONS = frozenset({"load_extension", "fts3_tokenizer", "optimize"})
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
_WRITING = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}
_READING_PRAGMAS = {"data_version", "page_size", "table_info", "table_xinfo", "foreign_key_list"}
_ADVICE = "Group dates with strftime. Integer / integer drops the fraction."
_MAGIC = b"SQLite format 3\0"
_WAL_FLAG_OFFSET = 18


class Sqlite:
    rules = Rules("sqlite", _DENIED_FUNCTIONS)

    def __init__(self, path: Path) -> None:
        if not _header(path).startswith(_MAGIC):
            raise UsageError(f"{path} is not a SQLite database.")
        self._path = path.resolve()
        self._is_unlocked = False
        self._engine = sqlalchemy.create_engine(
            "sqlite://", creator=self._open, poolclass=sqlalchemy.NullPool
        )

    def read_schema(self) -> Schema:
        try:
            with self._engine.connect() as connection:
                listing = connection.exec_driver_sql("SELECT name, sql FROM sqlite_master")
                definitions = {name: sql or "" for name, sql in listing}
                tables = reflect(connection)
        except DBAPIError as error:
            raise DatabaseError(f"Cannot read {self._path}: {error.orig}.") from None
        commented = tuple(_with_comments(table, definitions[table.name]) for table in tables)
        return Schema(f"SQLite {sqlite3.sqlite_version}", "sqlite", commented, _ADVICE)

    @contextmanager
    def execute(self, sql: str, seconds: float) -> Iterator[Cursor]:
        try:
            with self._engine.connect() as connection:
                modified = self._path.stat().st_mtime_ns
                driver = connection.connection.driver_connection
                assert driver
                driver.set_authorizer(_authorize)
                result = connection.execution_options(no_parameters=True).exec_driver_sql(sql)
                yield tuple(result.keys()), map(tuple, result)
        except DBAPIError as error:
            raise _explain(error) from None
        if self._is_unlocked and self._path.stat().st_mtime_ns != modified:
            raise QueryError("The database changed while it was being read. Query it again.")

    def cancel(self) -> None:
        """The query runs inside this process, and ends with it."""

    def _open(self) -> sqlite3.Connection:
        # Reading a WAL database that nobody has open would leave -wal and -shm files beside it,
        # or fail in a folder we cannot write. Without a log the main file is complete, so it is
        # read without locks, and `execute` discards the rows if a writer arrives meanwhile.
        uses_wal = _header(self._path)[_WAL_FLAG_OFFSET:].startswith(b"\2")
        self._is_unlocked = uses_wal and not Path(f"{self._path}-wal").exists()
        options = "mode=ro&immutable=1" if self._is_unlocked else "mode=ro"
        connection = sqlite3.connect(f"{self._path.as_uri()}?{options}", uri=True)
        connection.text_factory = lambda stored: stored.decode(errors="replace")
        connection.execute("PRAGMA query_only = ON")
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
        return connection


def _header(path: Path) -> bytes:
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise UsageError(f"The database {path} {problem}.")
    try:
        with path.open("rb") as file:
            return file.read(_WAL_FLAG_OFFSET + 1)
    except OSError as error:
        raise UsageError(f"Cannot open {path}: {error.strerror}.") from None


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_FUNCTION:
        allowed = second not in _DENIED_FUNCTIONS
    elif action == sqlite3.SQLITE_PRAGMA:
        allowed = first in _READING_PRAGMAS
    elif action in _WRITING:
        # Virtual tables prepare these writes on opening. Read-only mode still stops them running.
        allowed = first == "sqlite_master" or (first or "").endswith(("_node", "_rowid", "_parent"))
    else:
        allowed = action in _READING
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _explain(error: DBAPIError) -> Exception:
    code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_TOOBIG:
        return LimitError(f"The query makes a value larger than {_MAX_VALUE_BYTES // 2**20} MB.")
    if code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY):
        return RefusedError(f"SQLite allows only reading here: {error.orig}.")
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_CANTOPEN):
        return DatabaseError(f"Cannot read the database: {error.orig}.")
    if unknown := re.fullmatch(r"no such (column|table): (.+)", str(error.orig), re.DOTALL):
        return UnknownNameError(unknown[0], unknown[1], unknown[2])
    return QueryError(str(error.orig))


def _with_comments(table: Table, definition: str) -> Table:
    """SQLite has no COMMENT statement, but keeps the comments inside CREATE TABLE."""
    if table.kind != "table" or not ("--" in definition or "/*" in definition):
        return table
    try:
        statement = sqlglot.parse_one(definition, read="sqlite")
    except SqlglotError:
        return table
    of_columns = {part.name: _comments(part) for part in statement.find_all(exp.ColumnDef)}
    columns = tuple(replace(each, comment=of_columns.get(each.name)) for each in table.columns)
    name = statement.find(exp.Table)
    return replace(table, columns=columns, comment=_comments(name) if name else None)


def _comments(part: exp.Expr) -> str | None:
    return " ".join(text.strip() for node in part.walk() for text in node.comments or ()) or None
