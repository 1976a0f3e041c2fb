"""A column's numbers as a report shows them: grouped, and all with the same decimals."""

import re
from collections.abc import Sequence
from decimal import Decimal

from nlsql.core.results import cell_text, is_label_name
from nlsql.language.numbers import as_decimal, decimals_of, format_number, useful_decimals

_MAX_STORED_DECIMALS = 7
_MAX_DECIMALS = 6
_MAX_DIGITS = 30


class Column:
    def __init__(self, name: str, values: Sequence[object], locale: str = "en_US") -> None:
        numbers = [number for number in map(as_decimal, values) if number is not None]
        self.is_numeric, self._locale = bool(numbers), locale
        stored = max(map(decimals_of, numbers), default=0)
        self.is_label = not stored and (is_label_name(name) or _are_years(name, numbers))
        self.decimals = stored
        if stored > _MAX_STORED_DECIMALS:
            # An average or a ratio, whose digits go on for ever.
            self.decimals = min(_MAX_DECIMALS, max(2, *map(useful_decimals, numbers)))

    def text(self, value: object) -> str:
        number = as_decimal(value)
        if number is None or self.is_label or abs(number.adjusted()) >= _MAX_DIGITS:
            return re.sub(r"(?<=^\d{4}-\d\d-\d\d)T(?=\d\d:\d\d)", " ", cell_text(value))
        decimals = useful_decimals(number) if self.would_hide(number) else self.decimals
        return format_number(number, self._locale, decimals=decimals)

    def rounds(self, value: object) -> bool:
        return decimals_of(as_decimal(value) or Decimal(0)) > self.decimals

    def would_hide(self, value: object) -> bool:
        """Whether the column's decimals would show it as zero."""
        number = as_decimal(value)
        return bool(number and number.adjusted() < -self.decimals)


def _are_years(name: str, numbers: Sequence[Decimal]) -> bool:
    is_named = re.search(r"(?i)y(?:ea)?r|^fy?$|^y$", name)
    return bool(is_named) and all(1000 <= own <= 2999 for own in numbers)
