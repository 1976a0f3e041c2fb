"""A query that has run, and the means for a check to ask the data about it."""

import time
from collections.abc import Sequence
from typing import TypeVar

from sqlglot import exp
from sqlglot.errors import SqlglotError

from nlsql.catalog.catalog import Catalog
from nlsql.checks.blocks import Block, Place, blocks_of
from nlsql.results import Rows

_Query = TypeVar("_Query", bound=exp.Query)
_SECONDS = 2
"""For all the probes of one query."""


class Inspection:
    def __init__(
        self, statement: exp.Expr, rows: Rows | None, catalog: Catalog, sql: str = ""
    ) -> None:
        """`sql` is the text that the statement was parsed from, if it was."""
        self._sql, self.statement, self.catalog = sql, statement, catalog
        self.rows = rows
        """None if they have not been read yet."""
        self.dialect = catalog.database.schema.dialect
        self.blocks = blocks_of(statement, catalog)
        self._deadline = time.monotonic() + _SECONDS

    def probe(self, query: exp.Expr | str, *, is_screened: bool = False) -> Rows | None:
        """None if it fails, or there is no time for it."""
        try:
            sql = query if isinstance(query, str) else self.text(query)
        except SqlglotError:
            return None
        seconds = self._deadline - time.monotonic()
        return (
            self.catalog.database.probe(sql, seconds, is_screened=is_screened)
            if seconds > 0
            else None
        )

    def finds(self, query: exp.Select) -> bool | None:
        """Whether it gives any row, if that can be learned."""
        rows = self.probe(query.limit(1))
        return None if rows is None else bool(rows.values)

    def holds(self, place: Place, *tests: tuple[str, exp.Expr]) -> bool | None:
        """Whether the column has a value that passes each comparison."""
        name = place.column.sql_name
        where = " AND ".join(f"{name} {operator} {self.text(value)}" for operator, value in tests)
        rows = self.probe(f"SELECT 1 FROM {place.table.sql_name} WHERE {where} LIMIT 1")
        return None if rows is None else bool(rows.values)

    def text(self, node: exp.Expr) -> str:
        return node.sql(self.dialect, comments=False)

    def string_in(self, node: exp.Expr, block: Block) -> str | None:
        """SQLite reads a name in double quotes as a string, if there is no such column."""
        if node.is_string or (isinstance(node, exp.Column) and self.is_read_as_text(node, block)):
            return node.name
        return None

    def is_read_as_text(self, column: exp.Column, block: Block) -> bool:
        opening = self._sql[column.this.meta.get("start", len(self._sql)) :][:1]
        is_quoted = (
            column.this.args.get("quoted") and opening not in ("[", "`") and not column.table
        )
        return self.dialect == "sqlite" and bool(is_quoted) and block.is_unknown(column)


def alone(query: _Query) -> _Query:
    """A copy that runs by itself, with the CTEs that it may use."""
    copy, ctes, is_recursive = query.copy(), list(query.ctes), False
    inner: exp.Expr = query
    while outer := inner.parent:
        if isinstance(outer, exp.With):
            ctes = outer.expressions[: (inner.index or 0) + outer.recursive] + ctes
            is_recursive |= outer.recursive
        elif (clause := outer.args.get("with_")) and clause is not inner:
            ctes = clause.expressions + ctes
            is_recursive |= clause.recursive
        inner = outer
    if len(ctes) > len(query.ctes):
        copy.set(
            "with_", exp.With(expressions=[cte.copy() for cte in ctes], recursive=is_recursive)
        )
    return copy


def joined_rows(block: Block, groups: Sequence[exp.Expr] = ()) -> exp.Select:
    """A query of the rows that a block works on, before it groups or sorts them."""
    select = alone(block.select)
    for clause in ("distinct", "group", "having", "qualify", "order", "limit", "offset"):
        select.set(clause, None)
    select.set("expressions", [exp.Literal.number(1)])
    return select.group_by(*(each.copy() for each in groups)) if groups else select
