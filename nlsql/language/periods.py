"""The calendar: periods that count from today, and placeholders such as {{start of month -1}}."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import date, timedelta

_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
PLACEHOLDER = re.compile(
    r"\{\{(?P<form>start of|end of|name of|same day of) "
    r"(?P<unit>day|week|month|quarter|year) (?P<offset>[-+]\d{1,4})\}\}"
)
"""A moving date in its standard spelling."""
_ANY_SPELLING = re.compile(
    r"(?:today|(?P<form>(?:start|end|name|same day) of) (?:the )?"
    r"(?P<unit>day|week|month|quarter|year)s?) ?(?P<offset>[-+]? ?[0-9]{1,4})?"
)


@dataclass(frozen=True)
class Period:
    name: str
    start: date
    moving: tuple[str, str]
    """The placeholders for its first day, and for the first day after it."""


def usual_periods(today: date) -> list[Period]:
    def period(name: str, unit: str, offset: int, length: int = 1) -> Period:
        first, last = (str(MovingDate("start of", unit, own)) for own in (offset, offset + length))
        return Period(name, _start(unit, offset, today), (first, last))

    return [
        period("last month", "month", -1),
        period("the month before last", "month", -2),
        period("last 30 days", "day", -29, 30),
        period("last quarter", "quarter", -1),
        period("this year", "year", 0),
    ]


@dataclass(frozen=True)
class MovingDate:
    form: str
    unit: str
    offset: int

    def __str__(self) -> str:
        return f"{{{{{self.form} {self.unit} {self.offset:+}}}}}"

    @property
    def is_year(self) -> bool:
        return (self.form, self.unit) == ("name of", "year")

    def on(self, today: date) -> str:
        start = _start(self.unit, self.offset, today)
        if self.form == "name of":
            return f"{start:%Y}" if self.unit == "year" else f"{start:%Y-%m}"
        if self.form == "end of":
            return str(_start(self.unit, self.offset + 1, today) - timedelta(days=1))
        if self.form == "start of":
            return str(start)
        if self.unit not in _MONTHS_IN:
            return str(start + (today - _start(self.unit, 0, today)))
        month = _start("month", self.offset * _MONTHS_IN[self.unit], today)
        return str(month.replace(day=min(today.day, monthrange(month.year, month.month)[1])))


def read_moving_date(name: str) -> MovingDate | None:
    """Read what stands between a placeholder's braces, however it is spaced."""
    words = name.lower().replace("_", " ").replace("−", "-").split()
    if not (match := _ANY_SPELLING.fullmatch(" ".join(words))):
        return None
    offset = int((match["offset"] or "0").replace(" ", ""))
    return MovingDate(match["form"] or "start of", match["unit"] or "day", offset)


def respell_dates(text: str) -> str:
    """Give each moving date its standard spelling."""
    return re.sub(
        r"\{\{([^{}]*)\}\}", lambda match: str(read_moving_date(match[1]) or match[0]), text
    )


def fill_dates(text: str, today: date) -> str:
    """Fill in the moving dates that have the standard spelling, wherever they stand."""
    return PLACEHOLDER.sub(
        lambda match: MovingDate(match["form"], match["unit"], int(match["offset"])).on(today), text
    )


def _start(unit: str, offset: int, today: date) -> date:
    if unit == "day":
        return today + timedelta(days=offset)
    if unit == "week":
        return today + timedelta(weeks=offset, days=-today.weekday())
    length = _MONTHS_IN[unit]
    year, month = divmod(((today.year * 12 + today.month - 1) // length + offset) * length, 12)
    return date(year, month + 1, 1)
