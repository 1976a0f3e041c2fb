"""The text format: the answer, its rows and its SQL."""

from rich.console import Console
from rich.text import Text

from nlsql.events import Answer
from nlsql.render.terminal import draw, highlighted_sql, plain, rows_table
from nlsql.results import count_rows

_ROWS = 50


def write_text(answer: Answer, console: Console, *, with_sql: bool) -> None:
    rows = answer.rows
    if answer.text:
        # The terminal wraps these itself, so that they are copied without added line breaks.
        console.print(plain(answer.text, "bold"), soft_wrap=True)
    if rows.columns:
        if answer.text:
            console.print()
        draw(console, rows_table(rows.columns, rows.values[:_ROWS], console.width))
        shown = min(_ROWS, len(rows.values))
        cut = f"the first {shown} of " if rows.truncated or shown < len(rows.values) else ""
        console.print(Text(f"({cut}{count_rows(rows)})", "dim"))
    for result in answer.basis:
        if result.query and with_sql:
            console.print()
            console.print(highlighted_sql(result.query.sql), soft_wrap=True)
