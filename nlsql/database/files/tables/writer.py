"""Writes one file's tables into DuckDB, each column with its type."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain, zip_longest
from pathlib import Path

from duckdb import DuckDBPyConnection

from nlsql.database.files.rows.layout import Sheet, Table
from nlsql.database.files.tables.delimited import (
    AS_WRITTEN,
    read_csv,
    text_columns,
    write_rows,
)
from nlsql.database.files.tables.loaded import LoadedTable
from nlsql.database.files.tables.reports import report_columns, report_layout
from nlsql.database.files.values.cells import Line, fitted, tidied
from nlsql.database.files.values.columns import ColumnPlan, plan_columns
from nlsql.database.files.values.sql_text import identifier
from nlsql.database.files.values.study import ListedColumn, StoredColumn


class TableWriter:
    def __init__(self, connection: DuckDBPyConnection, prefix: str, folder: Path) -> None:
        """`prefix` starts the qualified name of each table, and `folder` is for scratch files."""
        self.connection, self._prefix, self.folder = connection, prefix, folder
        self.tables: list[LoadedTable] = []

    def create(self, query: str, part: str | None = None) -> LoadedTable:
        """Store a query's rows. The next table replaces this one, unless it joins `tables`."""
        name = f"{self._prefix}_{len(self.tables)}"
        ((rows,),) = self.connection.execute(
            f"CREATE OR REPLACE TABLE {name} AS {query}"
        ).fetchall()
        return LoadedTable(name, part, rows=rows)

    def keep(self, query: str, part: str | None = None) -> LoadedTable:
        self.tables.append(table := self.create(query, part))
        return table

    def keep_table(self, table: Table, sheet: Sheet) -> None:
        """Store a table all of whose rows Python holds."""
        rows = table.data
        plans = self.plan(table.names, rows, sheet)
        # A separator at the end of each line makes no column.
        kept = {
            at: plan
            for at, plan in enumerate(plans)
            if not plan.is_empty or table.header.has_label(at) or not rows
        }
        loaded = self._keep_lines(rows, kept, sheet)
        self.finish(loaded, table, list(kept.values()), sheet)

    def keep_stream(self, table: Table, lines: Iterable[Line], sheet: Sheet) -> LoadedTable:
        """Store a table from its sheet's lines, which are too many to hold."""
        first, end = table.body[0].number, table.body[-1].number + table.body[-1].count
        skipped = {line.number for line in chain(table.skipped, table.header.lines)}
        own = (line for line in lines if first <= line.number < end and line.number not in skipped)
        left_out = table.left_out
        rows = (line for line in table.outline.apply(own) if line.number not in left_out)
        names = (f"c{at} AS {identifier(name)}" for at, name in enumerate(table.names))
        query = f"SELECT {', '.join(names)} FROM {self._written(rows, len(table.names))}"
        loaded = self.keep(query, sheet.part)
        self.finish(loaded, table, self.retype(loaded, table.names, sheet, first), sheet)
        return loaded

    def finish(
        self, loaded: LoadedTable, table: Table, plans: Sequence[ColumnPlan], sheet: Sheet
    ) -> None:
        """Report on a stored table, and store the totals that were left out of it."""
        report_layout(loaded, table, sheet.file.layout)
        report_columns(loaded, plans)
        if totals := table.totals:
            conventions = {plan.convention for plan in plans}
            names = {plan.name for plan in plans}
            own = self.plan(table.names, totals, sheet, conventions)
            kept = {
                at: plan for at, plan in enumerate(own) if plan.name in names or not plan.is_empty
            }
            stored = self._keep_lines(totals, kept, sheet)
            stored.suffix = "_totals"
            report_columns(stored, [plan for plan in kept.values() if plan.is_ambiguous])

    def plan(
        self,
        names: Sequence[str],
        lines: Sequence[Line],
        sheet: Sheet,
        conventions: Collection[str] = (),
    ) -> list[ColumnPlan]:
        numbers = [line.number for line in lines]
        cells = zip_longest(*(line.cells for line in lines), fillvalue="")
        columns = [ListedColumn(self.connection, name, next(cells, ()), numbers) for name in names]
        return plan_columns(columns, sheet.file, sheet.usual_mark, conventions)

    def retype(
        self,
        table: LoadedTable,
        names: Sequence[str],
        sheet: Sheet,
        first_row: int = 1,
        conventions: Collection[str] = (),
    ) -> list[ColumnPlan]:
        """Infer and apply types for columns that were stored as text."""
        types = self.types(table)
        texts = {
            name: tidied(
                identifier(name) if types[name] == "VARCHAR" else f"({identifier(name)} ->> '$')"
            )
            for name in names
        }
        rows = f"rowid + {first_row} AS line FROM {table.stored_as}"
        columns = [
            StoredColumn(self.connection, name, f"SELECT {text} AS x, {rows}")
            for name, text in texts.items()
        ]
        plans = plan_columns(columns, sheet.file, sheet.usual_mark, conventions)
        changed = {
            plan.name: (plan, f"nlsql_text_{at}")
            for at, plan in enumerate(plans)
            if plan.cell_format or plan.missing or types[plan.name] == "JSON"
        }
        if changed:
            values = (
                f"{plan.sql(cell)} AS {identifier(name)}" for name, (plan, cell) in changed.items()
            )
            cells = {cell: texts[name] for name, (_, cell) in changed.items()}
            self.connection.execute(
                f"""CREATE OR REPLACE TABLE {table.stored_as} AS
                    SELECT * EXCLUDE ({", ".join(cells)}) REPLACE ({", ".join(values)})
                    FROM (SELECT *, {", ".join(f"{text} AS {cell}" for cell, text in cells.items())}
                          FROM {table.stored_as})"""
            )
        return plans

    def types(self, table: LoadedTable) -> dict[str, str]:
        described = self.connection.execute(f"DESCRIBE {table.stored_as}").fetchall()
        return {name: kind for name, kind, *_ in described}

    def _keep_lines(
        self, lines: Sequence[Line], plans: dict[int, ColumnPlan], sheet: Sheet
    ) -> LoadedTable:
        values = (f"{plan.sql(f'c{at}')} AS {identifier(plan.name)}" for at, plan in plans.items())
        rows = self._written(lines, max(plans) + 1)
        return self.keep(f"SELECT {', '.join(values)} FROM {rows}", sheet.part)

    def _written(self, lines: Iterable[Line], width: int) -> str:
        """Return SQL that reads the lines' cells as the text columns c0, c1…"""
        path = self.folder / "rows"
        write_rows(path, (fitted(line.cells, width) for line in lines))
        return read_csv(path, text_columns(width), ",", AS_WRITTEN)
