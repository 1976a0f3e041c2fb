"""An Excel workbook, in which text is a text cell and never a formula."""

from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import XlsxFileError

from nlsql.core.exact import exact_text
from nlsql.core.paths import private_folder
from nlsql.database.export import Export

_MAX_ROWS = 1_048_575
_MAX_CHARACTERS = 32_767
_DIGITS = 15


def write_xlsx(export: Export, path: Path) -> None:
    options = {"constant_memory": True, "use_zip64": True}
    try:
        # XlsxWriter keeps the rows in temporary files, which it leaves behind if interrupted.
        with private_folder() as folder, Workbook(path, options | {"tmpdir": folder}) as workbook:
            sheet = workbook.add_worksheet()
            sheet.freeze_panes(1, 0)
            for number, row in enumerate(chain([export.columns], chain.from_iterable(export))):
                if number > _MAX_ROWS:
                    export.cut(f"A sheet holds only the first {_MAX_ROWS:,} rows. Use .csv.")
                    break
                for column, value in enumerate(row):
                    _write_cell(sheet, number, column, value, export)
    except XlsxFileError as error:
        raise OSError(None, str(error)) from None


def _write_cell(sheet: Any, row: int, column: int, value: object, export: Export) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif _fits_a_number_cell(value):
        sheet.write_number(row, column, value)
    elif value is not None:
        text = exact_text(value)
        if len(text) > _MAX_CHARACTERS:
            export.cut(f"A cell holds only the first {_MAX_CHARACTERS:,} characters. Use .csv.")
        # XlsxWriter would take text of this shape for its own markup.
        if text.startswith("<r>") and text.endswith("</r>"):
            sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:_MAX_CHARACTERS])
        else:
            sheet.write_string(row, column, text)


def _fits_a_number_cell(value: object) -> bool:
    """False for a long identifier or decimal, which Excel would round, so it stays text."""
    if not isinstance(value, int | float | Decimal) or not Decimal(value).is_finite():
        return False
    digits = "".join(map(str, Decimal(value).as_tuple().digits))
    return isinstance(value, float) or len(digits.rstrip("0")) <= _DIGITS
