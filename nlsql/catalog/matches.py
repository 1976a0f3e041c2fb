"""Fuzzy matching of a question's words against stored values."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz, process

from nlsql.language.search import TextIndex
from nlsql.language.words import CJK, STOP_WORDS, in_pairs, stem, without_accents

_CANDIDATES = 40
_MAX_WORDS = 40
_MIN_MISSPELT_CHARACTERS = 5
_MISSPELT, _NEAR_STEM = 85, 75
_MAX_PARTIAL_MATCHES = 3


@dataclass(frozen=True)
class Match:
    table: str
    column: str
    value: str
    score: float
    """1 if the question has the whole of it."""


def resembling(
    question: str, texts: TextIndex, groups: Sequence[int], schema_terms: Collection[str]
) -> list[Match]:
    asked = _words(question)
    wanted = [word for word in dict.fromkeys(asked) if word not in STOP_WORDS][:_MAX_WORDS]
    wanted += [word.lower() for word in re.findall(r"\b[A-Z]{2}\b", question)]
    own = {word for word in wanted if stem(word) not in schema_terms}
    found = texts.search(wanted, _CANDIDATES, groups)
    for word in wanted:
        found += (exact := texts.search([word], _CANDIDATES, groups))
        if not exact and word in own and len(word) >= _MIN_MISSPELT_CHARACTERS:
            stems = texts.stems_beginning(word[0])
            near = process.extract(word, stems, scorer=fuzz.ratio, score_cutoff=_NEAR_STEM)
            found += texts.search([near_stem for near_stem, *_ in near], _CANDIDATES, groups)
    scores = {value: _score(value, question, asked, own) for value in {text for _, text in found}}
    matches = sorted(
        (
            Match(table, column, value, scores[value])
            for label, value in set(found)
            for table, column in [json.loads(label)]
            if scores[value]
        ),
        key=lambda match: (-match.score, -len(match.value), match.table, match.column, match.value),
    )
    whole = [match for match in matches if match.score * 100 >= _MISSPELT]
    # A word that a whole value accounts for is no clue to others.
    own -= {word for match in whole for word in _words(match.value)}
    partial = [match for match in matches[len(whole) :] if own.intersection(_words(match.value))]
    return whole + partial[:_MAX_PARTIAL_MATCHES]


def _score(value: str, question: str, asked: Sequence[str], own: set[str]) -> float:
    words = _words(value)
    joined = "".join(words)
    if not CJK.search(value) and (len(joined) < 3 or STOP_WORDS.issuperset(words)):
        # US, and not "us".
        is_written = len(joined) > 1 and re.search(rf"\b{re.escape(value)}\b", question[1:])
        return float(bool(is_written) and not value.islower())
    spans = [
        asked[start : start + length]
        for length in range(max(1, len(words) - 1), len(words) + 2)
        for start in range(len(asked))
    ]
    stems = list(map(stem, words))
    if any("".join(span) == joined or list(map(stem, span)) == stems for span in spans):
        return 1
    if len(joined) >= _MIN_MISSPELT_CHARACTERS and not joined.isdigit():
        closest = max(fuzz.ratio("".join(span), joined) for span in spans)
        if closest >= _MISSPELT:
            return closest / 100
    shared = {word for word in own.intersection(words) if not word.isdigit()}
    is_a_name = any(word.title() in question[1:] for word in shared)
    share = len(set(words).intersection(asked) - STOP_WORDS) / len(words)
    return 0.8 * share if shared and (is_a_name or share >= 0.5) else 0


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", in_pairs(without_accents(text)).lower())
