"""The SQL with which a table is fetched, narrowed by the query's filters and by others' keys."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from nlsql.core.schema import Column
from nlsql.database.combined.filters import Filters
from nlsql.database.combined.inputs import Input
from nlsql.database.combined.keys import key_list
from nlsql.database.combined.names import SourceTable
from nlsql.sql.parse import MAX_SQL_CHARACTERS

_LISTED_KEYS = 5


@dataclass(frozen=True)
class FetchQuery:
    sql: str
    shown: str
    """With each long list abridged."""
    is_filtered: bool = False
    is_looked_up: bool = False


def whole_query(own: Input, origin: SourceTable) -> FetchQuery:
    dialect = origin.database.schema.dialect
    names = ", ".join(_selected(origin.table.columns[at], dialect) for at in own.needed)
    sql = f"SELECT {names} FROM {origin.table.sql_name}"
    return FetchQuery(sql, sql)


def narrowed_queries(
    own: Input, origin: SourceTable, others: Sequence[Input]
) -> Iterator[FetchQuery]:
    """Yield a query that uses the keys of `others`, and then one with the filters alone."""
    if others and (query := _narrowed(own, origin, others)) and query.is_looked_up:
        yield query
    if query := _narrowed(own, origin, ()):
        yield query


def _narrowed(own: Input, origin: SourceTable, others: Sequence[Input]) -> FetchQuery | None:
    dialect = origin.database.schema.dialect
    names = (column.name.casefold() for column in own.columns)
    filters = Filters(dict(zip(names, origin.table.columns, strict=True)), dialect)
    options, is_filtered, is_looked_up = [], False, False
    for use in own.uses:
        lists = filter(None, (key_list(lookup, others) for lookup in use.lookups))
        fixed, keyed = (
            [filters.translate(test, may_be_padded=use.may_be_padded) for test in tests]
            for tests in (use.conditions, lists)
        )
        if not any([*fixed, *keyed]):
            return None
        is_filtered, is_looked_up = is_filtered or any(fixed), is_looked_up or any(keyed)
        options.append(exp.and_(*fixed, *keyed, copy=False))
    condition = exp.or_(*options, copy=False)
    sql, shown = (
        f"{whole_query(own, origin).sql} WHERE {written.sql(dialect)}"
        for written in (condition, condition.transform(_abridged))
    )
    is_short = len(sql) <= MAX_SQL_CHARACTERS
    return FetchQuery(sql, shown, is_filtered, is_looked_up) if is_short else None


def _selected(column: Column, dialect: str) -> str:
    """PostgreSQL's driver would parse JSON, after which its null is the same as NULL."""
    is_parsed = dialect == "postgres" and column.type in ("json", "jsonb")
    return f"{column.sql_name}::text" if is_parsed else column.sql_name


def _abridged(node: exp.Expr) -> exp.Expr:
    if isinstance(node, exp.In) and len(node.expressions) > _LISTED_KEYS:
        return exp.In(this=node.this, expressions=[exp.var(f"… {len(node.expressions):,} values")])
    return node
