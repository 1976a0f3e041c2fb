"""Finding the dates in a query's text."""

import re
from collections.abc import Iterator

from nlsql.saved.moving_dates import PLACEHOLDER

DATE = re.compile(r"(?<![\d.])(?:19|20)\d\d-\d\d(?:-\d\d)?(?!\d)")
_CLOCK = re.compile(r"\b(?:now|current_date|current_timestamp|curdate|today|getdate)\b", re.I)
_OPERATOR = re.compile(r"(>=|<=|>|<|=|\bBETWEEN|\bAND)\s*(?:\w+\s*\(?\s*)?'?\Z", re.IGNORECASE)
_SYNONYMS = {"BETWEEN": ">=", "AND": "<="}


def uses_clock(sql: str) -> bool:
    return bool(_CLOCK.search(sql))


def operator_before(sql: str, place: int) -> str:
    """How the date at `place` is compared, with BETWEEN as >= and <=."""
    match = _OPERATOR.search(sql[max(0, place - 40) : place])
    return _SYNONYMS.get(match[1].upper(), match[1]) if match else "="


def dates_in(sql: str) -> Iterator[re.Match[str]]:
    """The moving dates and the fixed ones in a saved query."""
    return re.finditer(f"{PLACEHOLDER.pattern}(?:-\\d\\d)*|{DATE.pattern}", sql)
