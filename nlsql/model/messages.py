"""The requests and replies that the agent exchanges with a model, in no provider's form."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from nlsql.core.cache import CacheKey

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
    confidence: float | None = None
    """The log-probability of its query, if it has one and the endpoint reports that."""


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
    language: str | None = None
    """That of the question, if it is not English."""


@dataclass(frozen=True)
class Prompt:
    """In order of how often each part changes, so that providers can cache the start."""

    instructions: str
    example_schema: str
    examples: tuple[Demonstration, ...]
    context: str
    shows_every_table: bool

    @property
    def text(self) -> str:
        """All that it tells of the user's data."""
        return self.context


@dataclass(frozen=True)
class ShortPrompt(Prompt):
    """For a small model. Its `context` is the schema alone, so that its reading can be kept."""

    preface: str = ""
    """What goes before the question: the user's knowledge."""
    hints: str = ""
    """What goes after it."""
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The columns of each table that is shown, as a query must write them."""
    databases: Sequence[str] = ()
    names_a_year: bool = False
    language: str | None = None
    """That of the question, if it is not English, to which the title would drift."""

    @property
    def text(self) -> str:
        return f"{self.context}\n{self.preface}\n{self.hints}"


@dataclass(frozen=True)
class Prefix:
    """The start that many requests share."""

    END: ClassVar[str] = "\ufdd0"
    """Marks, in the last message, where the part that changes begins."""
    messages: Sequence[Json]
    key: CacheKey | None
    """The source that it tells of. With none, it is not kept on disk."""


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
    sample: int = 0
    """Which of several tries at this step it is."""


@dataclass(frozen=True)
class Task:
    """A request with no tools. Its texts alternate between the user and the model."""

    texts: Sequence[str]
    instructions: str = ""
