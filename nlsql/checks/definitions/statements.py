"""A rule's or a definition's SQL as a whole SELECT, which can be resolved, or run as a test."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

from sqlglot import exp

from nlsql.core.lookup import find_table
from nlsql.core.references import Results
from nlsql.core.schema import Schema, Table
from nlsql.errors import ActionError, QueryError
from nlsql.knowledge.entries import LIKE_SQL, Definition, Rule
from nlsql.sql.nodes import own_nodes
from nlsql.sql.parse import parse, without_terminator
from nlsql.sql.placeholders import fill
from nlsql.sql.scope import tables_if_it_fits

_QUERY = re.compile(r"\s*(?:select|with)\s", re.IGNORECASE)


def rule_statement(rule: Rule, table: Table, schema: Schema, today: date) -> str:
    """Raises an ActionError if it is not SQL."""
    sql = f"SELECT 1 FROM {table.sql_name} WHERE {rule.where}"
    return _whole(sql, schema, today)


def definition_statement(
    definition: Definition, schema: Schema, today: date, likely: Sequence[Table] = ()
) -> str | None:
    """None if it is only words. A column with no table is looked for in `likely` first.

    Raises an ActionError if its `sql` is not SQL, or names a table that the schema lacks.
    """
    if sql := definition.sql:
        if definition.dialect not in (None, schema.dialect):
            sql = parse(_selected(sql), definition.dialect or "")[1].sql(schema.dialect)
        return _as_query(sql, schema, today, likely)
    # AOV = "avg(orders.total)"
    if LIKE_SQL.search(definition.text):
        with suppress(ActionError):
            sql = _as_query(definition.text, schema, today, likely)
            if tables_if_it_fits(sql, schema) and not parse(sql, schema.dialect)[1].find(exp.Alias):
                return sql
    return None


def _as_query(sql: str, schema: Schema, today: date, likely: Sequence[Table]) -> str:
    whole = _whole(_selected(sql), schema, today)
    _, statement = parse(whole, schema.dialect)
    if statement.args.get("from_") or not isinstance(statement, exp.Select):
        return whole
    tables: list[Table] = []
    for column in sorted(own_nodes(statement, exp.Column), key=lambda own: not own.table):
        if name := ".".join(part.name for part in column.parts[:-1]):
            table = find_table(likely, name) or find_table(schema.tables, name)
        else:
            table = _table_with(column.name, [*tables, *likely, *schema.tables])
        if not table:
            raise QueryError(f"There is no table {name or f'with the column {column.name}'}.")
        tables += [table] * (table not in tables)
    if not (tables or statement.find(exp.Table)):
        raise QueryError("It names no column. Write one with its table, as in count(orders.id).")
    return f"{whole} FROM {', '.join(own.sql_name for own in tables)}" if tables else whole


def _selected(sql: str) -> str:
    return sql if _QUERY.match(sql) else f"SELECT {sql}"


def _table_with(column: str, tables: Sequence[Table]) -> Table | None:
    name = column.casefold()
    return next((own for own in tables for one in own.columns if one.name.casefold() == name), None)


def _whole(sql: str, schema: Schema, today: date) -> str:
    return without_terminator(fill(sql, schema.dialect, today, Results()).sql, schema.dialect)
