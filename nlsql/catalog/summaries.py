"""A few words on what a column holds, where a few are enough."""

import re

from nlsql.database.requests import Sample
from nlsql.database.sampling import is_prose
from nlsql.privacy.names import names_a_person

_MAX_CATEGORIES = 12
_MAX_CATEGORY_CHARACTERS = 40
_ISO_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d(?:[ T]\d\d:\d\d[\d:.+Z -]*)?)?")
_OTHER_DATE = re.compile(
    r"(?:\d{1,4}([-/.])(?:\d{1,2}|[A-Za-z]{3})\1\d{2,4}|\d{1,2} [A-Za-z]{3,9} \d{4}|"
    r"[A-Za-z]{3,9} \d{1,2}, \d{4})(?: [\d: APMapm]+)?"
)


def is_date(value: str) -> bool:
    return bool(_ISO_DATE.fullmatch(value) or _OTHER_DATE.fullmatch(value))


def literal(value: str) -> str:
    """As SQL writes it, and on one line."""
    return "'{}'".format(re.sub(r"[^\S ]", " ", value).replace("'", "''"))


def summarise(sample: Sample) -> dict[str, str]:
    found = {
        name: _summary(name, counts, sample) for name, counts in sample.values.items() if counts
    }
    for name, kind in sample.masked.items():
        if found.get(name):
            found[name] += f", {kind.marker}"
        elif name not in sample.values:
            found[name] = kind.marker
    return {name: summary for name, summary in found.items() if summary}


def _summary(column: str, counts: dict[str, int], sample: Sample) -> str:
    filled = [value for value in counts if value]
    if names_a_person(column, sample.table):
        # The form of a date of birth helps, and nobody's own does.
        is_dated = filled and all(map(is_date, filled))
        return f"dates written as {literal(re.sub(r'[0-9]', '9', filled[0]))}" if is_dated else ""
    if filled and all(map(_ISO_DATE.fullmatch, filled)):
        span = f"{literal(min(filled))} to {literal(max(filled))}"
        return span if sample.is_whole else f"at least {span}"
    if filled and all(map(is_date, filled)):
        return f"text such as {', '.join(map(literal, filled[:2]))}, which does not sort by date"
    # A table of codes has each of them once.
    is_categorical = max(counts.values()) > 1 or len(sample.values) == 1
    is_short = len(counts) <= _MAX_CATEGORIES and max(map(len, counts)) <= _MAX_CATEGORY_CHARACTERS
    if not (is_categorical and is_short) or any(map(is_prose, counts)):
        return ""
    return ", ".join(map(literal, counts)) + ("" if sample.is_whole else " and maybe others")
