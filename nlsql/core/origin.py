"""Where a value came from: the data, or a constant that the model wrote.

SQL and the calculator share these rules, so neither can pass a constant off as a finding.
"""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

Scale = Literal["unknown", "count", "fraction", "percent"]
Operation = Literal["+", "-", "*", "/", "other"]

# These count and flag things (`THEN 1 ELSE 0`, `coalesce(x, 0)`); they assume nothing.
NEUTRAL = frozenset({Decimal(0), Decimal(1)})
HUNDRED = Decimal(100)
# Of the calendar, the clock, the metric system and memory. They are facts, and not assumptions.
UNIT_FACTORS = frozenset(
    map(Decimal, "7 12 24 52 60 100 365 365.25 1000 1024 1440 3600 86400".split())
) | set(map(Decimal, (60_000, 3_600_000, 86_400_000, 10**4, 10**6, 10**8, 10**9, 2**20, 2**30)))
_FOLD = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


@dataclass(frozen=True)
class Origin:
    from_data: bool
    typed: frozenset[Decimal] = frozenset()
    """Constants, without their sign, that can come out unchanged."""
    assumed: frozenset[Decimal] = frozenset()
    """Constants that scale or shift the data."""
    scale: Scale = "unknown"
    conversions: frozenset[Decimal] = frozenset()
    """Those of the assumed constants that only change a unit, as 12 does from months to years."""

    def vouches_for(self, numbers: Iterable[Decimal]) -> bool:
        return self.from_data and not any(number.copy_abs() in self.typed for number in numbers)


DATA = Origin(from_data=True)


def constant(*values: Decimal) -> Origin:
    return Origin(from_data=False, typed=frozenset(value.copy_abs() for value in values))


def either(origins: Iterable[Origin], *, chosen_by_data: bool = False) -> Origin:
    """The origin of a value that is one of several, as in CASE, coalesce or UNION."""
    options = list(origins)
    from_data = chosen_by_data or any(option.from_data for option in options)
    typed = frozenset(value for option in options for value in option.typed)
    scales = {option.scale for option in options if option.from_data}
    return Origin(
        from_data,
        typed=typed - NEUTRAL if from_data else typed,
        assumed=frozenset(value for option in options for value in option.assumed),
        scale=scales.pop() if len(scales) == 1 else "unknown",
        conversions=frozenset(value for option in options for value in option.conversions),
    )


def arithmetic(operation: Operation, left: Origin, right: Origin) -> Origin:
    if not (left.from_data or right.from_data):
        return _fold(operation, left, right)
    if operation == "*" and constant(Decimal(0)) in (left, right):
        return constant(Decimal(0))
    scale = _scale(operation, left, right)
    constants = (left.typed | right.typed) - NEUTRAL
    written = frozenset().union(*(side.typed for side in (left, right) if not side.from_data))
    factors = UNIT_FACTORS if operation in ("*", "/") else frozenset()
    if scale == "percent":
        constants -= {HUNDRED}
    return Origin(
        from_data=True,
        # `x - x + 42` reads data and still gives 42. A divisor cannot come out that way.
        typed=constants - right.typed if operation == "/" else constants,
        assumed=left.assumed | right.assumed | constants,
        scale=scale,
        conversions=(left.conversions | right.conversions) - written | (written & factors),
    )


def _fold(operation: Operation, left: Origin, right: Origin) -> Origin:
    if operation in _FOLD and len(left.typed) == len(right.typed) == 1:
        try:
            return constant(_FOLD[operation](*left.typed, *right.typed))
        except ArithmeticError:
            return constant()
    return constant(*left.typed, *right.typed)


def _scale(operation: Operation, left: Origin, right: Origin) -> Scale:
    scales = {side.scale for side in (left, right) if side.from_data}
    if operation == "*" and constant(HUNDRED) in (left, right):
        return "percent"
    if operation == "/" and right.from_data:
        return "percent" if left.scale == "percent" else "fraction"
    keeps_scale = operation in ("+", "-") or constant(Decimal(1)) in (left, right)
    return scales.pop() if keeps_scale and len(scales) == 1 else "unknown"
