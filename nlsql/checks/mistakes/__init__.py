"""SQL that runs but is wrong. Each module finds one kind of mistake, and is named after it.
Its docstring is what users are told when the check could not be made.

A finding is a sentence for both the model and the user, so it quotes no hidden value.
"""

from nlsql.catalog.catalog import Catalog
from nlsql.checks.inspection import Inspection
from nlsql.checks.mistakes import (
    date_boundary,
    default_for_null,
    fan_out,
    integer_division,
    join_without_key,
    null_in_not_in,
    number_as_date,
    number_as_text,
    quoted_unknown_name,
    tie_at_limit,
    ungrouped_column,
    unknown_value,
    unmatched_keys,
    unmerged_rows,
)
from nlsql.core.results import UNCHECKED, Caveat, Rows
from nlsql.sql.utility import is_utility

# Those with the quickest probes come first, since they share a time limit.
CHECKS = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        *(quoted_unknown_name, join_without_key, null_in_not_in, unknown_value, date_boundary),
        *(number_as_date, fan_out, ungrouped_column, integer_division, tie_at_limit),
        *(number_as_text, unmatched_keys, default_for_null, unmerged_rows),
    )
}


def find_mistakes(sql: str, rows: Rows | None, catalog: Catalog) -> tuple[Caveat, ...]:
    """Run every check on a query. `rows` are its own, if they have been read."""
    if is_utility(sql):
        return ()
    inspection = Inspection(sql, rows, catalog)
    if not inspection.resolution.has_every_block:
        return (Caveat(UNCHECKED, "nlsql could not follow this query, so it was not checked."),)
    blocks = inspection.resolution.blocks
    caveats = []
    for kind, module in CHECKS.items():
        inspection.is_inconclusive = False
        found = [text for block in blocks for text in module.check(block, inspection)]
        caveats += [Caveat(kind, text) for text in found]
        # Someone who has no query run knows that the data was not asked.
        if inspection.is_inconclusive and not found and catalog.database.limits.runs_queries:
            caveats.append(Caveat(UNCHECKED, f"{_why_not(catalog)} {module.__doc__}"))
    return tuple(dict.fromkeys(caveats))


def _why_not(catalog: Catalog) -> str:
    if catalog.database.may_look_unasked:
        return "A quick look at the data could not rule this out:"
    return "Without further queries, this could not be ruled out:"
