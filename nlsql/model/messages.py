"""The requests and replies that the agent exchanges with a model, in no provider's form."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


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
    """The turns before this run. nlsql writes these itself."""
    turns: Sequence[Turn]
    tools: Sequence[ToolSpec]
    offered: Sequence[ToolSpec]
    """The tools that may be called at this step."""
    idle: Collection[str]
    """Tools with nothing to work on yet, which a small model would call if it could."""
    has_data: bool
    """Whether a query has succeeded. Until then there are no figures to give."""


@dataclass(frozen=True)
class Task:
    """A request with no tools. Its texts alternate between the user and the model."""

    texts: Sequence[str]
    instructions: str = ""
    is_for_sql: bool = False
