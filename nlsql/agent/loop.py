"""Thought, action, observation, until an answer."""

from collections.abc import Iterator
from dataclasses import replace

from nlsql.agent.actions import act
from nlsql.agent.answer import answer_from, rows_alone, stopped
from nlsql.agent.request import think
from nlsql.agent.state import Run, due_note, stop_reason
from nlsql.errors import BudgetError, DatabaseError, ModelError
from nlsql.events import Answer, Event, Notice, Rejected, Reporting, Status
from nlsql.grounding import ground
from nlsql.model.messages import Reply


def solve(run: Run) -> Reporting[Answer]:
    try:
        if run.drafts_sql:
            from nlsql.agent.sql_only import draft

            return (yield from draft(run))
        while (reason := stop_reason(run)) is None:
            yield from steer(run)
            reply = yield from think(run, run.tools)
            if reply.calls:
                answer = yield from act(run, reply.calls)
            elif reply.text:
                answer = yield from judge(run, reply.text)
            else:
                answer = yield from ask_again(run, reply)
            if answer:
                return answer
        return (yield from wrap_up(run, reason))
    except (BudgetError, ModelError, DatabaseError) as error:
        if run.standby and not run.findings:
            return run.standby
        if isinstance(error, BudgetError):
            return stopped(rows_alone(run), str(error))
        return replace(rows_alone(run, Status.FAILED), error=str(error))


def steer(run: Run) -> Iterator[Event]:
    if name := due_note(run):
        run.tell(name)
        if name == "withdrawn":
            yield Notice("The last steps found nothing new, so no more queries will run.")


def judge(run: Run, text: str) -> Reporting[Answer | None]:
    """Accept a final answer, or send it back once."""
    grounded = ground(text, run.facts)
    may_have_missed_tools = run.model.negotiation.offer_tools_another_way()
    if grounded.problems and "ungrounded" not in run.said:
        problems = " ".join(grounded.problems)
        run.tell("ungrounded", problems=problems)
        yield Rejected("ungrounded", problems)
        return None
    if may_have_missed_tools:
        run.standby = answer_from(run, grounded)
        run.turns.pop()
        yield Rejected("no_action", "No tool was used. Asking again, with JSON actions.")
        return None
    return answer_from(run, grounded)


def ask_again(run: Run, reply: Reply) -> Reporting[Answer | None]:
    run.idle_steps += 1
    if reply.is_cut_off:
        run.tell("cut_off")
        yield Rejected("cut_off", "The reply was cut off, so none of it was used.")
    elif "empty" in run.said:
        raise ModelError("The model sent an empty reply, twice.")
    else:
        run.tell("empty")
        yield Rejected("empty", "The model sent an empty reply.")
    return None


def wrap_up(run: Run, reason: str) -> Reporting[Answer]:
    """One last call, without tools, to say what was found."""
    yield Notice(reason)
    run.tell("wrap_up")
    try:
        reply = yield from think(run, offered=[])
    except (BudgetError, ModelError):
        reply = Reply("")
    has_wording = reply.text and not reply.calls
    answer = answer_from(run, ground(reply.text, run.facts)) if has_wording else rows_alone(run)
    return stopped(answer, reason)
