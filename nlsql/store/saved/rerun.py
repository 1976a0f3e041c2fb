"""Running a saved question. It prints labels and values: the old wording may no longer be true."""

import re
from collections.abc import Mapping

from nlsql.core.results import Cell, Result, cell_text
from nlsql.errors import ActionError, ArgumentError, DatabaseError, UsageError
from nlsql.events import Answer, Citation, Status, as_lines, caveats_of, failure, resting_on
from nlsql.knowledge.saved import SavedQuestion, Step
from nlsql.language.numbers import as_decimal, format_number
from nlsql.language.periods import fill_dates, respell_dates
from nlsql.sql.parse import parse
from nlsql.sql.placeholders import blanked, fill_only_dates, standardised
from nlsql.store.saved.dates import describe_period, describe_shifted_period
from nlsql.tools import TOOLS
from nlsql.tools.run_sql import run_filled
from nlsql.tools.workspace import Workspace, find_tool


def rerun(saved: SavedQuestion, workspace: Workspace, values: Mapping[str, str]) -> Answer:
    """`values` are those of its parameters."""
    try:
        results = [_run(step, saved.version, workspace, values) for step in saved.steps]
        cells = [workspace.results.cell(reference) for reference in saved.show]
    except (ActionError, DatabaseError) as error:
        return failure(error)
    figures = []
    for cell in cells:
        label = f"{_label(cell)}{_subjects(cell) * (saved.version > 1)}: "
        value = _value(cell, workspace.locale)
        figures.append((label + value, [Citation(len(label), value, (cell,))]))
    steps = zip(saved.steps, results, strict=True)
    periods = (_period(step, result, saved.version, workspace) for step, result in steps)
    lines = list(dict.fromkeys(filter(None, periods)))
    if values:
        listed = ", ".join(f"{name} = {value}" for name, value in values.items())
        lines.append(f"With {fill_dates(respell_dates(listed), workspace.today)}.")
    if cells:
        return as_lines([*figures, *((own, []) for own in lines)], resting_on(cells, ""))
    last = results[-1]
    basis = tuple(last.queries())
    return Answer(
        Status.ANSWERED, "\n".join(lines) or None, None, last.rows, basis, caveats_of([last])
    )


def _run(step: Step, version: int, workspace: Workspace, values: Mapping[str, str]) -> Result:
    tool = find_tool(step.tool, TOOLS)
    try:
        arguments = tool.validate(step.model_extra or {})
        if "sql" in arguments and version == 1:
            filled = fill_only_dates(arguments["sql"], workspace.today)
        elif "sql" in arguments:
            filled = workspace.fill(arguments["sql"], arguments.get("database"), values)
    except ArgumentError as error:
        raise UsageError(f"Step {step.id} of the saved question is wrong: {error}") from None
    workspace.results.count_from(step.id)
    result = (
        run_filled(workspace, filled, arguments.get("database"))
        if "sql" in arguments
        else tool.function(workspace, **arguments)
    )
    assert isinstance(result, Result)
    step.check_rows(result.rows)
    return result


def _period(step: Step, result: Result, version: int, workspace: Workspace) -> str | None:
    sql, today = step.sql, workspace.today
    if not result.query:
        return None
    if version == 1:
        return describe_period(sql, today)
    dialect = workspace.schema(result.query.database).dialect
    # With only the dates filled in, since a cell may be hidden.
    dated = fill_dates(standardised(result.query.written, dialect), today)
    _, statement = parse(blanked(dated, dialect), dialect)
    return describe_shifted_period(statement) or describe_period(respell_dates(sql), today)


def _subjects(cell: Cell) -> str:
    """Name the rows that a calculation picks by position, since they may be others by now."""
    operands = cell.result.operands
    if cell.result.query or "[" not in cell.expression:
        return ""
    if _is_one_cell(cell):
        return _subjects(operands[0])
    names = dict.fromkeys(name for own in operands for name in _row_names(own))
    return f" ({', '.join(names)})" if names else ""


def _row_names(cell: Cell) -> list[str]:
    row = cell.result.rows.values[cell.row] if cell.result.rows.count != 1 else ()
    return [value for value in row if isinstance(value, str) and value is not cell.value]


def _label(cell: Cell) -> str:
    result = cell.result
    if result.query is None:
        return _label(result.operands[0]) if _is_one_cell(cell) else cell.expression
    names = _row_names(cell)
    return f"{cell.name} ({', '.join(names)})" if names else cell.name


def _is_one_cell(cell: Cell) -> bool:
    is_a_name = re.fullmatch(r"\{?r\d+[\w.\[\]]*\}?", cell.expression)
    return len(cell.result.operands) == 1 and bool(is_a_name)


def _value(cell: Cell, locale: str) -> str:
    number = as_decimal(cell.value)
    if cell.result.display or number is None or isinstance(cell.value, int):
        return cell.result.display or cell_text(cell.value)
    return format_number(number, locale)
