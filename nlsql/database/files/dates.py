"""Recognises dates and times in their usual spellings, and builds the SQL to parse them."""

import re
from dataclasses import replace

from duckdb import DuckDBPyConnection

from nlsql.database.files.sql_text import (
    CELL,
    CellFormat,
    FormatCandidates,
    literal,
    matches,
    replaced,
)

_MONTH = r"(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})\.?"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?"
_WEEKDAY = r"(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6})\.?,? "
_TIME = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?(?: ?[AaPp][Mm])?"
_ZONE = r" ?(?:Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)"
_YEAR_FIRST = r"[12][0-9]{3}(?:[-/.][0-9]{1,2}[-/.][0-9]{1,2}|年[0-9]{1,2}月[0-9]{1,2}日)"
_NAMED = (
    rf"(?:{_DAY}\.?[-/ ]?{_MONTH}[-/, ]*(?:[0-9]{{2}}|[0-9]{{4}})|"
    rf"{_MONTH}[-/ ]{_DAY}[-/, ]+[0-9]{{4}}|"
    rf"[0-9]{{4}}[-/ ]{_MONTH}[-/ ]{_DAY})"
)
# With dots and a short year every part has two digits, since 1.2.10 is a version.
_LONG_YEAR = r"[0-9]{1,2}(?:[-/]|\. ?)[0-9]{1,2}(?:[-/]|\. ?)[12][0-9]{3}"
_SHORT_YEAR = r"(?:[0-9]{1,2}[-/][0-9]{1,2}[-/]|[0-9]{2}\.[0-9]{2}\.)[0-9]{2}"
_DATE = f"(?:{_WEEKDAY})?(?:{_YEAR_FIRST}|{_NAMED}|{_LONG_YEAR}|{_SHORT_YEAR})"
_THEN_TIME = f"(?:T|,? +){_TIME}"
_ZONED = rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ][0-9]{{2}}:[0-9:.]+{_ZONE}"
_ANY = re.compile(f"{_DATE}(?:{_THEN_TIME}(?:{_ZONE})?)?")
_FORMATS = {
    "dmy": ("%d-%m-%Y", "%d-%m-%y"),
    "mdy": ("%m-%d-%Y", "%m-%d-%y"),
    "ymd": ("%Y-%m-%d", "%y-%m-%d"),
}
_CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%n", "%I:%M:%S%p", "%I:%M%p", "%I:%M:%S.%n%p"]


def looks_like_date(text: str) -> bool:
    return bool(_ANY.fullmatch(text))


def date_formats(connection: DuckDBPyConnection, cells: str) -> FormatCandidates | None:
    """Find the date formats that best fit `cells`, a query with the column x."""
    parts = ", ".join(f"{_moment(order).replace(CELL, 'x')} AS {order}" for order in _FORMATS)
    counts = ", ".join(f"coalesce(sum(n) FILTER ({order} IS NOT NULL), 0)" for order in _FORMATS)
    ((*fitting, zoned, has_time, is_swappable, has_short_year, firsts, lasts),) = (
        connection.execute(
            f"""SELECT {counts},
                   coalesce(sum(n) FILTER ({matches(_ZONED, "x")}
                                           AND TRY_CAST(x AS TIMESTAMPTZ) IS NOT NULL), 0),
                   bool_or(dmy::TIME <> '00:00' OR mdy::TIME <> '00:00' OR ymd::TIME <> '00:00'),
                   bool_or(dmy <> mdy), bool_or(dmy <> ymd OR mdy <> ymd),
                   count(DISTINCT year(ymd)), count(DISTINCT day(ymd))
            FROM (SELECT x, n, {parts} FROM (SELECT x, count(*) AS n FROM ({cells}) GROUP BY x))"""
        ).fetchall()
    )
    counted = dict(zip(_FORMATS, fitting, strict=True))
    most = max(counted.values())
    if zoned > most:
        fits = f"{matches(_ZONED)} AND TRY_CAST({CELL} AS TIMESTAMPTZ) IS NOT NULL"
        return FormatCandidates({"": CellFormat("TIMESTAMPTZ", fits, f"{CELL}::TIMESTAMPTZ")})
    if not most:
        return None
    orders = [order for order in _FORMATS if counted[order] == most]
    kind = "TIMESTAMP" if has_time else "DATE"
    # 31/01/14 could be in 2031, but a column has fewer years than days.
    if len(orders) > 1 and (firsts >= lasts or not has_short_year):
        orders = [order for order in orders if order != "ymd"]
    if not is_swappable and orders == ["dmy", "mdy"]:
        either = _format("dmy", kind)
        fits = f"{either.fits} AND {_moment('dmy')} = {_moment('mdy')}"
        return FormatCandidates({"": replace(either, fits=fits)})
    return FormatCandidates({order: _format(order, kind) for order in orders})


def _format(order: str, kind: str) -> CellFormat:
    moment = _moment(order)
    fits = f"({moment})::TIME = '00:00'" if kind == "DATE" else f"({moment}) IS NOT NULL"
    # A cast alone would take 24-01-05 for the year 24, and drop a zone or a date's time.
    shape = "____-__-__" if kind == "DATE" else "____-__-_____:__:__"
    plain = f"{CELL} LIKE '{shape}' AND TRY_CAST({CELL} AS {kind}) IS NOT NULL"
    return CellFormat(kind, fits, f"({moment})::{kind}", plain)


def _moment(order: str) -> str:
    """Return SQL that parses a cell in this date order, giving NULL if it does not fit."""
    day = replaced(
        replaced(CELL, f"^{_WEEKDAY}|{_THEN_TIME}$|日", ""), "([0-9])(?:st|nd|rd|th)", r"\1"
    )
    day = replaced(replaced(day, "([A-Za-z]{3})[A-Za-z]*", r"-\1-"), "[^0-9A-Za-z]+", "-")
    day = f"trim({day}, '-')"
    named = "['%d-%b-%y', '%d-%b-%Y', '%b-%d-%Y', '%Y-%b-%d']"
    long, short = map(literal, _FORMATS[order])
    cases = {_YEAR_FIRST: "'%Y-%m-%d'", _NAMED: named, _LONG_YEAR: long, _SHORT_YEAR: short}
    parsed = " ".join(
        f"WHEN {matches(f'(?:{_WEEKDAY})?{pattern}(?:{_THEN_TIME})?')} "
        f"THEN try_strptime({day}, {formats})"
        for pattern, formats in cases.items()
    )
    clock = f"replace(regexp_extract({CELL}, {literal(f'{_TIME}$')}), ' ', '')"
    time = f"try_strptime(coalesce(nullif({clock}, ''), '0:00'), {_CLOCKS})::TIMESTAMP::TIME"
    iso = matches("[12][0-9]{3}-[0-9]{2}-[0-9]{2}(?:[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.][0-9]+)?)?")
    spelt = f"(CASE {parsed} END)::DATE + {time}"
    return f"CASE WHEN {iso} THEN TRY_CAST({CELL} AS TIMESTAMP) ELSE {spelt} END"
