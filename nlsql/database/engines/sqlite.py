"""SQLite: opened read-only, with an authorizer that permits nothing but reading."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import groupby
from operator import itemgetter, methodcaller
from pathlib import Path
from typing import Self
from urllib.parse import quote

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from nlsql.core.files import stamp
from nlsql.core.schema import Table
from nlsql.core.zones import is_process_zone
from nlsql.database.engines.engine import Cursor, Engine, query_error
from nlsql.database.engines.tables import ColumnRow, KeyRow, Naming, build_tables
from nlsql.database.guard.policy import Survey, Uses, uses_in
from nlsql.database.guard.rules import Rules, fold
from nlsql.database.sources.locations import read_header
from nlsql.database.sources.source import Limits, Source
from nlsql.errors import DatabaseError, LimitError, QueryError, RefusedError
from nlsql.events import OnProgress

_HOME = ("main",)
_UNKNOWN = {"column": r"no such column: (.+)", "table": r"no such table: (.+)"}
_MAX_VALUE_BYTES = 32 * 2**20
_DENIED_FUNCTIONS = frozenset({"load_extension", "fts3_tokenizer", "optimize"})
_SHADOW_PARTS = "config content data docsize idx node parent rowid segdir segments stat".split()
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
_WRITING = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}
_READING_PRAGMAS = set(
    "data_version page_size table_info table_xinfo foreign_key_list index_list index_info".split()
)
_WAL_FLAG_OFFSET = 18
_STEPS_BETWEEN_CHECKS = 20_000
_DEFINITIONS = """SELECT name, type, coalesce(sql, '') FROM sqlite_master
WHERE type IN ('table', 'view') ORDER BY type, name"""
_COLUMNS = "SELECT name, type, pk FROM pragma_table_xinfo(?) WHERE hidden <> 1"
_KEYS = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq'
_RESERVED = (
    "add all alter and as autoincrement between case cast check collate commit constraint create "
    "cross current_date current_time current_timestamp default deferrable delete distinct drop "
    "else escape except exists false foreign from full group having in index indexed inner insert "
    "intersect into is isnull join left limit natural not nothing notnull null on or order outer "
    "primary raise references returning right select set table then to transaction true union "
    "unique update using values when where"
).split()


class Sqlite(Engine):
    rules = Rules("sqlite")
    advice = "Take dates apart with strftime. Integer / integer drops the fraction."

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_unlocked = False
        self._shared: sqlite3.Connection | None = None

    @classmethod
    def from_source(cls, source: Source, limits: Limits, on_progress: OnProgress) -> Self:
        return cls(source.files[0])

    def fingerprint(self) -> object:
        with self._reading() as connection:
            return sqlite3.sqlite_version, connection.execute(_DEFINITIONS).fetchall()

    def survey(self) -> Survey:
        columns: list[ColumnRow] = []
        keys: list[KeyRow] = []
        with self._reading() as connection:
            listed = connection.execute(_DEFINITIONS).fetchall()
            definitions = {name: sql for name, _, sql in listed}
            for name, kind, _ in listed:
                if not (name.startswith("sqlite_") or _owner(name, definitions)):
                    # A broken view, or a table that needs an extension, must not hide the rest.
                    with suppress(sqlite3.OperationalError):
                        _read_table(connection, name, kind, columns, keys)
        tables = build_tables(
            columns, _with_targets(keys, columns), Naming("sqlite", _RESERVED, _HOME)
        )
        return Survey(
            f"SQLite {sqlite3.sqlite_version}",
            [_with_comments(table, definitions[table.name]) for table in tables],
            search_path=(_HOME,),
            denied_functions=_DENIED_FUNCTIONS,
            catalog_functions=frozenset(
                {"dbstat", *(f"pragma_{pragma}" for pragma in _READING_PRAGMAS)}
            ),
            views=_views(definitions),
            definition=lambda path: definitions[path[-1]],
        )

    @contextmanager
    def execute(self, sql: str, backstop: float) -> Iterator[Cursor]:
        before = stamp(self._path)
        try:
            with nullcontext(self._shared) if self._shared else closing(self._open()) as connection:
                started = time.monotonic()
                connection.set_progress_handler(
                    lambda: time.monotonic() > started + backstop, _STEPS_BETWEEN_CHECKS
                )
                with closing(connection.execute(sql)) as rows:
                    yield Cursor([column[0] for column in rows.description], rows, started)
        except sqlite3.Error as error:
            raise _translate_error(error) from None
        if self._is_unlocked and stamp(self._path) != before:
            raise QueryError("The database changed while it was being read. Query it again.")

    @contextmanager
    def one_connection(self) -> Iterator[None]:
        """Share a connection, since each new one parses the whole schema."""
        try:
            with self._reading() as self._shared:
                yield
        finally:
            self._shared = None

    def zone_doubt(self, statement: exp.Expr, tables: Sequence[Table]) -> str | None:
        """SQLite takes local time from the C library, which may not have the worker's zone."""
        words = {literal.name.lower() for literal in statement.find_all(exp.Literal)}
        if words.isdisjoint({"localtime", "utc"}) or is_process_zone(self.timezone):
            return None
        return f"On this system, SQLite's 'localtime' and 'utc' cannot use {self.timezone}."

    def indexed_key(self, table: Table) -> str | None:
        return super().indexed_key(table) or "rowid"

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(self._open()) as connection:
                yield connection
        except sqlite3.Error as error:
            raise DatabaseError(f"Cannot read {self._path.name}: {error}") from None

    def _open(self) -> sqlite3.Connection:
        # Reading a WAL database that nobody has open would leave -wal and -shm files beside it,
        # or fail in a folder we cannot write. Without a log the main file is complete, so it is
        # read without locks, and `execute` discards the rows if a writer arrives meanwhile.
        uses_wal = read_header(self._path)[_WAL_FLAG_OFFSET:].startswith(b"\2")
        self._is_unlocked = uses_wal and not Path(f"{self._path}-wal").exists()
        options = "mode=ro&immutable=1" if self._is_unlocked else "mode=ro"
        # Path.as_uri would make a network share's server the URI's host, which SQLite refuses.
        name = quote(os.fsencode(self._path), safe="")
        connection = sqlite3.connect(f"file:{name}?{options}", uri=True)
        connection.text_factory = methodcaller("decode", "utf-8", "replace")
        connection.execute("PRAGMA query_only = ON")
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
        connection.set_authorizer(_authorize)
        return connection


def _read_table(
    connection: sqlite3.Connection,
    name: str,
    kind: str,
    columns: list[ColumnRow],
    keys: list[KeyRow],
) -> None:
    path = (*_HOME, name)
    own = connection.execute(_COLUMNS, (name,)).fetchall()
    columns += (ColumnRow(path, kind, None, column, type_, None) for column, type_, _ in own)
    keys.append(KeyRow(path, [row[0] for row in sorted(own, key=itemgetter(2)) if row[2]]))
    for (_, target), parts in groupby(connection.execute(_KEYS, (name,)), itemgetter(0, 1)):
        _, _, names, target_names = zip(*parts, strict=True)
        keys.append(KeyRow(path, names, (*_HOME, target), list(filter(None, target_names))))


def _with_targets(keys: list[KeyRow], columns: list[ColumnRow]) -> Iterator[KeyRow]:
    """Resolve foreign keys, which may spell a target in another case or omit its columns."""
    primary = {key.table[-1].lower(): key for key in keys if not key.target}
    spelling = {(column.table, column.name.lower()): column.name for column in columns}
    for key in keys:
        if key.target and (target := primary.get(key.target[-1].lower())):
            named = [
                spelling.get((target.table, name.lower()), name) for name in key.target_columns
            ]
            key = key._replace(target=target.table, target_columns=named or target.columns)
        yield key


def _views(definitions: Mapping[str, str]) -> dict[tuple[str, ...], Uses]:
    views: dict[tuple[str, ...], Uses] = {}
    for name, sql in definitions.items():
        if re.match(r"CREATE (?:VIEW|VIRTUAL)", sql):
            views[(*_HOME, name)] = uses_in(sql)
        if owner := _owner(name, definitions):
            views[(*_HOME, name)] = Uses(reads=frozenset({(fold(owner),)}))
    return views


def _owner(name: str, definitions: Mapping[str, str]) -> str | None:
    """Return the full-text or R-tree table whose shadow table this is, if any."""
    owner, _, part = name.rpartition("_")
    is_virtual = definitions.get(owner, "").startswith("CREATE VIRTUAL")
    return owner if is_virtual and part in _SHADOW_PARTS else None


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


def _translate_error(error: sqlite3.Error) -> Exception:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_TOOBIG:
        return LimitError(f"The query makes a value larger than {_MAX_VALUE_BYTES // 2**20} MB.")
    if code == sqlite3.SQLITE_INTERRUPT:
        return LimitError("SQLite stopped the query at its time limit.")
    if code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY):
        return RefusedError(f"SQLite allows only reading here: {error}.")
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_CANTOPEN):
        return DatabaseError(f"Cannot read the database: {error}.")
    return query_error(str(error), _UNKNOWN)


def _with_comments(table: Table, definition: str) -> Table:
    """Add the comments inside CREATE TABLE, since SQLite has no COMMENT statement."""
    if table.kind != "table" or not ("--" in definition or "/*" in definition):
        return table
    try:
        statement = sqlglot.parse_one(definition, read="sqlite")
    except SqlglotError:
        return table
    of_columns = {part.name: _comments(part) for part in statement.find_all(exp.ColumnDef)}
    columns = tuple(
        replace(column, comment=of_columns.get(column.name)) for column in table.columns
    )
    name = statement.find(exp.Table)
    return replace(table, columns=columns, comment=_comments(name) if name else None)


def _comments(part: exp.Expr) -> str | None:
    return " ".join(text.strip() for node in part.walk() for text in node.comments or ()) or None
