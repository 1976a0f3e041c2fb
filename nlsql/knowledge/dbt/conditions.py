"""A metric query's condition, which is SQL over the names of dimensions.

MetricFlow takes a Jinja template. It is given only the names, so that nothing the model wrote is
rendered, and the condition goes into its SQL as written, with its placeholders.
"""

import re
from collections.abc import Set

from sqlglot import exp

from nlsql.errors import ArgumentError
from nlsql.sql.parse import parse, without_terminator
from nlsql.sql.placeholders import blanked

_OPENING = "SELECT 1 WHERE "
_STAND_IN = re.compile(r"nlsql_condition\(([^()]*)\)", re.IGNORECASE)
_TIME = re.compile(
    r"metric_time\b|metric_time__|.*__(?:second|minute|hour|day|week|month|quarter|year)$"
)


class Condition:
    def __init__(self, sql: str, dialect: str) -> None:
        plain = without_terminator(blanked(_OPENING + sql, dialect), dialect)
        self._sql = (_OPENING + sql)[: len(plain)]
        _, statement = parse(plain, dialect)
        clauses = {name for name, value in statement.args.items() if value}
        self._columns = sorted(
            statement.find_all(exp.Column), key=lambda own: own.this.meta["start"]
        )
        is_plain = all(not own.table and re.fullmatch(r"\w+", own.name) for own in self._columns)
        if (
            clauses != {"expressions", "where"}
            or statement.args["where"].find(exp.Query)
            or not is_plain
        ):
            raise ArgumentError("where is one condition on dimensions, named as in by.")

    def template(self, entities: Set[str]) -> str:
        names = (column.name.lower() for column in self._columns)
        calls = (f"{{{{ {_kind_of(name, entities)}('{name}') }}}}" for name in names)
        return f"nlsql_condition({', '.join(calls)})"

    def put_into(self, compiled: str) -> str:
        return _STAND_IN.sub(lambda match: self._with_names(match[1].split(",")), compiled)

    def _with_names(self, names: list[str]) -> str:
        sql = self._sql
        for column, name in reversed(list(zip(self._columns, names, strict=False))):
            place = column.this.meta
            sql = sql[: place["start"]] + name.strip() + sql[place["end"] + 1 :]
        return f"({sql.removeprefix(_OPENING)})"


def _kind_of(name: str, entities: Set[str]) -> str:
    # Dimension() would accept a grain, and ignore it.
    if _TIME.match(name):
        return "TimeDimension"
    return "Entity" if name.rpartition("__")[2] in entities else "Dimension"
