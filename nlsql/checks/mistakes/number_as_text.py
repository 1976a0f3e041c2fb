"""Numbers that are stored as text, and so are ranked as text, where '9' is above '100'."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from sqlglot import exp

from nlsql.checks.column_types import is_text_type
from nlsql.checks.inspection import Inspection, compared, string_in
from nlsql.core.results import Rows
from nlsql.sql.scope import Block, Place

_NUMBER = re.compile(r"\s*[-+]?(?:\d+\.?\d*|\.\d+)\s*")
# The rest may be a few words for a missing value, such as n/a.
_SHARE_OF_NUMBERS = 0.75

_Operands = Sequence[tuple[exp.Expr, exp.Expr]]
"""Each node to read as a number, with what it stands for if it is an alias or an ordinal."""


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    suspects: dict[Place, list[tuple[exp.Expr, exp.Expr]]] = {}
    for operands in _ranked(block, inspection):
        place = inspection.resolution.stored_place(operands[0][1], block)
        if place and not place.column.is_secret and _may_hold_text(place, inspection):
            suspects.setdefault(place, []).extend(operands)
    for place, operands in suspects.items():
        written = [node.name for node, meant in operands if node is meant and _is_number(node.name)]
        if (values := inspection.first_values(place)) is None:
            # Without a number in the query, nothing suggests that a text column holds them.
            inspection.is_inconclusive |= bool(written)
        if not (numbers := _numbers_in(values or ())):
            continue
        as_text = [Decimal(text) for text in sorted(numbers + written)]
        is_seen = as_text != sorted(as_text)
        # In a subquery a cast alone can change the result, as 9.0 does not equal '9'.
        if not (is_seen or block.select is inspection.statement):
            continue
        changes = _changes_the_result(operands, inspection)
        if changes or (changes is None and is_seen):
            yield (
                f"{place} holds numbers as text, which puts '9' above '100'. "
                "Cast it to a number first."
            )


def _ranked(block: Block, inspection: Inspection) -> Iterator[_Operands]:
    """Yield what is sorted or compared for size, and after it what it is compared with."""
    for node in block.own(exp.Min, exp.Max, exp.Ordered):
        is_outermost = node.parent is block.select.args.get("order")
        projection = block.projection_for(node.this) if is_outermost else None
        yield [(node.this, projection.unalias() if projection else node.this)]
    for test in block.own(exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between):
        for subject, other in compared(test):
            text = string_in(other, block)
            is_converted = other.is_number and inspection.facts.reads_text_as_number
            if not is_converted and (text is None or _is_number(text)):
                yield [(subject, subject), (other, other)]


def _may_hold_text(place: Place, inspection: Inspection) -> bool:
    return is_text_type(place.column) or not (place.column.type or inspection.facts.enforces_types)


def _is_number(value: object) -> bool:
    return isinstance(value, str) and bool(_NUMBER.fullmatch(value))


def _numbers_in(values: Sequence[object]) -> list[str]:
    """Return the texts that are numbers, if most are."""
    filled = [value for value in values if value != ""]
    numbers = [str(value) for value in filled if _is_number(value)]
    return numbers if len(numbers) >= _SHARE_OF_NUMBERS * len(filled) else []


def _changes_the_result(operands: _Operands, inspection: Inspection) -> bool | None:
    """Run the query again with casts, if that is cheap. Codes of one length rank the same."""
    statement, probes = inspection.statement, inspection.probes
    if not probes.can_repeat(statement):
        return None
    cast, twins = inspection.editable_copy()
    for key, meant in {id(node): meant for node, meant in operands}.items():
        twins[key].replace(exp.cast(meant, "double"))
    as_text = inspection.rows or probes.run(inspection.text(statement))
    as_numbers = probes.run(inspection.text(cast))
    if as_text is None or as_numbers is None:
        return None
    pairs = zip(_comparable(as_text), _comparable(as_numbers), strict=False)
    return as_text.count != as_numbers.count or any(one != other for one, other in pairs)


def _comparable(rows: Rows) -> Iterator[list[object]]:
    for row in rows.values:
        yield [float(str(cell)) if _is_number(cell) else cell for cell in row]
