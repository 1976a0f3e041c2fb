"""Finding tables by meaning, for a question whose words are not the schema's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nlsql.catalog.search import OPERATIONS, Clue, Index, rarity
from nlsql.core.schema import Table
from nlsql.events import OnProgress, Progress
from nlsql.language.words import split_name, stem, words_of
from nlsql.model.local.server import Embed

# These scripts have no spaces, so any run of a few characters may be a word.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+")
_WORD = re.compile(r"[^\s\d!-/:-@\[-`{-~\u3000-\u303f\uff00-\uff20]{2,}")
_SPAN_LENGTHS = (1, 2, 3, 4)
_MAX_SPANS = 300
_MAX_WORDS = 20_000
_AT_ONCE = 256
_SAME_WORD, _NEARLY_AS_CLOSE, _MEANINGS = 0.75, 0.08, 3
_PER_CHARACTER = 0.03
_LIKE_TABLES, _LIKENESS = 40, 30
_UNRELATED = 0.25


@dataclass(frozen=True)
class Vectors:
    tables: NDArray[np.float32]
    """Of their names and columns, by their places."""
    words: Sequence[str]
    """Those in the names of tables and columns."""
    of_words: NDArray[np.float32]


def build_vectors(index: Index, embed: Embed, on_progress: OnProgress) -> Vectors:
    names = [table.name for table in index.tables]
    names += (column.name for table in index.tables for column in table.columns)
    found = dict.fromkeys(word for name in dict.fromkeys(names) for word in words_of(name))
    words = [word for word in found if len(word.encode()) > 2 and not word.isdigit()][:_MAX_WORDS]
    texts = [*map(_text_of, index.tables), *words]
    task, parts = f"Indexing the meaning of {len(index.tables):,} tables", []
    try:
        for start in range(0, len(texts), _AT_ONCE):
            on_progress(Progress(task, start / len(texts)))
            parts.append(embed(texts[start : start + _AT_ONCE]))
    finally:
        on_progress(Progress(task, 1))
    vectors = np.concatenate(parts)
    return Vectors(vectors[: len(index.tables)], words, vectors[len(index.tables) :])


def _text_of(table: Table) -> str:
    name, *columns = (
        " ".join(split_name(own)) for own in (table.name, *(one.name for one in table.columns))
    )
    return f"{name}: {', '.join(columns)}"


def clues_by_meaning(text: str, vectors: Vectors, index: Index, embed: Embed) -> dict[str, Clue]:
    """Score the tables for the whole text, and for each schema word that a part of it means."""
    spans = list(_spans(text))[:_MAX_SPANS] if vectors.words else []
    whole, *parts = embed([text, *(text[span.start : span.stop] for span in spans)])
    likeness = vectors.tables @ whole
    best = np.argsort(-likeness)[: min(_LIKE_TABLES, len(likeness) // 2) + 1]
    floor = max(float(likeness[best[-1]]), 0) if likeness[best[0]] > _UNRELATED else 1
    scores = {int(place): _LIKENESS * (float(likeness[place]) - floor) for place in best}
    clues = {"the whole text": {place: score for place, score in scores.items() if score > 0}}
    for terms in _translations(spans, parts, vectors):
        if (closest := terms[0][0]) in OPERATIONS:
            continue
        clue, usual = clues.setdefault(closest, {}), len(index.postings.get(closest, ()))
        for term, certainty in terms:
            postings = index.postings.get(term, {})
            score = certainty * rarity(max(len(postings), usual), index)
            clue |= {at: max(score * weight, clue.get(at, 0)) for at, weight in postings.items()}
    return clues


def _translations(
    spans: Sequence[range], parts: Sequence[NDArray[np.float32]], vectors: Vectors
) -> Iterator[list[tuple[str, float]]]:
    """Yield the terms that each word may mean, with their certainty, the closest first.

    Where spans overlap, the one that is closest to a word of the schema is taken for the word.
    """
    found = []
    for span, part in zip(spans, parts, strict=True):
        likeness = vectors.of_words @ part
        best = [
            (float(likeness[at]), vectors.words[at]) for at in np.argsort(-likeness)[:_MEANINGS]
        ]
        found.append((best[0][0] + _PER_CHARACTER * min(len(span), max(_SPAN_LENGTHS)), span, best))
    taken: set[int] = set()
    for _, span, best in sorted(found, key=lambda own: -own[0]):
        least = max(_SAME_WORD, best[0][0] - _NEARLY_AS_CLOSE)
        if best[0][0] > _SAME_WORD and taken.isdisjoint(span):
            taken.update(span)
            # One character is more often part of a word than a whole one.
            scale = min(len(span) / 2, 1) / (1 - _SAME_WORD)
            yield [(stem(word), (own - _SAME_WORD) * scale) for own, word in best if own > least]


def _spans(text: str) -> Iterator[range]:
    for run in _UNSPACED.finditer(text):
        for start in range(*run.span()):
            yield from (
                range(start, start + own) for own in _SPAN_LENGTHS if start + own <= run.end()
            )
    spaced = _UNSPACED.sub(lambda run: " " * len(run[0]), text)
    yield from (range(*word.span()) for word in _WORD.finditer(spaced))
