"""Whether every row that a query takes from a table meets a rule's condition."""

from datetime import date

from sqlglot import exp

from nlsql.checks.definitions.expansion import Expansion, Route, columns_in, has_subtotals
from nlsql.checks.definitions.portable import by_row, portable, with_filter
from nlsql.checks.definitions.trials import implies
from nlsql.sql.nodes import own_nodes

_MAX_NESTING = 12


def obeys(query: Expansion, route: Route, wanted: exp.Expr, today: date) -> bool:
    """The route leads to the table. A query around its outermost block may do the filtering."""
    block = route[0][0]
    conditions = [
        by_row(portable(query.expand(condition, own, route[at:]), today))
        for at, (own, source) in enumerate(route)
        for condition in query.conditions(own, source)
    ]
    if implies(conditions, wanted):
        return True
    select = block.qualified
    calls = map(with_filter, own_nodes(select, exp.AggFunc))
    expanded = (query.expand(own, block, route) for own in calls)
    table = f"{route[-1][1].table.path[-1].casefold()}." if route[-1][1].table else ""
    aggregates = [
        portable(own, today)
        for own in expanded
        if any(name.startswith(table) for name in columns_in(own) or [table])
    ]
    if aggregates and all(implies([*conditions, _rows_of(own)], wanted) for own in aggregates):
        return True
    # A later filter cannot undo what the rows did to a ranking.
    is_final = select.args.get("limit") or any(own.find(exp.Window) for own in select.selects)
    consumers = [own for own in query.consumers(block) if own not in route]
    if is_final or has_subtotals(select) or not consumers or len(route) > _MAX_NESTING:
        return False
    return all(obeys(query, (own, *route), wanted, today) for own in consumers)


def _rows_of(aggregate: exp.Expr) -> exp.Expr:
    """Return the condition under which a row adds to an aggregate."""
    if isinstance(aggregate, exp.Filter):
        return exp.and_(aggregate.expression.this, _rows_of(aggregate.this))
    value = aggregate.this
    value = value.expressions[0] if isinstance(value, exp.Distinct) else value
    is_sum = isinstance(aggregate, exp.Sum)
    return (
        _when_it_counts(value, is_sum=is_sum) if isinstance(aggregate, exp.AggFunc) else exp.true()
    )


def _when_it_counts(value: exp.Expr | None, *, is_sum: bool) -> exp.Expr:
    node = value.unnest() if value else exp.Null()
    if isinstance(node, exp.Null) or (is_sum and node.is_number and not float(node.to_py())):
        return exp.false()
    if is_sum and isinstance(node, exp.Predicate | exp.Not | exp.Connector):
        return node
    if isinstance(node, exp.Mul):
        return exp.and_(*(_when_it_counts(own, is_sum=is_sum) for own in (node.left, node.right)))
    if not isinstance(node, exp.Case | exp.If):
        return exp.true()
    rest = _when_it_counts(node.args.get("default") or node.args.get("false"), is_sum=is_sum)
    for branch in reversed(node.args.get("ifs") or [node]):
        taken = exp.and_(branch.this, _when_it_counts(branch.args["true"], is_sum=is_sum))
        rest = exp.or_(taken, exp.and_(exp.not_(branch.this), rest))
    return rest
