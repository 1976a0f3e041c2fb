"""Rewriting a semantic model's SQL, so that it names stored tables and columns."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from nlsql.errors import RefusedError
from nlsql.knowledge.entries import TableName
from nlsql.sql.parse import parse

Sql = tuple[str, str]
"""A text and its dialect."""
ANSI = "trino"
"""The dialect that standard SQL is written back in, since it departs least from it."""
_MAX_DEPTH = 6


@dataclass(frozen=True)
class LogicalTable:
    stored: TableName | None
    fields: Mapping[str, Sql]


class _NotStoredError(RefusedError):
    """It rests on a query, or on itself."""


class LogicalTables:
    def __init__(self, tables: Mapping[str, LogicalTable], metrics: Mapping[str, Sql]) -> None:
        self._stored = {name.casefold(): own.stored for name, own in tables.items()}
        self._fields = {
            (table.casefold(), name.casefold()): sql
            for table, own in tables.items()
            for name, sql in own.fields.items()
        }
        self._fields |= {("", name.casefold()): sql for name, sql in metrics.items()}

    def table(self, name: str) -> TableName | None:
        return self._stored.get(name.casefold())

    def column(self, table: str, field: str) -> str | None:
        """Return the stored column of a field that is nothing more."""
        sql, dialect = self._fields.get((table.casefold(), field.casefold()), ("", ""))
        with suppress(RefusedError):
            node = _parsed(sql, dialect) if sql else exp.column(field)
            return node.name if isinstance(node, exp.Column) else None
        return None

    def stored_expression(self, name: str, sql: Sql, owner: str | None, where: str) -> str | None:
        """`owner` is the logical table that it is written in, and `where` limits its rows."""
        with suppress(RefusedError):
            node, dialect, owner = _parsed(*sql), sql[1], (owner or "").casefold()
            for call in list(node.find_all(exp.AggFunc)) if where else ():
                whole = (
                    call.this.expressions[0] if isinstance(call.this, exp.Distinct) else call.this
                )
                value = exp.Literal.number(1) if whole.is_star else whole.copy()
                whole.replace(exp.case().when(_parsed(where, dialect), value))
            stored = self._in_stored_terms(node, owner, ((owner, name.casefold()),))
            if stored.find(exp.Column):
                return stored.sql(dialect or ANSI)
            # As with count(*).
            if table := self.table(owner):
                return exp.select(stored).from_(exp.table_(table.name)).sql(dialect or ANSI)
        return None

    def stored_query(self, sql: str, dialect: str) -> str:
        """Put each logical table's own query where a verified query names it."""
        with suppress(RefusedError):
            _, statement = parse(sql, dialect)
            ctes = {cte.alias.casefold() for cte in statement.find_all(exp.CTE)}
            used = {column.name.casefold() for column in statement.find_all(exp.Column)}
            for node in list(statement.find_all(exp.Table)):
                name = node.name.casefold().removeprefix("__")
                if (table := self.table(name)) and not node.db and node.name.casefold() not in ctes:
                    node.replace(self._as_source(name, table, used, node.alias_or_name))
            return statement.sql(dialect)
        return sql

    def _as_source(self, name: str, table: TableName, used: set[str], alias: str) -> exp.Expr:
        fields = [field for owner, field in self._fields if owner == name and field in used]
        if all((self.column(name, field) or "").casefold() == field for field in fields):
            return exp.table_(table.name, alias=alias)
        values = (self._in_stored_terms(exp.column(field), name, ()).as_(field) for field in fields)
        return exp.select(*values).from_(exp.table_(table.name)).subquery(alias)

    def _in_stored_terms(self, node: exp.Expr, owner: str, path: tuple[object, ...]) -> exp.Expr:
        if len(path) > _MAX_DEPTH or node.find(exp.Query):
            raise _NotStoredError
        holder, is_of_a_row = exp.Paren(this=node), bool(path) and not node.find(exp.AggFunc)
        for column in list(holder.find_all(exp.Column)):
            table = column.table.casefold() or owner or self._owner_of(column.name)
            key = (table, column.name.casefold())
            # A field that is made from its own name hides a stored column, which fields still mean.
            is_stored = key in path or (is_of_a_row and self._hides_a_column(key))
            if (sql := self._fields.get(key)) and sql[0] and not is_stored:
                new = self._in_stored_terms(_parsed(*sql), table, (*path, key))
                is_compound = isinstance(new, exp.Binary | exp.Predicate | exp.Unary)
                column.replace(exp.Paren(this=new) if is_compound else new)
            elif stored := self.table(table):
                column.replace(exp.column(column.this, exp.to_identifier(stored.name)))
            elif table in self._stored:
                raise _NotStoredError
        stored_form: exp.Expr = holder.this
        return stored_form

    def _hides_a_column(self, key: tuple[str, str]) -> bool:
        sql = self._fields.get(key)
        columns = _parsed(*sql).find_all(exp.Column) if sql and sql[0] else ()
        return any(column.name.casefold() == key[1] for column in columns)

    def _owner_of(self, field: str) -> str:
        owners = [owner for owner, name in self._fields if name == field.casefold()]
        return owners[0] if len(owners) == 1 else ""


def _parsed(sql: str, dialect: str) -> exp.Expr:
    _, statement = parse(f"SELECT {sql}", dialect)
    if not (isinstance(statement, exp.Select) and len(statement.selects) == 1):
        raise _NotStoredError
    return statement.selects[0].unalias()
