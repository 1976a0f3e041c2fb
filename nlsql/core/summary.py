"""What is true of a whole column, for a result that is too long to show."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from math import fsum, isfinite
from typing import Any

from nlsql.language.numbers import as_decimal

_MAX_CATEGORIES = 8


@dataclass(frozen=True)
class Summary:
    total: Decimal | None = None
    count: int = 0
    """Of the numbers in the total."""
    extremes: tuple[int, ...] = ()
    """The rows of the lowest number and of the highest."""
    categories: Mapping[int, int] = field(default_factory=dict)
    """For a column of few values, the first row of each value and how many rows have it."""


def summarise(column: Sequence[Any]) -> Summary:
    kinds = set(map(type, column)) - {type(None)}
    if kinds and kinds <= {int, float, Decimal}:
        numbers = [value for value in column if value is not None and isfinite(value)]
        total = as_decimal(fsum(numbers) if float in kinds else sum(numbers))
        ends = (column.index(min(numbers)), column.index(max(numbers))) if numbers else ()
        return Summary(total, len(numbers), ends)
    if kinds <= {str, bool} and len(counts := Counter(column)) <= _MAX_CATEGORIES:
        return Summary(categories={column.index(value): count for value, count in counts.items()})
    return Summary()
