"""Running the loop as a child of another run, and asking the model about a run."""

from dataclasses import replace

import json_repair

from nlsql.agent.context import brief
from nlsql.agent.prompt import note
from nlsql.agent.request import MAX_SCHEMA_CHARACTERS
from nlsql.agent.state import Run, Solver
from nlsql.events import Answer, Reporting
from nlsql.history import Exchange, History
from nlsql.model.messages import Json, Task

_MAX_REPLY_CHARACTERS = 20_000


def child_of(
    run: Run, question: str, history: History, *, variant: int = 0, max_steps: int = 0
) -> Run:
    """It knows the results in `history`, and numbers its own on from its parent's."""
    workspace = replace(run.workspace, results=run.workspace.results.branch(history.results))
    steps, variant = max_steps or run.max_steps, variant or run.variant
    return Run(question, run.today, run.model, workspace, steps, history, run.id, variant=variant)


def adopt(run: Run, child: Run, answer: Answer) -> History:
    """Make the child's results the parent's too. Returns the history with its exchange."""
    own = tuple(child.workspace.results.new())
    for result in own:
        run.workspace.results.add(result)
    text, is_private = answer.redacted_text or answer.error, run.workspace.is_private
    exchanges = (*child.history.exchanges, Exchange(child.question, text, own, is_private))
    return replace(child.history, exchanges=exchanges)


def as_child(run: Run, solver: Solver, child: Run) -> Reporting[tuple[Answer, History]]:
    answer = yield from solver(child)
    return answer, adopt(run, child, answer)


def consult(run: Run, name: str, **details: str) -> Reporting[Json]:
    """The model's reply to the note of that name. It is empty unless it holds a JSON object."""
    characters = min(MAX_SCHEMA_CHARACTERS, run.model.room)
    task = note(
        name,
        briefing=brief(run.question, run.history, run.workspace, characters).text,
        today=str(run.today),
        earlier="".join(f"\nEarlier question: {each}" for each in run.history.questions[-3:]),
        question=run.question,
        **details,
    )
    reply = yield from run.model.carry_out(Task([task]), run.caller)
    try:
        parsed = json_repair.loads(reply.text[:_MAX_REPLY_CHARACTERS])
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}
