"""What the worker does with a database: survey it, sample it, and run guarded queries."""

import time
from collections.abc import Iterator, Sequence

from nlsql.database import guard
from nlsql.database.batches import batches
from nlsql.database.engines.engine import Engine
from nlsql.database.requests import Head, Limits, RunQuery, Sample, SampleTables, Tail
from nlsql.database.sampling import look, sample
from nlsql.database.schema import Column, Schema, Table
from nlsql.database.secrets.discretion import aliases_for, discreet_message, may_quote_rows
from nlsql.database.secrets.exposure import EVERYTHING, find_exposure
from nlsql.database.secrets.profile import Values
from nlsql.database.secrets.screen import Screen
from nlsql.database.source import Source
from nlsql.database.surveying import survey
from nlsql.errors import QueryError, RefusedError
from nlsql.results import Caveat, Rows

# The server ends a query this long after our own limit, in case our cancel never reaches it.
_BACKSTOP_SECONDS = 0.5


class Service:
    def __init__(self, engine: Engine, source: Source, limits: Limits) -> None:
        self._engine, self._source, self._limits = engine, source, limits
        self._surveyed = survey(engine, source)
        self._screen = Screen(self.schema, source.not_secret)

    @property
    def schema(self) -> Schema:
        return self._surveyed.schema

    def resurvey(self) -> Schema | None:
        """None if the schema has not changed. The rows may have."""
        known = self._surveyed
        self._surveyed = survey(self._engine, self._source, known)
        self._screen = Screen(self.schema, self._source.not_secret)
        return None if self._surveyed is known else self.schema

    def sample(self, request: SampleTables) -> Iterator[object]:
        deadline = time.monotonic() + request.seconds
        with self._engine.one_connection():
            for table in request.tables:
                if time.monotonic() > deadline:
                    break
                if self._is_readable(table):
                    yield sample(table, self._engine, self._source.not_secret, request.seconds)
                else:
                    yield Sample(table.sql_name)
        yield Tail(())

    def run(self, request: RunQuery) -> Iterator[object]:
        started, engine, access = time.monotonic(), self._engine, self._surveyed.access
        tokens, statement = guard.check(request.sql, engine.rules, access)
        exposure = (
            EVERYTHING
            if self._source.is_private
            else find_exposure(tokens, statement, self._surveyed.secrets)
        )
        caveats = tuple(Caveat("file", doubt) for doubt in engine.doubts(statement))
        backstop = None if request.is_export else self._limits.seconds + _BACKSTOP_SECONDS
        is_screened = request.is_screened and not exposure.is_total
        looker = self._look if request.may_look else lambda *_: ({}, False)
        policies = self._screen.policies(statement, looker) if is_screened else lambda _: ()
        try:
            with engine.execute(request.sql, backstop) as cursor:
                columns = tuple(cursor.columns)
                hidden, own = exposure.hidden(columns), policies(len(columns))
                is_sensitive = hidden or any(policy.kind for policy in own)
                aliases = (
                    aliases_for(columns, statement, access.stored_names) if is_sensitive else ()
                )
                empty = Rows(columns, hidden=hidden, aliases=aliases, caveats=caveats, policies=own)
                yield Head(empty, time.monotonic() - started)
                yield from batches(cursor.rows, self._limits.result_bytes)
                losses = tuple(cursor.losses())
        except QueryError as error:
            if exposure.is_touched or (
                is_screened
                and may_quote_rows(error, request.sql)
                and self._screen.may_be_quoted(statement, looker)
            ):
                error.withheld = discreet_message(error, request.sql)
            raise
        yield Tail(losses)

    def _look(self, table: Table, columns: Sequence[Column]) -> tuple[Values, bool]:
        if not self._is_readable(table):
            return {}, False
        return look(table, columns, self._engine, self._engine.probe_seconds)

    def _is_readable(self, table: Table) -> bool:
        try:
            self._surveyed.access.check_table(table.path, self._engine.rules, is_cte=False)
        except RefusedError:
            return False
        return True
