"""Streams every row of an answer, and records in the answer any cut or failure."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Self

from nlsql.core.queries import Query
from nlsql.core.results import Result, Row, Rows
from nlsql.database.combined import open_for
from nlsql.database.database import KEPT_ROWS, Database
from nlsql.errors import ActionError, DatabaseError
from nlsql.events import Answer, Caveat, Finished, Status, caveats_in, failure

_RAN_AGAIN = Caveat(
    "rerun",
    "Not all of the answer's rows were kept, so its query ran again. "
    "These rows may differ from those that the answer rests on.",
)


def query_of(answer: Answer) -> Query | None:
    result = result_of(answer)
    return result.query if result else None


def result_of(answer: Answer) -> Result | None:
    """Return the result that has the answer's rows, or else the last one that it rests on."""
    own = [result for result in answer.basis if result.rows is answer.rows] or answer.basis
    return own[-1] if own else None


class Export:
    """An answer's rows in batches. If not all were kept, the query runs again, with a warning."""

    def __init__(
        self,
        finished: Finished,
        databases: Mapping[str, Database],
        max_rows: int | None,
        check: Callable[[Database, str, Rows | None], Sequence[Caveat]] | None = None,
    ) -> None:
        """`check` vets a query that has not run yet. It gets the first rows if all were read."""
        self._check = check
        self._whole: Rows | None = None
        self._finished, self._answer = finished, finished.answer
        self._databases, self._max_rows = databases, max_rows
        self._database: Database | None = None
        self._resources, self._stream = ExitStack(), ExitStack()
        self._rows, self._query = finished.answer.rows, query_of(finished.answer)
        self.result = result_of(finished.answer)
        self._total = self._rows.total
        self._batches: Iterator[Sequence[Row]] = iter([self._rows.values])
        self._count, self._is_cut = 0, False
        self.columns, self.types = self._rows.columns, self._rows.types
        self.is_broken = False
        """Whether a failure, and not a limit that was asked for, kept rows back."""

    def __enter__(self) -> Self:
        has_enough = self._max_rows is not None and len(self._rows.values) >= self._max_rows
        if self._rows.truncated and not has_enough:
            self._batches = self._until_failure(self._rows.on_disk or self._from_database())
        elif self._rows.truncated:
            self._cut_at_max_rows()
        # Fetched now, so that a query that fails at once writes not even a header.
        self._first = next(self._batches, ())
        return self

    def __exit__(self, *_: object) -> None:
        with self._resources:
            self._stream.close()

    def __iter__(self) -> Iterator[Sequence[Row]]:
        batch: Sequence[Row] | None = self._first
        while batch is not None:
            room = len(batch) if self._max_rows is None else self._max_rows - self._count
            if kept := batch[:room]:
                self._count += len(kept)
                yield kept
            if len(batch) > room:
                self._cut_at_max_rows()
                break
            batch = next(self._batches, None)
        self._stream.close()
        if self._check and self._database and self._query and not self.is_broken:
            self.warn(*self._check(self._database, self._query.sql, self._whole))

    @property
    def finished(self) -> Finished:
        """The run's final event, updated for the rows written so far."""
        rows = Rows(self.columns, truncated=self._is_cut)
        results = tuple(
            replace(result, rows=replace(result.rows, total=max(self._count, self._total or 0)))
            if result.rows is self._rows
            else result
            for result in self._finished.results
        )
        return replace(self._finished, answer=replace(self._answer, rows=rows), results=results)

    def warn(self, *caveats: Caveat) -> None:
        warnings = tuple(dict.fromkeys((*self._answer.warnings, *caveats)))
        self._answer = replace(self._answer, warnings=warnings)

    def cut(self, reason: str) -> None:
        """Mark the answer partial, since only the exit code tells a script of the cut."""
        self._is_cut = True
        self.warn(Caveat("truncated", reason))
        if self._answer.status is Status.ANSWERED:
            self._answer = replace(self._answer, status=Status.PARTIAL)

    def _cut_at_max_rows(self) -> None:
        self.cut(f"Only the first {self._max_rows:,} rows are given (--max-rows).")

    def _from_database(self) -> Iterator[Sequence[Row]]:
        assert self.result
        assert self._query
        # A deferred query has no columns yet, and this is its first run.
        if self._rows.columns:
            self.warn(_RAN_AGAIN)
            self._total = None
        self._database = self._resources.enter_context(
            open_for(self._query.database, self._query.sql, self._databases, self.result.tables)
        )
        stream = self._stream.enter_context(self._database.export(self._query.sql))
        batches = iter(stream)
        first = next(batches, None)
        self.columns, self.types = stream.header.columns, stream.header.types
        kept: list[Row] = []
        for batch in chain([first] if first else [], batches):
            if len(kept) <= KEPT_ROWS:
                kept += batch
            yield batch
        is_cut = len(kept) > KEPT_ROWS
        self._whole = replace(stream.summary, values=tuple(kept[:KEPT_ROWS]), truncated=is_cut)
        self.warn(*caveats_in(stream.summary))

    def _until_failure(self, batches: Iterable[Sequence[Row]]) -> Iterator[Sequence[Row]]:
        try:
            yield from batches
        except (ActionError, DatabaseError) as error:
            self.is_broken, self._is_cut = True, self._count > 0
            failed = failure(error)
            stopped = f" Only the first {self._count:,} rows were read." if self._count else ""
            warnings = self._answer.warnings if self._count or self._answer.text else ()
            message = f"{failed.error}{stopped}"
            self._answer = replace(
                self._answer, status=failed.status, error=message, warnings=warnings
            )
            if not self._count:
                self.columns = ()
