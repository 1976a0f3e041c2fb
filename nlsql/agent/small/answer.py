"""Wording a small model's rows in code. Its own sentences get directions and percentages wrong."""

import re
from dataclasses import replace

from sqlglot import exp

from nlsql.agent.answer import rows_of
from nlsql.agent.title import headed, titled_answer
from nlsql.core.results import Cell, Result
from nlsql.events import Answer, resting_on
from nlsql.grounding import ground
from nlsql.grounding.facts import Facts
from nlsql.language.vocabulary import change_sentence, language_of
from nlsql.sql.parse import parse

_DATE = re.compile(r"'(\d{4}(?:-\d\d){0,2})[^']*'")
_WITHOUT_DIRECTION = "{earlier} → {later} ({change})"


def worded(title: str, result: Result, facts: Facts) -> Answer:
    """Use the title if it may be used, and otherwise give the value or the rows alone."""
    answer = titled_answer(title, result, facts)
    heading = answer.text if isinstance(answer, Answer) else None
    for sentence in _changes(result, facts):
        change = ground("\n".join(filter(None, [heading, sentence])), facts)
        if change.cells and not change.problems:
            return replace(resting_on(change.cells, change.text), unfilled=change.unfilled)
    if not isinstance(answer, Answer):
        answer = headed("", result, facts)
    return answer if isinstance(answer, Answer) else rows_of(result)


def _changes(result: Result, facts: Facts) -> list[str]:
    """Return the ways to cite a change between two periods, the best first."""
    if not (sides := _periods_compared(result, facts)):
        return []
    earlier, later = (cell.reference for cell in sides)
    citations = {
        "earlier": f"{{{earlier}}}",
        "later": f"{{{later}}}",
        "difference": f"{{abs({later} - {earlier})}}",
        "share": f"{{abs({later} / {earlier} - 1):percent}}",
        "change": f"{{{later} / {earlier} - 1:percent}}",
    }
    start, end = (cell.number for cell in sides)
    # A share of nothing or of a loss means nothing.
    if start is None or end is None or start <= 0:
        return []
    forms = [_WITHOUT_DIRECTION]
    # The text goes to the model with the next question, so it must not tell of hidden cells.
    if start != end and not any(cell.is_hidden for cell in sides):
        forms.insert(0, change_sentence(language_of(facts.question), has_risen=end > start))
    return [form.format(**citations) for form in forms]


def _periods_compared(result: Result, facts: Facts) -> list[Cell]:
    """Return the earlier and the later cell, if the query is one figure for two sets of dates."""
    assert result.query
    if result.rows.count != 1 or len(result.rows.columns) != 2:
        return []
    _, statement = parse(result.query.sql, facts.schemas[result.query.database].dialect)
    if not isinstance(statement, exp.Select) or len(statement.selects) != 2:
        return []
    texts = [part.unalias().sql() for part in statement.selects]
    first, second = (_DATE.findall(text) for text in texts)
    if first == second or len({_DATE.sub("?", text) for text in texts}) > 1:
        return []
    return [Cell(result, 0, column) for column in ((0, 1) if first < second else (1, 0))]
