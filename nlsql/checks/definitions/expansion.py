"""A query's expressions in terms of stored columns, with no aliases, CTEs or subqueries."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from sqlglot import exp

from nlsql.language.words import terms_of
from nlsql.sql.nodes import conjuncts, own_nodes
from nlsql.sql.scope import Block, Place, Relation, Resolution

Route = tuple[tuple[Block, Relation], ...]
"""How rows come from a table to an outer query: each block with its source, outermost first."""
TYPE, IS_KEY, VALUES = "nlsql_type", "nlsql_is_key", "nlsql_values"
# Each alias of a chain can double the size of an expression.
_MAX_COLUMNS = 20_000
_MAX_DEPTH = 20


class TooComplexError(Exception):
    pass


class Expansion:
    """A stored column becomes one named `table.column`, with its TYPE and IS_KEY as meta."""

    def __init__(self, resolution: Resolution) -> None:
        self.blocks, self._resolution = resolution.blocks, resolution
        self._columns_left = _MAX_COLUMNS

    def conditions(self, block: Block, source: Relation | None = None) -> list[exp.Expr]:
        """List those that a source's rows must pass. With no source, list them all."""
        select = block.qualified
        # HAVING cannot take a group's rows back out of a subtotal.
        clauses = ("where",) if source and has_subtotals(select) else ("where", "having")
        found = [own.this for name in clauses if (own := select.args.get(name))]
        for join in own_nodes(select, exp.Join):
            is_joined = source is not None and join.this is source.qualified
            sides = ("", "LEFT" if is_joined else "RIGHT")
            applies = join.side in sides and (is_joined or join.kind != "ANTI")
            if is_joined and join.side and not self._is_used(source, block, join):
                # Such a join drops no row, and adds nothing to any.
                continue
            if join.args.get("on") and (applies or source is None):
                found.append(join.args["on"])
        return found

    def _is_used(self, source: Relation | None, block: Block, join: exp.Join) -> bool:
        columns = block.qualified.find_all(exp.Column)
        outside = (own for own in columns if own.find_ancestor(exp.Join) is not join)
        return any(source in block.sources_for(own) for own in outside)

    def consumers(self, block: Block) -> list[tuple[Block, Relation]]:
        return self._consumers.get(block, [])

    def expand(
        self, node: exp.Expr, block: Block, route: Route | None = None, depth: int = 0
    ) -> exp.Expr:
        """With a `route`, only the columns that come by it keep their names."""

        def is_leaf(part: exp.Expr) -> bool:
            return isinstance(part, exp.Column | exp.Query)

        holder = exp.Paren(this=node.copy())
        pairs = list(zip(node.walk(prune=is_leaf), holder.this.walk(prune=is_leaf), strict=True))
        for own, copy in pairs:
            if isinstance(own, exp.Column) and not own.is_star:
                copy.replace(self._column(own, block, route, depth))
            elif isinstance(own, exp.Query):
                copy.replace(self._subquery(own, depth))
            elif own.is_star and isinstance(own.parent, exp.Count) and route is None:
                copy.replace(self._counted(block, depth) or copy)
        expanded: exp.Expr = holder.this
        return expanded

    def _column(self, node: exp.Column, block: Block, route: Route | None, depth: int) -> exp.Expr:
        self._columns_left -= 1
        if self._columns_left < 0:
            raise TooComplexError
        source = block.only_source(node)
        unknown = exp.column(f"{id(source)} {node.name}", quoted=True)
        if depth > _MAX_DEPTH or not (route is None or (route and source is route[0][1])):
            return unknown
        if place := block.place(node):
            return _stored_column(place)
        if not source:
            aliased = block.projection_for(node)
            return self.expand(aliased.unalias(), block, route, depth + 1) if aliased else unknown
        inner = route[1][0] if route and route[1:] else next(self._blocks_in(source.query), None)
        positions = source.positions(node.name)
        if not (inner and len(positions) == 1 and (value := inner.value_at(positions[0]))):
            return unknown
        return exp.Paren(this=self.expand(value, inner, route and route[1:], depth + 1))

    def _counted(self, block: Block, depth: int) -> exp.Expr | None:
        """To count the rows of SELECT DISTINCT x, or of GROUP BY x, is to count each x once."""
        inner = next(self._blocks_in(block.sources[0].query), None) if block.sources else None
        if not inner or len(block.sources) > 1:
            return None
        select = inner.qualified
        group = select.args.get("group")
        keys = select.selects if select.args.get("distinct") else group.expressions if group else []
        # Any that the outer query groups by are the same throughout each count.
        fixed = [self.expand(own, block, None, depth + 1).unnest() for own in block.groups]
        values = (self.expand(own.unalias(), inner, None, depth + 1) for own in keys)
        varying = [own for own in values if own.unnest() not in fixed]
        return exp.Distinct(expressions=varying) if len(varying) == 1 else None

    def _subquery(self, query: exp.Query, depth: int) -> exp.Expr:
        """Give a lone aggregate's value, or else a name for what the subquery is made of."""
        parts: list[str] = []
        for block in self._blocks_in(query.unnest()):
            select = block.qualified
            values = [self.expand(own.unalias(), block, None, depth + 1) for own in select.selects]
            is_scalar = len(values) == 1 and not isinstance(query.parent, exp.Predicate)
            if is_scalar and values[0].find(exp.AggFunc):
                return exp.Paren(this=values[0])
            tests = (self.expand(own, block, None, depth + 1) for own in self.conditions(block))
            parts += [own.table.path[-1].casefold() for own in block.sources if own.table]
            parts += [own.sql() for own in values if not isinstance(query.parent, exp.Exists)]
            parts += [_spelling(part) for own in tests for part in conjuncts(own)]
        return exp.column(repr(sorted(parts)), quoted=True)

    def _blocks_in(self, query: exp.Expr | None) -> Iterator[Block]:
        if isinstance(query, exp.SetOperation):
            yield from self._blocks_in(query.left.unnest())
            yield from self._blocks_in(query.right.unnest())
        elif block := self._resolution.block_of(query):
            yield block

    @cached_property
    def _consumers(self) -> dict[Block, list[tuple[Block, Relation]]]:
        found = defaultdict(list)
        for block in self.blocks:
            for source in block.sources:
                for inner in self._blocks_in(source.query):
                    found[inner].append((block, source))
        return found


def _stored_column(place: Place) -> exp.Column:
    table, column = place.table, place.column
    node = exp.column(f"{table.path[-1]}.{column.name}".casefold(), quoted=True)
    # A warehouse declares no keys.
    looks_like_one = terms_of(column.name) in (["id"], [*terms_of(table.path[-1])[-1:], "id"])
    node.meta[IS_KEY] = (
        table.primary_key == (column.sql_name,) if table.primary_key else looks_like_one
    )
    node.meta[TYPE] = column.type.lower()
    return node


def has_subtotals(select: exp.Select) -> bool:
    group = select.args.get("group")
    return bool(group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets))


def columns_in(node: exp.Expr) -> set[str]:
    return {column.name for column in node.find_all(exp.Column)}


def _spelling(test: exp.Expr) -> str:
    if isinstance(test, exp.EQ):
        return " = ".join(sorted([test.left.sql(), test.right.sql()]))
    return test.sql()
