"""A follow-up that changes what is asked cannot be answered with an earlier result."""

import re
from collections.abc import Sequence

from nlsql.core.results import Cell, cell_text
from nlsql.grounding.facts import Facts

_NEW_SUBJECT = re.compile(
    r"(?i:\b(?:only|just|about|excluding|except|without)|^and)"
    r"(?i: (?:for|in|from|on|with|the))* (?P<narrowed>\w+)|"
    r"(?<=[\w,] )(?P<name>[A-Z]\w+|(?:19|20)\d\d)|"
    r"(?P<period>(?i:\b(?:last|this|next) (?:week|month|quarter|year)\b))"
)
_NEW_SUBJECT_IN_CHINESE = re.compile(r"^[只那]|呢[？?]?$")
_NO_SUBJECT = {"that", "it", "those", "them", "what", "which", "who", "how", "again", "is", "was"}


def needs_a_new_query(cells: Sequence[Cell], facts: Facts) -> bool:
    """Whether the question names something that the cited results were not about."""
    if not cells or facts.results.new():
        return False
    cited = {cell.result.id: cell.result for cell in cells}.values()
    queries = {query.id: query for result in cited for query in result.queries()}
    values = [
        cell_text(cell.value) for result in queries.values() for cell in result.previewed_cells()
    ]
    if _NEW_SUBJECT_IN_CHINESE.search(facts.question):
        return not any(value in facts.question for value in values)
    asked = [
        exchange.question or ""
        for exchange in facts.history.exchanges
        if any(result.id in queries for result in exchange.results)
    ]
    sql = [result.query.sql for result in queries.values() if result.query]
    known = " ".join([*values, *asked, *sql]).casefold()
    subjects = {
        match[match.lastgroup or 0].casefold() for match in _NEW_SUBJECT.finditer(facts.question)
    }
    return any(subject not in known for subject in subjects - _NO_SUBJECT)
