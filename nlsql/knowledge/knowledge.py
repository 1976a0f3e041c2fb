"""All of a session's knowledge, and what bears on a question."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import TypeVar

from nlsql.knowledge.entries import (
    Definition,
    Domain,
    Example,
    Metric,
    Passage,
    Rule,
    TableNote,
    TrustedQuery,
)
from nlsql.knowledge.terms import Terms
from nlsql.language.search import TextIndex
from nlsql.language.words import terms_of, words_of

_SIMILAR = 0.4
_ENOUGH_DEFINITIONS = 12
_ALWAYS_FITS = 2000
# These say what kind of answer is wanted, and not what it is about.
_ASKING = frozenset(terms_of("many much list show give tell find"))
_Entry = TypeVar("_Entry")


@dataclass
class Knowledge:
    definitions: list[Definition] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    notes: list[TableNote] = field(default_factory=list)
    domains: list[Domain] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    queries: list[TrustedQuery] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """A message for each file that was left out, or is stale."""
    stale: list[str] = field(default_factory=list)
    """Those of the messages that a metric's rows must carry."""
    versions: list[tuple[str, str]] = field(default_factory=list)
    """Each folder, with a digest that changes whenever a file in it does."""

    def add(self, other: "Knowledge") -> None:
        for own in fields(self):
            getattr(self, own.name).extend(getattr(other, own.name))

    @property
    def is_searchable(self) -> bool:
        """Whether there may be more than a prompt holds."""
        sizes = accumulate(
            len(str(own)) for own in (*self.definitions, *self.metrics, *self.queries)
        )
        return bool(self.passages) or any(size > _ALWAYS_FITS for size in sizes)

    @cached_property
    def terms(self) -> Terms:
        return Terms([*self.definitions, *(metric.definition for metric in self.metrics)])

    def definitions_besides(self, compiled: Iterable[Metric]) -> list[Definition]:
        """Return the definitions, with one for each metric whose SQL the model must write."""
        names = {metric.name for metric in compiled}
        by_hand = (metric.definition for metric in self.metrics if metric.name not in names)
        return [*self.definitions, *by_hand]

    def definitions_for(self, text: str) -> list[Definition]:
        """Find the terms in a text, longest first, then the terms that their definitions use."""
        found: dict[Definition, None] = {}
        texts = [text]
        for current_text in texts:
            new = [own for own in self.terms.anywhere_in(current_text) if own not in found]
            found |= dict.fromkeys(sorted(new, key=lambda definition: -len(definition.term)))
            # In a large glossary, nearly every term leads to every other.
            if len(found) >= _ENOUGH_DEFINITIONS:
                break
            texts += (definition.text for definition in new)
        return list(found)[:_ENOUGH_DEFINITIONS]

    def search(self, text: str, limit: int) -> list[Passage]:
        return best_matches(self.passages, lambda passage: passage.text, text, limit)

    def passages_for(self, question: str, limit: int) -> list[Passage]:
        """Find passages with a good part of the question's words, since nobody asked for them."""
        wanted = _subject(question)
        needed = min(len(wanted), max(2, len(wanted) // 3))
        found = self.search(question, limit)
        return [passage for passage in found if len(wanted & _subject(passage.text)) >= needed]


def best_matches(
    entries: Sequence[_Entry], text_of: Callable[[_Entry], str], query: str, limit: int
) -> list[_Entry]:
    """Find the entries that have any of the query's words, best first."""
    if not entries:
        return []
    found = _index_of(tuple(map(text_of, entries))).search(words_of(query), limit)
    return [entries[int(place)] for place, _ in found]


@lru_cache(maxsize=8)
def _index_of(texts: tuple[str, ...]) -> TextIndex:
    index = TextIndex(sqlite3.connect(":memory:", check_same_thread=False, cached_statements=0))
    index.add((str(place), text) for place, text in enumerate(texts))
    return index


def similar_examples(examples: Iterable[Example], question: str) -> list[Example]:
    """Find the examples whose questions resemble this one, best first."""
    wanted = _subject(question)

    def likeness(example: Example) -> float:
        terms = _subject(example.question)
        return 2 * len(terms & wanted) / (len(terms) + len(wanted) or 1)

    similar = [example for example in examples if likeness(example) >= _SIMILAR]
    # Reversed after sorting, so that the later of two equals comes first.
    return sorted(similar, key=likeness)[::-1]


@lru_cache(maxsize=10_000)
def _subject(text: str) -> frozenset[str]:
    return frozenset(terms_of(text)) - _ASKING
