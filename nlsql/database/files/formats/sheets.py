"""Reads a workbook's sheets as rows of text, from which each value can be parsed back."""

import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
)

from nlsql.database.files.formats.formulas import Formulas, read_formulas
from nlsql.database.files.rows.headers import is_year
from nlsql.database.files.values.cells import Row
from nlsql.errors import UsageError

MAX_UNPACKED_BYTES = 2**30


class Worksheet:
    def __init__(self, workbook: CalamineWorkbook, name: str, formulas: Formulas) -> None:
        self.name, self._formulas = name, formulas
        try:
            self._sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
            self._merged = self._sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            self._sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            self._merged = []
        self.computed: set[int] = set()
        """Of the rows read so far, those whose numbers are mostly formulas over other rows."""
        self.valueless = sum(
            count for row, count in formulas.valueless.items() if row not in formulas.summarising
        )
        """How many cells hold an error, or a formula with no saved result."""

    def rows(self) -> Iterator[Row]:
        if not self._sheet.start:
            return
        left = self._sheet.start[1]
        ends = {top: bottom[0] for top, bottom in self._merged if bottom[0] > top[0]}
        merged: dict[int, tuple[int, str]] = {}
        rows = cast(Iterator[list[object]], self._sheet.iter_rows(preserve_errors=True))
        for row, values in enumerate(rows):
            cells = [value if isinstance(value, str) else self._text(value) for value in values]
            for index, (last_row, label) in merged.items():
                if row <= last_row:
                    cells[index] = label
            for index, value in enumerate(values) if ends else ():
                # A label that spans rows belongs to each. An amount would be counted again.
                is_label = isinstance(value, str | date) or (index < 2 and is_year(cells[index]))
                if is_label and (row, left + index) in ends:
                    merged[index] = ends[row, left + index], cells[index]
            # One such cell among typed ones only fills a gap in a series.
            formulas = self._formulas.summarising.get(row + 1)
            if formulas and 2 * formulas > sum(isinstance(value, float | int) for value in values):
                self.computed.add(row + 1)
            yield cells

    def _text(self, value: object) -> str:
        if isinstance(value, float):
            # As many digits as a spreadsheet shows. A fourth decimal tells 1.234 from a thousand.
            text = f"{value:.0f}" if value.is_integer() and abs(value) < 1e18 else f"{value:.15g}"
            return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
        if isinstance(value, datetime):
            return value.isoformat(" ")
        if isinstance(value, timedelta):
            # The days tell it from a time of day.
            minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
            sign = "-" * (value < timedelta())
            return f"0 days {sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
        if isinstance(value, CellError):
            self.valueless += 1
            return ""
        return value.isoformat() if isinstance(value, date | time) else str(value)


def read_sheets(path: Path, label: str) -> Iterator[Worksheet]:
    try:
        if _unpacked_bytes(path) > MAX_UNPACKED_BYTES:
            raise UsageError(f"{label} unpacks to more than 1 GB. Save it as CSV.")
        formulas = read_formulas(path)
        # Given a path, it would trust the extension.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            for about in workbook.sheets_metadata:
                if about.typ == SheetTypeEnum.WorkSheet:
                    yield Worksheet(workbook, about.name, formulas.get(about.name, Formulas()))
    except (CalamineError, zipfile.BadZipFile, ParseError) as error:
        raise UsageError(f"{label} is not a workbook that can be read: {error}") from None


def _unpacked_bytes(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
