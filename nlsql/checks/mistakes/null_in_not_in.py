"""NOT IN over a list that holds NULL, which is true of no row."""

from collections.abc import Iterator

from sqlglot import exp

from nlsql.checks.inspection import Inspection, alone
from nlsql.sql.nodes import conditions_of, holder_of
from nlsql.sql.scope import Block


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    for test in block.own(exp.In, exp.All):
        parent = holder_of(test)
        if not isinstance(parent, exp.Not if isinstance(test, exp.In) else exp.NEQ):
            continue
        listed = test.args.get("query") if isinstance(test, exp.In) else test.this
        has_null = any(isinstance(item, exp.Null) for item in test.expressions)
        if listed and isinstance(query := listed.unnest(), exp.Query):
            if inspection.was_passed(parent) or _cannot_be_null(query, inspection):
                continue
            named = exp.TableAlias(
                this=exp.to_identifier("nlsql_list"), columns=[exp.to_identifier("item")]
            )
            items = exp.CTE(this=alone(query), alias=named)
            probe = exp.select("1").from_("nlsql_list").where("item IS NULL")
            probe.set("with_", exp.With(expressions=[items]))
            has_null = inspection.finds(probe)
        if has_null:
            yield (
                "The list after NOT IN holds a NULL, so no row passes the test. "
                "Leave NULL out of it, or use NOT EXISTS."
            )


def _cannot_be_null(query: exp.Query, inspection: Inspection) -> bool:
    block = inspection.resolution.block_of(query)
    place = block.place(query.selects[0].unalias()) if block else None
    if not (block and place):
        return False
    for test in conditions_of(query):
        is_negated = isinstance(test, exp.Not) or test.args.get("negate")
        inner = test.this if isinstance(test, exp.Not) else test
        is_about_null = isinstance(inner, exp.Is) and isinstance(inner.expression, exp.Null)
        if is_negated and is_about_null and block.place(inner.this) == place:
            return True
    is_required = place.column.name in inspection.probes.statistics(place.table).not_null
    return is_required and not block.has_outer_join
