"""Which stored columns give each column of a result its values."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sqlglot import exp

from nlsql.core.schema import Column, Table
from nlsql.sql.qualified import NAMELESS, FindByPath, QualifiedQuery, ViewQuery
from nlsql.sql.routes import KEY, VALUE, Change, Pins, Route, is_reducing, operands_of
from nlsql.sql.scope import ROW_IDS, Block, Relation, Resolution

_MEMBERS = r"jsonb?_(?:each(?:_text)?|tree)"
_MAX_STEPS = 20_000


@dataclass(frozen=True)
class Flow:
    """The values of one stored column, on their way into a column of the result."""

    table: Table
    column: Column
    source: int = 0
    """Tells apart two uses of the same table."""
    change: Change = Change.CUT
    keys: tuple[str, ...] = ()
    """The path to the part of a JSON value that is taken."""
    pinned: Pins = field(default_factory=dict)
    """The conditions on its own row."""
    joined: Pins = field(default_factory=dict)
    """The conditions on the rows that it is joined to."""


class _UntraceableError(Exception):
    pass


def trace(
    statement: exp.Expr, dialect: str, find: FindByPath, view_query: ViewQuery | None = None
) -> list[list[Flow]] | None:
    """Return the flows into each column, or None if they cannot be told apart."""
    query = QualifiedQuery(statement, dialect, find, view_query)
    if query.is_complete and isinstance(query.tree, exp.Query):
        with suppress(_UntraceableError, RecursionError, LookupError):
            return _FlowTracer(Resolution(query)).outputs(query.tree)
    return trace(statement, dialect, find) if view_query else None


def possible_flows(statement: exp.Expr, find: FindByPath, *, in_errors: bool = False) -> list[Flow]:
    """List each column that the query may read, by name alone.

    With `in_errors`, leave out those that are only selected, which no error can quote.
    """
    listed = statement.selects if in_errors and isinstance(statement, exp.Select) else []
    skipped = {id(node) for node in (part.unalias() for part in listed) if _is_bare(node)}
    walked = statement.walk(prune=lambda node: id(node) in skipped)
    nodes = [node for node in walked if id(node) not in skipped]
    # Any part of a dotted name may be the column, as in `info.phone` and `email.upper()`.
    parts = [
        node
        for node in nodes
        if isinstance(node, exp.Identifier) and isinstance(node.parent, exp.Column | exp.Dot)
    ]
    names = {part.name.casefold() for part in parts}
    rows = {part.name.casefold() for part in parts if part.arg_key == "this"}
    has_star = any(
        isinstance(node, (exp.Star, *NAMELESS))
        and not (isinstance(node.parent, exp.Count) or node.args.get("group"))
        for node in nodes
    )
    return [
        Flow(table, column)
        for node in statement.find_all(exp.Table)
        if (table := find([part.name for part in node.parts]))
        for column in table.columns
        if has_star
        or node.alias_column_names
        or column.name.casefold() in names
        or node.alias_or_name.casefold() in rows
    ]


def _is_bare(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) or (
        isinstance(node, exp.Star) and not node.args.get("replace")
    )


class _FlowTracer:
    """Walks the qualified copy of a query."""

    def __init__(self, resolution: Resolution) -> None:
        self._resolution = resolution
        self._steps = 0
        self._open: set[tuple[int, int, Change]] = set()

    def outputs(self, query: exp.Query) -> list[list[Flow]]:
        return [list(self._output(query, place, Route())) for place in range(len(query.selects))]

    def _output(
        self, query: exp.Expr, place: int, route: Route, pinned: Mapping[int, list[str]] = {}
    ) -> Iterator[Flow]:
        """`pinned` has what the query around this one requires of its columns, by their places."""
        query = query.unnest()
        # A recursive CTE leads back to itself.
        if (step := (id(query), place, route.change)) in self._open:
            return
        self._open.add(step)
        block = self._resolution.block_of(query)
        if isinstance(query, exp.SetOperation) and not query.args.get("by_name"):
            for side in (query.this, query.expression):
                yield from self._output(side, place, route, pinned)
        elif isinstance(query, exp.Select) and block and not query.is_star:
            inherited = tuple(
                (column.table, column.name, texts)
                for at, texts in pinned.items()
                if isinstance(column := query.selects[at].unalias(), exp.Column)
            )
            own = replace(route, pins=inherited).where(*_conditions(query))
            yield from self._value(query.selects[place], block, own)
        else:
            raise _UntraceableError
        self._open.remove(step)

    def _value(self, node: exp.Expr, block: Block, route: Route) -> Iterator[Flow]:
        self._steps += 1
        if self._steps > _MAX_STEPS or isinstance(node, exp.Star):
            raise _UntraceableError
        if isinstance(node, exp.Column | exp.TableColumn):
            yield from self._column(node, block, route)
        elif isinstance(node, exp.Query):
            for place in range(len(node.selects)):
                yield from self._output(node, place, route)
        elif not is_reducing(node):
            for part, onward in operands_of(node, route):
                yield from self._value(part, block, onward)

    def _column(self, node: exp.Expr, block: Block, route: Route) -> Iterator[Flow]:
        sources = block.sources_for(node) if isinstance(node, exp.Column) else []
        if sources and node.text("table"):
            for source in sources:
                yield from self._in_source(source, block, node.name, route)
            return
        # sqlglot did not place it, so any part of it may be a column or a row of any outer query.
        names = [part.name for part in node.find_all(exp.Identifier)]
        outer: Block | None = block
        while outer:
            for source in outer.sources:
                # An engine has its own names for the columns of a subquery.
                is_near = source in sources if sources else outer is block and not source.table
                if source.qualified.alias_or_name in names:
                    yield from self._in_source(source, outer, "*", route)
                for name in names:
                    yield from self._in_source(source, outer, name, route, is_sure=is_near)
            outer = self._resolution.block_of(outer.qualified.parent_select)

    def _in_source(
        self, source: Relation, block: Block, name: str, route: Route, *, is_sure: bool = True
    ) -> Iterator[Flow]:
        """If it `is_sure` to be from this source, an unknown name stands for the whole row."""
        node, alias = source.qualified, source.qualified.alias_or_name
        pinned, joined = route.pins_of(alias), route.pins_of(alias, is_own=False)
        is_whole_row = is_sure and name not in source.names
        if table := source.table:
            for place in source.positions(name):
                column = table.columns[place]
                yield Flow(table, column, id(node), route.change, route.keys, pinned, joined)
            if is_whole_row and name not in ROW_IDS:
                yield from (Flow(table, column) for column in table.columns)
        elif isinstance(query := source.query, exp.Query):
            by_place = {at: pinned[own] for at, own in enumerate(source.names) if own in pinned}
            for place in range(len(query.selects)):
                if is_whole_row:
                    yield from self._output(query, place, Route(Change.CUT))
                elif source.names[place] == name:
                    yield from self._output(query, place, route, by_place)
        elif (step := (id(node), -1, Change.CUT)) not in self._open:
            self._open.add(step)
            yield from self._from_function(source.query or node, block, name, route, pinned)
            self._open.remove(step)

    def _from_function(
        self, call: exp.Expr, block: Block, name: str, route: Route, pinned: Pins
    ) -> Iterator[Flow]:
        """Follow a column of a table function, such as json_each or unnest."""
        function = call.this
        is_listing = isinstance(function, exp.Anonymous) and re.fullmatch(
            _MEMBERS, function.name.lower()
        )
        if not (is_listing and function.expressions):
            yield from self._value(call, block, Route(Change.CUT))
            return
        part = KEY if name in ("key", "fullkey", "path", "type") else VALUE
        path = [key for step in function.expressions[1:] for key in step.name.split(".")]
        onward = Route(route.change, (*path, part, *route.keys))
        for flow in self._value(function.expressions[0], block, onward):
            yield replace(flow, source=id(call), pinned=pinned)


def _conditions(select: exp.Select) -> tuple[exp.Expr, ...]:
    joins = (join for join in select.args.get("joins") or () if join.side in ("", "LEFT"))
    return tuple(filter(None, [select.args.get("where"), *(join.args.get("on") for join in joins)]))
