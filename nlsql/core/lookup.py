"""Finding tables and columns from a name that may be misspelt."""

from collections.abc import Sequence

from nlsql.core.schema import Table

_SUGGESTIONS = 5
_ALIKE = 60


def find_table(tables: Sequence[Table], name: str) -> Table | None:
    for table in tables:
        if name in (table.name, table.sql_name):
            return table
    alike = [table for table in tables if _bare(table.name) == _bare(name)]
    return min(alike, key=lambda table: table.name.casefold() != name.casefold(), default=None)


def nearest_tables(tables: Sequence[Table], name: str, likeness: int = _ALIKE) -> list[str]:
    return _nearest(name, {table.sql_name: table.name for table in tables}, likeness)


def nearest_columns(tables: Sequence[Table], name: str) -> list[str]:
    choices = {
        f"{table.sql_name}.{column.sql_name}": column.name
        for table in tables
        for column in table.columns
    }
    return _nearest(name, choices)


def _nearest(name: str, choices: dict[str, str], likeness: int = _ALIKE) -> list[str]:
    from rapidfuzz import process

    matches = process.extract(
        name, choices, processor=_bare, limit=_SUGGESTIONS, score_cutoff=likeness
    )
    return [key for _, _, key in matches]


def _bare(name: str) -> str:
    return name.rpartition(".")[2].strip("\"'`[]").casefold()
