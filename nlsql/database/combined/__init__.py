"""One query across databases, data files and earlier results, in a private DuckDB.

The rest of this package is imported only for such a query, so that others do not wait for it.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager, closing, nullcontext
from typing import TYPE_CHECKING, cast

from nlsql.core.results import Result
from nlsql.database.combined.names import Databases
from nlsql.database.database import Database

if TYPE_CHECKING:
    from nlsql.database.combined.database import Combined


def open_for(
    name: str, sql: str, databases: Databases, results: Iterable[Result]
) -> AbstractContextManager[Database]:
    """Return the source of that name, or else a combined database for the query."""
    if source := databases.get(name):
        return nullcontext(source)
    from nlsql.database.combined.database import Combined

    return closing(Combined(sql, databases, results))


def as_combined(database: Database) -> "Combined | None":
    return None if database.source.spooled_tables is None else cast("Combined", database)
