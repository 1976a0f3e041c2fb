"""Saying which period a saved query covered."""

import re
from datetime import date

from sqlglot import exp

from nlsql.language.periods import PLACEHOLDER, fill_dates

_DATE = re.compile(rf"{PLACEHOLDER.pattern}(?:-\d\d)*|(?<![\d.])(?:19|20)\d\d-\d\d(?:-\d\d)?(?!\d)")
_CLOCK = re.compile(r"\b(?:now|current_date|current_timestamp|curdate|today|getdate)\b", re.I)
_OPERATOR = re.compile(r"(>=|<=|>|<|=|\bBETWEEN|\bAND)\s*(?:\w+\s*\(?\s*)?'?\Z", re.IGNORECASE)
_WORDS = {
    ">=": "from ",
    "BETWEEN": "from ",
    ">": "after ",
    "<": "before ",
    "<=": "to ",
    "AND": "to ",
}


def describe_period(sql: str, today: date) -> str | None:
    bounds = [
        _word_before(sql, match.start()) + fill_dates(match[0], today)
        for match in _DATE.finditer(sql)
    ]
    if bounds:
        listed = ", ".join(bounds).replace(", before", " to before").replace(", to", " to")
        return f"Period: {listed}"
    return "Period: counted from the database's own clock" if _CLOCK.search(sql) else None


def describe_shifted_period(statement: exp.Expr) -> str | None:
    """Name the dates alone if the query computes with any, since they are then not its bounds."""
    dates = [own for own in statement.find_all(exp.Literal, bfs=False) if _DATE.match(own.name)]
    if not any(map(_is_shifted, dates)):
        return None
    return (
        f"Period: computed by the query from {', '.join(dict.fromkeys(own.name for own in dates))}"
    )


def _is_shifted(operand: exp.Expr) -> bool:
    while not isinstance(operand.parent, exp.Predicate | exp.Query | None):
        operand = operand.parent
    has_an_offset = len(list(operand.find_all(exp.Literal))) > 1
    return has_an_offset or bool(operand.find(exp.DateTrunc, exp.TimestampTrunc, exp.LastDay))


def _word_before(sql: str, place: int) -> str:
    match = _OPERATOR.search(sql[max(0, place - 40) : place])
    return _WORDS.get(match[1].upper(), "") if match else ""
