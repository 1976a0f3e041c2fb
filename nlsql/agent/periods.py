"""Ready-made bounds for the usual periods. Models get these wrong when left to work them out."""

from dataclasses import dataclass
from datetime import date, timedelta


@dataclass(frozen=True)
class Period:
    name: str
    start: date
    end: date
    """The first day after the period, so that timestamps on its last day are inside."""


def usual_periods(today: date) -> list[Period]:
    def day(offset: int) -> date:
        return today + timedelta(days=offset)

    def month(offset: int) -> date:
        year, index = divmod(today.year * 12 + today.month - 1 + offset, 12)
        return date(year, index + 1, 1)

    monday, quarter, january = -today.weekday(), -((today.month - 1) % 3), 1 - today.month
    return [
        Period("last month", month(-1), month(0)),
        Period("the month before last", month(-2), month(-1)),
        Period("this month", month(0), month(1)),
        Period("last week", day(monday - 7), day(monday)),
        Period("last 30 days", day(-29), day(1)),
        Period("this quarter", month(quarter), month(quarter + 3)),
        Period("last quarter", month(quarter - 3), month(quarter)),
        Period("this year", month(january), month(january + 12)),
        Period("last year", month(january - 12), month(january)),
    ]
