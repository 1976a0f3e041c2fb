"""--plan: a question is split into smaller ones, whose answers are then put together."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel, ValidationError

from nlsql.agent.actions import describe_result
from nlsql.agent.answer import rows_alone, stopped
from nlsql.agent.loop import solve
from nlsql.agent.prompt import note
from nlsql.agent.state import Run, Solver
from nlsql.agent.strategies.child import as_child, child_of, consult
from nlsql.errors import BudgetError, ModelError
from nlsql.events import Answer, Caveat, Notice, Reporting, Status, Thought, resting_on
from nlsql.history import Exchange
from nlsql.model.messages import Call, CallOutput, Reply, UserMessage

_MAX_QUESTIONS = 6
# One for the query, one to mend it, and one to word what it found.
_STEPS_A_HYPOTHESIS = 3


class _Hypothesis(BaseModel):
    claim: str
    question: str


class _Plan(BaseModel):
    kind: str
    steps: list[str] = []
    hypotheses: list[_Hypothesis] = []


def follow_plan(solver: Solver, run: Run) -> Reporting[Answer]:
    try:
        plan = _Plan.model_validate((yield from consult(run, "plan", most=str(_MAX_QUESTIONS))))
    except BudgetError as error:
        return stopped(rows_alone(run), str(error))
    except (ModelError, ValidationError):
        yield Notice("The model made no plan, so the question is taken whole.")
        return (yield from solver(run))
    steps = [(each, 0) for each in plan.steps]
    steps += [(each.question, _STEPS_A_HYPOTHESIS) for each in plan.hypotheses]
    if plan.kind == "simple" or not (steps := steps[:_MAX_QUESTIONS]):
        yield Notice("The question needs no plan.")
        return (yield from solver(run))
    for each in plan.hypotheses:
        run.turns.append(UserMessage(f"Hypothesis: {each.claim}"))
        yield Thought(f"Hypothesis: {each.claim}")
    history, answers = run.history, []
    for number, (question, max_steps) in enumerate(steps, 1):
        yield Notice(f"Step {number} of {len(steps)}: {question}")
        child = child_of(run, question, history, max_steps=max_steps)
        answer, history = yield from as_child(run, solver, child)
        if answer.status is Status.CANCELLED:
            return answer
        answers.append(answer)
        _tell(run, history.exchanges[-1])
        if run.workspace.budget.is_spent:
            break
    return (yield from _compose(run, answers))


def _tell(run: Run, step: Exchange) -> None:
    run.turns.append(UserMessage(f"Step: {step.question}"))
    for result in step.results:
        call = Call(f"call_{result.id}", *result.action)
        run.turns += [Reply("", (call,)), CallOutput(call, describe_result(result, run))]
        run.workspace.results.mark_shown(result)
    run.turns.append(Reply(step.answer or note("rows_alone")))


def _compose(run: Run, answers: Sequence[Answer]) -> Reporting[Answer]:
    if run.drafts_sql:
        # It cannot word an answer, so those of the steps stand in a row.
        cells = [cell for each in answers for cell in each.cited]
        text = "\n".join(
            f"Step {at}: {each.text}" for at, each in enumerate(answers, 1) if each.text
        )
        has_hidden = any(each.unfilled for each in answers)
        answer = (
            replace(resting_on(cells, text), unfilled=note("rows_alone") * has_hidden or None)
            if cells
            else answers[-1]
        )
    else:
        run.tell("compose", question=run.question)
        run.said.add("take_stock")
        answer = yield from solve(run)
    unanswered = [
        Caveat("plan", f"Step {number} of the plan ended as {each.status}.")
        for number, each in enumerate(answers, 1)
        if each.status is not Status.ANSWERED
    ]
    doubts = [
        one for each in answers for one in each.warnings if one.kind in ("disagreement", "doubtful")
    ]
    return replace(answer, warnings=tuple(dict.fromkeys([*answer.warnings, *doubts, *unanswered])))
