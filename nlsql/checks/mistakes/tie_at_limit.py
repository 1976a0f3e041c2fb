"""A LIMIT that cuts through a tie."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import zip_longest

from sqlglot import exp

from nlsql.checks.column_types import is_date_type, is_number_type, is_text_type
from nlsql.checks.inspection import Inspection, alone
from nlsql.language.words import split_name
from nlsql.sql.scope import Block, Place

_MAX_TIED = 20


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    select = block.select
    order, limit, offset = map(select.args.get, ("order", "limit", "offset"))
    count = limit and (limit.args.get("count") or limit.expression)
    if not (order and count and count.is_int) or offset or order.find(exp.Rand):
        return
    kept, rows = int(count.to_py()), inspection.rows
    is_short = select is inspection.statement and rows and (rows.count or 0) < kept
    if is_short or kept < 1 or (limit and limit.find(exp.LimitOptions) and "TIES" in limit.sql()):
        return
    keys = [_without_aliases(ordered.this, block) for ordered in order.expressions]
    if _never_tie(_ranks(keys, block, inspection), block, inspection):
        return
    probe = alone(select).select(*(key.copy() for key in keys)).limit(_MAX_TIED).offset(kept - 1)
    if not ((edge := inspection.probe(probe)) and edge.values):
        return
    (shown, last), *rest = ((row[: -len(keys)], row[-len(keys) :]) for row in edge.values)
    # The type of a computed key shows only in its value.
    width = len(_ranks(keys, block, inspection, last))
    # Rows that read the same make no difference, whichever is kept.
    if any(key[:width] == last[:width] and row != shown for row, key in rest):
        by = ", ".join(map(inspection.text, keys[:width]))
        yield f"LIMIT {kept} cuts through a tie in {by}, so it leaves out rows that rank the same."


def _ranks(
    keys: list[exp.Expr], block: Block, inspection: Inspection, values: Sequence[object] = ()
) -> list[exp.Expr]:
    """Return the leading keys that measure something. The rest only break their ties.

    A listing, which begins with a name or an id, ranks by all of its keys.
    """
    places = [inspection.resolution.stored_place(key, block) for key in keys]
    for at, key in enumerate(keys):
        inner = isinstance(key, exp.Min | exp.Max) and inspection.resolution.stored_place(
            key.this, block
        )
        if at and inner and _is_id(inner):
            places[at] = inner
    if places[0] and is_date_type(places[0].column) and len(keys) > 1:
        # An id carries on the order of time, and a name does not.
        return keys[:1] if places[1] and is_text_type(places[1].column) else keys
    width = 0
    for at, (key, place, value) in enumerate(zip_longest(keys, places, values)):
        if _is_flag(key.unnest()):
            continue
        is_label = place and (
            _is_id(place) or (place.column.type and not is_number_type(place.column))
        )
        if is_label or key in block.groups or isinstance(value, str | bytes | date):
            break
        width = at + 1
    return keys[:width] or keys


def _is_flag(key: exp.Expr) -> bool:
    """Whether it only puts one class of rows first, as `total IS NULL` does."""
    is_a_choice = isinstance(key, exp.Case) and all(
        branch.args["true"].is_number for branch in key.args["ifs"]
    )
    return is_a_choice or isinstance(key, exp.Predicate | exp.Not)


def _is_id(place: Place) -> bool:
    is_a_key = bool(place.table.keys_of(place.column))
    return is_a_key or "".join(split_name(place.column.name)[-1:]).lower() in ("id", "no", "nr")


def _without_aliases(key: exp.Expr, block: Block) -> exp.Expr:
    """Write out the aliases and ordinals in a sort key, so that it can be selected."""
    if projection := block.projection_for(key):
        return projection.unalias()

    def expand(node: exp.Expr) -> exp.Expr:
        is_alias = isinstance(node, exp.Column) and not block.place(node)
        named = block.projection_for(node) if is_alias else None
        return exp.paren(named.unalias()) if named else node

    return key.transform(expand)


def _never_tie(keys: list[exp.Expr], block: Block, inspection: Inspection) -> bool:
    """Whether the keys are unique, or tie only between rows that look the same."""
    shown = [projection.unalias() for projection in block.select.selects]
    if all(part in keys for part in block.groups or shown):
        return True
    columns = [place.column for place in map(block.place, keys) if place]
    return len(block.sources) == 1 and inspection.is_unique(block.sources[0], columns)
