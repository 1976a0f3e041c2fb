"""A filter on a value that the column does not hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rapidfuzz import fuzz, process, utils
from rapidfuzz.distance import OSA
from sqlglot import exp

from nlsql.catalog.values import is_date, literal
from nlsql.checks.inspection import Inspection, sample_of, string_in
from nlsql.database.worker.samples import is_free_text, is_prose
from nlsql.language.words import without_accents
from nlsql.sql.nodes import holder_of
from nlsql.sql.scope import Block, Place

_MAX_VALUES = 20
_DISTINCT_VALUES = 2000
_MISSPELT = 80
_NEAREST = 3
_MAX_QUOTED_CHARACTERS = 60
_CHARACTERS_PER_SLIP, _MAX_SLIPS = 4, 2


@dataclass(frozen=True)
class _Missing:
    place: Place
    node: exp.Expr
    is_certain: bool
    """Whether the whole column was searched."""
    may_be_harmless: bool
    """Whether it is ruled out, or is listed beside a value that the column holds."""
    listed: Sequence[str]


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    for missing in _missing_values(block, inspection):
        place, value = missing.place, missing.node.name
        if place.column.is_secret:
            if missing.is_certain:
                yield f"No row has that value in {place}."
            continue
        held = _held_values(place, value, inspection)
        nearest = _nearest_values(value, held)
        # Where no value may be compared with it, a slip cannot be told from an honest absence.
        if missing.may_be_harmless and held:
            others = (text for text in held if text not in missing.listed)
            if not (meant := [text for text in others if _may_mean(value, text)]):
                inspection.is_inconclusive |= len(held) >= _DISTINCT_VALUES - 1
                continue
            nearest = _nearest_values(value, meant)
        listed = ", ".join(literal(text[:_MAX_QUOTED_CHARACTERS]) for text in nearest)
        hint = f" Nearest: {listed}." if nearest else ""
        if missing.is_certain:
            yield f"No row has {place} = {literal(value)}.{hint}"
        elif nearest and _is_suspect(missing.node, value, nearest, inspection):
            yield f"No row in a sample has {place} = {literal(value)}.{hint}"


def _may_mean(value: str, held: str) -> bool:
    """Whether the two differ only by case, accents, a slip, or a shortening such as US."""
    short, long = sorted((_plain(value), _plain(held)), key=len)
    if not short or re.findall(r"\d+", short) != re.findall(r"\d+", long):
        return False
    initials = "".join(word[0] for word in long.split())
    return (
        OSA.distance(short, long) <= min(len(short) // _CHARACTERS_PER_SLIP, _MAX_SLIPS)
        or long.replace(" ", "").startswith(short.replace(" ", ""))
        or set(short.split()) <= set(long.split())
        or (len(initials) > 1 and short.startswith(initials) and len(short) <= len(initials) + 1)
    )


def _is_suspect(node: exp.Expr, value: str, nearest: list[str], inspection: Inspection) -> bool:
    """Whether a value that a sample lacks also matched no row, or looks like a misspelling."""
    if node.parent and inspection.was_passed(node.parent) is False:
        return True
    return any(fuzz.ratio(value, text, processor=_plain) >= _MISSPELT for text in nearest)


def _missing_values(block: Block, inspection: Inspection) -> Iterator[_Missing]:
    for (place, _), nodes in _lists(block, inspection).items():
        # A day on which nothing happened, or a blank, is a fair thing to ask about.
        asked = [node for node in nodes if not is_date(node.name) and re.search(r"\w", node.name)]
        verdicts = [inspection.holds(place, ("=", exp.Literal.string(node.name))) for node in asked]
        if False in verdicts and not inspection.holds(place, ("IS NOT", exp.Null())):
            continue
        may_be_harmless = any(verdicts) or (len(asked) == 1 and _is_ruled_out(asked[0]))
        listed = [node.name for node in nodes]
        for node, is_held in zip(asked, verdicts, strict=True):
            if not is_held:
                yield _Missing(place, node, is_held is not None, may_be_harmless, listed)


def _lists(block: Block, inspection: Inspection) -> dict[tuple[Place, int], list[exp.Expr]]:
    """Gather the texts that each filter offers a column. `a = 'x' OR a = 'y'` is one list."""
    lists: dict[tuple[Place, int], list[exp.Expr]] = {}
    stored_place = inspection.resolution.stored_place
    for test in block.own(exp.EQ, exp.NEQ, exp.In):
        if isinstance(test, exp.EQ) and inspection.was_passed(test):
            continue
        sides = [test.this, *test.expressions[:_MAX_VALUES], test.args.get("expression")]
        whole: exp.Expr = test
        while not isinstance(test, exp.NEQ) and isinstance(whole.parent, exp.Or | exp.Paren):
            whole = whole.parent
        if place := stored_place(sides[0], block) or stored_place(sides[-1], block):
            texts = [node for node in sides if node and string_in(node, block)]
            lists.setdefault((place, id(whole)), []).extend(texts)
    return lists


def _is_ruled_out(node: exp.Expr) -> bool:
    test = node.parent
    return isinstance(test, exp.NEQ) != isinstance(test and holder_of(test), exp.Not)


def _held_values(place: Place, value: str, inspection: Inspection) -> list[str]:
    """List the values in a sample of the column, apart from masked ones and free text."""
    inspection, place = inspection.where_whole(place, value)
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
    return [text for text, row in held.items() if not (rows.is_hidden(row, 0) or is_prose(text))]


def _nearest_values(value: str, held: Sequence[str]) -> list[str]:
    cutoff = 0 if len(held) <= 2 * _NEAREST else 50
    found = process.extract(
        value, held, scorer=fuzz.WRatio, processor=_plain, limit=_NEAREST, score_cutoff=cutoff
    )
    return [text for text, _, _ in found]


def _plain(text: str) -> str:
    return utils.default_process(without_accents(text))
