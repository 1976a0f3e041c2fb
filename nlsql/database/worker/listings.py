"""SHOW and DESCRIBE, answered from the schema that the model sees. The engine's would show more."""

import glob
from collections.abc import Sequence
from fnmatch import fnmatchcase

from nlsql.core.results import Row
from nlsql.core.schema import Table
from nlsql.database.engines.engine import Engine
from nlsql.errors import UnknownNameError
from nlsql.sql.utility import Show


def listing(show: Show, tables: Sequence[Table], engine: Engine) -> tuple[list[str], list[Row]]:
    """Return the names of the columns, and the rows."""
    names, rows = _whole(show, tables, engine)
    pattern = glob.escape(show.like.casefold()).replace("%", "*").replace("_", "?")
    return names, [row for row in rows if fnmatchcase(str(row[0]).casefold(), pattern)]


def _whole(show: Show, tables: Sequence[Table], engine: Engine) -> tuple[list[str], list[Row]]:
    if show.subject == "schemas":
        return ["schema"], [(name,) for name in dict.fromkeys(own.path[-2] for own in tables)]
    if show.subject == "tables":
        listed = (own for own in tables if _ends_with(own.path[:-1], show.path))
        rows: list[Row] = [(own.path[-1], own.path[-2], own.kind, own.comment) for own in listed]
        return ["name", "schema", "kind", "comment"], rows
    namesakes = [own for own in tables if _ends_with(own.path, show.path)]
    if not namesakes:
        name = ".".join(show.path)
        raise UnknownNameError(f"There is no table {name}.", "table", name)
    table = min(namesakes, key=lambda own: (len(own.name), own.path[-1] != show.path[-1]))
    if show.subject == "indexes":
        rows = [("PRIMARY", True, f"({', '.join(table.primary_key)})")] * bool(table.primary_key)
        rows += [(own.name, own.is_unique, own.definition) for own in engine.indexes(table)]
        return ["name", "is_unique", "definition"], rows
    rows = [(own.name, own.type, table.keys_of(own) or None, own.comment) for own in table.columns]
    return ["name", "type", "keys", "comment"], rows


def _ends_with(path: Sequence[str], end: Sequence[str]) -> bool:
    own = path[len(path) - len(end) :]
    return list(map(str.casefold, own)) == list(map(str.casefold, end))
