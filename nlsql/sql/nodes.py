"""Questions about a syntax tree that need no schema."""

from collections.abc import Iterator
from typing import TypeVar

from sqlglot import exp

Node = TypeVar("Node", bound=exp.Expr)


def own_nodes(select: exp.Expr, *kinds: type[Node]) -> Iterator[Node]:
    """Yield a SELECT's nodes of these kinds, without those of the queries inside it."""
    return (node for node in select.find_all(*kinds) if node.parent_select is select)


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
