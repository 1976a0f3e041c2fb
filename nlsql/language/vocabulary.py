"""The few words of each language that make a claim, and telling which language a text is in."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, NamedTuple

from nlsql.language.words import split_name, terms_of

LANGUAGES = ("en", "zh", "ja", "de", "es", "fr")
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"[{_CJK}]|[^\W\d_{_CJK}][^\W_{_CJK}]*|\d+|\S")
_SHORTEST_STEM = 3


class Unit(NamedTuple):
    family: str
    size: Decimal
    currencies: frozenset[str] = frozenset()
    """Those that it may be. `$` is one of many."""


PERCENT = Unit("percent", Decimal(1))


class Term(NamedTuple):
    start: int
    end: int
    kind: str
    meaning: Any = None
    """A Unit, a multiple, a period's first and last months, or a unit of time and its offset."""


@dataclass(frozen=True)
class Vocabulary:
    language: str | None
    """With None it has only the symbols that every language shares."""

    @property
    def has_postpositions(self) -> bool:
        """Whether "from" and "than" follow the word that they govern."""
        return bool(self.language and _read(self.language).get("has_postpositions"))

    @property
    def may_use_commas(self) -> bool:
        """Whether 1,5 may be one and a half."""
        return self.language not in ("en", "zh", "ja")

    def find(self, text: str) -> Iterator[Term]:
        """Yield the terms in a text. Where several begin at one place, the longest counts."""
        tokens = list(_TOKEN.finditer(text.replace("’", "'")))
        words, at = [token[0].lower() for token in tokens], 0
        while at < len(words):
            found, phrase, end = None, "", at
            while end < len(words) and (not phrase or phrase in self._beginnings):
                end += 1
                if entry := self._entry(phrase, words[end - 1], tokens[end - 1][0]):
                    found = end, entry
                phrase += f"{words[end - 1]} "
            if found:
                yield Term(tokens[at].start(), tokens[found[0] - 1].end(), *found[1])
            at = found[0] if found else at + 1

    def _entry(self, phrase: str, word: str, written: str) -> tuple[str, Any] | None:
        stems = (f"{word[:length]} *" for length in range(len(word), _SHORTEST_STEM - 1, -1))
        # May is a month, and may is not.
        keys = (phrase + key for key in (written, word, *stems))
        return next((self._entries[key] for key in keys if key in self._entries), None)

    @cached_property
    def _entries(self) -> dict[str, tuple[str, Any]]:
        entries: dict[str, tuple[str, Any]] = {",": ("comma", None)}
        for name in filter(None, ("symbols", self.language)):
            for phrases, kind, meaning in _meanings(_read(name)):
                for phrase in re.split(r",\s", phrases):
                    entries[" ".join(_TOKEN.findall(phrase))] = kind, meaning
        return entries

    @cached_property
    def _beginnings(self) -> set[str]:
        return {key[: space.end()] for key in self._entries for space in re.finditer(" ", key)}


@cache
def vocabulary_of(language: str | None) -> Vocabulary:
    return Vocabulary(language)


def language_of(text: str) -> str | None:
    """Return the language whose common words the text uses most, if one stands out."""
    words = [token.lower() for token in _TOKEN.findall(text)]
    scores = {language: sum(word in _common(language) for word in words) for language in LANGUAGES}
    if scores["ja"]:
        # Japanese has Chinese characters too.
        scores["zh"] = 0
    elif re.search(r"[\u4e00-\u9fff]{2}", text):
        scores["zh"] += 1
    best, second = sorted(scores.values(), reverse=True)[:2]
    return max(scores, key=scores.__getitem__) if best > second else None


def locale_of(language: str) -> str:
    return str(_read(language)["locale"])


def unit_in(name: str) -> Unit | None:
    """Find the unit in a name such as weight_kg. That of per_day or last_30_days is not its own."""
    text = re.sub(r"\b(?:per|by|\d{1,3}) \w+", "", " ".join(split_name(name)))
    vocabulary = vocabulary_of("en" if text.isascii() else "zh")
    units: list[Unit] = [
        term.meaning
        for term in vocabulary.find(text)
        # The `min` of min_price and a column called `m` are no units.
        if term.kind == "unit"
        and (term.start or term.meaning.currencies or text == text[: term.end] != text[0])
    ]
    if len(units) > 1 and units[-2].family == units[-1].family == "money":
        return Unit("money", min(units[-2].size, units[-1].size), units[-2][2] | units[-1][2])
    return units[-1] if units else None


def polarity_of(name: str) -> int:
    """Return 1 if more of a column with this name is better, -1 if less is, and else 0."""
    terms, table = set(terms_of(name)), _read("en")["polarity"]
    return (
        -1
        if terms & set(terms_of(table["bad"]))
        else int(bool(terms & set(terms_of(table["good"]))))
    )


def _meanings(table: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    for number, names in enumerate(filter(None, table.get("months", "").split(", ")), 1):
        spellings = {*names.split(), *names.title().split()}
        yield ", ".join(spellings), "period", (number, number)
    for span, phrases in table["periods"].items():
        yield phrases, "period", tuple(map(int, span.split("-")))
    for key, phrases in table.get("recent", {}).items():
        yield phrases, "recent", (key.split()[0], int(key.split()[1]))
    for kind, phrases in table["words"].items():
        yield phrases, kind, None
    for ratio, phrases in table.get("multiples", {}).items():
        yield phrases, "multiple", Decimal(float(Fraction(ratio)))
    for key, phrases in table["units"].items():
        family, size = key.split()
        yield phrases, "unit", Unit(family, Decimal(size))
    for codes, phrases in table["currencies"].items():
        yield phrases, "unit", Unit("money", Decimal(1), frozenset(codes.split()))


@cache
def _common(language: str) -> frozenset[str]:
    return frozenset(_read(language)["common"].split())


@cache
def _read(name: str) -> dict[str, Any]:
    path = files(__package__).joinpath("vocabularies", f"{name}.toml")
    return tomllib.loads(path.read_text(encoding="utf-8"))
