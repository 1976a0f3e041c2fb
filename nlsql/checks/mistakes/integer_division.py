"""A ratio that is cut to a whole number."""

import re
from collections.abc import Iterator

from sqlglot import exp

from nlsql.checks.inspection import Inspection
from nlsql.core.compare import same_rows
from nlsql.sql.scope import Block

_TRUNCATING = ("sqlite", "postgres", "trino", "tsql", "redshift")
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
    for division in block.own(exp.Div) if inspection.dialect in _TRUNCATING else ():
        is_whole = _is_whole(division, block, inspection.dialect)
        if is_whole is False or _is_meant(division, block):
            continue
        changes = _changes_the_result(division, inspection)
        if changes or (changes is None and is_whole):
            yield (
                f"{inspection.text(division)} divides whole numbers, which drops the fraction. "
                "Multiply by 1.0 first."
            )


def _is_whole(node: exp.Expr, block: Block, dialect: str) -> bool | None:
    """None where only the data can tell, as it is with any column in SQLite."""
    parts: list[exp.Expr | None] = []
    if isinstance(node, exp.Count | exp.Length) or node.is_number:
        return node.is_int or not node.is_number
    if isinstance(node, exp.Cast | exp.Column):
        place = block.place(node)
        name = node.to.sql(dialect) if isinstance(node, exp.Cast) else place and place.column.type
        is_open = not name or (dialect == "sqlite" and not _FRACTIONAL_TYPE.search(name))
        return True if _WHOLE_TYPE.match(name or "") else None if is_open else False
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Coalesce):
        parts = list(node.iter_expressions())
    elif isinstance(node, _PASSING_ON):
        parts = [node.this]
    elif isinstance(node, exp.Case):
        parts = [*(each.args["true"] for each in node.args["ifs"]), node.args.get("default")]
    verdicts = {_is_whole(each, block, dialect) for each in parts if each}
    return False if False in verdicts or isinstance(node, exp.Avg) else verdicts == {True} or None


def _is_meant(division: exp.Expr, block: Block) -> bool:
    """As when ages are put in tens, or the result is made whole anyway."""
    parent = division.parent.parent if isinstance(division.parent, exp.Paren) else division.parent
    if isinstance(parent, exp.Floor) or (
        isinstance(parent, exp.Cast) and parent.to.is_type(*exp.DataType.INTEGER_TYPES)
    ):
        return True
    divisor = division.args["expression"]
    is_undone = isinstance(parent, exp.Mul) and divisor in (parent.this, parent.expression)
    is_a_group = any(division in list(each.walk()) for each in block.groups)
    return divisor.is_int and (is_undone or is_a_group)


def _changes_the_result(division: exp.Expr, inspection: Inspection) -> bool | None:
    position = next(
        at for at, each in enumerate(inspection.statement.find_all(exp.Div)) if each is division
    )
    exact = inspection.statement.copy()
    twin = list(exact.find_all(exp.Div))[position]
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
