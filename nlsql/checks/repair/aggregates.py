"""Aggregates that lack their groups: max(count(*)), or ORDER BY count(*) with no GROUP BY."""

from sqlglot import exp

_GROUPING = ("from_", "joins", "where", "group")


def unnest_aggregate(select: exp.Select) -> str | None:
    """Give the inner aggregate a subquery of its own."""
    outer = select.selects[0].unalias() if len(select.selects) == 1 else None
    if not isinstance(outer, exp.Max | exp.Min | exp.Avg | exp.Sum) or outer.expressions:
        return None
    inner = outer.this
    if not isinstance(inner, exp.Count | exp.Sum | exp.Avg):
        return None
    # In HAVING, and with no groups of its own, it can only be over those of the query around it.
    having = select.find_ancestor(exp.Having)
    borrows = having and not any(map(select.args.get, ("group", "where")))
    grouped = having.parent if having and borrows else select
    if not (grouped and grouped.args.get("group")) or select.args.get("order"):
        return None
    if grouped is not select and inner not in grouped.args["having"].this.iter_expressions():
        return None
    change = f"{inner.sql_name().lower()} inside {outer.sql_name().lower()} needs a subquery"
    clauses = grouped.copy().args
    kept = (*_GROUPING, "having") if grouped is select else _GROUPING
    groups = exp.Select(**{name: clauses.get(name) for name in kept})
    groups.select(exp.alias_(inner.copy(), "n"), copy=False)
    for name in (*_GROUPING, "having"):
        select.set(name, None)
    inner.replace(exp.column("n"))
    select.from_(groups.subquery("per_group"), copy=False)
    return change


def add_groups(select: exp.Select) -> str | None:
    """Group by the plain columns that are selected, if they are sorted by an aggregate."""
    order, columns = select.args.get("order"), [part.unalias() for part in select.selects]
    if not order or select.args.get("group") or order.find(exp.Select, exp.Window):
        return None
    is_plain = all(isinstance(column, exp.Column) and not column.is_star for column in columns)
    if not (is_plain and order.find(exp.Count, exp.Sum, exp.Avg)):
        return None
    select.group_by(*(column.copy() for column in columns), copy=False)
    return "sorting by an aggregate needs GROUP BY"
