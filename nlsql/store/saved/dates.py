"""Deciding how each date in a query moves with the calendar. Where that is unclear, it refuses.

On some days several readings give the same date: the 1st is both today and the start of the
month. The question's wording and the date's place in the comparison choose between them.
"""

import re
from collections.abc import Iterator
from datetime import date

from sqlglot import exp

from nlsql.errors import UsageError
from nlsql.language.periods import PLACEHOLDER, MovingDate, readings
from nlsql.language.time_words import Timing
from nlsql.sql.parse import parse

DATE = re.compile(r"(?<![\d.])(?:19|20)\d\d-\d\d(?:-\d\d)?(?!\d)")
_CLOCK = re.compile(r"\b(?:now|current_date|current_timestamp|curdate|today|getdate)\b", re.I)
_OPERATOR = re.compile(r"(>=|<=|>|<|=|\bBETWEEN|\bAND)\s*(?:\w+\s*\(?\s*)?'?\Z", re.IGNORECASE)
_SYNONYMS = {"BETWEEN": ">=", "AND": "<="}
_YEAR = re.compile(r"(?:19|20)\d\d(?=-?%?$)")
_OTHER_DATE = re.compile(
    r"(?:19|20)\d\d[/._]?[01]\d(?:[/._]?[0-3]\d)?(?!\d)|^1\d{9}(?:\d{3})?$|\d/20\d\d"
)
_PART_OF_DATE = re.compile(r"month|quarter|week|%[mWd]|[月周]", re.IGNORECASE)
_ABOUT_YEARS = re.compile(r"year|%Y|yyyy|date|\byr\b|年|LIKE", re.IGNORECASE)
_ASK_PLAINLY = 'Name the period in one way, as in "last month" or "in March 2025"'


def uses_clock(sql: str) -> bool:
    return bool(_CLOCK.search(sql))


def operator_before(sql: str, place: int) -> str:
    """How the date at `place` is compared, with BETWEEN as >= and <=."""
    match = _OPERATOR.search(sql[max(0, place - 40) : place])
    return _SYNONYMS.get(match[1].upper(), match[1]) if match else "="


def dates_in(sql: str) -> Iterator[re.Match[str]]:
    """The moving dates and the fixed ones in a saved query."""
    return re.finditer(f"{PLACEHOLDER.pattern}(?:-\\d\\d)*|{DATE.pattern}", sql)


def with_moving_dates(sql: str, dialect: str, timing: Timing, today: date) -> str:
    if PLACEHOLDER.search(sql):
        raise UsageError("its SQL holds text that would be read as a moving date")
    if timing.units:
        _refuse_unmovable(parse(sql, dialect)[1], timing)
    # From the end, so that each place is still right when its turn comes.
    for start, written in sorted(_written_dates(sql, dialect), reverse=True):
        moving = _moving(written, operator_before(sql, start), timing, today)
        sql = f"{sql[:start]}{moving}{sql[start + len(written) :]}"
    return sql


def _written_dates(sql: str, dialect: str) -> Iterator[tuple[int, str]]:
    tokens, statement = parse(sql, dialect)
    years = {
        literal.name
        for literal in statement.find_all(exp.Literal)
        if _YEAR.match(literal.name) and _ABOUT_YEARS.search(_comparison(literal))
    }
    for token in tokens:
        if token.token_type.name in ("STRING", "NUMBER"):
            opening = token.start + sql[token.start : token.end + 1].find(token.text)
            for match in (_YEAR if token.text in years else DATE).finditer(token.text):
                yield opening + match.start(), match[0]


def _comparison(literal: exp.Literal) -> str:
    return (literal.find_ancestor(exp.Predicate) or literal).sql()


def _refuse_unmovable(statement: exp.Expr, timing: Timing) -> None:
    names = [table.name for table in statement.find_all(exp.Table)]
    for text in (*names, *(literal.name for literal in statement.find_all(exp.Literal))):
        if _OTHER_DATE.search(text):
            raise UsageError(f"its SQL writes a date as {text}, which cannot be moved")
    for literal in statement.find_all(exp.Literal):
        is_compared = isinstance(literal.parent, exp.EQ | exp.In | exp.Between)
        is_small = re.fullmatch(r"Q?\d\d?", literal.name)
        is_part = is_compared and is_small and _PART_OF_DATE.search(_comparison(literal))
        if is_part and not (timing.units == ("year",) and timing.names_part_of_a_year):
            raise UsageError(f"its SQL fixes part of a date, in {_comparison(literal)}")


def _moving(written: str, operator: str, timing: Timing, today: date) -> MovingDate | str:
    is_upper = operator.startswith("<")
    near = [
        reading
        for reading in readings(written, "day", "start of", today)
        if abs(reading.offset) <= 1
    ]
    now = next((reading for reading in near if is_upper and reading.offset >= 0), None)
    if timing.names_the_latest_of or not (timing.units or timing.names_a_date):
        raise UsageError(
            f"the question does not say whether {written} is fixed or moves with the calendar. "
            + _ASK_PLAINLY
        )
    if timing.names_a_date:
        return now if now and timing.runs_to_today else _named(written, timing, today)
    # The end of last month is not today, even on the 1st, unless the period runs up to today.
    ends_today = timing.is_rolling or (
        timing.runs_to_today and now and operator + str(now.offset) != "<0"
    )
    if now and ends_today:
        return now
    own_edge, other_edge = (
        ("end of", "start of") if operator in ("<=", ">") else ("start of", "end of")
    )
    forms = ["same day of", "name of", own_edge] if timing.is_rolling else ["name of", own_edge]
    for form in forms:
        if found := _only_reading(written, form, timing, today):
            return found
    if moving := now or _only_reading(written, other_edge, timing, today):
        return moving
    raise UsageError(f"it is unclear how {written} should move with the calendar. {_ASK_PLAINLY}")


def _named(written: str, timing: Timing, today: date) -> str:
    if not timing.units:
        return written
    # "March last year": the year moves, and the rest stays. February's last day would not.
    is_in_a_moving_year = timing.units == ("year",) and not timing.is_rolling
    if not is_in_a_moving_year or timing.names_a_year or written[4:] in ("-02-28", "-02-29"):
        raise UsageError(f"it both names a date and counts from today. {_ASK_PLAINLY}")
    return f"{MovingDate('name of', 'year', int(written[:4]) - today.year)}{written[4:]}"


def _only_reading(written: str, form: str, timing: Timing, today: date) -> MovingDate | None:
    found = [reading for unit in timing.units for reading in readings(written, unit, form, today)]
    if len(timing.units) > 1:
        # Any date is some number of days away, which says nothing beside a larger unit.
        found = [reading for reading in found if reading.unit != "day" or abs(reading.offset) <= 2]
    if timing.is_rolling and form == "start of":
        # "The past year" starts on 1 January only if it is asked on 31 December.
        found = [reading for reading in found if reading.offset or reading.unit == "day"]
    if len(found) > 1:
        units = " or in ".join(f"{reading.unit}s" for reading in found)
        raise UsageError(f"{written} could be counted in {units}. {_ASK_PLAINLY}")
    return found[0] if found else None
