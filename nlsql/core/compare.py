"""Whether two results hold the same rows."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice

_Grid = Sequence[Sequence[object]]
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-6, 1e-9
_MAX_ARRANGEMENTS = 1000
_MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d)T00:00:00$")


def same_rows(one: _Grid, other: _Grid, *, is_ordered: bool) -> bool:
    """The order of columns is free, duplicates count, and numbers may differ by a millionth."""
    if len(one) != len(other) or not one:
        return len(one) == len(other)
    left, right = (
        list(zip(*(map(_plain, row) for row in rows), strict=True)) for rows in (one, other)
    )
    if len(left) != len(right):
        return False

    def rows_of(columns: Sequence[Sequence[object]]) -> list[tuple[object, ...]]:
        rows = list(zip(*columns, strict=True))
        return rows if is_ordered else sorted(rows, key=lambda row: list(map(_sort_key, row)))

    def are_equal(ours: Sequence[Sequence[object]], theirs: Sequence[Sequence[object]]) -> bool:
        pairs = zip(rows_of(ours), rows_of(theirs), strict=True)
        return all(all(map(_is_close, first, second)) for first, second in pairs)

    choices = [
        [index for index, candidate in enumerate(right) if are_equal([column], [candidate])]
        for column in left
    ]
    arrangements = islice(_arrangements(choices, ()), _MAX_ARRANGEMENTS)
    return all(choices) and any(
        are_equal(left, [right[index] for index in order]) for order in arrangements
    )


def _arrangements(
    choices: Sequence[Sequence[int]], taken: tuple[int, ...]
) -> Iterator[tuple[int, ...]]:
    if len(taken) == len(choices):
        yield taken
        return
    for index in choices[len(taken)]:
        if index not in taken:
            yield from _arrangements(choices, (*taken, index))


def _plain(value: object) -> object:
    if isinstance(value, int | float | Decimal):
        # Two identifiers may differ by less than a millionth.
        if math.isfinite(value) and value == int(value):
            return int(value)
        return "NaN" if math.isnan(value) else float(value)
    return _MIDNIGHT.sub("", value) if isinstance(value, str) else value


def _sort_key(value: object) -> tuple[int, float, str]:
    if isinstance(value, int | float):
        return 0, value if isinstance(value, int) else float(f"{value:.7g}"), ""
    return 1, 0, repr(value)


def _is_close(one: object, other: object) -> bool:
    if (
        isinstance(one, int | float)
        and isinstance(other, int | float)
        and float in (type(one), type(other))
    ):
        return math.isclose(one, other, rel_tol=_RELATIVE_TOLERANCE, abs_tol=_ABSOLUTE_TOLERANCE)
    return one == other
