"""Joins that cannot be meant as they stand: on the wrong columns, or only to repeat rows."""

from sqlglot import exp

from nlsql.catalog.catalog import Catalog
from nlsql.catalog.joins import Hop, Paths
from nlsql.checks.mistakes.join_without_key import are_related, contradictions, is_a_key
from nlsql.checks.repair.columns import is_faulty, qualify
from nlsql.sql.scope import Block, Relation


def rejoin(block: Block, catalog: Catalog) -> str | None:
    """Replace the first such join with the only shortest path of keys from the tables before it."""
    joins: list[exp.Join] = block.select.args.get("joins") or []
    by_name = {source.table.sql_name: source for source in block.sources if source.table}
    if not joins or len(by_name) != len(joins) + 1 or len(by_name) != len(block.sources):
        return None
    names, dialect = list(by_name), catalog.database.schema.dialect
    for at, join in enumerate(joins, 1):
        if not _cannot_be_meant(join, block.sources[: at + 1], block, catalog):
            continue
        paths = Paths(catalog.index.tables).shortest(names[:at], names[at])
        # More tables would give a star more columns, and change which rows an outer join keeps.
        may_add_tables = not (block.select.is_star or block.has_outer_join)
        if len(paths) != 1 or (len(paths[0]) > 1 and not may_add_tables):
            continue
        if len(paths[0]) > 1:
            qualify((column for column in block.own(exp.Column) if not column.table), block)
        aliases = {name: source.qualifier.sql(dialect) for name, source in by_name.items()}
        new = [
            hop.join(aliases.get(hop.start, hop.start), aliases.get(hop.end.sql_name), dialect)
            for hop in paths[0]
        ]
        new[-1].set("side", join.args.get("side"))
        passed = {hop.end.sql_name for hop in paths[0]}
        later = dict(zip(names[at + 1 :], joins[at:], strict=True))
        if not all(_is_one_equality(later[name]) for name in passed & later.keys()):
            continue
        rest = [own for name, own in later.items() if name not in passed]
        block.select.set("joins", [*joins[: at - 1], *new, *rest])
        return f"{paths[0][-1].end.name} is joined along its key"
    return None


def join_as_condition(block: Block, catalog: Catalog) -> str | None:
    """Turn the last joins into EXISTS, if they repeat rows and nothing uses their tables."""
    select = block.select
    joins: list[exp.Join] = select.args.get("joins") or []
    names = [source.table.sql_name for source in block.sources if source.table]
    # A count or a group may be after exactly those repeats.
    is_after_repeats = select.args.get("group") or any(block.own(exp.Count, exp.Window))
    if (
        len(names) != len(joins) + 1
        or is_after_repeats
        or select.is_star
        or select.args.get("distinct")
        or block.has_outer_join
        or not all(map(_is_one_equality, joins))
        or any(is_faulty(column, block) for column in block.own(exp.Column))
    ):
        return None
    used = {
        source
        for column in select.find_all(exp.Column)
        if column.find_ancestor(exp.Join) not in joins
        for source in block.sources_for(column)
    }
    kept = 1 + max((at for at, source in enumerate(block.sources) if source in used), default=0)
    keys = Paths(catalog.index.tables)
    hops = (
        hop for name in names[kept:] for path in keys.shortest(names[:kept], name) for hop in path
    )
    if not used or not any(hop.adds_rows for hop in hops):
        return None
    first, *rest = joins[kept - 1 :]
    qualify((column for join in (first, *rest) for column in join.find_all(exp.Column)), block)
    inner = exp.select("1").from_(first.this).where(first.args["on"])
    inner.set("joins", rest)
    select.set("joins", joins[: kept - 1])
    select.where(exp.Exists(this=inner), copy=False)
    return f"{first.this.name} would only repeat rows, so it becomes a condition"


def rekey_membership(block: Block, catalog: Catalog) -> str | None:
    """Put right `key IN (SELECT key …)`, if the two are unrelated and one key links the tables."""
    test = block.select.parent and block.select.parent.parent
    if not (isinstance(test, exp.In) and block.outer and len(block.select.selects) == 1):
        return None
    outer, inner = test.this, block.select.selects[0]
    near, far = block.outer.place(outer), block.place(inner)
    if not (near and far and is_a_key(near) and is_a_key(far)) or block.select.args.get("group"):
        return None
    if are_related(near, far, catalog) or far.source not in block.sources:
        return None
    match Paths(catalog.index.tables).shortest([near.table.sql_name], far.table.sql_name):
        case [[Hop(start_columns=[start], end_columns=[end])]]:
            dialect = catalog.database.schema.dialect
            for node, place, name in ((outer, near, start), (inner, far, end)):
                column = exp.to_column(name, dialect=dialect)
                column.set("table", place.source.qualifier)
                node.replace(column)
            return f"{far.table.name} is matched by its key"
    return None


def _is_one_equality(join: exp.Join) -> bool:
    on = join.args.get("on")
    return isinstance(on, exp.EQ) and all(type(side) is exp.Column for side in (on.left, on.right))


def _cannot_be_meant(
    join: exp.Join, so_far: list[Relation], block: Block, catalog: Catalog
) -> bool:
    if not _is_one_equality(join):
        return False
    columns = list(join.args["on"].iter_expressions())
    if any(is_faulty(column, block) for column in columns):
        return True
    places = {place for column in columns if (place := block.place(column))}
    sources = {place.source for place in places}
    if so_far[-1] not in sources or len(sources) == 1:
        return True
    if not sources <= set(block.sources):
        return False
    # An ordinary column may be joined on purpose, or be a key that nobody declared.
    is_contradicted = places in map(set, contradictions(block, catalog))
    return not sources <= set(so_far) or (is_contradicted and all(map(is_a_key, places)))
