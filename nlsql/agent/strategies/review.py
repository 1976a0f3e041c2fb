"""--check: a second role judges whether the rows answer the question, with one correction."""

from nlsql.agent.actions import describe_result
from nlsql.agent.prompt import note
from nlsql.agent.state import Run, Solver
from nlsql.agent.strategies.child import as_child, child_of, consult
from nlsql.errors import BudgetError, ModelError
from nlsql.events import Answer, Caveat, Notice, Rejected, Reporting, Status
from nlsql.model.reply import without_digits

_MAX_PROBLEM_CHARACTERS = 400


def judge(solver: Solver, run: Run) -> Reporting[Answer]:
    answer, history = yield from as_child(run, solver, child_of(run, run.question, run.history))
    try:
        if not (problem := (yield from _problem_with(answer, run))):
            return answer
        yield Rejected("doubtful", f"The checker: {problem}")
        if run.drafts_sql:
            again = child_of(run, run.question, run.history, variant=run.variant + 1)
        else:
            again = child_of(run, note("correct", problem=problem, question=run.question), history)
        corrected, _ = yield from as_child(run, solver, again)
        if corrected.status is Status.CANCELLED:
            return corrected
        if corrected.status is Status.ANSWERED and corrected.basis:
            answer = corrected
            if not (problem := (yield from _problem_with(answer, run))):
                return answer
        said = f"The checker doubts this answer: {without_digits(problem)}"
    except (BudgetError, ModelError) as error:
        said = f"The answer could not be checked. {error}"
    return answer.with_warnings(Caveat("check", said))


def _problem_with(answer: Answer, run: Run) -> Reporting[str | None]:
    if answer.status is not Status.ANSWERED:
        return None
    work = (
        f"SQL: {each.query.sql}\n{describe_result(each, run)}"
        for each in answer.basis
        if each.query
    )
    verdict = yield from consult(
        run, "judge", work="\n".join(work), answer=answer.redacted_text or ""
    )
    if not isinstance(verdict.get("ok"), bool):
        raise ModelError("The checker gave no verdict.")
    if verdict["ok"]:
        yield Notice("The checker accepts the answer.")
        return None
    return str(verdict.get("problem") or "It gave no reason.")[:_MAX_PROBLEM_CHARACTERS]
