"""The repairs for which there is exactly one sensible choice."""

from collections import Counter
from dataclasses import dataclass

from sqlglot import exp

from nlsql.catalog.catalog import Catalog
from nlsql.catalog.joins import Paths
from nlsql.errors import RefusedError
from nlsql.sql.parse import parse
from nlsql.sql.scope import Block, Relation, blocks_of

_MAX_CHANGES = 8
_FILLER = {"as", "inner", "outer", "cross", "join", ",", ";", "<>", "!="}


@dataclass(frozen=True)
class Repair:
    sql: str
    changes: tuple[str, ...]


def repair(sql: str, catalog: Catalog) -> Repair | None:
    """None unless it leaves every column with exactly one meaning."""
    dialect = catalog.database.schema.dialect
    _, statement = parse(sql, dialect)
    if not _survives_rewriting(sql, statement, dialect):
        return None
    changes: list[str] = []
    while fault := _first_fault(statement, catalog):
        change = _move(*fault) or _join(*fault, catalog)
        if not change or len(changes) == _MAX_CHANGES:
            return None
        changes.append(change)
    return Repair(statement.sql(dialect), tuple(dict.fromkeys(changes))) if changes else None


def is_faulty(column: exp.Column, block: Block) -> bool:
    sources = block.sources_for(column)
    is_shared = any(join.args.get("using") or join.method for join in block.own(exp.Join))
    is_ambiguous = len(sources) > 1 and all(each.table for each in sources) and not is_shared
    is_an_alias = (
        block.projection_for(column)
        and column.find_ancestor(exp.Order, exp.Select) is not block.select
    )
    return not column.is_star and (block.is_unknown(column) or (is_ambiguous and not is_an_alias))


def _survives_rewriting(sql: str, statement: exp.Expr, dialect: str) -> bool:
    """sqlglot writes some queries back with another meaning."""

    def words(text: str) -> Counter[str]:
        texts = (token.text.lower() for token in parse(text, dialect)[0])
        return Counter(each for each in texts if each not in _FILLER)

    try:
        return words(sql) == words(statement.sql(dialect))
    except RefusedError:
        return False


def _first_fault(statement: exp.Expr, catalog: Catalog) -> tuple[exp.Column, Block] | None:
    for block in blocks_of(statement, catalog.find):
        for column in block.own(exp.Column):
            if is_faulty(column, block):
                return column, block
    return None


def _move(column: exp.Column, block: Block) -> str | None:
    """To the one source that has it, or to any of several that a join makes equal."""
    holders = [each for each in block.sources if each.may_have(column.name)]
    name = column.name.casefold()
    equal = [
        {left.source, right.source}
        for left, right in block.equalities()
        if left.column.name.casefold() == right.column.name.casefold() == name
    ]
    is_inner = not any(join.side for join in block.own(exp.Join))
    if not (len(holders) == 1 or (is_inner and set(holders) in equal)) or not holders[0].table:
        return None
    others = (
        [each for each in column.parent.iter_expressions() if each is not column]
        if column.parent
        else []
    )
    if column.find_ancestor(exp.Join) and any(
        (place := block.place(each)) and place.source is holders[0] for each in others
    ):
        # A join of a table with itself is not what was meant.
        return None
    column.set("table", _qualifier(holders[0]))
    return f"{column.name} is a column of {holders[0].node.name}"


def _join(column: exp.Column, block: Block, catalog: Catalog) -> str | None:
    """The one table that has it, along the only path of keys."""
    tables, name = catalog.index.tables, column.name.casefold()
    holders = [each for each in tables if any(one.name.casefold() == name for one in each.columns)]
    holders = [
        each for each in holders if each.name.casefold() == column.table.casefold()
    ] or holders
    present = {each.table.sql_name: each for each in block.sources if each.table}
    if len(present) < len(block.sources) or column.find_ancestor(exp.Join):
        return None
    keys = Paths(tables)
    paths = [path for each in holders for path in keys.shortest(present, each.sql_name)]
    if any(each.sql_name in present for each in holders):
        return None
    # More rows would change a count or a sum, and a star would give more columns.
    is_counting = any(block.own(exp.AggFunc))
    if (
        len(paths) != 1
        or block.select.is_star
        or (is_counting and any(hop.adds_rows for hop in paths[0]))
    ):
        return None
    dialect = catalog.database.schema.dialect
    for each in block.own(exp.Column):
        if not each.table and (place := block.place(each)):
            each.set("table", _qualifier(place.source))
    for hop in paths[0]:
        start = _qualifier(present[hop.start]).sql(dialect) if hop.start in present else hop.start
        block.select.append("joins", hop.join(start, None, dialect))
    holder = paths[0][-1].end
    column.set("table", exp.to_table(holder.sql_name, dialect=dialect).this)
    return f"{column.name} is a column of {holder.name}, which is joined along its key"


def _qualifier(source: Relation) -> exp.Identifier:
    return exp.Identifier(**(source.node.args.get("alias") or source.node).this.args)
