"""Ending a run with the title that the model gave its query."""

from dataclasses import replace

from nlsql.agent.answer import rows_of
from nlsql.agent.state import RunContext
from nlsql.core.results import Result
from nlsql.events import Answer, resting_on
from nlsql.grounding.citations import fill_citations


def titled_answer(title: str, result: Result, run: RunContext) -> Answer:
    """Set a single value beside the title, or else the rows below it."""
    if result.rows.count == 1 and len(result.rows.columns) == 1:
        filled = fill_citations(f"{{{result.id}}}", run.workspace.results, run.workspace.locale)
        if filled.cells:
            unfilled = f"{title}: {{{result.id}}}" if filled.has_hidden else None
            return replace(resting_on(filled.cells, f"{title}: {filled.text}"), unfilled=unfilled)
    return replace(rows_of(result), text=title)
