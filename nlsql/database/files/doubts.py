"""What a query must be warned of, or kept from, because a column could not be read for certain."""

from collections.abc import Mapping

from sqlglot import exp

from nlsql.database.files.store import LoadedTable
from nlsql.errors import AmbiguityError


def doubts_about(statement: exp.Expr, tables: Mapping[str, LoadedTable]) -> tuple[str, ...]:
    named = [
        (source.name.lower(), source.alias_or_name.lower())
        for source in statement.find_all(exp.Table)
    ]
    stars = statement.find_all(exp.Star, exp.Summarize, exp.Columns, exp.PositionalColumn)
    shows_all = any(not isinstance(star.parent, exp.Count) for star in stars)
    doubts = []
    for name, table in tables.items():
        if name.lower() not in dict(named):
            continue
        others = {
            alias for own, alias in named if own != name.lower() and own in map(str.lower, tables)
        }
        for column, doubt in table.doubts.items():
            uses = [
                use
                for use in statement.find_all(exp.Column)
                if use.name.lower() == column.lower() and use.table.lower() not in others
            ]
            if column in table.ambiguous and not all(
                _is_only_shown(use, statement) for use in uses
            ):
                raise AmbiguityError(f"In {name}, {doubt}")
            if uses or shows_all or not column:
                doubts.append(f"In {name}, {doubt}")
    return tuple(doubts)


def _is_only_shown(column: exp.Column, statement: exp.Expr) -> bool:
    """Or counted. Anything else would depend on what its cells mean."""
    shown = column.parent if isinstance(column.parent, exp.Alias) else column
    is_unsorted = not statement.args.get("order") or all(
        isinstance(key.this, exp.Column) and key.this.name != shown.alias_or_name
        for key in statement.args["order"].expressions
    )
    return (shown.parent is statement and is_unsorted) or isinstance(column.parent, exp.Count)
