"""What the model is sent at each step, and what gives way when it does not fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nlsql.agent.context import brief
from nlsql.agent.prompt import first_prompt, note
from nlsql.agent.state import Run
from nlsql.agent.transcript import earlier_turns
from nlsql.errors import ModelError
from nlsql.events import Notice, Reporting, Thought
from nlsql.model.messages import CallOutput, Prompt, Reply, Request, Turn, UserMessage
from nlsql.model.transport import FaultError
from nlsql.tools.calculate import calculate
from nlsql.tools.format_number import format_number
from nlsql.tools.lookup_schema import lookup_schema
from nlsql.tools.tool import Tool

MAX_SCHEMA_CHARACTERS = 8000
_MIN_SCHEMA_CHARACTERS = 1000
_OTHER_CHARACTERS = 2000
_SHORT_OUTPUT_CHARACTERS = 1000
_SHARE_AFTER_OVERFLOW = 0.6
_MAX_REASONING_CHARACTERS = 600
_REMEDY = "Give the model a longer context, and state it with --context-tokens."


def requests_by_size(run: Run, offered: Sequence[Tool]) -> Iterator[Request]:
    """The whole request, and then ever shorter ones. The question is in all of them."""
    unneeded = ("database",) if len(run.workspace.databases) == 1 else ()
    exchanges, turns = earlier_turns(run, unneeded), list(run.turns)
    # With its values and knowledge that is about two thirds of the room. The steps have the rest.
    characters = max(_MIN_SCHEMA_CHARACTERS, 3 * run.model.room // 2 - _OTHER_CHARACTERS)
    characters = min(characters, MAX_SCHEMA_CHARACTERS)

    def request() -> Request:
        prompt, has_data = _prompt(run, characters), any(run.workspace.results)
        idle = [] if has_data else [calculate.name, format_number.name]
        return Request(
            prompt,
            [turn for exchange in exchanges for turn in exchange],
            [UserMessage(run.question), *turns],
            tools=[tool.spec(without=unneeded) for tool in run.all_tools],
            offered=[tool.spec(without=unneeded) for tool in offered],
            idle=idle + [lookup_schema.name] * prompt.shows_every_table,
            has_data=has_data or any(each.kind == "document" for each in run.workspace.given),
        )

    yield request()
    for index in range(_replies(turns)[-1] if _replies(turns) else 0):
        if _shorten(turns, index, 0):
            yield request()
    while exchanges:
        del exchanges[0]
        yield request()
    while replies := _replies(turns)[1:]:
        del turns[: replies[0]]
        yield request()
    if [index for index in range(len(turns)) if _shorten(turns, index, _SHORT_OUTPUT_CHARACTERS)]:
        yield request()
    while characters > _MIN_SCHEMA_CHARACTERS:
        characters = max(_MIN_SCHEMA_CHARACTERS, characters * 2 // 3)
        yield request()
    for index in range(len(turns)):
        _shorten(turns, index, 0)
    shortest = request()
    yield replace(shortest, prompt=replace(shortest.prompt, examples=shortest.prompt.examples[:1]))


def _prompt(run: Run, characters: int) -> Prompt:
    if characters not in run.prompts:
        briefing = brief(run.question, run.history, run.workspace, characters)
        is_private = run.workspace.is_private
        run.prompts[characters] = first_prompt(briefing, run.today, is_private=is_private)
    return run.prompts[characters]


def _replies(turns: Sequence[Turn]) -> list[int]:
    return [index for index, turn in enumerate(turns) if isinstance(turn, Reply)]


def _shorten(turns: list[Turn], index: int, characters: int) -> bool:
    """Keep an observation's first line, and as many more as `characters` allow."""
    turn = turns[index]
    if not isinstance(turn, CallOutput):
        return False
    first, _, rest = turn.text.partition("\n")
    kept = f"{first[:_SHORT_OUTPUT_CHARACTERS]}\n{rest[:characters].rpartition(chr(10))[0]}".strip()
    closing = "\n</data>" * (kept.count("<data>") > kept.count("</data>"))
    shorter = f"{kept}{closing}\n{note('shortened')}"
    if len(shorter) >= len(turn.text):
        return False
    turns[index] = replace(turn, text=shorter)
    return True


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
