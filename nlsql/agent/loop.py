"""Thought, action, observation, until an answer."""

from collections.abc import Generator, Iterator
from dataclasses import replace

from nlsql.agent.acting import act
from nlsql.agent.answers import answer_from, rows_alone
from nlsql.agent.grounding import ground
from nlsql.agent.prompt import note
from nlsql.agent.request import next_request
from nlsql.agent.run import Run, due_note, stop_reason
from nlsql.errors import DatabaseError, ModelError
from nlsql.events import Answer, Caveat, Event, Notice, Rejected, Status, Thought
from nlsql.model.conversation import Reply, UserMessage
from nlsql.tools.tool import Tool

Steps = Generator[Event, None, Answer | None]


def solve(run: Run) -> Generator[Event, None, Answer]:
    run.turns.append(UserMessage(run.question))
    try:
        while (reason := stop_reason(run)) is None:
            yield from steer(run)
            reply = think(run, run.tools)
            if reply.calls:
                if reply.text:
                    yield Thought(reply.text)
                answer = yield from act(run, reply.calls)
            elif reply.text:
                answer = yield from judge(run, reply.text)
            else:
                answer = yield from ask_again(run, reply)
            if answer:
                return answer
        return (yield from wrap_up(run, reason))
    except (ModelError, DatabaseError) as error:
        if run.standby and not run.findings:
            return run.standby
        return replace(rows_alone(run, Status.FAILED), error=str(error))


def think(run: Run, offered: list[Tool]) -> Reply:
    reply = run.model.reply(next_request(run, offered))
    run.steps += 1
    run.input_tokens += reply.input_tokens
    run.output_tokens += reply.output_tokens
    if reply.text or reply.calls:
        run.turns.append(reply)
    return reply


def steer(run: Run) -> Iterator[Event]:
    if name := due_note(run):
        tell(run, name)
        if name == "withdrawn":
            yield Notice("The last steps found nothing new, so no more queries will run.")


def judge(run: Run, text: str) -> Steps:
    """Accept a final answer, or send it back once."""
    grounded = ground(text, run)
    may_have_missed_tools = run.model.offer_tools_another_way()
    if grounded.problems and "ungrounded" not in run.said:
        problems = " ".join(grounded.problems)
        tell(run, "ungrounded", problems=problems)
        yield Rejected("ungrounded", problems)
        return None
    if may_have_missed_tools:
        run.standby = answer_from(run, grounded)
        run.turns.pop()
        yield Rejected("no_action", "No tool was used. Asking again, with JSON actions.")
        return None
    return answer_from(run, grounded)


def ask_again(run: Run, reply: Reply) -> Steps:
    run.idle_steps += 1
    if reply.is_cut_off:
        tell(run, "cut_off")
        yield Rejected("cut_off", "The reply was cut off, so none of it was used.")
    elif "empty" in run.said:
        raise ModelError("The model sent an empty reply, twice.")
    else:
        tell(run, "empty")
        yield Rejected("empty", "The model sent an empty reply.")
    return None


def wrap_up(run: Run, reason: str) -> Generator[Event, None, Answer]:
    """One last call, without tools, to say what was found."""
    yield Notice(reason)
    tell(run, "wrap_up")
    try:
        reply = think(run, offered=[])
    except ModelError:
        reply = Reply("")
    has_wording = reply.text and not reply.calls
    answer = answer_from(run, ground(reply.text, run)) if has_wording else rows_alone(run)
    warnings = (Caveat("limit", reason), *answer.warnings)
    return replace(answer, status=Status.PARTIAL, warnings=warnings)


def tell(run: Run, name: str, **details: str) -> None:
    run.said.add(name)
    run.turns.append(UserMessage(note(name, **details)))
