"""Running sqlglot's optimizer on a copy of a statement, which itself stays as written."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.schema import MappingSchema

from nlsql.core.schema import Table
from nlsql.sql.dialects import facts_of

FindByPath = Callable[[Sequence[str]], Table | None]
ViewQuery = Callable[[Table], exp.Query | None]
# These pick columns, or make them, without naming them.
NAMELESS = (exp.Pivot, exp.Summarize, exp.Columns, exp.PositionalColumn, exp.Parameter)
# The optimizer fails in all of these ways on SQL that engines accept.
FAILURES = (
    *(SqlglotError, RecursionError, AssertionError),
    *(LookupError, AttributeError, TypeError, ValueError),
)
_MAX_VIEWS = 40
# Writing aliases out can double the size of a query with each one.
_MAX_NODES = 20_000
_STORED = "stored"


class QualifiedQuery:
    """A copy with names in one case, stars and aliases written out, and columns qualified.

    Where sqlglot gives up, the copy keeps what was done until then.
    """

    def __init__(
        self,
        statement: exp.Expr,
        dialect: str,
        find: FindByPath,
        view_query: ViewQuery | None = None,
    ) -> None:
        """With `view_query`, each view is replaced by its definition."""
        self.statement, self.tree, self.facts = statement, statement.copy(), facts_of(dialect)
        self.is_complete = True
        """Whether sqlglot knew the columns of every table, and finished."""
        self._find, self._view_query, self._views_left = find, view_query, _MAX_VIEWS
        self._tables: list[Table] = []
        # sqlglot changes most nodes in place, so these stay paired. The list keeps their ids taken.
        self._pairs = list(zip(statement.walk(), self.tree.walk(), strict=True))
        self._copies = {id(written): copy for written, copy in self._pairs}
        self._originals = {id(copy): written for written, copy in self._pairs}
        try:
            self._prepare(self.tree)
            self._qualify(dialect)
        except FAILURES:
            self.is_complete = False
        scopes = _scopes(self.tree)
        self.ctes = _cte_references(self.tree, scopes)
        """The CTE that each table node names, by the node's id."""
        self.scopes = {id(scope.expression): scope for scope in scopes}
        """By the id of each query."""
        # sqlglot does not look inside PIVOT or SUMMARIZE.
        for select in self.tree.find_all(exp.Select):
            if id(select) not in self.scopes:
                self.is_complete = False
                self.scopes |= {id(scope.expression): scope for scope in _scopes(select)}

    def copy_of(self, node: exp.Expr) -> exp.Expr:
        """Return the node's counterpart in the copy, or the node if it is not of the statement."""
        return self._copies.get(id(node), node)

    def as_written(self, node: exp.Expr) -> exp.Expr:
        """Return the node's counterpart in the statement, or the node if sqlglot made it."""
        return self._originals.get(id(node), node)

    def table_of(self, node: exp.Expr) -> Table | None:
        index: int | None = node.meta.get(_STORED)
        return None if index is None else self._tables[index]

    def _prepare(self, tree: exp.Expr) -> None:
        """Fold the names, and give each stored table one that no CTE can hide."""
        paths = {id(node): [part.name for part in node.parts] for node in tree.find_all(exp.Table)}
        _fold_names(tree)
        if self.facts.chains_calls:
            _mark_receivers(tree)
        for clause in list(tree.find_all(exp.With)):
            if clause.recursive or self.facts.has_implicit_recursion:
                self.is_complete &= _order_ctes(clause)
        self.is_complete &= not tree.find(*NAMELESS)
        for node in _stored_nodes(tree):
            table = self._find(paths[id(node)])
            self.is_complete &= bool(table) and not node.alias_column_names
            if not table:
                continue
            if not node.alias:
                node.set("alias", exp.TableAlias(this=node.this.copy()))
            if self._view_query and (view := self._view_query(table)):
                self._write_out(node, table, view.copy())
                continue
            node.meta[_STORED] = len(self._tables)
            node.set("this", exp.to_identifier(f"t{len(self._tables)}"))
            node.set("db", exp.to_identifier(_STORED))
            node.set("catalog", None)
            self._tables.append(table)

    def _write_out(self, node: exp.Table, view: Table, query: exp.Query) -> None:
        if not self._views_left:
            self.is_complete = False
            return
        self._views_left -= 1
        self._prepare(query)
        names = [exp.to_identifier(column.name.casefold()) for column in view.columns]
        alias = exp.TableAlias(this=exp.to_identifier(node.alias), columns=names)
        node.replace(exp.Subquery(this=query, alias=alias, joins=node.args.get("joins")))

    def _qualify(self, dialect_name: str) -> None:
        # The names are folded already, and some dialects would put them back into capitals.
        dialect = type(Dialect.get_or_raise(dialect_name))(normalization_strategy="case_sensitive")
        columns = {
            f"t{index}": {column.name.casefold(): "unknown" for column in table.columns}
            for index, table in enumerate(self._tables)
        }
        mapping: dict[str, object] = {_STORED: columns} if columns else {}
        qualify(
            self.tree,
            dialect=dialect,
            schema=MappingSchema(mapping, dialect=dialect, normalize=False),
            allow_partial_qualification=True,
            validate_qualify_columns=False,
            quote_identifiers=False,
            max_nodes=_MAX_NODES,
        )


def table_paths(statement: exp.Expr) -> list[tuple[str, ...]]:
    """List the stored tables that a statement reads, by the parts of their names as written."""
    tree = statement.copy()
    paths = {id(node): tuple(part.name for part in node.parts) for node in _named_tables(tree)}
    _fold_names(tree)
    return list(dict.fromkeys(paths[id(node)] for node in _stored_nodes(tree)))


def table_names(statement: exp.Expr) -> list[str]:
    return list(dict.fromkeys(map(".".join, table_paths(statement))))


def with_first_parts(sql: str, statement: exp.Expr, replacements: Mapping[str, str]) -> str:
    """Replace NAME in NAME.table and NAME.table.column, by its folded text. "" removes it."""
    edits = []
    nodes: list[exp.Table | exp.Column] = [
        *statement.find_all(exp.Table),
        *statement.find_all(exp.Column),
    ]
    for node in nodes:
        first, *rest = node.parts or [exp.Null()]
        new = replacements.get(first.name.casefold())
        if new is not None and len(rest) > isinstance(node, exp.Column):
            start, end = first.meta["start"], first.meta["end"] + 1
            edits.append((start, end if new else sql.index(".", end) + 1, new))
    for start, end, new in sorted(edits, reverse=True):
        sql = sql[:start] + new + sql[end:]
    return sql


def _fold_names(tree: exp.Expr) -> None:
    for identifier in tree.find_all(exp.Identifier):
        identifier.set("this", identifier.name.casefold())


def _mark_receivers(tree: exp.Expr) -> None:
    """Make a column of `name` in `name.upper()`, which sqlglot reads as a schema."""
    for call in list(tree.find_all(exp.Dot)):
        if not isinstance(call.expression, exp.Func) or isinstance(call.parent, exp.Table):
            continue
        parts = [node for node in call.this.dfs() if not isinstance(node, exp.Dot)]
        if all(isinstance(part, exp.Identifier) for part in parts):
            keys = ("this", "table", "db", "catalog")
            call.set("this", exp.Column(**dict(zip(keys, reversed(parts), strict=False))))


def _named_tables(tree: exp.Expr) -> Iterable[exp.Table]:
    """Leave out the calls of table functions."""
    tables = tree.find_all(exp.Table)
    return (node for node in tables if isinstance(node.this, exp.Identifier | exp.Dot))


def _stored_nodes(tree: exp.Expr) -> list[exp.Table]:
    ctes = _cte_references(tree, _scopes(tree)) if tree.find(exp.CTE) else {}
    return [node for node in _named_tables(tree) if id(node) not in ctes]


def _scopes(tree: exp.Expr) -> list[Scope]:
    with suppress(*FAILURES):
        return traverse_scope(tree)
    return []


def _cte_references(tree: exp.Expr, scopes: Sequence[Scope]) -> dict[int, exp.CTE]:
    """Where sqlglot builds no scope, as for PIVOT, a name means any CTE that has it."""
    by_name = {cte.alias: cte for cte in tree.find_all(exp.CTE)}
    found = {id(node): by_name.get(node.name) for node in _named_tables(tree) if not node.db}
    for scope in scopes:
        for node in scope.tables:
            if (namesake := found.get(id(node))) and isinstance(namesake.this, exp.Query):
                source = scope.cte_sources.get(node.name)
                body = source.expression if isinstance(source, Scope) else None
                found[id(node)] = body.find_ancestor(exp.CTE) if body else None
    return {key: cte for key, cte in found.items() if cte}


def _order_ctes(clause: exp.With) -> bool:
    """Put each CTE after those it names, since sqlglot looks only backwards. False if none can."""
    ctes = {cte.alias: cte for cte in clause.expressions}
    uses = {
        name: {node.name for node in cte.find_all(exp.Table) if not node.db} & ctes.keys()
        for name, cte in ctes.items()
    }
    if any(name in used for name, used in uses.items()):
        clause.set("recursive", True)
    sorter = TopologicalSorter({name: used - {name} for name, used in uses.items()})
    try:
        clause.set("expressions", [ctes[name] for name in sorter.static_order()])
    except CycleError:
        return False
    return True
