"""Telling from its SQL that a query gives one figure for two periods."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from sqlglot import exp

from nlsql.core.results import Result
from nlsql.sql.parse import parse

_DATE = re.compile(r"'(\d{4}(?:-\d\d){0,2})[^']*'")
_MAX_RATIO = 1.2
"""Of two lengths. A long month is 1.11 times a short one."""


@dataclass(frozen=True, order=True)
class Side:
    dates: Sequence[str]
    column: int

    @property
    def days(self) -> int | None:
        try:
            start, end = map(date.fromisoformat, self.dates)
        except ValueError:
            return None
        return (end - start).days


def periods_compared(result: Result) -> list[Side]:
    """Return the earlier side and the later, if the columns differ in nothing but their dates."""
    # SHOW and its like are given no dialect.
    if not (result.query and result.query.dialect):
        return []
    if result.rows.count != 1 or len(result.rows.columns) != 2:
        return []
    _, statement = parse(result.query.sql, result.query.dialect)
    if not isinstance(statement, exp.Select) or len(statement.selects) != 2:
        return []
    texts = [part.unalias().sql() for part in statement.selects]
    sides = sorted(Side(_DATE.findall(text), column) for column, text in enumerate(texts))
    is_one_figure = len({_DATE.sub("?", text) for text in texts}) == 1
    return sides if is_one_figure and sides[0].dates != sides[1].dates else []


def are_unequal(sides: Sequence[Side]) -> bool:
    """Whether one period is much longer than the other, as a year is than a month."""
    lengths = [side.days for side in sides if side.days is not None]
    return len(lengths) == 2 and max(lengths) > _MAX_RATIO * min(lengths)
