"""The protocol for endpoints that have tool calls of their own."""

import json

from nlsql.model.messages import CallOutput, Demonstration, Json, Reply, Request, Turn

_ENDING = "A reply with no tool call is your final answer."


def write_request(request: Request, *, narrates_earlier: bool) -> Json:
    """Write a Chat request.

    `narrates_earlier` retells earlier turns as text, for providers that refuse a turn which lacks
    their own fields.
    """
    prompt = request.prompt
    examples = "\n".join([prompt.example_schema, *map(_example, prompt.examples)])
    system = f"{prompt.instructions} {_ENDING}\n\nExamples, on another database:\n{examples}"
    opening = {"role": "system", "content": f"{system}\n\n{prompt.context}"}
    earlier = list(map(_message, request.earlier))
    if earlier and narrates_earlier:
        told = "\n".join(["Earlier in this conversation:", *map(_narrate, request.earlier)])
        earlier = [{"role": "user", "content": told}]
    body: Json = {"messages": [opening, *earlier, *map(_message, request.turns)]}
    if request.offered:
        body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.offered]
    return body


def _example(example: Demonstration) -> str:
    arguments = ", ".join(f'{name}="{value}"' for name, value in example.arguments.items())
    return f"Question: {example.question}\nCall: {example.tool}({arguments})"


def _narrate(turn: Turn) -> str:
    if isinstance(turn, Reply):
        calls = (f"You called {call.tool}({_dump(dict(call.arguments))})" for call in turn.calls)
        return "\n".join(calls) or f"You answered: {turn.text}"
    return turn.text if isinstance(turn, CallOutput) else f"I asked: {turn.text}"


def _message(turn: Turn) -> Json:
    if isinstance(turn, CallOutput):
        return {"role": "tool", "tool_call_id": turn.call.id, "content": turn.text}
    if not isinstance(turn, Reply):
        return {"role": "user", "content": turn.text}
    message = {key: value for key, value in turn.original.items() if value is not None}
    originals = message.pop("tool_calls", None) or [{}] * len(turn.calls)
    message = {"content": "" if turn.original else turn.text} | message | {"role": "assistant"}
    if turn.calls and not turn.original.get("tool_calls"):
        # The call was written as text, and must not stand twice.
        message["content"] = turn.text
    if turn.calls:
        # Arguments go back as they were understood: providers reject broken JSON in the history.
        message["tool_calls"] = [
            original
            | {"id": call.id, "type": "function"}
            | {"function": {"name": call.tool, "arguments": _dump(dict(call.arguments))}}
            for call, original in zip(turn.calls, originals, strict=True)
        ]
    return message


def _dump(arguments: Json) -> str:
    return json.dumps(arguments, ensure_ascii=False)
