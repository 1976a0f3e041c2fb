"""Assembling a Chat Completions reply. The SDK's own helper fails on Gemini's streams."""

import json
from collections.abc import Iterable

from openai.types import CompletionUsage
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from nlsql.model.faults import CutShortError, ReportedError
from nlsql.model.messages import Json
from nlsql.model.traits import reported_cost
from nlsql.model.transport import Completion, Piece, ReplyStream, Token

_PROSE_FIELDS = ("reasoning_content", "reasoning", "content")
# Providers repeat these in each chunk, where they send other text in pieces.
_WHOLE_FIELDS = {
    "role",
    "id",
    "type",
    "name",
    "channel",
    "format",
    "signature",
    "thought_signature",
}


def assemble(chunks: Iterable[ChatCompletionChunk | ChatCompletion]) -> ReplyStream:
    """Yield each chunk's text, and return the message that the chunks add up to."""
    message: Json = {}
    calls: list[Json] = []
    tokens: list[Token] = []
    usage, finish, fingerprint = CompletionUsage.construct(), None, None
    for chunk in chunks:
        usage, fingerprint = chunk.usage or usage, chunk.system_fingerprint or fingerprint
        if not chunk.choices:
            continue
        if logprobs := chunk.choices[0].logprobs:
            tokens += ((own.token or "", own.logprob or 0) for own in logprobs.content or ())
        # As plain data, since providers add fields of their own at every level.
        choice: Json = chunk.choices[0].to_dict(warnings=False)
        if choice.get("error") or choice.get("finish_reason") == "error":
            raise ReportedError(choice.get("error") or "The reply failed.")
        is_whole = choice.get("message") is not None and choice.get("delta") is None
        finish = choice.get("finish_reason") or ("stop" if is_whole else finish)
        part = choice.get("delta") or (choice["message"] if is_whole else {})
        if is_whole:
            message, calls = {}, []
        for call in part.pop("tool_calls", None) or ():
            if is_whole or (earlier := _continued(calls, call)) is None:
                calls.append(earlier := {})
            _merge(earlier, call)
            yield Piece(str((call.get("function") or {}).get("arguments") or ""), is_prose=False)
        _merge(message, part)
        if prose := next((part[name] for name in _PROSE_FIELDS if part.get(name)), None):
            yield Piece(str(prose), is_prose=isinstance(prose, str))
    if finish is None:
        raise CutShortError
    cache = usage.prompt_tokens_details
    return Completion(
        _finished(message, calls),
        finish,
        usage.prompt_tokens,
        usage.completion_tokens,
        cached_tokens=(cache and cache.cached_tokens) or 0,
        cache_write_tokens=(cache and cache.cache_write_tokens) or 0,
        cost=reported_cost(usage.model_extra or {}),
        fingerprint=fingerprint,
        tokens=tuple(tokens),
    )


def _finished(message: Json, calls: list[Json]) -> Json:
    """Put a streamed message in the form in which it has to be sent back."""
    for call in calls:
        call.pop("index", None)
    if calls:
        message["tool_calls"] = calls
    if isinstance(details := message.get("reasoning_details"), list):
        message["reasoning_details"] = _joined_reasoning(details)
    return message


def _joined_reasoning(fragments: list[Json]) -> list[Json]:
    """Join OpenRouter's fragments into blocks, since a signature covers a block's whole text."""
    blocks: list[Json] = []
    for fragment in fragments:
        if blocks and _continues_block(blocks[-1], fragment):
            _merge(blocks[-1], fragment)
        else:
            blocks.append(fragment)
    return blocks


def _continues_block(block: Json, fragment: Json) -> bool:
    # An encrypted block comes whole, and several may share an index.
    if fragment.get("type") not in ("reasoning.text", "reasoning.summary"):
        return False
    if block.get("signature") and fragment.get("signature") != block["signature"]:
        return False
    return all(
        block.get(name) is None or fragment.get(name) in (None, block[name])
        for name in ("type", "index", "id")
    )


def _continued(calls: list[Json], part: Json) -> Json | None:
    """Find the call that a part belongs to. Its index may be missing, or 0 for every call."""
    index, call_id = part.get("index"), part.get("id")
    candidates = [call for call in calls if index is None or call.get("index") == index]
    same = [call for call in candidates if call_id and call.get("id") == call_id]
    if not candidates:
        return None
    call = (same or candidates)[-1]
    function, arriving = call.get("function", {}), part.get("function") or {}
    if not (arriving.get("name") and function.get("name")):
        return call
    has_new_id = call_id and call.get("id") and not same
    starts_again = _is_complete(function.get("arguments")) and not (
        same and not arriving.get("arguments")
    )
    return None if has_new_id or starts_again else call


def _is_complete(arguments: object) -> bool:
    try:
        return isinstance(json.loads(arguments) if isinstance(arguments, str) else arguments, dict)
    except (ValueError, RecursionError):
        return False


def _merge(whole: Json, part: Json) -> None:
    for name, value in part.items():
        known = whole.get(name)
        if isinstance(known, dict) and isinstance(value, dict):
            _merge(known, value)
        elif name in _WHOLE_FIELDS and known:
            continue
        elif isinstance(known, str | list) and type(known) is type(value):
            whole[name] += value
        elif value is not None and (value != "" or known is None):
            whole[name] = value
