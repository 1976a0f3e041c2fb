"""Testing each rule, definition and trusted query against a database. No row is read."""

from collections.abc import Callable, Iterator
from functools import partial

from nlsql.catalog.catalog import Catalog
from nlsql.checks.definitions.statements import (
    definition_statement,
    is_about,
    names_one_table,
    rule_statement,
)
from nlsql.errors import ActionError, QueryError, UsageError
from nlsql.knowledge.entries import Definition, Rule, TrustedQuery
from nlsql.knowledge.saved import read_saved, values_for
from nlsql.sql.parse import parse, without_terminator
from nlsql.sql.placeholders import cells_named
from nlsql.sql.scope import tables_if_it_fits
from nlsql.tools.query_metrics import compiled_metrics
from nlsql.tools.workspace import Workspace

Outcome = bool | str
"""Whether there was SQL to test, or what is wrong with it."""


def try_entries(workspace: Workspace) -> Iterator[tuple[str, Outcome]]:
    """Yield each entry's name and outcome, on the workspace's one database."""
    knowledge, catalog = workspace.knowledge, workspace.catalog(None)
    own = (None, catalog.database.name)
    tests: list[tuple[str, Callable[[Workspace], bool]]] = [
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
    for name, test in tests:
        try:
            yield name, test(workspace)
        except (ActionError, UsageError) as error:
            yield name, str(error).partition("\n")[0]


def _rule(rule: Rule, workspace: Workspace) -> bool:
    schema = workspace.schema(None)
    if not (tables := [table for table in schema.tables if is_about(rule, table)]):
        raise QueryError(f"There is no table {rule.table}.")
    if not rule.where:
        return False
    statements = [rule_statement(rule, table, schema, workspace.today) for table in tables]
    if not names_one_table(rule):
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
