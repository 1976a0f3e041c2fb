"""Ready-made bounds for the usual periods. Models get these wrong when left to work them out."""

from dataclasses import dataclass, replace
from datetime import date, timedelta


@dataclass(frozen=True)
class Period:
    name: str
    start: date
    end: date
    """The first day after the period, so that timestamps on its last day are inside."""


def calendar_period(unit: str, offset: int, today: date) -> Period:
    """The week, month, quarter or year that is `offset` of them from today's."""
    if unit == "week":
        monday = today + timedelta(weeks=offset, days=-today.weekday())
        return Period(f"the week of {monday}", monday, monday + timedelta(weeks=1))
    length = {"month": 1, "quarter": 3, "year": 12}[unit]
    first = ((today.year * 12 + today.month - 1) // length + offset) * length
    start, end = (date(each // 12, each % 12 + 1, 1) for each in (first, first + length))
    names = {"month": f"{start:%Y-%m}", "quarter": f"{start.year} Q{start.month // 3 + 1}"}
    return Period(names.get(unit, str(start.year)), start, end)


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
