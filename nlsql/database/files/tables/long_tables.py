"""Loads a table that is too long for Python: DuckDB reads it, with the types of its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count, islice
from pathlib import Path

import duckdb

from nlsql.database.files.rows.layout import Sheet, Table, find_tables
from nlsql.database.files.rows.verdicts import Summaries
from nlsql.database.files.tables.condensing import Condenser
from nlsql.database.files.tables.delimited import (
    AS_WRITTEN,
    read_csv,
    text_columns,
    written_rows,
)
from nlsql.database.files.tables.loaded import LoadedTable
from nlsql.database.files.tables.tails import split_tail
from nlsql.database.files.tables.typed_reading import typed_query
from nlsql.database.files.tables.writer import TableWriter
from nlsql.database.files.values.cells import Line, Row, fitted, lines_of
from nlsql.database.files.values.columns import ColumnPlan
from nlsql.database.files.values.sql_text import identifier, literal
from nlsql.language.words import unique

_SAMPLED_LINES, _MAX_TYPED_READINGS = 1000, 3
_UNCHECKED = (
    "some rows are totals of others, but too many to check, so all are kept as data. Filter them "
    "out by their labels, and give --layout plain to confirm."
)


class LongTable:
    def __init__(self, writer: TableWriter, sheet: Sheet, head: Sequence[Row]) -> None:
        self._writer, self._sheet = writer, sheet
        self._execute = writer.connection.execute
        self._head = list(islice(lines_of(head), _SAMPLED_LINES))
        self.widest = max(len(line.cells) for line in self._head)
        tables = find_tables(self._head, sheet)
        self._guess = guess = max(
            tables, key=lambda table: table.body[-1].number if table.body else 0
        )
        end = guess.header.lines[-1].number if guess.header.lines else 0
        below = [line for line in guess.body if line.number > end] or self._head[-1:]
        self.first_row = below[0].number
        self.width = Counter(len(line.cells) for line in below).most_common(1)[0][0]
        extra = (f"column_{at + 1}" for at in range(guess.outline.width, self.width))
        self._names = unique([*guess.names[: guess.outline.width], *extra], str.lower)
        self._is_plain = len(tables) == 1 and not guess.outline.changes_rows
        self._is_all_checked = True

    def load_directly(self, path: Path, separator: str) -> bool:
        """Have DuckDB read a user's file. Return whether it could. If not, nothing is kept."""
        if not self._is_plain or len(self._names) > self.width:
            return False
        skip = f"skip = {self.first_row - 1}"
        try:
            first = self._read_first(path, separator, skip)
            own = (line.cells for line in self._head if line.number >= self.first_row)
            if any(cells != line.cells for cells, line in zip(own, lines_of(first), strict=False)):
                return False
            return self._store(path, separator, skip, first, is_last_resort=False) is None
        except duckdb.InvalidInputException:
            return False

    def load_written(self, path: Path) -> None:
        """Load a file that `write_rows` wrote, with a row of one width for each of the sheet's."""
        options = f"skip = {self.first_row - 1}, {AS_WRITTEN}"
        first = self._read_first(path, ",", options)
        for table in self._store(path, ",", options, first, is_last_resort=True) or ():
            if any(line.count > 1 for line in table.body):
                stored = self._writer.keep_stream(table, lines_of(written_rows(path)), self._sheet)
                self._warn_if_unchecked(stored)
            else:
                self._writer.keep_table(table, self._sheet)

    def _read_first(self, path: Path, separator: str, options: str) -> list[Row]:
        rows = read_csv(path, text_columns(self.width), separator, options)
        query = f"SELECT coalesce(COLUMNS(*), '') FROM {rows} LIMIT {len(self._head)}"
        return list(self._execute(query).fetchall())

    def _store(
        self, path: Path, separator: str, options: str, first: list[Row], *, is_last_resort: bool
    ) -> list[Table] | None:
        """Return None if the table is stored, and else the tables that Python has to store.

        If a cell does not fit its first rows' type, all is read again with that column as text.
        """
        copy = self._writer.folder / "body"
        body, tail = split_tail(path, separator, self._guess.kinds, self.width, copy)
        as_text = [ColumnPlan(name, is_empty=True) for name in self._names]
        plans = self._plans() if self._is_plain else as_text
        for attempt in count(1):
            try:
                query = typed_query(body, separator, options, plans, first)
                stored = self._writer.create(query, self._sheet.part)
                if separator == "\t" and self._has_swallowed_rows(stored):
                    return []
                tables = self._complete(stored, plans, tail)
                if tables is None or plans is as_text or not is_last_resort:
                    break
                plans = as_text
            except (duckdb.ConversionException, duckdb.InvalidInputException) as error:
                misfit = re.search(r'converting column "c(\d+)"', str(error))
                if plans is as_text or not (
                    misfit or isinstance(error, duckdb.ConversionException)
                ):
                    raise
                if misfit and attempt < _MAX_TYPED_READINGS and (at := int(misfit[1])) < len(plans):
                    plans[at] = as_text[at]
                else:
                    plans = as_text
        return tables

    def _plans(self) -> list[ColumnPlan]:
        """A column that the first rows leave open is planned as empty, and decided on the whole."""
        return [
            ColumnPlan(plan.name, is_empty=True)
            if plan.doubt or (plan.missing and not plan.cell_format)
            else plan
            for plan in self._writer.plan(self._names, self._guess.data, self._sheet)
        ]

    def _has_swallowed_rows(self, stored: LoadedTable) -> bool:
        """Whether two stray quotes may have made one cell of all that lies between them."""
        texts = [name for name, kind in self._writer.types(stored).items() if kind == "VARCHAR"]
        tests = (
            f"contains({t}, chr(9)) AND contains({t}, chr(10))" for t in map(identifier, texts)
        )
        query = f"FROM {stored.stored_as} WHERE {' OR '.join(['false', *tests])} LIMIT 1"
        return bool(self._execute(query).fetchall())

    def _complete(
        self, stored: LoadedTable, plans: Sequence[ColumnPlan], tail: Sequence[Row]
    ) -> list[Table] | None:
        """Classify the rows. If that takes more than to add and delete some, return the tables."""
        writer, first_row = self._writer, self.first_row
        condenser = Condenser(
            writer.connection, stored, writer.types(stored), self._guess, first_row
        )
        top = [line for line in self._head if line.number < first_row]
        middle = condenser.lines(self._sheet.computed)
        self._is_all_checked = condenser.is_complete
        last = list(lines_of(tail, end := first_row + stored.rows))
        table, *others = tables = find_tables([*top, *middle, *last], self._sheet)
        if not condenser.is_complete:
            # To leave out only some would make a filter on their label give a part of them.
            table.summaries = Summaries()
        kept = {line.number for line in table.data}
        if (
            not self._is_plain
            or table.outline.changes_rows
            or table.names != self._guess.names
            or min(kept, default=first_row) < first_row
            or any(line.number < end for other in others for line in other.body)
        ):
            return tables
        self._add([line for line in last if line.number in kept], stored, plans)
        stored.rows -= condenser.delete({line.number for line in middle} - kept)
        writer.tables.append(stored)
        writer.finish(stored, table, self._decide(stored, table, plans), self._sheet)
        self._warn_if_unchecked(stored)
        for other in others:
            writer.keep_table(other, self._sheet)
        return None

    def _add(self, lines: Sequence[Line], stored: LoadedTable, plans: Sequence[ColumnPlan]) -> None:
        if lines:
            cells = text_columns(self.width)
            rows = (", ".join(map(literal, fitted(line.cells, self.width))) for line in lines)
            self._execute(
                f"""INSERT INTO {stored.stored_as}
                    SELECT {", ".join(map(ColumnPlan.checked_sql, plans, cells))}
                    FROM (VALUES ({"), (".join(rows)})) AS t({", ".join(cells)})"""
            )
            stored.rows += len(lines)

    def _decide(
        self, stored: LoadedTable, table: Table, plans: Sequence[ColumnPlan]
    ) -> list[ColumnPlan]:
        """Type the columns that were left open, and drop those with neither a name nor a cell."""
        decided = {plan.name: plan for plan in plans}
        if undecided := [plan.name for plan in plans if plan.is_empty]:
            conventions = {plan.convention for plan in plans}
            later = self._writer.retype(stored, undecided, self._sheet, self.first_row, conventions)
            decided |= {plan.name: plan for plan in later}
        for at, name in enumerate(self._names):
            if decided[name].is_empty and not table.header.has_label(at):
                self._execute(f"ALTER TABLE {stored.stored_as} DROP COLUMN {identifier(name)}")
                del decided[name]
        return list(decided.values())

    def _warn_if_unchecked(self, stored: LoadedTable) -> None:
        if not self._is_all_checked:
            stored.doubt(_UNCHECKED)
