"""Which database or earlier result each table name in a query stands for."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from sqlglot import exp

from nlsql.core.lookup import nearest_tables
from nlsql.core.results import Result
from nlsql.core.schema import Table
from nlsql.database.database import Database
from nlsql.database.guard.rules import Path
from nlsql.errors import QueryError, RefusedError
from nlsql.language.words import unique
from nlsql.sql.parse import parse
from nlsql.sql.qualified import table_paths, with_first_parts
from nlsql.sql.utility import explained, shown

Databases = Mapping[str, Database]
_RESULT = re.compile(r"\br\d+\b", re.IGNORECASE)


@dataclass(frozen=True)
class SourceTable:
    database: Database
    table: Table = field(hash=False)

    def __str__(self) -> str:
        return f"{self.database.name}.{self.table.name}"


def combined_name(databases: Iterable[str]) -> str:
    """The name of the combined database, which gives way to a source that has it."""
    return unique([*databases, "combined"])[-1]


def look_up(path: Path, databases: Databases, results: Iterable[Result]) -> SourceTable | Result:
    """Find a result by its id, NAME.table, or a table that only one database has."""
    by_id = {result.id: result for result in results}
    name = ".".join(path)
    if name.lower() in by_id:
        return by_id[name.lower()]
    found = _in_named_source(path, databases)
    if not found:
        found = [own for database in databases.values() for own in _matching(path, database)]
        found = [own for own in found if own.database.source.data_files] or found
    if len(found) == 1:
        return found[0]
    if found:
        raise QueryError(f"{name} may be {' or '.join(map(str, found))}. Write which.")
    if _RESULT.fullmatch(name):
        raise QueryError(f"There is no result {name}. Results: {', '.join(by_id) or 'none yet'}.")
    nearest = [
        f"{own}.{table}"
        for own, database in databases.items()
        for table in nearest_tables(database.schema.tables, name)[:2]
    ]
    raise QueryError(f"There is no table {name}. Nearest tables: {', '.join(nearest) or 'none'}.")


def route(sql: str, databases: Databases, results: Sequence[Result]) -> tuple[str, str]:
    """Choose where a query that names no database runs. Return that, and the SQL to send there.

    One that reads a single source runs on it, without NAME in front of its tables.
    """
    first, combined = next(iter(databases)), combined_name(databases)
    if show := shown(sql):
        having = (name for name, own in databases.items() if _matching(show.path, own))
        return next(having, first) if show.path else first, sql
    if query := explained(sql):
        name, routed = route(query, databases, results)
        return name, sql.removesuffix(query) + routed
    if len(databases) == 1:
        return combined if reads_a_result(sql, databases[first], results) else first, sql
    statement = _parsed(sql, databases.values())
    paths, homes = table_paths(statement), set()
    for path in paths:
        # It may be one that the schema does not list, such as information_schema.tables.
        named = _source_of(path, databases)
        found = None if named else look_up(path, databases, results)
        home = found.database if isinstance(found, SourceTable) else named
        homes.add(home.name if home else combined)
    if len(homes) != 1 or combined in homes:
        return combined, sql
    (name,) = homes
    return name, with_first_parts(sql, statement, {name.casefold(): ""})


def reads_a_result(sql: str, database: Database, results: Sequence[Result]) -> bool:
    """Whether the query names an earlier result as a table, where the database has none such."""
    if not (results and _RESULT.search(sql)):
        return False
    with suppress(RefusedError):
        paths = table_paths(_parsed(sql, [database]))
        ids = {result.id for result in results}
        return any(
            ".".join(path).lower() in ids and not _matching(path, database) for path in paths
        )
    return False


def _parsed(sql: str, databases: Iterable[Database]) -> exp.Expr:
    for dialect in dict.fromkeys(["duckdb", *(own.schema.dialect for own in databases)]):
        with suppress(RefusedError):
            return parse(sql, dialect)[1]
    return parse(sql, "duckdb")[1]


def _source_of(path: Path, databases: Databases) -> Database | None:
    alike = (own for name, own in databases.items() if name.casefold() == path[0].casefold())
    return (databases.get(path[0]) or next(alike, None)) if path[1:] else None


def _in_named_source(path: Path, databases: Databases) -> list[SourceTable]:
    database = _source_of(path, databases)
    return _matching(path[1:], database) if database else []


def _matching(path: Path, database: Database) -> list[SourceTable]:
    """Return the tables that the name fits best: as it is, in any case, or in another schema."""
    name, folded = ".".join(path), [part.casefold() for part in path]
    tables = [
        table
        for table in database.schema.tables
        if [part.casefold() for part in table.path[-len(path) :]] == folded
    ]
    best = (
        [table for table in tables if name in (table.name, ".".join(table.path[-2:]))]
        or [table for table in tables if table.name.casefold() == name.casefold()]
        or tables
    )
    return [SourceTable(database, table) for table in best]
