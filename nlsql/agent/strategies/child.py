"""Running a solver as a child of another run, and asking the model about a run."""

from dataclasses import replace

from nlsql.agent.context import MAX_SCHEMA_CHARACTERS, brief
from nlsql.agent.state import RunContext, Solver
from nlsql.events import Answer, Reporting
from nlsql.history import Exchange, History
from nlsql.model.messages import Json, Task
from nlsql.model.reply import read_json_object
from nlsql.prompts import note

_EARLIER_QUESTIONS = 3


def child_of(run: RunContext, question: str, history: History) -> RunContext:
    """Return a run that knows the results in `history`, and numbers its own after its parent's."""
    results = run.workspace.results.branch(history.results)
    workspace = replace(run.workspace, results=results, question=question)
    return replace(run, question=question, history=history, workspace=workspace)


def adopt(run: RunContext, child: RunContext, answer: Answer) -> History:
    """Make the child's results the parent's too, and return the history with its exchange."""
    results = tuple(child.workspace.results.new())
    for result in results:
        run.workspace.results.add(result)
    text = answer.redacted_text or answer.error
    exchange = Exchange(child.question, text, results, run.workspace.is_private)
    return replace(child.history, exchanges=(*child.history.exchanges, exchange))


def run_child(
    run: RunContext, solver: Solver, child: RunContext
) -> Reporting[tuple[Answer, History]]:
    answer = yield from solver(child)
    return answer, adopt(run, child, answer)


def consult(run: RunContext, name: str, **details: str) -> Reporting[Json]:
    """Send the note of that name, and return the JSON object in the reply, or an empty one."""
    characters = min(MAX_SCHEMA_CHARACTERS, run.model.room)
    briefing = brief(run.question, run.history, run.workspace, characters)
    run.note_shown(briefing.quotations)
    earlier = run.history.questions[-_EARLIER_QUESTIONS:]
    task = note(
        name,
        briefing=briefing.text(run.question, run.workspace),
        today=run.workspace.today,
        earlier="".join(note("earlier_question", question=question) for question in earlier),
        question=run.question,
        **details,
    )
    reply = yield from run.model.carry_out(Task([task]), run.caller)
    return read_json_object(reply.text) or {}
