"""Stages lines of text in DuckDB and plans their types, noting every change made to them."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from duckdb import DuckDBPyConnection

from nlsql.database.files.columns import ColumnPlan, plan_columns
from nlsql.database.files.delimited import MAX_LINE_CHARACTERS
from nlsql.database.files.layout import TOP_ROWS, Layout, Line, find_layout
from nlsql.database.files.sql_text import cleaned, identifier, literal
from nlsql.database.files.totals import total_label, true_totals
from nlsql.database.sources.source import DataFile
from nlsql.errors import UsageError
from nlsql.language.words import unique

STAGED = "staging.cells"
MAX_COLUMNS = 2000
_STAGED_LINES = r"new_line = '\r\n'"
_QUOTED_CHARACTERS = 40
_QUOTED_LINES = 3


@dataclass
class StagedTable:
    """A table whose cells are known, but not yet converted."""

    plans: list[ColumnPlan]
    layout: Layout
    notes: list[str]
    doubt: str | None = None
    """What any query of the table should be warned of."""
    has_totals: bool = False

    def select(self, *, is_clean: bool) -> str:
        return ", ".join(
            f"{column.sql(is_clean=is_clean)} AS {identifier(column.name)}" for column in self.plans
        )


def stage(
    connection: DuckDBPyConnection,
    lines: Iterator[Line],
    file: DataFile,
    usual_mark: str | None,
    folder: Path,
) -> StagedTable | None:
    """Write the rows to STAGED as clean text, and plan them. None if every line is blank."""
    lines = (line for line in lines if not line.is_ruler)
    first = next((line for line in lines if line.filled), None)
    if first is None:
        return None
    top = [first, *islice(lines, TOP_ROWS)]
    if max(len(line.cells) for line in top) > MAX_COLUMNS:
        raise UsageError(f"{file.label} has more than {MAX_COLUMNS:,} columns.")
    layout = find_layout(top)
    _copy(connection, layout.data(chain(top, lines), file.label), layout.width, folder)
    names = unique(
        [name or f"column_{index}" for index, name in enumerate(layout.names, 1)], str.lower
    )
    columns = [(name, f"c{index}") for index, name in enumerate(names)]

    def plan(rows: str) -> list[ColumnPlan]:
        return plan_columns(connection, f"FROM {STAGED} {rows}", columns, file, usual_mark)

    staged = StagedTable(plan("WHERE label = ''"), layout, list(_notes_on(layout)))
    if labelled := dict(
        connection.execute(f"SELECT line, label FROM {STAGED} WHERE label <> ''").fetchall()
    ):
        totals = true_totals(connection, STAGED, staged.plans)
        connection.execute(
            f"DELETE FROM {STAGED} WHERE line IN (SELECT unnest(?::BIGINT[]))", [totals]
        )
        if len(totals) < len(labelled):
            staged.plans = plan("")
        _note_totals(staged, totals, labelled)
    # A separator at the end of each line makes no column.
    staged.plans = [
        column
        for column, name in zip(staged.plans, layout.names, strict=True)
        if name or not column.is_empty
    ]
    return staged


def _copy(connection: DuckDBPyConnection, lines: Iterator[Line], width: int, folder: Path) -> None:
    path = folder / "cells.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
            (line.number, total_label(line.cells), *line.cells) for line in lines
        )
    types = {"line": "BIGINT", "label": "VARCHAR"} | {
        f"c{index}": "VARCHAR" for index in range(width)
    }
    cells = ", ".join(f"{cleaned(f'c{index}')} AS c{index}" for index in range(width))
    connection.execute(
        f"""CREATE OR REPLACE TABLE {STAGED} AS SELECT line, coalesce(label, '') AS label, {cells}
            FROM {read_csv(path, types, ",", _STAGED_LINES)}"""
    )
    path.unlink()


def read_csv(path: Path, types: dict[str, str], separator: str, option: str) -> str:
    return (
        f"read_csv({literal(path)}, auto_detect = false, header = false, {option}, "
        f"""delim = {literal(separator)}, quote = '"', escape = '"', columns = {types}, """
        f"max_line_size = {MAX_LINE_CHARACTERS}, buffer_size = {2 * MAX_LINE_CHARACTERS}, "
        "compression = 'none', hive_partitioning = false)"
    )


def _notes_on(layout: Layout) -> Iterator[str]:
    if layout.header is None:
        yield "no header row was found, so the columns are numbered"
    if skipped := layout.skipped:
        shown = (
            skipped
            if len(skipped) <= _QUOTED_LINES
            else [*skipped[: _QUOTED_LINES - 1], skipped[-1]]
        )
        quoted = ", ".join(f"“{_clipped(line.text)}”" for line in shown)
        yield f"skipped {_rows([line.number for line in skipped])}, as not data: {quoted}"
    if layout.short_rows:
        yield f"rows that end early, and are filled with NULL: {layout.short_rows:,}"


def _note_totals(staged: StagedTable, totals: Sequence[int], labelled: dict[int, str]) -> None:
    others = sorted(line for line in labelled.keys() - set(totals) if labelled[line] == "sure")
    staged.has_totals = bool(totals or others)
    if totals:
        staged.notes.append(f"left out the total in {_rows(totals)}, so that nothing counts twice")
    if unsure := [line for line in totals if labelled[line] == "maybe"]:
        staged.doubt = f"a label with Total in it, and the sum above, left out {_rows(unsure)}."
    if others:
        staged.doubt = (
            f"the label in {_rows(others)} says total, but the sum differs, so it is kept as data."
        )


def _rows(numbers: Sequence[int]) -> str:
    spans: list[list[int]] = []
    for number in numbers:
        if spans and spans[-1][-1] == number - 1:
            spans[-1][1:] = [number]
        else:
            spans.append([number])
    listed = ", ".join("–".join(map(str, span)) for span in spans[:10])
    if len(spans) > 10:
        listed += ", …"
    return f"rows {listed}" if len(numbers) > 1 else f"row {listed}"


def _clipped(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"
