"""Dates in an answer. They pass if the data, the question, a filter or the calendar gave them."""

import calendar
import re
from contextlib import suppress
from datetime import date, timedelta
from functools import cache

from babel.dates import get_month_names

from nlsql.grounding.claims import is_asserted
from nlsql.grounding.evidence import Evidence
from nlsql.language.figures import CHECKED, MEASURE_WORDS, Figure

_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt", "ru")
_YEAR = r"(?:1[89]|2[01])\d\d"
_DAY_OR_MONTH = r"\d{1,2}"
_NUMERIC_DATE = re.compile(
    rf"(?<![\d.,])(?:(?P<year>{_YEAR})(?:[-/](?P<month>{_DAY_OR_MONTH})"
    rf"(?:[-/](?P<day>{_DAY_OR_MONTH}))?)|"
    rf"(?P<either>{_DAY_OR_MONTH})[/.-](?P<other>{_DAY_OR_MONTH})[/.-](?P<last>{_YEAR})|"
    r"(?P<short>[0-3]\d\.[01]\d)\.(?=[-–])|"
    rf"(?P<clock>{_DAY_OR_MONTH}:\d\d)(?::\d\d)?)(?!\d)"
)
_TO = r"(?:st|nd|rd|th|er|\.|日|号)? ?(?:[-–~至到]|to|and|through|bis|au|al) ?"
_COUNTED_NOUN = re.compile(rf" (?!was|is|has|vs|versus|as|plus)[a-z]+s\b|\s?[{MEASURE_WORDS}]")
_ABOUT_A_YEAR = re.compile(r"(?:year|period)\w*\W+(?:\w+\W+){0,4}\Z", re.IGNORECASE)


def mask_dates(text: str, evidence: Evidence) -> tuple[str, list[str]]:
    """Return the text without its numeric dates and times, and those that nothing supports."""
    unknown = [
        match[0] for match in _NUMERIC_DATE.finditer(text) if not _is_known_date(match, evidence)
    ]
    return _NUMERIC_DATE.sub(CHECKED, text), unknown


def is_part_of_a_date(figure: Figure, evidence: Evidence) -> bool:
    """Whether it is the year, month or day of a known date that is written out."""
    number = figure.whole
    if number is None or figure.is_spelled:
        return False
    if re.fullmatch(_YEAR, figure.text):
        return _is_year(figure, number, evidence)
    if re.match(r"\s?(?:月|季度)|(?:\.|er|e|º) (?:Quartal|trimestre)", figure.after):
        return 1 <= number <= 12
    if re.match(r" ?[ap]\.?m\b", figure.after, re.IGNORECASE):
        return any(_is_known_hour(hour, evidence) for hour in (number % 12, number % 12 + 12))
    month = _month_beside(figure) if 1 <= number <= 31 else None
    year = re.match(rf"\D{{0,16}}({_YEAR})", figure.after) or re.search(
        rf"({_YEAR})\s?年", figure.before
    )
    return month is not None and _is_known_day(evidence, year and int(year[1]), month, number)


def _is_year(figure: Figure, year: int, evidence: Evidence) -> bool:
    if not _is_known_year(year, evidence):
        return False
    named = re.search(r"([^\W\d]+) \Z", figure.before)
    numbered = re.match(rf"\s?年\s?({_DAY_OR_MONTH})\s?月", figure.after)
    if month := int(numbered[1]) if numbered else named and _months().get(named[1].casefold()):
        return _is_known_month(year, month, evidence)
    if figure.after.lstrip().startswith("年"):
        return True
    is_counting = bool(_COUNTED_NOUN.match(figure.after))
    if is_asserted(figure):
        return not is_counting and bool(_ABOUT_A_YEAR.search(figure.before))
    # "2025 sales" may be about 2025, if that was asked.
    was_asked = any(year in other.values for other in evidence.question)
    is_after_preposition = re.search(r"\b(?:in|since|of|for|from|than)\s\Z", figure.before, re.I)
    return (
        not is_counting
        or was_asked
        or year in evidence.filters.numbers
        or bool(is_after_preposition)
    )


def _is_known_date(match: re.Match[str], evidence: Evidence) -> bool:
    if clock := match["clock"]:
        hour, minutes = clock.split(":")
        is_on_the_hour = minutes in ("00", "59") and _is_known_hour(int(hour), evidence)
        return is_on_the_hour or clock in evidence.dated
    if match["short"]:
        day, month = map(int, match["short"].split("."))
        return _is_known_day(evidence, None, month, day)
    if match["last"]:
        year, either, other = int(match["last"]), int(match["either"]), int(match["other"])
        orders = ((either, other), (other, either))
        return any(_is_known_day(evidence, year, month, day) for month, day in orders)
    if match["day"]:
        return _is_known_day(evidence, int(match["year"]), int(match["month"]), int(match["day"]))
    return _is_known_month(int(match["year"]), int(match["month"]), evidence)


def _is_known_month(year: int, month: int, evidence: Evidence) -> bool:
    """Whether the month was shown, or is in a year that the run was about."""
    stated = {value for figure in evidence.question for value in figure.values}
    shown = {number for number, _ in evidence.cells}
    is_about_year = year in stated | shown | evidence.filters.numbers
    return is_about_year or f"{year}-{month:02}" in evidence.dated


def _is_known_hour(hour: int, evidence: Evidence) -> bool:
    given = {0, 23, *evidence.filters.numbers, *(number for number, _ in evidence.cells)}
    return hour in given or f"{hour:02}:" in evidence.dated


def _is_known_year(year: int, evidence: Evidence) -> bool:
    years = [int(text) for text in re.findall(rf"(?<![\d.]){_YEAR}(?![\d]|\.\d)", evidence.dated)]
    return year in evidence.filters.numbers or min(years) <= year <= max(years)


def _is_known_day(evidence: Evidence, year: int | None, month: int, day: int) -> bool:
    if not 1 <= month <= 12 or (year and not _is_known_year(year, evidence)):
        return False
    # A month's first and last days only spell out a period.
    if day in (
        1,
        *(calendar.monthrange(candidate, month)[1] for candidate in (year or 2023, year or 2024)),
    ):
        return True
    return any(
        (known.month, known.day) == (month, day) and year in (None, known.year)
        for known in _known_days(evidence)
    )


def _known_days(evidence: Evidence) -> set[date]:
    def read(text: str) -> set[date]:
        days = set()
        for written in re.findall(rf"{_YEAR}[-/]\d\d[-/]\d\d", text):
            with suppress(ValueError):
                days.add(date.fromisoformat(written.replace("/", "-")))
        return days

    # A period that ends before the 15th ends on the 14th.
    bounds = read(" ".join(evidence.filters.texts))
    return read(evidence.dated) | {bound - timedelta(days=1) for bound in bounds}


def _month_beside(figure: Figure) -> int | None:
    if numbered := re.search(rf"({_DAY_OR_MONTH})\s?月\s?(?:\d+{_TO})?\Z", figure.before):
        return int(numbered[1])
    ahead = re.match(
        rf"(?:{_TO}\d+)?(?:st|nd|rd|th|er|\.)? (?:of |de )?([^\W\d]+)", figure.after, re.IGNORECASE
    )
    behind = re.search(rf"([^\W\d]+)\.? (?:the )?(?:\d+{_TO})?\Z", figure.before, re.IGNORECASE)
    words = [match[1].casefold() for match in (ahead, behind) if match]
    return next((_months()[word] for word in words if word in _months()), None)


@cache
def _months() -> dict[str, int]:
    names = [get_month_names("wide", locale=language) for language in _LANGUAGES]
    names.append(get_month_names("abbreviated", locale="en"))
    return {"sept": 9} | {
        name.casefold(): month for by_number in names for month, name in by_number.items()
    }
