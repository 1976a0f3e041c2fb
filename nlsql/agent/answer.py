"""Putting an answer together: its wording, the rows it rests on, and what to beware of."""

from dataclasses import replace

from nlsql.agent.state import Run
from nlsql.core.results import Result, Rows
from nlsql.errors import DeclinedError, LimitError
from nlsql.events import Answer, Caveat, Status, caveats_of, resting_on
from nlsql.grounding import Grounded

_EARLIER = "No new query was run: these figures are from an earlier question."
_WITHHELD = "The model's wording is withheld, because the data does not support a figure in it."


def answer_from(run: Run, grounded: Grounded) -> Answer:
    if grounded.problems:
        answer = rows_alone(run, Status.UNVERIFIED)
        return replace(answer, warnings=(Caveat("unverified", _WITHHELD), *answer.warnings))
    if grounded.cells:
        answer = replace(resting_on(grounded.cells, grounded.text), unfilled=grounded.unfilled)
        if run.workspace.results.new():
            return answer
        return answer.with_warnings(Caveat("earlier", _EARLIER))
    answer = rows_alone(run) if run.workspace.results.queries() else _without_data(run)
    return replace(answer, text=grounded.text, unfilled=grounded.unfilled)


def rows_alone(run: Run, status: Status = Status.ANSWERED, of: Result | None = None) -> Answer:
    """What a query found, by default the last, with no wording."""
    last = [of] if of else run.workspace.results.queries()[-1:]
    rows = last[0].rows if last else Rows()
    warnings = caveats_of(last)
    if last and last[0].query and not last[0].query.reads_data:
        warnings += (Caveat("no_data", "The query reads no table: the model wrote these rows."),)
    elif last and (typed := last[0].typed_columns()):
        message = f"The model wrote the numbers under {', '.join(typed)}. They are not data."
        warnings += (Caveat("no_data", message),)
    return Answer(status, rows=rows, basis=tuple(last), warnings=warnings)


def stopped(answer: Answer, reason: str) -> Answer:
    warnings = (Caveat("limit", reason), *answer.warnings)
    return replace(answer, status=Status.PARTIAL, warnings=warnings)


def _without_data(run: Run) -> Answer:
    if isinstance(run.last_failure, LimitError):
        return Answer(Status.PARTIAL, warnings=(Caveat("limit", str(run.last_failure)),))
    if isinstance(run.last_failure, DeclinedError):
        return Answer(Status.CANCELLED)
    what = "succeeded" if run.last_failure else "was run"
    caveat = Caveat("no_data", f"No query {what}, so this answer does not rest on the data.")
    gave_up = "withdrawn" in run.said
    return Answer(Status.PARTIAL if gave_up else Status.ANSWERED, warnings=(caveat,))
