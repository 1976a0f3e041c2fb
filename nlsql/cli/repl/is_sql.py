"""Telling typed SQL from English that happens to start with "Select" or "With"."""

import logging
import re
from collections.abc import Sequence

import sqlglot
from sqlglot import exp

from nlsql.core.results import Result
from nlsql.core.schema import Schema
from nlsql.sql.utility import explained, shown

START = re.compile(
    r"(?:\s|\(|--[^\n]*\n|/\*.*?\*/)*(select|with|values|from|table|summarize|pivot|unpivot|"
    r"insert|update|delete|drop|create|alter|truncate)\b",
    re.IGNORECASE | re.DOTALL,
)
QUESTION_MARKS = ("?", "？")
_SQL_PUNCTUATION = re.compile(r"\*|\w\(|[=<>]|\(select\b|\|\||::", re.IGNORECASE)
_UNMISTAKABLE = re.compile(r"\b(?:SELECT|DELETE)\b.*\bFROM\b|^select (?:\*|\w+\()", re.DOTALL)


def is_sql(line: str, schemas: Sequence[Schema], results: Sequence[Result] = ()) -> bool:
    if (query := explained(line)) is not None:
        return is_sql(query, schemas, results)
    if show := shown(line):
        # "Describe sales" may be a question, unless there is such a table.
        names = {table.path[-1].casefold() for schema in schemas for table in schema.tables}
        is_bare = show.subject == "columns" and not line.endswith(";")
        return not is_bare or show.path[-1].casefold() in names
    if not START.match(line) or line.endswith(QUESTION_MARKS):
        return False
    if line.endswith(";") or _UNMISTAKABLE.search(line):
        return True
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    try:
        statement = sqlglot.parse_one(line, read=schemas[0].dialect)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return False
    if isinstance(statement, exp.Command | exp.Alias | exp.Column):
        return False
    if _SQL_PUNCTUATION.search(line):
        return True
    # "Select customers from Germany" parses too, but names things that the database lacks.
    tables = [table for schema in schemas for table in schema.tables]
    known_tables = {table.path[-1].casefold() for table in tables}
    known_columns = {column.name.casefold() for table in tables for column in table.columns}
    aliases = {node.alias.casefold() for node in statement.find_all(exp.Alias, exp.CTE)}
    named = {table.name.casefold() for table in statement.find_all(exp.Table)}
    known_tables |= {result.id for result in results}
    known_columns |= {name.casefold() for result in results for name in result.rows.columns}
    columns = {column.name.casefold() for column in statement.find_all(exp.Column)}
    renames = any(isinstance(alias.this, exp.Column) for alias in statement.find_all(exp.Alias))
    has_bare_alias = renames and not re.search(r"\bas\b", line, re.IGNORECASE)
    return (
        named <= known_tables | aliases
        and columns <= known_columns | aliases
        and not has_bare_alias
    )
