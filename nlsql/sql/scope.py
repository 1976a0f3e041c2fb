"""The tables and columns that a query names."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from sqlglot import exp

from nlsql.core.lookup import find_table
from nlsql.core.schema import Column, Schema, Table
from nlsql.errors import RefusedError
from nlsql.sql.origins import cte_named, definition_of, sources_of
from nlsql.sql.parse import parse

FindTable = Callable[[str], Table | None]
# sqlglot reads `(TABLE secret)` as a table named TABLE with an alias.
STATEMENT_WORDS = {"table", "show", "desc", "describe", "summarize"}
_Node = TypeVar("_Node", bound=exp.Expr)


@dataclass(frozen=True, eq=False)
class Relation:
    node: exp.Expr
    table: Table | None
    """None for a subquery, a CTE or a function."""

    @property
    def alias(self) -> str:
        return self.node.alias_or_name

    def column(self, name: str) -> Column | None:
        columns = self.table.columns if self.table else ()
        return next((each for each in columns if each.name.casefold() == name.casefold()), None)

    def may_have(self, name: str) -> bool:
        if self.table:
            return bool(self.column(name)) or name.casefold() in ("rowid", "oid", "_rowid_", "ctid")
        definition = definition_of(self.node)
        if not isinstance(query := definition.this, exp.Query):
            return True
        names = self.node.alias_column_names or definition.alias_column_names or query.named_selects
        is_open = "*" in names or len(list(filter(None, names))) < len(query.selects)
        return is_open or name.casefold() in map(str.casefold, names)


@dataclass(frozen=True)
class Place:
    """A stored column, as one source of a query gives it."""

    source: Relation
    table: Table = field(compare=False)
    column: Column

    def __str__(self) -> str:
        return f"{self.table.name}.{self.column.name}"


@dataclass(eq=False)
class Block:
    select: exp.Select
    sources: list[Relation]
    outer: "Block | None"

    def own(self, *kinds: type[_Node]) -> Iterator[_Node]:
        """Its nodes, without those of the queries inside it."""
        return (node for node in self.select.find_all(*kinds) if node.parent_select is self.select)

    def sources_for(self, column: exp.Column) -> list[Relation]:
        """Those that it can be from: one, unless the name is ambiguous or unknown."""
        qualifier = column.table.casefold()
        named = [each for each in self.sources if qualifier in ("", each.alias.casefold())]
        found = [each for each in named if column.is_star or each.may_have(column.name)]
        if found or (qualifier and named) or not self.outer:
            return found
        return self.outer.sources_for(column)

    def place(self, node: exp.Expr | None) -> Place | None:
        node = node.unnest() if isinstance(node, exp.Paren) else node
        if not isinstance(node, exp.Column) or len(found := self.sources_for(node)) != 1:
            return None
        (source,) = found
        column = source.column(node.name)
        return Place(source, source.table, column) if source.table and column else None

    def projection_for(self, node: exp.Expr) -> exp.Expr | None:
        """The projection that an alias or an ordinal stands for."""
        projections = self.select.selects
        if node.is_int and 0 < int(node.name) <= len(projections):
            return projections[int(node.name) - 1]
        is_bare = isinstance(node, exp.Column) and not node.table
        named = (each for each in projections if each.alias.casefold() == node.name.casefold())
        return next(named, None) if is_bare else None

    def is_unknown(self, column: exp.Column) -> bool:
        if self.sources_for(column):
            return False
        aliased = self.projection_for(column)
        return aliased is None or any(each is column for each in aliased.find_all(exp.Column))

    @property
    def groups(self) -> list[exp.Expr]:
        listed = self.select.args["group"].expressions if self.select.args.get("group") else []
        return [
            (each if self.place(each) else self.projection_for(each) or each).unalias()
            for each in listed
        ]

    def equalities(self) -> Iterator[tuple[Place, Place]]:
        """The pairs of columns by which its sources are joined."""
        for node in self.own(exp.EQ):
            left, right = self.place(node.this), self.place(node.expression)
            is_condition = node.find_ancestor(exp.Join, exp.Where, exp.Select) is not self.select
            if left and right and left.source is not right.source and is_condition:
                yield left, right


def blocks_of(statement: exp.Expr, find: FindTable) -> list[Block]:
    """Outer ones first."""
    blocks: dict[int, Block] = {}
    for select in statement.find_all(exp.Select):
        nodes = sorted(sources_of(select), key=_start)
        sources = [Relation(node, _stored(node, find)) for node in nodes]
        # A CTE or a derived table does not see the sources beside it.
        holder = select.find_ancestor(exp.CTE, exp.From, exp.Select)
        outer = blocks.get(id(holder)) if isinstance(holder, exp.Select) else None
        blocks[id(select)] = Block(select, sources, outer)
    return list(blocks.values())


def _stored(node: exp.Expr, find: FindTable) -> Table | None:
    if not isinstance(node, exp.Table) or not isinstance(node.this, exp.Identifier):
        return None
    is_its_own = not (cte_named(node) or node.alias_column_names or node.args.get("pivots"))
    return find(".".join(part.name for part in node.parts)) if is_its_own else None


def _start(node: exp.Expr) -> int:
    return min((each.meta.get("start", 0) for each in node.find_all(exp.Identifier)), default=0)


def table_names(statement: exp.Expr) -> list[str]:
    named = (".".join(path) for path, is_cte in table_references(statement) if not is_cte)
    return list(dict.fromkeys(named))


def tables_if_it_fits(sql: str, schema: Schema) -> list[Table] | None:
    """The tables that a query reads, or None if it names anything that the schema lacks."""
    try:
        _, statement = parse(sql, schema.dialect)
    except RefusedError:
        return None
    found = [find_table(schema.tables, name) for name in table_names(statement)]
    tables = list(filter(None, found))
    known = {column.name.casefold() for table in tables for column in table.columns}
    named = [each.this for each in statement.find_all(exp.Column) if not each.is_star]
    for name in statement.find_all(exp.Identifier):
        if isinstance(name.parent, exp.Alias | exp.TableAlias):
            # Not the label in `sum(total) AS total`, which would vouch for its own column.
            inside = {each.name for each in name.parent.find_all(exp.Column)}
            known |= {name.name.casefold()} if name.name not in inside else set()
    fits = len(tables) == len(found) and all(each.name.casefold() in known for each in named)
    return tables if fits and isinstance(statement, exp.Query) else None


def table_references(statement: exp.Expr) -> Iterator[tuple[tuple[str, ...], bool]]:
    """Each table's name, and whether a CTE of that name is in scope there."""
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
