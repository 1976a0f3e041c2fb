"""A 0 or an empty text that ClickHouse gives where there is no row."""

from collections.abc import Iterator

from sqlglot import exp

from nlsql.checks.inspection import Inspection, joined_rows
from nlsql.sql.scope import Block

_TELL_NULL_FROM_ZERO = (exp.Is, exp.Count, exp.Coalesce, exp.Avg, exp.Min, exp.Max)


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    if inspection.facts.fills_defaults:
        yield from _in_outer_joins(block, inspection)
        yield from _of_no_rows(block, inspection)


def _in_outer_joins(block: Block, inspection: Inspection) -> Iterator[str]:
    joins = block.select.args.get("joins") or ()
    optional = [own.this for own in joins if own.side in ("LEFT", "FULL")]
    keeps_left = all(own.side not in ("RIGHT", "FULL") for own in joins)
    for node in block.own(*_TELL_NULL_FROM_ZERO):
        column = node.this.expressions[0] if isinstance(node.this, exp.Distinct) else node.this
        place = block.place(column)
        if not place or (keeps_left and not any(place.source.node is own for own in optional)):
            continue
        if place.column.name in inspection.probes.statistics(place.table).not_null:
            setting = inspection.probes.run("SELECT getSetting('join_use_nulls')")
            if not (setting and setting.values[0][0]):
                yield (
                    f"Where the outer join finds no row, {place} is 0 or '', and not NULL. "
                    "Make it toNullable in a subquery, or use LEFT ANTI JOIN."
                )


def _of_no_rows(block: Block, inspection: Inspection) -> Iterator[str]:
    select, rows = block.select, inspection.rows
    if select is not inspection.statement or select.args.get("group") or not (rows and rows.values):
        return
    for projection, value in zip(select.selects, rows.values[0], strict=False):
        is_extreme = isinstance(projection.unalias(), exp.Min | exp.Max | exp.Avg | exp.AnyValue)
        if is_extreme and _is_default(value):
            found = inspection.probe(joined_rows(block).limit(1))
            if found and not found.values:
                name = inspection.text(projection.unalias())
                yield f"No row matches, so the value of {name} is only a default, and not data."


def _is_default(value: object) -> bool:
    return value is not None and (not value or str(value).startswith(("1970-01-01", "nan")))
