"""A bare column beside an aggregate, for which the engine picks any row's value."""

from collections.abc import Iterator

from sqlglot import exp

from nlsql.checks.inspection import Inspection, alone
from nlsql.sql.scope import Block, Place, Relation


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    aggregates = [node for node in block.own(exp.AggFunc) if _is_aggregate(node)]
    if not (aggregates and inspection.facts.allows_ungrouped_columns):
        return
    extremes = {node for node in aggregates if isinstance(node, exp.Min | exp.Max)}
    if inspection.facts.takes_row_of_extreme and len(extremes) == 1 == len(set(aggregates)):
        return
    groups = block.groups
    grouped = set(filter(None, map(block.place, groups)))
    if not block.has_outer_join and not any(block.own(exp.Or)):
        grouped.update(*(pair for pair in block.equalities() if grouped.intersection(pair)))
    bare = [
        column
        for projection in block.select.selects
        for column in projection.walk(prune=lambda node: _is_settled(node, groups))
        if isinstance(column, exp.Column) and not column.is_star and column not in groups
        if (sources := block.sources_for(column)) and block.place(column) not in grouped
        if not any(_is_keyed(source, grouped, inspection) for source in sources)
    ]
    counts = [exp.Count(this=exp.Distinct(expressions=[column.copy()])) for column in bare]
    probe = alone(block.select).select(*counts)
    rows = inspection.probe(probe, smaller=probe) if bare else None
    for at, column in enumerate(bare, -len(bare)):
        if rows and any(row[at] not in (0, 1) for row in rows.values):
            yield (
                f"{inspection.text(column)} has several values beside one aggregate, and the "
                "database picked one of them. Group by it, or leave it out."
            )


def _is_keyed(source: Relation, grouped: set[Place], inspection: Inspection) -> bool:
    return inspection.is_unique(
        source, [place.column for place in grouped if place.source is source]
    )


def _is_aggregate(node: exp.Expr) -> bool:
    is_of_a_row = isinstance(node, exp.Min | exp.Max) and node.expressions
    return isinstance(node, exp.AggFunc) and not (
        is_of_a_row or isinstance(node.parent, exp.Window)
    )


def _is_settled(node: exp.Expr, groups: list[exp.Expr]) -> bool:
    return _is_aggregate(node) or isinstance(node, exp.Query | exp.Filter) or node in groups
