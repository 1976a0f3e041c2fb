"""The interface between a model and what carries its requests: an endpoint or a recording."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Literal, Protocol

import pydantic
from pydantic import NonNegativeInt

from nlsql.errors import ModelError
from nlsql.model.messages import Json
from nlsql.model.traits import Api

Token = tuple[str, float]
"""Its text and its log-probability."""
FaultKind = Literal[
    "transient",  # Wait, and retry.
    "timeout",  # Retry once.
    "overflow",  # Send less.
    "rejected",  # Write the request another way.
    "missing",  # Use the other API.
    "permanent",  # Give up.
]


class FaultError(ModelError):
    def __init__(
        self, kind: FaultKind, message: str, detail: str = "", retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.detail = detail
        """The provider's own words."""
        self.retry_after = retry_after


@dataclass(frozen=True)
class Attempt:
    run: str
    question: str
    api: Api
    body: Json
    seconds: float
    meanwhile: Callable[[], None]
    """The transport calls it once the request is on its way."""


# Validated, because the SDK passes on whatever an endpoint sends.
@pydantic.dataclasses.dataclass(frozen=True)
class Completion:
    message: Json
    """In the form of a Chat message, whichever API gave it, with the provider's own fields."""
    finish_reason: str | None = None
    input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None
    cached_tokens: NonNegativeInt = 0
    cache_write_tokens: NonNegativeInt = 0
    cost: float | None = None
    """In US dollars, if the provider reports it."""
    fingerprint: str | None = None
    tokens: tuple[Token, ...] = ()
    """Those of the reply, if their probabilities were asked for."""


@dataclass(frozen=True)
class Piece:
    """A part of a reply that is still arriving."""

    text: str
    is_prose: bool
    """False for the arguments of a call, which are counted but not shown."""


ReplyStream = Generator[Piece, None, Completion]


class Transport(Protocol):
    def send(self, attempt: Attempt) -> ReplyStream:
        """Yield the reply's pieces and return the whole, or raise FaultError."""

    def context_window(self, model: str) -> int | None:
        """Return the window that the endpoint reports for a model, if it reports one."""
