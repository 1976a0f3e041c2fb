"""Old versions of rows, which ClickHouse keeps until it merges them."""

from collections.abc import Iterator

from sqlglot import exp

from nlsql.checks.inspection import Inspection
from nlsql.sql.dialects import NEEDS_FINAL
from nlsql.sql.scope import Block


def check(block: Block, _: Inspection) -> Iterator[str]:
    # With these, the query picks each row's last version by itself.
    if any(block.own(exp.ArgMax)) or block.select.args.get("qualify"):
        return
    for source in block.sources:
        needs_it = source.table and NEEDS_FINAL in (source.table.comment or "")
        if needs_it and not isinstance(source.node.parent, exp.Final):
            yield f"{source.label} keeps old versions of its rows for a while. Put FINAL after it."
