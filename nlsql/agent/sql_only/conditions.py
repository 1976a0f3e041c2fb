"""Likely repairs of a small model's conditions: their values, their keys, and their logic."""

from itertools import combinations

from rapidfuzz import fuzz
from sqlglot import exp

from nlsql.catalog.catalog import Catalog
from nlsql.catalog.joins import Paths
from nlsql.checks.inspection import Inspection
from nlsql.checks.mistakes.join_without_key import are_related
from nlsql.checks.mistakes.unknown_value import missing_values, nearest_values
from nlsql.sql.scope import Block, Place, blocks_of

_SIMILAR = 80


def drop_condition(test: exp.Expr) -> None:
    while isinstance(test.parent, exp.Paren | exp.Not | exp.Where | exp.Having):
        test = test.parent
    if isinstance(parent := test.parent, exp.Connector):
        parent.replace(parent.right if parent.left is test else parent.left)
    else:
        test.pop()


def mend_values(statement: exp.Expr, catalog: Catalog) -> None:
    """A value that its column lacks is spelt as stored, or moves to the column that has it."""
    inspection = Inspection(statement, None, catalog)
    for block in inspection.blocks:
        for place, node, value, is_certain in list(missing_values(block, inspection)):
            if not is_certain:
                continue
            near = nearest_values(place, value, inspection)
            spelt = [each for each in near if fuzz.ratio(each.lower(), value.lower()) >= _SIMILAR]
            spelt += [each for each in near if each.lower() == value[0].lower()]
            others = [each for each in catalog.values.like(value) if each.score == 1]
            others = [each for each in others if len(each.value) >= len(value) - 1]
            if spelt:
                node.replace(exp.Literal.string(spelt[0]))
            elif others and isinstance(node.parent, exp.EQ | exp.NEQ) and node.arg_key != "this":
                match = min(others, key=lambda each: each.table != place.table.sql_name)
                name = f"{match.table}.{match.column}"
                node.parent.set("this", exp.to_column(name, dialect=inspection.dialect))
                node.replace(exp.Literal.string(match.value))


def mend_links(statement: exp.Expr, catalog: Catalog) -> None:
    """A subquery that is tied to its query by unrelated columns is tied by their tables' key."""
    blocks = blocks_of(statement, catalog.find)
    paths, dialect = Paths(catalog.index.tables), catalog.database.schema.dialect
    for block in (each for each in blocks if each.outer):
        holder = block.select.parent and block.select.parent.parent
        ties = [(each.this, each.expression) for each in block.own(exp.EQ)]
        outer = block
        if isinstance(holder, exp.In) and block.outer and len(block.select.selects) == 1:
            for test in list(block.own(exp.EQ)):
                near, far = block.place(test.this), block.place(test.expression)
                if near and far and not _is_sound(near, far, block, catalog):
                    drop_condition(test)
            ties, outer = [(holder.this, block.select.selects[0])], block.outer
        for one, other in ties:
            near, far = outer.place(one), block.place(other)
            if not (near and far) or _is_sound(near, far, block, catalog):
                continue
            found = paths.shortest([near.table.sql_name], far.table.sql_name)
            if len(found) == 1 == len(found[0]) == len((hop := found[0][0]).end_columns):
                for node, place, names in (
                    (one, near, hop.start_columns),
                    (other, far, hop.end_columns),
                ):
                    alias = place.source.node.alias or place.table.sql_name
                    node.replace(exp.to_column(f"{alias}.{names[0]}", dialect=dialect))


def mend_absences(statement: exp.Expr, catalog: Catalog) -> None:
    """A key is never NULL after an inner join, so rows with no match were meant."""
    for block in blocks_of(statement, catalog.find):
        keys = {place for pair in block.equalities() for place in pair}
        for test in block.own(exp.Is):
            place = block.place(test.this)
            if not place or isinstance(test.parent, exp.Not) or test.args.get("negate"):
                continue
            is_a_key = place in keys or place.column.sql_name in place.table.primary_key
            if (
                is_a_key
                and isinstance(join := place.source.node.parent, exp.Join)
                and not join.side
            ):
                join.set("kind", None)
                join.set("side", "LEFT")


def as_intersection(statement: exp.Expr) -> exp.Expr:
    """No row is both over 40 and under 30, so "and" was about two rows."""
    where = statement.args.get("where")
    is_plain = not (statement.find(exp.AggFunc, exp.Order, exp.Limit) or statement.is_star)
    if not (
        isinstance(statement, exp.Select) and is_plain and where and isinstance(where.this, exp.And)
    ):
        return statement
    tests = list(where.this.flatten())
    for one, other in combinations(tests, 2):
        if _exclude_each_other(one, other):
            left, right = (
                statement.where(
                    *(each.copy() for each in tests if each is not without), append=False
                )
                for without in (other, one)
            )
            return exp.intersect(left, right)
    return statement


def _is_sound(near: Place, far: Place, block: Block, catalog: Catalog) -> bool:
    is_within = near.source in block.sources and far.source in block.sources
    is_alike = near.column.name.casefold() == far.column.name.casefold() not in ("id", "name")
    return is_within or is_alike or are_related(near, far, catalog)


def _exclude_each_other(one: exp.Expr, other: exp.Expr) -> bool:
    values = [each.args.get("expression") for each in (one, other)]
    if one.this != other.this or not all(isinstance(each, exp.Literal) for each in values):
        return False
    if isinstance(one, exp.EQ) and isinstance(other, exp.EQ):
        return one != other
    lows = [each.expression for each in (one, other) if isinstance(each, exp.GT | exp.GTE)]
    highs = [each.expression for each in (one, other) if isinstance(each, exp.LT | exp.LTE)]
    are_numbers = all(each.name.replace(".", "", 1).isdecimal() for each in lows + highs)
    return bool(lows and highs and are_numbers) and float(lows[0].name) > float(highs[0].name)
