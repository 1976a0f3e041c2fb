"""An answer that has been read: its sentences, and the quantities that each one is about."""

from collections.abc import Hashable, Iterable
from functools import cached_property

from nlsql.grounding.citations import Filled, fill_citations
from nlsql.grounding.evidence import Evidence
from nlsql.grounding.facts import Facts
from nlsql.grounding.quantities import Context, Quantity, changes, grouped, series_of, totals
from nlsql.grounding.reader import Reader
from nlsql.grounding.sentences import Mention, Passage, context_of
from nlsql.language.vocabulary import language_of, vocabulary_of
from nlsql.sql.meaning import TIME


class Reading:
    def __init__(self, draft: str, facts: Facts) -> None:
        self.facts, self.filled = facts, fill_citations(draft, facts)
        self.evidence = Evidence(facts, self.filled.cells.values())
        self.vocabulary = vocabulary_of(language_of(draft) or language_of(facts.question))
        self.sentences = list(Reader(self.filled, self.evidence, self.vocabulary).sentences())
        self.whole = Passage(
            self.filled.text, [one for own in self.sentences for one in own.mentions]
        )
        self.spoken = self.whole.context("label")
        """Every label that it mentions. Of other dimensions it may speak in words of its own."""

    @cached_property
    def question(self) -> Context:
        sentences = Reader(Filled(self.facts.question), self.evidence, self.vocabulary).sentences()
        return context_of(one for sentence in sentences for one in sentence.mentions)

    @cached_property
    def series(self) -> dict[Hashable, list[Quantity]]:
        """The cells, their totals, and the changes of both over time."""
        levels, periods = list(self.evidence.cells.values()), self.spoken.get(TIME, set())
        for cells in grouped(levels, series_of).values():
            levels += totals(cells, periods) if len(cells) > 1 else ()
        return grouped([*levels, *self.evidence.tallies, *changes(levels, periods)], series_of)

    def topic(self, mention: Mention) -> Context:
        """Return the labels of each dimension that were last mentioned before it."""
        topic = dict(self.question)
        for sentence in self.sentences:
            topic |= context_of(one for one in sentence.of("label") if one.start < mention.start)
        return topic


def merged(one: Context, other: Context) -> Context:
    return {name: one.get(name, set()) | other.get(name, set()) for name in one | other}


def only(context: Context, dimension: str) -> Context:
    return {name: own for name, own in context.items() if name == dimension}


def without(context: Context, dimension: str) -> Context:
    return {name: own for name, own in context.items() if name != dimension}


def implied(figures: Iterable[Mention], context: Context) -> Context:
    """Return the labels that figures have, reading each as the context suggests."""
    found: Context = {}
    for figure in figures:
        likely = [own for own in figure.quantities if own.fits(context)] or figure.quantities
        for part in (part for own in likely[:2] for part in own.parts or [own]):
            for name, label in part.labels.items():
                found.setdefault(name, set()).add(label)
    return found
