"""What the tools work on, and the one way to call them. It needs no agent and no model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import TYPE_CHECKING

from nlsql.catalog.catalog import Catalog
from nlsql.core.budget import Budget
from nlsql.core.queries import SensitiveSql
from nlsql.core.references import Results
from nlsql.core.results import Result
from nlsql.core.schema import Schema
from nlsql.database.combined import open_for
from nlsql.database.combined.names import combined_name, reads_a_result
from nlsql.database.database import Database
from nlsql.errors import ActionError, ArgumentError, QueryError
from nlsql.events import Action, Notice, Observation, Reporting, outcome_of
from nlsql.knowledge.entries import Example, TrustedQuery
from nlsql.knowledge.knowledge import Knowledge
from nlsql.privacy.gate import redact_named
from nlsql.privacy.kinds import HIDDEN
from nlsql.prompts import note
from nlsql.sql.parse import without_fence
from nlsql.sql.placeholders import Filled, blanked, fill
from nlsql.sql.scope import tables_if_it_fits
from nlsql.tools.observation import describe_result, failed
from nlsql.tools.tool import Tool

if TYPE_CHECKING:
    from nlsql.checks.repair import Repair

Arguments = Mapping[str, object]


@dataclass(frozen=True)
class Workspace:
    """The databases, knowledge and results of one question."""

    all_tools: Sequence[Tool]
    catalogs: Mapping[str, Catalog]
    locale: str
    today: date
    timezone: str
    """The name of the zone in which `today` is, and in which every connection works."""
    results: Results = field(default_factory=Results)
    budget: Budget = field(default_factory=Budget)
    is_private: bool = False
    knowledge: Knowledge = field(default_factory=Knowledge)
    examples: Sequence[Example] = ()
    """Those in the knowledge, and those that the user has approved."""
    question: str = ""
    """A query must follow the definitions that it names."""

    @property
    def tools(self) -> list[Tool]:
        """The tools that have something to work on."""
        return [tool for tool in self.all_tools if tool.applies(self)]

    @property
    def trusted_queries(self) -> list[TrustedQuery]:
        """As the model may see them. A default is a value like any other."""

        def shown(name: str, default: str | None) -> str | None:
            return default and (HIDDEN if self.is_private else redact_named(name, default))

        return [
            replace(own, parameters={key: shown(key, text) for key, text in own.parameters.items()})
            for own in self.knowledge.queries
        ]

    @property
    def databases(self) -> dict[str, Database]:
        return {name: catalog.database for name, catalog in self.catalogs.items()}

    @property
    def combined(self) -> str:
        """The name of the database that joins the others and the results."""
        return combined_name(self.catalogs)

    def row_counts(self) -> set[int]:
        """The sizes of tables that have been shown."""
        return {count for own in self.catalogs.values() for count in own.row_counts().values()}

    @contextmanager
    def catalog_for(self, sql: str, name: str | None) -> Iterator[Catalog]:
        """Yield the catalog of the database on which a query is to run."""
        if name == self.combined:
            with open_for(self.combined, sql, self.databases, self.results) as database:
                yield Catalog(database)
        else:
            yield self.catalog(name)

    def schema(self, name: str | None) -> Schema:
        if name != self.combined:
            return self.database(name).schema
        tables = (table for database in self.databases.values() for table in database.schema.tables)
        return Schema("DuckDB", "duckdb", tuple(tables))

    def catalog(self, name: str | None) -> Catalog:
        if name is None and len(self.catalogs) == 1:
            return next(iter(self.catalogs.values()))
        if name is None or name not in self.catalogs:
            raise ActionError(f"Set database to one of: {', '.join(self.catalogs)}.")
        return self.catalogs[name]

    def database(self, name: str | None) -> Database:
        return self.catalog(name).database

    def database_with(self, sql: str) -> str:
        """Name the database whose schema a query fits, or else the first."""
        schemas = {name: own.schema for name, own in self.databases.items()}
        fitting = (
            name
            for name, own in schemas.items()
            if tables_if_it_fits(blanked(sql, own.dialect), own)
        )
        return next(fitting, next(iter(schemas)))

    def fill(
        self, sql: str, database: str | None, parameters: Mapping[str, str] | None = None
    ) -> Filled:
        dialect = self.schema(database).dialect
        return fill(without_fence(sql), dialect, self.today, self.results, parameters)

    def call(self, name: str, arguments: Arguments) -> Observation:
        """Validate, run, check and redact one tool call. A caller's mistake is an observation."""
        return outcome_of(self.traced_call(name, arguments))

    def traced_call(self, name: str, arguments: Arguments) -> Reporting[Observation]:
        """Do as `call` does, and report each action, with the failure that led to a repair."""
        routed = self._routed(arguments)
        observation = yield from self._repairing_call(name, routed)
        if routed is arguments or self.schema(None).dialect == "duckdb":
            return observation
        return replace(observation, text=f"{observation.text}\n{note('ran_in_duckdb')}")

    def _repairing_call(self, name: str, arguments: Arguments) -> Reporting[Observation]:
        action = action_of(name, arguments)
        yield self._as_it_runs(action)
        observation = self._observe(name, arguments)
        sql, database = action.arguments.get("sql"), action.arguments.get("database")
        if not (isinstance(observation.error, QueryError) and isinstance(sql, str)):
            return observation
        if not (fix := self._repair(sql, str(database) if database else None)):
            return observation
        yield observation
        yield Notice(f"Repaired: {'; '.join(fix.changes)}.")
        arguments = {**arguments, "sql": fix.sql}
        yield self._as_it_runs(action_of(name, arguments))
        return replace(self._observe(name, arguments), repaired_sql=fix.sql)

    def _routed(self, arguments: Arguments) -> Arguments:
        """With one source, a model is offered no choice of database, and may yet read a result."""
        sql, results = arguments.get("sql"), list(self.results)
        is_open = len(self.catalogs) == 1 and not arguments.get("database")
        if is_open and results and isinstance(sql, str):
            with suppress(ActionError):
                plain = blanked(without_fence(sql), self.schema(None).dialect)
                if reads_a_result(plain, self.database(None), results):
                    return {**arguments, "database": self.combined}
        return arguments

    def _repair(self, sql: str, database: str | None) -> "Repair | None":
        from nlsql.checks.repair import repair

        with suppress(ActionError), self.catalog_for(self.fill(sql, database).sql, database) as own:
            return repair(sql, own)
        return None

    def _as_it_runs(self, action: Action) -> Action:
        sql, database = action.arguments.get("sql"), action.arguments.get("database")
        if not isinstance(sql, str):
            return action
        try:
            filled = self.fill(sql, str(database) if database else None)
        except ActionError:
            # The tool reports it.
            return action
        sql = filled.sql
        if filled.masked:
            sql = SensitiveSql(sql)
            sql.masked = filled.masked
        return replace(action, arguments={**action.arguments, "sql": sql})

    def _observe(self, name: str, arguments: Arguments) -> Observation:
        try:
            tool = find_tool(name, self.tools)
            output = tool.function(self, **tool.validate(arguments))
        except ActionError as error:
            return failed(error)
        if isinstance(output, Result):
            return Observation(describe_result(output, is_private=self.is_private), output)
        return Observation(output) if isinstance(output, str) else output


def find_tool(name: str, tools: Sequence[Tool]) -> Tool:
    by_name = {tool.name: tool for tool in tools}
    if name not in by_name:
        raise ArgumentError(f"There is no tool {name} here. Tools: {', '.join(by_name)}.")
    return by_name[name]


def action_of(name: str, arguments: Arguments) -> Action:
    """Return a call as the user may see it: with no wording that has yet to be checked."""
    shown = {
        key: without_fence(value) if key == "sql" and isinstance(value, str) else value
        for key, value in arguments.items()
        if key not in ("title", "question") and value is not None
    }
    return Action(name, shown)
