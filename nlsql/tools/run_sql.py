from typing import Annotated

from nlsql.checks.query import execute_query, traced_result
from nlsql.core.lookup import find_table, nearest_columns, nearest_tables
from nlsql.core.results import Result
from nlsql.core.schema import Schema
from nlsql.errors import QueryError, UnknownNameError
from nlsql.sql.parse import parse, without_fence
from nlsql.sql.qualified import table_names
from nlsql.tools.tool import tool
from nlsql.tools.workspace import Workspace


@tool
def run_sql(
    workspace: Workspace,
    sql: str,
    database: str | None = None,
    title: Annotated[str | None, "A heading for the rows, with no claim or figure"] = None,
) -> Result:
    """Run one SELECT. If its rows are the whole answer, give a title, which ends the run."""
    # The loop reads `title`, once it has seen that the query gave rows.
    catalog = workspace.catalog(database)
    chosen, sql = catalog.database, without_fence(sql)
    try:
        rows = execute_query(sql, catalog, workspace.budget)
    except UnknownNameError as error:
        # If the message is withheld, the name may be a value, and so may what it resembles.
        is_in_sql = error.name.rpartition(".")[2].casefold() in sql.casefold()
        hint = _suggest(error, sql, chosen.schema) if is_in_sql else ""
        helpful = QueryError(f"{error}\n{hint}".strip())
        helpful.withheld = error.withheld and f"{error.withheld}\n{hint}".strip()
        raise helpful from None
    return workspace.results.add(traced_result(workspace.results.next_id, chosen, sql, rows))


def _suggest(error: UnknownNameError, sql: str, schema: Schema) -> str:
    if error.kind == "table":
        names = nearest_tables(schema.tables, error.name)
        return f"Nearest tables: {', '.join(names)}." if names else ""
    _, statement = parse(sql, schema.dialect)
    used = [table for name in table_names(statement) if (table := find_table(schema.tables, name))]
    others = [table for table in schema.tables if table not in used]
    groups = {
        "Nearest columns": nearest_columns(used, error.name),
        "In other tables": nearest_columns(others, error.name)[:3],
    }
    return " ".join(f"{label}: {', '.join(names)}." for label, names in groups.items() if names)
