"""Everyday words of business data: their abbreviations, synonyms and Chinese, a line each."""

from functools import cache
from importlib.resources import files

from nlsql.words import stem, terms_of

_MAX_ABBREVIATION = 4


def equivalents(term: str) -> frozenset[str]:
    return _groups().get(term, frozenset())


def spelt_out(word: str) -> str:
    return _abbreviations().get(word, word)


@cache
def _lines() -> list[list[str]]:
    text = files(__package__).joinpath("lexicon.txt").read_text(encoding="utf-8")
    return [line.split() for line in text.splitlines()]


@cache
def _groups() -> dict[str, frozenset[str]]:
    groups = (frozenset(terms_of(" ".join(line))) for line in _lines())
    return {term: group for group in groups for term in group}


@cache
def _abbreviations() -> dict[str, str]:
    return {
        word: full
        for full, *others in _lines()
        for word in others
        if len(word) <= _MAX_ABBREVIATION and word[0] == full[0] and stem(word) == word
    }
