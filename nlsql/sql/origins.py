"""Following each column of a query back to the data, or to a constant in the query's text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from nlsql.core.origin import DATA, NEUTRAL, Operation, Origin, Scale, arithmetic, constant, either
from nlsql.core.results import Result
from nlsql.language.numbers import numbers_in
from nlsql.sql.literals import literal_numbers
from nlsql.sql.nodes import outcomes
from nlsql.sql.scope import Block, Relation, Resolution

_OPERATIONS: dict[type[exp.Expr], Operation] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.IntDiv: "/",
    exp.Mod: "other",
    exp.Pow: "other",
}
# The other arguments of these say how to present or order the first, not what it is.
_WRAPPERS = (
    *(exp.Alias, exp.Paren, exp.Neg, exp.Cast, exp.Round, exp.Nullif),
    *(exp.Window, exp.Filter, exp.Order, exp.Ordered),
)
_CHOICES = (exp.Coalesce, exp.Greatest, exp.Least, exp.Max, exp.Min, exp.DPipe, exp.Concat)
_COUNTS = (exp.Count, exp.CountIf, exp.RowNumber, exp.Rank, exp.DenseRank, exp.Ntile)
_SHARES = (exp.PercentRank, exp.CumeDist)


def trace_columns(
    resolution: Resolution,
    names: Sequence[str],
    cells: Mapping[range, Origin] | None = None,
    results: Sequence[Result] = (),
) -> tuple[Origin, ...]:
    """Return the origin of each of the result's columns, which the engine has named `names`.

    `cells` are the literals that were filled in from earlier results, by their place in the SQL.
    `results` are those that it reads as tables, whose constants stay constants.
    """
    tracer, query = _OriginTracer(resolution, cells or {}, results), resolution.query.tree
    try:
        return tuple(tracer.output(query, name, at, len(names)) for at, name in enumerate(names))
    except RecursionError:
        # What cannot be traced is no evidence.
        return tuple(constant() for _ in names)


def reads_data(resolution: Resolution, results: Sequence[Result]) -> bool:
    return _OriginTracer(resolution, {}, results).reads_data(resolution.query.tree)


class _OriginTracer:
    """Walks the qualified copy of a query."""

    def __init__(
        self, resolution: Resolution, cells: Mapping[range, Origin], results: Sequence[Result]
    ) -> None:
        self._resolution, self._cells = resolution, cells
        self._results = {result.id: result for result in results}
        # Also ends the descent into a recursive CTE, which meets its own unfinished entry.
        self._known: dict[tuple[int, str, int], Origin] = {}

    def reads_data(self, node: exp.Expr) -> bool:
        return any(result is None or _is_from_data(result) for result in self._tables_in(node))

    def _anything_in(self, node: exp.Expr) -> Origin:
        """The origin of a value that may be from any column of the tables that the node reads."""
        return either(
            origin
            for result in self._tables_in(node)
            for origin in (result.origins if result else [DATA])
        )

    def _tables_in(self, node: exp.Expr) -> Iterator[Result | None]:
        """Yield each earlier result that the node reads, and None for each stored table."""
        pending, seen = [node], {id(node)}
        while pending:
            for part in pending.pop().walk(prune=lambda part: isinstance(part, exp.With)):
                cte = self._resolution.query.ctes.get(id(part))
                if cte and id(cte) not in seen:
                    seen.add(id(cte))
                    pending.append(cte.this)
                elif not cte and isinstance(part, exp.Table) and _is_stored(part):
                    yield self._result_named(part)

    def _result_named(self, node: exp.Expr) -> Result | None:
        table = self._resolution.query.table_of(node)
        return self._results.get((table.name if table else node.name).lower())

    def output(self, query: exp.Expr, name: str, index: int, width: int) -> Origin:
        """Trace the column at `index` out of `width`. Its name tells it apart within a star."""
        key = (id(query), name.casefold(), index)
        if key not in self._known:
            self._known[key] = constant()
            self._known[key] = self._output(query.unnest(), name, index, width)
        return self._known[key]

    def _output(self, query: exp.Expr, name: str, index: int, width: int) -> Origin:
        if isinstance(query, exp.SetOperation):
            arms = query.flatten() if isinstance(query, exp.Union) else [query.left]
            return either(self.output(arm, name, index, width) for arm in arms)
        if isinstance(query, exp.Values):
            rows = [row.expressions or [row] for row in query.expressions]
            return either(self._value(cell) for row in rows for cell in row[index : index + 1])
        if not isinstance(query, exp.Select):
            return self._anything_in(query)
        projection = _projection(query, name, index, width)
        if projection is not None and not projection.is_star:
            return self._value(projection)
        block = self._resolution.block_of(query)
        return self._column(exp.column(name), block) if block else constant()

    def _value(self, node: exp.Expr) -> Origin:
        if isinstance(node, exp.Literal):
            return self._literal(node)
        if isinstance(node, exp.Column):
            block = self._resolution.block_of(node.parent_select)
            return self._column(node, block) if block else constant()
        if isinstance(node, exp.TableColumn | exp.Columns | exp.PositionalColumn):
            return self._unnamed(node)
        if isinstance(node, exp.Query):
            return self.output(node, "", 0, 1)
        if isinstance(node, _WRAPPERS) and node.this:
            return self._value(node.this)
        if operation := _OPERATIONS.get(type(node)):
            return arithmetic(operation, self._value(node.this), self._value(node.expression))
        if isinstance(node, exp.Case | exp.If):
            return self._branches(node)
        return self._call(node)

    def _unnamed(self, node: exp.Expr) -> Origin:
        """Trace a whole row, COLUMNS('…') or #1, which may be any column, or a constant's."""
        selects = (
            own
            for own in node.root().find_all(exp.Select, exp.Values)
            if own is not node.parent_select
        )
        literals = (
            own
            for select in selects
            for part in select.expressions
            for own in part.find_all(exp.Literal)
        )
        return either(
            [self._anything_in(node.parent_select or node), *map(self._literal, literals)]
        )

    def _literal(self, literal: exp.Literal) -> Origin:
        for place, origin in self._cells.items():
            if literal.meta.get("start", -1) in place:
                return origin
        if self._cells and "start" not in literal.meta:
            # sqlglot made it, as it does of an interval's parts, so it may be of a hidden cell.
            return constant()
        return constant(*literal_numbers(literal))

    def _call(self, node: exp.Expr) -> Origin:
        select = node.parent_select
        if isinstance(node, _COUNTS + _SHARES) and select and self.reads_data(select):
            return replace(DATA, scale="count" if isinstance(node, _COUNTS) else "fraction")
        if isinstance(node, exp.Exists):
            return DATA if self.reads_data(node) else constant()
        arguments = [self._value(argument) for argument in node.iter_expressions()]
        if isinstance(node, exp.Format) or node.name.lower() == "printf":
            return either(arguments[1:])
        if isinstance(node, _CHOICES):
            return either(arguments)
        if isinstance(node, exp.Sum | exp.Avg):
            whole = either(arguments)
            # `sum(1)` counts rows, but `avg(42)` is 42 whatever the table holds.
            counts = isinstance(node, exp.Sum) and select is not None and self.reads_data(select)
            if whole.from_data or counts:
                constants = whole.typed - NEUTRAL
                is_count = counts and _is_flag(node.this)
                scale: Scale = "count" if is_count else "unknown"
                return Origin(True, constants, whole.assumed | constants, scale, whole.conversions)
        # Beside data, a function's constants are formats, offsets and units.
        return either([argument for argument in arguments if argument.from_data] or arguments)

    def _branches(self, node: exp.Case | exp.If) -> Origin:
        tests = [node.this, *(branch.this for branch in node.args.get("ifs") or ())]
        return either(
            map(self._value, outcomes(node)),
            chosen_by_data=any(self._value(test).from_data for test in tests if test),
        )

    def _column(self, column: exp.Column, block: Block) -> Origin:
        if sources := block.sources_for(column):
            return either(self._in_source(source, column.name) for source in sources)
        if block.is_read_as_text(column):
            return constant(*numbers_in(column.name))
        names = block.qualified.named_selects
        if column.name in names and not block.is_unknown(column):
            return self.output(block.qualified, column.name, names.index(column.name), len(names))
        # The engine found it, so it is a column that the schema does not list, or a whole row.
        while block.outer and not block.sources:
            block = block.outer
        return either(self._in_source(source, column.name) for source in block.sources)

    def _in_source(self, source: Relation, name: str) -> Origin:
        result = self._result_named(source.qualified) if source.table else None
        if result and (positions := source.positions(name)):
            return either(result.origins[index] for index in positions)
        if source.query is None:
            return self._stored_or_generated(source.qualified)
        width = len(source.names)
        places = source.positions(name) or range(max(width, 1))
        return either(self.output(source.query, name, index, width) for index in places)

    def _stored_or_generated(self, source: exp.Expr) -> Origin:
        if any(True for _ in self._tables_in(source)):
            return self._anything_in(source)
        if source.find(exp.Column, exp.TableColumn):
            return DATA
        return either(self._value(literal) for literal in source.find_all(exp.Literal))


def _is_from_data(result: Result) -> bool:
    return any(own.query and own.query.reads_data for own in result.queries())


def _is_flag(node: exp.Expr) -> bool:
    """Whether it is 1 or 0 for each row, so that its sum is a count."""
    if isinstance(node, exp.Paren | exp.Cast):
        return _is_flag(node.this)
    if isinstance(node, exp.Case | exp.If):
        return all(map(_is_flag, outcomes(node)))
    return isinstance(node, exp.Predicate | exp.Null) or (node.is_number and node.name in "01")


def _is_stored(table: exp.Table) -> bool:
    """Whether it has rows of its own, unlike generate_series, which makes them from arguments."""
    if isinstance(table.this, exp.Func):
        return table.this.name.lower().startswith("pragma_")
    return table.name.lower() != "dual"


def _projection(select: exp.Select, name: str, index: int, width: int) -> exp.Expr | None:
    """Find a column's projection. Past a star of unknown width, count from the other end."""
    projections = select.selects
    stars = [at for at, projection in enumerate(projections) if projection.is_star]
    from_end = len(projections) - (width - index)
    if index < min(stars) if stars else width == len(projections):
        return projections[index]
    if stars and stars[-1] < from_end < len(projections):
        return projections[from_end]
    wanted = name.casefold()
    return next((part for part in projections if part.output_name.casefold() == wanted), None)
