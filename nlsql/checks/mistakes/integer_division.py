"""A ratio that is cut to a whole number."""

import re
from collections.abc import Iterator

from sqlglot import exp

from nlsql.checks.inspection import Inspection
from nlsql.core.compare import same_rows
from nlsql.sql.nodes import holder_of, outcomes
from nlsql.sql.scope import Block

_WHOLE_TYPE = re.compile(r"(?:tiny|small|medium|big)?int(?:eger|\d)?\b", re.IGNORECASE)
_FRACTIONAL_TYPE = re.compile(r"real|floa|doub", re.IGNORECASE)
_PASSING_ON = (
    exp.Paren,
    exp.Neg,
    exp.Abs,
    exp.Sum,
    exp.Min,
    exp.Max,
    exp.Nullif,
    exp.Window,
    exp.Filter,
)


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    for division in block.own(exp.Div) if inspection.facts.truncates_division else ():
        is_whole = _is_whole(division, block, inspection)
        if is_whole is False or _is_meant(division, block):
            continue
        changes = _changes_the_result(division, inspection)
        if changes or (changes is None and is_whole):
            yield (
                f"{inspection.text(division)} divides whole numbers, which drops the fraction. "
                "Multiply by 1.0 first."
            )


def _is_whole(node: exp.Expr, block: Block, inspection: Inspection) -> bool | None:
    """Whether the value is an integer, or None if only the data can tell."""
    parts: list[exp.Expr] = []
    if isinstance(node, exp.Count | exp.Length) or node.is_number:
        return node.is_int or not node.is_number
    if isinstance(node, exp.Cast):
        return _is_whole_type(inspection.text(node.to), inspection)
    if isinstance(node, exp.Column):
        place = block.place(node)
        return _is_whole_type(place.column.type, inspection) if place else None
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Coalesce):
        parts = list(node.iter_expressions())
    elif isinstance(node, _PASSING_ON):
        parts = [node.this]
    elif isinstance(node, exp.Case):
        parts = outcomes(node)
    verdicts = {_is_whole(part, block, inspection) for part in parts}
    if False in verdicts or isinstance(node, exp.Avg):
        return False
    return True if verdicts == {True} else None


def _is_whole_type(name: str, inspection: Inspection) -> bool | None:
    if _WHOLE_TYPE.match(name):
        return True
    is_certain = name and (inspection.facts.enforces_types or _FRACTIONAL_TYPE.search(name))
    return False if is_certain else None


def _is_meant(division: exp.Expr, block: Block) -> bool:
    """Whether the fraction is dropped on purpose, as when ages are put in tens."""
    parent = holder_of(division)
    if isinstance(parent, exp.Floor) or (
        isinstance(parent, exp.Cast) and parent.to.is_type(*exp.DataType.INTEGER_TYPES)
    ):
        return True
    divisor = division.args["expression"]
    is_undone = isinstance(parent, exp.Mul) and divisor in (parent.this, parent.expression)
    is_a_group = any(division in list(key.walk()) for key in block.groups)
    # The middle row of a median is at (n + 1) / 2.
    use = division.find_ancestor(exp.In, exp.EQ, exp.Offset, exp.Select)
    is_a_place = divisor.name == "2" and isinstance(use, exp.In | exp.EQ | exp.Offset)
    return bool(divisor.is_int) and (is_undone or is_a_group or is_a_place)


def _changes_the_result(division: exp.Expr, inspection: Inspection) -> bool | None:
    exact, twins = inspection.editable_copy()
    twin = twins[id(division)]
    twin.set("this", exp.Paren(this=twin.this) * exp.Literal.number("1.0"))
    cut = inspection.rows or inspection.probe(inspection.statement)
    if cut is not None and (whole := inspection.probe(exact)) is not None:
        return not same_rows(cut.values, whole.values, is_ordered=False)
    probes = inspection.probes
    cut, whole = (
        probes.run(inspection.text(probes.on_samples(query)))
        for query in (inspection.statement, exact)
    )
    return (cut and whole and not same_rows(cut.values, whole.values, is_ordered=False)) or None
