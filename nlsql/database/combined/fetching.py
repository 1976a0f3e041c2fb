"""Gets the rows of a combined query's inputs, within the limits, into files for its DuckDB."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from tempfile import mkdtemp

from nlsql.core.budget import Budget
from nlsql.core.results import Caveat, Fetch, Result, Row, Rows
from nlsql.database.combined.inputs import Input
from nlsql.database.combined.keys import wanted_keys
from nlsql.database.combined.names import SourceTable
from nlsql.database.combined.queries import FetchQuery, narrowed_queries, whole_query
from nlsql.database.combined.spool import Spool, SpooledColumn, result_columns
from nlsql.database.sources.source import Limits, SpooledTable
from nlsql.errors import ActionError, AmbiguityError, DeclinedError, LimitError
from nlsql.privacy.gate import Policy
from nlsql.sql.dialects import facts_of

_SMALL_ROWS = 10_000
_PADDED = re.compile(r"(?i)(?:bpchar|n?char|character)(?:\(\d+\))?")
_REMEDY = (
    "Filter or aggregate it in its own database first, and join that result. "
    "To join at a larger scale, use Trino."
)
_ROUNDED = "has NaN or very long numbers, so it keeps 15 digits."


class Fetcher:
    def __init__(
        self,
        sql: str,
        inputs: Sequence[Input],
        folder: Path,
        limits: Limits,
        on_fetch: Callable[[Fetch], None],
    ) -> None:
        self._sql, self._inputs, self._folder = sql, inputs, folder
        self._limits, self._on_fetch = limits, on_fetch
        self.tables: list[SpooledTable] = []
        self.caveats: list[Caveat] = []

    def run(self, budget: Budget) -> None:
        """Read the small tables first, since their keys can narrow the fetch of a large one."""
        sizes = {own: _size(own.origin) for own in self._inputs}
        for own in sorted(sizes, key=lambda own: _turn(own, sizes[own])):
            try:
                if isinstance(own.origin, Result):
                    self._copy(own, own.origin)
                else:
                    self._fetch(own, own.origin, sizes[own], budget)
            except OSError as error:
                raise LimitError(f"Cannot keep the rows of {own.name}: {error.strerror}.") from None

    def _copy(self, own: Input, result: Result) -> None:
        rows, max_rows = result.rows, self._limits.max_rows
        if not rows.have_been_read:
            raise ActionError(f"The query of {result.id} has not been run. Write it out again.")
        is_cut = rows.losses or (rows.truncated and not (rows.on_disk and rows.total))
        if is_cut or (max_rows and (rows.total or 0) > max_rows):
            cause = " (--max-rows)" if max_rows else ""
            raise LimitError(
                f"{result.id} was cut{cause}, so it cannot be used as a table. Aggregate in its "
                "own query, or name the table that it is from as NAME.table."
            )
        columns = result_columns(rows.types, len(rows.columns))
        batches = rows.on_disk if rows.truncated and rows.on_disk else [rows.values]
        self._spool(own, rows, rows.masking, columns, batches)

    def _fetch(self, own: Input, origin: SourceTable, size: float, budget: Budget) -> None:
        for query in narrowed_queries(own, origin, self._inputs if size > _SMALL_ROWS else ()):
            try:
                return self._read(own, origin, query, budget)
            except (LimitError, DeclinedError, AmbiguityError):
                raise
            except ActionError:
                # As when a value is not one of an enum's, or not in the column's character set.
                continue
        # The size is an estimate.
        if 2 * self._limits.fetched_rows < size < math.inf:
            raise LimitError(f"{own.name} was not fetched. {self._too_many} {_REMEDY}")
        return self._read(own, origin, whole_query(own, origin), budget)

    def _read(self, own: Input, origin: SourceTable, query: FetchQuery, budget: Budget) -> None:
        database = origin.database
        try:
            with database.fetch(query.sql, self._sql, budget) as stream:
                header = stream.header
                columns = _columns(own, origin, header.types)
                spool = self._spool(own, header, header.policies, columns, stream)
        except LimitError as error:
            budget.check()
            raise LimitError(f"Fetching {own.name} stopped. {error} {_REMEDY}") from None
        if losses := stream.summary.losses:
            raise LimitError(f"{database.name} left data out of {own.name}: {losses[0]} {_REMEDY}")
        own.is_filtered, own.is_looked_up = query.is_filtered, query.is_looked_up
        self.caveats += header.caveats
        self._on_fetch(Fetch(database.name, origin.table.name, spool.rows, query.shown))

    def _spool(
        self,
        own: Input,
        header: Rows,
        policies: Sequence[Policy],
        columns: Sequence[SpooledColumn],
        batches: Iterable[Sequence[Row]],
    ) -> Spool:
        for place in wanted_keys(own, header.hidden, self._inputs):
            columns[place].keys = set()
        others = [other.spool for other in self._inputs if other.spool]
        spool = Spool(Path(mkdtemp(dir=self._folder)), columns)
        for batch in batches:
            spool.add(batch)
            if spool.rows + sum(other.rows for other in others) > self._limits.fetched_rows:
                raise LimitError(self._too_many)
            if spool.bytes + sum(other.bytes for other in others) > self._limits.disk_bytes:
                megabytes = self._limits.disk_bytes // 2**20
                raise LimitError(f"The query needs over {megabytes:,} MB of disk (max_disk_mb).")
        self.caveats += (
            Caveat("incomplete", f"{own.name}.{column.name} {_ROUNDED}")
            for column, spooled in zip(own.fetched, columns, strict=True)
            if spooled.is_rounded
        )
        self.tables.append(own.filled(spool, header.hidden, tuple(policies)))
        return spool

    @property
    def _too_many(self) -> str:
        return f"The query needs over {self._limits.fetched_rows:,} rows (max_fetched_rows)."


def _columns(own: Input, origin: SourceTable, reported: Sequence[str]) -> list[SpooledColumn]:
    is_enforced = facts_of(origin.database.schema.dialect).enforces_types
    columns = []
    for place, at in enumerate(own.needed):
        declared = own.columns[at].type
        # JSON may have been fetched as text.
        type_name = reported[place] if reported and declared != "JSON" else declared
        is_padded = is_enforced and bool(_PADDED.fullmatch(origin.table.columns[at].type))
        columns.append(SpooledColumn(type_name, is_enforced, is_padded))
    return columns


def _size(origin: SourceTable | Result) -> float:
    """Estimate a table's rows. One of unknown size counts as large."""
    if isinstance(origin, Result):
        return 0
    rows = origin.database.statistics(origin.table).rows
    return math.inf if rows is None else rows


def _turn(own: Input, size: float) -> tuple[bool, bool, float, bool]:
    has_conditions = all(use.conditions for use in own.uses)
    is_file = isinstance(own.origin, SourceTable) and bool(own.origin.database.source.data_files)
    return size > _SMALL_ROWS, not has_conditions, size, not is_file
