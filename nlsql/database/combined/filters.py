"""Writes a DuckDB condition for a source, where that keeps every row which DuckDB would."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta

from sqlglot import exp

from nlsql.core.schema import Column
from nlsql.sql.dialects import facts_of
from nlsql.sql.types import NUMBERS, TIMES, duckdb_type

_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)
_MIRRORED: dict[type, type] = {exp.LT: exp.GT, exp.GT: exp.LT, exp.LTE: exp.GTE, exp.GTE: exp.LTE}
_DAY = r"\d{4}-\d\d-\d\d"
_MOMENT = rf"{_DAY}(?:[ T]\d\d:\d\d:\d\d)?"


class Filters:
    def __init__(self, columns: Mapping[str, Column], dialect: str) -> None:
        """`columns` are the source's own, by the folded names that conditions have for them."""
        self._columns, self._facts = columns, facts_of(dialect)

    def translate(self, test: exp.Expr, *, may_be_padded: bool) -> exp.Expr | None:
        """Return None if the source may read the condition differently."""
        test = test.unnest()
        if not self._facts.takes_filters:
            return None
        if test == exp.false():
            return exp.Literal.number(1).eq(0)
        if isinstance(test, exp.And | exp.Or):
            parts = [self.translate(part, may_be_padded=may_be_padded) for part in test.flatten()]
            if isinstance(test, exp.Or):
                return exp.or_(*parts, copy=False) if all(parts) else None
            return exp.and_(*parts, copy=False) if any(parts) else None
        inner = test.this.unnest() if isinstance(test, exp.Not) else test
        if isinstance(inner, exp.Is) and isinstance(inner.expression, exp.Null):
            is_negated = (inner is not test) != bool(inner.args.get("negate"))
            # A row that is left out would come back from an outer join as NULL.
            if (column := self._column(inner.this)) and is_negated:
                return exp.var(column.sql_name).is_(exp.Null()).not_()
            # A PostgreSQL domain may be of JSON, whose null arrives as NULL.
            if column and not may_be_padded and duckdb_type(column.type):
                return exp.var(column.sql_name).is_(exp.Null())
            return None
        if isinstance(inner, exp.Column):
            return self._comparison(exp.EQ, inner, exp.Boolean(this=inner is test))
        if isinstance(test, exp.In) and test.expressions:
            return self._list(test)
        if isinstance(test, exp.Like) and not test.args.get("negate"):
            return self._prefix(test)
        if isinstance(test, _COMPARISONS):
            kind = type(test)
            return self._comparison(kind, test.this, test.expression) or self._comparison(
                _MIRRORED.get(kind, kind), test.expression, test.this
            )
        return None

    def _column(self, node: exp.Expr) -> Column | None:
        column = self._columns.get(node.name) if isinstance(node, exp.Column) else None
        # The source would hide the whole fetch for a test of a secret.
        return column if column and not column.is_secret else None

    def _comparison(self, kind: type, subject: exp.Expr, other: exp.Expr) -> exp.Expr | None:
        if not (column := self._column(subject)):
            return self._period(kind, subject, other)
        if not (value := self._constant(other, column)):
            return None
        # Collations order text differently, and some take more of it to be equal, but none less.
        if value.is_string and kind is not exp.EQ:
            return None
        comparison: exp.Expr = kind(this=exp.var(column.sql_name), expression=value)
        return comparison

    def _list(self, test: exp.In) -> exp.Expr | None:
        if not (column := self._column(test.this)):
            return None
        values = [self._constant(item, column) for item in test.expressions]
        return exp.In(this=exp.var(column.sql_name), expressions=values) if all(values) else None

    def _prefix(self, test: exp.Like) -> exp.Expr | None:
        column, pattern = self._column(test.this), test.expression
        is_prefix = pattern.is_string and re.fullmatch(r"[^%_\\]+%", pattern.name)
        if column and is_prefix and duckdb_type(column.type) == "VARCHAR":
            return exp.Like(this=exp.var(column.sql_name), expression=pattern.copy())
        return None

    def _period(self, kind: type, subject: exp.Expr, other: exp.Expr) -> exp.Expr | None:
        """Write a test of a time's year or day as a range, which an index can serve."""
        is_year = isinstance(subject, exp.Extract) and subject.name.lower() == "year"
        inner = subject.expression if is_year else subject.this
        bounds: tuple[date, date] | None = None
        with suppress(ValueError, OverflowError):
            if (is_year or isinstance(subject, exp.Year)) and other.is_int:
                bounds = date(other.to_py(), 1, 1), date(other.to_py() + 1, 1, 1)
            elif type(subject) is exp.Cast and subject.is_type("date"):
                day = date.fromisoformat(_time_in(other, _DAY) or "")
                bounds = day, day + timedelta(days=1)
        column = self._column(inner) if bounds else None
        if not (bounds and column and duckdb_type(column.type) in TIMES):
            return None
        start, end = (exp.Literal.string(bound.isoformat()) for bound in bounds)
        limits: dict[type, list[tuple[type, exp.Expr]]] = {
            exp.EQ: [(exp.GTE, start), (exp.LT, end)],
            exp.GTE: [(exp.GTE, start)],
            exp.GT: [(exp.GTE, end)],
            exp.LT: [(exp.LT, start)],
            exp.LTE: [(exp.LT, end)],
        }
        parts = [self._comparison(own, inner, bound) for own, bound in limits.get(kind, ())]
        return exp.and_(*parts, copy=False) if any(parts) else None

    def _constant(self, node: exp.Expr, column: Column) -> exp.Expr | None:
        """Return the constant as the source is to be sent it, if it is of the column's own type."""
        kind, is_typed = duckdb_type(column.type), self._facts.enforces_types
        if kind in TIMES:
            text = _time_in(node, _DAY if kind == "DATE" else _MOMENT) if is_typed else None
            if text and kind != "DATE":
                text = str(datetime.fromisoformat(text))
            to = exp.DataType.build("date" if kind == "DATE" else "timestamp")
            return exp.Cast(this=exp.Literal.string(text), to=to) if text else None
        # A float of four bytes is not the number that it is written as, and money takes no number.
        is_exact = not (is_typed and re.match(r"(?i)real|float|money|year", column.type))
        if kind in NUMBERS:
            fits = is_exact and _is_plain_number(node)
        elif kind == "BOOLEAN":
            fits = is_typed and isinstance(node, exp.Boolean)
        else:
            fits = node.is_string and (kind == "VARCHAR" or (is_typed and not kind))
        return node.copy() if fits else None


def _is_plain_number(node: exp.Expr) -> bool:
    digits = node.this if isinstance(node, exp.Neg) else node
    return digits.is_number and bool(re.fullmatch(r"-?\d{1,19}(?:\.\d{1,9})?", digits.name))


def _time_in(node: exp.Expr, form: str) -> str | None:
    """Return the text of a date or a time with no zone, written as a string or with its type."""
    if type(node) is exp.Cast and node.is_type("date", "timestamp", "timestampntz", "datetime"):
        node, form = node.this, _DAY if node.is_type("date") else form
    with suppress(ValueError):
        if node.is_string and re.fullmatch(form, node.name) and datetime.fromisoformat(node.name):
            return node.name
    return None
