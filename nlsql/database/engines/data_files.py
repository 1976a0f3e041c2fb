"""Data files, through read-only DuckDB copies. No query ever opens the files themselves."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import duckdb
from sqlglot import exp

from nlsql.database.engines.engine import Cursor
from nlsql.database.engines.private_duckdb import PrivateDuckdb, without_stored
from nlsql.database.files.copies import IN_MEMORY, Copies
from nlsql.database.files.doubts import doubts_about
from nlsql.database.files.named import NamedTable, families_in, name_tables
from nlsql.database.files.values.sql_text import identifier
from nlsql.database.guard.policy import FormerNames, Survey
from nlsql.database.sources.source import Limits, Source
from nlsql.errors import DatabaseError, QueryError
from nlsql.events import OnProgress, Progress

_LISTED = 10


class DataFiles(PrivateDuckdb):
    def __init__(self, source: Source, limits: Limits, on_progress: OnProgress) -> None:
        super().__init__(source, limits, on_progress)
        self._version: object = None
        self._copies: list[Path] = []
        self._stored: set[str] = set()
        self._tables: dict[str, NamedTable] = {}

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
                comment=(own := self._tables[table.name]).comment(),
                columns=tuple(replace(c, comment=own.comment(c.name)) for c in table.columns),
            )
            for table in survey.tables
        ]
        stored = (name.split(".") for name in self._stored)
        return replace(
            without_stored(survey, [(catalog, "main", name) for catalog, name in stored]),
            tables=tables,
            former_names={
                name: FormerNames(own.family.other_names, own.loaded.spellings)
                for name, own in self._tables.items()
                if own.main == name and (own.family.file.folder or own.family.name != name)
            },
            offshoots={name: t.main for name, t in self._tables.items() if t.main != name},
        )

    def doubts(self, statement: exp.Expr) -> tuple[str, ...]:
        return doubts_about(statement, self._tables)

    @contextmanager
    def execute(self, sql: str, backstop: float) -> Iterator[Cursor]:
        try:
            with super().execute(sql, backstop) as cursor:
                yield cursor
        except QueryError as error:
            if "Corrupt database file" not in str(error):
                raise
            try:
                # The cache's link is to the same file.
                for copy in self._copies:
                    copy.write_bytes(b"")
            except OSError:
                # Windows lets nobody write to a file that DuckDB has open.
                raise DatabaseError("A cached copy is damaged. Run: nlsql cache --clear") from None
            raise DatabaseError("The cached copy was damaged, and is gone. Try again.") from None

    def _load(self) -> None:
        if self._database:
            self._database.close()
        connection = duckdb.connect(":memory:", config=self._settings)
        files = self._source.data_files
        copies = Copies(connection, self._path, refresh=self._source.refresh)
        self._copies = copies.paths
        loaded = zip(files, copies.attach(files, self._on_progress), strict=True)
        families = [family for own in loaded for family in families_in(*own)]
        if any(file.folder for file in files):
            from nlsql.database.files.unions import Unions

            families = list(Unions(connection, IN_MEMORY).merge(families))
        self._stored = copies.stored | {own.stored_as for one in families for own in one.tables}
        self._tables = name_tables(families, numbers_namesakes=self._source.numbers_namesakes)
        connection.execute(
            ";".join(
                f"CREATE VIEW {identifier(name)} AS FROM {table.loaded.stored_as}"
                for name, table in self._tables.items()
            )
        )
        self._database = self._locked(connection)
        report = [line for table in self._tables.values() for line in table.report()]
        members = [file for file in files if file.folder]
        if unchanged := sum(file in copies.unchanged for file in members):
            report.append(f"Unchanged, and not read again: {unchanged:,} of {len(members):,} files")
        if skipped := self._source.skipped_files:
            more = f" and {len(skipped) - _LISTED:,} more" if skipped[_LISTED:] else ""
            report.append(f"Skipped, as empty or not data: {', '.join(skipped[:_LISTED])}{more}")
        self._on_progress(Progress("Loading", 1, tuple(report)))
