"""Filling in the cells that an answer cites."""

import re
from dataclasses import dataclass
from decimal import Decimal

from nlsql.core.references import Results
from nlsql.core.results import Cell, cell_text, is_label_name
from nlsql.errors import ActionError
from nlsql.language.figures import CHECKED, CURRENCY_SIGNS, PERCENT, scale_after
from nlsql.language.numbers import as_decimal, decimals_of, format_number, numbers_in
from nlsql.privacy.kinds import find_marker

_MAX_CITED_CHARACTERS = 2000
_CITATION = re.compile(r"\{+\s*(r\d[^{}]*|[^\W\d][\w.\[\]()*]*)\s*\}+")
_WITHOUT_BRACES = re.compile(r"\br\d+(?:\[\d+\]|\.[^\W\d]\w*)")


@dataclass(frozen=True)
class Filled:
    text: str
    unchecked: str
    """The text with a mark in place of each cell that comes from the data."""
    cells: tuple[Cell, ...]
    problems: tuple[str, ...]
    has_hidden: bool


def fill_citations(draft: str, results: Results, locale: str) -> Filled:
    first, *rest = _CITATION.split(draft)
    text = unchecked = first
    cells, problems, has_hidden = [], [], False
    for reference, after in zip(rest[::2], rest[1::2], strict=True):
        try:
            cell = results.cell(reference)
            _check_setting(cell, text, after)
        except ActionError as error:
            problems.append(str(error))
            unchecked += CHECKED + after
            continue
        shown = _without_doubled_signs(_show(cell, locale, text), text, after)
        text += shown + after
        has_hidden |= cell.is_hidden
        # A constant from the model's own query is checked as if the model had typed it here.
        unchecked += (CHECKED if cell.is_evidence or cell.is_hidden else shown) + after
        if cell.is_evidence:
            cells.append(cell)
    problems += [f"Put braces around {name}." for name in _WITHOUT_BRACES.findall(unchecked)]
    if marker := find_marker(draft):
        problems.append(f"Cite the cell in place of {marker}, and the user sees its value.")
    return Filled(text, unchecked, tuple(cells), tuple(problems), has_hidden)


def _check_setting(cell: Cell, before: str, after: str) -> None:
    """Raise ActionError if the words around a true cell make a false figure of it."""
    name, display = f"{cell.result.id}.{cell.name}", cell.result.display or ""
    if cell.value is None:
        raise ActionError(f"{name} is NULL. Say in words that there is no value.")
    if cell.is_hidden and not cell.is_evidence and numbers_in(cell_text(cell.value)):
        # The usual check of such a cell would quote it.
        raise ActionError(f"{name} may hold a number that you wrote, so it cannot be cited.")
    if cell.number is None:
        return
    if PERCENT.match(after) and "%" not in display and cell.origin.scale in ("fraction", "count"):
        raise ActionError(
            f"{name} is a {cell.origin.scale}, not a percentage. "
            "Use format_number with style percent, or multiply the ratio by 100."
        )
    scale = scale_after(after)
    if before[-1:].isdigit() or after[:1].isdigit() or scale not in {1, *cell.origin.assumed}:
        raise ActionError(f"{name} is filled in whole. Add no digits or magnitude to it.")


def _show(cell: Cell, locale: str, before: str) -> str:
    number = as_decimal(cell.value)
    if cell.result.display or number is None or _is_label(cell, number):
        text = cell.result.display or cell_text(cell.value)
        return text if len(text) <= _MAX_CITED_CHARACTERS else f"{text[:_MAX_CITED_CHARACTERS]}…"
    is_money = before.endswith(tuple(CURRENCY_SIGNS)) and decimals_of(number) and abs(number) >= 1
    return format_number(number, locale, decimals=2 if is_money else None)


def _is_label(cell: Cell, number: Decimal) -> bool:
    """Whether it is a year or an identifier, which takes no thousands separator."""
    if decimals_of(number) or cell.origin.scale == "count":
        return False
    is_year = isinstance(cell.value, int) and 1900 <= number <= 2100
    is_an_identifier = cell.is_hidden and cell.column not in cell.result.rows.hidden
    return is_year or is_an_identifier or is_label_name(cell.name)


def _without_doubled_signs(shown: str, before: str, after: str) -> str:
    if shown.endswith("%") and PERCENT.match(after):
        shown = shown[:-1].rstrip()
    if before.endswith(tuple(CURRENCY_SIGNS)):
        shown = shown.removeprefix(before[-1])
    return shown
