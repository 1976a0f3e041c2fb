"""The join keys of a table that has been read, for narrowing the fetch of a larger one.

What is hidden or masked is never sent to another database, whose log would keep it.
"""

from collections.abc import Collection, Sequence

from sqlglot import exp

from nlsql.database.combined.inputs import Input
from nlsql.database.combined.names import SourceTable
from nlsql.database.combined.pushdown import Lookup
from nlsql.privacy.gate import kind_in, policy_for, with_evidence

_KEYS_WITH_VARIANTS = 1000


def wanted_keys(own: Input, hidden: Collection[int], inputs: Sequence[Input]) -> list[int]:
    """Return the places, among its fetched columns, of those whose values others may be sent."""
    lookups = (lookup for other in inputs for use in other.uses for lookup in use.lookups)
    wanted = {lookup.other_column for lookup in lookups if lookup.other_table == own.name}
    # With --private, every column of a fetch is hidden, and only the schema tells the secrets.
    is_private = isinstance(own.origin, SourceTable) and own.origin.database.source.is_private
    return [
        place
        for place, column in enumerate(own.fetched)
        if column.name.casefold() in wanted
        if not (column.is_secret or (place in hidden and not is_private))
    ]


def key_list(lookup: Lookup, inputs: Sequence[Input]) -> exp.Expr | None:
    """Return `column IN (…)`, or None if the other table's keys are unknown, many or masked."""
    other = next((own for own in inputs if own.name == lookup.other_table), None)
    names = [column.name.casefold() for column in other.fetched] if other else []
    if not (other and other.spool and lookup.other_column in names):
        return None
    place = names.index(lookup.other_column)
    column = other.spool.columns[place]
    if column.keys is None or column.type not in ("BIGINT", "VARCHAR", "DATE"):
        return None
    keys = column.keys - {None}
    known = other.policies[place] if other.policies else policy_for(other.fetched[place].name)
    policy = with_evidence(known, list(keys))
    # The value of a key-value pair cannot be judged without its key.
    is_masked = policy.key is not None or any(kind_in(key, policy) for key in keys)
    if is_masked or len(set(map(type, keys))) > 1:
        return None
    if column.type == "VARCHAR" and len(keys) <= _KEYS_WITH_VARIANTS:
        # So that the check of the keys sees the rows that the join misses by case or padding.
        bare = [str(key).strip() for key in keys]
        keys |= {case(key) for key in bare for case in (str, str.lower, str.upper, str.title)}
    values: list[exp.Expr] = list(map(exp.convert, sorted(keys, key=str)))
    if column.type == "DATE":
        values = [exp.cast(value, "date") for value in values]
    return exp.In(this=exp.column(lookup.column), expressions=values) if keys else exp.false()
