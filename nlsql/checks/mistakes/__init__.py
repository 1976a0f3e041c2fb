"""SQL that runs but is wrong. Each module finds one kind of mistake, and is named after it.

A finding is a sentence for both the model and the user, so it quotes no hidden value.
"""

from nlsql.catalog.catalog import Catalog
from nlsql.checks.inspection import Inspection
from nlsql.checks.mistakes import (
    date_boundary,
    fan_out,
    integer_division,
    join_without_key,
    null_in_not_in,
    quoted_unknown_name,
    tie_at_limit,
    ungrouped_column,
    unknown_value,
)
from nlsql.database.guard.parsing import parse
from nlsql.results import Caveat, Rows

# Those with the quickest probes come first, since they share a time limit.
CHECKS = {
    module.__name__.rpartition(".")[2]: module.check
    for module in (
        *(quoted_unknown_name, join_without_key, null_in_not_in, unknown_value, date_boundary),
        *(fan_out, ungrouped_column, integer_division, tie_at_limit),
    )
}


def find_mistakes(sql: str, rows: Rows | None, catalog: Catalog) -> tuple[Caveat, ...]:
    """`rows` are the query's own, if they have been read."""
    _, statement = parse(sql, catalog.database.schema.dialect)
    inspection = Inspection(statement, rows, catalog, sql)
    found = (
        Caveat(kind, message)
        for kind, check in CHECKS.items()
        for block in inspection.blocks
        for message in check(block, inspection)
    )
    return tuple(dict.fromkeys(found))
