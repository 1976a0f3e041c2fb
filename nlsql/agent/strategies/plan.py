"""--plan: a question is split into smaller ones, whose answers are then put together."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pydantic import BaseModel, ValidationError

from nlsql.agent.answer import answer_after_error
from nlsql.agent.loop import solve
from nlsql.agent.state import RunContext, Solver, StopRules, Transcript
from nlsql.agent.strategies.child import child_of, consult, run_child
from nlsql.errors import BudgetError, ModelError
from nlsql.events import Answer, Caveat, Notice, Reporting, Status, Thought, as_lines, resting_on
from nlsql.history import Exchange
from nlsql.model.messages import Call, CallOutput, Reply
from nlsql.prompts import note
from nlsql.tools.observation import describe_result

_MAX_QUESTIONS = 6
# One for the query, one to repair it, and one to word what it found.
_STEPS_A_HYPOTHESIS = 3

Composer = Callable[[RunContext, Transcript, Sequence[Answer]], Reporting[Answer]]
"""Makes one answer of the steps' answers, which the transcript retells."""


class _Hypothesis(BaseModel):
    claim: str
    question: str


class _Plan(BaseModel):
    kind: str
    steps: list[str] = []
    hypotheses: list[_Hypothesis] = []


def follow_plan(solver: Solver, composer: Composer, run: RunContext) -> Reporting[Answer]:
    try:
        plan = _Plan.model_validate((yield from consult(run, "plan", most=str(_MAX_QUESTIONS))))
    except BudgetError as error:
        return answer_after_error(error, run.workspace.results)
    except (ModelError, ValidationError):
        yield Notice("The model made no plan, so the question is taken whole.")
        return (yield from solver(run))
    steps = [(question, run.max_steps) for question in plan.steps]
    steps += [(hypothesis.question, _STEPS_A_HYPOTHESIS) for hypothesis in plan.hypotheses]
    if plan.kind == "simple" or not (steps := steps[:_MAX_QUESTIONS]):
        yield Notice("The question needs no plan.")
        return (yield from solver(run))
    transcript, history, answers = Transcript(), run.history, []
    for hypothesis in plan.hypotheses:
        transcript.tell("hypothesis", claim=hypothesis.claim)
        yield Thought(f"Hypothesis: {hypothesis.claim}")
    for number, (question, max_steps) in enumerate(steps, 1):
        yield Notice(f"Step {number} of {len(steps)}: {question}")
        child = replace(child_of(run, question, history), max_steps=max_steps)
        answer, history = yield from run_child(run, solver, child)
        if answer.status is Status.CANCELLED:
            return answer
        answers.append(answer)
        _retell(history.exchanges[-1], run, transcript)
        if run.workspace.budget.is_spent:
            break
    return _with_warnings_of(answers, (yield from composer(run, transcript, answers)))


def compose(run: RunContext, transcript: Transcript, _: Sequence[Answer]) -> Reporting[Answer]:
    """Have the model answer the whole question from the steps' results."""
    transcript.tell("compose", question=run.question)
    return solve(run, transcript, StopRules(run.max_steps, has_taken_stock=True))


def list_answers(run: RunContext, _: Transcript, steps: Sequence[Answer]) -> Reporting[Answer]:
    """List the steps' answers, for a model that cannot make one of several."""
    yield from ()
    if not (cells := [cell for step in steps for cell in step.cited]):
        return steps[-1]
    lines = (
        (label + step.text, [replace(own, start=own.start + len(label)) for own in step.citations])
        for number, step in enumerate(steps, 1)
        if step.text and (label := f"Step {number}: ")
    )
    has_hidden = any(step.unfilled for step in steps)
    answer = as_lines(lines, resting_on(cells, ""))
    return replace(answer, unfilled=note("rows_alone") if has_hidden else None)


def _retell(step: Exchange, run: RunContext, transcript: Transcript) -> None:
    transcript.tell("step", question=step.question or "")
    for result in step.results:
        call = Call(f"call_{result.id}", *result.action)
        text = describe_result(result, is_private=run.workspace.is_private)
        transcript.turns += [Reply("", (call,)), CallOutput(call, text)]
        run.workspace.results.mark_shown(result)
    transcript.turns.append(Reply(step.answer or note("rows_alone")))


def _with_warnings_of(steps: Sequence[Answer], answer: Answer) -> Answer:
    doubts = [
        warning
        for step in steps
        for warning in step.warnings
        if warning.kind in ("disagreement", "doubtful")
    ]
    unanswered = [
        Caveat("plan", f"Step {number} of the plan ended as {step.status}.")
        for number, step in enumerate(steps, 1)
        if step.status is not Status.ANSWERED
    ]
    return replace(answer, warnings=tuple(dict.fromkeys([*answer.warnings, *doubts, *unanswered])))
