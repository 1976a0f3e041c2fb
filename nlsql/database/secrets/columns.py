"""Finding a database's secret columns: by name, by configuration, and through its views."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from sqlglot import exp

from nlsql.core.schema import Column, Table
from nlsql.database.guard.policy import Survey, Uses, matches
from nlsql.database.guard.rules import Path, fold
from nlsql.database.secrets.exposure import Secrets, find_exposure
from nlsql.database.sources.source import Source
from nlsql.errors import RefusedError, UsageError
from nlsql.privacy.gate import redact
from nlsql.privacy.names import kind_of_column, kind_of_name
from nlsql.sql.parse import parse

# Other names for an integer primary key.
_ROW_IDS = {"rowid", "_rowid_", "oid", "_rowid"}
_ENUM = re.compile(r"\b(enum|set)\s*\((?:'(?:[^']|'')*'|[\s,])*\)", re.IGNORECASE)


def find_secrets(survey: Survey, source: Source, dialect: str) -> Secrets:
    _check_spelling(survey.tables, source)
    tables = {table.path: table for table in survey.tables}
    found = {path: names for path, table in tables.items() if (names := _by_name(table, source))}
    trusted = {fold(name.rpartition(".")[2]) for name in source.allow_functions}
    secrets, sealed = Secrets(), set[str]()
    while (grown := _gathered(found, tables, sealed)) != secrets:
        secrets = grown
        secret_names = frozenset().union(*secrets.columns.values())
        for name, uses in survey.functions.items():
            # One that is handed a whole row names no table.
            names_one = any(path[-1] in secret_names for path in uses.reads)
            if name not in trusted and (names_one or _reaches(uses, secrets, "")):
                sealed.add(name)
        for path, uses in survey.views.items():
            if not _reaches(uses, secrets, fold(path[-1])):
                continue
            if path not in tables:
                sealed.add(fold(path[-1]))
            elif names := _through_view(tables[path], survey.definition(path), secrets, dialect):
                exempt = {name for name in names if matches((*path, name), source.not_secret)}
                found[path] = found.get(path, frozenset()) | (names - exempt)
    return secrets


def marked(tables: Sequence[Table], secrets: Secrets, *, is_private: bool) -> tuple[Table, ...]:
    """Flag the secret columns, and take masked values out of comments and enum types."""

    def mark_column(column: Column, secret_names: Collection[str]) -> Column:
        is_secret = bool(secret_names) and fold(column.name) in secret_names
        if not (is_secret or column.comment or "'" in column.type):
            return column
        lists_secrets = is_private or is_secret or redact(column.type) != column.type
        return replace(
            column,
            type=_ENUM.sub(r"\1", column.type) if lists_secrets else column.type,
            comment=column.comment and redact(column.comment),
            is_secret=is_secret,
        )

    def mark(table: Table) -> Table:
        names = secrets.columns.get(fold(table.path[-1]), frozenset()) if secrets.columns else ()
        columns = tuple(mark_column(column, names) for column in table.columns)
        if columns == table.columns and not table.comment:
            return table
        return replace(table, columns=columns, comment=table.comment and redact(table.comment))

    return tuple(map(mark, tables))


def _check_spelling(tables: Sequence[Table], source: Source) -> None:
    """Refuse a secret setting that matches no column, since it would protect nothing."""
    for name in (secret for secret in source.secret if not re.search(r"[*?\[]", secret)):
        paths = ((*table.path, column.name) for table in tables for column in table.columns)
        if not any(matches(path, [name]) for path in paths):
            raise UsageError(f"{source.name} has no column {name}, which its secret setting names.")


def _by_name(table: Table, source: Source) -> frozenset[str]:
    columns = [
        column
        for column in table.columns
        if column.is_secret
        or _is_named_secret(column, table)
        or matches((*table.path, column.name), source.secret)
        if not matches((*table.path, column.name), source.not_secret)
    ]
    is_key = any((column.sql_name,) == table.primary_key for column in columns)
    return frozenset(fold(column.name) for column in columns).union(_ROW_IDS if is_key else ())


def _is_named_secret(column: Column, table: Table) -> bool:
    kind = kind_of_column(column.name, column.type, table.path[-1])
    # A struct's fields are masked one by one, by their names. A row's arrive without names.
    is_struct = column.type.upper().startswith("STRUCT") and not kind_of_name(column.name)
    return bool(kind and kind.is_secret) and not is_struct


def _gathered(
    found: dict[Path, frozenset[str]], tables: dict[Path, Table], sealed: Collection[str]
) -> Secrets:
    columns: dict[str, frozenset[str]] = defaultdict(frozenset)
    all_columns: dict[str, frozenset[str]] = defaultdict(frozenset)
    for path in filter(found.get, found):
        columns[fold(path[-1])] |= found[path]
        all_columns[fold(path[-1])] |= {fold(column.name) for column in tables[path].columns}
    return Secrets(dict(columns), dict(all_columns), frozenset(sealed))


def _reaches(uses: Uses, secrets: Secrets, own_name: str) -> bool:
    names = {name for path in uses.reads for name in path if path != (own_name,)} | uses.calls
    return not (names.isdisjoint(secrets.columns) and names.isdisjoint(secrets.sealed))


def _through_view(
    view: Table, definition: str | None, secrets: Secrets, dialect: str
) -> frozenset[str]:
    names = [fold(column.name) for column in view.columns]
    if definition is None and view.kind == "table":
        # A partition has the columns of its parent.
        return frozenset()
    try:
        tokens, statement = parse(definition or "", dialect)
    except RefusedError:
        return frozenset(names)
    query = statement.expression if isinstance(statement, exp.Create) else statement
    if not isinstance(query, exp.Query):
        return frozenset(names)
    is_renamed = isinstance(statement.this, exp.Schema)
    start = min(node.meta.get("start", 0) for node in query.find_all(exp.Identifier, exp.Literal))
    own = [token for token in tokens if token.start >= start]
    exposure = find_exposure(own, query.unnest(), secrets, is_trusted=True)
    if is_renamed and exposure.names:
        return frozenset(names)
    return frozenset(names[index] for index in exposure.hidden(names))
