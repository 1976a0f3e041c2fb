"""Recognises dates and times in their usual spellings, and gives DuckDB the formats to parse."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from functools import lru_cache

from nlsql.database.files.values.sql_text import (
    CELL,
    CellFormat,
    FormatCandidates,
    literal,
    literals,
    replaced,
)
from nlsql.database.files.values.study import ListedColumn, TextColumn, without

_MONTH = r"(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})"
_WEEKDAY = r"(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6})"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR_FIRST = r"\d{4}(?:[-/.]\d{1,2}[-/.]\d{1,2}|年\d{1,2}月\d{1,2}日)"
_DAY_FIRST = rf"{_DAY}\.?[-/ ]?{_MONTH}\.?[-/, ]*(?:\d{{2}}|\d{{4}})"
_MONTH_FIRST = rf"{_MONTH}\.?[-/ ]{_DAY}[-/, ]+\d{{4}}"
# With dots and a short year every part has two digits, since 1.2.10 is a version.
_LONG_YEAR = r"\d{1,2}(?:[-/]|\. ?)\d{1,2}(?:[-/]|\. ?)\d{4}"
_SHORT_YEAR = r"(?:\d{1,2}[-/]\d{1,2}[-/]|\d{2}\.\d{2}\.)\d{2}"
_ZONE = r"(?:UTC|GMT)?[-+]\d{2}(?::?\d{2})?|Z|UTC|GMT"
_ANY = re.compile(
    rf"(?P<weekday>{_WEEKDAY}\.?,? )?"
    rf"(?:(?P<ymd>{_YEAR_FIRST}|\d{{4}}[-/ ]{_MONTH}\.?[-/ ]{_DAY})|(?P<dmy>{_DAY_FIRST})|"
    rf"(?P<mdy>{_MONTH_FIRST})|(?P<long>{_LONG_YEAR})|(?P<short>{_SHORT_YEAR}))"
    r"(?P<time>(?:T|,? +)\d{1,2}:\d{2}(?::\d{2}(?:\.\d{1,9})?)?(?P<noon> ?[AaPp][Mm])?"
    rf" ?(?P<zone>{_ZONE})?)?"
)
_ORDERS = ("dmy", "mdy", "ymd")
_ISO = {"9999-99-99", "9999-99-99 99:99:99", "9999-99-99T99:99:99"}
_ABOUT_BIRTH = re.compile(r"(?i)birth|born|(?<![a-z])(?:dob|geb|naci|nasc)|naissance|出生|生日")
_ABOUT_THE_FUTURE = re.compile(r"(?i)matur|expir|due|until|end|fällig|échéance|到期")
_PLAUSIBLE_YEARS_AHEAD = 10


def looks_like_date(text: str) -> bool:
    return bool(_ANY.fullmatch(text))


def date_formats(
    column: TextColumn, markers: Collection[str], *, keeps_instants: bool
) -> FormatCandidates | None:
    """Find the date formats that best fit a column.

    A time with an offset is the clock's time as written, unless the reading `keeps_instants`.
    """
    shapes = [shape for shape in column.shapes(has_zeros=False) if shape not in markers]
    dated = [spelt for spelt in map(_ANY.fullmatch, shapes) if spelt]
    if (
        isinstance(column, ListedColumn)
        and _ISO.issuperset(shapes)
        and (found := _iso_format(column, dated, markers))
    ):
        return FormatCandidates({"": found})
    cells = without(column, markers)
    zones = _zones(column, cells) if any(spelt["zone"] for spelt in dated) else {}
    are_instants = keeps_instants and all(spelt["zone"] for spelt in dated)
    moments = {order: _moment(dated, order, zones, are_instants=are_instants) for order in _ORDERS}
    parts = ", ".join(f"{moment} AS {order}" for order, moment in moments.items())
    misfits = (f"[count(*) - count({o}), min(line) FILTER ({o} IS NULL)]" for o in _ORDERS)
    ((*odd, has_time, is_swappable, firsts, lasts, latest),) = column.connection.execute(
        f"""SELECT {", ".join(misfits)},
                       bool_or(coalesce(dmy, mdy, ymd)::TIMESTAMP::TIME <> '00:00'),
                       bool_or(dmy <> mdy),
                       count(DISTINCT year(ymd)), count(DISTINCT day(ymd)),
                       [max(year(dmy)), max(year(mdy)), max(year(ymd))]
                FROM (SELECT line, {parts.replace(CELL, "x")} FROM ({cells}))"""
    ).fetchall()
    kind = "TIMESTAMPTZ" if are_instants else "TIMESTAMP" if has_time or zones else "DATE"
    fewest = min(count for count, _ in odd)
    has_century = not any(map(_has_short_year, dated))
    formats = {}
    for order, (count, first), year in zip(_ORDERS, odd, latest, strict=True):
        if count == fewest and year:
            found = replace(_format(moments[order], kind), misfits=count, first_misfit=first)
            if zones and not are_instants:
                found = _as_written(found, zones)
            formats[order] = found if has_century else _in_its_century(found, column.name, year)
    # 31/01/14 could be in 2031, but a column has fewer years than days.
    if len(formats) > 1 and (firsts >= lasts or not any(spelt["short"] for spelt in dated)):
        formats.pop("ymd", None)
    if not is_swappable and list(formats) == ["dmy", "mdy"]:
        either = formats["dmy"]
        if moments["dmy"] != moments["mdy"]:
            either = replace(either, fits=f"{either.fits} AND {moments['dmy']} = {moments['mdy']}")
        return FormatCandidates({"": either})
    return FormatCandidates(formats) if formats else None


def _iso_format(
    column: ListedColumn, spellings: Sequence[re.Match[str]], markers: Collection[str]
) -> CellFormat | None:
    """The commonest case, decided without a query: a file may be one of hundreds."""
    try:
        moments = set(map(datetime.fromisoformat, set(column.values).difference(markers)))
    except ValueError:
        return None
    kind = "TIMESTAMP" if any(moment.time() != time() for moment in moments) else "DATE"
    found = _format(_moment(spellings, "ymd", {}, are_instants=False), kind)
    return replace(found, is_all_plain=True) if min(moments).year >= 1000 else None


def _format(moment: str, kind: str) -> CellFormat:
    fits = f"({moment})::TIME = '00:00'" if kind == "DATE" else f"({moment}) IS NOT NULL"
    # A cast alone would take 24-01-05 for the year 24, and drop a zone or a date's time.
    shape = "____-__-__" if kind == "DATE" else "____-__-_____:__:__"
    plain = f"{CELL} LIKE '{shape}' AND TRY_CAST({CELL} AS {kind}) IS NOT NULL"
    return CellFormat(kind, fits, f"({moment})::{kind}", "false" if "TZ" in kind else plain)


def _moment(
    spellings: Sequence[re.Match[str]], order: str, zones: Iterable[str], *, are_instants: bool
) -> str:
    """Return SQL that parses a cell in this date order, giving NULL if it does not fit."""
    formats = {
        f"{_strptime(spelt[0], order)}{zone}"
        for spelt in spellings
        for zone in (["%z"] if are_instants else zones if spelt["zone"] else [""])
    }
    cell = CELL
    if are_instants:
        cell = replaced(replaced(cell, "(?:Z|UTC|GMT)$", "+00"), "UTC|GMT", "")
    # DuckDB knows only the whole name and its first three letters.
    if any(re.search("(?i)sept\\b|tues\\b|thurs?\\b", spelt[0]) for spelt in spellings):
        cell = replaced(cell, r"(?i)\b(?:(sep)t|(tue)s|(thu)rs?)\b", r"\1\2\3")
    # %Y would take 24 for the year 24.
    parsed = f"try_strptime({cell}, {literals(sorted(formats, key=lambda f: ('%Y' in f, f)))})"
    return f"CASE WHEN year({parsed}) >= 1000 AND {CELL} <> 'epoch' THEN {parsed} END"


@lru_cache(2**10)
def _strptime(shape: str, order: str) -> str:
    """Return the format for a date of this shape, without its zone."""
    spelt = _ANY.fullmatch(shape)
    assert spelt
    if spelt["long"] or spelt["short"]:
        fields = list("dmy" if spelt["long"] and order == "ymd" else order)
    else:
        fields = list(next(name for name in _ORDERS if spelt[name]))
    fields = [*"a"[: bool(spelt["weekday"])], *fields, "I" if spelt["noon"] else "H", *"MSn"]

    def code(part: re.Match[str]) -> str:
        field, text = fields.pop(0), part[0]
        if text.isalpha():
            name = "a" if field == "a" else "b"
            is_whole = len(text) > 3 and text.lower() not in ("sept", "tues", "thur", "thurs")
            return f"%{name.upper() if is_whole else name}"
        return "%Y" if field == "y" and len(text) == 4 else f"%{field}"

    clock = shape[: spelt.start("zone")] if spelt["zone"] else shape
    return re.sub("[AaPp][Mm]$", "%p", re.sub(f"9+|{_MONTH}|{_WEEKDAY}", code, clock))


def _has_short_year(spelt: re.Match[str]) -> bool:
    return bool(spelt["short"] or (spelt["dmy"] and not spelt["dmy"].endswith("9999")))


def _in_its_century(found: CellFormat, name: str, latest: int) -> CellFormat:
    """DuckDB puts a two-digit year between 1969 and 2068, but nobody is born in the future."""
    today = date.today()
    if _ABOUT_BIRTH.search(name):
        earlier = f"({found.value} - INTERVAL 100 YEAR)::{found.type}"
        value = f"if({found.value} > '{today}', {earlier}, {found.value})"
        return replace(found, value=value, note="two-digit years are read as in the past")
    if _ABOUT_THE_FUTURE.search(name):
        return found
    if latest <= (limit := today.year + _PLAUSIBLE_YEARS_AHEAD):
        return replace(found, fits=f"{found.fits} AND year({found.value}) <= {limit}")
    doubt = (
        "has two-digit years, which are read as 1969 to 2068, so some lie far ahead. If those are "
        "past, subtract INTERVAL 100 YEAR from them, or save the file with whole years."
    )
    return replace(found, doubt=doubt)


def _zones(column: TextColumn, cells: str) -> dict[str, int]:
    """Return each offset as it is written, and in minutes."""
    zone = f"regexp_extract(x, {literal(f':[0-9.]+ ?(?:[AaPp][Mm] ?)?({_ZONE})$')}, 1)"
    found = column.connection.execute(f"SELECT DISTINCT {zone} FROM ({cells}) LIMIT 200").fetchall()
    zones = {}
    for (written,) in found:
        digits = re.sub(r"\D", "", written).ljust(4, "0")
        zones[written] = (int(digits[:2]) * 60 + int(digits[2:])) * (-1 if "-" in written else 1)
    zones.pop("", None)
    return zones


def _as_written(found: CellFormat, zones: Mapping[str, int]) -> CellFormat:
    offsets = frozenset(zones.values())
    names = " or ".join(
        f"UTC{'-' if at < 0 else '+'}{abs(at) // 60:02}:{abs(at) % 60:02}" if at else "UTC"
        for at in sorted(offsets)[:4]
    )
    more = " and others" if len(offsets) > 4 else ""
    return replace(found, note=f"times are as written, in {names}{more}", offsets=offsets)
