"""Putting a Chat Completions reply together. The SDK's own helper fails on Gemini's streams."""

import json
from collections.abc import Iterable

from pydantic import BaseModel, Field, NonNegativeInt

from nlsql.model.messages import Json
from nlsql.model.transport import Arriving, Completion, CutShortError, Piece, ReportedError

PROSE_FIELDS = ("reasoning_content", "reasoning", "content")
# Providers repeat these in each chunk, where they send other text in pieces.
_WHOLE_FIELDS = {"role", "id", "type", "name", "channel", "thought_signature"}


class _Function(BaseModel, extra="allow"):
    name: str | None = None


class _ToolCall(BaseModel, extra="allow"):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Message(BaseModel, extra="allow"):
    tool_calls: list[_ToolCall] | None = None


class _Token(BaseModel):
    logprob: float | None = None


class _Tokens(BaseModel):
    content: list[_Token] | None = None


class _Choice(BaseModel):
    logprobs: _Tokens | None = None
    delta: _Message | None = None
    message: _Message | None = None
    finish_reason: str | None = None
    error: object = None


class _Details(BaseModel):
    cached_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    prompt_tokens_details: _Details | None = None
    cost: float | Json | None = Field(default=None, union_mode="left_to_right")


class _Chunk(BaseModel):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    system_fingerprint: str | None = None
    error: object = None


def assemble(payloads: Iterable[object]) -> Arriving:
    """From a stream's chunks, or from the one object of an endpoint that does not stream."""
    message: Json = {}
    calls: list[Json] = []
    chances: list[float] = []
    usage, finish, fingerprint = _Usage(), None, None
    for chunk in map(_Chunk.model_validate, payloads):
        choice = chunk.choices[0] if chunk.choices else _Choice()
        if chunk.error or choice.error or choice.finish_reason == "error":
            raise ReportedError(chunk.error or choice.error or "The reply failed.")
        usage, fingerprint = chunk.usage or usage, chunk.system_fingerprint or fingerprint
        chances += (each.logprob or 0 for each in (choice.logprobs or _Tokens()).content or ())
        is_whole = choice.message and not choice.delta
        finish = choice.finish_reason or ("stop" if is_whole else finish)
        part = (choice.delta or choice.message or _Message()).model_dump(exclude_unset=True)
        if is_whole:
            message, calls = {}, []
        for call in part.pop("tool_calls", None) or ():
            if is_whole or (earlier := _continued(calls, call)) is None:
                calls.append(earlier := {})
            _merge(earlier, call)
            yield Piece(str((call.get("function") or {}).get("arguments") or ""), False)
        _merge(message, part)
        if prose := next((part[name] for name in PROSE_FIELDS if part.get(name)), None):
            yield Piece(str(prose), isinstance(prose, str))
    if finish is None:
        raise CutShortError
    for call in calls:
        call.pop("index", None)
    return Completion(
        message | ({"tool_calls": calls} if calls else {}),
        finish,
        usage.prompt_tokens,
        usage.completion_tokens,
        (usage.prompt_tokens_details or _Details()).cached_tokens or 0,
        usage.cost if isinstance(usage.cost, float) and 0 <= usage.cost < 1e6 else None,
        fingerprint,
        sum(chances) if chances else None,
    )


def _continued(calls: list[Json], part: Json) -> Json | None:
    """The call that a part belongs to. Its index may be missing, or 0 for every call."""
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
