"""One attempt at a reply: what is sent, what comes back, and what carries it."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Protocol

from nlsql.model.conversation import Json
from nlsql.model.traits import Api


@dataclass(frozen=True)
class Attempt:
    run: str
    question: str
    api: Api
    body: Json
    seconds: float


@dataclass(frozen=True)
class Completion:
    message: Json
    """In the form of a Chat message, whichever API gave it, with the provider's own fields."""
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    cost: float | None = None
    """As the provider reports it."""
    fingerprint: str | None = None
    log_probability: float | None = None
    """Of the whole reply, if that was asked for."""


@dataclass(frozen=True)
class Piece:
    """A part of a reply that is still arriving."""

    text: str
    is_for_people: bool = True
    """False for the arguments of a call."""


Arriving = Generator[Piece, None, Completion]


class Transport(Protocol):
    def send(self, attempt: Attempt) -> Arriving:
        """Raises FaultError."""
