"""Loads a table that is too long for Python: DuckDB reads it, with the types of its first rows."""

import io
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import duckdb

from nlsql.database.files.cells import Line, Row, lines_of, tidied
from nlsql.database.files.columns import MISFIT_ERROR, ColumnPlan
from nlsql.database.files.condensing import Condenser
from nlsql.database.files.delimited import read_csv, read_rows, written_rows
from nlsql.database.files.labels import is_note, is_statistic, mentions_total
from nlsql.database.files.layout import Sheet, Table, find_tables
from nlsql.database.files.loaded import LoadedTable
from nlsql.database.files.sql_text import identifier, literal
from nlsql.database.files.writer import TableWriter, fitted, text_columns
from nlsql.errors import UsageError
from nlsql.language.words import unique

_SAMPLED_LINES = 1000
_TAIL_BYTES = 2**16
_TAIL_LINES = 60
_DAY = r"\d{4}-\d\d-\d\d"
_MOMENT = r"\d\d\d\d-\d\d-\d\d{}\d\d:\d\d:\d\d"


class LongTable:
    def __init__(self, writer: TableWriter, sheet: Sheet, head: Sequence[Row]) -> None:
        self._writer, self._sheet = writer, sheet
        self._head = list(islice(lines_of(head), _SAMPLED_LINES))
        self._fetch = writer.connection.execute
        tables = find_tables(self._head, sheet)
        self._guess = guess = max(tables, key=lambda t: t.body[-1].number if t.body else 0)
        end = guess.header.lines[-1].number if guess.header.lines else 0
        below = [line for line in guess.body if line.number > end] or self._head[-1:]
        self._first_row = below[0].number
        self._width = Counter(len(line.cells) for line in below).most_common(1)[0][0]
        extra = (f"column_{at + 1}" for at in range(guess.outline.width, self._width))
        self._names = unique([*guess.names[: guess.outline.width], *extra], str.lower)
        self.is_plain = len(tables) == 1 and not guess.outline.changes_rows

    def load_directly(self, path: Path, separator: str) -> bool:
        """Have DuckDB read a user's file. Return whether it could. If not, nothing is kept."""
        if not self.is_plain or len(self._names) > self._width:
            return False
        try:
            return self._load(path, separator) is None
        except duckdb.InvalidInputException:
            return False

    def load_written(self, path: Path) -> None:
        """Load a file that `write_rows` wrote, with a row of equal width for each of the sheet's."""
        for table in self._load(path, ",", is_written=True) or ():
            if any(line.count > 1 for line in table.body):
                self._writer.keep_stream(table, lines_of(written_rows(path)), self._sheet)
            else:
                self._writer.keep_table(table, self._sheet)

    def _load(self, path: Path, separator: str, *, is_written: bool = False) -> list[Table] | None:
        """Return None if the table is stored, and else the tables for Python to store."""
        skip = f"skip = {self._first_row - 1}"
        as_text = read_csv(path, text_columns(self._width), separator, skip)
        first = self._fetch(
            f"SELECT coalesce(COLUMNS(*), '') FROM {as_text} LIMIT {len(self._head)}"
        )
        raw = first.fetchall()
        if not (is_written or self._agrees(raw)):
            return []
        body, tail = self._part(path, separator)
        tables: list[Table] = []
        for plans in ([self._plans()] if self.is_plain else []) + [[]]:
            try:
                stored = self._writer.create(
                    self._query(body, separator, skip, plans, raw), self._sheet.part
                )
                if separator == "\t" and self._has_swallowed_rows(stored):
                    return []
                tables = self._classify(stored, plans, tail)
            except (duckdb.ConversionException, duckdb.InvalidInputException) as error:
                is_misfit = isinstance(error, duckdb.ConversionException) or "not fit" in str(error)
                if not (plans and is_misfit):
                    raise
            else:
                if not tables:
                    return None
        return tables

    def _agrees(self, raw: Sequence[Row]) -> bool:
        """Whether DuckDB splits the first rows as Python did."""
        own = (line for line in self._head if line.number >= self._first_row)
        return all(a.cells == b.cells for a, b in zip(own, lines_of(raw), strict=False))

    def _plans(self) -> list[ColumnPlan]:
        left_out = self._guess.left_out
        rows = [line for line in self._guess.rows if line.number not in left_out]
        # What the first rows leave open is decided on the whole column.
        return [
            plan
            if plan.cell_format and not plan.doubt
            else ColumnPlan(plan.name, is_empty=_is_open(plan))
            for plan in self._writer.plan(self._names, rows, self._sheet)
        ]

    def _part(self, path: Path, separator: str) -> tuple[Path, list[Row]]:
        """Take off the last rows if they may be totals or notes, which would not fit the types."""
        start = max(0, path.stat().st_size - _TAIL_BYTES)
        with path.open("rb") as file:
            file.seek(start)
            texts = file.read().splitlines(keepends=True)[1:][-_TAIL_LINES:]
        for at, text in enumerate(texts):
            if text.count(b'"') % 2 == 0 or text.startswith(b'"'):
                rows = _rows_in([text], separator)
                if rows and not self._may_be_no_data(rows[0]):
                    continue
                if (rows := _rows_in(texts[at:], separator)) and any(lines_of(rows)):
                    body = Path(shutil.copyfile(path, self._writer.folder / "body"))
                    with body.open("r+b") as file:
                        file.truncate(path.stat().st_size - sum(map(len, texts[at:])))
                    return body, rows
        return path, []

    def _may_be_no_data(self, row: Row) -> bool:
        if not (line := next(lines_of([row]), None)) or len(row) != self._width:
            return True
        label = line.cells[line.first]
        is_worded = is_note(label) or any(map(mentions_total, row[:3])) or is_statistic(label)
        return is_worded or bool(self._guess.kinds.agreement(line)[1])

    def _query(
        self, path: Path, separator: str, skip: str, plans: Sequence[ColumnPlan], raw: Sequence[Row]
    ) -> str:
        types = text_columns(self._width)
        seen = [set(cells) - {""} for cells in zip(*raw, strict=True)]
        iso_moment = re.compile(_MOMENT.format("T"))
        between = "T" if any(map(iso_moment.fullmatch, chain(*seen))) else " "
        values = []
        for at, (cell, name) in enumerate(zip(list(types), self._names, strict=True)):
            plan = plans[at] if plans else ColumnPlan(name)
            types[cell], value = _quickest(plan, cell, seen[at], between)
            values.append(f"{value} AS {identifier(name)}")
        formats = f"dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%d{between}%H:%M:%S'"
        # Inside a CASE, the cast would be made twice.
        casts = (
            f"TRY_CAST({c} AS BIGINT) AS {c}_whole"
            for c, v in zip(types, values, strict=True)
            if f"{c}_whole" in v
        )
        rows = f"SELECT {', '.join(['*', *casts])} FROM {read_csv(path, types, separator, skip, formats)}"
        return f"SELECT {', '.join(values)} FROM ({rows})"

    def _has_swallowed_rows(self, stored: LoadedTable) -> bool:
        """Whether two stray quotes may have made one cell of all that lies between them."""
        texts = (
            identifier(n) for n, kind in self._writer.types(stored).items() if kind == "VARCHAR"
        )
        tests = (f"(contains({text}, chr(9)) AND contains({text}, chr(10)))" for text in texts)
        found = self._fetch(
            f"FROM {stored.stored_as} WHERE {' OR '.join(['false', *tests])} LIMIT 1"
        )
        return bool(found.fetchall())

    def _classify(
        self, stored: LoadedTable, plans: Sequence[ColumnPlan], tail: Sequence[Row]
    ) -> list[Table]:
        """Finish the stored table if it only has rows too many. Otherwise return the tables."""
        writer, first_row = self._writer, self._first_row
        condenser = Condenser(
            writer.connection, stored, writer.types(stored), self._guess, first_row
        )
        top = [line for line in self._head if line.number < first_row]
        end = first_row + stored.rows
        lines = [*top, *condenser.lines(self._sheet.computed), *lines_of(tail, end)]
        tables = find_tables(lines, self._sheet)
        table = tables[0]
        if not self.is_plain or table.outline.changes_rows or table.names != self._guess.names:
            return tables
        if any(line.number < end for other in tables[1:] for line in other.body):
            return tables
        left_out = table.left_out
        kept = {line.number for line in table.rows if line.number not in left_out}
        if any(line.number in kept for line in top):
            return tables
        self._add(
            [line for line in table.rows if line.number >= end and line.number in kept],
            stored,
            plans,
        )
        stored_lines = {line.number for line in lines if first_row <= line.number < end}
        stored.rows -= condenser.delete(stored_lines - kept)
        self._finish(stored, table, plans)
        if not condenser.is_complete:
            stored.doubt(
                "there are too many totals among the rows to check, so some are kept as data."
            )
        for other in tables[1:]:
            writer.keep_table(other, self._sheet)
        return []

    def _add(self, lines: Sequence[Line], stored: LoadedTable, plans: Sequence[ColumnPlan]) -> None:
        if not lines:
            return
        cells = text_columns(self._width)
        rows = (", ".join(map(literal, fitted(line.cells, self._width))) for line in lines)
        values = map(ColumnPlan.checked_sql, plans, cells) if plans else map(tidied, cells)
        self._fetch(
            f"""INSERT INTO {stored.stored_as} SELECT {", ".join(values)}
                FROM (VALUES ({"), (".join(rows)})) AS t({", ".join(cells)})"""
        )
        stored.rows += len(lines)

    def _finish(self, stored: LoadedTable, table: Table, plans: Sequence[ColumnPlan]) -> None:
        writer = self._writer
        writer.tables.append(stored)
        undecided = [plan.name for plan in plans if plan.is_empty] if plans else self._names
        conventions = {plan.convention for plan in plans}
        decided = {plan.name: replace(plan, is_empty=False) for plan in plans}
        if undecided:
            later = writer.retype(stored, undecided, self._sheet, self._first_row, conventions)
            decided |= {plan.name: plan for plan in later}
        for at, name in enumerate(self._names):
            if decided[name].is_empty and not table.header.has_label(at):
                self._fetch(f"ALTER TABLE {stored.stored_as} DROP COLUMN {identifier(name)}")
                del decided[name]
        writer.finish(stored, table, list(decided.values()), self._sheet)


def _is_open(plan: ColumnPlan) -> bool:
    return bool(plan.is_empty or plan.doubt or plan.missing)


def _rows_in(texts: Sequence[bytes], separator: str) -> list[Row] | None:
    """None if they end inside a quote."""
    text = io.StringIO(b"".join(texts).decode(), newline=None)
    try:
        return list(read_rows(text, separator, ""))
    except UsageError:
        return None


def _quickest(plan: ColumnPlan, cell: str, seen: set[str], between: str) -> tuple[str, str]:
    """Return the type for DuckDB's reader to give a column, and SQL that checks the result.

    The reader is twice as fast as a cast from text, but would round a late 1.5 in a column of whole
    numbers, and drop the zeros of 007. So those are still read as text.
    """
    kind = plan.cell_format.type if plan.cell_format else "VARCHAR"

    def all_like(pattern: str) -> bool:
        return all(map(re.compile(pattern).fullmatch, seen))

    def checked(value: str, is_wrong: str) -> str:
        return f"CASE WHEN {is_wrong} THEN {MISFIT_ERROR} ELSE {value} END"

    is_decimal = plan.cell_format and plan.cell_format.is_all_plain and all_like(r"-?\d+(?:\.\d+)?")
    if kind == "VARCHAR" and all_like(r"[^\s=\x1b][^\x1b\r]*(?<!\s)"):
        is_padded = f"{cell} < '!' OR suffix({cell}, ' ') OR suffix({cell}, chr(9))"
        return kind, (
            f"CASE WHEN {is_padded} THEN {tidied(cell)} WHEN strlen({cell}) = length({cell}) "
            f"THEN {cell} WHEN suffix({cell}, '\u00a0') THEN {tidied(cell)} "
            f"ELSE nfc_normalize({cell}) END"
        )
    if kind == "BIGINT" and is_decimal:
        is_plain = f"{cell}_whole::VARCHAR = {cell}"
        return (
            "VARCHAR",
            f"CASE WHEN {is_plain} THEN {cell}_whole ELSE {plan.checked_sql(cell)} END",
        )
    if kind.startswith("DECIMAL") and is_decimal:
        is_inexact = f"{cell}::{kind}::DOUBLE <> {cell} OR abs({cell}) >= 1e11"
        return "DOUBLE", checked(f"{cell}::{kind}", is_inexact)
    if kind == "DOUBLE" and is_decimal:
        return kind, checked(cell, f"NOT isfinite({cell})")
    patterns = {"DATE": _DAY, "TIMESTAMP": _MOMENT.format(between)}
    if kind in patterns and all_like(patterns[kind]):
        return kind, checked(cell, f"{cell} NOT BETWEEN '1000-01-01' AND '9999-12-31 23:59:59'")
    return "VARCHAR", plan.checked_sql(cell)
