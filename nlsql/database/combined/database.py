"""The combined database of one query. It fetches its tables when the query first runs."""

import glob
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from nlsql.core.budget import Budget
from nlsql.core.paths import private_folder
from nlsql.core.results import Fetch, Result
from nlsql.core.schema import Schema, Statistics, Table
from nlsql.database import guard
from nlsql.database.combined.fetching import Fetcher
from nlsql.database.combined.inputs import Input, inputs_of
from nlsql.database.combined.names import Databases, combined_name
from nlsql.database.database import Database
from nlsql.database.guard.rules import Access, Rules
from nlsql.database.registry import COMBINED
from nlsql.database.sources.source import Source
from nlsql.database.worker.client import RowStream
from nlsql.database.worker.messages import RunQuery
from nlsql.database.worker.spawn import launch_ahead
from nlsql.events import FETCHING, Progress

# Its probes are no load on any server.
_PROBE_SECONDS = 4


class Combined(Database):
    def __init__(self, sql: str, databases: Databases, results: Iterable[Result]) -> None:
        """Raises ActionError if the query does more than read, or names an unknown table."""
        _, statement = guard.check(sql, Rules("duckdb"), Access())
        self._sql, self._inputs = sql, inputs_of(statement, databases, list(results))
        self._fetcher: Fetcher | None = None
        self._fetches: list[Fetch] = []
        self._resources = ExitStack()
        self._own_schema = self._describe()
        first = next(iter(databases.values()))
        source = Source(
            combined_name(databases),
            "",
            is_private=first.source.is_private,
            is_temporary=True,
            timezone=first.source.timezone,
            spooled_tables=(),
        )
        super().__init__(source, first.limits, first.approver)
        self.keep, self._report = first.keep, first.on_progress

    @property
    def schema(self) -> Schema:
        return self._own_schema

    @property
    def may_look_unasked(self) -> bool:
        return self._fetcher is not None and self.limits.runs_queries

    @property
    def tables_read(self) -> tuple[Result, ...]:
        return tuple(own.origin for own in self._inputs if isinstance(own.origin, Result))

    def input_for(self, table: Table) -> Input:
        return next(own for own in self._inputs if table.path in own.paths)

    def statistics(self, table: Table) -> Statistics:
        spool = self.input_for(table).spool
        return Statistics(spool.rows if spool else None)

    def connect(self) -> None:
        """There is nothing to open before the query runs."""

    def close(self) -> None:
        with self._resources:
            super().close()

    def _start(self) -> None:
        if self._fetcher:
            super()._start()

    @contextmanager
    def _open(self, request: RunQuery, budget: Budget) -> Iterator[RowStream]:
        fetcher = self._fetcher or self._fetch(budget)
        with super()._open(request, budget) as stream:
            caveats = tuple(dict.fromkeys((*fetcher.caveats, *stream.header.caveats)))
            stream.header = replace(stream.header, caveats=caveats, fetches=tuple(self._fetches))
            yield stream

    def _fetch(self, budget: Budget) -> Fetcher:
        launch_ahead(COMBINED.class_path.partition(":")[0])
        folder = Path(self._resources.enter_context(private_folder()))
        fetcher = Fetcher(self._sql, self._inputs, folder, self.limits, self._note_fetch)
        fetcher.run(budget)
        tables = tuple(fetcher.tables)
        exempt = (
            glob.escape(".".join((*table.full_path(path), column.name)))
            for table in tables
            for column, policy in zip(table.fetched, table.policies, strict=False)
            for path in table.paths
            if policy.is_exempt
        )
        self.source = replace(
            self.source, location=str(folder), spooled_tables=tables, not_secret=tuple(exempt)
        )
        self._fetcher, self._own_schema = fetcher, self._describe()
        self._start()
        return fetcher

    def _note_fetch(self, fetch: Fetch) -> None:
        if self.limits.runs_queries:
            self._fetches.append(fetch)
            self._report(Progress(FETCHING, 1, (str(fetch),)))

    def _describe(self) -> Schema:
        inputs = self._inputs
        tables = tuple(own.table(path, inputs) for own in inputs for path in own.paths)
        version = "fetched" if self._fetcher else "planned"
        return Schema("DuckDB", "duckdb", tables, version=version, probe_seconds=_PROBE_SECONDS)
