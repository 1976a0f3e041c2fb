"""Translating between the Responses API and Chat messages, which the rest of nlsql uses."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from nlsql.model.faults import CutShortError, ReportedError
from nlsql.model.messages import Json
from nlsql.model.traits import reported_cost
from nlsql.model.transport import Completion, Piece, ReplyStream

# A replay writes requests too, and must not wait for the SDK to load.
if TYPE_CHECKING:
    from openai.types.responses import Response, ResponseOutputItem, ResponseStreamEvent

_OUTPUT = "response_output"
"""The field of a message in which its items wait to be sent back."""
_ENDINGS = ("completed", "incomplete", "failed", "cancelled")


def translate(chat: Json) -> Json:
    """Rewrite a Chat request for the Responses API."""
    body: Json = {"input": [item for message in chat["messages"] for item in _items(message)]}
    if tools := chat.get("tools"):
        # Left unsaid, strict is on, and then no argument can be optional.
        body["tools"] = [
            {"type": "function", **tool["function"], "strict": False} for tool in tools
        ]
    if wanted := chat.get("response_format"):
        body["text"] = {"format": {"type": "json_schema", **wanted["json_schema"], "strict": False}}
    return body


def assemble(events: Iterable["ResponseStreamEvent"]) -> ReplyStream:
    """Yield each event's text, and return the response as a Chat message."""
    items: list[ResponseOutputItem] = []
    for event in events:
        step = (event.type or "").removeprefix("response.")
        if event.type == "error":
            raise ReportedError(event.to_dict(warnings=False))
        if event.type == "response.output_item.done":
            # Only these are sure to hold the whole of the encrypted reasoning.
            items.append(event.item)
        elif step.endswith(".delta"):
            yield Piece(str(getattr(event, "delta", None) or ""), step.endswith("text.delta"))
        elif step in _ENDINGS and hasattr(event, "response"):
            return read_response(event.response, step, items)
    raise CutShortError


def read_response(
    response: "Response", ending: str | None, streamed: Iterable["ResponseOutputItem"] = ()
) -> Completion:
    if response.error:
        raise ReportedError(response.error.to_dict(warnings=False))
    if ending in ("failed", "cancelled"):
        raise ReportedError(f"The response {ending}.")
    if ending not in _ENDINGS:
        raise CutShortError
    finish = "stop"
    if "incomplete" in (ending, response.status):
        reason = response.incomplete_details and response.incomplete_details.reason
        finish = "content_filter" if reason == "content_filter" else "length"
    items = streamed or response.output or ()
    message = _message([item.to_dict(warnings=False) for item in items])
    if not (usage := response.usage):
        return Completion(message, finish)
    cache = usage.input_tokens_details
    return Completion(
        message,
        finish,
        usage.input_tokens,
        usage.output_tokens,
        cached_tokens=(cache and cache.cached_tokens) or 0,
        cache_write_tokens=(cache and cache.cache_write_tokens) or 0,
        cost=reported_cost(usage.model_extra or {}),
    )


def _message(items: list[Json]) -> Json:
    calls = [
        {
            "id": item.get("call_id"),
            "function": {"name": item.get("name"), "arguments": item.get("arguments")},
        }
        for item in items
        if item["type"] == "function_call"
    ]
    messages = [item for item in items if item["type"] == "message"]
    if not calls:
        messages = [item for item in messages if item.get("phase") != "commentary"] or messages
    parts = [part for item in messages for part in item.get("content") or ()]
    summaries = [part for item in items for part in item.get("summary") or ()]
    return {
        "content": "\n".join(part["text"] for part in parts if part.get("text")),
        "refusal": "".join(part.get("refusal") or "" for part in parts),
        "reasoning": "\n".join(part.get("text") or "" for part in summaries),
        "tool_calls": calls,
        _OUTPUT: items,
    }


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
