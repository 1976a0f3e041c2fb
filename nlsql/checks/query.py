"""Running a query with its checks, for the model and for the user alike."""

from dataclasses import replace

from nlsql.catalog.catalog import Catalog
from nlsql.checks.mistakes import find_mistakes
from nlsql.core.budget import Budget
from nlsql.core.queries import Query
from nlsql.core.results import Result, Rows
from nlsql.database.database import Database
from nlsql.sql.literals import find_filters
from nlsql.sql.origins import reads_data, trace_columns
from nlsql.sql.scope import resolve


def execute_query(
    sql: str, catalog: Catalog, budget: Budget | None = None, *, is_screened: bool = True
) -> Rows:
    """Return the query's first rows, with a caveat for each mistake that the checks find."""
    rows = catalog.database.query(sql, budget, is_screened=is_screened)
    return replace(rows, caveats=rows.caveats + find_mistakes(sql, rows, catalog))


def traced_result(result_id: str, database: Database, sql: str, rows: Rows) -> Result:
    """Return the rows as a result that an answer can cite."""
    resolution = resolve(sql, database.schema)
    filters = find_filters(resolution.query.statement)
    query = Query(database.name, sql, filters, reads_data(resolution))
    return Result(result_id, rows, trace_columns(resolution, rows.columns), query)
