from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

from nlsql.catalog.notes import TableFinder
from nlsql.core.results import Caveat, Reference, Result
from nlsql.errors import ArgumentError
from nlsql.knowledge.dbt.transpiling import NotCompiledError
from nlsql.knowledge.entries import Metric, TableName
from nlsql.knowledge.knowledge import Knowledge
from nlsql.prompts import note
from nlsql.tools.run_sql import Title, run_teams_own
from nlsql.tools.tool import tool_if
from nlsql.tools.workspace import Workspace

if TYPE_CHECKING:
    from nlsql.knowledge.dbt.compiler import MetricQuery

_MAX_DEFINITIONS = 8


def compiled_metrics(knowledge: Knowledge) -> list[Metric]:
    """Those that MetricFlow can compile. The model gets the others as definitions."""
    found = [metric for metric in knowledge.metrics if metric.manifest]
    return found if found and find_spec("metricflow") else []


@tool_if(lambda workspace: bool(compiled_metrics(workspace.knowledge)))
def query_metrics(
    workspace: Workspace,
    metrics: list[str],
    by: Annotated[list[str] | None, "Dimensions, such as metric_time__month"] = None,
    where: Annotated[str | None, "A SQL condition on dimensions, such as metric_time__day"] = None,
    order: Annotated[list[str] | None, "Metrics or dimensions. -name is descending"] = None,
    limit: int | None = None,
    title: Title = None,
) -> Result:
    """Compute the user's metrics exactly as they are defined.

    A title ends the run.
    """
    from nlsql.knowledge.dbt.compiler import MetricQuery

    if not metrics or (limit is not None and limit < 1):
        raise ArgumentError("Give at least one metric, and a limit of 1 or more, if any.")
    names = [name.lower() for name in metrics]
    query = MetricQuery(names, by or (), where, [_sort_key(own) for own in order or ()], limit)
    try:
        sql, database = metric_sql(workspace, query)
    except NotCompiledError as error:
        raise NotCompiledError(f"{error} {_definitions(names, workspace.knowledge)}") from None
    references = [Reference("metric", name) for name in names]
    stale = (Caveat("stale", own) for own in workspace.knowledge.stale)
    return run_teams_own(
        workspace, workspace.fill(sql, database), database, references, sql, *stale
    )


def metric_sql(workspace: Workspace, query: "MetricQuery") -> tuple[str, str]:
    """Return the SQL, and the name of the first database that has its tables."""
    from nlsql.knowledge.dbt.compiler import compile_query

    known = compiled_metrics(workspace.knowledge)
    # MetricFlow names the nearest to a metric that it lacks.
    metric = next((own for own in known if own.name.lower() in query.metrics), known[0])
    assert metric.manifest
    errors = []
    for name, database in workspace.databases.items():
        if metric.definition.database in (None, name):
            finder = TableFinder(database.schema.tables, workspace.knowledge.notes)
            name_of = partial(_sql_name, finder, database.name)
            try:
                return compile_query(query, metric.manifest, database.schema.dialect, name_of), name
            except NotCompiledError as error:
                errors.append(error)
    raise errors[0]


def _sql_name(finder: TableFinder, database: str, name: TableName) -> str:
    if table := finder.find(name):
        return table.sql_name
    raise NotCompiledError(f"{database} has no table that is surely {name.schema}.{name.name}.")


def _sort_key(text: str) -> str:
    name, _, direction = text.strip().lower().partition(" ")
    return f"-{name}" if direction.strip() == "desc" else name


def _definitions(names: list[str], knowledge: Knowledge) -> str:
    found = knowledge.definitions_for(" ".join(names))[:_MAX_DEFINITIONS]
    return "\n".join([note("metrics_by_hand"), *(f"- {own}" for own in found)])
