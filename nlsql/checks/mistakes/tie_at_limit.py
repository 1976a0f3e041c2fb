"""A LIMIT that cuts through a tie."""

from collections.abc import Iterator

from sqlglot import exp

from nlsql.checks.inspection import Inspection, alone
from nlsql.sql.scope import Block

_MAX_TIED = 20


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    select = block.select
    order, limit, offset = map(select.args.get, ("order", "limit", "offset"))
    count = limit and (limit.args.get("count") or limit.expression)
    if not (order and count and count.is_int) or offset or order.find(exp.Rand):
        return
    kept, rows = int(count.name), inspection.rows
    is_short = select is inspection.statement and rows and (rows.count or 0) < kept
    if is_short or not kept or (limit and limit.find(exp.LimitOptions) and "TIES" in limit.sql()):
        return
    keys = [_without_aliases(ordered.this, block) for ordered in order.expressions]
    if _never_tie(keys, block, inspection):
        return
    probe = alone(select).select(*(key.copy() for key in keys)).limit(_MAX_TIED).offset(kept - 1)
    edge = inspection.probe(probe)
    last, *rest = edge.values if edge and edge.values else [()]
    # Rows that read the same make no difference, whichever is kept.
    if any(row[-len(keys) :] == last[-len(keys) :] and row != last for row in rest):
        by = ", ".join(map(inspection.text, keys))
        yield f"LIMIT {kept} cuts through a tie in {by}, so it leaves out rows that rank the same."


def _without_aliases(key: exp.Expr, block: Block) -> exp.Expr:
    """Write out the aliases and ordinals in a sort key, so that it can be selected."""
    if projection := block.projection_for(key):
        return projection.unalias()

    def expand(node: exp.Expr) -> exp.Expr:
        is_alias = isinstance(node, exp.Column) and not block.place(node)
        named = block.projection_for(node) if is_alias else None
        return exp.paren(named.unalias()) if named else node

    return key.transform(expand)


def _never_tie(keys: list[exp.Expr], block: Block, inspection: Inspection) -> bool:
    """Whether the keys are unique, or tie only between rows that look the same."""
    shown = [projection.unalias() for projection in block.select.selects]
    if all(part in keys for part in block.groups or shown):
        return True
    columns = [place.column for place in map(block.place, keys) if place]
    return len(block.sources) == 1 and inspection.is_unique(block.sources[0], columns)
