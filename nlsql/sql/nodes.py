"""Questions about a syntax tree that need no schema."""

from collections.abc import Iterator
from typing import TypeVar

from sqlglot import exp

Node = TypeVar("Node", bound=exp.Expr)


def own_nodes(select: exp.Expr, *kinds: type[Node]) -> Iterator[Node]:
    """Yield a SELECT's nodes of these kinds, without those of the queries inside it."""
    return (node for node in select.find_all(*kinds) if node.parent_select is select)


def conjuncts(condition: exp.Expr) -> list[exp.Expr]:
    """List the tests that AND joins, however they are bracketed. A subquery keeps its brackets."""
    if isinstance(condition, exp.Paren):
        return conjuncts(condition.this)
    if isinstance(condition, exp.And):
        return [test for part in condition.flatten(unnest=False) for test in conjuncts(part)]
    return [condition]


def conditions_of(select: exp.Expr) -> list[exp.Expr]:
    """List the conditions in its WHERE that every row must pass."""
    return conjuncts(where.this) if (where := select.args.get("where")) else []


def holder_of(node: exp.Expr) -> exp.Expr | None:
    """Return the node's parent, past any brackets."""
    holder = node.parent
    while isinstance(holder, exp.Paren):
        holder = holder.parent
    return holder


def is_in_condition(node: exp.Expr) -> bool:
    """Whether it stands in a join or in the WHERE of its own SELECT."""
    return isinstance(node.find_ancestor(exp.Join, exp.Where, exp.Select), exp.Join | exp.Where)


def is_call(node: exp.Expr, *names: str) -> bool:
    """Whether it calls one of these functions, of which sqlglot knows nothing."""
    return isinstance(node, exp.Anonymous) and node.name.lower() in names


def outcomes(choice: exp.Case | exp.If) -> list[exp.Expr]:
    """List the values that it chooses among."""
    values = [branch.args.get("true") for branch in choice.args.get("ifs") or [choice]]
    values += [choice.args.get("default"), choice.args.get("false")]
    return [value for value in values if value]
