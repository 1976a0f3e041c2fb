"""A model's API, context window and price, and what a call to it costs."""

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
    cache_write: float | None = None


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

    def spending(
        self, input_tokens: int, output_tokens: int, cached: int = 0, cache_writes: int = 0
    ) -> Spending:
        """Price a call. Tokens read from the cache or written to it are among `input_tokens`."""
        if (price := self.price) is None:
            return Spending(input_tokens, output_tokens)
        cached = min(cached, input_tokens)
        cache_writes = min(cache_writes, input_tokens - cached)
        cost = input_tokens * price.input + output_tokens * price.output
        for tokens, rate in ((cached, price.cached_input), (cache_writes, price.cache_write)):
            if rate is not None:
                cost += tokens * (rate - price.input)
        return Spending(input_tokens, output_tokens, cost / _MILLION)


def reported_cost(usage: Json) -> float | None:
    """Return the dollars that OpenRouter adds to a reply's usage."""
    amounts = [usage.get("cost")]
    if usage.get("is_byok"):
        # With the user's own key for a provider, `cost` is only OpenRouter's fee.
        amounts.append((usage.get("cost_details") or {}).get("upstream_inference_cost") or 0)
    valid = [amount for amount in amounts if isinstance(amount, int | float) and 0 <= amount < 1e6]
    return sum(valid) if valid == amounts else None


DEFAULT_MODEL = "gpt-6-luna"
LIST_PRICES = {
    DEFAULT_MODEL: Price(0.10, 0.50, cached_input=0.01, cache_write=0.125),
    "gpt-6.2-sol": Price(2, 10, cached_input=0.10, cache_write=2.50),
}
"""As of December 2026."""

KNOWN_CONTEXT_TOKENS = {
    # These take 922,000, but a request of more than 272,000 costs twice the list price.
    DEFAULT_MODEL: 272_000,
    "gpt-6-sol": 272_000,
    "gpt-6.2-sol": 272_000,
    "deepseek-flash": 1_000_000,
    "deepseek-v4-pro": 1_000_000,
}
ASSUMED_CONTEXT_TOKENS = 32_768
LOCAL_CONTEXT_TOKENS = 8192
SMALL_CONTEXT_TOKENS = 4096
"""Ollama's and LM Studio's default. Neither says when a request is longer."""
