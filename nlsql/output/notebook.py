"""An answer as a piece of HTML, for a notebook. Text from the data or the model stays text."""

from html import escape

from nlsql.core.results import Rows, cell_text, count_rows
from nlsql.events import Answer
from nlsql.language.numbers import as_decimal
from nlsql.output.console import plain
from nlsql.output.text import knowledge_line, labelled_sql

_ROWS, _CELL_CHARACTERS = 50, 300


def answer_html(answer: Answer) -> str:
    remarks = [
        *(f"Warning: {own.message}" for own in answer.warnings),
        answer.error and f"Error: {answer.error}",
        knowledge_line(answer.knowledge),
    ]
    sql = "\n\n".join(labelled_sql(own, answer.basis) for own in answer.basis if own.query)
    parts = [
        answer.text and f'<p style="white-space:pre-wrap"><b>{_text(answer.text)}</b></p>',
        *(f"<p>{_text(own)}</p>" for own in remarks if own),
        _table(answer.rows) if answer.rows.columns else "",
        sql and f"<details><summary>SQL</summary><pre>{_text(sql)}</pre></details>",
    ]
    # Without these classes, Jupyter would set what lies between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(filter(None, parts))}</div>'


def _table(rows: Rows) -> str:
    shown = rows.values[:_ROWS]
    head = "".join(f"<th>{_text(name)}</th>" for name in rows.columns)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in shown)
    cut = f"The first {len(shown):,} of " if rows.count != len(shown) else ""
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f"{table}<p><small>{cut}{count_rows(rows)}</small></p>"


def _cell(value: object) -> str:
    text = cell_text(value)
    text = f"{text[:_CELL_CHARACTERS]}… [cut]" if len(text) > _CELL_CHARACTERS else text
    side = "left" if as_decimal(value) is None else "right"
    return f'<td style="text-align:{side}">{_text(text)}</td>'


def _text(text: str) -> str:
    return escape(plain(text).plain)
