"""Which columns and rows of each table a query can need, through sqlglot's optimizer.

The query itself still runs as written, so to fetch too much is safe, and too little is not.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.optimizer.pushdown_predicates import pushdown_predicates
from sqlglot.optimizer.pushdown_projections import pushdown_projections
from sqlglot.optimizer.scope import Scope, traverse_scope

from nlsql.core.schema import Table
from nlsql.database.guard.tables import table_references
from nlsql.sql.nodes import conjuncts
from nlsql.sql.qualified import FAILURES, FindByPath, QualifiedQuery


@dataclass(frozen=True)
class Lookup:
    """A column whose value must be among those of another table's column."""

    column: str
    other_table: str
    other_column: str


@dataclass
class Use:
    """One mention of a table. Only rows that pass every condition and lookup can matter to it."""

    conditions: list[exp.Expr] = field(default_factory=list)
    lookups: list[Lookup] = field(default_factory=list)
    may_be_padded: bool = False
    """Whether an outer join can put NULLs in place of a row that is left out."""


@dataclass
class Need:
    columns: set[str] = field(default_factory=set)
    """Folded."""
    uses: list[Use] = field(default_factory=list)


def needs_of(statement: exp.Expr, find: FindByPath) -> Mapping[str, Need]:
    """Return what is needed of each table, by its name. A table that is absent is needed whole."""
    query = QualifiedQuery(statement, "duckdb", find)
    if not query.is_complete or _has_unnamed_columns(query.tree):
        return {}
    needs: dict[str, Need] = defaultdict(Need)
    try:
        # Columns come first, since simplifying a condition can drop one that DuckDB still reads.
        pruned = pushdown_projections(query.tree.copy()) if _can_prune(query.tree) else query.tree
        for table, column in _columns(pruned, query):
            needs[table.name].columns.add(column)
        for scope in traverse_scope(pushdown_predicates(query.tree, "duckdb")):
            for node in scope.tables:
                if stored := query.table_of(node):
                    needs[stored.name].uses.append(_use(node, scope, query))
    except FAILURES:
        return {}
    # The guard finds tables in places where sqlglot builds no scope.
    named = (find(path) for path, is_cte in table_references(statement) if not is_cte)
    mentions = Counter(table.name for table in named if table)
    return {name: need for name, need in needs.items() if len(need.uses) == mentions[name]}


def _has_unnamed_columns(tree: exp.Expr) -> bool:
    return any(
        isinstance(node, exp.TableColumn)
        or (isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count))
        or (isinstance(node, exp.Join) and (node.method == "NATURAL" or node.args.get("using")))
        for node in tree.walk()
    )


def _can_prune(tree: exp.Expr) -> bool:
    """sqlglot drops columns that UNION BY NAME and ORDER BY ALL still read."""
    return not any(
        node.args.get("by_name")
        or (isinstance(node, exp.Group) and node.args.get("all") and node.parent is not tree)
        or (isinstance(node, exp.Ordered) and node.name.upper() == "ALL")
        for node in tree.walk()
    )


def _columns(tree: exp.Expr, query: QualifiedQuery) -> Iterator[tuple[Table, str]]:
    columns = {(column.table, column.name) for column in tree.find_all(exp.Column)}
    for node in tree.find_all(exp.Table):
        if table := query.table_of(node):
            yield from ((table, name) for alias, name in columns if alias in ("", node.alias))


def _use(node: exp.Table, scope: Scope, query: QualifiedQuery) -> Use:
    select = scope.expression
    joins = select.args.get("joins") or []
    is_direct = node.parent is not None and node.parent.parent is select
    # These pick or pair rows by which others there are.
    depends_on_others = any(join.method or join.args.get("nearest") for join in joins) or any(
        own.args.get("sample") for own in (select, node)
    )
    if not is_direct or depends_on_others:
        return Use()
    use = Use(may_be_padded=any(join.side for join in joins))
    clauses = [where.this] if (where := select.args.get("where")) else []
    for join in joins:
        keeps_left_rows = join.side == "LEFT" or join.kind == "ANTI"
        if join.side in ("", "LEFT") and (join.this is node or not keeps_left_rows):
            clauses += filter(None, [join.args.get("on")])
    for test in (test for clause in clauses for test in conjuncts(clause)):
        if {column.table for column in test.find_all(exp.Column)} == {node.alias}:
            use.conditions.append(test)
        use.lookups += _lookups(test, node.alias, scope, query)
    return use


def _lookups(test: exp.Expr, alias: str, scope: Scope, query: QualifiedQuery) -> Iterator[Lookup]:
    pairs: list[tuple[exp.Expr, exp.Expr, Scope]] = []
    if isinstance(test, exp.EQ):
        pairs = [(test.this, test.expression, scope), (test.expression, test.this, scope)]
    elif isinstance(test, exp.In) and (listed := test.args.get("query")):
        inner = (own for own in scope.subquery_scopes if own.expression is listed.this)
        pairs = [(test.this, _output(own, None), own) for own in inner]
    for own, other, its_scope in pairs:
        is_own = isinstance(own, exp.Column) and own.table == alias
        if is_own and (found := _stored_column(other, its_scope, query)):
            yield Lookup(own.name, *found)


def _stored_column(node: exp.Expr, scope: Scope, query: QualifiedQuery) -> tuple[str, str] | None:
    """Follow a column through the subqueries that pass it on, which add no value to it."""
    seen = set()
    while isinstance(node, exp.Column) and id(node) not in seen:
        seen.add(id(node))
        source = scope.sources.get(node.table)
        if source is None and scope.is_subquery and scope.parent:
            source = scope.parent.sources.get(node.table)
        if isinstance(source, exp.Table) and (table := query.table_of(source)):
            return table.name, node.name
        if not isinstance(source, Scope):
            break
        node, scope = _output(source, node.name), source
    return None


def _output(scope: Scope, name: str | None) -> exp.Expr:
    """Return the projection of that name, or the only one. NULL if there is not exactly one."""
    select = scope.expression
    is_plain = isinstance(select, exp.Select) and not (scope.outer_columns or _is_recursive(select))
    found = [own for own in select.expressions if is_plain and name in (None, own.alias_or_name)]
    return found[0].unalias() if len(found) == 1 else exp.Null()


def _is_recursive(select: exp.Expr) -> bool:
    """sqlglot gives a recursive CTE's mention of itself the scope of its first arm."""
    return isinstance(select.parent, exp.SetOperation)
