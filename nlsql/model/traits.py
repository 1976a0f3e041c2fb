"""What is known of a model before it is asked: from the configuration, or from its name."""

from dataclasses import dataclass, field
from typing import Literal

from nlsql.config import ProtocolName
from nlsql.core.budget import Spending
from nlsql.model.messages import Json

Api = Literal["chat", "responses"]
_MILLION = 1_000_000


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float
    cached_input: float | None = None


@dataclass(frozen=True)
class Traits:
    name: str
    api: Api = "chat"
    is_api_fixed: bool = False
    protocol: ProtocolName = "auto"
    context_tokens: int | None = None
    price: Price | None = None
    parameters: Json = field(default_factory=dict)
    is_local: bool = False

    def spending(self, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> Spending:
        if (price := self.price) is None:
            return Spending(input_tokens, output_tokens)
        cost = input_tokens * price.input + output_tokens * price.output
        if price.cached_input is not None:
            cost -= min(cached_tokens, input_tokens) * (price.input - price.cached_input)
        return Spending(input_tokens, output_tokens, cost / _MILLION)


DEFAULT_MODEL = "gpt-6-luna"
LIST_PRICES = {DEFAULT_MODEL: Price(0.10, 0.50), "gpt-6.2-sol": Price(2, 10)}
"""As of December 2026."""

USUAL_CONTEXT_TOKENS = 32_768
LOCAL_CONTEXT_TOKENS = 8192
SMALL_CONTEXT_TOKENS = 4096
"""Ollama's and LM Studio's default. Neither says when a request is longer."""
