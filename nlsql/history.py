"""A conversation so far, shrunk to what a follow-up needs."""

from dataclasses import dataclass

from nlsql.core.results import Result, clipped
from nlsql.events import Finished, Status

_CHARACTERS = 6000
"""About 1,500 tokens. The oldest exchanges go first."""
_ANSWER_CHARACTERS = 1000
_STEP_OVERHEAD = 100
_MAX_DROPPED = 20


@dataclass(frozen=True)
class Exchange:
    question: str | None
    """None for SQL that the user typed."""
    answer: str | None
    """With no hidden value in it."""
    results: tuple[Result, ...]
    is_private: bool = False
    """Whether the model wrote its part without seeing any value."""

    @property
    def characters(self) -> int:
        steps = (str(result.action) + str(result.rows.columns) for result in self.results)
        texts = (self.question or "", self.answer or "", *steps)
        return sum(len(text) + _STEP_OVERHEAD for text in texts)


@dataclass(frozen=True)
class History:
    exchanges: tuple[Exchange, ...] = ()
    dropped: tuple[str, ...] = ()
    """The questions of exchanges that no longer fit, and are not yet in the summary."""
    summary: str = ""

    @property
    def questions(self) -> list[str]:
        return [exchange.question for exchange in self.exchanges if exchange.question]

    @property
    def results(self) -> list[Result]:
        return [result for exchange in self.exchanges for result in exchange.results]

    @property
    def is_private(self) -> bool:
        return any(exchange.is_private for exchange in self.exchanges[-1:])

    def after(self, finished: Finished) -> "History":
        answer = finished.answer
        has_failed = answer.error or answer.status is Status.CANCELLED
        if has_failed or not (answer.text or finished.results):
            return self
        text = answer.redacted_text and clipped(answer.redacted_text, _ANSWER_CHARACTERS)
        latest = Exchange(finished.question, text, finished.results, finished.is_private)
        kept = [*self.exchanges, latest]
        dropped = [] if finished.summary else list(self.dropped)
        while len(kept) > 1 and sum(exchange.characters for exchange in kept) > _CHARACTERS:
            dropped += filter(None, [kept.pop(0).question])
        return History(
            tuple(kept), tuple(dropped[-_MAX_DROPPED:]), finished.summary or self.summary
        )
