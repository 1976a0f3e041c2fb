"""An Excel workbook: a sheet for each result, the main one first, and one about the answer."""

from itertools import chain
from pathlib import Path
from typing import Any

from rich.cells import cell_len
from xlsxwriter import Workbook
from xlsxwriter.exceptions import XlsxFileError

from nlsql.core.paths import private_folder
from nlsql.core.results import Result, count_rows
from nlsql.database.export import Export
from nlsql.events import Finished
from nlsql.output.excel.charts import add_chart
from nlsql.output.excel.sheets import Book, Sheet, write_text
from nlsql.output.presentation import Presentation, knowledge_line, readable_sql, steps_of
from nlsql.output.prose import prose_text

_MAIN = "Result"
_TEXT_WIDTH = 100
_LINE_POINTS, _MAX_ROW_POINTS = 15, 409


def write_xlsx(export: Export, path: Path, presentation: Presentation) -> None:
    options = {"constant_memory": True, "use_zip64": True}
    try:
        # XlsxWriter keeps the rows in temporary files, which it leaves behind if interrupted.
        with private_folder() as folder, Workbook(path, options | {"tmpdir": folder}) as workbook:
            _fill(Book(workbook, export.cut), export, presentation)
    except XlsxFileError as error:
        raise OSError(None, str(error)) from None


def _fill(book: Book, export: Export, presentation: Presentation) -> None:
    answer = export.finished.answer
    main = export.result
    sheets = [(main, Sheet(book, _MAIN, export.columns, export.types, chain.from_iterable(export)))]
    for result in (own for own in answer.basis if own is not main):
        rows = result.rows
        kept = chain.from_iterable(rows.on_disk) if rows.on_disk and rows.total else rows.values
        sheets.append((result, Sheet(book, result.id, rows.columns, rows.types, kept)))
    about = book.workbook.add_worksheet("About")
    for own, sheet in sheets:
        if not (own and own.id in steps_of(answer)):
            chart = presentation.chart_of(sheet.first_rows, is_main=own is main)
            if chart:
                add_chart(book, sheet, chart)
    queries = [(own, sheet) for own, sheet in sheets if own and own.query]
    _write_about(book, about, _about(export.finished, queries, main, presentation))


def _about(
    finished: Finished,
    sheets: list[tuple[Result, Sheet]],
    main: Result | None,
    presentation: Presentation,
) -> list[tuple[str, str | None]]:
    answer = finished.answer
    lines = [
        ("Question", finished.question),
        ("Answer", answer.text and prose_text(answer)),
        *(("Warning", own.message) for own in (*answer.warnings, *presentation.warnings)),
        ("Definitions", knowledge_line(answer.knowledge)),
        ("Source", presentation.sources_of(answer)),
        ("Time", presentation.time_of(finished)),
    ]
    for result, sheet in sheets:
        lines.append((f"SQL of {sheet.name}", readable_sql(result, answer.basis)))
        if result is not main and result.rows.count != sheet.count:
            cut = f"{sheet.name} has the first {sheet.count:,} of {count_rows(result.rows)}."
            lines.append(("Warning", cut))
    return lines


def _write_about(book: Book, sheet: Any, lines: list[tuple[str, str | None]]) -> None:
    sheet.hide_gridlines(2)
    sheet.set_column(0, 0, 16, book.format(bold=True, valign="top"))
    sheet.set_column(1, 1, _TEXT_WIDTH, book.format(text_wrap=True, valign="top"))
    sheet.fit_to_pages(1, 0)
    for row, (name, text) in enumerate((name, text) for name, text in lines if text):
        count = sum(cell_len(line) // _TEXT_WIDTH + 1 for line in text.splitlines())
        sheet.set_row(row, min(_MAX_ROW_POINTS, _LINE_POINTS * count + 6))
        sheet.write_string(row, 0, name)
        write_text(sheet, row, 1, text)
