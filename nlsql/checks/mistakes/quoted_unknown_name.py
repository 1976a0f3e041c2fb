"""A misspelt name in double quotes, which SQLite reads as a string."""

from collections.abc import Iterator

from rapidfuzz import fuzz, process
from sqlglot import exp

from nlsql.checks.inspection import Inspection
from nlsql.sql.scope import Block

_SIMILAR = 75
_USED_AS_A_COLUMN = (
    exp.Select,
    exp.AggFunc,
    exp.Distinct,
    exp.Ordered,
    exp.Group,
    exp.Add,
    exp.Sub,
    exp.Mul,
    exp.Div,
)


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    names = [
        column.name for source in block.sources if source.table for column in source.table.columns
    ]
    for column in block.own(exp.Column):
        if not block.is_read_as_text(column):
            continue
        near = process.extractOne(
            column.name, names, scorer=fuzz.ratio, processor=str.casefold, score_cutoff=_SIMILAR
        )
        if _is_meant_as_a_name(column, block, inspection, is_near=bool(near)):
            hint = f" Did you mean {near[0]}?" if near else ""
            yield f'There is no column "{column.name}", so SQLite took it for text.{hint}'


def _is_meant_as_a_name(
    column: exp.Column, block: Block, inspection: Inspection, *, is_near: bool
) -> bool:
    """Tell a misspelt column from a string that was put in double quotes on purpose."""
    parent, own = column.parent, id(column)
    if isinstance(parent, exp.Predicate):
        others = [node for node in parent.iter_expressions() if id(node) != own]
        if place := next(filter(None, map(block.place, others)), None):
            return is_near and not inspection.holds(place, ("=", exp.Literal.string(column.name)))
        return column.arg_key == "this" or is_near
    return is_near or isinstance(parent, _USED_AS_A_COLUMN)
