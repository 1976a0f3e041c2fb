"""The repairs for which there is exactly one sensible choice."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from nlsql.catalog.catalog import Catalog
from nlsql.checks.repair.aggregates import add_groups, unnest_aggregate
from nlsql.checks.repair.columns import is_faulty, repair_column
from nlsql.checks.repair.joins import join_as_condition, rejoin, rekey_membership
from nlsql.errors import ActionError, RefusedError
from nlsql.sql.parse import parse
from nlsql.sql.placeholders import standardised
from nlsql.sql.scope import Block, blocks_of

_MAX_CHANGES = 12
_FILLER = {"as", "inner", "outer", "cross", "join", ",", ";", "<>", "!="}


@dataclass(frozen=True)
class Repair:
    sql: str
    changes: tuple[str, ...]


def repair(sql: str, catalog: Catalog, *, trusts_joins: bool = True) -> Repair | None:
    """Return None if there is nothing to repair, or if a column has no single repair.

    Without `trusts_joins`, joins that cannot be meant are repaired too, even if the query runs.
    """
    dialect = catalog.database.schema.dialect
    try:
        # Placeholders stay unfilled, since the model is told the repaired query.
        sql = standardised(sql, dialect)
        _, statement = parse(sql, dialect)
    except ActionError:
        return None
    if not _survives_rewriting(sql, statement, dialect):
        return None
    changes: list[str] = []
    while len(changes) <= _MAX_CHANGES:
        # Each change outdates the blocks.
        blocks = blocks_of(statement, catalog.find, dialect)
        if change := next(filter(None, _restructurings(blocks, catalog, trusts_joins)), None):
            changes.append(change)
        elif not (fault := next(_faults(blocks), None)):
            fixed = statement.sql(dialect)
            return Repair(fixed, tuple(dict.fromkeys(changes))) if changes else None
        elif change := repair_column(*fault, catalog):
            changes.append(change)
        else:
            break
    return None


def _restructurings(
    blocks: list[Block], catalog: Catalog, trusts_joins: bool
) -> Iterator[str | None]:
    for block in blocks:
        if not trusts_joins:
            yield from (
                fix(block, catalog) for fix in (rejoin, rekey_membership, join_as_condition)
            )
        yield unnest_aggregate(block.select) or add_groups(block.select)


def _faults(blocks: list[Block]) -> Iterator[tuple[exp.Column, Block]]:
    for block in blocks:
        yield from ((column, block) for column in block.own(exp.Column) if is_faulty(column, block))


def _survives_rewriting(sql: str, statement: exp.Expr, dialect: str) -> bool:
    """Whether sqlglot writes the query back in the same words, and so with the same meaning."""

    def words(text: str) -> Counter[str]:
        texts = (token.text.lower() for token in parse(text, dialect)[0])
        return Counter(word for word in texts if word not in _FILLER)

    try:
        return words(sql) == words(statement.sql(dialect))
    except RefusedError:
        return False
