"""Writes one file's tables into its DuckDB copy, with their notes and warnings."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from nlsql.database.files.columns import ColumnPlan, plan_columns
from nlsql.database.files.sql_text import cleaned, identifier
from nlsql.database.files.staging import STAGED, StagedTable
from nlsql.database.sources.source import DataFile


@dataclass
class LoadedTable:
    part: str | None
    """The sheet or the key that it is from."""
    stored_as: str
    rows: int = 0
    notes: list[str] = field(default_factory=list)
    comments: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    """By column, or under "" for the whole table."""
    ambiguous: list[str] = field(default_factory=list)


class TableWriter:
    def __init__(self, connection: DuckDBPyConnection, file: DataFile) -> None:
        self.connection, self._file = connection, file
        self.tables: list[LoadedTable] = []

    def keep(
        self, query: str, part: str | None = None, staged: StagedTable | None = None
    ) -> LoadedTable:
        table = LoadedTable(part, f"nlsql_stored_{len(self.tables)}")
        self.connection.execute(f"CREATE OR REPLACE TABLE {table.stored_as} AS {query}")
        table.rows = self.count(table.stored_as)
        if staged:
            table.notes += staged.notes
            if staged.doubt:
                table.doubts[""] = staged.doubt
            _describe(table, staged.plans)
        self.tables.append(table)
        return table

    def keep_staged(self, staged: StagedTable | None, part: str | None = None) -> None:
        if staged:
            self.keep(f"SELECT {staged.select(is_clean=True)} FROM {STAGED}", part, staged)

    def retype(
        self, table: LoadedTable, names: Sequence[str], usual_mark: str | None, first_row: int
    ) -> None:
        """Infer and apply types for columns that were stored as text."""
        if not names:
            return
        types = self.types(table.stored_as)
        columns = [(name, f"nlsql_text_{index}") for index, name in enumerate(names)]
        texts = ", ".join(f"{_as_text(name, types[name])} AS {source}" for name, source in columns)
        line = f"rowid + {first_row} AS line"
        studied = f"SELECT {line}, {texts} FROM {table.stored_as}"
        plans = plan_columns(self.connection, studied, columns, self._file, usual_mark)
        _describe(table, plans)
        changed = {
            plan.name: plan.sql(is_clean=True)
            for plan in plans
            if plan.cell_format or types[plan.name] == "JSON"
        }
        if changed:
            listed = (
                f"{changed.get(name, identifier(name))} AS {identifier(name)}" for name in types
            )
            self.connection.execute(
                f"""CREATE OR REPLACE TABLE {table.stored_as} AS
                    SELECT {", ".join(listed)} FROM (SELECT *, {texts} FROM {table.stored_as})"""
            )

    def count(self, rows: str) -> int:
        return int(self.connection.execute(f"SELECT count(*) FROM {rows}").fetchall()[0][0])

    def types(self, table: str) -> dict[str, str]:
        described = self.connection.execute(f"DESCRIBE {table}").fetchall()
        return {name: kind for name, kind, *_ in described}


def _as_text(name: str, kind: str) -> str:
    return cleaned(identifier(name) if kind == "VARCHAR" else f"({identifier(name)} ->> '$')")


def _describe(table: LoadedTable, plans: Sequence[ColumnPlan]) -> None:
    for plan in plans:
        unit = plan.cell_format.unit if plan.cell_format else ""
        if plan.missing:
            table.notes.append(f"{' and '.join(plan.missing)} in {plan.name} is read as missing")
        if plan.doubt:
            table.doubts[plan.name] = plan.doubt
            if plan.is_ambiguous:
                table.ambiguous.append(plan.name)
        if plan.stays_text:
            table.comments[plan.name] = "text, since a few cells are of another kind: use TRY_CAST"
        elif unit:
            table.comments[plan.name] = "in percent: 5 means 5%" if unit in "%％" else f"in {unit}"
