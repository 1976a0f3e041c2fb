"""The tables that a query names, for the guard.

This does not use sqlglot's scopes, which skip some places where a table can stand.
"""

from collections.abc import Iterator

from sqlglot import exp

# sqlglot reads `(TABLE secret)` as a table named TABLE with an alias.
STATEMENT_WORDS = {"table", "show", "desc", "describe", "summarize"}


def table_references(statement: exp.Expr) -> Iterator[tuple[tuple[str, ...], bool]]:
    """Yield each table's name, and whether a CTE of that name is in scope there."""
    for node in statement.walk():
        if isinstance(node, exp.In) and isinstance(field := node.args.get("field"), exp.Column):
            # SQLite's `x IN table`.
            yield tuple(part.name for part in field.parts), _is_cte(field)
        elif isinstance(node, exp.Summarize) and node.this.is_string:
            yield tuple(node.this.name.split(".")), False
        elif isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier | exp.Dot):
            yield tuple(part.name for part in node.parts), _is_cte(node)
            if node.alias and node.name.lower() in STATEMENT_WORDS:
                yield (node.alias,), False


def _is_cte(reference: exp.Table | exp.Column) -> bool:
    if len(reference.parts) > 1:
        return False
    own = reference.find_ancestor(exp.CTE)
    node = reference.parent
    while node:
        clause = node.args.get("with_") or exp.With()
        for cte in clause.expressions:
            # Unless it is recursive, a CTE sees only those before it.
            if own and cte is own and not clause.recursive:
                break
            if cte.alias.casefold() == reference.name.casefold():
                return True
        node = node.parent
    return False
