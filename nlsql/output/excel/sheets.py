"""Rows on a sheet. Dates are dates, and text is a text cell and never a formula."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from itertools import chain, islice
from typing import Any

from rich.cells import cell_len

from nlsql.core.exact import exact_text
from nlsql.core.results import Row, Rows
from nlsql.database.database import KEPT_ROWS
from nlsql.output.columns import Column, without_midnights
from nlsql.sql.types import TIMES

DAY_FORMAT = "yyyy-mm-dd"
_MAX_ROWS = 1_048_575
_MAX_CHARACTERS = 32_767
_DIGITS = 15
_MEASURED_ROWS = 1000
_MIN_WIDTH, _MAX_WIDTH = 8, 60
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?")
# Excel counts a 29 February 1900 that never was, and has no days before that year.
_FIRST_DAY = datetime(1900, 3, 1)


class Book:
    def __init__(self, workbook: Any, on_cut: Callable[[str], None]) -> None:
        self.workbook, self.on_cut = workbook, on_cut
        self._formats: dict[str, object] = {}

    def format(self, **properties: object) -> object:
        if (key := repr(properties)) not in self._formats:
            self._formats[key] = self.workbook.add_format(properties)
        return self._formats[key]


class Sheet:
    """It is written as it is made. Its first rows decide the columns' formats and widths."""

    def __init__(
        self, book: Book, name: str, names: Sequence[str], types: Sequence[str], rows: Iterable[Row]
    ) -> None:
        self.name, self.worksheet, self._book = name, book.workbook.add_worksheet(name), book
        first = tuple(islice(rows := iter(rows), KEPT_ROWS + 1))
        self.first_rows = Rows(tuple(names), first[:KEPT_ROWS], truncated=len(first) > KEPT_ROWS)
        self.number_formats: list[str] = []
        self._are_times = [
            self._set_up(at, own, types[at] if types else "", [row[at] for row in first])
            for at, own in enumerate(names)
        ]
        self.count = 0
        for self.count, row in enumerate(islice(rest := chain(first, rows), _MAX_ROWS), 1):
            for column, value in enumerate(row):
                self._write_cell(self.count, column, value)
        if next(rest, None):
            book.on_cut(f"A sheet holds only the first {_MAX_ROWS:,} rows. Use .csv.")
        self.worksheet.freeze_panes(1, 0)
        self.worksheet.repeat_rows(0)
        if names:
            self.worksheet.autofilter(0, 0, self.count, len(names) - 1)

    def _set_up(self, at: int, name: str, type_name: str, values: Sequence[object]) -> bool:
        """Write a column's header, and return whether its text stands for dates or times."""
        texts = [own for own in values if isinstance(own, str)]
        # SQLite has no type for them.
        is_time = type_name.startswith((*TIMES, "TIME")) and type_name != "TIMETZ"
        is_time |= not type_name and bool(texts) and all(map(_DATE.fullmatch, texts))
        column = Column(name, values[:_MEASURED_ROWS] if is_time else values)
        # Rows that are yet to come may have a time of day.
        times = texts if len(values) <= KEPT_ROWS or type_name == "DATE" else [*texts, ":"]
        number_format = (
            _time_format(type_name, times if type_name else texts)
            if is_time
            else _number_format(column, values)
        )
        self.number_formats.append(number_format)
        shown = (number_format if is_time else column.text(own) for own in values[:_MEASURED_ROWS])
        width = max(_MIN_WIDTH, cell_len(name) + 3, *(cell_len(own[:_MAX_WIDTH]) for own in shown))
        side = "right" if column.is_numeric else "left"
        cells = self._book.format(num_format=number_format, align=side, valign="top", indent=1)
        self.worksheet.set_column(at, at, min(width + 3, _MAX_WIDTH), cells)
        # The filter's button takes the right of a header.
        indent = 2 if column.is_numeric else 1
        header = self._book.format(bold=True, bg_color="#E8ECF1", align=side, indent=indent)
        write_text(self.worksheet, 0, at, name, header)
        return is_time

    def _write_cell(self, row: int, column: int, value: object) -> None:
        if isinstance(value, bool):
            self.worksheet.write_boolean(row, column, value, self._book.format())
        elif _fits_a_number_cell(value):
            self.worksheet.write_number(row, column, value)
        elif self._are_times[column] and (moment := _moment(value)) is not None:
            self.worksheet.write_datetime(row, column, moment)
        elif value is not None:
            if len(text := exact_text(value)) > _MAX_CHARACTERS:
                limit = f"A cell holds only the first {_MAX_CHARACTERS:,} characters. Use .csv."
                self._book.on_cut(limit)
            write_text(self.worksheet, row, column, text)


def write_text(sheet: Any, row: int, column: int, text: str, *style: object) -> None:
    # XlsxWriter would take text of this shape for its own markup.
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:_MAX_CHARACTERS], *style)
    else:
        sheet.write_string(row, column, text, *style)


def _moment(value: object) -> datetime | time | None:
    """Excel has no zones, so a time is that of the clock in the session's zone."""
    # A seventh decimal would be lost.
    if isinstance(value, str) and not re.search(r"\.\d{7}", value):
        with suppress(ValueError):
            if value[2:3] == ":":
                return time.fromisoformat(value)
            moment = datetime.fromisoformat(value).replace(tzinfo=None)
            return moment if moment >= _FIRST_DAY else None
    return None


def _time_format(type_name: str, texts: Sequence[str]) -> str:
    has_clock = any(":" in own for own in without_midnights(texts))
    return "hh:mm:ss" if type_name == "TIME" else DAY_FORMAT + " hh:mm:ss" * has_clock


def _number_format(column: Column, values: Sequence[object]) -> str:
    if not column.is_numeric or any(map(column.would_hide, values)):
        return "General"
    return "0" if column.is_label else f"#,##0.{'0' * column.decimals}".removesuffix(".")


def _fits_a_number_cell(value: object) -> bool:
    """False for a long identifier or decimal, which Excel would round, so it stays text."""
    if not isinstance(value, int | float | Decimal) or not Decimal(value).is_finite():
        return False
    if isinstance(value, float):
        return True
    return len("".join(map(str, Decimal(value).as_tuple().digits)).rstrip("0")) <= _DIGITS
