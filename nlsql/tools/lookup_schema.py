from typing import Annotated

from nlsql.catalog.describe import describe_tables
from nlsql.catalog.lookup import find_table, nearest_tables, search_tables
from nlsql.database.schema import Table
from nlsql.errors import ActionError
from nlsql.tools.tool import Workspace, tool

_MAX_CHARACTERS = 6000
_MAX_MATCHES = 8


@tool
def lookup_schema(
    workspace: Workspace,
    query: Annotated[str | None, "Words to find in names and comments"] = None,
    tables: list[str] | None = None,
    database: str | None = None,
) -> str:
    """Show the columns of tables that the schema below leaves out."""
    known = workspace.database(database).schema.tables
    if not (query or tables):
        return describe_tables(known, _MAX_CHARACTERS)
    found = [_named(known, name) for name in tables or ()]
    found += search_tables(known, query)[:_MAX_MATCHES] if query else []
    if not found:
        return f"No table, column or comment resembles {query!r}."
    return describe_tables(list(dict.fromkeys(found)), _MAX_CHARACTERS)


def _named(known: tuple[Table, ...], name: str) -> Table:
    if table := find_table(known, name):
        return table
    nearest = ", ".join(nearest_tables(known, name)) or "none"
    raise ActionError(f"There is no table {name}. Nearest tables: {nearest}.")
