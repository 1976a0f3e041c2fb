"""Running a saved question. It prints labels and values: the old wording may no longer be true."""

import re
from datetime import date

from nlsql.core.results import Cell, Result, cell_text, count_rows
from nlsql.errors import ActionError, ArgumentError, DatabaseError, QueryError, UsageError
from nlsql.events import Answer, Status, caveats_of, failure, resting_on
from nlsql.language.numbers import as_decimal, format_number
from nlsql.language.periods import fill_dates, respell_dates
from nlsql.sql.parse import without_fence
from nlsql.sql.placeholders import Filled
from nlsql.store.saved.dates import describe_period
from nlsql.store.saved.file import SavedQuestion, Step
from nlsql.tools import TOOLS
from nlsql.tools.run_sql import run_filled
from nlsql.tools.workspace import Workspace


def rerun(saved: SavedQuestion, workspace: Workspace, today: date) -> Answer:
    try:
        results = [_run(step, saved.version, workspace) for step in saved.steps]
        cells = [workspace.results.cell(reference) for reference in saved.show]
    except (ActionError, DatabaseError) as error:
        return failure(error)
    lines = [f"{_label(cell)}: {_value(cell, workspace.locale)}" for cell in cells]
    queries = [str((step.model_extra or {}).get("sql", "")) for step in saved.steps]
    if saved.version > 1:
        queries = list(map(respell_dates, queries))
    lines += dict.fromkeys(filter(None, (describe_period(sql, today) for sql in queries)))
    if cells:
        return resting_on(cells, "\n".join(lines))
    last = results[-1]
    basis = tuple(last.queries())
    return Answer(
        Status.ANSWERED, "\n".join(lines) or None, None, last.rows, basis, caveats_of([last])
    )


def _run(step: Step, version: int, workspace: Workspace) -> Result:
    tool = next(tool for tool in TOOLS if tool.name == step.tool)
    try:
        arguments = tool.validate(step.model_extra or {})
        if "sql" in arguments and version == 1:
            sql = without_fence(fill_dates(arguments["sql"], workspace.today))
            filled = Filled(sql, sql)
        elif "sql" in arguments:
            filled = workspace.fill(arguments["sql"], arguments.get("database"))
    except (ArgumentError, ValueError, OverflowError) as error:
        raise UsageError(f"Step {step.id} of the saved question is wrong: {error}") from None
    workspace.results.count_from(step.id)
    result = (
        run_filled(workspace, filled, arguments.get("database"))
        if "sql" in arguments
        else tool.function(workspace, **arguments)
    )
    assert isinstance(result, Result)
    if step.rows is not None and result.rows.count != step.rows:
        raise QueryError(
            f"{step.id} now has {count_rows(result.rows)} instead of {step.rows}, "
            "so its rows no longer mean what they did. Ask the question again."
        )
    return result


def _label(cell: Cell) -> str:
    result = cell.result
    if result.query is None:
        formula = str(result.arguments.get("expression") or result.arguments["value"])
        is_one_cell = len(result.operands) == 1 and re.fullmatch(r"\{?r\d+[\w.\[\]]*\}?", formula)
        return _label(result.operands[0]) if is_one_cell else formula
    row = result.rows.values[cell.row] if result.rows.count != 1 else ()
    names = [value for value in row if isinstance(value, str) and value is not cell.value]
    return f"{cell.name} ({', '.join(names)})" if names else cell.name


def _value(cell: Cell, locale: str) -> str:
    number = as_decimal(cell.value)
    if cell.result.display or number is None or isinstance(cell.value, int):
        return cell.result.display or cell_text(cell.value)
    return format_number(number, locale)
