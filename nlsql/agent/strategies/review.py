"""--check: a second role judges whether the rows answer the question, with one correction."""

from dataclasses import replace

from nlsql.agent.state import RunContext, Solver
from nlsql.agent.strategies.child import child_of, consult, run_child
from nlsql.errors import BudgetError, ModelError
from nlsql.events import Answer, Caveat, Notice, Rejected, Reporting, Status
from nlsql.model.reply import without_digits
from nlsql.prompts import note
from nlsql.tools.observation import describe_result

_MAX_PROBLEM_CHARACTERS = 400


def review(solver: Solver, run: RunContext, *, takes_feedback: bool) -> Reporting[Answer]:
    """A solver that cannot take feedback is given another try at the same question instead."""
    answer, history = yield from run_child(run, solver, child_of(run, run.question, run.history))
    try:
        if not (problem := (yield from _problem_with(answer, run))):
            return answer
        yield Rejected("doubtful", f"The checker: {problem}")
        if takes_feedback:
            again = child_of(run, note("correct", problem=problem, question=run.question), history)
        else:
            again = replace(child_of(run, run.question, run.history), variant=run.variant + 1)
        corrected, _ = yield from run_child(run, solver, again)
        if corrected.status is Status.CANCELLED:
            return corrected
        if corrected.status is Status.ANSWERED and corrected.basis:
            answer = corrected
            if not (problem := (yield from _problem_with(answer, run))):
                return answer
        warning = f"The checker doubts this answer: {without_digits(problem)}"
    except (BudgetError, ModelError) as error:
        warning = f"The answer could not be checked. {error}"
    return answer.with_warnings(Caveat("check", warning))


def _problem_with(answer: Answer, run: RunContext) -> Reporting[str | None]:
    if answer.status is not Status.ANSWERED:
        return None
    work = "\n".join(
        f"SQL: {result.query.written}\n"
        + describe_result(result, is_private=run.workspace.is_private)
        for result in answer.basis
        if result.query
    )
    verdict = yield from consult(run, "judge", work=work, answer=answer.redacted_text or "")
    if not isinstance(verdict.get("ok"), bool):
        raise ModelError("The checker gave no verdict.")
    if verdict["ok"]:
        yield Notice("The checker accepts the answer.")
        return None
    return str(verdict.get("problem") or "It gave no reason.")[:_MAX_PROBLEM_CHARACTERS]
