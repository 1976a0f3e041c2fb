"""A date that is compared with a number, such as the seconds since 1970."""

import re
from collections.abc import Iterator

from sqlglot import exp

from nlsql.catalog.values import is_date
from nlsql.checks.column_types import is_date_type, is_number_type, is_text_type
from nlsql.checks.inspection import Inspection, compared, string_in
from nlsql.sql.nodes import is_call
from nlsql.sql.scope import Block, Place

_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.In)
# sqlglot wraps the argument of most date functions in one of these.
_READERS = (exp.Date, exp.TsOrDsToDate, exp.TsOrDsToTimestamp, exp.Quarter, exp.Extract)
_MAKERS = (
    *(exp.CurrentDate, exp.CurrentTimestamp, exp.Date, exp.TsOrDsToDate),
    *(exp.DateAdd, exp.DateSub, exp.StrToDate, exp.Timestamp, exp.LastDay),
)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
# Seconds or milliseconds since 1970. Engines do read 20240131 and Julian days as dates.
_EPOCH = re.compile(r"\d{9,13}(?:\.\d+)?")
_ADVICE = "Convert one to the other's form."


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    stored_place = inspection.resolution.stored_place
    for test in block.own(*_COMPARISONS):
        for subject, other in compared(test):
            if not (place := stored_place(subject, block)):
                continue
            is_text = is_date(string_in(other, block) or "")
            if is_text or _makes_a_date(other.unnest()):
                is_converted = inspection.facts.enforces_types and not is_text
                if _holds(place, _EPOCH if is_converted else _NUMBER, inspection):
                    yield f"{place} holds numbers, but is compared with a date. {_ADVICE}"
            elif _makes_an_epoch(other) and _holds_dates(place, inspection):
                yield f"{place} holds dates, but is compared with a number. {_ADVICE}"
    for call in block.own(*_READERS, exp.Anonymous):
        place = stored_place(_read_as_date(call), block)
        if place and _holds(place, _EPOCH, inspection):
            yield (
                f"{place} holds numbers that look like seconds or milliseconds since 1970, which a "
                "date function does not read as dates. Convert them first."
            )


def _makes_a_date(node: exp.Expr) -> bool:
    if isinstance(node, exp.Add | exp.Sub) and isinstance(node.expression, exp.Interval):
        return True
    if isinstance(node, exp.Cast):
        return node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
    is_a_maker = isinstance(node, _MAKERS) or is_call(node, "date", "datetime", "now")
    return is_a_maker or _format_of(node).startswith("%Y-")


def _format_of(node: exp.Expr) -> str:
    if is_call(node, "strftime") and node.expressions:
        return str(node.expressions[0].name)
    return node.text("format") if isinstance(node, exp.TimeToStr) else ""


def _makes_an_epoch(node: exp.Expr) -> bool:
    while isinstance(node, exp.Paren | exp.Add | exp.Sub | exp.Mul | exp.Cast):
        node = node.this
    is_written = node.is_number and bool(_EPOCH.fullmatch(node.name))
    return is_written or _format_of(node) == "%s" or is_call(node, "unixepoch", "unix_timestamp")


def _read_as_date(call: exp.Expr) -> exp.Expr | None:
    """Return the argument that a function takes for a date, unless a modifier converts it."""
    if any(text.name.lower() in ("unixepoch", "auto") for text in call.find_all(exp.Literal)):
        return None
    if isinstance(call, exp.Anonymous):
        is_reader = is_call(call, "date", "time", "datetime", "julianday", "strftime")
        columns = (part for part in call.expressions if isinstance(part, exp.Column))
        return next(columns, None) if is_reader else None
    return call.expression if isinstance(call, exp.Extract) else call.args.get("this")


def _holds(place: Place, form: re.Pattern[str], inspection: Inspection) -> bool:
    """Whether the column's values are numbers of this form, whatever type it declares."""
    column = place.column
    if inspection.facts.enforces_types and not (is_number_type(column) or is_text_type(column)):
        return False
    values = None if column.is_secret else inspection.first_values(place)
    if values is None and is_number_type(column):
        if form is _NUMBER and inspection.facts.enforces_types:
            return True
        inspection.is_inconclusive = True
    filled = [str(value) for value in values or () if value not in ("", 0)]
    return bool(filled) and all(map(form.fullmatch, filled))


def _holds_dates(place: Place, inspection: Inspection) -> bool:
    if is_number_type(place.column) or place.column.is_secret:
        return False
    if inspection.facts.enforces_types and is_date_type(place.column):
        return True
    filled = [str(value) for value in inspection.first_values(place) or () if value]
    return bool(filled) and all(map(is_date, filled))
