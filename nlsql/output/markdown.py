"""Markdown, to paste into a report: the answer, a table and the SQL."""

import re
from collections.abc import Iterable, Sequence
from typing import TextIO

from nlsql.core.exact import exact_text
from nlsql.core.results import Result, Row, cell_text, count_rows
from nlsql.database.export import Export
from nlsql.events import Answer, Finished
from nlsql.output.columns import shortened
from nlsql.output.console import printable
from nlsql.output.presentation import Presentation, knowledge_line, readable_sql, steps_of
from nlsql.output.prose import PLACE, with_cells

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
# The model's emphasis, lists and tables stay. Its links, images and HTML do not.
_ACTIVE = re.compile(r"[\\\[\]<>&~$]|`{3,}")
# What comes before the mark of a heading or a list.
_BLOCK_MARK = re.compile(r"^ *(?:\d+(?=[.)] )|(?=[-+#]+ ))")
_ROWS_IN_A_CONVERSATION = 200


def write_markdown(export: Export, out: TextIO, _: Presentation) -> None:
    finished = export.finished
    _write_wording(finished.answer, out)
    _write_table(export.columns, export, out)
    for result in finished.answer.basis if finished.question else ():
        _write_sql(result, finished.answer.basis, out)


def write_conversation(runs: Sequence[Finished], out: TextIO, presentation: Presentation) -> None:
    for number, finished in enumerate(runs):
        answer, heading = finished.answer, " ".join((finished.question or "Query").split())
        out.write("\n" * bool(number) + f"## {_escaped(heading)}\n\n")
        _write_wording(answer, out)
        remarks = [f"Warning: {own.message}" for own in answer.warnings]
        for remark in (*remarks, *filter(None, [answer.error and f"Error: {answer.error}"])):
            out.write(f"> {_escaped(' '.join(remark.split()))}\n\n")
        for result in answer.basis:
            if result.id not in steps_of(answer):
                rows = result.rows
                shown = rows.values[:_ROWS_IN_A_CONVERSATION]
                _write_table(rows.columns, [shown], out)
                if rows.count != len(shown):
                    out.write(f"\nThe first {len(shown):,} of {count_rows(rows)}.\n")
            _write_sql(result, answer.basis, out)
            out.write("\n")
        out.write(
            f"*{_escaped(presentation.sources_of(answer))}, {presentation.time_of(finished)}*\n"
        )


def _write_wording(answer: Answer, out: TextIO) -> None:
    def write(text: str) -> str:
        pattern = _ACTIVE if answer.is_markdown else _MARKUP
        if answer.is_markdown:
            # In a code span, a cell's escapes would show.
            text = re.sub("`([^`]+)`", lambda own: own[bool(PLACE.search(own[1]))], text)
        return pattern.sub(lambda found: "".join(f"\\{own}" for own in found[0]), text)

    if answer.text:
        text = with_cells(answer, write, lambda own: _BLOCK_MARK.sub(r"\g<0>\\", _cell(own.text)))
        out.write(re.sub(r"(?<=.)\n(?=.)", "  \n", text) + "\n\n")
    if answer.knowledge:
        out.write(_escaped(knowledge_line(answer.knowledge)) + "\n\n")


def _write_table(columns: Sequence[str], batches: Iterable[Sequence[Row]], out: TextIO) -> None:
    if columns:
        out.write(_row(columns) + "|" + " --- |" * len(columns) + "\n")
    for batch in batches:
        out.write("".join(map(_row, batch)))


def _write_sql(result: Result, basis: Sequence[Result], out: TextIO) -> None:
    if result.query:
        sql = readable_sql(result, basis)
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", sql))])
        out.write(f"\n{fence}sql\n{printable(sql)}\n{fence}\n")


def _row(values: Iterable[object]) -> str:
    return f"| {' | '.join(map(_cell, values))} |\n"


def _cell(value: object) -> str:
    if value is None:
        return "*NULL*"
    text = cell_text(shortened(value)) if isinstance(value, float) else exact_text(value)
    return _escaped(text).replace("\n", "<br>")


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
