"""The text format: the answer, its rows and its SQL."""

from functools import partial
from typing import TextIO

from rich.console import Console
from rich.text import Text

from nlsql.core.results import Rows, count_rows
from nlsql.database.export import result_of
from nlsql.events import Finished
from nlsql.output.charts.choice import Chart
from nlsql.output.charts.terminal import bars, sparkline
from nlsql.output.console import draw, open_console, plain, write_sql
from nlsql.output.presentation import Presentation, knowledge_line, readable_sql, steps_of
from nlsql.output.prose import write_prose
from nlsql.output.table import rows_table

_SPARKLINE_WIDTH = 60
_NAME_WIDTH = 20


def write_txt(finished: Finished, out: TextIO, presentation: Presentation) -> None:
    write_text(finished, open_console(file=out), presentation=presentation)


def write_text(
    finished: Finished,
    console: Console,
    max_rows: int = 50,
    *,
    names_result: bool = False,
    presentation: Presentation | None = None,
) -> None:
    answer, presentation = finished.answer, presentation or Presentation()
    if answer.text:
        write_prose(answer, console)
    if answer.knowledge:
        draw(console, plain(knowledge_line(answer.knowledge), "dim"))

    def write(rows: Rows, *, is_main: bool) -> None:
        is_drawn = console.is_terminal or presentation.chart != "auto"
        chart = presentation.chart_of(rows, is_main=is_main) if is_drawn else None
        write_rows(rows, chart, console, max_rows)

    shown = [result.id for result in answer.basis if result.id not in steps_of(answer)]
    shows_each_query = bool(answer.text and finished.question and len(shown) > 1)
    if answer.rows.columns and not shows_each_query:
        if answer.text:
            console.print()
        write(answer.rows, is_main=True)
    if names_result and answer.basis and not finished.question:
        console.print(Text(f"This is {answer.basis[-1].id}.", "dim"))
    # The user's own SQL is not read back to them.
    if not finished.question:
        return
    for result in answer.basis:
        if shows_each_query and result.id in shown and result.rows.columns:
            console.print()
            write(result.rows, is_main=result is result_of(answer))
        if result.query:
            console.print()
            write_sql(readable_sql(result, answer.basis), console)


def write_rows(rows: Rows, chart: Chart | None, console: Console, max_rows: int) -> None:
    """Characters cannot show a scatter."""
    shown, chart = rows.values[:max_rows], None if chart and chart.kind == "scatter" else chart
    has_bars = chart and (chart.label_columns or len(rows.values) > 1)
    drawn = partial(bars, chart) if chart and has_bars else None
    # Bars that do not stand beside their column are named after it.
    bars_of = rows.columns[chart.measures[0]] if chart else ""
    bars_of = "" if rows.columns[-1] == bars_of else bars_of
    draw(console, rows_table(rows.columns, shown, console.width, drawn, bars_of))
    cut = f"the first {len(shown):,} of " if rows.count != len(shown) else ""
    footer = Text(f"({cut}{count_rows(rows)})", "dim")
    series = chart.series if chart and chart.kind == "line" and not rows.truncated else ()
    room = min(_SPARKLINE_WIDTH, max(8, console.width - max(len(footer), _NAME_WIDTH) - 2))
    if len(series) == 1:
        footer, series = Text.assemble(footer, "  ", sparkline(series[0][1], room)), ()
    console.print(footer)
    for name, values in series:
        label = plain(" ".join(name.split()), "dim")
        label.truncate(_NAME_WIDTH, overflow="ellipsis")
        console.print(Text.assemble(sparkline(values, room), "  ", label))
