"""Calling the model, with a request that is shortened until it fits the model's window."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nlsql.agent.context import MAX_SCHEMA_CHARACTERS, brief, first_prompt
from nlsql.agent.follow_up import earlier_turns
from nlsql.agent.small.prompt import short_prompt
from nlsql.agent.state import RunContext, Transcript
from nlsql.errors import ModelError
from nlsql.events import Notice, Reporting, Thought
from nlsql.model.messages import CallOutput, Prompt, Reply, Request, Turn, UserMessage
from nlsql.model.model import Model
from nlsql.model.transport import FaultError
from nlsql.prompts import note
from nlsql.tools.calculate import calculate
from nlsql.tools.format_number import format_number
from nlsql.tools.lookup_schema import lookup_schema
from nlsql.tools.tool import Tool

_MIN_SCHEMA_CHARACTERS = 1000
_OTHER_CHARACTERS = 2000
_SHORT_OUTPUT_CHARACTERS = 1000
_SHARE_AFTER_OVERFLOW = 0.6
_MAX_REASONING_CHARACTERS = 600
_REMEDY = "Give the model a longer context, and state it with --context-tokens."


def think(
    run: RunContext, transcript: Transcript, offered: Sequence[Tool], sample: int = 0
) -> Reporting[Reply]:
    """Get the model's next reply, and report its thought. `sample` counts tries at one step."""
    request, room = _fitting_request(run, transcript, offered), run.model.room
    try:
        reply = yield from run.model.reply(replace(request, sample=sample), run.caller)
    except FaultError as fault:
        if fault.kind != "overflow":
            raise
        if transcript.room_after_overflow:
            raise ModelError(f"{fault} The shorter request did not fit either. {_REMEDY}") from None
        size = run.model.count(request)
        has_learned_room = run.model.room < min(size, room)
        guess = int(size * _SHARE_AFTER_OVERFLOW)
        transcript.room_after_overflow = run.model.room if has_learned_room else guess
        yield Notice(f"{fault} Sending a shorter request.")
        return (yield from think(run, transcript, offered, sample))
    if reply.text or reply.calls:
        transcript.turns.append(reply)
    if reply.calls and (thought := reply.text or _end_of(reply.reasoning)):
        yield Thought(thought)
    return reply


def schema_characters(model: Model) -> int:
    # With its values and knowledge that is about two thirds of the room. The steps have the rest.
    characters = max(_MIN_SCHEMA_CHARACTERS, 3 * model.room // 2 - _OTHER_CHARACTERS)
    return min(characters, MAX_SCHEMA_CHARACTERS)


def _fitting_request(run: RunContext, transcript: Transcript, offered: Sequence[Tool]) -> Request:
    for request in _requests_by_size(run, transcript, offered):
        size = run.model.count(request)
        room = run.model.room_for(size)
        if size <= min(room, transcript.room_after_overflow or room):
            return request
    if size > run.model.room:
        raise ModelError(
            f"The shortest request for this question is about {size:,} tokens, and the model has "
            f"room for {run.model.room:,}. {_REMEDY}"
        )
    return request


def _requests_by_size(
    run: RunContext, transcript: Transcript, offered: Sequence[Tool]
) -> Iterator[Request]:
    """Yield the whole request, and then ever shorter ones. The question is in all of them."""
    workspace = run.workspace
    unneeded = ("database",) if len(workspace.databases) == 1 else ()
    exchanges, turns = earlier_turns(run, unneeded), list(transcript.turns)
    characters = schema_characters(run.model)

    def request() -> Request:
        prompt, has_results = _prompt(run, transcript, characters), any(workspace.results)
        idle = [] if has_results else [calculate.name, format_number.name]
        if prompt.shows_every_table:
            idle.append(lookup_schema.name)
        return Request(
            prompt,
            [turn for exchange in exchanges for turn in exchange],
            [UserMessage(run.question), *turns],
            tools=[tool.spec(without=unneeded) for tool in workspace.tools],
            offered=[tool.spec(without=unneeded) for tool in offered],
            idle=idle,
            has_data=has_results or any(shown.kind == "document" for shown in run.knowledge),
        )

    yield request()
    for index in range(max(_places_of_replies(turns), default=0)):
        if _shorten(turns, index, 0):
            yield request()
    while exchanges:
        del exchanges[0]
        yield request()
    while later_replies := _places_of_replies(turns)[1:]:
        del turns[: later_replies[0]]
        yield request()
    if _shorten_all(turns, _SHORT_OUTPUT_CHARACTERS):
        yield request()
    while characters > _MIN_SCHEMA_CHARACTERS:
        characters = max(_MIN_SCHEMA_CHARACTERS, characters * 2 // 3)
        yield request()
    _shorten_all(turns, 0)
    shortest = request()
    yield replace(shortest, prompt=replace(shortest.prompt, examples=shortest.prompt.examples[:1]))


def _prompt(run: RunContext, transcript: Transcript, characters: int) -> Prompt:
    if characters not in transcript.prompts:
        question, workspace = run.question, run.workspace
        briefing = brief(question, run.history, workspace, characters, is_short=run.is_small)
        run.note_shown(briefing.quotations)
        write = short_prompt if run.is_small else first_prompt
        transcript.prompts[characters] = write(question, briefing, workspace)
    return transcript.prompts[characters]


def _places_of_replies(turns: Sequence[Turn]) -> list[int]:
    return [index for index, turn in enumerate(turns) if isinstance(turn, Reply)]


def _shorten_all(turns: list[Turn], characters: int) -> bool:
    changed = [_shorten(turns, index, characters) for index in range(len(turns))]
    return any(changed)


def _shorten(turns: list[Turn], index: int, characters: int) -> bool:
    """Cut an observation to its first line and `characters` more. Return whether it shrank."""
    turn = turns[index]
    if not isinstance(turn, CallOutput):
        return False
    first, _, rest = turn.text.partition("\n")
    whole_lines = rest[:characters].rpartition("\n")[0]
    kept = f"{first[:_SHORT_OUTPUT_CHARACTERS]}\n{whole_lines}".strip()
    if kept.count("<data>") > kept.count("</data>"):
        kept += "\n</data>"
    shorter = f"{kept}\n{note('shortened')}"
    if len(shorter) >= len(turn.text):
        return False
    turns[index] = replace(turn, text=shorter)
    return True


def _end_of(reasoning: str) -> str:
    is_long = len(reasoning) > _MAX_REASONING_CHARACTERS
    return f"…{reasoning[-_MAX_REASONING_CHARACTERS:]}" if is_long else reasoning
