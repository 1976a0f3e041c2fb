"""Markdown, to paste into a report: the answer, a table and the SQL."""

import re
from collections.abc import Iterable
from typing import TextIO

from nlsql.core.exact import exact_text
from nlsql.database.export import Export
from nlsql.output.console import plain
from nlsql.output.text import knowledge_line, labelled_sql

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def write_markdown(export: Export, out: TextIO) -> None:
    finished = export.finished
    if finished.answer.text:
        out.write(_escaped(finished.answer.text).replace("\n", "  \n") + "\n\n")
    if finished.answer.knowledge:
        out.write(_escaped(knowledge_line(finished.answer.knowledge)) + "\n\n")
    if export.columns:
        out.write(_row(export.columns) + "|" + " --- |" * len(export.columns) + "\n")
    for batch in export:
        out.write("".join(map(_row, batch)))
    if not finished.question:
        return
    for result in finished.answer.basis:
        if result.query:
            sql = labelled_sql(result, finished.answer.basis)
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", sql))])
            out.write(f"\n{fence}sql\n{plain(sql).plain}\n{fence}\n")


def _row(values: Iterable[object]) -> str:
    cells = (
        "*NULL*" if value is None else _escaped(exact_text(value)).replace("\n", "<br>")
        for value in values
    )
    return f"| {' | '.join(cells)} |\n"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", plain(text).plain)
