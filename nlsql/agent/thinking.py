"""One call of the model, with a request that fits its window."""

from collections.abc import Sequence

from nlsql.agent.request import requests_by_size
from nlsql.agent.run import Run
from nlsql.errors import ModelError
from nlsql.events import Notice, Reporting, Thought
from nlsql.model.conversation import Reply, Request
from nlsql.model.faults import FaultError
from nlsql.tools.tool import Tool

_SHARE_AFTER_OVERFLOW = 0.6
_MAX_REASONING_CHARACTERS = 600
_REMEDY = "Give the model a longer context, and state it with --context-tokens."


def think(run: Run, offered: Sequence[Tool]) -> Reporting[Reply]:
    request = _fitting(run, offered)
    room = run.model.room
    try:
        reply = yield from run.model.reply(request, run.caller)
    except FaultError as fault:
        if fault.kind != "overflow":
            raise
        if run.room_after_overflow:
            raise ModelError(f"{fault} The shorter request did not fit either. {_REMEDY}") from None
        size, known = run.model.count(request), run.model.room
        run.room_after_overflow = (
            known if known < min(size, room) else int(size * _SHARE_AFTER_OVERFLOW)
        )
        yield Notice(f"{fault} Sending a shorter request.")
        return (yield from think(run, offered))
    run.steps += 1
    if reply.text or reply.calls:
        run.turns.append(reply)
    if reply.calls and (thought := reply.text or _end_of(reply.reasoning)):
        yield Thought(thought)
    return reply


def _fitting(run: Run, offered: Sequence[Tool]) -> Request:
    room = min(run.model.room, run.room_after_overflow or run.model.room)
    for request in requests_by_size(run, offered):
        if (size := run.model.count(request)) <= room:
            return request
    if size > run.model.room:
        raise ModelError(
            f"The shortest request for this question is about {size:,} tokens, and the model has "
            f"room for {run.model.room:,}. {_REMEDY}"
        )
    return request


def _end_of(reasoning: str) -> str:
    is_long = len(reasoning) > _MAX_REASONING_CHARACTERS
    return f"…{reasoning[-_MAX_REASONING_CHARACTERS:]}" if is_long else reasoning
