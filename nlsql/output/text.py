"""The text format: the answer, its rows and its SQL."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from nlsql.core.results import Rows, count_rows
from nlsql.events import Finished, Reference
from nlsql.output.charts import Chart, find_chart
from nlsql.output.console import draw, plain, rows_table, write_sql

_SPARKLINE_WIDTH = 60


def write_text(
    finished: Finished, console: Console, max_rows: int = 50, *, names_result: bool = False
) -> None:
    answer = finished.answer
    if answer.text:
        # The terminal wraps these itself, so that they are copied without added line breaks.
        console.print(plain(answer.text, "bold"), soft_wrap=True)
    if answer.knowledge:
        console.print(plain(knowledge_line(answer.knowledge), "dim"), soft_wrap=True)
    shows_each_query = bool(answer.text and finished.question and len(answer.basis) > 1)
    if answer.rows.columns and not shows_each_query:
        if answer.text:
            console.print()
        _write_charted(answer.rows, console, max_rows)
    if names_result and answer.basis and not finished.question:
        console.print(Text(f"This is {answer.basis[-1].id}.", "dim"))
    # The user's own SQL is not read back to them.
    if not finished.question:
        return
    for result in answer.basis:
        if shows_each_query:
            console.print()
            _write_charted(result.rows, console, max_rows)
        if result.query:
            console.print()
            write_sql(result.query.sql, console)


def _write_charted(rows: Rows, console: Console, max_rows: int) -> None:
    write_rows(rows, find_chart(rows) if console.is_terminal else None, console, max_rows)


def knowledge_line(references: Sequence[Reference]) -> str:
    named = (
        reference.name
        if reference.kind == "document"
        else f"the {reference.kind} “{reference.name}”"
        for reference in references
    )
    return f"Using {', '.join(named)}."


def write_rows(rows: Rows, chart: Chart | None, console: Console, max_rows: int) -> None:
    shown = rows.values[:max_rows]
    draw(console, rows_table(rows.columns, shown, console.width, chart.bars if chart else None))
    cut = f"the first {len(shown):,} of " if rows.count != len(shown) else ""
    footer = Text(f"({cut}{count_rows(rows)})", "dim")
    if chart and chart.is_over_time and not rows.truncated:
        room = min(_SPARKLINE_WIDTH, max(8, console.width - len(footer) - 2))
        footer = Text.assemble(footer, "  ", chart.sparkline(room))
    console.print(footer)
