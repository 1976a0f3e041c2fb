"""Which stored columns give each column of a result its values, by sqlglot's scopes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import chain

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from nlsql.core.schema import Column, Table

FindTable = Callable[[Sequence[str]], Table | None]
Definition = Callable[[Table], exp.Query | None]
KEY, VALUE = "#key", "#value"
"""In a path, these stand for the name and the value of any member of a JSON object or array."""
# These tell at most a number, a date or a truth value about what they are given.
_REDUCING = (
    *(exp.Count, exp.Sum, exp.Avg, exp.Length, exp.StrPosition, exp.Predicate, exp.RegexpLike),
    *(exp.Date, exp.Extract, exp.TimeToStr, exp.DateTrunc, exp.TimestampTrunc),
)
_PASSING_FIRST = (
    *(exp.Alias, exp.Paren, exp.Window, exp.Collate, exp.Nullif, exp.AnyValue, exp.IgnoreNulls),
    *(exp.First, exp.Last, exp.FirstValue, exp.LastValue, exp.ArgMax, exp.ArgMin),
)
_PASSING_ANY = (exp.Coalesce, exp.Min, exp.Max, exp.Lag, exp.Lead, exp.Distinct)
_REWRITING = (
    *(exp.Upper, exp.Lower, exp.Initcap, exp.DPipe, exp.Concat, exp.GroupConcat, exp.ArrayAgg),
)
_MEMBERS = r"jsonb?_(?:each(?:_text)?|tree)"
_EXTRACTING = (exp.JSONExtract, exp.JSONExtractScalar, exp.JSONBExtract, exp.JSONBExtractScalar)
_EXTRACTING_BY_NAME = r"jsonb?_(?:extract\w*|value|query|unquote)"
_NAMELESS = (exp.Star, exp.Pivot, exp.Summarize, exp.Columns, exp.PositionalColumn)
_MAX_STEPS, _MAX_VIEWS = 20_000, 40


class Change(IntEnum):
    NONE = 0
    REWRITTEN = 1
    """Put into another case, or joined to other text."""
    CUT = 2
    """Or changed in any other way."""


Pins = Mapping[str, list[str]]
"""The texts that columns must equal, by the columns' names in lower case."""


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
    """Of the same row."""
    joined: Pins = field(default_factory=dict)
    """Of the rows that it is joined to."""


@dataclass(frozen=True)
class _Route:
    change: Change = Change.NONE
    keys: tuple[str, ...] = ()
    pins: tuple[tuple[str, str, list[str]], ...] = ()
    """A source's alias, one of its columns, and the texts that this must equal."""

    def changed(self, change: Change) -> "_Route":
        return replace(self, change=max(self.change, change))

    def where(self, *conditions: exp.Expr) -> "_Route":
        return replace(self, pins=(*self.pins, *chain(*map(_pins, conditions))))

    def pins_of(self, alias: str, *, is_own: bool = True) -> Pins:
        return {name: texts for table, name, texts in self.pins if (table == alias) == is_own}


class _UntraceableError(Exception):
    pass


def trace(
    statement: exp.Expr, dialect: str, find: FindTable, definition: Definition
) -> list[list[Flow]] | None:
    """The flows into each column, or None if they cannot be told apart."""
    for expand in (definition, lambda _: None):
        with suppress(_UntraceableError, SqlglotError, RecursionError, LookupError, AssertionError):
            return _Tracer(statement, dialect, find, expand).outputs()
    return None


def possible_flows(statement: exp.Expr, find: FindTable, *, in_errors: bool = False) -> list[Flow]:
    """Each column that the query may read. One that is only listed cannot be quoted `in_errors`."""
    listed = statement.selects if in_errors and isinstance(statement, exp.Select) else []
    skipped = {id(node) for node in (part.unalias() for part in listed) if _is_bare(node)}
    walked = statement.walk(prune=lambda node: id(node) in skipped)
    nodes = [node for node in walked if id(node) not in skipped]
    names = {node.name.casefold() for node in nodes if isinstance(node, exp.Column)}
    has_star = any(
        isinstance(node, _NAMELESS)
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
        or names & {column.name.casefold(), node.alias_or_name.casefold()}
    ]


def _is_bare(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) or (
        isinstance(node, exp.Star) and not node.args.get("replace")
    )


class _Tracer:
    def __init__(
        self, statement: exp.Expr, dialect: str, find: FindTable, definition: Definition
    ) -> None:
        self._find, self._definition = find, definition
        self._tables: dict[str, Table] = {}
        self._steps = 0
        self._query = qualify(
            self._with_plain_names(statement.copy()),
            dialect=dialect,
            schema={
                name: {column.name.casefold(): "unknown" for column in table.columns}
                for name, table in self._tables.items()
            },
            allow_partial_qualification=True,
            validate_qualify_columns=False,
            quote_identifiers=False,
        )
        self._scopes = {id(scope.expression): scope for scope in traverse_scope(self._query)}
        self._open: set[tuple[int, int, Change]] = set()

    def outputs(self) -> list[list[Flow]]:
        if not isinstance(self._query, exp.Query):
            raise _UntraceableError
        places = range(len(self._query.selects))
        return [list(self._output(self._query, place, _Route())) for place in places]

    def _with_plain_names(self, statement: exp.Expr) -> exp.Expr:
        """In one case, with a name of its own for each table, and with views written out."""
        self._steps += _MAX_STEPS // _MAX_VIEWS
        if self._steps > _MAX_STEPS or statement.find(*_NAMELESS[1:]):
            raise _UntraceableError
        found = {
            id(node): self._find([part.name for part in node.parts])
            for node in statement.find_all(exp.Table)
        }
        for identifier in statement.find_all(exp.Identifier):
            identifier.set("this", identifier.name.casefold())
        stored = {
            id(source): source
            for scope in traverse_scope(statement)
            for _, source in scope.selected_sources.values()
            if isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier)
        }
        for node in stored.values():
            if not (table := found[id(node)]) or node.alias_column_names:
                raise _UntraceableError
            alias = exp.TableAlias(this=exp.to_identifier(node.alias_or_name))
            if view := self._definition(table):
                names = [exp.to_identifier(column.name.casefold()) for column in table.columns]
                alias.set("columns", names)
                node.replace(exp.Subquery(this=self._with_plain_names(view.copy()), alias=alias))
                continue
            self._tables[name := f"nlsql_{len(self._tables)}"] = table
            node.set("alias", alias)
            node.set("this", exp.to_identifier(name))
            node.args.update(db=None, catalog=None)
        return statement

    def _output(
        self, query: exp.Expr, place: int, route: _Route, pinned: Mapping[int, list[str]] = {}
    ) -> Iterator[Flow]:
        """`pinned` has what the query around this one requires of its columns, by their places."""
        query = query.unnest()
        # A recursive CTE leads back to itself.
        if (step := (id(query), place, route.change)) in self._open:
            return
        self._open.add(step)
        if isinstance(query, exp.SetOperation) and not query.args.get("by_name"):
            for side in (query.this, query.expression):
                yield from self._output(side, place, route, pinned)
        elif isinstance(query, exp.Select) and not query.is_star:
            inherited = tuple(
                (column.table, column.name, texts)
                for at, texts in pinned.items()
                if isinstance(column := query.selects[at].unalias(), exp.Column)
            )
            own = replace(route, pins=inherited).where(*_conditions(query))
            yield from self._value(query.selects[place], self._scopes[id(query)], own)
        else:
            raise _UntraceableError
        self._open.remove(step)

    def _value(self, node: exp.Expr, scope: Scope, route: _Route) -> Iterator[Flow]:
        self._steps += 1
        if self._steps > _MAX_STEPS or isinstance(node, exp.Star):
            raise _UntraceableError
        if isinstance(node, exp.Column | exp.TableColumn):
            yield from self._column(node, scope, route)
        elif isinstance(node, exp.Query):
            for place in range(len(node.selects)):
                yield from self._output(node, place, route)
        elif not isinstance(node, _REDUCING):
            for part, onward in _parts(node, route):
                yield from self._value(part, scope, onward)

    def _column(self, node: exp.Expr, scope: Scope, route: _Route) -> Iterator[Flow]:
        qualifier = node.text("table")
        outer: Scope | None = scope
        while outer and qualifier not in outer.selected_sources:
            outer = outer.parent
        if outer:
            yield from self._in_source(outer, qualifier, node.name, route)
            return
        # A whole row, or a name that sqlglot did not place, such as a function's argument.
        outer = scope
        while outer:
            for alias in outer.selected_sources:
                name = "*" if alias == node.name else node.name
                yield from self._in_source(outer, alias, name, route, is_sure=name == "*")
            outer = outer.parent

    def _in_source(
        self, scope: Scope, alias: str, name: str, route: _Route, *, is_sure: bool = True
    ) -> Iterator[Flow]:
        """If it `is_sure` to be from this source, an unknown name stands for the whole row."""
        node, source = scope.selected_sources[alias]
        pinned = route.pins_of(alias)
        if isinstance(source, exp.Table) and (table := self._tables.get(source.name)):
            named = [column for column in table.columns if column.name.casefold() == name]
            joined = route.pins_of(alias, is_own=False)
            for column in named:
                yield Flow(table, column, id(node), route.change, route.keys, pinned, joined)
            if is_sure and not named and name not in ("rowid", "oid", "ctid"):
                yield from (Flow(table, column) for column in table.columns)
        elif isinstance(source, Scope) and isinstance(query := source.expression, exp.Query):
            # Inside a recursive CTE, sqlglot gives only its first half.
            query = query.parent if isinstance(query.parent, exp.SetOperation) else query
            names = query.named_selects
            by_place = {at: pinned[own] for at, own in enumerate(names) if own in pinned}
            for place in range(len(query.selects)):
                if names[place : place + 1] == [name]:
                    yield from self._output(query, place, route, by_place)
                elif is_sure and name not in names:
                    yield from self._output(query, place, _Route(Change.CUT))
        elif (step := (id(node), -1, Change.CUT)) not in self._open:
            self._open.add(step)
            call = source.expression if isinstance(source, Scope) else source
            yield from self._from_function(call, scope, name, route, pinned)
            self._open.remove(step)

    def _from_function(
        self, call: exp.Expr, scope: Scope, name: str, route: _Route, pinned: Pins
    ) -> Iterator[Flow]:
        """From a table function, such as json_each or unnest."""
        function = call.this
        is_listing = isinstance(function, exp.Anonymous) and re.fullmatch(
            _MEMBERS, function.name.lower()
        )
        if not (is_listing and function.expressions):
            yield from self._value(call, scope, _Route(Change.CUT))
            return
        part = KEY if name in ("key", "fullkey", "path", "type") else VALUE
        path = [key for step in function.expressions[1:] for key in step.name.split(".")]
        onward = _Route(route.change, (*path, part, *route.keys))
        for flow in self._value(function.expressions[0], scope, onward):
            yield replace(flow, source=id(call), pinned=pinned)


def _parts(node: exp.Expr, route: _Route) -> Iterator[tuple[exp.Expr, _Route]]:
    """The operands whose values reach the value of `node`, and how."""
    operands = list(node.iter_expressions())
    if isinstance(node, exp.Case):
        yield from ((branch, route) for branch in operands if branch is not node.this)
    elif isinstance(node, exp.If):
        yield node.args["true"], route.where(node.this)
        yield from ((branch, route) for branch in operands[2:])
    elif isinstance(node, exp.Filter):
        yield node.this, route.where(node.expression)
    elif isinstance(node, _PASSING_FIRST) or _keeps_its_value(node):
        yield node.this, route
    elif isinstance(node, _PASSING_ANY):
        yield from ((operand, route) for operand in operands)
    elif (keys := _keys_taken(node)) is not None:
        whole = node.expressions[0] if isinstance(node, exp.Anonymous) else node.this
        yield whole, replace(route, keys=(*keys, *route.keys))
    else:
        change = Change.REWRITTEN if isinstance(node, _REWRITING) else Change.CUT
        yield from ((operand, route.changed(change)) for operand in operands)


def _keeps_its_value(node: exp.Expr) -> bool:
    if isinstance(node, exp.Cast):
        return not (node.to.expressions and node.to.is_type(*exp.DataType.TEXT_TYPES))
    is_plain_trim = isinstance(node, exp.Trim) and not node.expression
    return is_plain_trim or (isinstance(node, exp.Order) and bool(node.this))


def _keys_taken(node: exp.Expr) -> list[str] | None:
    """The constant path by which it takes a part of a JSON value or a struct, if it does."""
    if isinstance(node, exp.JSONKeys) or re.fullmatch(
        r"jsonb?_(?:object_)?keys", node.name.lower()
    ):
        return [KEY] if isinstance(node, exp.Func) else None
    if isinstance(node, exp.Anonymous) and re.fullmatch(_EXTRACTING_BY_NAME, node.name.lower()):
        path = node.expressions[1:]
    elif isinstance(node, (*_EXTRACTING, exp.Bracket, exp.Dot)):
        path = [part for part in node.iter_expressions() if part is not node.this]
    else:
        return None
    constant = exp.JSONPath, exp.JSONPathPart, exp.Literal, exp.Identifier
    parts = [part for step in path for part in step.walk()]
    if not all(isinstance(part, constant) for part in parts) or (
        # DuckDB takes a character of a text so.
        isinstance(node, exp.Bracket) and not all(part.is_string for part in parts)
    ):
        return None
    texts = (str(part.this) for part in parts if isinstance(part.this, str | int))
    return [key for text in texts for key in re.split(r"[{},/$.\[\]]", text) if key]


def _conditions(select: exp.Select) -> tuple[exp.Expr, ...]:
    joins = (join for join in select.args.get("joins") or () if join.side in ("", "LEFT"))
    return tuple(filter(None, [select.args.get("where"), *(join.args.get("on") for join in joins)]))


def _pins(condition: exp.Expr) -> Iterator[tuple[str, str, list[str]]]:
    join = condition.parent
    # An outer join's condition holds only for the rows that it adds.
    only = join.this.alias_or_name if isinstance(join, exp.Join) and join.side else None
    test = (condition.this if isinstance(condition, exp.Where) else condition).unnest()
    for part in test.flatten() if isinstance(test, exp.And) else [test]:
        operands = list(part.iter_expressions()) if isinstance(part, exp.EQ | exp.In) else []
        columns = [side for side in operands if isinstance(side, exp.Column)]
        texts = [side.name for side in operands if side.is_string]
        if len(columns) == 1 == len(operands) - len(texts) and only in (None, columns[0].table):
            yield columns[0].table, columns[0].name, texts
