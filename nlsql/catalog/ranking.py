"""Ranking tables for a question, by how much of it each one and its neighbours account for."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest
from itertools import pairwise

from nlsql.catalog.index import NAME, Index, Postings
from nlsql.catalog.lexicon import equivalents
from nlsql.words import CJK, stem, terms_of, words_of

Clue = dict[int, float]
"""What one word, value or example adds to each table, by its place."""

# A question uses these for what to do with the rows, far more often than for a table.
_OPERATIONS = frozenset(
    terms_of(
        "alphabetical alphabetically ascending average corresponding count descending different "
        "distinct fewer fewest find give greater greatest highest information largest least less "
        "list lowest many maximum minimum more most much number one return show smallest sort "
        "sorted tell three top total two unique"
    )
)
_OPERATION = 0.25
_SORTING = re.compile(r"\border(?:ed)? (?:\w+ )?by\b|\bin (?:\w+ ){0,2}order\b", re.IGNORECASE)
_EQUIVALENT, _PART, _ABBREVIATION = 0.75, 0.6, 0.4
_NEIGHBOUR, _SECOND_NEIGHBOUR = 0.6, 0.35
_WHOLE_NAME = 0.4
_SEEDS = 150
_MAX_NEIGHBOURS = 100


def clues_in(text: str, index: Index, added: Postings) -> dict[str, Clue]:
    """For each term. `added` is what the user's notes and domains add to the index."""
    words = words_of(_SORTING.sub(" ", text))
    clues: dict[str, Clue] = {stem(word): {} for word in words}
    readings = [(stem(word), *each) for word in set(words) for each in _readings(word, index)]
    for first, second in pairwise(words):
        readings += [(stem(each), stem(first + second), 1.0) for each in (first, second)]
    for term, reading, likelihood in readings:
        for postings in (index.postings.get(reading, {}), added.get(reading, {})):
            worth = likelihood * rarity(
                max(len(postings), len(index.postings.get(term, ()))), index
            )
            worth *= _OPERATION if term in _OPERATIONS or term.isdigit() else 1
            for place, weight in postings.items():
                clues[term][place] = max(worth * weight, clues[term].get(place, 0))
    return clues


def rarity(tables_with_it: int, index: Index) -> float:
    return math.log(1 + len(index.tables) / (tables_with_it + 0.5))


def rank(clues: Mapping[str, Clue], index: Index) -> list[int]:
    """The places of the tables that any clue points to, or to whose neighbours, best first."""
    own: dict[int, float] = defaultdict(float)
    for clue in clues.values():
        for place, worth in clue.items():
            own[place] += worth
    seeds = set(nlargest(_SEEDS, own, key=own.__getitem__))
    around = {seed: _around(seed, index) for seed in seeds}
    scores: dict[int, float] = defaultdict(float)
    for term, clue in clues.items():
        reached = dict(clue)
        for seed in seeds.intersection(clue):
            for place, nearness in around[seed]:
                reached[place] = max(clue[seed] * nearness, reached.get(place, 0))
        for place, worth in reached.items():
            scores[place] += worth
            if term in (name := index.name_terms[place]):
                scores[place] += _WHOLE_NAME * NAME * worth * len(name & clues.keys()) / len(name)
    return sorted(scores, key=lambda place: (-scores[place], place))


def _around(place: int, index: Index) -> Sequence[tuple[int, float]]:
    near = index.neighbours[place][:_MAX_NEIGHBOURS]
    further = {other for each in near for other in index.neighbours[each][:_MAX_NEIGHBOURS]}
    return [(each, _NEIGHBOUR) for each in near] + [(each, _SECOND_NEIGHBOUR) for each in further]


def _readings(word: str, index: Index) -> Iterator[tuple[str, float]]:
    """The terms by which a schema may mean the word, and how likely each is."""
    term = stem(word)
    yield term, 1.0
    yield from ((each, _EQUIVALENT) for each in equivalents(term))
    if len(word) < 4 or CJK.search(word) or term in _OPERATIONS:
        return
    for other in index.postings:
        if len(other) > len(term) + 1 and (other.startswith(term) or other.endswith(term)):
            yield other, _PART
        elif other[0] == word[0] and 2 < len(other) < len(word) and _abbreviates(other, word):
            yield other, _ABBREVIATION


def _abbreviates(short: str, word: str) -> bool:
    """By its beginning, or by some of its consonants."""
    letters = iter(word)
    has_vowels = not set(short[1:]).isdisjoint("aeiou")
    return word.startswith(short) or (not has_vowels and all(each in letters for each in short))
