"""The handle on a database. The work itself happens in a process that can be killed."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from threading import RLock
from typing import cast

from nlsql.core.budget import Budget
from nlsql.core.results import Rows
from nlsql.core.schema import Account, Index, Schema, Statistics, Table
from nlsql.database.kept_rows import Keep, read_rows
from nlsql.database.sources.source import Limits, Source
from nlsql.database.worker.client import RowStream, WorkerProcess
from nlsql.database.worker.messages import (
    ReadAccount,
    ReadIndexes,
    ReadStatistics,
    Request,
    RereadSchema,
    RunQuery,
    Sample,
    SampleTables,
)
from nlsql.errors import (
    ActionError,
    DatabaseError,
    DeclinedError,
    LimitError,
    NlsqlError,
)
from nlsql.events import OnProgress, Progress
from nlsql.privacy.kinds import find_marker

KEPT_ROWS = 10_000
_SCHEMA_SECONDS = 60
_PROGRESS_DELAY_SECONDS = 0.7
_ROUND_TRIP_SECONDS = 2
_FRESH_SECONDS = 2

Approve = Callable[[str, str], bool]
"""Given a database's name and a query, says whether the query may run."""


class Database:
    def __init__(
        self,
        source: Source,
        limits: Limits,
        approve: Approve | None = None,
        on_progress: OnProgress = lambda _: None,
    ) -> None:
        self.name, self.source = source.name, source
        self.keep: Keep = "none"
        self.approver, self.on_progress = approve, on_progress
        self._surveyed_data = source.data_version()
        self._has_been_asked = self._may_have_changed = False
        self._surveyed_at = time.monotonic()
        self._last_outcome: tuple[str, ...] = ()
        self.limits = limits
        # The questions of a batch overlap, and their queries take turns.
        self._lock = RLock()
        self._schema: Schema | None = None
        self._worker: WorkerProcess | None = None
        # Started now, so that it reads the schema while this process imports the model's client.
        self._start()

    @property
    def schema(self) -> Schema:
        if self._schema is None or self._may_have_changed:
            self.connect()
        return cast(Schema, self._schema)

    def connect(self) -> None:
        """Wait until the database is open, or raise the reason that it cannot be."""
        with self._lock:
            if self._may_have_changed:
                self.notice_changes()
            self._ready_worker()

    @property
    def may_look_unasked(self) -> bool:
        """Whether nlsql may send queries of its own.

        It may not if the user confirms each query or wants none run, or if the engine may bill.
        """
        return self.approver is None and self.limits.runs_queries and self.schema.probe_seconds > 0

    def notice_changes(self) -> None:
        """Read the schema again if it has changed since it was last read."""
        with self._lock:
            self._may_have_changed = False
            worker, data = self._ready_worker(), self.source.data_version()
            is_first, self._has_been_asked = not self._has_been_asked, True
            if data != self._surveyed_data or (data is None and not is_first):
                self._surveyed_data = data
                worker.send(RereadSchema())
                self._schema = cast(Schema | None, self._wait_for_catalog(worker)) or self._schema
                self._surveyed_at = time.monotonic()

    def expect_changes(self) -> None:
        """Notice changes at the next use. A server that has just been asked is not asked again."""
        if self.source.files or time.monotonic() > self._surveyed_at + _FRESH_SECONDS:
            self._has_been_asked = self._may_have_changed = True

    def sample(self, tables: Sequence[Table], seconds: float) -> list[Sample]:
        """Sample as many tables as time allows. A table that is too slow gives an empty sample."""
        samples: list[Sample] = []
        with self._lock:
            worker = self._ready_worker()
            worker.send(SampleTables(tuple(tables), seconds))
            try:
                while isinstance(reply := worker.receive(seconds), Sample):
                    samples.append(reply)
            except (TimeoutError, EOFError, NlsqlError):
                if len(samples) < len(tables):
                    samples.append(Sample(tables[len(samples)].sql_name, has_failed=True))
        return samples

    def query(self, sql: str, budget: Budget | None = None, *, is_screened: bool = True) -> Rows:
        """Run a query and return its first rows, with the total count if that is quick to get.

        Screening may be turned off only for rows that reach neither the model nor a lasting file.
        """
        budget = budget or Budget()
        self.connect()
        with budget.paused():
            self.approve(sql)
        try:
            request = RunQuery(sql, None, is_screened, self.may_look_unasked)
            return self._read(request, budget, self.limits, self.keep)
        except LimitError:
            budget.check()
            raise

    def probe(
        self, sql: str, seconds: float, *, is_screened: bool = False
    ) -> tuple[Rows | None, float]:
        """Run one of nlsql's own queries. Return its rows, or None on failure, and its time."""
        if not self.may_look_unasked:
            return None, 0
        request = RunQuery(sql, seconds, is_screened, may_look=True)
        limits = replace(self.limits, rows=KEPT_ROWS, counting_seconds=0)
        try:
            rows = self._read(request, Budget(seconds + _ROUND_TRIP_SECONDS), limits, "none")
        except (LimitError, DatabaseError):
            return None, seconds
        except ActionError:
            return None, 0
        return rows, seconds if rows.seconds is None else rows.seconds

    def statistics(self, table: Table) -> Statistics:
        if not self.may_look_unasked:
            return Statistics()
        with self._lock:
            worker = self._ready_worker()
            try:
                worker.send(ReadStatistics(table))
                return cast(Statistics, worker.receive(_ROUND_TRIP_SECONDS))
            except (TimeoutError, EOFError, NlsqlError):
                return Statistics()

    def _read(self, request: RunQuery, budget: Budget, limits: Limits, keep: Keep) -> Rows:
        with self._open(request, budget) as stream:
            return read_rows(stream, limits, keep)

    def export(self, sql: str) -> AbstractContextManager[RowStream]:
        """Stream every row of an approved query, at the caller's pace."""
        return self._open(RunQuery(sql), Budget())

    def fetch(self, sql: str, for_sql: str, budget: Budget) -> AbstractContextManager[RowStream]:
        """Stream every row of a query, which the combined query `for_sql` needs."""
        with budget.paused():
            self.approve(sql)
        return self._open(RunQuery(sql, None, True, self.may_look_unasked, for_sql), budget)

    def approve(self, sql: str) -> None:
        self.connect()
        if self.approver and self.limits.runs_queries and not self.approver(self.name, sql):
            raise DeclinedError("The user declined to run this query.")

    def account(self) -> Account:
        return cast(Account, self._from_catalog(ReadAccount()))

    def indexes(self, table: Table) -> list[Index]:
        return cast(list[Index], self._from_catalog(ReadIndexes(table)))

    def _from_catalog(self, request: Request) -> object:
        with self._lock:
            worker = self._ready_worker()
            worker.send(request)
            return self._wait_for_catalog(worker)

    def close(self) -> None:
        if self._worker:
            self._worker.stop()

    def _start(self) -> None:
        self._worker = WorkerProcess(self.source, self.limits)

    @contextmanager
    def _open(self, request: RunQuery, budget: Budget) -> Iterator[RowStream]:
        if marker := find_marker(request.sql):
            raise ActionError(
                f"{marker} stands for a value that is not shown, so SQL cannot use it. "
                "Pick the row by another column, or get the value with a subquery."
            )
        with self._lock:
            worker = self._ready_worker()
            stream = RowStream(worker, min(self.limits.seconds, budget.seconds_left))
            try:
                stream.start(request)
                yield stream
            finally:
                if not stream.is_over:
                    worker.stop()

    def _ready_worker(self) -> WorkerProcess:
        assert self._worker
        if self._worker.has_replied and self._worker.is_busy:
            # After Ctrl-C, what it has yet to send would pass for the answer to the next request.
            self._worker.stop()
        if self._worker.has_stopped:
            self._start()
        if not self._worker.has_replied:
            self._schema = cast(Schema, self._wait_for_catalog(self._worker))
        return self._worker

    def _wait_for_catalog(self, worker: WorkerProcess) -> object:
        seconds = max(_SCHEMA_SECONDS, self.limits.seconds)
        task = f"Reading {self.name}"
        try:
            if not worker.has_output.wait(_PROGRESS_DELAY_SECONDS):
                self.on_progress(Progress(task))
            while isinstance(reply := worker.receive(seconds), Progress):
                # A worker that is started again repeats its report.
                if reply.outcome != self._last_outcome or not reply.outcome:
                    self.on_progress(reply)
                self._last_outcome = reply.outcome or self._last_outcome
            return reply
        except TimeoutError:
            raise DatabaseError(
                f"{self.name} did not answer in {seconds:g} s (--timeout)."
            ) from None
        except EOFError:
            raise DatabaseError(
                f"Reading {self.name} broke off, most likely for lack of memory (max_memory_mb)."
            ) from None
        except Exception:
            worker.stop()
            raise
        finally:
            self.on_progress(Progress(task, 1))
