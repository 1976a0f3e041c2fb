"""A join across databases whose keys fail to match."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from sqlglot import exp

from nlsql.checks.inspection import Inspection, joined_rows
from nlsql.sql.nodes import is_in_condition, own_nodes
from nlsql.sql.qualified import table_names
from nlsql.sql.scope import Block, Relation

if TYPE_CHECKING:
    from nlsql.database.combined.inputs import Input

# Two of many codes may differ only in case by chance.
_KEYS_PER_NEAR_MISS = 100
_LOOSE = r"regexp_replace(lower(trim(key::VARCHAR, E' \t\r\n' || chr(160))), '^0+|\.0+$', '', 'g')"
# Only the smaller side is held in memory, and of the larger the keys that resemble one of its own.
_COUNTS = """WITH
nlsql_few AS (SELECT DISTINCT key, {loose} AS loose FROM ({few}) WHERE key IS NOT NULL),
nlsql_alike AS (
    SELECT DISTINCT key, {loose} AS loose FROM ({many}) AS own
    WHERE {loose} IN (SELECT loose FROM nlsql_few)
    UNION SELECT key, {loose} FROM ({many}) AS own SEMI JOIN nlsql_few ON own.key = nlsql_few.key)
SELECT (SELECT count(*) FROM nlsql_few),
    (SELECT count(DISTINCT key) FROM (FROM ({many}) LIMIT 100000)),
    (SELECT count(*) FROM nlsql_few a SEMI JOIN nlsql_alike b ON a.key = b.key),
    (SELECT count(*) FROM nlsql_alike a ANTI JOIN nlsql_few b ON a.key = b.key),
    (SELECT count(*) FROM nlsql_few a ANTI JOIN nlsql_alike b ON a.key = b.key
     WHERE a.loose IN (SELECT loose FROM nlsql_alike))"""

_Side = tuple[exp.Expr, exp.Select]
"""A key, and a query of its values."""


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    for left, right in _joined(block, inspection) if inspection.combined else ():
        sides = [(query, _inputs(query, inspection)) for _, query in (left, right)]
        sides.sort(key=lambda side: sum(own.spool.rows for own in side[1] if own.spool))
        few, many = (query.sql("duckdb", identify=True) for query, _ in sides)
        # Whole numbers have one spelling.
        loose = "key" if _are_integers((left[0], right[0]), block) else _LOOSE
        if not (rows := inspection.probes.run(_COUNTS.format(few=few, many=many, loose=loose))):
            inspection.is_inconclusive = True
            continue
        *keys, matched, of_many, of_few = (int(str(count)) for count in rows.values[0])
        one, other, near = inspection.text(left[0]), inspection.text(right[0]), of_many + of_few
        if near and near * _KEYS_PER_NEAR_MISS >= matched:
            yield (
                f"Values of {one} and {other} differ only in case, padding or leading zeros, so "
                "the join misses those rows. Bring both to one form, as with lower(trim(…))."
            )
        elif matched < _expected(keys, [inputs for _, inputs in sides]):
            yield (
                f"{'Most' if matched else 'The'} values of {one} and {other} do not match. "
                "Look at both: they may be written differently, or be different kinds of key."
            )


def _joined(block: Block, inspection: Inspection) -> Iterator[tuple[_Side, _Side]]:
    """Yield both sides of each join condition. The qualified copy has USING written out."""
    query = inspection.resolution.query
    for test in filter(is_in_condition, own_nodes(block.qualified, exp.EQ, exp.In)):
        listed = test.args["query"].unnest() if test.args.get("query") else None
        inner = inspection.resolution.block_of(listed) if isinstance(listed, exp.Select) else block
        other = listed.selects[0].unalias() if listed else test.expression
        if not (inner and other):
            continue
        sources = [_only_source(test.this, block), _only_source(other, inner)]
        if sources[0] and sources[1] and sources[0] is not sources[1]:
            first, second = query.as_written(test.this), query.as_written(other)
            yield (
                (first, _values(first, sources[0], block)),
                (second, _values(second, sources[1], inner)),
            )


def _are_integers(keys: Iterable[exp.Expr], block: Block) -> bool:
    return all((place := block.place(key)) and place.column.type == "BIGINT" for key in keys)


def _only_source(key: exp.Expr, block: Block) -> Relation | None:
    sources = block.sources_in(key)
    if len(sources) != 1 or key.find(exp.Query, exp.AggFunc, exp.Window):
        return None
    (source,) = sources
    # A table function or a lateral subquery cannot run alone.
    return source if isinstance(source.node, exp.Table | exp.Subquery) else None


def _values(key: exp.Expr, source: Relation, block: Block) -> exp.Select:
    select = joined_rows(block)
    for clause in ("joins", "where", "windows"):
        select.set(clause, None)
    return select.select(exp.alias_(key, "key"), append=False).from_(source.node.copy())


def _inputs(values: exp.Select, inspection: Inspection) -> list["Input"]:
    assert inspection.combined
    source = values.args["from_"].this
    # Through a CTE, it may be any of the tables that the query's CTEs read.
    names = table_names(values if source.name in {cte.alias for cte in values.ctes} else source)
    tables = filter(None, map(inspection.catalog.find, names))
    return list(map(inspection.combined.input_for, tables))


def _expected(keys: list[int], inputs: list[list["Input"]]) -> float:
    """Return how many keys should match at the least, given how many each side has."""
    left, right = (set[str]().union(*(own.databases for own in side)) for side in inputs)
    # The rows of a lookup were chosen to match, so only the other side's keys tell anything.
    sizes = [
        count
        for count, side in zip(keys, inputs, strict=True)
        if not any(own.is_looked_up for own in side)
    ]
    if left == right or not (left and right and sizes and all(sizes)):
        return 0
    is_filtered = any(own.is_filtered for side in inputs for own in side)
    return 1 if is_filtered else min(sizes) / 2
