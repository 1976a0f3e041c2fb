"""The calendar: periods that count from today, and placeholders such as {{start of month -1}}."""

import re
from calendar import monthrange
from dataclasses import dataclass, replace
from datetime import date, timedelta

_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
PLACEHOLDER = re.compile(
    r"\{\{(?P<form>start of|end of|name of|same day of) "
    r"(?P<unit>day|week|month|quarter|year) (?P<offset>[-+]\d{1,4})\}\}"
)


@dataclass(frozen=True)
class Period:
    name: str
    start: date
    end: date
    """The first day after the period, so that timestamps on its last day are inside."""


def calendar_period(unit: str, offset: int, today: date) -> Period:
    """The week, month, quarter or year that is `offset` of them from today's."""
    start = _start(unit, offset, today)
    names = {
        "week": f"the week of {start}",
        "month": f"{start:%Y-%m}",
        "quarter": f"{start.year} Q{start.month // 3 + 1}",
        "year": str(start.year),
    }
    return Period(names[unit], start, _start(unit, offset + 1, today))


def usual_periods(today: date) -> list[Period]:
    def named(name: str, unit: str, offset: int) -> Period:
        return replace(calendar_period(unit, offset, today), name=name)

    return [
        named("last month", "month", -1),
        named("the month before last", "month", -2),
        named("this month", "month", 0),
        named("last week", "week", -1),
        Period("last 30 days", today - timedelta(days=29), today + timedelta(days=1)),
        named("this quarter", "quarter", 0),
        named("last quarter", "quarter", -1),
        named("this year", "year", 0),
        named("last year", "year", -1),
    ]


@dataclass(frozen=True)
class MovingDate:
    form: str
    unit: str
    offset: int

    def __str__(self) -> str:
        return f"{{{{{self.form} {self.unit} {self.offset:+}}}}}"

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


def fill_dates(sql: str, today: date) -> str:
    return PLACEHOLDER.sub(
        lambda match: MovingDate(match["form"], match["unit"], int(match["offset"])).on(today), sql
    )


def readings(written: str, unit: str, form: str, today: date) -> list[MovingDate]:
    """The moving dates in this unit and form that come to `written` today."""
    try:
        day = date.fromisoformat(f"{written}-01-01"[:10])
    except ValueError:
        return []
    if unit in _MONTHS_IN:
        months = (day.year - today.year) * 12 + day.month - today.month
        near = months // _MONTHS_IN[unit]
    else:
        near = (day - today).days // (7 if unit == "week" else 1)
    candidates = (MovingDate(form, unit, near + step) for step in (0, 1, -1))
    return [
        candidate
        for candidate in candidates
        if abs(candidate.offset) < 10_000 and candidate.on(today) == written
    ]


def _start(unit: str, offset: int, today: date) -> date:
    if unit == "day":
        return today + timedelta(days=offset)
    if unit == "week":
        return today + timedelta(weeks=offset, days=-today.weekday())
    length = _MONTHS_IN[unit]
    year, month = divmod(((today.year * 12 + today.month - 1) // length + offset) * length, 12)
    return date(year, month + 1, 1)
