from typing import Annotated

from nlsql.catalog.catalog import Catalog
from nlsql.catalog.describe import (
    describe_best,
    describe_domains,
    describe_matches,
    describe_profiles,
    describe_values,
    within,
)
from nlsql.core.lookup import nearest_tables
from nlsql.core.results import clipped
from nlsql.core.schema import Table
from nlsql.errors import ActionError
from nlsql.language.words import terms_of
from nlsql.prompts import note
from nlsql.tools.tool import tool
from nlsql.tools.workspace import Workspace

_CHARACTERS = 6000
_NAMES_CHARACTERS = 1500
_MAX_MATCHES = 8


@tool
def lookup_schema(
    workspace: Workspace,
    query: Annotated[str | None, "Words to find in names, comments and values"] = None,
    tables: list[str] | None = None,
    database: str | None = None,
) -> str:
    """Find tables, columns and stored values that you were not shown."""
    if database or len(workspace.catalogs) == 1:
        return _look_up(workspace.catalog(database), query, tables, _CHARACTERS)
    homes = {
        name: [table for table in tables or () if catalog.find(table)]
        for name, catalog in workspace.catalogs.items()
    }
    if missing := set(tables or ()).difference(*homes.values()):
        raise ActionError(f"No database has a table {min(missing)}. Search for it with query.")
    homes = {name: own for name, own in homes.items() if own or not tables}
    return "\n".join(
        f"In {name}:\n{_look_up(workspace.catalog(name), query, own, _CHARACTERS // len(homes))}"
        for name, own in homes.items()
    )


def _look_up(catalog: Catalog, query: str | None, tables: list[str] | None, characters: int) -> str:
    if not (query or tables):
        listed = _names("Tables", [table.sql_name for table in catalog.index.tables])
        return f"{listed}\n{describe_domains(catalog, _NAMES_CHARACTERS)}".strip()
    named = [_named(catalog, name) for name in tables or ()]
    found = named or catalog.search(query or "", is_thorough=True)
    if not found:
        return note("nothing_resembles", query=repr(clipped(query or "")))
    best = named or found[:_MAX_MATCHES]
    shown, lines = describe_best(catalog, best, characters, terms_of(query or ""))
    sampled = [table for table in shown if table.sql_name in catalog.index.places]
    lines += [
        describe_values(catalog, sampled, characters // 5),
        describe_profiles(catalog, shown, characters // 3),
        describe_matches(catalog, sampled, query or ""),
        _names("Not shown", [table.sql_name for table in found[len(shown) :]]),
        *(_names("Alike", list(table.look_alikes)) for table in named[:1]),
    ]
    return "\n".join(filter(None, lines))


def _named(catalog: Catalog, name: str) -> Table:
    if table := catalog.find(name):
        return table
    nearest = ", ".join(nearest_tables(catalog.database.schema.tables, name)) or "none"
    raise ActionError(f"There is no table {name}. Nearest tables: {nearest}.")


def _names(label: str, names: list[str]) -> str:
    listed = within(names, _NAMES_CHARACTERS)
    more = f" and {len(names) - len(listed):,} more" if len(listed) < len(names) else ""
    return f"{label}: {', '.join(listed)}{more}." if names else ""
