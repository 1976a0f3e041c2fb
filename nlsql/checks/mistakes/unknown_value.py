"""A filter on a value that the column does not hold."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rapidfuzz import fuzz, process, utils
from sqlglot import exp

from nlsql.catalog.values import is_date, literal
from nlsql.checks.inspection import Inspection, sample_of, string_in
from nlsql.database.worker.samples import is_free_text, is_prose
from nlsql.language.words import without_accents
from nlsql.sql.scope import Block, Place

_MAX_VALUES = 20
_DISTINCT_VALUES = 2000
_MISSPELT = 80
_NEAREST = 3
_MAX_QUOTED_CHARACTERS = 60


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    for place, node, value, is_certain in _missing_values(block, inspection):
        if place.column.is_secret:
            if is_certain:
                yield f"No row has that value in {place}."
            continue
        nearest = _nearest_values(place, value, inspection)
        listed = ", ".join(literal(text[:_MAX_QUOTED_CHARACTERS]) for text in nearest)
        hint = f" Nearest: {listed}." if nearest else ""
        if is_certain:
            yield f"No row has {place} = {literal(value)}.{hint}"
        elif nearest and _is_suspect(node, value, nearest, inspection):
            yield f"No row in a sample has {place} = {literal(value)}.{hint}"


def _is_suspect(node: exp.Expr, value: str, nearest: list[str], inspection: Inspection) -> bool:
    """Whether a value that a sample lacks also matched no row, or looks like a misspelling."""
    if node.parent and inspection.was_passed(node.parent) is False:
        return True
    return any(fuzz.ratio(value, text, processor=_plain) >= _MISSPELT for text in nearest)


def _missing_values(
    block: Block, inspection: Inspection
) -> Iterator[tuple[Place, exp.Expr, str, bool]]:
    """Yield the filter values that were not found, and whether the whole column was searched."""
    for test in block.own(exp.EQ, exp.NEQ, exp.In):
        if isinstance(test, exp.EQ) and inspection.was_passed(test):
            continue
        sides = [test.this, *test.expressions[:_MAX_VALUES], test.args.get("expression")]
        stored_place = inspection.resolution.stored_place
        place = stored_place(sides[0], block) or stored_place(sides[-1], block)
        for node in filter(None, sides) if place else ():
            value = string_in(node, block)
            # A day on which nothing happened, or a blank, is a fair thing to ask about.
            if not (place and value) or is_date(value) or not re.search(r"\w", value):
                continue
            is_held = inspection.holds(place, ("=", exp.Literal.string(value)))
            if is_held is None or (not is_held and inspection.holds(place, ("IS NOT", exp.Null()))):
                yield place, node, value, is_held is not None


def _nearest_values(place: Place, value: str, inspection: Inspection) -> list[str]:
    """List the column's most similar values, apart from masked ones and free text."""
    name, probes = place.column.sql_name, inspection.probes
    rows = probes.run(
        f"SELECT DISTINCT {name} FROM {sample_of(place)} LIMIT {_DISTINCT_VALUES}", is_screened=True
    )
    if rows is None or rows.hidden:
        return []
    if rows.count == _DISTINCT_VALUES and probes.can_scan(place.table):
        wanted = inspection.text(exp.Literal.string(value.strip().lower()))
        alike = probes.run(
            f"SELECT {name} FROM {place.table.sql_name} "
            f"WHERE lower(trim({name})) = {wanted} LIMIT 1"
        )
        rows = replace(rows, values=rows.values + (alike.values if alike else ()))
    held = {str(cell): row for row, (cell,) in enumerate(rows.values) if cell is not None}
    if is_free_text(place.column, held):
        return []
    cutoff = 0 if len(held) <= 2 * _NEAREST else 50
    found = process.extract(
        value, list(held), scorer=fuzz.WRatio, processor=_plain, limit=_NEAREST, score_cutoff=cutoff
    )
    return [text for text, _, _ in found if not (rows.is_hidden(held[text], 0) or is_prose(text))]


def _plain(text: str) -> str:
    return utils.default_process(without_accents(text))
