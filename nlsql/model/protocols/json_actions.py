"""The protocol for endpoints without tool calls: one JSON action a step, held to a schema."""

import json
from collections.abc import Mapping

from nlsql.model.messages import CallOutput, Json, Reply, Request, ToolSpec, Turn
from nlsql.model.protocols.conversation import alternating
from nlsql.model.reply import FINAL_ANSWER
from nlsql.prompts import read_text

_MAX_THOUGHT_CHARACTERS = 200


def write_request(request: Request, *, with_schema: bool) -> Json:
    texts = [(isinstance(own, Reply), _content(own)) for own in (*request.earlier, *request.turns)]
    system = {"role": "system", "content": _system_message(request)}
    body: Json = {"messages": [system, *alternating(texts)]}
    if with_schema:
        schema = {"name": "action", "schema": _schema(request)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def _system_message(request: Request) -> str:
    prompt = request.prompt
    protocol = read_text("json_actions.txt").format(
        tools="\n".join(map(_describe, request.tools)),
        schema=prompt.example_schema,
        examples="\n".join(
            f"{example.question}\n{_action(example.thought, example.tool, example.arguments)}"
            for example in prompt.examples
        ),
    )
    return f"{prompt.instructions}\n\n{protocol}\n\n{prompt.context}"


def _describe(tool: ToolSpec) -> str:
    parameters = []
    for name, schema in tool.parameters["properties"].items():
        optional = "" if name in tool.parameters.get("required", ()) else "?"
        choices = f": {'|'.join(schema['enum'])}" if "enum" in schema else ""
        parameters.append(f"{name}{optional}{choices}{'[]' if 'items' in schema else ''}")
    return f"- {tool.name}({', '.join(parameters)}): {tool.description}"


def _content(turn: Turn) -> str:
    if isinstance(turn, CallOutput):
        return f"Observation: {turn.text}"
    if not isinstance(turn, Reply):
        return turn.text
    if not turn.calls:
        return _action("", FINAL_ANSWER, {"answer": turn.text})
    return "\n".join(_action(turn.text, call.tool, call.arguments) for call in turn.calls)


def _action(thought: str, tool: str, arguments: Mapping[str, object]) -> str:
    return json.dumps({"thought": thought, "tool": tool, **arguments}, ensure_ascii=False)


def _schema(request: Request) -> Json:
    answer: Json = {"type": "string"}
    if not request.has_data:
        # Quotes, backslashes and line breaks are left out because llama.cpp would not escape them.
        answer["pattern"] = '^[^0-9"\\\\\\n]+$'
    final = ToolSpec(FINAL_ANSWER, "", {"properties": {"answer": answer}, "required": ["answer"]})
    useful = [tool for tool in request.offered if tool.name not in request.idle]
    return {"type": "object", "anyOf": [_action_schema(tool) for tool in (*useful, final)]}


def _action_schema(tool: ToolSpec) -> Json:
    return {
        "type": "object",
        "properties": {
            "thought": {"type": "string", "maxLength": _MAX_THOUGHT_CHARACTERS},
            "tool": {"const": tool.name},
            **tool.parameters["properties"],
        },
        "required": ["thought", "tool", *tool.parameters.get("required", ())],
        "additionalProperties": False,
    }
