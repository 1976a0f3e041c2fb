"""Resolving the names in a query, for the checks, the repairs, origins and lineage alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from nlsql.core.lookup import find_table
from nlsql.core.schema import Column, Schema, Table
from nlsql.errors import RefusedError
from nlsql.sql.nodes import Node, is_in_condition, own_nodes
from nlsql.sql.parse import parse
from nlsql.sql.qualified import QualifiedQuery, table_names

FindTable = Callable[[str], Table | None]
ROW_IDS = ("rowid", "oid", "_rowid_", "ctid")


@dataclass(frozen=True, eq=False)
class Relation:
    """One source of a SELECT: a table, a CTE, a subquery or a table function."""

    node: exp.Expr
    """As written."""
    qualified: exp.Expr
    table: Table | None
    """The stored table, if it is one and keeps its own columns."""
    query: exp.Expr | None
    """The qualified body of a CTE, a subquery or VALUES."""
    names: Sequence[str]
    """Of its columns as far as they are known, folded and in order."""

    @property
    def label(self) -> str:
        return self.node.name or self.node.alias

    @property
    def qualifier(self) -> exp.Identifier:
        """A new node for the name that its columns are written after."""
        return exp.Identifier(**(self.node.args.get("alias") or self.node).this.args)

    def column(self, name: str) -> Column | None:
        if self.table and name.casefold() in self.names:
            return self.table.columns[self.names.index(name.casefold())]
        return None

    def positions(self, name: str) -> list[int]:
        """Find the columns of this name, or else those that only the engine can name."""
        named = [index for index, own in enumerate(self.names) if own == name.casefold()]
        if named or self.table:
            return named
        return [
            index
            for index, own in enumerate(self.names)
            # Engines rename a repeated name. sqlglot calls an expression without one _col_0.
            if own in ("", "*") or own.startswith("_col_") or own in self.names[:index]
        ]

    def may_have(self, name: str) -> bool:
        if self.table:
            return name.casefold() in (*self.names, *ROW_IDS)
        return not isinstance(self.query, exp.Query) or bool(self.positions(name))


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
    """One SELECT. Its methods take nodes of the statement or of the qualified copy."""

    select: exp.Select
    """As written."""
    qualified: exp.Select
    sources: list[Relation]
    outer: "Block | None"
    """The next one whose sources it can name."""
    _query: QualifiedQuery

    def own(self, *kinds: type[Node]) -> Iterator[Node]:
        """Yield its nodes of these kinds as written, without those of the queries inside it."""
        return own_nodes(self.select, *kinds)

    def sources_for(self, column: exp.Column) -> list[Relation]:
        """Return the source that sqlglot chose, or all that can have a name that it left open."""
        resolved = self._query.copy_of(column)
        name, qualifier = resolved.name.casefold(), resolved.text("table").casefold()
        named = [
            source for source in self.sources if qualifier in ("", source.qualified.alias_or_name)
        ]
        found = [source for source in named if column.is_star or name in source.names]
        found = found or [source for source in named if source.may_have(name)]
        return found if found or not self.outer else self.outer.sources_for(column)

    def sources_in(self, node: exp.Expr) -> set[Relation]:
        """Return the sources of all the columns in an expression."""
        return {own for column in node.find_all(exp.Column) for own in self.sources_for(column)}

    def only_source(self, node: exp.Expr | None) -> Relation | None:
        """Return the one source of a whole column. A field of a struct has none."""
        if not isinstance(node, exp.Column) or isinstance(
            self._query.copy_of(node).parent, exp.Dot
        ):
            return None
        sources = self.sources_for(node)
        return sources[0] if len(sources) == 1 else None

    def place(self, node: exp.Expr | None) -> Place | None:
        """Return the stored column that the node names, if it is of a table in FROM."""
        node = node.unnest() if isinstance(node, exp.Paren) else node
        source = self.only_source(node)
        if node and source and source.table and (column := source.column(node.name)):
            return Place(source, source.table, column)
        return None

    def projection_for(self, node: exp.Expr) -> exp.Expr | None:
        """Return the projection, as written, that an alias or an ordinal stands for."""
        projections = self.select.selects
        if node.is_int and 0 < (ordinal := int(node.to_py())) <= len(projections):
            return projections[ordinal - 1]
        if not isinstance(node, exp.Column) or node.table:
            return None
        name = node.name.casefold()
        return next((part for part in projections if part.alias.casefold() == name), None)

    def value_at(self, position: int) -> exp.Expr | None:
        """Return what the copy selects there. A list of aliases can be longer than its columns."""
        projections = self.qualified.selects
        return projections[position].unalias() if position < len(projections) else None

    def is_unknown(self, column: exp.Column) -> bool:
        if self.sources_for(column):
            return False
        aliased, written = self.projection_for(column), self._query.as_written(column)
        return aliased is None or any(node is written for node in aliased.find_all(exp.Column))

    def is_read_as_text(self, column: exp.Column) -> bool:
        """Whether the engine takes this quoted name for a string, as no column has it."""
        is_quoted = bool(column.this.args.get("quoted")) and not column.table
        return (
            self._query.facts.reads_unknown_name_as_text and is_quoted and self.is_unknown(column)
        )

    @property
    def groups(self) -> list[exp.Expr]:
        """The keys of GROUP BY, with aliases and ordinals written out."""
        keys = self.select.args["group"].expressions if self.select.args.get("group") else []
        return [
            (key if self.place(key) else self.projection_for(key) or key).unalias() for key in keys
        ]

    @property
    def has_outer_join(self) -> bool:
        return any(join.side for join in self.own(exp.Join))

    def equalities(self) -> Iterator[tuple[Place, Place]]:
        """Yield the pairs of columns by which its sources are joined."""
        for node in self.own(exp.EQ):
            left, right = self.place(node.this), self.place(node.expression)
            if left and right and left.source is not right.source and is_in_condition(node):
                yield left, right


class Resolution:
    """The blocks of a statement, built on sqlglot's scopes."""

    def __init__(self, query: QualifiedQuery, describe: FindTable | None = None) -> None:
        """`describe` gives a fuller record of a table from its `sql_name`, as a catalog does."""
        self.query, self._describe = query, describe
        self._blocks: dict[int, Block] = {}
        for select in query.tree.find_all(exp.Select):
            written = query.as_written(select)
            if (scope := query.scopes.get(id(select))) and isinstance(written, exp.Select):
                block = Block(written, select, self._relations(scope), self._outer(select), query)
                self._blocks[id(select)] = block

    @cached_property
    def blocks(self) -> list[Block]:
        """Those of the statement as written, outer ones first."""
        return list(filter(None, map(self.block_of, self.query.statement.find_all(exp.Select))))

    @property
    def has_every_block(self) -> bool:
        return all(map(self.block_of, self.query.statement.find_all(exp.Select)))

    def block_of(self, select: exp.Expr | None) -> Block | None:
        return self._blocks.get(id(self.query.copy_of(select))) if select else None

    def stored_place(self, node: exp.Expr | None, block: Block) -> Place | None:
        """Like `Block.place`, but also through subqueries and CTEs that pass the column on."""
        seen: set[Block] = set()
        while not (place := block.place(node)):
            seen.add(block)
            source = block.only_source(node)
            if not (node and source and isinstance(source.query, exp.Select)):
                return None
            inner, positions = self.block_of(source.query), source.positions(node.name)
            if not inner or inner in seen or len(positions) != 1:
                return None
            if not (passed := inner.value_at(positions[0])):
                return None
            node, block = exp.column(node.name) if passed.is_star else passed, inner
        return place

    def _outer(self, select: exp.Select) -> Block | None:
        holder = select.find_ancestor(exp.CTE, exp.From, exp.Select)
        if holder is None or isinstance(holder, exp.Select):
            return self.block_of(holder)
        # A CTE or the first source sees past the query that holds it, but not into it.
        owner = holder.parent_select
        return self._outer(owner) if owner else None

    def _relations(self, scope: Scope) -> list[Relation]:
        nodes: list[exp.Expr] = [*scope.tables, *scope.derived_tables, *scope.udtfs]
        if len(nodes) > len(scope.tables):
            order = [id(node) for node in scope.walk()]
            nodes.sort(key=lambda node: order.index(id(node)))
        return [self._relation(node) for node in nodes]

    def _relation(self, node: exp.Expr) -> Relation:
        written, renamed = self.query.as_written(node), node.alias_column_names
        if node.args.get("pivots"):
            return Relation(written, node, None, None, ())
        if not renamed and (table := self.query.table_of(node)):
            table = (self._describe and self._describe(table.sql_name)) or table
            names = [column.name.casefold() for column in table.columns]
            return Relation(written, node, table, None, names)
        definition = self.query.ctes.get(id(node), node)
        body = node if isinstance(node, exp.Values) else definition.this
        query = body.unnest() if isinstance(body, exp.Query | exp.Values) else None
        names = [part.output_name for part in query.selects] if isinstance(query, exp.Query) else []
        for aliases in (definition.alias_column_names, renamed):
            names = [*aliases, *names[len(aliases) :]]
        return Relation(written, node, None, query, [name.casefold() for name in names])


def blocks_of(statement: exp.Expr, find: FindTable, dialect: str = "") -> list[Block]:
    """Resolve a tree that may have been edited, and return its blocks, outer ones first."""
    return Resolution(QualifiedQuery(statement, dialect, lambda path: find(".".join(path)))).blocks


def resolve(sql: str, schema: Schema, describe: FindTable | None = None) -> Resolution:
    """Parse and resolve a query. Its trees are shared with other callers: copy them to edit."""
    return Resolution(_qualified(sql, schema), describe)


@lru_cache(maxsize=32)
def _qualified(sql: str, schema: Schema) -> QualifiedQuery:
    _, statement = parse(sql, schema.dialect)
    return QualifiedQuery(
        statement, schema.dialect, lambda path: find_table(schema.tables, ".".join(path))
    )


def tables_if_it_fits(sql: str, schema: Schema) -> list[Table] | None:
    """Return the tables that a query reads, or None if it names anything that the schema lacks."""
    try:
        resolution = resolve(sql, schema)
    except RefusedError:
        return None
    statement = resolution.query.statement
    tables = [find_table(schema.tables, name) for name in table_names(statement)]
    has_unknown_column = any(
        block.is_unknown(column) for block in resolution.blocks for column in block.own(exp.Column)
    )
    if has_unknown_column or not (all(tables) and isinstance(statement, exp.Query)):
        return None
    return list(filter(None, tables))
