"""A range that ends at the first instant of its last day."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from sqlglot import exp

from nlsql.checks.inspection import Inspection, string_in
from nlsql.sql.scope import Block, Place

_DAY = re.compile(r"(\d{4}-\d\d-\d\d)(?:[ T]00:00(?::00)?)?")
_TIME_OF_DAY = re.compile(r"\d[ T](?!00:00)\d\d:\d\d")


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    for test in block.own(exp.LTE, exp.GTE, exp.EQ, exp.Between):
        subject, end = test.this, test.args.get("high") or test.expression
        if isinstance(test, exp.GTE):
            subject, end = end, subject
        written = end.this if isinstance(end, exp.Cast | exp.Date) and end.this else end
        day = _DAY.fullmatch(string_in(written, block) or "")
        place = inspection.resolution.stored_place(subject, block)
        if not (place and day):
            continue
        if place.column.type.lower() == "date" and inspection.facts.enforces_types:
            continue
        try:
            next_day = str(date.fromisoformat(day[1]) + timedelta(days=1))
        except (ValueError, OverflowError):
            continue
        bounds = [exp.Literal.string(text) for text in (day[0], next_day)]
        after, before = (
            exp.cast(bound, end.to) if isinstance(end, exp.Cast) else bound for bound in bounds
        )
        is_dropped = inspection.holds(place, (">", after), ("<", before))
        if is_dropped or (is_dropped is None and _has_times(place, inspection)):
            yield (
                f"{place} has times of day, so the filter drops most of {day[1]}. "
                f"End it with < '{next_day}'."
            )


def _has_times(place: Place, inspection: Inspection) -> bool:
    """Whether a sample of the column has times of day, for when one day is too slow to find."""
    return any(_TIME_OF_DAY.search(str(cell)) for cell in inspection.first_values(place) or ())
