"""Reading text and calls from a completion, in either protocol's form: models mix them up."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from pydantic_core import to_json

from nlsql.errors import ModelError
from nlsql.model.messages import Call, Json, Reply
from nlsql.model.transport import Completion

FINAL_ANSWER = "final_answer"
_NAME_KEYS = ("tool", "action", "name")
_ARGUMENT_KEYS = ("arguments", "args", "action_input", "parameters")
_MAX_REPAIR_CHARACTERS = 20_000
_THINKING = re.compile(r"\A\s*<think>(.*?)</think>", re.DOTALL)
_THOUGHT_SO_FAR = re.compile(r'"thought"\s*:\s*"((?:[^"\\]|\\.)*)')
_LABELLED_THOUGHT = re.compile(r"\s*(?:Thought:(.*)|(?:Thought|Answer|SQL|Database)(?::|\Z))")
_OBJECT_START = re.compile(r"""\{\s*(?:"\w+"|'\w+'|thought|tool)\s*:""")
# A bare key needs more after it, to tell it from a citation such as {r1:percent}.
_ANY_OBJECT_START = re.compile(r"""\{\s*(?:["'][^"'\n]+["']\s*:|\w+\s*:\s*["'\[{])""")
_ACTION_KEY = re.compile(r"""[{,]\s*["']?(?:thought|tool|arguments|action_input)["']?\s*:""")
_WRAPPING = re.compile(r"\A\s*(?:```\w*|</?tool_call>)|(?:```\w*|</?tool_call>)\s*\Z")
_UNREADABLE = "That was not valid JSON. Send it again as one JSON object, with quotes escaped."


def read_reply(completion: Completion, turn: int | None) -> Reply:
    """Read a completion. `turn` numbers any calls that lack an id; with None, no call is read."""
    message = completion.message
    if refusal := message.get("refusal"):
        raise ModelError(f"The model refused: {refusal}")
    if completion.finish_reason == "content_filter":
        raise ModelError("The provider's content filter stopped the reply.")
    text = _text_of(message.get("content"))
    thinking = _THINKING.match(text)
    text = text[thinking.end() if thinking else 0 :].strip()
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    calls: tuple[Call, ...] = ()
    is_cut_off = completion.finish_reason == "length"
    if is_cut_off:
        # Half a query can be a valid query with another meaning.
        text, message = "", {}
    elif turn is None:
        pass
    elif message.get("tool_calls"):
        calls = tuple(map(_native_call, message["tool_calls"]))
    elif (start := _OBJECT_START.search(text)) and (
        # Prose may quote JSON from the data, which is no action.
        _ACTION_KEY.search(text) or not _WRAPPING.sub("", text[: start.start()]).strip()
    ):
        text, calls = _written_action(text[: start.start()], text[start.start() :])
    ids = Counter(call.id for call in calls)
    calls = tuple(
        call if call.id and ids[call.id] == 1 else replace(call, id=f"call_{turn}_{number}")
        for number, call in enumerate(calls, 1)
    )
    reasoning = str(reasoning or (thinking[1] if thinking else "")).strip()
    return Reply(text, calls, is_cut_off, reasoning, message)


def read_draft(text: str) -> str:
    """Return the prose of a reply so far, hiding its figures, which are not yet checked."""
    if labelled := _LABELLED_THOUGHT.match(text):
        text = labelled[1] or ""
    elif action := _OBJECT_START.search(text):
        thought = _THOUGHT_SO_FAR.search(text)
        text = text[: action.start()] + (thought[1] if thought else "")
    return without_digits(text.encode(errors="replace").decode())


def without_digits(text: str) -> str:
    return re.sub(r"\d", "·", text)


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(str(part.get("text") or "") for part in content if isinstance(part, dict))
    return str(content or "")


def _native_call(entry: Json) -> Call:
    function = entry.get("function") or {}
    written = function.get("arguments") or {}
    arguments = written if isinstance(written, dict) else _parse_object(str(written))
    problem = _UNREADABLE if arguments is None else None
    return Call(entry.get("id") or "", str(function.get("name")), arguments or {}, problem)


def _written_action(lead: str, written: str) -> tuple[str, tuple[Call, ...]]:
    action = _parse_object(written)
    if action is None:
        return "", (Call("", "unreadable", {}, _UNREADABLE),)
    thought = str(action.pop("thought", None) or _WRAPPING.sub("", lead)).strip()
    tool = next((action.pop(key) for key in _NAME_KEYS if key in action), None)
    for key in _ARGUMENT_KEYS:
        if isinstance(action.get(key), dict):
            action |= action.pop(key)
    if tool == FINAL_ANSWER or (tool is None and set(action) == {"answer"}):
        return str(action.get("answer") or "").strip(), ()
    problem = None if tool else 'The action has no "tool".'
    return thought, (Call("", str(tool or "unreadable"), action, problem),)


def read_json_object(text: str) -> Json | None:
    """Return the first JSON object in a model's text, which may be fenced or follow prose."""
    if (whole := _parse_object(text)) is not None:
        return whole
    # Only the first: a later one may be a part of a broken object.
    start = _ANY_OBJECT_START.search(text)
    return _parse_object(text[start.start() :]) if start else None


def _parse_object(text: str) -> Json | None:
    text = _WRAPPING.sub("", text).strip()
    try:
        # What follows the first object is the model running ahead of results it has not seen.
        parsed, _ = json.JSONDecoder(strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        parsed = _repair(text)
    try:
        # Half a character, or nesting without end, could be neither sent back nor logged.
        to_json(parsed)
    except ValueError:
        return None
    return parsed if isinstance(parsed, dict) else None


def _repair(text: str) -> object:
    """Repair the punctuation around values, but never guess where a value ends."""
    if len(text) > _MAX_REPAIR_CHARACTERS or not re.search(r"""["'}]\Z""", text):
        return None
    import json_repair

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
    """Yield every key and value, in order."""
    if isinstance(value, dict):
        value = [piece for pair in value.items() for piece in pair]
    if isinstance(value, list):
        for item in value:
            yield from _pieces(item)
    else:
        yield value if isinstance(value, str) else json.dumps(value)
