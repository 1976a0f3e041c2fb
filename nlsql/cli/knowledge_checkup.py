"""Testing each rule, definition and trusted query against a database. No row is read."""

from collections.abc import Callable, Iterator
from functools import partial

from nlsql.catalog.catalog import Catalog
from nlsql.checks.definitions.statements import (
    definition_statement,
    rule_statement,
)
from nlsql.cli.findings import Finding
from nlsql.errors import ActionError, QueryError, UsageError
from nlsql.knowledge.entries import Definition, Rule, TrustedQuery
from nlsql.knowledge.saved import read_saved, values_for
from nlsql.session import Session
from nlsql.sql.parse import parse, without_terminator
from nlsql.sql.placeholders import cells_named
from nlsql.sql.scope import tables_if_it_fits
from nlsql.tools.query_metrics import compiled_metrics
from nlsql.tools.workspace import Workspace

_NOT_COMPILED = (
    "the model gets the metrics only as definitions. To have them compiled, install the metrics "
    "extra, and run: dbt parse"
)


class KnowledgeCheckup:
    """A folder may serve several databases, so an entry need fit only one of them."""

    def __init__(self) -> None:
        self._problems: dict[str, None] = {}
        self._errors: dict[str, str] = {}
        self._has_sql: dict[str, bool] = {}
        self._other_databases: dict[str, str] = {}

    def try_on(self, session: Session) -> Iterator[Finding]:
        ((name, database),) = session.databases.items()
        if not (session.settings.knowledge or database.source.knowledge):
            return
        workspace = session.workspace()
        knowledge, catalog = workspace.knowledge, workspace.catalog(None)
        self._problems |= dict.fromkeys(knowledge.problems)
        if knowledge.notes:
            tables = database.schema.tables
            count = sum(
                catalog.with_notes(own) is not own or bool(catalog.profile(own)) for own in tables
            )
            text = f"{name}: tables with notes: {count:,} of {len(tables):,}"
            yield Finding("ok" if count else "warning", text)
        if knowledge.metrics and not compiled_metrics(knowledge):
            yield Finding("warning", f"{name}: {_NOT_COMPILED}")
        self._other_databases |= {
            f"the rule “{own.text}”": own.database for own in knowledge.rules if own.database
        }
        for entry, test in _tests(workspace):
            try:
                self._has_sql[entry] = test(workspace) or self._has_sql.get(entry, False)
            except (ActionError, UsageError) as error:
                self._errors.setdefault(entry, f"on {name}: {str(error).splitlines()[0]}")

    def findings(self) -> Iterator[Finding]:
        yield from (Finding("warning", problem) for problem in self._problems)
        for entry, name in self._other_databases.items():
            if entry not in self._has_sql and entry not in self._errors:
                yield Finding("warning", f"{entry} is for {name}, which was not opened")
        for entry, error in self._errors.items():
            if entry not in self._has_sql:
                yield Finding("failed", f"{entry}, {error}")
        if self._has_sql:
            valid = sum(self._has_sql.values())
            counts = f"with valid SQL: {valid:,}; with none to test: {len(self._has_sql) - valid:,}"
            yield Finding("ok", f"knowledge: entries {counts}")


def _tests(workspace: Workspace) -> list[tuple[str, Callable[[Workspace], bool]]]:
    """Each returns whether there was SQL to test, or raises what is wrong with it."""
    knowledge, catalog = workspace.knowledge, workspace.catalog(None)
    own = (None, catalog.database.name)
    return [
        *(
            (f"the rule “{one.text}”", partial(_rule, one))
            for one in knowledge.rules
            if one.database in own
        ),
        *(
            (f"the definition “{one.term}”", partial(_definition, one))
            for one in knowledge.definitions
        ),
        *((f"the trusted query “{one.name}”", partial(_trusted, one)) for one in knowledge.queries),
        *(
            (f"the metric “{one.name}”", partial(_metric, one.name))
            for one in compiled_metrics(knowledge)
        ),
    ]


def _rule(rule: Rule, workspace: Workspace) -> bool:
    schema = workspace.schema(None)
    if not (tables := [table for table in schema.tables if rule.is_about(table)]):
        raise QueryError(f"There is no table {rule.table}.")
    if not rule.where:
        return False
    statements = [rule_statement(rule, table, schema, workspace.today) for table in tables]
    if not rule.names_one_table:
        statements = [sql for sql in statements if tables_if_it_fits(sql, schema)][:1]
    if not statements:
        raise QueryError("No table has its columns.")
    return all(_plans(sql, workspace.catalog(None)) for sql in statements)


def _definition(definition: Definition, workspace: Workspace) -> bool:
    sql = definition_statement(definition, workspace.schema(None), workspace.today)
    return bool(sql and _plans(sql, workspace.catalog(None)))


def _trusted(query: TrustedQuery, workspace: Workspace) -> bool:
    saved, catalog = read_saved(query.path), workspace.catalog(None)
    if None in saved.defaults.values():
        return False
    values, dialect = values_for(saved, {}), catalog.database.schema.dialect
    # A step that uses another's result has nothing to be tried with.
    steps = [
        step
        for step in saved.steps
        if step.sql and step.database in ("", catalog.database.name)
        if not cells_named(step.sql, dialect)
    ]
    return bool(steps) and all(
        _plans(workspace.fill(own.sql, None, values).sql, catalog) for own in steps
    )


def _metric(name: str, workspace: Workspace) -> bool:
    from nlsql.knowledge.dbt.compiler import MetricQuery
    from nlsql.knowledge.dbt.transpiling import NotTranspiledError
    from nlsql.tools.query_metrics import metric_sql

    try:
        # Some metrics cannot be asked for without a time.
        sql, _ = metric_sql(workspace, MetricQuery([name], ["metric_time"]))
    except NotTranspiledError:
        return False
    return _plans(sql, workspace.catalog(None))


def _plans(sql: str, catalog: Catalog) -> bool:
    """Have the guard and the engine accept a query, or raise what they say."""
    schema = catalog.database.schema
    names = [own.alias_or_name for own in getattr(parse(sql, schema.dialect)[1], "selects", ())]
    inner = without_terminator(sql, schema.dialect)
    is_wrappable = len(set(names)) == len(names)
    catalog.database.query(
        f"SELECT 1 FROM ({inner}) t WHERE 1 = 0" if is_wrappable else f"{inner} LIMIT 0"
    )
    return True
