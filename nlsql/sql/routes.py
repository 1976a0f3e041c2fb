"""How a value changes on its way through an expression, and which conditions its row meets."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import chain

from sqlglot import exp

from nlsql.sql.nodes import conjuncts

KEY, VALUE = "#key", "#value"
"""In a path, these stand for the name and the value of any member of a JSON object or array."""
_REDUCING = (
    *(exp.Count, exp.Sum, exp.Avg, exp.Length, exp.StrPosition, exp.Predicate, exp.RegexpLike),
    *(exp.Date, exp.Extract, exp.TimeToStr, exp.DateTrunc, exp.TimestampTrunc),
    *(exp.ApproxDistinct, exp.CountIf, exp.RegexpCount, exp.BitLength, exp.ArraySize),
)
_REDUCING_BY_NAME = r"uniq(?:exact)?(?:if)?|countdistinct|octet_length|strlen|lengthutf8"
_PASSING_FIRST = (
    *(exp.Alias, exp.Paren, exp.Window, exp.Collate, exp.Nullif, exp.AnyValue, exp.IgnoreNulls),
    *(exp.First, exp.Last, exp.FirstValue, exp.LastValue, exp.ArgMax, exp.ArgMin),
)
_PASSING_ANY = (exp.Coalesce, exp.Min, exp.Max, exp.Lag, exp.Lead, exp.Distinct)
_REWRITING = (
    *(exp.Upper, exp.Lower, exp.Initcap, exp.DPipe, exp.Concat, exp.GroupConcat, exp.ArrayAgg),
)
_EXTRACTING = (exp.JSONExtract, exp.JSONExtractScalar, exp.JSONBExtract, exp.JSONBExtractScalar)
_EXTRACTING_BY_NAME = r"jsonb?_(?:extract\w*|value|query|unquote)"


class Change(IntEnum):
    NONE = 0
    REWRITTEN = 1
    """Put into another case, or joined to other text."""
    CUT = 2
    """Shortened, or changed in any other way."""


Pins = Mapping[str, list[str]]
"""The texts that columns must equal, by the columns' names in lower case."""


@dataclass(frozen=True)
class Route:
    """What happens to a value between a stored column and the result."""

    change: Change = Change.NONE
    keys: tuple[str, ...] = ()
    pins: tuple[tuple[str, str, list[str]], ...] = ()
    """A source's alias, one of its columns, and the texts that this must equal."""

    def changed(self, change: Change) -> "Route":
        return replace(self, change=max(self.change, change))

    def where(self, *conditions: exp.Expr) -> "Route":
        return replace(self, pins=(*self.pins, *chain(*map(_pins, conditions))))

    def pins_of(self, alias: str, *, is_own: bool = True) -> Pins:
        return {name: texts for table, name, texts in self.pins if (table == alias) == is_own}


def is_reducing(node: exp.Expr) -> bool:
    """Whether it tells at most a number, a date or a truth value about what it is given."""
    if isinstance(node, exp.Anonymous | exp.AnonymousAggFunc):
        return bool(re.fullmatch(_REDUCING_BY_NAME, node.name.lower()))
    return isinstance(node, _REDUCING)


def operands_of(node: exp.Expr, route: Route) -> Iterator[tuple[exp.Expr, Route]]:
    """Yield the operands whose values reach the value of `node`, and how."""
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
    """Return the constant path by which it takes a part of a JSON value or a struct, if any."""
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


def _pins(condition: exp.Expr) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each column that the condition requires to equal one of some texts."""
    join = condition.parent
    # An outer join's condition holds only for the rows that it adds.
    only = join.this.alias_or_name if isinstance(join, exp.Join) and join.side else None
    for part in conjuncts(condition.this if isinstance(condition, exp.Where) else condition):
        if not isinstance(part, exp.EQ | exp.In):
            continue
        operands = [side.unnest() for side in part.iter_expressions()]
        columns = [side for side in operands if isinstance(side, exp.Column)]
        texts = [side.name for side in operands if side.is_string]
        if len(columns) == 1 == len(operands) - len(texts) and only in (None, columns[0].table):
            yield columns[0].table, columns[0].name, texts
