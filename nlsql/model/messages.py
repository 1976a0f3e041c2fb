"""Counting tokens without the model's tokenizer, erring on the side of too many."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
_TOKEN = re.compile(r"[A-Z]?[a-z]{1,6}|[A-Z]{1,3}|[^\w\s\x80-\U0010ffff]{1,2}|\S|\n| {2,8}")
_MESSAGE_OVERHEAD = 5
# Reasoning that only the provider can read takes far fewer tokens than its text would.
_SEALED_FIELDS = {"encrypted_content", "thought_signature", "signature"}
_SEALED_CHARACTERS_A_TOKEN = 5


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class Call:
    id: str
    tool: str
    arguments: Mapping[str, object]
    problem: str | None = None
    """Why the call could not be read."""


@dataclass(frozen=True)
class Reply:
    text: str
    """The thought if there are calls, and otherwise the answer."""
    calls: tuple[Call, ...] = ()
    is_cut_off: bool = False
    reasoning: str = ""
    """What the model thought before it wrote, where the provider shows that."""
    original: Json = field(default_factory=dict)
    """The provider's own message, whose extra fields some providers need back."""
    log_probability: float | None = None


@dataclass(frozen=True)
class CallOutput:
    call: Call
    text: str


@dataclass(frozen=True)
class UserMessage:
    text: str


Turn = UserMessage | Reply | CallOutput


@dataclass(frozen=True)
class Demonstration:
    question: str
    thought: str
    tool: str
    arguments: Mapping[str, object]


@dataclass(frozen=True)
class Prompt:
    """In order of how often each part changes, so that providers can cache the start."""

    instructions: str
    example_schema: str
    examples: tuple[Demonstration, ...]
    context: str
    shows_every_table: bool


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    earlier: Sequence[Turn]
    """Of the conversation before this run. nlsql writes these itself."""
    turns: Sequence[Turn]
    tools: Sequence[ToolSpec]
    offered: Sequence[ToolSpec]
    """The tools that may be called at this step."""
    idle: Collection[str]
    """Tools with nothing to work on at this step. A small model that can call them, will."""
    has_data: bool
    """Whether a query has succeeded. Until then there are no figures to give."""


@dataclass(frozen=True)
class Task:
    """A request with no tools. Its texts take turns, the user's first and last."""

    texts: Sequence[str]
    instructions: str = ""
    is_for_sql: bool = False


def count_tokens(value: object) -> int:
    """Of a text, or of a request's body."""
    if isinstance(value, str):
        # A character of three or four bytes is two tokens to a model trained on English.
        wide = (len(value.encode(errors="replace")) - len(value)) // 2
        return len(_TOKEN.findall(value)) + wide
    if isinstance(value, dict):
        return _MESSAGE_OVERHEAD + sum(
            len(str(each)) // _SEALED_CHARACTERS_A_TOKEN
            if name in _SEALED_FIELDS
            else 2 + count_tokens(each)
            for name, each in value.items()
            # The server turns this into a grammar, which the model does not read.
            if name != "response_format"
        )
    return sum(map(count_tokens, value)) if isinstance(value, list) else 1
