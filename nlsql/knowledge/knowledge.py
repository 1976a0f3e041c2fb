"""All of a session's knowledge, and what bears on a question."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from threading import Lock

from nlsql.language.search import TextIndex
from nlsql.language.words import CJK, split_name, stem, terms_of, without_accents, words_of

_SIMILAR = 0.4
# These say what kind of answer is wanted, and not what it is about.
_ASKING = frozenset(terms_of("many much list show give tell find"))


@dataclass(frozen=True)
class Definition:
    term: str
    text: str
    database: str | None = None


@dataclass(frozen=True)
class TableNote:
    table: str
    text: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    database: str | None = None


@dataclass(frozen=True)
class Domain:
    name: str
    tables: tuple[str, ...]
    """Patterns."""
    description: str = ""
    database: str | None = None


@dataclass(frozen=True)
class Example:
    question: str
    queries: tuple[str, ...]
    database: str | None = None
    shape_only: bool = False
    """It may be another database's, so the model gets neither its question nor its values."""


@dataclass(frozen=True)
class Passage:
    document: str
    text: str


@dataclass
class Knowledge:
    definitions: list[Definition] = field(default_factory=list)
    notes: list[TableNote] = field(default_factory=list)
    domains: list[Domain] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    _lock: Lock = field(default_factory=Lock)

    def definitions_for(self, text: str) -> list[Definition]:
        """Find the terms in a text, longest first, then the terms that their definitions use."""
        found: list[Definition] = []
        texts = [text]
        for current_text in texts:
            stems = set(_stems(current_text))
            used = [
                definition
                for definition in self.definitions
                if _is_in(definition.term, current_text, stems)
            ]
            new = [definition for definition in used if definition not in found]
            found += sorted(new, key=lambda definition: -len(definition.term))
            texts += (definition.text for definition in new)
        return found

    def search(self, text: str, limit: int) -> list[Passage]:
        with self._lock:
            found = self._index.search(words_of(text), limit) if self.passages else []
        return [Passage(*hit) for hit in found]

    def passages_for(self, question: str, limit: int) -> list[Passage]:
        """Find passages with a good part of the question's words, since nobody asked for them."""
        wanted = _subject(question)
        needed = min(len(wanted), max(2, len(wanted) // 3))
        found = self.search(question, limit)
        return [passage for passage in found if len(wanted & _subject(passage.text)) >= needed]

    @cached_property
    def _index(self) -> TextIndex:
        index = TextIndex(sqlite3.connect(":memory:", check_same_thread=False))
        index.add((passage.document, passage.text) for passage in self.passages)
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


def _is_in(term: str, text: str, stems: set[str]) -> bool:
    if CJK.search(term):
        return term.casefold() in text.casefold()
    if term.isupper() and not words_of(term):
        # IT, and not "it".
        return term in text
    terms = terms_of(term) or _stems(term)
    return bool(terms) and stems.issuperset(terms)


def _stems(text: str) -> Sequence[str]:
    words = split_name(without_accents(text))
    # KPIs is KPI, and not KP and Is.
    words += without_accents(text).lower().split()
    return [stem(word.strip(".,;:?!()'\"")) for word in words]


@lru_cache(maxsize=10_000)
def _subject(text: str) -> frozenset[str]:
    return frozenset(terms_of(text)) - _ASKING
