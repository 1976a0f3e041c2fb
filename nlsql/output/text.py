"""The text format: the answer, its rows and its SQL."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from nlsql.core.results import BREACHES, Result, Rows, count_rows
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
    # A result that was only read as a table is a step on the way, and may be long.
    steps = {table.id for result in answer.basis for table in result.tables}
    steps -= {cell.result.id for cell in answer.cited}
    shown = [result.id for result in answer.basis if result.id not in steps]
    shows_each_query = bool(answer.text and finished.question and len(shown) > 1)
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
        if shows_each_query and result.id in shown:
            console.print()
            _write_charted(result.rows, console, max_rows)
        if result.query:
            console.print()
            write_sql(labelled_sql(result, answer.basis), console)


def labelled_sql(result: Result, basis: Sequence[Result]) -> str:
    """Return a query's SQL, under its id and database if some query reads a result by its id."""
    assert result.query
    is_needed = any(own.tables for own in basis)
    return f"-- {result.id}, in {result.query.database}\n" * is_needed + result.query.sql


def _write_charted(rows: Rows, console: Console, max_rows: int) -> None:
    write_rows(rows, find_chart(rows) if console.is_terminal else None, console, max_rows)


def knowledge_line(references: Sequence[Reference]) -> str:
    followed = [_named(own) for own in references if own.kind in BREACHES]
    used = [_named(own) for own in references if own.kind not in BREACHES]
    parts = {"The SQL follows": followed, "Using": used}
    return " ".join(f"{verb} {', '.join(names)}." for verb, names in parts.items() if names)


def _named(reference: Reference) -> str:
    if reference.kind == "document":
        return reference.name
    values = " and ".join(f"{name} = {value}" for name, value in reference.parameters)
    return f"the {reference.kind} “{reference.name}”" + f" with {values}" * bool(values)


def write_rows(rows: Rows, chart: Chart | None, console: Console, max_rows: int) -> None:
    shown = rows.values[:max_rows]
    draw(console, rows_table(rows.columns, shown, console.width, chart.bars if chart else None))
    cut = f"the first {len(shown):,} of " if rows.count != len(shown) else ""
    footer = Text(f"({cut}{count_rows(rows)})", "dim")
    if chart and chart.is_over_time and not rows.truncated:
        room = min(_SPARKLINE_WIDTH, max(8, console.width - len(footer) - 2))
        footer = Text.assemble(footer, "  ", chart.sparkline(room))
    console.print(footer)
