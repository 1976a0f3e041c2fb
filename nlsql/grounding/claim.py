"""A word that makes a claim, and the quantities that it can be about."""

from collections.abc import Sequence

from nlsql.grounding.quantities import Context, Quantity
from nlsql.grounding.reading import Reading, implied
from nlsql.grounding.sentences import Mention, Passage, context_of
from nlsql.language.dates import Span, together
from nlsql.sql.meaning import TIME

Test = tuple[bool, Sequence[Quantity]]
"""Whether the words are true if they are about these quantities."""

DIRECTIONS = {"rise": 1, "gain": 1, "improve": 1, "fall": -1, "worsen": -1, "flat": 0}
COMPARISONS = {"more": 1, "above": 1, "over": 1, "or_more": 1, "ahead": 1, "better": 1, "equal": 0}
COMPARISONS |= dict.fromkeys(("less", "below", "under", "or_less", "behind", "worse"), -1)
EXTREMES = dict.fromkeys(("highest", "peak", "first", "most", "best", "nth"), 1)
EXTREMES |= {"lowest": -1, "trough": -1, "worst": -1, "extreme": 0}
SIGNS = DIRECTIONS | COMPARISONS | EXTREMES
LEVELS = ("cell", "total")
_PLACINGS = ("ahead", "behind", "first", "nth")
_JUDGEMENTS = ("improve", "worsen", "better", "worse", "best", "worst", *_PLACINGS)
_BASES = ("from", "than", "versus")


class Claim:
    def __init__(self, word: Mention, sentence: Passage, reading: Reading) -> None:
        self.word, self.sentence, self.reading = word, sentence, reading
        clauses = sentence.split("comma", "break", "except")
        at = next(at for at, own in enumerate(clauses) if word in own.mentions)
        self.clause, self.span = clauses[at], Passage(sentence.text, list(clauses[at].mentions))
        """The span adds clauses that only give the labels or figures, as ", at 48,200" does."""
        for other in clauses[at + 1 : at + 3]:
            if not self._goes_on_in(other):
                break
            self.span.mentions += other.mentions
        if at and self.clause.mentions[0].kind == "comma" and self._goes_on_in(clauses[at - 1]):
            self.span.mentions[:0] = clauses[at - 1].mentions
        rates = (
            one for one in self.clause.of("derived") if not sentence.beside(one, -1, 3).of("figure")
        )
        self.is_of_a_rate = any(rates)
        """In "$4 per unit", the figure is the rate already."""
        self.is_each = bool(self.clause.of("all", "none"))
        step = -1 if reading.vocabulary.has_postpositions else 1
        excepted = (sentence.beside(one, step, 8, 3) for one in sentence.of("except"))
        self.excepted = [one for near in excepted for one in near.of("label")]
        self.named = context_of(one for one in self.span.of("label") if one not in self.excepted)
        if self.is_each and (period := together(self.named.get(TIME, ()))):
            is_open = len(self.named[TIME]) == 1 and self.clause.of("since", "from")
            self.named[TIME] = {
                Span(period.first, (period.last[0] and 9999, 12, 31)) if is_open else period
            }
        figures = self.span.split(*_BASES)[0].of("figure") or self.span.of("figure")[:1]
        self.context = implied(figures, self.named) | self.named
        # In "none of the orders", the orders are the rows and no measure.
        quantified = (sentence.beside(one, 1, 6) for one in self.clause.of("all", "none"))
        subjects = [one for near in quantified for one in near.mentions]
        self.measures = context_of(one for one in self.clause.of("measure") if one not in subjects)
        self.context |= self.measures

    def _goes_on_in(self, other: Passage) -> bool:
        is_next = bool(other.mentions) and other.mentions[0].start > self.word.start
        if other.of(*SIGNS, "change", "multiple", "except") or (is_next and other.of("break")):
            return False
        opening, first = other.mentions[:1], other.of("figure", "label")[:1]
        is_close = first and other.gap(*opening, *first) <= (30 if other.of("with") else 11)
        if is_next and (not is_close or opening[0].text.isalpha()):
            return False
        is_range = other.of(*_BASES) or (self.span.of(*_BASES) and self.word.kind not in EXTREMES)
        kinds = ("figure", "label")
        return bool(is_range) or not any(self.span.of(kind) and other.of(kind) for kind in kinds)

    def governed(self, marker: Mention, *kinds: str) -> list[Mention]:
        """Return the mention that "from" or "than" governs, if it is of these kinds."""
        step = -1 if self.reading.vocabulary.has_postpositions else 1
        near = self.sentence.beside(marker, step, reach=8, most=3)
        return near.split("multiple", "given")[0].of(*kinds)[:1]

    def is_left_out(self, one: Quantity) -> bool:
        return any(own.labels.keys() & one.labels and one.fits(own.labels) for own in self.excepted)

    def about(self, context: Context, *kinds: str) -> list[Quantity]:
        """List those that fit the context and the topic, and have the most of their labels."""
        topic = {} if self.is_each else self.reading.topic(self.word)
        wanted = {name: topic[name] for name in topic.keys() & self.reading.spoken.keys() - {TIME}}
        wanted |= context
        found = [
            one
            for series in self.reading.series.values()
            if series[0].kind in kinds and (series[0].is_ratio or not self.is_of_a_rate)
            for one in series
            if (one.parts[1] if one.parts else one).fits(wanted) and not self.is_left_out(one)
        ]
        most = max((len(context.keys() & one.labels.keys()) for one in found), default=0)
        return [one for one in found if len(context.keys() & one.labels.keys()) == most]

    def order(self, one: Quantity) -> int:
        """Return 1 if its query puts or picks the highest first, -1 for the lowest, or else 0."""
        meaning = self.reading.facts.meaning(one.cell)
        picked = {"max": 1, "min": -1}.get("".join(meaning.functions), 0)
        return meaning.order or picked * (one.cell.result.rows.count == 1)

    def signs(self, one: Quantity) -> set[int]:
        """Return the signs that the word may have. "Better" depends on what is measured."""
        sign, kind = SIGNS.get(self.word.kind, 0), self.word.kind
        measures = self.sentence.beside(self.word, 1, 2).of("measure")
        has_a_measure = any(not self.sentence.text.startswith("-", own.end) for own in measures)
        is_a_pace = kind in ("better", "worse") and self.clause.of("rise", "fall")
        if kind == "extreme" or is_a_pace or (kind == "most" and not has_a_measure):
            # The most punctual has the fewest delays, and costs can grow faster.
            return {1, -1}
        if kind not in _JUDGEMENTS:
            return {sign}
        polarity = self.reading.facts.column_name(one.cell).polarity
        if kind in _PLACINGS:
            # One can lead in delays.
            return {sign, sign * (polarity or self.order(one) or 1)}
        if polarity:
            return {sign * polarity}
        return {sign, -sign if kind in DIRECTIONS else self.order(one) or sign}
