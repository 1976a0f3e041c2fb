"""Loads rows of cells, from text, a sheet or a JSON list of lists, as one or more tables."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from nlsql.database.files.rows.layout import Sheet, find_tables, too_many_cells
from nlsql.database.files.tables.delimited import write_rows
from nlsql.database.files.tables.long_tables import LongTable
from nlsql.database.files.tables.reports import report_short_rows
from nlsql.database.files.tables.writer import TableWriter
from nlsql.database.files.values.cells import Row, fitted, lines_of

# Up to here, Python is as quick as the queries that a longer table takes.
_MAX_ROWS, _MAX_CELLS = 5000, 1_000_000


def load_grid(
    rows: Iterator[Row],
    sheet: Sheet,
    writer: TableWriter,
    load_directly: Callable[[LongTable], bool] = lambda _: False,
) -> None:
    """`load_directly` may load a long table without the rest of `rows`, and says if it did."""
    before = len(writer.tables)
    head, is_whole = _head(rows)
    if is_whole:
        for table in find_tables(list(lines_of(head)), sheet):
            writer.keep_table(table, sheet)
    elif not load_directly(long := LongTable(writer, sheet, head)):
        even = _EvenRows(long, sheet)
        write_rows(path := writer.folder / "grid", even.of(chain(head, rows)))
        # A row may be classified otherwise once it is padded.
        if any(row and len(row) != long.widest for row in head):
            long = LongTable(writer, sheet, [fitted(row, long.widest) for row in head])
        long.load_written(path)
        report_short_rows(writer.tables[before], even.short)
    number = 0
    for loaded in writer.tables[before:]:
        # A table's totals follow it, and share its number.
        number += not loaded.suffix
        if number > 1:
            loaded.suffix = f"_{number}{loaded.suffix}"


def _head(rows: Iterator[Row]) -> tuple[list[Row], bool]:
    """Return the first rows, and whether they are all."""
    head: list[Row] = []
    filled = cells = 0
    for row in rows:
        if any(row):
            filled, cells = filled + 1, cells + len(row)
        head.append(row if any(row) else ())
        if filled > _MAX_ROWS or cells > _MAX_CELLS:
            return head, False
    return head, True


class _EvenRows:
    """Gives all rows one width, and counts those that end early."""

    def __init__(self, table: LongTable, sheet: Sheet) -> None:
        self._table, self._file, self.short = table, sheet.file, 0

    def of(self, rows: Iterable[Row]) -> Iterator[Row]:
        table = self._table
        for number, row in enumerate(rows, 1):
            if len(row) > table.widest and any(map(str.strip, row[table.widest :])):
                raise too_many_cells(number, len(row), table.widest, self._file)
            self.short += 1 < len(row) < table.width and number >= table.first_row
            yield fitted(row, table.widest)
