"""Following each column of a query back to the data, or to a constant in the query's text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from nlsql.core.origin import DATA, NEUTRAL, Operation, Origin, Scale, arithmetic, constant, either
from nlsql.language.numbers import numbers_in
from nlsql.sql.literals import literal_numbers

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


def trace_columns(statement: exp.Expr, names: Sequence[str]) -> tuple[Origin, ...]:
    """The origin of each of the result's columns, which the engine has named `names`."""
    tracer = _Tracer()
    return tuple(
        tracer.output(statement, name, (index, len(names))) for index, name in enumerate(names)
    )


def reads_data(statement: exp.Expr) -> bool:
    return _Tracer().reads_data(statement)


class _Tracer:
    def __init__(self) -> None:
        # Also ends the descent into a recursive CTE, which meets its own unfinished entry.
        self._known: dict[tuple[int, str, object], Origin] = {}

    def reads_data(self, node: exp.Expr, seen: set[int] | None = None) -> bool:
        seen = set() if seen is None else seen
        if id(node) in seen:
            return False
        seen.add(id(node))
        for part in node.walk(prune=lambda part: isinstance(part, exp.With)):
            if isinstance(part, exp.Table):
                cte = cte_named(part)
                if self.reads_data(cte.this, seen) if cte else _is_stored(part):
                    return True
        return False

    def output(self, query: exp.Expr, name: str, place: tuple[int, int] | None = None) -> Origin:
        """A query's column: by its place (index, out of how many) if that is known, or by name."""
        key = (id(query), name.casefold(), place)
        if key not in self._known:
            self._known[key] = constant()
            self._known[key] = self._output(query, name, place)
        return self._known[key]

    def _output(self, query: exp.Expr, name: str, place: tuple[int, int] | None) -> Origin:
        if isinstance(query, exp.Subquery):
            return self.output(query.this, name, place)
        if isinstance(query, exp.SetOperation):
            place = place or _place_of(name, query.named_selects)
            arms = [query.left, query.right] if isinstance(query, exp.Union) else [query.left]
            return either(self.output(arm, name, place) for arm in arms)
        if isinstance(query, exp.Select):
            projection = _projection(query, name, place)
            if projection is None or projection.is_star:
                return self._from_sources(query, name, "") or constant()
            return self._value(projection)
        if isinstance(query, exp.Values):
            rows = [row.expressions or [row] for row in query.expressions]
            cells = [row[place[0] : place[0] + 1] if place else row for row in rows]
            return either(self._value(cell) for row in cells for cell in row)
        return DATA if self.reads_data(query) else constant()

    def _value(self, node: exp.Expr) -> Origin:
        if isinstance(node, exp.Literal):
            return constant(*literal_numbers(node))
        if isinstance(node, exp.Column):
            return self._column(node)
        if isinstance(node, exp.Query):
            return self.output(node, "", (0, 1))
        if isinstance(node, _WRAPPERS) and node.this:
            return self._value(node.this)
        if operation := _OPERATIONS.get(type(node)):
            return arithmetic(operation, self._value(node.this), self._value(node.expression))
        if isinstance(node, exp.Case | exp.If):
            return self._branches(node)
        return self._call(node)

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
                return Origin(True, constants, whole.assumed | constants, scale)
        # Beside data, a function's constants are formats, offsets and units.
        return either([each for each in arguments if each.from_data] or arguments)

    def _branches(self, node: exp.Expr) -> Origin:
        tests = [node.this, *(branch.this for branch in node.args.get("ifs") or ())]
        return either(
            map(self._value, _outcomes(node)),
            chosen_by_data=any(self._value(test).from_data for test in tests if test),
        )

    def _column(self, column: exp.Column) -> Origin:
        if not column.table and column.name.replace(",", "").replace(".", "").isdigit():
            # SQLite reads an unknown name in double quotes as a string.
            return replace(DATA, typed=frozenset(numbers_in(column.name)))
        select = column.parent_select
        while select:
            if origin := self._from_sources(select, column.name, column.table):
                return either([origin, *self._earlier_alias(select, column)])
            if aliased := self._earlier_alias(select, column):
                return aliased[0]
            select = select.parent_select
        return constant()

    def _earlier_alias(self, select: exp.Select, column: exp.Column) -> list[Origin]:
        """Some engines let a projection use the alias of one before it."""
        for projection in select.selects:
            if any(part is column for part in projection.find_all(exp.Column)):
                break
            if not column.table and projection.alias.casefold() == column.name.casefold():
                return [self.output(select, column.name)]
        return []

    def _from_sources(self, select: exp.Select, name: str, qualifier: str) -> Origin | None:
        certain, possible = [], []
        for source in sources_of(select):
            if qualifier and source.alias_or_name.casefold() != qualifier.casefold():
                continue
            definition = definition_of(source)
            query = definition.this if isinstance(definition, exp.CTE | exp.Lateral) else definition
            if not isinstance(query, exp.Query | exp.Values):
                possible.append(self._stored_or_generated(source))
                continue
            outputs = query.named_selects if isinstance(query, exp.Query) else []
            renamed = source.alias_column_names or definition.alias_column_names
            if place := _place_of(name, renamed):
                certain.append(self.output(query, name, place))
            elif _place_of(name, outputs):
                certain.append(self.output(query, name))
            elif "*" in outputs or len(list(filter(None, outputs))) < _width(query):
                possible.append(self.output(query, name))
        return either(certain or possible) if certain or possible else None

    def _stored_or_generated(self, source: exp.Expr) -> Origin:
        if self.reads_data(source) or source.find(exp.Column):
            return DATA
        return either(self._value(literal) for literal in source.find_all(exp.Literal))


def _is_flag(node: exp.Expr) -> bool:
    """Whether it is 1 or 0 for each row, so that its sum is a count."""
    if isinstance(node, exp.Paren | exp.Cast):
        return _is_flag(node.this)
    if isinstance(node, exp.Case | exp.If):
        return all(map(_is_flag, _outcomes(node)))
    return isinstance(node, exp.Predicate | exp.Null) or (node.is_number and node.name in "01")


def _outcomes(choice: exp.Expr) -> list[exp.Expr]:
    values = [branch.args.get("true") for branch in choice.args.get("ifs") or [choice]]
    values += [choice.args.get("default"), choice.args.get("false")]
    return [value for value in values if value]


def sources_of(select: exp.Select) -> Iterator[exp.Expr]:
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
    pending = [clause.this for clause in clauses if clause] + (select.args.get("laterals") or [])
    while pending:
        source = pending.pop()
        pending += [join.this for join in source.args.get("joins") or ()]
        if isinstance(source, exp.Subquery) and isinstance(source.this, exp.Table):
            pending.append(source.this)
        else:
            yield source


def _width(query: exp.Expr) -> int:
    return len(query.selects) if isinstance(query, exp.Query) else 1


def _is_stored(table: exp.Table) -> bool:
    """False for a function such as generate_series, whose rows come from its arguments."""
    if isinstance(table.this, exp.Func):
        return table.this.name.lower().startswith("pragma_")
    return table.name.lower() != "dual"


def definition_of(source: exp.Expr) -> exp.Expr:
    """The CTE that it names, or else itself."""
    return (cte_named(source) if isinstance(source, exp.Table) else None) or source


def cte_named(table: exp.Table) -> exp.CTE | None:
    node = None if table.db else table.parent
    while node:
        for cte in node.ctes if isinstance(node, exp.Query) else ():
            is_own_name = cte is table.find_ancestor(exp.CTE) and not cte.find(exp.Union)
            if cte.alias.casefold() == table.name.casefold() and not is_own_name:
                return cte
        node = node.parent
    return None


def _place_of(name: str, names: Sequence[str]) -> tuple[int, int] | None:
    folded = [each.casefold() for each in names]
    return (folded.index(name.casefold()), len(names)) if name.casefold() in folded else None


def _projection(select: exp.Select, name: str, place: tuple[int, int] | None) -> exp.Expr | None:
    projections = select.selects
    if place:
        # A star's width is unknown, so places count from either end as far as a star.
        index, width = place
        stars = [at for at, projection in enumerate(projections) if projection.is_star]
        from_end = len(projections) - (width - index)
        if index < min(stars, default=len(projections)):
            return projections[index]
        if stars and from_end > stars[-1]:
            return projections[from_end]
    wanted = name.casefold()
    return next((each for each in projections if each.output_name.casefold() == wanted), None)
