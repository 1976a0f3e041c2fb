"""Asking the database about a query, at a small share of the query's own cost."""

import time
from collections.abc import Iterable

from sqlglot import exp

from nlsql.catalog.catalog import Catalog
from nlsql.core.results import Rows
from nlsql.core.schema import Statistics, Table
from nlsql.errors import RefusedError
from nlsql.sql.parse import parse
from nlsql.sql.qualified import table_names
from nlsql.sql.scope import Block, Place, Relation, blocks_of

SAMPLED_ROWS = 20_000
"""Of one column. A table of up to this many rows is small enough for any probe."""
_JOINED_ROWS = 5000
_SCANNED_ROWS = 200_000
_SHARE_OF_THE_QUERY = 0.1
_MIN_SECONDS = 0.005
# For round trips, which are no load on the server, and so do not count against the allowance.
_MAX_WAITING_SECONDS = 2
# A probe of few rows is slow only if the machine is busy, which is no reason to skip a check.
_RESERVE_SECONDS = 1


class Probes:
    """The probes of one query. They share a tenth of its time, or the engine's minimum.

    Those that read few rows share a reserve too.
    """

    def __init__(self, catalog: Catalog, query_seconds: float | None) -> None:
        """`query_seconds` is None if the query has not run."""
        self._catalog, self._database = catalog, catalog.database
        least = self._database.schema.probe_seconds
        self._seconds_left = max(least, _SHARE_OF_THE_QUERY * (query_seconds or 0))
        self._reserve: float = _RESERVE_SECONDS
        self._deadline = (
            time.monotonic() + self._seconds_left + self._reserve + _MAX_WAITING_SECONDS
        )
        self._query_seconds = query_seconds
        self._statistics: dict[str, Statistics] = {}

    def statistics(self, table: Table) -> Statistics:
        if table.sql_name not in self._statistics:
            self._statistics[table.sql_name] = self._database.statistics(table)
        return self._statistics[table.sql_name]

    def run(self, sql: str, *, is_screened: bool = False) -> Rows | None:
        """Return None if it fails or takes over half of the time left, which the next one needs."""
        seconds = self._seconds_left / 2
        rows, spent = self._attempt(sql, seconds, is_screened)
        self._seconds_left -= spent
        was_late = rows is None and (spent or seconds < _MIN_SECONDS)
        if was_late and self._reserve > 2 * seconds and self._reads_few_rows(sql):
            rows, spent = self._attempt(sql, self._reserve / 2, is_screened)
            self._reserve -= spent
        return rows

    def can_repeat(self, query: exp.Expr) -> bool:
        """Whether a probe that does about the work of the query is worth a try."""
        if self._query_seconds is None:
            return all(map(self.can_scan, self._tables_in(query)))
        return self._was_quick() or all(map(self._is_small, self._tables_in(query)))

    def can_search(self, place: Place) -> bool:
        """Whether all of the column can be searched for a value."""
        is_indexed = place.column.name in self.statistics(place.table).indexed
        return is_indexed or self.can_scan(place.table)

    def can_scan(self, table: Table) -> bool:
        rows = self.statistics(table).rows
        return self._was_quick() if rows is None else rows <= _SCANNED_ROWS

    def on_samples(self, query: exp.Expr) -> exp.Expr:
        """Return a copy that reads only the first rows of large tables, and what they refer to."""
        dialect, copy = self._database.schema.dialect, query.copy()
        text = copy.sql(dialect).casefold()
        has_star = any(select.is_star for select in copy.find_all(exp.Select))
        for block in blocks_of(copy, self._catalog.find, dialect):
            looked_up = _looked_up(block)
            for source in block.sources:
                if not source.table or source in looked_up or self._is_small(source.table):
                    continue
                names = [
                    exp.var(column.sql_name)
                    for column in source.table.columns
                    if has_star or column.name.casefold() in text
                ]
                first = (
                    exp.select(*names or [exp.var("1")])
                    .from_(source.node.copy())
                    .limit(_JOINED_ROWS)
                )
                source.node.replace(first.subquery(source.qualifier))
        return copy

    def _attempt(self, sql: str, seconds: float, is_screened: bool) -> tuple[Rows | None, float]:
        if seconds < _MIN_SECONDS or time.monotonic() > self._deadline:
            return None, 0
        return self._database.probe(sql, seconds, is_screened=is_screened)

    def _reads_few_rows(self, sql: str) -> bool:
        """Whether each of its tables is small or sampled. One row of a view may cost a scan."""
        dialect = self._database.schema.dialect
        try:
            blocks = blocks_of(parse(sql, dialect)[1], self._catalog.find, dialect)
        except RefusedError:
            return False
        return all(
            table and (self._is_small(table) or (table.kind == "table" and _is_sample(block)))
            for block in blocks
            for table in (source.table for source in block.sources if not source.query)
        )

    def _was_quick(self) -> bool:
        return (self._query_seconds or 0) <= self._seconds_left / 2

    def _is_small(self, table: Table) -> bool:
        rows = self.statistics(table).rows
        return rows is not None and rows <= SAMPLED_ROWS

    def _tables_in(self, query: exp.Expr) -> Iterable[Table]:
        return filter(None, map(self._catalog.find, table_names(query)))


def _is_sample(block: Block) -> bool:
    clauses = {name for name, clause in block.select.args.items() if clause}
    is_plain = not block.select.find(exp.AggFunc, exp.Window)
    return is_plain and clauses == {"expressions", "from_", "limit"}


def _looked_up(block: Block) -> set[Relation]:
    """Find the sources joined by their primary key. Samples of both sides would seldom match."""
    found: set[Relation] = set()
    if block.has_outer_join:
        return found
    for pair in block.equalities():
        for near, far in (pair, pair[::-1]):
            if far.table.primary_key == (far.column.sql_name,) and near.source not in found:
                found.add(far.source)
    return found
