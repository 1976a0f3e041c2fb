"""What a query says about each of its columns: what it measures, and of which rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from nlsql.core.schema import Schema
from nlsql.language.dates import Span, period_of, together
from nlsql.sql.nodes import conditions_of, conjuncts
from nlsql.sql.scope import Block, Resolution, resolve

_OPERATORS: dict[type[exp.Expr], str] = {
    **dict.fromkeys((exp.EQ, exp.In, exp.Like, exp.ILike), "="),
    exp.GT: ">",
    exp.GTE: ">=",
    exp.LT: "<",
    exp.LTE: "<=",
}
_MAX_DEPTH = 8
TIME = "<time>"
"""The dimension of every period, whichever column it is from."""
Labels = dict[str, str | Span]
"""What tells a figure from its neighbours, by dimension: the region North, or the month of May."""


class Condition(NamedTuple):
    subject: str
    """The column, with any function around it."""
    operator: str
    value: str


@dataclass
class Meaning:
    sources: list[str] = field(default_factory=list)
    """The stored columns that give its values, or the table whose rows it counts."""
    cases: list[list[Condition]] = field(default_factory=list)
    """The conditions of each CASE, FILTER or subquery that picks rows for this column alone."""
    filters: list[Condition] = field(default_factory=list)
    """The conditions on all of its rows."""
    functions: list[str] = field(default_factory=list)
    """The aggregates and operators that it goes through."""
    is_key: bool = False
    """Whether it is grouped by, or is a key of its table."""
    order: int = 0
    """1 if the rows are sorted by it with the highest first, and -1 if with the lowest."""

    @property
    def labels(self) -> Labels:
        """What the conditions say of all its values."""
        cases = [_labels(case + self.filters) for case in self.cases if case] or [
            _labels(self.filters)
        ]
        shared = {
            name: own
            for name, own in cases[0].items()
            if all(own == other.get(name, own) for other in cases)
        }
        period = together([own for case in cases if isinstance(own := case.get(TIME), Span)])
        return shared | ({TIME: period} if period else {})


def meanings_of(
    sql: str, schema: Schema, names: Sequence[str], of_results: Mapping[str, Sequence[Meaning]]
) -> list[Meaning]:
    """Describe the result's columns. One that cannot be followed gets an empty description.

    `of_results` has the meanings of the results that it reads as tables.
    """
    meanings, resolution = [Meaning() for _ in names], resolve(sql, schema)
    select = resolution.query.tree
    block = resolution.block_of(select)
    if not (block and isinstance(select, exp.Select) and len(select.selects) == len(names)):
        return meanings
    written = block.select.selects if len(block.select.selects) == len(names) else select.selects
    first = block.select.args["order"].expressions[0] if block.select.args.get("order") else None
    for meaning, projection, own in zip(meanings, select.selects, written, strict=True):
        with suppress(RecursionError):
            _Follower(resolution, of_results).follow(projection, block, meaning, _MAX_DEPTH)
        meaning.is_key |= own.unalias() in block.groups
        key = first and (block.projection_for(first.this) or first.this).unalias()
        is_named = isinstance(key, exp.Column) and key.name.casefold() == own.output_name.casefold()
        if first and (key == own.unalias() or is_named):
            meaning.order = 1 if first.args.get("desc") else -1
    return meanings


def _labels(conditions: Sequence[Condition]) -> Labels:
    values: dict[str, set[str]] = defaultdict(set)
    spans, starts, ends = [], [], []
    for subject, operator, value in conditions:
        written = int(value) if value.isdecimal() and len(value) < 5 else value.rstrip("%-")
        if not (span := period_of(subject, written)):
            values[subject] |= {value.casefold()} if operator == "=" and "%" not in value else set()
        elif operator == "=":
            spans.append(span)
        elif operator.startswith(">"):
            starts.append(span.first)
        else:
            ends.append(span.last if operator == "<=" else span.day_before())
    if (starts or ends) and all(day[0] for day in (*starts, *ends)):
        spans.append(Span(max(starts, default=(1, 1, 1)), min(ends, default=(9999, 12, 31))))
    labels: Labels = {subject: min(own) for subject, own in values.items() if len(own) == 1}
    return labels | ({TIME: period} if (period := together(spans)) else {})


@dataclass(frozen=True)
class _Follower:
    resolution: Resolution
    of_results: Mapping[str, Sequence[Meaning]]

    def follow(self, node: exp.Expr, block: Block, meaning: Meaning, depth: int) -> None:
        meaning.filters += _conditions(conditions_of(block.select))
        for part in node.walk(prune=lambda part: isinstance(part, exp.Select | exp.Predicate)):
            if isinstance(part, exp.AggFunc | exp.Div | exp.Sub | exp.Mul | exp.Add | exp.Window):
                meaning.functions.append(part.key)
            if isinstance(part, exp.Count) and not part.find(exp.Column):
                meaning.sources += [source.label for source in block.sources[:1]]
            elif isinstance(part, exp.Predicate | exp.And) and not isinstance(part.parent, exp.And):
                meaning.cases.append(_conditions(conjuncts(part)))
            elif (
                isinstance(part, exp.Select) and depth and (inner := self.resolution.block_of(part))
            ):
                self._into(part.selects[0], inner, meaning, depth)
            elif isinstance(part, exp.Column) and depth:
                self._column(part, block, meaning, depth)

    def _column(self, column: exp.Column, block: Block, meaning: Meaning, depth: int) -> None:
        place = block.place(column)
        if place and (earlier := self.of_results.get(place.table.name)):
            _add(earlier[place.table.columns.index(place.column)], meaning)
        elif place:
            meaning.is_key |= bool(place.table.keys_of(place.column)) and not meaning.functions
            meaning.sources.append(place.column.name)
        elif (source := block.only_source(column)) and isinstance(source.query, exp.Select):
            inner, positions = self.resolution.block_of(source.query), source.positions(column.name)
            if inner and positions and (value := inner.value_at(positions[0])):
                self._into(value, inner, meaning, depth)

    def _into(self, projection: exp.Expr, block: Block, meaning: Meaning, depth: int) -> None:
        inner = Meaning(meaning.sources, functions=meaning.functions)
        self.follow(projection, block, inner, depth - 1)
        _add_conditions(inner, meaning)
        meaning.is_key |= inner.is_key


def _add(earlier: Meaning, meaning: Meaning) -> None:
    meaning.is_key |= earlier.is_key and not meaning.functions
    meaning.sources += earlier.sources
    meaning.functions += earlier.functions
    _add_conditions(earlier, meaning)


def _add_conditions(inner: Meaning, meaning: Meaning) -> None:
    meaning.cases += [case + inner.filters for case in inner.cases or [[]]]


def _conditions(tests: Sequence[exp.Expr]) -> list[Condition]:
    """List the comparisons with a constant that are among the tests."""
    return [found for test in tests if not test.args.get("negate") for found in _comparisons(test)]


def _comparisons(node: exp.Expr) -> Iterator[Condition]:
    if isinstance(node, exp.Between):
        sides = [(">=", node.args["low"]), ("<=", node.args["high"])]
    elif operator := _OPERATORS.get(type(node)):
        sides = [(operator, side) for side in node.expressions or [node.expression]]
    else:
        return
    column = node.this.find(exp.Column)
    subject = column.name if column is node.this else node.this.sql()
    for operator, side in sides if column else ():
        value = side.this if isinstance(side, exp.Cast) else side
        if isinstance(value, exp.Literal):
            yield Condition(subject.casefold(), operator, value.name)
