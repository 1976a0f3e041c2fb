"""A column that is unknown or ambiguous where it stands."""

from collections.abc import Iterable

from sqlglot import exp

from nlsql.catalog.catalog import Catalog
from nlsql.catalog.joins import Paths
from nlsql.sql.scope import Block


def is_faulty(column: exp.Column, block: Block) -> bool:
    """Whether the column is unknown or ambiguous."""
    sources = block.sources_for(column)
    is_shared = any(join.args.get("using") or join.method for join in block.own(exp.Join))
    is_ambiguous = len(sources) > 1 and all(source.table for source in sources) and not is_shared
    is_an_alias = (
        block.projection_for(column)
        and column.find_ancestor(exp.Order, exp.Select) is not block.select
    )
    return not column.is_star and (block.is_unknown(column) or (is_ambiguous and not is_an_alias))


def repair_column(column: exp.Column, block: Block, catalog: Catalog) -> str | None:
    return _move(column, block) or _join(column, block, catalog)


def qualify(columns: Iterable[exp.Column], block: Block) -> None:
    """Write each stored column after its source, so that it keeps its meaning as tables move."""
    for column in columns:
        if place := block.place(column):
            column.set("table", place.source.qualifier)


def _move(column: exp.Column, block: Block) -> str | None:
    """Move a column to the one source that has it, or to either of two that a join equates."""
    holders = [source for source in block.sources if source.may_have(column.name)]
    name = column.name.casefold()
    equal = [
        {left.source, right.source}
        for left, right in block.equalities()
        if left.column.name.casefold() == right.column.name.casefold() == name
    ]
    is_equated = set(holders) in equal and not block.has_outer_join
    if not (len(holders) == 1 or is_equated) or not holders[0].table:
        return None
    others = [node for node in (column.parent or column).iter_expressions() if node is not column]
    if column.find_ancestor(exp.Join) and any(
        (place := block.place(other)) and place.source is holders[0] for other in others
    ):
        # A join of a table with itself is not what was meant.
        return None
    column.set("table", holders[0].qualifier)
    return f"{column.name} is a column of {holders[0].node.name}"


def _join(column: exp.Column, block: Block, catalog: Catalog) -> str | None:
    """Join the one table that has the column, along the only path of keys."""
    tables, name = catalog.index.tables, column.name.casefold()
    holders = [
        table for table in tables if any(own.name.casefold() == name for own in table.columns)
    ]
    holders = [
        table for table in holders if table.name.casefold() == column.table.casefold()
    ] or holders
    # A key and what it refers to hold the same values, so they are one choice.
    referred = {
        key.target_table
        for table in holders
        for key in table.foreign_keys
        if [own.casefold() for own in (*key.columns, *key.target_columns)] == [name, name]
    }
    present = {source.table.sql_name: source for source in block.sources if source.table}
    if len(present) < len(block.sources) or column.find_ancestor(exp.Join):
        return None
    if any(table.sql_name in present for table in holders):
        return None
    keys = Paths(tables)
    ends = [table.sql_name for table in holders if table.sql_name not in referred]
    paths = [path for end in ends for path in keys.shortest(present, end)]
    # More rows would change a count or a sum of other columns, and a star would give more columns.
    own = column.find_ancestor(exp.AggFunc)
    is_counting = any(aggregate != own for aggregate in block.own(exp.AggFunc))
    if (
        len(paths) != 1
        or block.select.is_star
        or (is_counting and any(hop.adds_rows for hop in paths[0]))
    ):
        return None
    dialect = catalog.database.schema.dialect
    qualify((other for other in block.own(exp.Column) if not other.table), block)
    for hop in paths[0]:
        start = present[hop.start].qualifier.sql(dialect) if hop.start in present else hop.start
        block.select.append("joins", hop.join(start, None, dialect))
    holder = paths[0][-1].end
    column.set("table", exp.to_table(holder.sql_name, dialect=dialect).this)
    return f"{column.name} is a column of {holder.name}, which is joined along its key"
