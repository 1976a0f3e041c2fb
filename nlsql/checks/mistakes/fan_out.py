"""A sum or an average over rows that a join has multiplied."""

from collections.abc import Iterator

from sqlglot import exp

from nlsql.checks.blocks import Block, Source
from nlsql.checks.inspection import Inspection, joined_rows
from nlsql.checks.lineage import sources_of


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    for aggregate in block.own(exp.Sum, exp.Avg) if len(block.sources) > 1 else ():
        if isinstance(aggregate.this, exp.Distinct) or isinstance(aggregate.parent, exp.Window):
            continue
        amounts = [
            each for each in aggregate.find_all(exp.Column) if not _is_a_test(each, aggregate)
        ]
        sources = {source for each in amounts for source in block.sources_for(each)}
        if not sources or not sources < set(block.sources) or _all_look_ups(block, sources):
            continue
        if inspection.finds(_repeats(block, sources, aggregate.this)):
            names = " and ".join(sorted(each.node.name or each.alias for each in sources))
            yield (
                f"{inspection.text(aggregate)} counts some rows of {names} more than once, "
                "because the join repeats them. Aggregate before joining."
            )


def _is_a_test(column: exp.Expr, aggregate: exp.Expr) -> bool:
    return column.find_ancestor(exp.Predicate, type(aggregate)) is not aggregate


def _all_look_ups(block: Block, start: set[Source]) -> bool:
    """Whether every other source is joined by its primary key, so that it adds no rows."""
    reached = set(start)
    pairs = [pair for left, right in block.equalities() for pair in ((left, right), (right, left))]
    for _ in block.sources:
        reached |= {
            far.source
            for near, far in pairs
            if near.source in reached and far.table.primary_key == (far.column.sql_name,)
        }
    return reached.issuperset(block.sources) and not any(block.own(exp.Or))


def _repeats(block: Block, sources: set[Source], amount: exp.Expr) -> exp.Select:
    """The groups in which one row of the sources adds its amount more than once."""
    select = joined_rows(block, block.groups)
    for source in sources:
        alias = source.node.args.get("alias") or source.node
        if source.table and source.table.primary_key:
            keys = [exp.var(name) for name in source.table.primary_key]
        else:
            keys = [exp.var("nlsql_row")]
            own = next(each for each in sources_of(select) if each.alias_or_name == source.alias)
            numbered = exp.select("*", "row_number() OVER () AS nlsql_row").from_(own.copy())
            own.replace(numbered.subquery(alias.this.copy()))
        select = select.group_by(*(exp.Column(this=key, table=alias.this.copy()) for key in keys))
    return select.having(
        exp.Count(this=exp.Nullif(this=amount.copy(), expression=exp.Literal.number(0))) > 1
    )
