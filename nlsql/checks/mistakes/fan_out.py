"""A sum or an average over rows that a join has multiplied."""

from collections.abc import Iterator

from sqlglot import exp

from nlsql.checks.inspection import Inspection, joined_rows
from nlsql.sql.nodes import conditions_of
from nlsql.sql.scope import Block, Relation, blocks_of


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    for aggregate in block.own(exp.Sum, exp.Avg) if len(block.sources) > 1 else ():
        if isinstance(aggregate.this, exp.Distinct) or isinstance(aggregate.parent, exp.Window):
            continue
        amounts = [
            column for column in aggregate.find_all(exp.Column) if not _is_a_test(column, aggregate)
        ]
        sources = {source for column in amounts for source in block.sources_for(column)}
        is_joined = sources and sources < set(block.sources)
        if not is_joined or _all_look_ups(block, sources, inspection):
            continue
        repeats = _repeats(block, sources, aggregate.this)
        if inspection.finds(repeats, _without_own_filters(repeats, block, sources)):
            names = " and ".join(sorted(source.label for source in sources))
            yield (
                f"{inspection.text(aggregate)} counts some rows of {names} more than once, "
                "because the join repeats them. Aggregate before joining."
            )


def _is_a_test(column: exp.Expr, aggregate: exp.Expr) -> bool:
    return column.find_ancestor(exp.Predicate, type(aggregate)) is not aggregate


def _all_look_ups(block: Block, start: set[Relation], inspection: Inspection) -> bool:
    """Whether every other source is joined by a key of its own, so that it adds no rows."""
    reached = set(start)
    pairs = [pair for left, right in block.equalities() for pair in ((left, right), (right, left))]
    for _ in block.sources:
        for source in set(block.sources) - reached:
            by = [
                far.column for near, far in pairs if far.source is source and near.source in reached
            ]
            if inspection.is_unique(source, by) or _is_grouped_by_join(source, reached, block):
                reached.add(source)
    return reached.issuperset(block.sources) and not any(map(_is_optional_join, block.own(exp.EQ)))


def _is_optional_join(test: exp.EQ) -> bool:
    is_a_join = isinstance(test.this, exp.Column) and isinstance(test.expression, exp.Column)
    return is_a_join and isinstance(test.find_ancestor(exp.Or, exp.Select), exp.Or)


def _is_grouped_by_join(source: Relation, reached: set[Relation], block: Block) -> bool:
    """Whether it is a subquery with one row for each value of the columns that join it."""
    query = source.query
    if not isinstance(query, exp.Select) or not (group := query.args.get("group")):
        return False
    joined = {
        own.name.casefold()
        for test in block.own(exp.EQ)
        for own, other in ((test.this, test.expression), (test.expression, test.this))
        if isinstance(own, exp.Column) and block.sources_for(own) == [source]
        if (place := block.place(other)) and place.source in reached
    }
    keys = [
        part.unalias()
        for name, part in zip(source.names, query.selects, strict=False)
        if name in joined
    ]
    return bool(group.expressions) and all(part in keys for part in group.expressions)


def _without_own_filters(repeats: exp.Select, block: Block, sources: set[Relation]) -> exp.Select:
    """Drop the filters on the summed sources, since a sample seldom has the rows they pick."""
    kept = [
        test.copy() for test in conditions_of(block.select) if not block.sources_in(test) <= sources
    ]
    unfiltered = repeats.copy()
    unfiltered.set("where", None)
    for join in unfiltered.args.get("joins") or ():
        if join.side and join.kind in ("", "OUTER"):
            join.args.update(side=None, kind=None)
    return unfiltered.where(*kept)


def _repeats(block: Block, sources: set[Relation], amount: exp.Expr) -> exp.Select:
    """Return a query of the groups in which a row of the sources adds its amount twice."""
    select = joined_rows(block, block.groups)
    copies = blocks_of(select, lambda _: None)[0].sources
    for source, copy in zip(block.sources, copies, strict=False):
        if source not in sources:
            continue
        alias = source.qualifier if source.label else exp.to_identifier(copy.qualified.alias)
        if source.table and source.table.primary_key:
            keys = [exp.var(name) for name in source.table.primary_key]
        else:
            keys = [exp.var("nlsql_row")]
            numbered = exp.select("*", "row_number() OVER () AS nlsql_row").from_(copy.node.copy())
            copy.node.replace(numbered.subquery(alias))
        select.group_by(*(exp.Column(this=key, table=alias.copy()) for key in keys), copy=False)
    return select.having(
        exp.Count(this=exp.Nullif(this=amount.copy(), expression=exp.Literal.number(0))) > 1
    )
