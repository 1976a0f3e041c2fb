"""Reducing an expanded expression to SQL that SQLite evaluates as its own engine would."""

import re
import sqlite3
from collections.abc import Set
from contextlib import closing
from datetime import date

from sqlglot import exp
from sqlglot.optimizer.simplify import simplify

from nlsql.checks.definitions.expansion import TYPE, columns_in
from nlsql.core.cache import digest
from nlsql.sql.nodes import is_call

_TRANSPARENT = (
    exp.AtTimeZone,
    exp.Paren,
    exp.Alias,
    exp.Cast,
    exp.Window,
    exp.TsOrDsToDate,
    exp.TsOrDsToTimestamp,
)
_LEAVES = (exp.Column, exp.Literal, exp.Null, exp.Boolean, exp.Star)
_AGGREGATES = (exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Count)
_EVALUATED = (
    *(exp.And, exp.Or, exp.Not, exp.Is, exp.In, exp.Like, exp.ILike, exp.Case, exp.If),
    *(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ),
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Abs, exp.Round, exp.Greatest, exp.Least),
    *(exp.Coalesce, exp.Nullif, exp.Lower, exp.Upper, exp.Trim, exp.DPipe, exp.Substring),
    *(exp.Filter, exp.Where, exp.Distinct, exp.TimeToStr, *_AGGREGATES),
)
# Near enough to tell on which side of a date a period lies.
_STARTS = {"DAY": "%Y-%m-%d", "MONTH": "%Y-%m-01", "QUARTER": "%Y-%m-01", "YEAR": "%Y-01-01"}
_NOW = (exp.CurrentDate, exp.CurrentTimestamp)
_SHIFTS = (exp.Add, exp.Sub, exp.DateAdd, exp.DateSub, exp.Cast, exp.Paren)


def portable(node: exp.Expr, today: date) -> exp.Expr:
    """What SQLite lacks becomes a column, whose name is the same wherever it is spelt the same."""
    return _reduced(node.transform(lambda own: _counted_date(own, today) or own))


def by_row(node: exp.Expr) -> exp.Expr:
    """Make a column of each aggregate, as for the condition of a HAVING."""
    kinds = (exp.AggFunc, exp.Filter)
    return node.transform(lambda own: _unknown(own) if isinstance(own, kinds) else own)


def relaxed(condition: exp.Expr, columns: Set[str], *, is_wanted: bool = True) -> exp.Expr:
    """Let every test of other columns pass. No row that passed before then fails."""
    node = condition.unnest()
    if isinstance(node, exp.And | exp.Or):
        left, right = (
            relaxed(own, columns, is_wanted=is_wanted) for own in (node.left, node.right)
        )
        return exp.Paren(this=type(node)(this=left, expression=right))
    if isinstance(node, exp.Not):
        return exp.Not(this=relaxed(node.this, columns, is_wanted=not is_wanted))
    is_known = columns_in(node) <= columns
    return exp.Paren(this=node.copy()) if is_known else exp.Boolean(this=is_wanted)


def other_tests(node: exp.Expr, columns: Set[str]) -> list[list[exp.Expr]]:
    """List each aggregate's tests of other columns, as for one month's share of the rows."""

    def is_other(own: exp.Expr) -> bool:
        is_bare = own.arg_key == "this" and isinstance(own.parent, exp.If | exp.Where)
        is_test = is_bare or isinstance(own, exp.Predicate | exp.Not)
        return (is_test or isinstance(own.parent, exp.And)) and columns_in(own).isdisjoint(columns)

    calls = [with_filter(own) for own in node.find_all(exp.AggFunc)] or [node]
    return [[own for own in one.dfs(prune=is_other) if is_other(own)] for one in calls]


def with_filter(call: exp.Expr) -> exp.Expr:
    return call.parent if isinstance(call.parent, exp.Filter) else call


def exactly_divided(node: exp.Expr) -> exp.Expr:
    """Return a copy whose divisions keep their fractions, which some engines would drop."""
    for division in (copy := node.copy()).find_all(exp.Div):
        division.set("typed", None)
    return copy


def _reduced(node: exp.Expr) -> exp.Expr:
    is_conversion = isinstance(node, exp.Date) and not node.args.get("zone")
    if isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.REAL_TYPES):
        node = exp.Mul(this=node.this, expression=exp.Literal.number("1.0"))
    if isinstance(node, _TRANSPARENT) or is_conversion:
        return _reduced(node.this)
    if isinstance(node, exp.Literal) and node.is_string:
        return exp.Literal.string(re.sub(r"(?<=^\d{4}-\d\d-\d\d)[ T]00:00(?::00)?$", "", node.name))
    if isinstance(node, _LEAVES):
        return node
    node = _respelt(node)
    for child in list(node.iter_expressions()):
        new = _reduced(child.copy())
        is_compound = isinstance(new, exp.Binary | exp.Predicate | exp.Unary)
        child.replace(exp.Paren(this=new) if is_compound else new)
    if isinstance(node, exp.AggFunc) and any(
        own.find(exp.AggFunc) for own in node.iter_expressions()
    ):
        # The sum of each group's sum is the whole sum.
        adds_up = isinstance(node, exp.Sum) and _is_additive(node.this)
        return node.this if adds_up else exp.Max(this=_unknown(node))
    if isinstance(node, _EVALUATED) and not (isinstance(node, exp.In) and not node.expressions):
        return node
    return exp.Max(this=_unknown(node)) if isinstance(node, exp.AggFunc) else _unknown(node)


def _is_additive(node: exp.Expr) -> bool:
    divisors = (own.right for own in node.find_all(exp.Div))
    is_plain = not node.find(exp.Distinct, exp.Avg, exp.Min, exp.Max)
    return is_plain and not any(own.find(exp.AggFunc) for own in divisors)


def _respelt(node: exp.Expr) -> exp.Expr:
    match node:
        case exp.Div() | exp.SafeDivide():
            return exp.Div(this=node.this, expression=node.expression, typed=node.args.get("typed"))
        case exp.EQ(expression=exp.Any() as among) if array := among.find(exp.Array):
            return exp.In(this=node.this, expressions=array.expressions)
        case exp.TimestampTrunc() | exp.DateTrunc() if form := _STARTS.get(
            node.text("unit").upper()
        ):
            return exp.TimeToStr(this=node.this, format=exp.Literal.string(form))
        case exp.Between():
            low = exp.GTE(this=node.this.copy(), expression=node.args["low"])
            return exp.And(
                this=low, expression=exp.LTE(this=node.this, expression=node.args["high"])
            )
        case exp.CountIf():
            return exp.Count(this=exp.case().when(node.this, exp.Literal.number(1)))
        case exp.Case() if operand := node.this:
            for branch in node.args["ifs"]:
                branch.set("this", exp.EQ(this=operand.copy(), expression=branch.this))
            node.set("this", None)
        case exp.Year() | exp.Extract() if (
            isinstance(node, exp.Year) or node.name.upper() == "YEAR"
        ):
            one, four = exp.Literal.number(1), exp.Literal.number(4)
            year = exp.Substring(this=node.expression or node.this, start=one, length=four)
            return exp.Mul(this=year, expression=one.copy())
    return node


def _unknown(node: exp.Expr) -> exp.Column:
    column = exp.column(digest(node.sql()), quoted=True)
    column.meta[TYPE] = "int" if isinstance(node, exp.Count) else ""
    return column


def _counted_date(node: exp.Expr, today: date) -> exp.Expr | None:
    """Work out a date that counts from today, since the model writes it as a placeholder."""
    if is_call(node, "date", "datetime"):
        start, *changes = [own.name for own in node.expressions] or [""]
        with closing(sqlite3.connect(":memory:")) as connection:
            sql = f"SELECT date(?{', ?' * len(changes)})"
            ((day,),) = connection.execute(sql, [start.replace("now", str(today)), *changes])
        return exp.convert(day) if day and all(own.is_string for own in node.expressions) else None
    if not (isinstance(node, (*_NOW, *_SHIFTS)) and node.find(*_NOW)) or node.find(exp.Column):
        return None
    if isinstance(node, exp.Add | exp.Sub) and node.right.is_int:
        days = exp.Interval(this=exp.Literal.string(node.right.to_py()), unit=exp.var("DAY"))
        node = type(node)(this=node.left.copy(), expression=days)
    now = exp.cast(exp.Literal.string(today), "date")
    found = simplify(node.transform(lambda own: now.copy() if isinstance(own, _NOW) else own))
    return found if isinstance(found, exp.Cast) and found.this.is_string else _unknown(node)
