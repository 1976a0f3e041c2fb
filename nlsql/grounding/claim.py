"""A word that makes a claim, and the quantities that it can be about."""

from collections.abc import Sequence

from nlsql.grounding.quantities import MEASURE, Context, Quantity
from nlsql.grounding.reading import Reading, implied
from nlsql.grounding.sentences import Mention, Passage, context_of
from nlsql.language.dates import together
from nlsql.language.vocabulary import polarity_of
from nlsql.sql.meaning import TIME

Test = tuple[bool, Sequence[Quantity]]
"""Whether the words are true if they are about these quantities."""

DIRECTIONS = {"rise": 1, "fall": -1, "improve": 0, "worsen": 0}
COMPARISONS = {"more": 1, "above": 1, "ahead": 1, "less": -1, "below": -1, "behind": -1, "equal": 0}
EXTREMES = {
    "highest": 1,
    "peak": 1,
    "first": 1,
    "most": 1,
    "second": 1,
    "lowest": -1,
    "extreme": 0,
    "best": 0,
    "worst": 0,
}
JUDGEMENTS = {"improve": 1, "worsen": -1, "best": 1, "worst": -1}
SIGNS = DIRECTIONS | COMPARISONS | EXTREMES
LEVELS = ("cell", "total")


class Claim:
    def __init__(self, word: Mention, sentence: Passage, reading: Reading) -> None:
        self.word, self.sentence, self.reading = word, sentence, reading
        self.sign = SIGNS.get(word.kind, 0)
        clauses = sentence.split("comma", "break")
        at = next(at for at, own in enumerate(clauses) if word in own.mentions)
        self.clause, self.span = clauses[at], Passage(sentence.text, list(clauses[at].mentions))
        """The span adds clauses that only give the labels or figures, as ", at 48,200" does."""
        if clauses[at + 1 :] and self._goes_on_in(clauses[at + 1]):
            self.span.mentions += clauses[at + 1].mentions
        if at and self.clause.mentions[0].kind == "comma" and self._goes_on_in(clauses[at - 1]):
            self.span.mentions[:0] = clauses[at - 1].mentions
        if word.kind == "most" and not sentence.beside(word, 1).of("measure"):
            # The most punctual has the fewest delays.
            self.sign = 0
        self.is_each = bool(self.clause.of("all", "none"))
        self.named = context_of(self.span.of("label"))
        if self.is_each and (period := together(self.named.get(TIME, ()))):
            self.named[TIME] = {period}
        self.context = (
            implied(
                self.span.split("versus", "from")[0].of("figure") or self.span.of("figure")[:1],
                self.named,
            )
            | self.named
        )
        if measures := context_of(self.clause.of("measure")):
            self.context |= measures
        elif MEASURE in self.context:
            self.context[MEASURE] |= reading.question.get(MEASURE, set())

    def _goes_on_in(self, other: Passage) -> bool:
        is_next = bool(other.mentions) and other.mentions[0].start > self.word.start
        if other.of(*SIGNS, "change", "multiple") or (is_next and other.of("break")):
            return False
        first = other.of("figure", "label")[:1]
        if is_next and not (
            first
            and other.gap(other.mentions[0], first[0]) < 12
            and not other.mentions[0].text.isalpha()
        ):
            return False
        is_range = other.of("from") or (self.span.of("from") and not other.of("label"))
        return bool(is_range) or not any(
            self.span.of(kind) and other.of(kind) for kind in ("figure", "label")
        )

    def governed(self, marker: Mention, *kinds: str) -> list[Mention]:
        """Return the mention that "from" or "than" governs, if it is of these kinds."""
        step = -1 if self.reading.vocabulary.has_postpositions else 1
        return self.sentence.beside(marker, step, reach=8, most=3).of(*kinds)[:1]

    def about(self, context: Context, *kinds: str) -> list[Quantity]:
        """List those that fit the context and the topic, and have the most of their labels."""
        topic = {} if self.is_each else self.reading.topic(self.word)
        wanted = {name: topic[name] for name in topic.keys() & self.reading.spoken.keys() - {TIME}}
        found = [
            one
            for series in self.reading.series.values()
            if series[0].kind in kinds and (series[0].is_ratio or not self.clause.of("derived"))
            for one in series
            if (one.parts[1] if one.parts else one).fits(wanted | context)
        ]
        named = context.keys()
        most = max((len(named & one.labels.keys()) for one in found), default=0)
        return [one for one in found if len(named & one.labels.keys()) == most]

    def sign_for(self, one: Quantity) -> int:
        """Return the word's sign. That of "improved" or "worst" depends on what is measured."""
        names = [
            one.cell.name,
            *self.reading.facts.meaning(one.cell.result, one.cell.column).sources,
        ]
        judgement = JUDGEMENTS.get(self.word.kind)
        return judgement * polarity_of(" ".join(names)) if judgement else self.sign

    def order(self, one: Quantity) -> int:
        """Return 1 if its query puts or picks the highest first, -1 for the lowest, or else 0."""
        meaning = self.reading.facts.meaning(one.cell.result, one.cell.column)
        picked = {"max": 1, "min": -1}.get("".join(meaning.functions), 0)
        return meaning.order or picked * (one.cell.result.rows.count == 1)
