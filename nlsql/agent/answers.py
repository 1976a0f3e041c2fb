"""Putting an answer together: its wording, the rows it rests on, and what to beware of."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from nlsql.agent.grounding import Grounded
from nlsql.agent.run import Run
from nlsql.errors import DeclinedError, LimitError
from nlsql.events import Answer, Caveat, Status, loss_warnings
from nlsql.results import Cell, Result, Rows, cell_text

_WITHHELD = "The model's wording is withheld, because the data does not support a figure in it."


def answer_from(run: Run, grounded: Grounded) -> Answer:
    if grounded.problems:
        answer = rows_alone(run, Status.UNVERIFIED)
        return replace(answer, warnings=(Caveat("unverified", _WITHHELD), *answer.warnings))
    used = list({cell.result.id: cell.result for cell in grounded.cells}.values())
    if not used:
        answer = rows_alone(run) if run.workspace.results.queries() else _without_data(run)
        return replace(answer, text=grounded.text)
    is_one_query = len(used) == 1 and used[0].query
    queries = {query.id: query for result in used for query in result.queries()}
    return Answer(
        Status.ANSWERED,
        grounded.text,
        rows=used[0].rows if is_one_query else _one_row(grounded.cells),
        basis=tuple(result for result in run.workspace.results if result.id in queries),
        warnings=_assumptions(used) + loss_warnings(queries.values()),
    )


def rows_alone(run: Run, status: Status = Status.ANSWERED) -> Answer:
    """What the last query found, with no wording."""
    last = run.workspace.results.queries()[-1:]
    rows = last[0].rows if last else Rows()
    warnings = _assumptions(last) + loss_warnings(last)
    if last and last[0].query and not last[0].query.reads_data:
        warnings += (Caveat("no_data", "The query reads no table: the model wrote these rows."),)
    elif last and (typed := last[0].typed_columns()):
        message = f"The model wrote the numbers under {', '.join(typed)}. They are not data."
        warnings += (Caveat("no_data", message),)
    return Answer(status, rows=rows, basis=tuple(last), warnings=warnings)


def _without_data(run: Run) -> Answer:
    if isinstance(run.last_failure, LimitError):
        return Answer(Status.PARTIAL, warnings=(Caveat("limit", str(run.last_failure)),))
    if isinstance(run.last_failure, DeclinedError):
        return Answer(Status.CANCELLED)
    what = "succeeded" if run.last_failure else "was run"
    caveat = Caveat("no_data", f"No query {what}, so this answer does not rest on the data.")
    gave_up = "withdrawn" in run.said
    return Answer(Status.PARTIAL if gave_up else Status.ANSWERED, warnings=(caveat,))


def _one_row(cells: Sequence[Cell]) -> Rows:
    distinct = list({(cell.result.id, cell.row, cell.column): cell for cell in cells}.values())
    uses = Counter(cell.name for cell in distinct)
    names = tuple(cell.name if uses[cell.name] == 1 else _full_name(cell) for cell in distinct)
    return Rows(names, (tuple(cell.value for cell in distinct),))


def _full_name(cell: Cell) -> str:
    row = f"[{cell.row + 1}]" if len(cell.result.rows.values) > 1 else ""
    return f"{cell.result.id}{row}.{cell.name}"


def _assumptions(results: Iterable[Result]) -> tuple[Caveat, ...]:
    constants = {value for result in results for each in result.origins for value in each.assumed}
    return tuple(
        Caveat("assumption", f"This assumes {cell_text(value)}, which is not from the data.")
        for value in sorted(constants)
    )
