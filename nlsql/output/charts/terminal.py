"""A chart in characters: a bar beside each row, and a sparkline for a series over time."""

import math
from collections.abc import Sequence
from decimal import Decimal

from rich.bar import Bar
from rich.text import Text

from nlsql.core.results import Row
from nlsql.language.numbers import as_decimal
from nlsql.output.charts.choice import Chart

_LEVELS = "▁▂▃▄▅▆▇█"


def bars(chart: Chart, rows: Sequence[Row], width: int) -> list[Bar]:
    """Draw each row's main measure, from a zero that they share."""
    numbers = [float(as_decimal(row[chart.measures[0]]) or 0) for row in rows]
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


def sparkline(values: Sequence[Decimal | None], width: int) -> Text:
    """Draw every value, averaging where there are more than fit. A NULL is a blank."""
    size = math.ceil(len(values) / width)
    groups = [
        [value for value in values[start : start + size] if value is not None]
        for start in range(0, len(values), size)
    ]
    means = [sum(group) / Decimal(len(group)) if group else None for group in groups]
    known = [mean for mean in means if mean is not None] or [Decimal(0)]
    low, span = min(known), max(known) - min(known) or 1
    levels = (" " if mean is None else _LEVELS[round((mean - low) / span * 7)] for mean in means)
    return Text("".join(levels), "cyan")
