"""What one run may spend, in time, tokens and money, and what it has spent."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from nlsql.errors import BudgetError


@dataclass(frozen=True)
class Usage:
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    cost: float | None = None
    """In US dollars, if the price of every call is known."""


@dataclass(frozen=True)
class Spending:
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars, or None if the price is not known."""


class Budget:
    def __init__(
        self, seconds: float = math.inf, tokens: int | None = None, cost: float | None = None
    ) -> None:
        self.seconds = seconds
        self._max_tokens, self._max_cost = tokens, cost
        self._deadline = time.monotonic() + seconds
        self._spent: list[Spending] = []
        self.is_spent = False

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def check(self, planned: Spending | None = None) -> None:
        """Raise BudgetError if time is up, or if what is `planned` would pass a limit."""
        try:
            self._check(planned)
        except BudgetError:
            self.is_spent = True
            raise

    def _check(self, planned: Spending | None) -> None:
        if self.seconds_left <= 0:
            raise BudgetError(f"Stopped at the run's limit of {self.seconds:g} s (--run-timeout).")
        if planned is None:
            return
        total = [*self._spent, planned]
        tokens = sum(call.input_tokens + call.output_tokens for call in total)
        if self._max_tokens and tokens > self._max_tokens:
            raise BudgetError(
                f"Stopped at the limit of {self._max_tokens:,} tokens (--max-tokens)."
            )
        if self._max_cost and sum(call.cost or 0 for call in total) > self._max_cost:
            raise BudgetError(f"Stopped at the limit of ${self._max_cost:g} (--max-cost).")

    def charge(self, spending: Spending) -> None:
        self._spent.append(spending)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock, while a person makes up their mind."""
        left = self.seconds_left
        try:
            yield
        finally:
            self._deadline = time.monotonic() + left

    def usage(self, seconds: float) -> Usage:
        costs = [call.cost for call in self._spent if call.cost is not None]
        # A part of the cost would pass for the whole.
        is_priced = costs and len(costs) == len(self._spent)
        return Usage(
            model_calls=len(self._spent),
            input_tokens=sum(call.input_tokens for call in self._spent),
            output_tokens=sum(call.output_tokens for call in self._spent),
            seconds=seconds,
            cost=round(sum(costs), 10) if is_priced else None,
        )
