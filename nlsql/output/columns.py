"""A column's numbers as a report shows them: grouped, and all with the same decimals."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import TypeVar

from nlsql.core.results import cell_text, is_label_name
from nlsql.language.numbers import as_decimal, decimals_of, format_number, rounded, useful_decimals

_STORED_DIGITS = 10
_ENDLESS_DECIMALS = 4
_MAX_DECIMALS = 6
_MAX_DIGITS = 30
_FLOAT_ERROR = Decimal("1e-12")
_DEGREES = re.compile(r"(?i)(?<![a-z])(?:lat|lon|lng|latitude|longitude)(?![a-z])")
_MIDNIGHT = re.compile(r"\d{4}-\d\d-\d\dT00:00:00")
_Value = TypeVar("_Value")


class Column:
    def __init__(self, name: str, values: Sequence[object], locale: str = "en_US") -> None:
        numbers = [number for number in map(as_decimal, values) if number is not None]
        self.is_numeric, self._locale = bool(numbers), locale
        # One tiny number would give all the others its decimals.
        usual = [own for own in numbers if not 0 < abs(own) < _FLOAT_ERROR] or numbers
        stored = max(map(decimals_of, usual), default=0)
        self.is_label = (
            not stored and usual == numbers and (is_label_name(name) or _are_years(name, numbers))
        )
        self._are_days = without_midnights(values) is not values
        self.decimals = stored
        self._noise = Decimal(0)
        """Beside short numbers, one with endless digits below this is a sum that should be 0."""
        if endless := [abs(own) for own in numbers if _is_endless(own)]:
            limit = max(map(abs, numbers)) * _FLOAT_ERROR
            if max(endless) < min(limit, _FLOAT_ERROR):
                self._noise = limit
            least = _MAX_DECIMALS if _DEGREES.search(name) else 2
            # A number too small for the column gets decimals of its own.
            shown = (own for own in numbers if own.adjusted() >= -_MAX_DECIMALS)
            self.decimals = min(_MAX_DECIMALS, max([least, *map(useful_decimals, shown)]))

    def text(self, value: object) -> str:
        number = as_decimal(value)
        if self._are_days:
            (value,) = without_midnights([value])
        if number is None or self.is_label or abs(number.adjusted()) >= _MAX_DIGITS:
            return re.sub(r"(?<=^\d{4}-\d\d-\d\d)T(?=\d\d:\d\d)", " ", cell_text(value))
        decimals = useful_decimals(number) if self.would_hide(number) else self.decimals
        return format_number(number, self._locale, decimals=decimals)

    def rounds(self, value: object) -> bool:
        return decimals_of(as_decimal(value) or Decimal(0)) > self.decimals

    def would_hide(self, value: object) -> bool:
        """Whether the column's decimals would show it as zero."""
        number = as_decimal(value)
        return bool(number and abs(number) > self._noise and number.adjusted() < -self.decimals)


def shortened(value: object) -> object:
    """Round a float whose digits go on for ever, such as an average. Exact numbers are kept."""
    number = as_decimal(value) if isinstance(value, float) else None
    if number is None or not _is_endless(number):
        return value
    return rounded(number, max(_ENDLESS_DECIMALS, useful_decimals(number)))


def without_midnights(values: Sequence[_Value]) -> Sequence[_Value | str]:
    """Give dates for times that are all at midnight, as those from `date_trunc` are."""
    if all(own is None or (isinstance(own, str) and _MIDNIGHT.fullmatch(own)) for own in values):
        return [own[:10] if isinstance(own, str) else own for own in values]
    return values


def _is_endless(number: Decimal) -> bool:
    return decimals_of(number) > _MAX_DECIMALS and len(number.as_tuple().digits) > _STORED_DIGITS


def _are_years(name: str, numbers: Sequence[Decimal]) -> bool:
    is_named = re.search(r"(?i)y(?:ea)?r|^fy?$|^y$", name)
    return bool(is_named) and all(1000 <= own <= 2999 for own in numbers)
