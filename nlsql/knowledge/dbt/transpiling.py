"""Metric SQL for engines that MetricFlow does not render, where tests show that rows are equal."""

from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError

from nlsql.errors import ActionError, RefusedError
from nlsql.sql.parse import parse

_PLAIN = (
    *(exp.Select, exp.With, exp.CTE, exp.Subquery, exp.From, exp.Table, exp.TableAlias, exp.Join),
    *(exp.Where, exp.Group, exp.Order, exp.Ordered, exp.Limit, exp.Distinct, exp.Alias, exp.Paren),
    *(exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Boolean, exp.Var, exp.DataType),
    *(exp.And, exp.Or, exp.Not, exp.Is, exp.In, exp.Between, exp.Case, exp.If),
    *(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Add, exp.Sub, exp.Mul, exp.Div),
    *(exp.Neg, exp.Coalesce, exp.Nullif, exp.Sum, exp.Count, exp.Min, exp.Max, exp.Avg),
)
_MYSQL_GRAINS = ("DAY", "MONTH", "QUARTER", "YEAR")


class NotCompiledError(ActionError):
    """The query is sound, and the model must write its SQL."""


class NotTranspiledError(NotCompiledError):
    """The engine is the cause, and not the project."""


def transpiled(sql: str, dialect: str) -> str:
    """`sql` is DuckDB's."""
    try:
        _, statement = parse(sql, "duckdb")
        if dialect in ("sqlite", "mysql") and all(
            _is_safe(own, dialect) for own in statement.walk()
        ):
            for cut in list(statement.find_all(exp.TimestampTrunc, exp.DateTrunc)):
                # MySQL's form of it is a text, which no date equals.
                cut.replace(exp.cast(cut.copy(), "date"))
            for key in statement.find_all(exp.Ordered):
                # NULLs sort as the engine has them. To move them fails under ONLY_FULL_GROUP_BY.
                key.set("nulls_first", not key.args.get("desc"))
            return statement.sql(dialect, pretty=True, unsupported_level=ErrorLevel.RAISE)
    except (SqlglotError, RefusedError):
        pass
    raise NotTranspiledError("This metric query cannot be compiled for this engine.")


def _is_safe(node: exp.Expr, dialect: str) -> bool:
    match node:
        case exp.Join(side="FULL"):
            # For MySQL, sqlglot makes a union of it, and groups each half apart.
            return dialect == "sqlite"
        case exp.Cast():
            return node.to.is_type("double")
        case exp.Anonymous():
            return node.name == "nlsql_condition"
        case exp.TimestampTrunc() | exp.DateTrunc() | exp.Interval():
            # SQLite has no type for a date, and sqlglot's weeks on MySQL start on another day.
            return dialect == "mysql" and node.text("unit").upper() in _MYSQL_GRAINS
    return isinstance(node, _PLAIN)
