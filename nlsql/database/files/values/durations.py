"""Lengths of time, such as 25:30:00, 1 day, 1:30:00 or 1h 30m."""

import re
from collections.abc import Collection
from dataclasses import replace

from nlsql.database.files.values.sql_text import (
    CELL,
    CellFormat,
    FormatCandidates,
    matches,
    replaced,
)
from nlsql.database.files.values.study import TextColumn, without

_CLOCK = r"(?:(\d{1,5}) days?,? )?(-?)(\d{1,6}):(\d\d)(?::(\d\d(?:\.\d{1,9})?))?"
_SPELT = r"(?:\d{1,6} ?(?:d|h|hrs?) ?)+(?:\d+ ?(?:m|mins?) ?)?(?:\d+ ?s)?|(?:\d+m ?)?\d+s"
# PT1H30M, of ISO 8601.
_STANDARD = r"P(?:\d+D)?T(?:\d+H)?(?:\d+M)?(?:\d+S)?"
_ANY = re.compile(f"{_CLOCK}|{_SPELT}|{_STANDARD}")
_ABOUT_A_LENGTH = re.compile(r"(?i)duration|elapsed|hours|worked|spent|length|dauer|dur[ée]e|时长")
_IN_HOURS = re.compile(r"(?i)hour|hrs|h+\W?mm|worked|shift|stunden|heures|horas|小时")
_IN_MINUTES = re.compile(
    r"(?i)(?<!h:)(?<!hh_)(?<![hm])m+[\W_]?ss|(?<![a-z])(?:min(?:ute)?s?|pace|lap)(?![a-z])"
)
_ABOUT_OTHER_PAIRS = re.compile(r"(?i)(?<![a-z])(?:ref(?:erence)?|verse|score|ratio|result)s?$")
_NOTE = "a duration, which adds up in hours as sum(epoch(…)) / 3600"


def looks_like_duration(text: str) -> bool:
    return bool(_ANY.fullmatch(text))


def seconds(cell: str) -> float | None:
    """Return the length of a duration that is written like a time of day."""
    if not (found := re.fullmatch(_CLOCK, cell)):
        return None
    days, sign, *parts = found.groups("0")
    hours, minutes, rest = map(float, parts)
    return (-1 if sign else 1) * (((int(days) * 24 + hours) * 60 + minutes) * 60 + rest)


def duration_formats(column: TextColumn, markers: Collection[str]) -> FormatCandidates | None:
    """None for times of day with two digits to the hour, which are in order as text too."""
    shapes = [shape for shape in column.shapes(has_zeros=False) if looks_like_duration(shape)]
    has_two_parts = any(re.fullmatch("9+:99", shape) for shape in shapes)
    if has_two_parts and _ABOUT_OTHER_PAIRS.search(column.name):
        return None
    text = replaced(CELL, "[PT,]", " ")
    has_three = any(re.fullmatch("9+:99:99", shape) for shape in shapes)
    is_in_minutes = has_two_parts and bool(_IN_MINUTES.search(column.name))
    if is_in_minutes:
        text = replaced(text, r"^(\d+):(\d\d)$", r"\1m \2s")
    value = f"to_microseconds(epoch_us(TRY_CAST({text} AS INTERVAL)))"
    fits = f"{matches(f'{_ANY.pattern}|[0-9]+ ?(?:m|mins?)')} AND {value} IS NOT NULL"
    ((misfits, first, longest),) = column.connection.execute(
        f"""SELECT count(*) FILTER (NOT fits), min(line) FILTER (NOT fits), max(epoch({value}))
            FROM (SELECT *, {fits} AS fits FROM ({without(column, markers)}))""".replace(CELL, "x")
    ).fetchall()
    is_in_a_day = (longest or 0) <= 86400
    is_a_length = is_in_minutes or _ABOUT_A_LENGTH.search(column.name)
    if is_in_a_day and not is_a_length and all(shape.startswith("99:") for shape in shapes):
        return None
    found = CellFormat("INTERVAL", fits, value, misfits=misfits, first_misfit=first, note=_NOTE)
    is_clear = _IN_HOURS.search(column.name) or (is_in_a_day and not (is_a_length or has_three))
    if has_two_parts and not (is_in_minutes or is_clear):
        doubt = (
            "has values such as 3:45, which are read as hours and minutes. If they are minutes and "
            "seconds, divide by 60, or put mm:ss in the column's name."
        )
        found = replace(found, doubt=doubt)
    return FormatCandidates({"": found})
