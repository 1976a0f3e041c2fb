"""Deciding which dates in a query move with the calendar.

On the day it is asked, "last month" and "November 2026" give the same SQL. Only the question
tells them apart, so where it does not, nothing is saved.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from sqlglot import exp

from nlsql.database.guard.parsing import parse
from nlsql.errors import UsageError
from nlsql.saved.moving_dates import PLACEHOLDER, MovingDate, readings

_SHIFT = r"(?:last|this|previous|past|next|current|prior|preceding|trailing|same|latest)"
_COUNT = r"(?:\d+|[一二两三四五六七八九十半]+)"
_UNIT_WORDS = {
    "day": ("day", r"today|yesterday|tomorrow|[今昨前明][天日]", "[天日]"),
    "week": ("week", r"\bwtd\b", "(?:周|星期)"),
    "month": ("month", r"\bmtd\b|\bmom\b", "月"),
    "quarter": ("quarter", r"\bqtd\b|\bqoq\b", "季度?"),
    "year": ("year", r"\bytd\b|\byoy\b|[今去前明]年|同比", "年"),
}
_RELATIVE = {
    unit: re.compile(
        rf"\b{_SHIFT} (?:[\w-]+ ){{0,2}}?{word}s?\b|"
        rf"\b{word}s?[ -](?:ago|before|earlier|to[ -]date)\b|"
        rf"{own}|(?:[上本这前下近当]|过去)(?:{_COUNT})?个?{chinese}",
        re.IGNORECASE,
    )
    for unit, (word, own, chinese) in _UNIT_WORDS.items()
}
_NAMED_DATE = re.compile(
    r"(?<![\d,.$])(?:19|20)\d\d(?![\d,]\d)|\bQ[1-4]\b|(?:\d|[一二三四五六七八九十])月|"
    r"(?i:\b(?:jan|febr)uary|march|april|june|july|august|(?:septem|octo|novem|decem)ber)\b|"
    r"(?<=\w )(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\b"
)
_SO_FAR = re.compile(r"so far|to[ -]date|\b[wmqy]td\b|\bsince\b|\bnow\b|至今|以来", re.IGNORECASE)
_DATE = re.compile(r"(?<![\d.])(?:19|20)\d\d-\d\d(?:-\d\d)?(?!\d)")
_YEAR = re.compile(r"(?:19|20)\d\d(?=-?%?$)")
_OTHER_DATE = re.compile(
    r"(?:19|20)\d\d[/._]?[01]\d(?:[/._]?[0-3]\d)?(?!\d)|^1\d{9}(?:\d{3})?$|\d/20\d\d"
)
_PART_OF_DATE = re.compile(r"month|quarter|week|%[mWd]|[月周]", re.IGNORECASE)
_ABOUT_YEARS = re.compile(r"year|%Y|yyyy|date|\byr\b|年|LIKE", re.IGNORECASE)
_CLOCK = re.compile(r"\b(?:now|current_date|current_timestamp|curdate|today|getdate)\b", re.I)


@dataclass(frozen=True)
class Timing:
    units: tuple[str, ...]
    """Those in which the question counts from today."""
    names_a_date: bool
    runs_to_today: bool


def timing_of(question: str) -> Timing:
    units = tuple(unit for unit, words in _RELATIVE.items() if words.search(question))
    return Timing(units, bool(_NAMED_DATE.search(question)), bool(_SO_FAR.search(question)))


def uses_clock(sql: str) -> bool:
    return bool(_CLOCK.search(sql))


def with_moving_dates(sql: str, dialect: str, timing: Timing, today: date) -> str:
    if PLACEHOLDER.search(sql):
        raise UsageError("its SQL holds text that would be read as a moving date")
    _, statement = parse(sql, dialect)
    if timing.units:
        _refuse_unmovable(statement, timing)
    # From the end, so that each place is still right when its turn comes.
    for start, written in sorted(set(_dates_in(sql, dialect, statement)), reverse=True):
        if moving := _moving(written, timing, today):
            sql = f"{sql[:start]}{moving}{sql[start + len(written) :]}"
    return sql


def _dates_in(sql: str, dialect: str, statement: exp.Expr) -> Iterator[tuple[int, str]]:
    years = {
        literal.name
        for literal in statement.find_all(exp.Literal)
        if _YEAR.match(literal.name) and _ABOUT_YEARS.search(_comparison(literal))
    }
    for token in parse(sql, dialect)[0]:
        if token.token_type.name not in ("STRING", "NUMBER"):
            continue
        pattern = _YEAR if token.text in years else _DATE
        opening = token.start + sql[token.start : token.end + 1].find(token.text)
        for match in pattern.finditer(token.text):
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
        is_part = re.fullmatch(r"Q?\d\d?", literal.name) and _PART_OF_DATE.search(
            _comparison(literal)
        )
        if is_compared and is_part and timing.units != ("year",):
            raise UsageError(f"its SQL fixes part of a date, in {_comparison(literal)}")


def _moving(written: str, timing: Timing, today: date) -> MovingDate | None:
    """None for a date that stays as it is."""
    now = [each for each in readings(written, "day", ("start of",), today) if each.offset in (0, 1)]
    if timing.names_a_date and not timing.units:
        return now[0] if now and timing.runs_to_today else None
    if timing.names_a_date:
        raise UsageError("it both names a date and counts from today. Ask it in one way")
    if not timing.units:
        raise UsageError(
            f"the question does not say whether {written} is fixed or moves with the calendar. "
            'Name the period, as in "last month" or "in March 2025"'
        )
    if now and timing.runs_to_today and now[0].offset == 1:
        return now[0]
    for forms in (("start of", "end of", "name of"), ("same day of",)):
        found = [
            each[0] for unit in timing.units if (each := readings(written, unit, forms, today))
        ]
        if len(found) > 1:
            units = " or in ".join(f"{each.unit}s" for each in found)
            raise UsageError(f"{written} could be counted in {units}, and they will part")
        if found or now:
            return (found or now)[0]
    raise UsageError(f"it is unclear how {written} should move with the calendar")
