"""Serves the worker's requests on one database: its schema, samples and guarded queries."""

import re
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from nlsql.core.results import UNCHECKED, Caveat, Rows
from nlsql.core.schema import Column, Schema, Statistics, Table
from nlsql.database import guard
from nlsql.database.engines.engine import Engine
from nlsql.database.guard.rules import fold
from nlsql.database.guard.tables import table_references
from nlsql.database.secrets.errors import aliases_for, may_quote_rows, withheld_message
from nlsql.database.secrets.exposure import EVERYTHING, Exposure, find_exposure
from nlsql.database.secrets.profile import Values
from nlsql.database.secrets.screen import Screen
from nlsql.database.sources.source import Limits, Source
from nlsql.database.worker.listings import listing
from nlsql.database.worker.messages import Head, RunQuery, Sample, SampleTables, Tail
from nlsql.database.worker.outbox import batches
from nlsql.database.worker.samples import first_rows, sample, sampled_columns
from nlsql.database.worker.surveys import SurveyResult, changed_tables, expired, survey
from nlsql.errors import QueryError, RefusedError
from nlsql.sql.parse import parse
from nlsql.sql.utility import Show, explained, shown

_CONSTANT = re.compile(r"['\"]|\b\d")
# The server ends a query this long after our own limit, in case our cancel never reaches it.
_BACKSTOP_SECONDS = 0.5
# A schema with no fingerprint is read again, but that may take only this share of the time.
_SURVEYING_SHARE = 0.02
_LOOKING_SECONDS = 1
_CHANGED = (
    "The columns of {} have changed since they were cached, so these rows are kept from the model. "
    "The next question reads the catalog again."
)
_NOT_ASKED = Caveat(
    UNCHECKED, "Only the guard has read this query. The engine would have to run it."
)


class Service:
    def __init__(self, engine: Engine, source: Source, limits: Limits) -> None:
        self._engine, self._source, self._limits = engine, source, limits
        self._survey(None)
        self._screens: dict[bool, Screen] = {}

    @property
    def schema(self) -> Schema:
        return self._surveyed.schema

    def resurvey(self) -> Schema | None:
        """Return the new schema, or None if it is unchanged. Screens reset, as rows may differ."""
        known = self._surveyed
        self._engine.disconnect()
        is_due = known.fingerprint is None and time.monotonic() > self._next_survey
        self._survey(None if is_due else known)
        self._screens.clear()
        return None if self._surveyed is known else self.schema

    def _survey(self, known: SurveyResult | None) -> None:
        started = time.monotonic()
        self._surveyed = survey(self._engine, self._source, known)
        if self._surveyed is not known:
            self._next_survey = started + (time.monotonic() - started) / _SURVEYING_SHARE

    def sample(self, request: SampleTables) -> Iterator[object]:
        deadline = time.monotonic() + request.seconds
        with self._engine.one_connection():
            for table in request.tables:
                if time.monotonic() > deadline:
                    break
                if self._is_readable(table):
                    own = self._without_inherited(table)
                    yield sample(own, self._engine, self._source.not_secret, request.seconds)
                else:
                    yield Sample(table.sql_name)
        yield Tail()

    def _without_inherited(self, table: Table) -> Table:
        """A materialized view may hold pieces of values that are masked in its tables."""
        if table.kind == "table" or not sampled_columns(table):
            return table
        masked = self._screen(may_look=True).inherited(table)
        return replace(table, columns=tuple(own for own in table.columns if own not in masked))

    def statistics(self, table: Table) -> Statistics:
        return self._engine.statistics(table) if self._is_readable(table) else Statistics()

    def run(self, request: RunQuery) -> Iterator[object]:
        engine = self._engine
        if request.probe_seconds is None:
            engine.reset_session()
        if show := shown(request.sql):
            yield from self._list(show)
            return
        query = explained(request.sql)
        tokens, statement = guard.check(query or request.sql, engine.rules, self._surveyed.access)
        changes = self._notice_changes(statement) if request.probe_seconds is None else ()
        exposure = (
            EVERYTHING
            # A new column may be a secret one.
            if self._source.is_private or changes
            else find_exposure(tokens, statement, self._surveyed.secrets)
        )
        request = replace(request, is_screened=request.is_screened and not exposure.is_total)
        screen = self._screen(may_look=request.may_look)
        with engine.one_connection():
            if query:
                self._check_plan(statement)
                # A plan can quote values, as an error can.
                if exposure.is_touched or (request.is_screened and screen.may_be_quoted(statement)):
                    exposure = EVERYTHING
                request = replace(request, is_screened=False)
            try:
                tail = yield from self._stream(request, statement, exposure, screen, changes)
            except QueryError as error:
                # That a column is text may be why the query failed.
                message, *others = error.args
                error.args = ("\n".join((message, *engine.doubts(statement))), *others)
                if exposure.is_touched or (
                    request.is_screened
                    and may_quote_rows(error, request.sql)
                    and screen.may_be_quoted(statement)
                ):
                    error.withheld = withheld_message(error, request.sql)
                raise
        # Only now, when a file is closed again.
        yield tail

    def _screen(self, *, may_look: bool) -> Screen:
        reader = self if may_look else None
        new = Screen(self.schema, self._source.not_secret, reader, self._engine.known_policies())
        return self._screens.setdefault(may_look, new)

    def _notice_changes(self, statement: exp.Expr) -> tuple[Caveat, ...]:
        """The catalog is read again only later, since that could outlast the query's limit."""
        if not (tables := changed_tables(statement, self._surveyed, self._engine)):
            return ()
        self._surveyed = expired(self._surveyed, self._source)
        names = ", ".join(table.name for table in tables)
        return (Caveat(UNCHECKED, _CHANGED.format(names)),)

    def _list(self, show: Show) -> Iterator[object]:
        names, rows = listing(show, self.schema.tables, self._engine)
        # A partial index or an expression may quote values.
        quotes = show.subject == "indexes" and any(_CONSTANT.search(str(own[-1])) for own in rows)
        yield Head(Rows(tuple(names), hidden=frozenset([len(names) - 1] * quotes)), 0)
        if self._limits.runs_queries:
            yield from batches(rows, self._limits.result_bytes)
        yield Tail()

    def _check_plan(self, statement: exp.Expr) -> None:
        views = {fold(own.path[-1]) for own in self.schema.tables if own.kind == "view"}
        names = {fold(path[-1]) for path, _ in table_references(statement)}
        if self._surveyed.access.is_restricted and views & names:
            raise RefusedError("The plan of a view could name a hidden table.")

    def _stream(
        self,
        request: RunQuery,
        statement: exp.Expr,
        exposure: Exposure,
        screen: Screen,
        caveats: tuple[Caveat, ...],
    ) -> Generator[object, None, Tail]:
        started, engine = time.monotonic(), self._engine
        user = parse(request.on_behalf_of, "duckdb")[1] if request.on_behalf_of else statement
        caveats += tuple(Caveat("file", doubt) for doubt in engine.doubts(user))
        if not self._limits.runs_queries:
            sql = explained(request.sql) or request.sql
            caveats += () if engine.validate(sql, self._limits.seconds) else (_NOT_ASKED,)
            yield Head(Rows(caveats=caveats), time.monotonic() - started)
            return Tail()
        for_width = screen.policies(statement) if request.is_screened else None
        backstop = request.probe_seconds or self._limits.seconds + _BACKSTOP_SECONDS
        with engine.execute(request.sql, backstop) as cursor:
            if doubt := engine.zone_doubt(statement, self.schema.tables):
                caveats += (Caveat("timezone", doubt),)
            columns = tuple(cursor.columns)
            hidden = exposure.hidden(columns)
            policies = for_width(len(columns)) if for_width else ()
            aliases: tuple[str, ...] = ()
            if hidden or any(policy.kind for policy in policies):
                aliases = aliases_for(columns, statement, self._surveyed.access.stored_names)
            header = Rows(
                columns,
                hidden=hidden,
                aliases=aliases,
                caveats=caveats,
                policies=policies,
                types=tuple(cursor.types),
            )
            yield Head(header, time.monotonic() - started)
            yield from batches(cursor.rows, self._limits.result_bytes)
            seconds = max(0, time.monotonic() - cursor.started)
            losses = () if request.probe_seconds else tuple(cursor.losses())
        return Tail(losses, seconds)

    def definition(self, view: Table) -> str | None:
        return self._engine.view_definition(view.path)

    def first_rows(self, table: Table, columns: Sequence[Column]) -> tuple[Values, bool] | None:
        if not self._is_readable(table):
            return None
        # It counts against the query's own limit.
        patience = min(_LOOKING_SECONDS, self._limits.seconds / 10)
        seconds = max(patience, self._engine.probe_seconds / 2)
        return first_rows(table, columns, self._engine, seconds)

    def _is_readable(self, table: Table) -> bool:
        try:
            self._surveyed.access.check_table(table.path, self._engine.rules, is_cte=False)
        except RefusedError:
            return False
        return True
