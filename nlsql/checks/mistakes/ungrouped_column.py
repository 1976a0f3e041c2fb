"""A bare column beside an aggregate, for which the engine picks any row's value."""

from collections.abc import Iterator

from sqlglot import exp

from nlsql.checks.grouping import Grouping, is_aggregate
from nlsql.checks.inspection import Inspection, alone
from nlsql.sql.scope import Block

_SHOWN_GROUPS = 100


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    aggregates = [node for node in block.own(exp.Func) if is_aggregate(node)]
    if not (aggregates and inspection.facts.allows_ungrouped_columns):
        return
    extremes = {node for node in aggregates if isinstance(node, exp.Min | exp.Max)}
    if inspection.facts.takes_row_of_extreme and len(extremes) == 1 == len(set(aggregates)):
        return
    grouping = Grouping(block, inspection, block.groups)
    parts = (part for projection in block.select.selects for part in _of_one_row(projection))
    if not (bare := [part for part in parts if not grouping.determines(part)]):
        return
    counts = [exp.Count(this=exp.Distinct(expressions=[part.copy()])) for part in bare]
    probe = alone(block.select).select(*counts)
    if block.groups and not (probe.args.get("limit") or probe.args.get("offset")):
        # There may be more groups than a probe can return.
        probe = probe.having(exp.or_(*(count > 1 for count in counts))).limit(_SHOWN_GROUPS)
    rows = inspection.probe(probe, smaller=probe)
    for at, part in enumerate(bare, -len(bare)):
        if rows and any(row[at] not in (0, 1) for row in rows.values):
            yield (
                f"{inspection.text(part)} has several values beside one aggregate, and the "
                "database picked one of them. Group by it, or leave it out."
            )


def _of_one_row(node: exp.Expr) -> Iterator[exp.Expr]:
    """Yield the largest parts outside any aggregate, since days may vary where years do not."""
    if is_aggregate(node) or isinstance(node, exp.Query | exp.Filter) or node.is_star:
        return
    is_a_value = isinstance(node, exp.Condition) and not (
        isinstance(node, exp.If) and isinstance(node.parent, exp.Case)
    )
    if is_a_value and not (node.find(exp.Query, exp.Window) or any(map(is_aggregate, node.walk()))):
        yield node
    else:
        for child in node.iter_expressions():
            yield from _of_one_row(child)
