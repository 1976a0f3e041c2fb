from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from nlsql.catalog.catalog import Catalog
from nlsql.checks.query import execute_query, traced_result
from nlsql.core.lookup import find_table, nearest_columns, nearest_tables
from nlsql.core.results import UNCHECKED, Caveat, Reference, Result, Verdict
from nlsql.core.schema import Schema
from nlsql.database.secrets.errors import withheld_message
from nlsql.errors import QueryError, RefusedError, UnknownNameError
from nlsql.language.numbers import numbers_in
from nlsql.prompts import note
from nlsql.sql.parse import parse
from nlsql.sql.placeholders import Filled
from nlsql.sql.qualified import table_names
from nlsql.sql.utility import is_utility
from nlsql.tools.tool import tool
from nlsql.tools.workspace import Workspace

Title = Annotated[str | None, "A heading for the rows, with no claim or figure"]


@tool
def run_sql(
    workspace: Workspace, sql: str, database: str | None = None, title: Title = None
) -> Result:
    """Run one SELECT.

    If its rows are the whole answer, give a title, which ends the run.
    """
    # The loop reads `title`, once it has seen that the query gave rows.
    return run_filled(workspace, workspace.fill(sql, database), database)


def run_filled(workspace: Workspace, filled: Filled, database: str | None) -> Result:
    return workspace.results.add(_judged(workspace, filled, database, workspace.question))


def run_teams_own(
    workspace: Workspace,
    filled: Filled,
    database: str,
    sources: Sequence[Reference],
    own_text: str,
    *caveats: Caveat,
) -> Result:
    """Run SQL that comes from `sources`. The constants in `own_text` are not the model's."""
    result = _judged(workspace, filled, database, None, caveats)
    given = frozenset(number.copy_abs() for number in numbers_in(own_text))
    origins = tuple(replace(own, assumed=own.assumed - given) for own in result.origins)
    verdicts = (*map(Verdict, sources), *result.verdicts)
    return workspace.results.add(replace(result, origins=origins, verdicts=verdicts))


def _judged(
    workspace: Workspace,
    filled: Filled,
    database: str | None,
    question: str | None,
    caveats: Sequence[Caveat] = (),
) -> Result:
    knowledge = workspace.knowledge
    with workspace.catalog_for(filled.sql, database) as catalog:
        result = _run(workspace, filled, catalog)
        if question is None:
            # The team's own SQL has the benefit of the doubt.
            found = (own for own in result.rows.caveats if own.kind != UNCHECKED)
            result = replace(result, rows=replace(result.rows, caveats=(*found, *caveats)))
        if not (knowledge.rules or knowledge.definitions) or is_utility(filled.sql):
            return result
        from nlsql.checks.definitions import judged

        new = {own.id for own in workspace.results.new()}
        last = [own for own in workspace.results if own.query and own.id not in new][-1:]
        earlier = {verdict.reference.name for own in last for verdict in own.verdicts}
        return judged(result, catalog, knowledge, question, earlier, workspace.today)


def _run(workspace: Workspace, filled: Filled, catalog: Catalog) -> Result:
    try:
        rows = execute_query(filled.sql, catalog, workspace.budget)
    except RefusedError as error:
        if filled.masked:
            error.withheld = "The query was refused. The cause may quote a hidden cell."
        raise
    except QueryError as error:
        if filled.masked:
            error.withheld = withheld_message(error, filled.written)
        if not isinstance(error, UnknownNameError):
            raise
        # If the message is withheld, the name may be a value, and so may what it resembles.
        is_in_sql = error.name.rpartition(".")[2].casefold() in filled.written.casefold()
        hint = _suggest(error, filled.sql, catalog.database.schema) if is_in_sql else ""
        if is_in_sql and error.kind == "table" and len(workspace.catalogs) > 1:
            hint += f" {note('other_databases', combined=workspace.combined)}"
        helpful = QueryError(f"{error}\n{hint}".strip())
        helpful.withheld = error.withheld and f"{error.withheld}\n{hint}".strip()
        raise helpful from None
    return traced_result(workspace.results.next_id, catalog.database, filled, rows)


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
