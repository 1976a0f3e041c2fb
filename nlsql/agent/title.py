"""Ending a run with the title that the model gave its query, before it saw any row."""

from dataclasses import replace

from nlsql.agent.answer import rows_of
from nlsql.core.results import Result
from nlsql.events import Answer
from nlsql.grounding import ground
from nlsql.grounding.facts import Facts
from nlsql.grounding.titles import objections_to


def titled_answer(title: str, result: Result, facts: Facts) -> Answer | list[str]:
    """Set a single value beside the title, or else the rows below it. Or say why not."""
    if result.rows.is_blank:
        return [f"{result.id} has no {'values' if result.rows.values else 'rows'}."]
    if result.rows.losses:
        return [f"{result.id} is incomplete."]
    if not (title := " ".join(title.split()).rstrip(":：.。")):
        return ["The title is empty."]
    if objections := objections_to(title, result, facts):
        return objections
    return headed(title, result, facts)


def headed(title: str, result: Result, facts: Facts) -> Answer | list[str]:
    """The title has been checked, or is empty."""
    rows = replace(rows_of(result), text=title or None)
    if result.rows.count != 1 or len(result.rows.columns) != 1 or result.typed_columns():
        return rows
    grounded = ground(": ".join(filter(None, [title, f"{{{result.id}}}"])), facts)
    if grounded.problems:
        return list(grounded.problems)
    if not grounded.cells:
        return rows
    return grounded.answer
