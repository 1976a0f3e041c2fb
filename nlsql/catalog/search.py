"""Table search: an index of names and comments, and a ranking that counts joined tables too."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import pairwise

from nlsql.catalog.joins import with_likely_joins
from nlsql.core.schema import ForeignKey, Table
from nlsql.events import OnProgress, Progress
from nlsql.language.words import CJK, equivalents, stem, terms_of, words_of

_MIN_LOOK_ALIKES = 3
_SERIAL = re.compile(
    r"\d+|(?<=_)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?![a-z])", re.IGNORECASE
)
_TABLES_PER_REPORT = 500
# How much a term says about a table, by where it is found.
NAME, COLUMN, COMMENT = 1.0, 0.55, 0.35

Postings = dict[str, dict[int, float]]
"""For each term, the tables that have it, by their place, and how much it says about them."""
Clue = dict[int, float]
"""What one word, value or example adds to each table, by its place."""

# A question uses these for what to do with the rows, far more often than for a table.
OPERATIONS = frozenset(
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


def fold_look_alikes(tables: Sequence[Table]) -> list[Table]:
    names = {table.sql_name for table in tables}
    families: dict[object, list[Table]] = defaultdict(list)
    for table in tables:
        if table.parent not in names:
            shape = frozenset(
                (column.name, column.type, column.is_secret) for column in table.columns
            )
            about = _SERIAL.sub("#", f"{table.name} {table.comment}")
            families[about, shape].append(table)
    entries = []
    for family in families.values():
        if len(family) < _MIN_LOOK_ALIKES:
            entries += family
        else:
            family.sort(key=lambda member: re.sub(r"\d+", lambda n: n[0].zfill(20), member.name))
            entries.append(
                replace(family[-1], look_alikes=tuple(member.sql_name for member in family))
            )
    return entries


@dataclass(frozen=True)
class Index:
    tables: tuple[Table, ...]
    """With look-alikes folded into one table, and with inferred joins."""
    places: dict[str, int]
    """By `sql_name`. A table that is folded away has the place of the one that stands for it."""
    postings: Postings
    name_terms: tuple[frozenset[str], ...]
    neighbours: tuple[tuple[int, ...], ...]


def build_index(all_tables: Sequence[Table], on_progress: OnProgress) -> Index:
    def report(share: float) -> None:
        if len(all_tables) > _TABLES_PER_REPORT:
            on_progress(Progress(f"Indexing {len(all_tables):,} tables", share))

    report(0)
    try:
        return _build(all_tables, report)
    finally:
        report(1)


def _build(all_tables: Sequence[Table], report: Callable[[float], None]) -> Index:
    tables = with_likely_joins(fold_look_alikes(all_tables))
    places = {
        name: place
        for place, table in enumerate(tables)
        for name in (table.sql_name, *table.look_alikes)
    }
    postings: Postings = defaultdict(dict)
    neighbours: list[set[int]] = [set() for _ in tables]
    for place, table in enumerate(tables):
        if place % _TABLES_PER_REPORT == 0:
            report(0.5 + 0.5 * place / len(tables))
        for text, weight in _texts(table):
            for term in terms_of(text):
                postings[term][place] = max(weight, postings[term].get(place, 0))
        for key in table.foreign_keys:
            if (other := places.get(key.target_table, place)) != place:
                neighbours[place].add(other)
                neighbours[other].add(place)
    names = tuple(frozenset(terms_of(table.path[-1])) for table in tables)
    return Index(tuple(tables), places, dict(postings), names, tuple(map(tuple, neighbours)))


def with_keys(index: Index, keys: Mapping[str, Sequence[ForeignKey]]) -> Index:
    """Add joins, by each table's `sql_name`. They take the place of guesses about their columns."""
    if not keys:
        return index
    tables, neighbours = list(index.tables), list(index.neighbours)
    for name, added in keys.items():
        if (place := index.places.get(name)) is None:
            continue
        own = tables[place].foreign_keys
        ranked = sorted([*added, *own], key=lambda key: key.is_inferred)
        by_columns = {key.columns: key for key in reversed(ranked)}
        tables[place] = replace(tables[place], foreign_keys=tuple(reversed(by_columns.values())))
        for other in {index.places.get(key.target_table, place) for key in added} - {place}:
            if other not in neighbours[place]:
                neighbours[place] += (other,)
                neighbours[other] += (place,)
    return replace(index, tables=tuple(tables), neighbours=tuple(neighbours))


def _texts(table: Table) -> Iterator[tuple[str, float]]:
    yield table.name, COLUMN
    yield table.path[-1], NAME
    yield table.comment or "", COLUMN
    for column in table.columns:
        yield column.name, COLUMN
        yield column.comment or "", COMMENT


def clues_in(text: str, index: Index, note_postings: Postings) -> dict[str, Clue]:
    """Score the tables for each term of the text, by the index and by the user's notes."""
    words = words_of(_SORTING.sub(" ", text))
    clues: dict[str, Clue] = {stem(word): {} for word in words}
    variants = [(stem(word), *variant) for word in set(words) for variant in _variants(word, index)]
    for first, second in pairwise(words):
        variants += [(stem(word), stem(first + second), 1.0) for word in (first, second)]
    for term, variant, likelihood in variants:
        for postings in (index.postings.get(variant, {}), note_postings.get(variant, {})):
            score = likelihood * rarity(
                max(len(postings), len(index.postings.get(term, ()))), index
            )
            if term in OPERATIONS or term.isdigit():
                score *= _OPERATION
            for place, weight in postings.items():
                clues[term][place] = max(score * weight, clues[term].get(place, 0))
    return clues


def rarity(tables_with_it: int, index: Index) -> float:
    return math.log(1 + len(index.tables) / (tables_with_it + 0.5))


def rank(clues: Mapping[str, Clue], index: Index) -> list[int]:
    """Return the places of the tables that the clues match, and of their neighbours, best first."""
    own: dict[int, float] = defaultdict(float)
    for clue in clues.values():
        for place, score in clue.items():
            own[place] += score
    seeds = set(nlargest(_SEEDS, own, key=own.__getitem__))
    around = {seed: _around(seed, index) for seed in seeds}
    scores: dict[int, float] = defaultdict(float)
    for term, clue in clues.items():
        reached = dict(clue)
        for seed in seeds.intersection(clue):
            for place, nearness in around[seed]:
                reached[place] = max(clue[seed] * nearness, reached.get(place, 0))
        for place, score in reached.items():
            scores[place] += score
            if term in (name := index.name_terms[place]):
                scores[place] += _WHOLE_NAME * NAME * score * len(name & clues.keys()) / len(name)
    return sorted(scores, key=lambda place: (-scores[place], place))


def _around(place: int, index: Index) -> Sequence[tuple[int, float]]:
    near = index.neighbours[place][:_MAX_NEIGHBOURS]
    further = {
        other for neighbour in near for other in index.neighbours[neighbour][:_MAX_NEIGHBOURS]
    }
    return [(other, _NEIGHBOUR) for other in near] + [
        (other, _SECOND_NEIGHBOUR) for other in further
    ]


def _variants(word: str, index: Index) -> Iterator[tuple[str, float]]:
    """Yield the terms that a schema might use for the word, each with its likelihood."""
    term = stem(word)
    yield term, 1.0
    yield from ((synonym, _EQUIVALENT) for synonym in equivalents(term))
    if len(word) < 4 or CJK.search(word) or term in OPERATIONS:
        return
    for other in index.postings:
        if len(other) > len(term) + 1 and (other.startswith(term) or other.endswith(term)):
            yield other, _PART
        elif other[0] == word[0] and 2 < len(other) < len(word) and _abbreviates(other, word):
            yield other, _ABBREVIATION


def _abbreviates(short: str, word: str) -> bool:
    """Whether `short` is a prefix of the word, or some of its consonants in order."""
    letters = iter(word)
    has_vowels = not set(short[1:]).isdisjoint("aeiou")
    return word.startswith(short) or (not has_vowels and all(letter in letters for letter in short))
