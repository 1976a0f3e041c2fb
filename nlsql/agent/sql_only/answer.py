"""The answer in words, for a model that gives none."""

from dataclasses import replace

from nlsql.agent.actions import carry_out
from nlsql.agent.answer import rows_alone
from nlsql.agent.state import Run
from nlsql.core.results import Result, count_rows
from nlsql.events import Answer, Observation, Reporting, resting_on
from nlsql.grounding.citations import fill_citations
from nlsql.language.periods import Period
from nlsql.model.messages import Call

_MAX_NAMED_CELLS = 6


def worded(run: Run, result: Result) -> Answer:
    rows, answer = result.rows, rows_alone(run, of=result)
    if rows.count != 1 or len(rows.columns) > _MAX_NAMED_CELLS:
        return replace(answer, text=f"The query gives {count_rows(rows)}.")
    named = ", ".join(f"{name}: {{{result.id}.{name}}}" for name in rows.redacted_columns)
    return _filled(run, f"{{{result.id}}}" if len(rows.columns) == 1 else named) or answer


def change_between(run: Run, result: Result, earlier: Period, later: Period) -> Reporting[Answer]:
    """`result` has a column for each."""
    name, latest = result.id, result
    for tool, argument in (("calculate", "expression"), ("format_number", "value")):
        value = f"{name}.later / {name}.earlier - 1" if latest is result else latest.id
        style = {} if latest is result else {"style": "percent"}
        outcome, _ = yield from carry_out(run, Call("", tool, {argument: value, **style}))
        if not (isinstance(outcome, Observation) and outcome.result):
            return worded(run, result)
        latest = outcome.result
    amounts = f"{{{name}.earlier}} in {earlier.name} to {{{name}.later}} in {later.name}"
    answer = _filled(run, f"The change is {{{latest.id}}}, from {amounts}.")
    return answer or worded(run, result)


def _filled(run: Run, draft: str) -> Answer | None:
    filled = fill_citations(draft, run.workspace.results, run.workspace.locale)
    if filled.problems or len(filled.cells) != draft.count("{"):
        return None
    return replace(
        resting_on(filled.cells, filled.text), unfilled=draft if filled.has_hidden else None
    )
