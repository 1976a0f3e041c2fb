"""Fuzzy matching of a question's words against stored values."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from nlsql.catalog.search import OPERATIONS
from nlsql.language.search import LabelledText, TextIndex
from nlsql.language.words import CJK, STOP_WORDS, in_pairs, stem, terms_of, without_accents

_CANDIDATES = 40
_MAX_WORDS = 40
_MIN_MISSPELT_CHARACTERS = 5
_MISSPELT, _NEAR_STEM = 85, 75
_MAX_PARTIAL_MATCHES = 3
# Questions about any data use these, and a long list of titles has most of them too.
_ORDINARY = OPERATIONS.union(
    terms_of(
        "time date hour day week month quarter year today last next first second latest recent new "
        "old oldest early late long longest short shortest big biggest small high low higher lower "
        "best worst good bad same other once twice four five ten half before after between since "
        "up down change compare grow growth rise fall drop increase decrease trend share percent "
        "rate ratio sum value amount money sale sell sold buy bought spend spent make made get got "
        "come go live work use need want like break"
    )
)
PROPER_NAME = re.compile(r"""(?<=[^.?!] )[A-Z]\w+|(?<!\w)['"“「][^'"”」]+""")


@dataclass(frozen=True)
class Match:
    table: str
    column: str
    value: str
    score: float
    """1 if the question has the whole of it."""


@dataclass(frozen=True)
class _Likeness:
    score: float = 0
    places: frozenset[int] = frozenset()
    """Of the question's words that the whole value accounts for."""


def resembling(
    question: str, texts: TextIndex, groups: Sequence[int], schema_terms: Collection[str]
) -> list[Match]:
    """Each of `texts` is labelled with its table, its column, and whether that has few values."""
    asked, names = _words(question), set(_words(" ".join(PROPER_NAME.findall(question))))
    wanted = [word for word in dict.fromkeys(asked) if word not in STOP_WORDS][:_MAX_WORDS]
    wanted += [word.lower() for word in re.findall(r"\b[A-Z]{2}\b", question)]
    ordinary = {word for word in wanted if stem(word) in _ORDINARY} - names
    own = {word for word in wanted if stem(word) not in schema_terms} - ordinary
    found = texts.search(wanted, _CANDIDATES, groups)
    for word in wanted:
        found += (exact := texts.search([word], _CANDIDATES, groups))
        if not exact and word in own and len(word) >= _MIN_MISSPELT_CHARACTERS:
            from rapidfuzz import fuzz, process

            stems = texts.stems_beginning(word[0])
            near = process.extract(word, stems, scorer=fuzz.ratio, score_cutoff=_NEAR_STEM)
            found += texts.search([near_stem for near_stem, *_ in near], _CANDIDATES, groups)
    values = {text for _, text in found}
    whole = {value: _likeness(value, question, asked, own) for value in values}
    whole = {value: likeness for value, likeness in whole.items() if likeness.score}
    scores = {
        value: likeness.score
        for value, likeness in whole.items()
        if not any(_explains(other, likeness) for other in whole.values())
    }
    # A word that a whole value accounts for is no clue to others.
    own -= {asked[place] for likeness in whole.values() for place in likeness.places}
    parts = {value: _share(value, asked, own, names) for value in values - scores.keys()}
    # "High" may well be one of a few priorities, but "Time" is one of many titles by chance.
    by_chance = {
        value
        for value, likeness in whole.items()
        if len(_words(value)) == 1 and all(asked[place] in ordinary for place in likeness.places)
    }
    found = [
        (label, value) for label, value in found if value not in by_chance or json.loads(label)[2]
    ]
    return _ranked(found, scores) + _ranked(found, parts)[:_MAX_PARTIAL_MATCHES]


def _ranked(found: Sequence[LabelledText], scores: Mapping[str, float]) -> list[Match]:
    return sorted(
        (
            Match(table, column, value, scores[value])
            for label, value in set(found)
            for table, column, _ in [json.loads(label)]
            if scores.get(value)
        ),
        key=lambda match: (-match.score, -len(match.value), match.table, match.column, match.value),
    )


def _explains(better: _Likeness, other: _Likeness) -> bool:
    """Whether one value matches the same words more closely, or those words and more."""
    is_better = (better.score, len(better.places)) > (other.score, len(other.places))
    return is_better and better.places >= other.places


def _likeness(value: str, question: str, asked: Sequence[str], own: set[str]) -> _Likeness:
    """Find the whole value in the question, as it is stored or nearly."""
    words = _words(value)
    joined = "".join(words)
    if not CJK.search(value) and (len(joined) < 3 or STOP_WORDS.issuperset(words)):
        # US, and not "us".
        is_written = len(joined) > 1 and re.search(rf"\b{re.escape(value)}\b", question[1:])
        written = frozenset(place for place, word in enumerate(asked) if word in words)
        return _Likeness(float(bool(is_written) and not value.islower()), written)
    from rapidfuzz import fuzz

    stems, can_be_misspelt = list(map(stem, words)), len(joined) >= _MIN_MISSPELT_CHARACTERS
    places: dict[float, set[int]] = defaultdict(set)
    for length, start in product(range(max(1, len(words) - 1), len(words) + 2), range(len(asked))):
        span = asked[start : start + length]
        if "".join(span) == joined or list(map(stem, span)) == stems:
            score = 100.0
        elif can_be_misspelt and not joined.isdigit() and not own.isdisjoint(span):
            score = fuzz.ratio("".join(span), joined)
        else:
            continue
        if score >= _MISSPELT:
            places[score].update(range(start, start + len(span)))
    best = max(places, default=0)
    return _Likeness(best / 100, frozenset(places[best]))


def _share(value: str, asked: Sequence[str], own: set[str], names: set[str]) -> float:
    """Score a value of which the question has only some words."""
    words = _words(value)
    shared = {word for word in own.intersection(words) if not word.isdigit()} - STOP_WORDS
    if not shared:
        return 0
    share = len(set(words).intersection(asked) - STOP_WORDS) / len(words)
    return 0.8 * share if shared & names or share >= 0.5 else 0


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", in_pairs(without_accents(text)).lower())
