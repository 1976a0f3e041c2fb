"""Stand-ins for the tables under a view that are hidden from the account, or by its settings."""

from collections.abc import Sequence

from sqlglot import exp

from nlsql.core.schema import Column, Table
from nlsql.sql.qualified import FindByPath


def with_stand_ins(find: FindByPath, view: Table, definition: exp.Query) -> FindByPath:
    """Extend `find`, so that a table which it lacks has each column that the view may take."""
    aliases = {node.alias.casefold() for node in definition.find_all(exp.Alias)}
    # These come first and in order, since they are what a star stands for.
    passed = [own.name for own in view.columns if own.name.casefold() not in aliases]
    read = [node.name for node in definition.find_all(exp.Column) if not node.is_star]
    keys = [key.name for join in definition.find_all(exp.Join) for key in _using(join)]
    names = dict.fromkeys(name.casefold() for name in (*passed, *read, *keys))
    columns = tuple(Column(name, name, "") for name in names)
    made: dict[str, Table] = {}

    def find_or_make(path: Sequence[str]) -> Table | None:
        if (table := find(path)) or not path:
            return table
        name = ".".join(path)
        return made.setdefault(name, Table(tuple(path), name, name, columns))

    return find_or_make


def _using(join: exp.Join) -> list[exp.Expr]:
    return join.args.get("using") or []
