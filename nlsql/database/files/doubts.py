"""The warnings that a query gets for using what a data file left in doubt."""

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp

from nlsql.database.files.named import NamedTable
from nlsql.errors import AmbiguityError

_MEASURING_TIME = (exp.Sub, exp.DateDiff, exp.TimeToUnix)
_MEASURING_FUNCTIONS = {"age", "date_sub", "datesub", "epoch_ms", "epoch_us"}


def doubts_about(statement: exp.Expr, tables: Mapping[str, NamedTable]) -> tuple[str, ...]:
    by_name = {name.lower(): table for name, table in tables.items()}
    named = [
        (source.name.lower(), source.alias_or_name.lower())
        for source in statement.find_all(exp.Table)
        if source.name.lower() in by_name
    ]
    doubts: list[str] = []
    for name in dict(named):
        others = {alias for own, alias in named if own != name}
        columns = [use for use in statement.find_all(exp.Column) if use.table.lower() not in others]
        doubts += _doubts(statement, by_name[name], columns)
    return tuple(doubts)


def _doubts(statement: exp.Expr, table: NamedTable, columns: Sequence[exp.Column]) -> Iterator[str]:
    stars = statement.find_all(exp.Star, exp.Summarize, exp.Columns, exp.PositionalColumn)
    shows_all = any(not isinstance(star.parent, exp.Count) for star in stars)
    for column, doubt in table.doubts().items():
        uses = [use for use in columns if use.name.lower() == column.lower()]
        is_shown = all(_is_only_shown(use, statement) for use in uses)
        if column in table.loaded.ambiguous and not is_shown:
            raise AmbiguityError(f"In {table.name}, {doubt}")
        if uses or shows_all or not column:
            yield f"In {table.name}, {doubt}"
    zoned = set(map(str.lower, table.loaded.offsets)) if table.loaded.has_unequal_offsets else ()
    if any(use.name.lower() in zoned and _measures_time(use) for use in columns):
        yield (
            f"In {table.name}, times are as they are written, and their offsets differ, so the "
            "time between two may be wrong. Give --timezone to have them all in one zone."
        )


def _measures_time(column: exp.Column) -> bool:
    call = column.find_ancestor(exp.Anonymous)
    is_in_call = call is not None and call.name.lower() in _MEASURING_FUNCTIONS
    return is_in_call or column.find_ancestor(*_MEASURING_TIME) is not None


def _is_only_shown(column: exp.Column, statement: exp.Expr) -> bool:
    """Whether the column is just selected or counted, so that its meaning does not matter."""
    shown = column.parent if isinstance(column.parent, exp.Alias) else column
    is_unsorted = not statement.args.get("order") or all(
        isinstance(key.this, exp.Column) and key.this.name != shown.alias_or_name
        for key in statement.args["order"].expressions
    )
    return (shown.parent is statement and is_unsorted) or isinstance(column.parent, exp.Count)
