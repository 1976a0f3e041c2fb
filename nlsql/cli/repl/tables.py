r"""What \dt and \d show."""

from collections.abc import Iterator
from fnmatch import fnmatch

from rich.console import Console

from nlsql.catalog.catalog import Catalog, RowCount
from nlsql.cli.repl.state import State
from nlsql.core.lookup import find_table, nearest_tables
from nlsql.core.schema import ForeignKey, Table
from nlsql.errors import UsageError
from nlsql.output.console import draw, plain
from nlsql.output.table import rows_table

_COUNTING_SECONDS = 2


def list_tables(state: State, pattern: str) -> None:
    """List the tables, with their sizes."""
    catalogs, rows = state.session.workspace().catalogs, []
    for name, catalog in catalogs.items():
        every = catalog.database.schema.tables
        tables = [own for own in every if fnmatch(own.name.lower(), f"*{pattern.lower()}*")]
        catalog.values.learn(tables, _COUNTING_SECONDS, for_sizes=True)
        rows += [
            (name, own.name, own.kind, _size(count), len(own.columns), own.comment or "")
            for own, count in zip(tables, catalog.counts(tables), strict=True)
        ]
    widest = max((len(row[3]) for row in rows), default=0)
    start = int(len(catalogs) == 1)
    aligned = [(*row[:3], row[3].rjust(max(4, widest)), *row[4:])[start:] for row in rows]
    state.show_table(("Database", "Name", "Kind", "Rows", "Columns", "Comment")[start:], aligned)


def describe_table(state: State, name: str) -> None:
    """Show a table's columns, keys and indexes."""
    if not name:
        list_tables(state, "")
        return
    catalog, table = _find(state, name)
    not_null = catalog.database.statistics(table).not_null
    rows = [
        (
            own.name,
            own.type + " not null" * (own.name in not_null),
            table.keys_of(own),
            own.comment or "",
        )
        for own in table.columns
    ]
    lines = list(_constraints(catalog, table))

    def show(console: Console) -> None:
        draw(console, rows_table(("Column", "Type", "Key", "Comment"), rows, console.width))
        for heading, text in lines:
            draw(console, plain("").append(f"{heading}: ", "bold").append(plain(text)))

    state.page(show)


def _find(state: State, name: str) -> tuple[Catalog, Table]:
    catalogs = state.session.workspace().catalogs
    for own, catalog in catalogs.items():
        tables = catalog.database.schema.tables
        if table := find_table(tables, name) or find_table(tables, name.removeprefix(f"{own}.")):
            return catalog, table
    every = [table for schema in state.schemas for table in schema.tables]
    nearest = ", ".join(nearest_tables(every, name)) or "none"
    raise UsageError(f"There is no table {name}. Nearest: {nearest}.")


def _constraints(catalog: Catalog, table: Table) -> Iterator[tuple[str, str]]:
    if table.primary_key:
        yield "Primary key", f"({', '.join(table.primary_key)})"
    for key in table.foreign_keys:
        yield "Foreign key", _reference(key)
    for other in catalog.database.schema.tables:
        for key in (own for own in other.foreign_keys if own.target_table == table.sql_name):
            yield "Referenced by", f"{other.name} {_reference(key)}"
    for index in catalog.database.indexes(table):
        yield "Unique index" if index.is_unique else "Index", f"{index.name} {index.definition}"


def _reference(key: ForeignKey) -> str:
    target = f" ({', '.join(key.target_columns)})" if key.target_columns else ""
    return f"({', '.join(key.columns)}) → {key.target_table}{target}"


def _size(count: RowCount | None) -> str:
    return f"{'' if count.is_exact else '~'}{count.rows:,}" if count else ""
