"""Reads a workbook's sheets as lines of text, from which each value can be parsed back."""

import re
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
)

from nlsql.database.files.layout import Line
from nlsql.errors import UsageError

MAX_UNPACKED_BYTES = 2**30
_VALUELESS = re.compile(
    rb'<c [^>]*t="e"|<c (?:(?!t="str")[^>])*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)


def read_sheets(path: Path, label: str) -> Iterator[tuple[str, Iterator[Line]]]:
    try:
        if _unpacked_bytes(path) > MAX_UNPACKED_BYTES:
            raise UsageError(f"{label} unpacks to more than 1 GB. Save it as CSV.")
        with CalamineWorkbook.from_path(path) as workbook:
            for about in workbook.sheets_metadata:
                if about.typ == SheetTypeEnum.WorkSheet:
                    sheet = _sheet(workbook, about.name)
                    yield about.name, _lines(sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UsageError(f"{label} is not a workbook that can be read: {error}") from None


def count_valueless_cells(path: Path) -> int:
    """Count errors and formulas with no saved result, which the reader gives as empty cells."""
    count = 0
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for name in (member for member in archive.namelist() if "worksheets/" in member):
                with archive.open(name) as part:
                    while chunk := part.read(2**24):
                        count += len(_VALUELESS.findall(chunk))
    return count


def _sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _unpacked_bytes(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _lines(sheet: CalamineSheet) -> Iterator[Line]:
    if not sheet.start:
        return
    left = sheet.start[1]
    ends = {top: bottom[0] for top, bottom in sheet.merged_cell_ranges or () if bottom[0] > top[0]}
    merged: dict[int, tuple[int, str]] = {}
    for row, values in enumerate(sheet.iter_rows()):
        cells = list(map(_text, values))
        for index, (last_row, label) in merged.items():
            if row <= last_row:
                cells[index] = label
        if ends:
            for index, value in enumerate(values):
                # A label that spans rows belongs to each. An amount would be counted again.
                if (row, left + index) in ends and isinstance(value, str | date):
                    merged[index] = ends[row, left + index], cells[index]
        yield Line(row + 1, cells)


def _text(value: object) -> str:
    if isinstance(value, float):
        # As many digits as a spreadsheet shows. A fourth decimal tells 1.234 from a thousand.
        text = f"{value:.0f}" if value.is_integer() and abs(value) < 1e18 else f"{value:.15g}"
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(value, datetime):
        return value.isoformat(" ")
    return value.isoformat() if isinstance(value, date | time) else str(value)
