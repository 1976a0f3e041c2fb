"""The loop: thought, action, observation, until there is an answer."""

from nlsql.agent.actions import act
from nlsql.agent.answer import answer_after_error, conclude, final_answer, rows_alone, stopped
from nlsql.agent.request import think
from nlsql.agent.state import RunContext, StopRules, Transcript, ground_in
from nlsql.errors import BudgetError, DatabaseError, ModelError
from nlsql.events import Answer, Notice, Reporting
from nlsql.model.messages import Reply


def solve(
    run: RunContext, transcript: Transcript | None = None, rules: StopRules | None = None
) -> Reporting[Answer]:
    """Answer the run's question, from the start or from a transcript that has begun."""
    transcript, rules = transcript or Transcript(), rules or StopRules(run.max_steps)
    try:
        while not (reason := rules.stop_reason):
            yield from rules.begin_step(run.workspace, transcript)
            tools = rules.allowed_tools(run.workspace)
            reply = yield from think(run, transcript, tools)
            if run.is_small:
                from nlsql.agent.small.sampling import is_query, settle

                if is_query(reply, tools):
                    return (yield from settle(reply, run, transcript))
            if reply.calls:
                answer = yield from act(reply.calls, run, transcript, rules)
            else:
                answer = yield from conclude(reply, run, transcript, rules)
            if answer:
                return answer
        return (yield from wrap_up(reason, run, transcript, rules))
    except (BudgetError, ModelError, DatabaseError) as error:
        if transcript.fallback and not rules.findings:
            return transcript.fallback
        return answer_after_error(error, run.workspace.results)


def wrap_up(
    reason: str, run: RunContext, transcript: Transcript, rules: StopRules
) -> Reporting[Answer]:
    """Make one last call, without tools, for the model to say what it found."""
    yield Notice(reason)
    transcript.tell("wrap_up")
    try:
        reply = yield from think(run, transcript, offered=[])
    except (BudgetError, ModelError):
        reply = Reply("")
    if reply.calls or not reply.text:
        return stopped(rows_alone(run.workspace.results), reason)
    grounded = ground_in(run, transcript, reply.text)
    return stopped(final_answer(grounded, run, transcript, rules), reason)
