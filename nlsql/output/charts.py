"""Bars and sparklines, for rows that are shaped like a ranking or a time series."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from rich.bar import Bar
from rich.text import Text

from nlsql.core.results import Rows, is_label_name
from nlsql.language.numbers import as_decimal

_TIME = re.compile(r"(?:19|20)\d\d(?:$|[-/ ]?[QW]?\d)")
_LEVELS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Chart:
    name: str
    values: Sequence[Decimal | None]
    is_over_time: bool

    def bars(self, count: int, width: int) -> list[Bar]:
        """Draw a bar for each of the first `count` rows, from a zero that they share."""
        numbers = [float(value or 0) for value in self.values[:count]]
        low, high = min(0, *numbers), max(0, *numbers)
        # Zero falls between two characters, so that the bars on both sides start level.
        scale = (width - 1 if low and high else width) / (high - low or 1)
        zero = math.ceil(-low * scale)
        return [
            Bar(
                width,
                zero + min(0, number) * scale,
                zero + max(0, number) * scale,
                width=width,
                color="red" if number < 0 else "cyan",
            )
            for number in numbers
        ]

    def sparkline(self, width: int) -> Text:
        """Draw every row, averaging where there are more than fit. A NULL is a blank."""
        size = math.ceil(len(self.values) / width)
        groups = [
            [value for value in self.values[start : start + size] if value is not None]
            for start in range(0, len(self.values), size)
        ]
        means = [sum(group) / Decimal(len(group)) if group else None for group in groups]
        known = [mean for mean in means if mean is not None]
        low, span = min(known), max(known) - min(known) or 1
        levels = (
            " " if mean is None else _LEVELS[round((mean - low) / span * 7)] for mean in means
        )
        return Text("".join(levels), "cyan")


def find_chart(rows: Rows, *, insist: bool = False) -> Chart | None:
    """Chart a ranking or a time series. `insist` charts the last measure of any rows."""
    if len(rows.values) < 2:
        return None
    columns = list(zip(*rows.values, strict=True))
    measures = [
        (name, [as_decimal(value) for value in column])
        for index, (name, column) in enumerate(zip(rows.columns, columns, strict=True))
        if (index or len(columns) == 1) and _is_numeric(column) and not is_label_name(name)
    ]
    times = [str(value) for value in columns[0]]
    is_over_time = all(map(_TIME.match, times)) and _is_sorted(times) and len(set(times)) > 1
    if measures and len(columns) > 1 and is_over_time and len(set(times)) == len(times):
        return Chart(*measures[-1], is_over_time=True)
    for name, values in reversed(measures):
        known = [value for value in values if value is not None]
        if insist or (1 < len(columns) <= 4 and _is_sorted(known) and len(set(known)) > 1):
            return Chart(name, values, is_over_time=False)
    return None


def _is_numeric(column: Sequence[object]) -> bool:
    present = [value for value in column if value is not None]
    return bool(present) and all(as_decimal(value) is not None for value in present)


def _is_sorted(values: list[str] | list[Decimal]) -> bool:
    return values in (sorted(values), sorted(values, reverse=True))
