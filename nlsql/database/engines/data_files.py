"""Data files, through read-only DuckDB copies. No query ever opens the files themselves."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

import duckdb
from sqlglot import exp

from nlsql.database.engines.duckdb import Duckdb
from nlsql.database.engines.engine import Cursor
from nlsql.database.files.copies import copy_of
from nlsql.database.files.sql_text import identifier, literal
from nlsql.database.files.writer import LoadedTable
from nlsql.database.guard.policy import Survey, Uses
from nlsql.database.sources.source import Limits, Source
from nlsql.errors import AmbiguityError, DatabaseError, QueryError
from nlsql.events import OnProgress, Progress
from nlsql.language.words import unique

_MAX_SPILL = "50GiB"
_BY_ITS_COPY = "its file by another name"


class DataFiles(Duckdb):
    def __init__(self, source: Source, limits: Limits, on_progress: OnProgress) -> None:
        super().__init__(Path(source.location), limits)
        self._source, self._on_progress = source, on_progress
        self._settings |= {
            "temp_directory": str(self._path / "spill"),
            "max_temp_directory_size": _MAX_SPILL,
            "memory_limit": f"{limits.memory_bytes // 2 // 2**20}MiB",
        }
        self._version: object = None
        self._copies: list[Path] = []
        self._tables: dict[str, tuple[int, LoadedTable]] = {}

    @classmethod
    def from_source(cls, source: Source, limits: Limits, on_progress: OnProgress) -> Self:
        return cls(source, limits, on_progress)

    def fingerprint(self) -> object:
        if (version := self._source.data_version()) != self._version:
            self._load()
            self._version = version
        return duckdb.__version__, version

    def survey(self) -> Survey:
        survey = super().survey()
        tables = [
            replace(
                table,
                kind="table",
                columns=tuple(
                    replace(column, comment=self._tables[table.name][1].comments.get(column.name))
                    for column in table.columns
                ),
            )
            for table in survey.tables
        ]
        # Under these names, a table would escape what is set for it, such as its secrets.
        stored = [
            (f"nlsql_{number}", "main", loaded.stored_as)
            for number, loaded in self._tables.values()
        ]
        return replace(
            survey,
            tables=tables,
            views=dict.fromkeys(stored, Uses(calls=frozenset({_BY_ITS_COPY}))),
            denied_functions=survey.denied_functions | {_BY_ITS_COPY},
        )

    def doubts(self, statement: exp.Expr) -> tuple[str, ...]:
        return _doubts_about(
            statement, {name: loaded for name, (_, loaded) in self._tables.items()}
        )

    @contextmanager
    def execute(self, sql: str, backstop: float) -> Iterator[Cursor]:
        try:
            with super().execute(sql, backstop) as cursor:
                yield cursor
        except QueryError as error:
            if "Corrupt database file" not in str(error):
                raise
            # The cache's link is to the same file.
            for copy in self._copies:
                copy.write_bytes(b"")
            raise DatabaseError("The cached copy was damaged, and is gone. Try again.") from None

    def _load(self) -> None:
        def connect(path: Path, read_only: bool) -> duckdb.DuckDBPyConnection:
            return duckdb.connect(path, read_only, self._settings)

        self._copies, found = [], []
        for number, file in enumerate(self._source.data_files):
            refresh = self._source.refresh
            copy, tables = copy_of(file, self._path, connect, self._on_progress, refresh=refresh)
            self._copies.append(copy)
            found += [
                (loaded.part if len(tables) > 1 else file.name, number, loaded) for loaded in tables
            ]
        names = unique([(name or "").strip() or "data" for name, _, _ in found], str.lower)
        self._tables = {
            name: (number, loaded) for name, (_, number, loaded) in zip(names, found, strict=True)
        }
        self._on_progress(Progress("Loading", 1, tuple(self._load_report())))

    def _load_report(self) -> Iterator[str]:
        for name, (number, table) in self._tables.items():
            rows = "1 row" if table.rows == 1 else f"{table.rows:,} rows"
            yield f"Loaded {name} from {self._source.data_files[number].label}: {rows}"
            yield from (f"  {name}: {note}" for note in (*table.notes, *table.doubts.values()))

    def _open(self) -> duckdb.DuckDBPyConnection:
        connection = duckdb.connect(":memory:", config=self._settings)
        for number, copy in enumerate(self._copies):
            connection.execute(f"ATTACH {literal(copy)} AS nlsql_{number} (READ_ONLY)")
        for name, (number, table) in self._tables.items():
            connection.execute(
                f"CREATE VIEW {identifier(name)} AS FROM nlsql_{number}.{table.stored_as}"
            )
        return connection


def _doubts_about(statement: exp.Expr, tables: Mapping[str, LoadedTable]) -> tuple[str, ...]:
    named = [
        (source.name.lower(), source.alias_or_name.lower())
        for source in statement.find_all(exp.Table)
    ]
    stars = statement.find_all(exp.Star, exp.Summarize, exp.Columns, exp.PositionalColumn)
    shows_all = any(not isinstance(star.parent, exp.Count) for star in stars)
    doubts = []
    for name, table in tables.items():
        if name.lower() not in dict(named):
            continue
        others = {
            alias for own, alias in named if own != name.lower() and own in map(str.lower, tables)
        }
        for column, doubt in table.doubts.items():
            uses = [
                use
                for use in statement.find_all(exp.Column)
                if use.name.lower() == column.lower() and use.table.lower() not in others
            ]
            if column in table.ambiguous and not all(
                _is_only_shown(use, statement) for use in uses
            ):
                raise AmbiguityError(f"In {name}, {doubt}")
            if uses or shows_all or not column:
                doubts.append(f"In {name}, {doubt}")
    return tuple(doubts)


def _is_only_shown(column: exp.Column, statement: exp.Expr) -> bool:
    """Whether the column is just selected or counted, so that its meaning does not matter."""
    shown = column.parent if isinstance(column.parent, exp.Alias) else column
    is_unsorted = not statement.args.get("order") or all(
        isinstance(key.this, exp.Column) and key.this.name != shown.alias_or_name
        for key in statement.args["order"].expressions
    )
    return (shown.parent is statement and is_unsorted) or isinstance(column.parent, exp.Count)
