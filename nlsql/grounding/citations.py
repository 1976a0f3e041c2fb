"""Filling in the cells and the expressions that an answer cites."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import cast

from nlsql.core.references import Results
from nlsql.core.results import PREVIEW_ROWS, Cell, Result, cell_text, is_label_name
from nlsql.errors import ActionError
from nlsql.grounding.facts import Facts
from nlsql.language.figures import CURRENCY_SIGNS, figure_at
from nlsql.language.numbers import (
    Style,
    as_decimal,
    decimals_of,
    format_number,
    numbers_in,
    useful_decimals,
)
from nlsql.privacy.kinds import find_marker
from nlsql.sql.placeholders import masked_text
from nlsql.tools.arithmetic import evaluate
from nlsql.tools.format_number import formatted

_MAX_CITED_CHARACTERS = 2000
_CITATION = re.compile(r"\{+\s*([^{}]*?\br\d[^{}]*|[^\W\d][\w.\[\]()*]*)\s*\}+")
_STYLED = re.compile(
    r"(?P<value>.+):\s*(?P<style>number|percent|currency|compact)"
    r"(?:[\s,:]+(?:(?P<currency>[A-Za-z]{3})|(?P<decimals>\d)))*\s*",
    re.DOTALL,
)
_WITHOUT_BRACES = re.compile(r"\br\d+(?:\[\d+\]|\.[^\W\d]\w*)")
_STYLES = "A style after a colon is percent, currency EUR, compact or number, then any decimals."


@dataclass
class Filled:
    text: str = ""
    cells: dict[tuple[int, int], Cell] = field(default_factory=dict)
    """By their start and end in the text."""
    computed: list[Result] = field(default_factory=list)
    """The results of its expressions, numbered after the run's."""
    problems: list[str] = field(default_factory=list)

    @property
    def masked(self) -> str:
        """The text with each cell as the model may see it."""
        text = self.text
        for (start, end), cell in reversed(self.cells.items()):
            if (shown := masked_text(cell)) is not None:
                text = f"{text[:start]}{shown[:_MAX_CITED_CHARACTERS]}{text[end:]}"
        return text


def cited_ids(draft: str) -> list[str]:
    return re.findall(r"(?<![\w.])r\d+\b", " ".join(_CITATION.findall(draft)))


def fill_citations(draft: str, facts: Facts) -> Filled:
    pieces, results = _CITATION.split(draft), facts.results.branch(facts.results)
    filled = Filled(pieces[0])
    for citation, after in zip(pieces[1::2], pieces[2::2], strict=True):
        try:
            cell = _cell(citation.strip(), results, facts.locale)
            _check_setting(cell, filled.text, after)
            shown = _show(cell, facts, filled.text, after)
            filled.cells[len(filled.text), len(filled.text) + len(shown)] = cell
            filled.text += shown
        except ActionError as error:
            filled.problems.append(str(error))
        filled.text += after
    filled.computed = results.new()
    bare = _WITHOUT_BRACES.findall(re.sub("`[^`]*`", "", " ".join(pieces[::2])))
    filled.problems += [f"Put braces around {name}." for name in bare]
    if marker := find_marker(draft):
        filled.problems.append(f"Cite the cell in place of {marker}.")
    return filled


def _cell(citation: str, results: Results, locale: str) -> Cell:
    if styled := _STYLED.fullmatch(citation):
        style, decimals = cast(Style, styled["style"]), styled["decimals"]
        places = int(decimals) if decimals else None
        result = formatted(styled["value"], results, locale, style, places, styled["currency"])
        return Cell(results.add(result), 0, 0)
    try:
        return results.cell(citation)
    except ActionError:
        if re.fullmatch(r"[\w.\[\] ]+", citation):
            raise
        if ":" in citation:
            raise ActionError(f"{{{citation}}} cannot be read. {_STYLES}") from None
    result = evaluate(citation, results).as_result(results.next_id, expression=citation)
    return Cell(results.add(result), 0, 0)


def _check_setting(cell: Cell, before: str, after: str) -> None:
    """Raise ActionError if the signs around a true cell make a false figure of it."""
    name, display = cell.expression, cell.result.display or ""
    if cell.value is None:
        raise ActionError(f"{name} is NULL. Say in words that there is no value.")
    if cell.is_hidden and not cell.is_evidence and numbers_in(cell_text(cell.value)):
        # The usual check of such a cell would quote it.
        raise ActionError(f"{name} may hold a number that you wrote, so it cannot be cited.")
    if cell.number is None:
        return
    suffix = figure_at(after, 0, 0, ())
    if suffix.is_percent and "%" not in display and cell.origin.scale in ("fraction", "count"):
        raise ActionError(
            f"{name} is a {cell.origin.scale}, not a percentage. Cite a ratio as {{…:percent}}."
        )
    if (
        before[-1:].isdigit()
        or after[:1].isdigit()
        or suffix.scale not in {1, *cell.origin.assumed}
    ):
        raise ActionError(f"{name} is filled in whole. Add no digits or magnitude to it.")


def _show(cell: Cell, facts: Facts, before: str, after: str) -> str:
    number, has_sign = as_decimal(cell.value), before.endswith(tuple(CURRENCY_SIGNS))
    if number is not None and not cell.result.display and not _is_label(cell, number, facts):
        return format_number(
            number, facts.locale, decimals=_decimals(cell, number, facts, has_sign)
        )
    text = cell.result.display or cell_text(cell.value).removesuffix("T00:00:00")
    if text.endswith("%") and figure_at(after, 0, 0, ()).is_percent:
        text = text[:-1].rstrip()
    text = text.removeprefix(before[-1]) if has_sign else text
    return text if len(text) <= _MAX_CITED_CHARACTERS else f"{text[:_MAX_CITED_CHARACTERS]}…"


def _decimals(cell: Cell, number: Decimal, facts: Facts, is_money: bool) -> int | None:
    """Give money its cents, and a quotient a few digits. A stored value keeps all of its own."""
    rows, functions = cell.result.rows.values, facts.meaning(cell).functions
    near = rows[0] if len(rows) == 1 else [row[cell.column] for row in rows[:PREVIEW_ROWS]]
    most = max(decimals_of(own) for own in map(as_decimal, near) if own is not None)
    if abs(number) >= 1 and (
        decimals_of(number) == 1 < most < 3 or (is_money and decimals_of(number))
    ):
        return 2
    is_a_quotient = "/" in cell.expression or {"avg", "div"}.intersection(functions)
    return useful_decimals(number) if is_a_quotient and decimals_of(number) > 3 else None


def _is_label(cell: Cell, number: Decimal, facts: Facts) -> bool:
    """Whether it is a year or an identifier, which takes no thousands separator."""
    if decimals_of(number) or cell.origin.scale == "count" or not cell.result.query:
        return False
    meaning = facts.meaning(cell)
    is_stored = not set(meaning.functions) - {"min", "max"}
    is_year = isinstance(cell.value, int) and 1900 <= number <= 2100 and is_stored
    is_an_identifier = cell.is_hidden and cell.column not in cell.result.rows.hidden
    names = [cell.name, *(meaning.sources if is_stored else ())]
    return is_year or is_an_identifier or meaning.is_key or any(map(is_label_name, names))
