"""A join with no condition, or with one that contradicts the declared keys."""

from collections.abc import Iterator

from sqlglot import exp

from nlsql.catalog.catalog import Catalog
from nlsql.checks.inspection import Inspection
from nlsql.core.schema import Table
from nlsql.sql.nodes import conditions_of, is_in_condition
from nlsql.sql.scope import Block, Place, Relation


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    for left, right in contradictions(block, inspection.catalog):
        remedy = " or ".join(_declared(left.table, right.table))
        hint = f" They join on {remedy}." if remedy else ""
        yield f"The join on {left} = {right} contradicts the declared keys.{hint}"
    groups = _islands(block)
    loose = [group for group in groups if len(groups) > 1 and _is_loose(group, block, inspection)]
    if len(loose) > 1:
        names = " and ".join(group[0].label for group in loose)
        yield f"Nothing joins {names}, so each row of one is paired with every row of the other."


def contradictions(block: Block, catalog: Catalog) -> Iterator[tuple[Place, Place]]:
    """Yield the pairs of columns that are joined although the keys say otherwise."""
    pairs = list(block.equalities())
    agreed = [{a.source, b.source} for a, b in pairs if are_related(a, b, catalog)]
    for left, right in pairs:
        if {left.source, right.source} in agreed or left.table.path == right.table.path:
            continue
        is_alike = left.column.name.casefold() == right.column.name.casefold()
        are_keys = all(map(is_a_key, (left, right)))
        has_keys = any(
            not key.is_inferred for place in (left, right) for key in place.table.foreign_keys
        )
        is_related = any(_declared(left.table, right.table))
        if (is_related and (are_keys or not is_alike)) or (
            are_keys
            and has_keys
            and (not is_alike or left.column.name.lower() == "id")
            and (_refers(left) or _refers(right) or is_alike)
        ):
            yield left, right


def are_related(one: Place, other: Place, catalog: Catalog) -> bool:
    return bool(_roots(one, catalog) & _roots(other, catalog))


def _islands(block: Block) -> list[list[Relation]]:
    """Put the sources into groups that no condition links to one another."""
    groups = [[source] for source in block.sources]
    links = [
        block.sources_in(test)
        for test in block.own(exp.Predicate, exp.Func, exp.Operator, exp.Binary)
        if is_in_condition(test) and not isinstance(test, exp.Connector)
    ]
    for join in block.own(exp.Join):
        if join.args.get("using") or join.method:
            own = next(
                (at for at, source in enumerate(block.sources) if source.node is join.this), 0
            )
            links.append(set(block.sources[: own + 1]))
    for link in links:
        merged = [source for group in groups if link.intersection(group) for source in group]
        if merged:
            groups = [*(group for group in groups if not link.intersection(group)), merged]
    return groups


def _is_loose(group: list[Relation], block: Block, inspection: Inspection) -> bool:
    """Whether the group needs a join. A single row or a purpose-made list does not."""
    first = group[0]
    if len(group) > 1 or any(
        _have_a_key(first, other) for other in block.sources if other is not first
    ):
        return True
    if not first.table:
        query = first.query
        return (
            isinstance(query, exp.Select)
            and bool(query.args.get("group"))
            and not query.args.get("limit")
        )
    own = [
        test.copy()
        for test in conditions_of(block.select)
        if all(block.sources_for(column) == group for column in test.find_all(exp.Column))
    ]
    two = exp.select("1").from_(first.node.copy()).where(*own).limit(2)
    rows = inspection.probes.run(inspection.text(two))
    return rows is None or len(rows.values) > 1


def _have_a_key(one: Relation, other: Relation) -> bool:
    if not (one.table and other.table) or one.table.path == other.table.path:
        return False
    return any(
        key.target_table == far.sql_name
        for near, far in ((one.table, other.table), (other.table, one.table))
        for key in near.foreign_keys
    )


def _declared(one: Table, other: Table) -> Iterator[str]:
    for source, target in ((one, other), (other, one)):
        for key in source.foreign_keys:
            if key.target_table == target.sql_name and not key.is_inferred:
                yield " AND ".join(
                    f"{source.sql_name}.{own} = {target.sql_name}.{far}"
                    for own, far in zip(key.columns, key.target_columns, strict=False)
                )


def _refers(place: Place) -> bool:
    keys = place.table.foreign_keys
    return any(place.column.sql_name in key.columns and not key.is_inferred for key in keys)


def is_a_key(place: Place) -> bool:
    return _refers(place) or place.table.primary_key == (place.column.sql_name,)


def _roots(place: Place, catalog: Catalog) -> set[tuple[str, str]]:
    """Return the column, and every one that it refers to, however indirectly."""
    found = [(place.table.sql_name, place.column.sql_name)]
    for name, column in found:
        table = catalog.find(name)
        for key in table.foreign_keys if table else ():
            targets = dict(zip(key.columns, key.target_columns, strict=False))
            if column in targets and (key.target_table, targets[column]) not in found:
                found.append((key.target_table, targets[column]))
    return set(found)
