import re
from dataclasses import replace
from typing import Annotated

from nlsql.catalog.lookup import find_table, nearest_columns, nearest_tables
from nlsql.checks.filters import find_filters
from nlsql.checks.lineage import reads_data, trace_columns
from nlsql.checks.mistakes import find_mistakes
from nlsql.checks.names import table_names
from nlsql.database.connection import Database
from nlsql.database.guard.parsing import parse
from nlsql.database.schema import Schema
from nlsql.errors import QueryError, UnknownNameError
from nlsql.results import Query, Result, Rows
from nlsql.tools.tool import Workspace, tool

_FENCED = re.compile(r"```(?:[a-z]*[ \t]*\r?\n|sql\s)?(.*?)```", re.DOTALL | re.IGNORECASE)


@tool
def run_sql(
    workspace: Workspace,
    sql: str,
    database: str | None = None,
    answer: Annotated[str | None, "The final answer, citing this query's cells"] = None,
) -> Result:
    """Run one SELECT. If it is all you need, also give answer, which ends the run."""
    # The loop reads `answer`, once it has seen that the query bears it out.
    catalog = workspace.catalog(database)
    chosen, sql = catalog.database, without_fence(sql)
    try:
        rows = chosen.query(sql, workspace.budget)
    except UnknownNameError as error:
        # If the message is withheld, the name may be a value, and so may what it resembles.
        is_in_sql = error.name.rpartition(".")[2].casefold() in sql.casefold()
        hint = _suggest(error, sql, chosen.schema) if is_in_sql else ""
        helpful = QueryError(f"{error}\n{hint}".strip())
        helpful.withheld = error.withheld and f"{error.withheld}\n{hint}".strip()
        raise helpful from None
    rows = replace(rows, caveats=rows.caveats + find_mistakes(sql, rows, catalog))
    return workspace.results.add(traced_result(workspace.results.next_id, chosen, sql, rows))


def traced_result(result_id: str, database: Database, sql: str, rows: Rows) -> Result:
    _, statement = parse(sql, database.schema.dialect)
    query = Query(database.name, sql, find_filters(statement), reads_data(statement))
    return Result(result_id, rows, trace_columns(statement, rows.columns), query)


def without_fence(sql: str) -> str:
    fenced = _FENCED.fullmatch(sql.strip())
    return (fenced[1] if fenced else sql).strip()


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
