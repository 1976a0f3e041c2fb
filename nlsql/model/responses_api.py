"""The Responses API, without which OpenAI's current models take no tools."""

from collections.abc import Iterable, Iterator

from pydantic import BaseModel, NonNegativeInt

from nlsql.model.messages import Json
from nlsql.model.transport import Arriving, Completion, CutShortError, Piece, ReportedError

_OUTPUT = "response_output"
"""The field of a message in which its items wait to be sent back."""
_ENDINGS = ("completed", "incomplete", "failed", "cancelled")


class _Part(BaseModel, extra="allow"):
    text: str | None = None
    refusal: str | None = None


class _Item(BaseModel, extra="allow"):
    type: str
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    phase: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: object = None


class _Details(BaseModel):
    cached_tokens: NonNegativeInt | None = None
    reason: str | None = None


class _Usage(BaseModel):
    input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None
    input_tokens_details: _Details | None = None


class _Response(BaseModel):
    status: str | None = None
    output: list[_Item] | None = None
    usage: _Usage | None = None
    incomplete_details: _Details | None = None
    error: object = None


class _Event(_Response):
    """An endpoint that does not stream sends a response, where others send events."""

    type: str = ""
    delta: object = None
    item: _Item | None = None
    response: _Response | None = None


def translate(chat: Json) -> Json:
    """A Chat request as the Responses API takes it."""
    body: Json = {"input": [item for message in chat["messages"] for item in _items(message)]}
    if tools := chat.get("tools"):
        # Left unsaid, strict is on, and then no argument can be optional.
        body["tools"] = [
            {"type": "function", **each["function"], "strict": False} for each in tools
        ]
    if wanted := chat.get("response_format"):
        body["text"] = {"format": {"type": "json_schema", **wanted["json_schema"], "strict": False}}
    return body


def assemble(payloads: Iterable[object]) -> Arriving:
    items: list[_Item] = []
    for payload in payloads:
        event = _Event.model_validate(payload)
        response, step = event.response or event, event.type.removeprefix("response.")
        if response.error or step == "error":
            raise ReportedError(response.error or payload)
        if step.endswith(".delta"):
            yield Piece(str(event.delta or ""), is_for_people=step.endswith("text.delta"))
        elif step == "output_item.done" and event.item:
            # Only these are sure to hold the whole of the encrypted reasoning.
            items.append(event.item)
        elif (ending := step or response.status) in _ENDINGS:
            if ending in ("failed", "cancelled"):
                raise ReportedError(f"The response {ending}.")
            is_whole = "incomplete" not in (ending, response.status)
            return _completion(items or response.output or [], response, is_whole)
    raise CutShortError


def _completion(items: list[_Item], response: _Response, is_whole: bool) -> Completion:
    calls = [
        {"id": item.call_id, "function": {"name": item.name, "arguments": item.arguments}}
        for item in items
        if item.type == "function_call"
    ]
    messages = [item for item in items if item.type == "message"]
    if not calls:
        messages = [item for item in messages if item.phase != "commentary"] or messages
    parts = [part for item in messages for part in item.content or ()]
    message = {
        "content": "\n".join(part.text for part in parts if part.text),
        "refusal": "".join(part.refusal or "" for part in parts),
        "reasoning": "\n".join(part.text or "" for item in items for part in item.summary or ()),
        "tool_calls": calls,
        _OUTPUT: [item.model_dump(exclude_unset=True) for item in items],
    }
    reason = (response.incomplete_details or _Details()).reason
    finish = "stop" if is_whole else "content_filter" if reason == "content_filter" else "length"
    usage = response.usage or _Usage()
    cached = (usage.input_tokens_details or _Details()).cached_tokens or 0
    return Completion(message, finish, usage.input_tokens, usage.output_tokens, cached)


def _items(message: Json) -> Iterator[Json]:
    if message["role"] == "tool":
        call_id, output = message["tool_call_id"], message["content"]
        yield {"type": "function_call_output", "call_id": call_id, "output": output}
        return
    calls = (
        {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls", ())
    )
    if _OUTPUT in message:
        for item in message[_OUTPUT]:
            yield item | next(calls, {}) if item["type"] == "function_call" else item
    elif message["content"]:
        yield {"role": message["role"], "content": message["content"]}
    yield from calls
