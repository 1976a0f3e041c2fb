"""Judging a small model's queries by what they gave, how they agree, and how likely they were."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from nlsql.agent.small.comparison import are_unequal, periods_compared
from nlsql.agent.small.prompt import years_in
from nlsql.checks.mistakes import CHECKS
from nlsql.core.compare import same_rows
from nlsql.core.results import BREACHES, Result
from nlsql.events import Observation
from nlsql.model.messages import Call, Reply

# Log-probabilities of a query. Most of those above the first were right on the tuning questions.
_SURE = -1.2
_PLAUSIBLE = -3.0
_ENOUGH_TO_AGREE = 3
# These are about the data, and another query would not change them.
_MISTAKES = {*CHECKS, *BREACHES} - {"tie_at_limit", "number_as_text"}


class Flaw(IntEnum):
    """From the least to the worst."""

    NONE = 0
    FINDS_NOTHING = 1
    UNEQUAL_PERIODS = 2
    LACKS_A_YEAR = 3
    CHECK_FIRED = 4
    FAILED = 5


_DESCRIPTIONS = {
    Flaw.FINDS_NOTHING: "The query finds nothing.",
    Flaw.UNEQUAL_PERIODS: "The query compares periods of different lengths.",
    Flaw.LACKS_A_YEAR: "The query leaves out a year that the question names.",
    Flaw.CHECK_FIRED: "A check found a possible mistake.",
    Flaw.FAILED: "The query failed.",
}


@dataclass(frozen=True)
class Sample:
    reply: Reply
    observation: Observation
    question: str = ""

    @property
    def call(self) -> Call:
        return self.reply.calls[0]

    @property
    def result(self) -> Result | None:
        return self.observation.result

    @property
    def confidence(self) -> float:
        """An endpoint that reports none is taken to be sure."""
        return self.reply.confidence or 0

    @cached_property
    def flaw(self) -> Flaw:
        if not (result := self.result):
            return Flaw.FAILED
        if any(caveat.kind in _MISTAKES for caveat in result.rows.caveats):
            return Flaw.CHECK_FIRED
        # "After 2024" may be written with 2025.
        written = years_in(result.query.sql if result.query else "")
        if any(written.isdisjoint((year - 1, year, year + 1)) for year in years_in(self.question)):
            return Flaw.LACKS_A_YEAR
        if are_unequal(periods_compared(result)):
            return Flaw.UNEQUAL_PERIODS
        finds_nothing = result.rows.have_been_read and result.rows.is_blank
        return Flaw.FINDS_NOTHING if finds_nothing else Flaw.NONE

    def supporters(self, samples: Sequence["Sample"]) -> list["Sample"]:
        """Return those that gave the same rows, which includes this one if it ran."""
        return [
            other
            for other in samples
            if self.result
            and other.result
            and (self.result.rows.have_been_read or self.result.query == other.result.query)
            and self.result.rows.count == other.result.rows.count
            and same_rows(self.result.rows.values, other.result.rows.values, is_ordered=False)
        ]


def best_of(samples: Sequence[Sample]) -> Sample:
    return min(samples, key=lambda own: (own.flaw, -len(own.supporters(samples)), -own.confidence))


def doubt_about(best: Sample, samples: Sequence[Sample]) -> str:
    """Say why another sample is worth its time, if it is."""
    if best.flaw:
        return _DESCRIPTIONS[best.flaw]
    agreeing = len(best.supporters(samples))
    is_disputed = any(not own.flaw for own in samples if not best.supporters([own]))
    is_sure = best.confidence >= _SURE and (agreeing > 1 or not is_disputed)
    if is_sure or agreeing >= _ENOUGH_TO_AGREE:
        return ""
    return "The samples disagree." if is_disputed else "The model is unsure of the query."


def warning_about(best: Sample, samples: Sequence[Sample]) -> str:
    """Return what the user should be told of the chosen one. A check gives its own warning."""
    if best.flaw is Flaw.CHECK_FIRED:
        return ""
    agreeing, doubt = len(best.supporters(samples)), doubt_about(best, samples)
    if best.flaw:
        cause = _DESCRIPTIONS[best.flaw].replace("The query", "it").rstrip(".")
    elif doubt and agreeing < len(samples):
        cause = f"only {agreeing} of the model's {len(samples)} tries gave these rows"
    elif doubt or best.confidence < _PLAUSIBLE:
        cause = "the model was unsure of it"
    else:
        return ""
    return f"The query may be wrong: {cause}."
