import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from nlsql.core.results import Reference, Result, cell_text
from nlsql.errors import ArgumentError, UsageError
from nlsql.events import Observation
from nlsql.language.periods import fill_dates, respell_dates
from nlsql.prompts import note
from nlsql.sql.placeholders import fill_only_dates, masked_text, with_parameters
from nlsql.tools.calculate import calculate
from nlsql.tools.format_number import format_number
from nlsql.tools.observation import describe_result
from nlsql.tools.run_sql import Title, run_teams_own
from nlsql.tools.tool import tool_if
from nlsql.tools.workspace import Workspace

if TYPE_CHECKING:
    from nlsql.knowledge.saved import Step

_ID = re.compile(r"\br\d+\b")
_STRING_OR_ID = re.compile(rf"'[^']*'|{_ID.pattern}")
_CELL = re.compile(r"(?<=\{\{)\s*r\d+\b")


@tool_if(lambda workspace: bool(workspace.knowledge.queries))
def run_saved(
    workspace: Workspace, name: str, parameters: dict[str, Any] | None = None, title: Title = None
) -> Observation:
    """Run one of the user's trusted queries.

    A title ends the run.
    """
    from nlsql.knowledge.saved import read_saved, values_for

    queries = {own.name: own for own in workspace.knowledge.queries}
    if name not in queries:
        raise ArgumentError(f"There is no trusted query {name}. There are: {', '.join(queries)}.")
    try:
        saved = read_saved(queries[name].path)
        values = values_for(saved, parameters or {})
    except UsageError as error:
        raise ArgumentError(str(error)) from None
    reference = Reference(
        "trusted query", name, tuple((key, _shown(own, workspace)) for key, own in values.items())
    )
    database = queries[name].database
    ids: dict[str, str] = {}
    results: list[Result] = []
    for step in saved.steps:
        results.append(_run(step, saved.version, values, reference, database, ids, workspace))
        ids[step.id] = results[-1].id
        workspace.results.mark_shown(results[-1])
    lines = [describe_result(result, is_private=workspace.is_private) for result in results]
    if saved.show:
        lines.append(note("saved_cells", cells=_renumbered(", ".join(saved.show), _ID, ids)))
    return Observation("\n".join(lines), results[-1])


def _run(
    step: "Step",
    version: int,
    values: Mapping[str, str],
    reference: Reference,
    database: str | None,
    ids: Mapping[str, str],
    workspace: Workspace,
) -> Result:
    """`ids` are those that the earlier steps got in this run."""
    if step.tool != "run_sql":
        tool = calculate if step.tool == calculate.name else format_number
        given = tool.validate(step.model_extra or {}).items()
        arguments = {
            key: _renumbered(own, _ID, ids) if isinstance(own, str) else own for key, own in given
        }
        result = tool.function(workspace, **arguments)
        assert isinstance(result, Result)
        return result
    database = step.database or database or workspace.database_with(step.sql)
    written = step.sql if version == 1 else _renumbered(step.sql, _CELL, ids)
    if database == workspace.combined:
        written = _renumbered(written, _STRING_OR_ID, ids)
    if version == 1:
        filled = replace(fill_only_dates(written, workspace.today), written=written)
    else:
        sql = with_parameters(written, workspace.schema(database).dialect, values)
        filled = workspace.fill(sql, database)
    result = run_teams_own(workspace, filled, database, [reference], written)
    step.check_rows(result.rows)
    return result


def _shown(value: str, workspace: Workspace) -> str:
    """Put in what a placeholder stands for, unless that is a hidden cell."""
    if cell := re.fullmatch(r"\{\{\s*(r\d+\b.*?)\s*\}\}", value):
        found = workspace.results.cell(cell[1])
        return masked_text(found) or cell_text(found.value)
    return fill_dates(respell_dates(value), workspace.today)


def _renumbered(text: str, pattern: re.Pattern[str], ids: Mapping[str, str]) -> str:
    return pattern.sub(lambda match: ids.get(match[0].strip(), match[0]), text)
