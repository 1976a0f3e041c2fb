"""DuckDB: opened read-only, cut off from every other file, and locked that way."""

import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from threading import Timer
from typing import Any, NamedTuple, Self

import duckdb

from nlsql.core.files import stamp
from nlsql.core.schema import Table
from nlsql.database.engines.engine import Cursor, Engine, catalog_queries, query_error, unknown_zone
from nlsql.database.engines.tables import ColumnRow, KeyRow, Naming, build_tables
from nlsql.database.guard.policy import Survey, Uses, uses_in
from nlsql.database.guard.rules import Rules, fold
from nlsql.database.sources.source import Limits, Source
from nlsql.errors import DatabaseError, LimitError, RefusedError
from nlsql.events import OnProgress
from nlsql.sql.parse import without_terminator
from nlsql.sql.types import is_nested, sized_type

_SQL = catalog_queries("duckdb")
_SAFE_FUNCTIONS = frozenset(
    "random uuid uuidv4 uuidv7 gen_random_uuid error range generate_series repeat unnest "
    "json_each json_tree pg_timezone_names histogram".split()
)
_CATALOG_FUNCTIONS = frozenset(
    "duckdb_tables duckdb_columns duckdb_views duckdb_schemas duckdb_constraints duckdb_indexes "
    "duckdb_types pragma_table_info json_serialize_plan".split()
)
_UNKNOWN = {"column": r'column (?:named )?"(.+?)"', "table": r'Table with name "?(.+?)"? does not'}
# Each thread's stack counts against the limit on memory.
_MAX_THREADS = 8
_BATCH_ROWS = 256


class Overload(NamedTuple):
    name: str
    schema: str
    is_table: bool


def reached_macros(tree: Any, overloads: Sequence[Overload]) -> set[str]:
    """Return the macros that a json_serialize_sql tree calls. Operators count as calls."""
    return {
        macro.name
        for call, is_table in _calls(tree)
        for macro in overloads
        if (macro.name, macro.is_table) == (call["function_name"].lower(), is_table)
        and call.get("catalog", "").lower() != "system"
        # In `x.f()`, what looks like a schema may be the first argument.
        and macro.schema in ("main", call.get("schema", "").lower())
    }


def _calls(node: Any, *, is_table: bool = False) -> Iterator[tuple[dict[str, Any], bool]]:
    if isinstance(node, list):
        for item in node:
            yield from _calls(item)
    elif isinstance(node, dict):
        if "function_name" in node:
            yield node, is_table
        for key, child in node.items():
            is_source = key == "function" and node.get("type") == "TABLE_FUNCTION"
            yield from _calls(child, is_table=is_source)


class Duckdb(Engine):
    def __init__(self, path: Path, limits: Limits) -> None:
        self.rules = Rules(
            "duckdb", denied_in_from=frozenset({"histogram"}), resolve_calls=self._resolve_calls
        )
        self._path = path
        self._settings: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_persistent_secrets": False,
            "temp_directory": "",
            # The rest is for what DuckDB does not count.
            "memory_limit": f"{limits.memory_bytes * 6 // 10 // 2**20}MiB",
            "threads": min(_MAX_THREADS, os.cpu_count() or 1),
        }
        self._shared: duckdb.DuckDBPyConnection | None = None

    @classmethod
    def from_source(cls, source: Source, limits: Limits, on_progress: OnProgress) -> Self:
        return cls(source.files[0], limits)

    def fingerprint(self) -> object:
        return duckdb.__version__, stamp(self._path), stamp(Path(f"{self._path}.wal"))

    def survey(self) -> Survey:
        with self._connect() as connection:
            found = {name: connection.execute(sql).fetchall() for name, sql in _SQL.items()}
        ((catalog, reserved),) = found["session"]
        naming = Naming("duckdb", reserved, (catalog, "main"))
        columns = [ColumnRow(tuple(path), *rest) for path, *rest in found["columns"]]
        keys = [
            KeyRow(tuple(path), names, target and (*path[:2], target), target_names)
            for path, names, target, target_names in found["keys"]
        ]
        views = {tuple(path): sql for path, sql in found["views"]}
        with_effects = frozenset(name for (name,) in found["functions_with_effects"])
        denied = with_effects - _SAFE_FUNCTIONS - _CATALOG_FUNCTIONS
        overloads = [Overload(*row) for row in found["overloads"]]

        def built_in_from(*schemas: str) -> set[str]:
            """Return the overloaded names that resolve to the built-in from these schemas."""
            visible = {"main", *map(str.lower, schemas)}
            shadowed = {macro.name for macro in overloads if macro.schema in visible}
            return overloaded - shadowed

        built_in_macros = {
            name for name, _, is_built_in in found["macros"] if is_built_in
        } - _SAFE_FUNCTIONS
        overloaded = (
            {macro.name for macro in overloads} - denied - _CATALOG_FUNCTIONS - built_in_macros
        )
        # A macro's body is read in the schema of whichever view calls it.
        built_in_anywhere = built_in_from(*(path[1] for path in views))
        macros: dict[str, Uses] = defaultdict(Uses)
        for name, definition, is_built_in in found["macros"]:
            if not (is_built_in and name in _SAFE_FUNCTIONS):
                macros[fold(name)] |= _uses(definition, built_in_anywhere, overloads)
        return Survey(
            f"DuckDB {duckdb.__version__}",
            build_tables(columns, keys, naming),
            search_path=(naming.home,),
            denied_functions=denied,
            catalog_functions=_CATALOG_FUNCTIONS,
            overloaded_functions=frozenset(overloaded),
            # Operators and much other syntax, such as [1, 2], call a function by its name.
            operators={macro.name: "" for macro in overloads if macro.schema == "main"},
            views={
                path: _uses(sql, built_in_from(path[1]), overloads) for path, sql in views.items()
            },
            functions=dict(macros),
            definition=views.get,
        )

    @contextmanager
    def execute(self, sql: str, backstop: float) -> Iterator[Cursor]:
        with self._transaction(backstop) as connection:
            started, sql = time.monotonic(), self._as_sent(sql)
            planned = connection.sql(sql)
            names, types = planned.columns, list(map(str, planned.types))
            values = ", ".join(map(_exact, count(1), types))
            if "::" in values:
                sql = f"SELECT {values} FROM ({without_terminator(sql, 'duckdb')})"
            connection.execute(sql)
            batches = iter(lambda: connection.fetchmany(_BATCH_ROWS), [])
            yield Cursor(
                names, chain.from_iterable(batches), started, types=list(map(_carried, types))
            )

    def validate(self, sql: str, backstop: float) -> bool:
        with self._transaction(backstop) as connection:
            return bool(connection.sql(self._as_sent(sql)).columns)

    def _as_sent(self, sql: str) -> str:
        return sql

    @contextmanager
    def _transaction(self, backstop: float) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._cursor() as connection:
            timer = Timer(backstop, connection.interrupt)
            timer.start()
            try:
                connection.execute("BEGIN TRANSACTION READ ONLY")
                yield connection
            except duckdb.InterruptException:
                raise LimitError("DuckDB stopped the query at its time limit.") from None
            except duckdb.OutOfMemoryException:
                raise MemoryError from None
            except duckdb.PermissionException as error:
                raise RefusedError(f"DuckDB may read only its own tables here. {error}") from None
            except duckdb.Error as error:
                if "Out of Memory" in str(error) or "bad_alloc" in str(error):
                    raise LimitError("The query needs too much memory (max_memory_mb).") from None
                raise query_error(str(error).partition("\n\nLINE ")[0], _UNKNOWN) from None
            finally:
                timer.cancel()

    @contextmanager
    def one_connection(self) -> Iterator[None]:
        try:
            with self._connect() as self._shared:
                yield
        finally:
            self._shared = None

    def indexed_key(self, table: Table) -> str | None:
        """DuckDB does not sort by an index."""
        return None

    def _resolve_calls(self, sql: str) -> set[str]:
        with self._cursor() as connection:
            overloads = [Overload(*row) for row in connection.execute(_SQL["overloads"]).fetchall()]
            ((text,),) = connection.execute(
                "SELECT system.main.json_serialize_sql(?)", [sql]
            ).fetchall()
        tree = json.loads(text)
        if tree["error"]:
            raise RefusedError(
                f"DuckDB cannot say which macros this query would call: {tree['error_message']}"
            )
        return reached_macros(tree, overloads)

    def _cursor(self) -> duckdb.DuckDBPyConnection:
        return self._shared.cursor() if self._shared else self._connect()

    def _connect(self) -> duckdb.DuckDBPyConnection:
        """Open a connection for one query, since an open reader blocks other programs' writes."""
        try:
            return self._locked(duckdb.connect(self._path, read_only=True, config=self._settings))
        except duckdb.Error as error:
            raise DatabaseError(f"Cannot open {self._path.name}: {error}") from None

    def _set_zone(self, connection: duckdb.DuckDBPyConnection) -> None:
        try:
            # Global, since each cursor is a session of its own.
            connection.execute(f"SET GLOBAL TimeZone = '{self.timezone}'")
        except duckdb.NotImplementedException:
            connection.close()
            raise unknown_zone("DuckDB", self.timezone) from None

    def _locked(self, connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
        self._set_zone(connection)
        connection.execute(
            "SET python_enable_replacements = false; SET enable_progress_bar = false;"
            "SET streaming_buffer_size = '1MB';"
            "SET enable_external_access = false; SET lock_configuration = true"
        )
        return connection


def _uses(definition: str, built_in: set[str], overloads: list[Overload]) -> Uses:
    symbols = (macro.name for macro in overloads if not macro.name.isidentifier())
    operators = frozenset(symbol for symbol in symbols if symbol in definition)
    return uses_in(definition, built_in) | Uses(operators)


def _carried(type_name: str) -> str:
    """Keep a struct's own type, unless JSON cannot carry its values."""
    is_exact = is_nested(type_name) and not re.search("BLOB|UNION|INTERVAL|_NS", type_name)
    return type_name if is_exact or type_name == "TIMESTAMP_NS" else sized_type(type_name)


def _exact(position: int, type_name: str) -> str:
    """Return SQL that selects a column without loss.

    DuckDB's driver makes a month 30 days and infinity the year 9999, and drops nanoseconds.
    """
    text = f"#{position}::VARCHAR"
    if type_name == "FLOAT":
        return f"{text}::DOUBLE"
    if re.fullmatch(r"TIMESTAMP[\w ]*", type_name):
        return rf"regexp_replace(replace({text}, ' ', 'T'), '(T.*[+-]\d\d)$', '\1:00')"
    return text if type_name == "DATE" or re.search("INTERVAL|_NS", type_name) else f"#{position}"
