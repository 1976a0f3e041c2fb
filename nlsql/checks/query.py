"""Running a query with its checks, for the model and for the user alike."""

import re
from collections.abc import Collection
from dataclasses import replace

from sqlglot import exp

from nlsql.catalog.catalog import Catalog
from nlsql.checks.mistakes import CHECKS, find_mistakes
from nlsql.core.budget import Budget
from nlsql.core.origin import Origin
from nlsql.core.queries import Query
from nlsql.core.results import Caveat, Cell, Result, Rows, cell_text
from nlsql.core.schema import Schema
from nlsql.database.combined import as_combined
from nlsql.database.database import Database
from nlsql.privacy.kinds import HIDDEN, Kind
from nlsql.sql.literals import find_filters, names_a_secret, without_values
from nlsql.sql.origins import reads_data, trace_columns
from nlsql.sql.placeholders import Filled, masked_text
from nlsql.sql.scope import resolve
from nlsql.sql.utility import is_utility

_MAY_QUOTE_A_VALUE = re.compile(r"""[\d'"]""")


def execute_query(
    sql: str, catalog: Catalog, budget: Budget | None = None, *, is_screened: bool = True
) -> Rows:
    """Return the query's first rows, with a caveat for each mistake that the checks find."""
    rows = catalog.database.query(sql, budget, is_screened=is_screened)
    has_run = catalog.database.limits.runs_queries
    found = find_mistakes(sql, rows if has_run else None, catalog)
    return replace(rows, caveats=rows.caveats + found, truncated=rows.truncated or not has_run)


def traced_result(result_id: str, database: Database, sql: str | Filled, rows: Rows) -> Result:
    """Return the rows as a result that an answer can cite."""
    filled = sql if isinstance(sql, Filled) else Filled(sql, sql)
    if is_utility(filled.sql):
        query = Query(database.name, filled.sql, masked=filled.masked)
        hidden = frozenset(range(len(rows.columns))) if filled.masked else rows.hidden
        origins = (Origin(True),) * len(rows.columns)
        return Result(result_id, replace(rows, hidden=hidden), origins, query)
    resolution = resolve(filled.sql, database.schema)
    tables = combined.tables_read if (combined := as_combined(database)) else ()
    statement = resolution.query.statement
    query = Query(
        database.name,
        filled.sql,
        find_filters(statement),
        reads_data(resolution, tables)
        or any(origin.from_data for origin in filled.origins.values()),
        None if filled.written == filled.sql else filled.written,
        filled.masked,
        database.schema.dialect,
    )
    if filled.cells:
        rows = replace(rows, aliases=_names_without_cells(rows, filled, database.schema))
    if filled.masked:
        rows = _without_hidden_cells(rows, filled, statement)
    origins = trace_columns(resolution, rows.columns, filled.origins, tables)
    return Result(result_id, rows, origins, query, operands=filled.operands, tables=tables)


def typed_result(result_id: str, database: Database, sql: str, rows: Rows) -> Result:
    """The same for the user's own SQL, whose constants may be a secret column's values."""
    result = traced_result(result_id, database, sql, rows)
    if not (result.query and names_a_secret(sql, database.schema)):
        return result
    masked = without_values(sql, database.schema, "")
    return replace(result, query=replace(result.query, masked=masked))


def _names_without_cells(rows: Rows, filled: Filled, schema: Schema) -> tuple[str, ...]:
    """Engines name a column after its expression, whose cells may be hidden, and can change."""
    stored = {column.name for table in schema.tables for column in table.columns}
    values = {cell_text(cell.value) for cell in filled.operands}
    return tuple(
        name
        if name not in values and (name in stored or name.casefold() in filled.written.casefold())
        else f"column_{number}"
        for number, name in enumerate(rows.redacted_columns, 1)
    )


def _without_hidden_cells(rows: Rows, filled: Filled, statement: exp.Expr) -> Rows:
    """Mask what may repeat a hidden cell. To the worker, it was a constant like any other."""
    hidden = {
        cell: place for place, own in filled.cells.items() for cell in own if masked_text(cell)
    }
    if any(_is_secret(cell) or not _is_tested(place, statement) for cell, place in hidden.items()):
        columns = set(range(len(rows.columns)))
    else:
        columns = _columns_with({cell_text(cell.value).casefold() for cell in hidden}, rows)
    caveats = tuple(dict.fromkeys(map(_without_quotes, rows.caveats)))
    return replace(rows, hidden=rows.hidden | columns, caveats=caveats)


def _is_secret(cell: Cell) -> bool:
    """Whether even a test of it is withheld, since the rows that pass can spell it out."""
    markers = (HIDDEN, *(kind.marker for kind in Kind if kind.is_secret))
    text = masked_text(cell) or ""
    return cell.column in cell.result.rows.hidden or any(marker in text for marker in markers)


def _is_tested(place: range, statement: exp.Expr) -> bool:
    """Whether the literal at that place gives the query nothing but true or false."""
    found = [
        isinstance(literal.find_ancestor(exp.Predicate, exp.Query), exp.Predicate)
        for literal in statement.find_all(exp.Literal)
        if literal.meta.get("start", -1) in place
    ]
    return bool(found) and all(found)


def _columns_with(texts: Collection[str], rows: Rows) -> set[int]:
    return {
        column
        for at, row in enumerate(rows.values)
        for column, value in enumerate(row)
        if any(text in str(value).casefold() for text in texts) and not rows.is_hidden(at, column)
    }


def _without_quotes(caveat: Caveat) -> Caveat:
    if caveat.kind in CHECKS and _MAY_QUOTE_A_VALUE.search(caveat.message):
        return replace(caveat, message=str(CHECKS[caveat.kind].__doc__))
    return caveat
