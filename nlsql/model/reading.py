"""Reading a completion. Either protocol's form is accepted, since models mix them up."""

import json
import re
import uuid
from collections.abc import Iterator

import json_repair

from nlsql.errors import ModelError
from nlsql.model.conversation import Call, Json, Reply
from nlsql.model.endpoint import Completion

FINAL_ANSWER = "final_answer"
_NAME_KEYS = ("tool", "action", "name")
_ARGUMENT_KEYS = ("arguments", "args", "action_input", "parameters")
_MAX_REPAIR_CHARACTERS = 20_000
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_OBJECT_START = re.compile(r"""\{\s*(?:"\w+"|'\w+'|thought|tool)\s*:""")
_ACTION_KEY = re.compile(r"""[{,]\s*["']?(?:thought|tool|arguments|action_input)["']?\s*:""")
_WRAPPING = re.compile(r"\A\s*(?:```\w*|</?tool_call>)|(?:```\w*|</?tool_call>)\s*\Z")
_UNREADABLE = "That was not valid JSON. Send it again as one JSON object, with quotes escaped."


def read_reply(completion: Completion) -> Reply:
    message = completion.message
    if refusal := message.get("refusal"):
        raise ModelError(f"The model refused: {refusal}")
    if completion.finish_reason == "content_filter":
        raise ModelError("The provider's content filter stopped the reply.")
    text = _THINKING.sub("", _text_of(message.get("content"))).strip()
    calls: tuple[Call, ...] = ()
    is_cut_off = completion.finish_reason == "length"
    if is_cut_off:
        # Half a query can be a valid query with another meaning.
        text, message = "", {}
    elif message.get("tool_calls"):
        calls = tuple(map(_native_call, message["tool_calls"]))
    elif (start := _OBJECT_START.search(text)) and (
        # Prose may quote JSON from the data, which is no action.
        _ACTION_KEY.search(text) or not _WRAPPING.sub("", text[: start.start()]).strip()
    ):
        text, calls = _written_action(text[: start.start()], text[start.start() :])
    tokens = completion.input_tokens, completion.output_tokens
    return Reply(text, calls, is_cut_off, *tokens, original=message)


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content if isinstance(part, dict))
    return str(content or "")


def _native_call(entry: Json) -> Call:
    function = entry["function"]
    written = function.get("arguments") or {}
    arguments = written if isinstance(written, dict) else _parse_object(str(written))
    problem = _UNREADABLE if arguments is None else None
    return Call(entry.get("id") or _new_id(), str(function.get("name")), arguments or {}, problem)


def _written_action(lead: str, written: str) -> tuple[str, tuple[Call, ...]]:
    action = _parse_object(written)
    if action is None:
        return "", (Call(_new_id(), "unreadable", {}, _UNREADABLE),)
    thought = str(action.pop("thought", None) or _WRAPPING.sub("", lead)).strip()
    tool = next((action.pop(key) for key in _NAME_KEYS if key in action), None)
    for key in _ARGUMENT_KEYS:
        if isinstance(action.get(key), dict):
            action |= action.pop(key)
    if tool == FINAL_ANSWER or (tool is None and set(action) == {"answer"}):
        return str(action.get("answer") or "").strip(), ()
    problem = None if tool else 'The action has no "tool".'
    return thought, (Call(_new_id(), str(tool or "unreadable"), action, problem),)


def _parse_object(text: str) -> Json | None:
    text = _WRAPPING.sub("", text).strip()
    try:
        # What follows the first object is the model running ahead of results it has not seen.
        parsed, _ = json.JSONDecoder(strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        parsed = _repair(text)
    return parsed if isinstance(parsed, dict) else None


def _repair(text: str) -> object:
    """Mend the punctuation around values, but never guess where a value ends."""
    if len(text) > _MAX_REPAIR_CHARACTERS or not re.search(r"""["'}]\Z""", text):
        return None
    try:
        repaired = json_repair.loads(text)
    except (ValueError, RecursionError):
        return None
    rest = text
    for piece in _pieces(repaired):
        spellings = (piece, json.dumps(piece, ensure_ascii=False)[1:-1], json.dumps(piece)[1:-1])
        whole = "|".join(map(re.escape, spellings))
        found = re.match(rf"""[\s{{}}\[\],:]*(?:"(?:{whole})"|'(?:{whole})'|(?i:{whole}))""", rest)
        if not found:
            return None
        rest = rest[found.end() :]
    return None if rest.strip(" \t\r\n{}[],") else repaired


def _pieces(value: object) -> Iterator[str]:
    """Every key and value, in order."""
    if isinstance(value, dict):
        value = [piece for pair in value.items() for piece in pair]
    if isinstance(value, list):
        for item in value:
            yield from _pieces(item)
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def _new_id() -> str:
    return f"call_{uuid.uuid4().hex[:12]}"
