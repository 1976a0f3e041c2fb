"""Finding the dates in a text: days, months, quarters and years, with or without their year."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from nlsql.language.periods import MovingDate
from nlsql.language.vocabulary import LANGUAGES, Term, vocabulary_of

Day = tuple[int, int, int]
"""A year, month and day. The year is 0 if none is given."""

_MAX_DATE_CHARACTERS = 40
_YEAR = r"(?:1[89]|2[01])\d\d"
_TIME = r"(?:[ T]\d\d:\d\d[\d:.]*(?:Z|[-+]\d\d(?::?\d\d)?)?)?"
_IN_DIGITS = re.compile(
    rf"(?<![\d.,])(?:(?P<year>{_YEAR})[-/](?P<month>0?[1-9]|1[0-2])(?:[-/](?P<day>\d\d?){_TIME})?|"
    rf"(?P<one>\d\d?)[/.-](?P<other>\d\d?)[/.-](?P<last>{_YEAR})|"
    r"(?P<short>[0-3]\d\.[01]\d)\.(?=[-–])|"
    rf"(?:(?P<nian>{_YEAR}) ?[年년] ?)?(?:\d\d?[-–~至到])?(?P<yue>\d\d?) ?[月월]"
    r"(?: ?(?P<ri>\d\d?) ?[日号일](?:[-–~至到]\d\d?[日号])?)?)(?!(?<=\d)\d)"
)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th|er)?"
_DAYS = rf"{_DAY}(?:\.? ?(?:[-–]|to|and|through|bis|au|al) ?\d\d?(?:st|nd|rd|th)?)?"
_BEFORE = re.compile(rf"(?<![\d.,])(?:{_DAYS}\.? (?:of |de )?|(?P<year>{_YEAR})(?:年|[ _-]))\Z")
_AFTER = re.compile(
    rf"(?:\.? {_DAYS}(?![\w%]|[.,]\d| ?%))?(?:(?:,? | of | del? |[_/-])(?P<year>{_YEAR})(?!\d))?"
)
_LONE_YEAR = re.compile(rf"(?<![\d.,$€£¥#])(?:FY ?)?({_YEAR})(?![\d%]|[.,]\d)")


class Span(NamedTuple):
    """A stretch of the calendar, with both of its ends."""

    first: Day
    last: Day

    @property
    def is_a_day(self) -> bool:
        return self.first == self.last

    def overlaps(self, other: "Span") -> bool:
        return self.first <= other.last and other.first <= self.last

    def nests(self, other: "Span") -> bool:
        """Whether one lies within the other. June to August is not the third quarter."""
        if self in STAGES or other in STAGES:
            return self == other or not {self, other} <= {*STAGES}
        if bool(self.first[0]) != bool(other.first[0]):
            dated, loose = (self, other) if self.first[0] else (other, self)
            years = range(max(dated.first[0], dated.last[0] - 2), dated.last[0] + 1)
            return any(dated.nests(loose.in_year(year)) for year in years)
        outer, inner = sorted(
            (self, other), key=lambda own: (own.first, [-part for part in own.last])
        )
        return (
            inner.last[:2] <= outer.last[:2]
            and inner.first <= outer.last
            and (inner.last <= outer.last or outer.last[2] >= 28)
        )

    def until(self, today: date) -> "Span":
        """End it today, if it has no end."""
        end = max(self.first, (today.year, today.month, 31))
        return Span(self.first, end) if self.last[0] == 9999 else self

    def day_before(self) -> Day:
        year, month, day = self.first
        before = date(year or 2000, month, 1) + timedelta(days=day - 2)
        return year and before.year, before.month, before.day

    def in_year(self, year: int) -> "Span":
        return Span((year, *self.first[1:]), (year, *self.last[1:]))


def span_of(year: object, first: object, last: object = None, day: object = None) -> Span:
    """Make a span of whole months, or of a day. Its parts are numbers or digits."""
    y, start, end, d = (int(str(part or 0)) for part in (year, first, last or first, day))
    return Span((y, start, d or 1), (y, end, d or 31))


STAGES = (span_of(2, 1, 12), span_of(3, 1, 12))
"""Before and after, as periods that are in order and may be any dates."""


def find_dates(
    text: str, terms: Iterable[Term], today: date | None = None
) -> Iterator[tuple[int, int, tuple[Span, ...]]]:
    """Yield each date's start, end and readings. `terms` holds the text's names of months."""
    taken, terms = [], list(terms)
    for term in terms:
        if term.kind == "recent" and today:
            ends = (MovingDate(form, *term.meaning).on(today) for form in ("start of", "end of"))
            first, last = map(date.fromisoformat, ends)
            yield term.start, term.end, (span_of(last.year, first.month, last.month),)
    for start, end, spans in (*_in_digits(text), *_named(text, terms)):
        taken.append(range(start, end))
        yield start, end, spans
    for match in _LONE_YEAR.finditer(text):
        if not any(match.start() in place for place in taken):
            yield *match.span(), (span_of(match[1], 1, 12),)


@lru_cache(maxsize=4096)
def as_span(text: str) -> Span | None:
    """Read a value that is a date and nothing else, in any of the languages."""
    needs_words = len(text) < 25 and not _IN_DIGITS.fullmatch(text) and not text.isdigit()
    terms = _periods_in(text.title()) if needs_words else []
    for start, end, spans in find_dates(text, terms):
        if (start, end) == (0, len(text.rstrip("年"))):
            return spans[0] if len(spans) == 1 else None
    return None


def period_of(name: str, value: object) -> Span | None:
    """Read a value of this column as a period, as 5 is in a column called month."""
    if len(text := str(value)) > _MAX_DATE_CHARACTERS:
        return None
    if re.fullmatch(r"0?[1-9]|1[0-2]", text):
        if re.search(r"(?i)quarter|qtr|季", name) and int(text) <= 4:
            return span_of(0, 3 * int(text) - 2, 3 * int(text))
        return span_of(0, text) if re.search(r"(?i)month$|month[,\s]|%m|月", name) else None
    is_a_year = re.search(r"(?i)year|yr\b|\b[fy]+\b|%y|date|jahr|a[ñn]o|ann[eé]e|年|season", name)
    return as_span(text) if not text.isdigit() or is_a_year or value == text else None


def together(labels: Iterable[object]) -> Span | None:
    """Return the span that covers these, joining a year with the month or quarter beside it."""
    spans = [label for label in labels if isinstance(label, Span)]
    loose = [span for span in spans if not span.first[0]]
    dated = [span for span in spans if span.first[0]]
    if loose and len(dated) == 1 and dated[0].first[0] == dated[0].last[0]:
        year = dated[0].first[0]
        dated = [span.in_year(year) for span in loose] + dated * (dated[0] != span_of(year, 1, 12))
    found = dated or loose
    return Span(min(own.first for own in found), max(own.last for own in found)) if found else None


def finest(labels: Iterable[object]) -> list[Span]:
    """Read a year beside parts of it as one, as in "the 2026 high came in Q2"."""
    spans = [label for label in labels if isinstance(label, Span)]
    years = [own for own in spans if own.first[0] and own == span_of(own.first[0], 1, 12)]
    parts = [own for own in spans if own not in years]
    if len(years) != 1 or not parts or not all(map(years[0].nests, parts)):
        return spans
    return [own.in_year(years[0].first[0]) for own in parts]


def _periods_in(text: str) -> list[Term]:
    for language in LANGUAGES:
        if terms := [term for term in vocabulary_of(language).find(text) if term.kind == "period"]:
            return terms
    return []


def _in_digits(text: str) -> Iterator[tuple[int, int, tuple[Span, ...]]]:
    for match in _IN_DIGITS.finditer(text):
        if match["last"]:
            one, other = match["one"], match["other"]
            orders = dict.fromkeys([(one, other), (other, one)])
            spans = [span_of(match["last"], month, day=day) for month, day in orders]
        elif match["short"]:
            spans = [span_of(0, match["short"][3:], day=match["short"][:2])]
        else:
            month, day = match["month"] or match["yue"], match["day"] or match["ri"]
            spans = [span_of(match["year"] or match["nian"], month, day=day)]
        if real := tuple(span for span in spans if 1 <= span.first[1] <= 12):
            yield *match.span(), real


def _named(text: str, terms: Iterable[Term]) -> Iterator[tuple[int, int, tuple[Span, ...]]]:
    used = 0
    for term in terms:
        if term.kind != "period":
            continue
        first, last = term.meaning
        before = _BEFORE.search(text, max(used, term.start - 20), term.start)
        after = _AFTER.match(text, term.end)
        assert after
        if before and before["day"] and first != last:
            before = None
        # In "5 May 12 orders" and "Q1 12 orders", the 12 is no day.
        if after["day"] and (first != last or (before and before["day"])):
            after = _AFTER.match(text, term.end, term.end)
            assert after
        year = after["year"] or (before and before["year"])
        day = after["day"] or (before and before["day"])
        used = after.end()
        yield before.start() if before else term.start, used, (span_of(year, first, last, day),)
