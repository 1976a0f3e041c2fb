"""NOT IN over a list that holds NULL, which is true of no row."""

from collections.abc import Iterator

from sqlglot import exp

from nlsql.checks.blocks import Block
from nlsql.checks.inspection import Inspection, alone


def check(block: Block, inspection: Inspection) -> Iterator[str]:
    for test in block.own(exp.In, exp.All):
        parent = test.parent.parent if isinstance(test.parent, exp.Paren) else test.parent
        if not isinstance(parent, exp.Not if isinstance(test, exp.In) else exp.NEQ):
            continue
        listed = test.args.get("query") if isinstance(test, exp.In) else test.this
        has_null = any(isinstance(each, exp.Null) for each in test.expressions)
        if listed and isinstance(query := listed.unnest(), exp.Query):
            named = exp.TableAlias(
                this=exp.to_identifier("nlsql_list"), columns=[exp.to_identifier("item")]
            )
            items = exp.CTE(this=alone(query), alias=named)
            probe = exp.select("1").from_("nlsql_list").where("item IS NULL")
            probe.set("with_", exp.With(expressions=[items]))
            has_null = bool(inspection.finds(probe))
        if has_null:
            yield (
                "The list after NOT IN holds a NULL, so no row passes the test. "
                "Leave NULL out of it, or use NOT EXISTS."
            )
