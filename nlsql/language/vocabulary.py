"""The few words of each language that make a claim, and telling which language a text is in."""

import re
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, NamedTuple

from nlsql.language.figures import Figure
from nlsql.language.words import CJK, CJK_RANGES, STOP_WORDS, terms_of

LANGUAGES = ("en", "zh", "ja", "de", "es", "fr")
_TOKEN = re.compile(rf"[{CJK_RANGES}]|[^\W\d_{CJK_RANGES}][^\W_{CJK_RANGES}]*|\d+|\S")
_IS_A_NAME = re.compile(r"[^\W\d]|\d{3}|\d\.\d")
_SHORTEST_STEM = 3


class Unit(NamedTuple):
    family: str
    size: Decimal
    currencies: frozenset[str] = frozenset()
    """Those that it may be. `$` is one of many."""

    def is_like(self, other: "Unit") -> bool:
        is_open = not (self.currencies and other.currencies)
        return self[:2] == other[:2] and bool(is_open or self.currencies & other.currencies)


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
    """With None it has English, since a few words in no known language are likeliest that."""

    @property
    def has_postpositions(self) -> bool:
        """Whether "from" and "than" follow the word that they govern."""
        return bool(self._table.get("has_postpositions"))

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

    def names_an_average(self, text: str) -> bool:
        return bool(re.search(self._table["average"], text, re.IGNORECASE))

    def find_odds(self, text: str) -> Iterator[Term]:
        """Yield each share that is written as "1 in 20" or "two in every three"."""
        digits = enumerate(self._table.get("digits", "").split(", "), 1)
        words = {word: value for value, spellings in digits for word in spellings.split()}
        number, joint = "|".join([r"\d\d?", *words]), self._table.get("odds", "(?!)")
        pattern = rf"(?<![\w.,])({number}) (?:{joint}) ({number})(?![\w%]|[.,]\d)"
        for match in re.finditer(pattern, text, re.IGNORECASE):
            part, whole = (Decimal(words.get(own.lower(), own)) for own in match.groups())
            if 0 < part < whole:
                yield Term(*match.span(), "multiple", Figure(0, 0, "", (part / whole,)))

    def find_names(self, text: str, names: Collection[str]) -> Iterator[tuple[int, int, str]]:
        """Yield the places of these names, the longest first, with the endings that they take."""
        folded, ending = text.casefold(), self._table.get("ending", "")
        spellings = {name: name for name in names if name.casefold().rstrip("y") in folded}
        for name in names:
            # People go by a first or a last name.
            for own in (own for own in name.split() if len(own) > 3 and own.istitle()):
                if own in text and sum(own in other for other in names) == 1:
                    spellings.setdefault(own, name)
        for spelling in sorted(filter(_IS_A_NAME.search, spellings), key=len, reverse=True):
            is_a_word = spelling[-1].isalpha() and not self._is_everyday(spelling)
            pattern = re.sub("y$", "(?:y|ie)", re.escape(spelling))
            # With an ending, WA would be "was".
            pattern += ending * (is_a_word and len(spelling) > 2)
            if len(spelling) > 1 and not is_a_word:
                # "Per" within a sentence and PER are a name, and "per" is none.
                upper, title = map(re.escape, (spelling.upper(), spelling.title()))
                pattern = f"(?:{pattern}|{upper}|(?<=[a-z] ){title})"
            pattern = rf"(?<![A-Za-zÀ-ÿ\d$€£])(?<!\d[.,]){pattern}(?![A-Za-zÀ-ÿ\d%]|[.,]\d)"
            is_loose = is_a_word and spelling in names
            for match in re.finditer(pattern, text, re.IGNORECASE if is_loose else 0):
                if len(spelling) > 1 or match.start() or CJK.match(spelling):
                    yield *match.span(), spellings[spelling]

    def _is_everyday(self, word: str) -> bool:
        """Whether it is so short that any sentence may hold it, as CAN and PER are."""
        word = word.lower()
        if len(word) > 3:
            return False
        if len(word) <= (1 if self.language in (None, "en") else 2):
            return True
        _, meaning = self._entries.get(word, ("", None))
        is_a_term = word in self._entries and not (isinstance(meaning, Unit) and meaning.currencies)
        return is_a_term or word in {*STOP_WORDS, *self._table["common"].split(), "ll", "re", "ve"}

    def _entry(self, phrase: str, word: str, written: str) -> tuple[str, Any] | None:
        stems = (f"{word[:length]} *" for length in range(len(word), _SHORTEST_STEM - 1, -1))
        # May is a month, and may is not.
        keys = (phrase + key for key in (written, word, *stems))
        return next((self._entries[key] for key in keys if key in self._entries), None)

    @property
    def _table(self) -> dict[str, Any]:
        return _read(self.language or "en")

    @cached_property
    def _entries(self) -> dict[str, tuple[str, Any]]:
        entries: dict[str, tuple[str, Any]] = {",": ("comma", None)}
        for phrases, kind, meaning in (*_meanings(_read("symbols")), *_meanings(self._table)):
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
    words = [token.lower() for token in _TOKEN.findall(re.sub(r"\{[^}]*\}|`[^`]*`", " ", text))]
    scores = {language: sum(word in _common(language) for word in words) for language in LANGUAGES}
    if scores["ja"]:
        # Japanese has Chinese characters too.
        scores["zh"] = 0
    elif re.search(r"[\u4e00-\u9fff]{2}", text):
        scores["zh"] += 1
    best, second = sorted(scores.values(), reverse=True)[:2]
    return max(scores, key=scores.__getitem__) if best > second else None


def locale_for_question(locale: str, question: str) -> str:
    """Return a locale of the question's language, since its reader takes 8.420 in one way."""
    language = language_of(question)
    return (
        str(_read(language)["locale"]) if language and not locale.startswith(language) else locale
    )


def change_sentence(language: str | None, *, has_risen: bool) -> str:
    """Return a form with the fields earlier, later, difference and share."""
    return str(_read(language or "en")["rise_sentence" if has_risen else "fall_sentence"])


def currency_of(label: object) -> Unit | None:
    """Read a label that is a currency's code."""
    is_a_code = isinstance(label, str) and len(label) == 3 and label.isalpha()
    terms = vocabulary_of(None).find(str(label)) if is_a_code else ()
    return next(
        (own.meaning for own in terms if own.kind == "unit" and own.meaning.currencies), None
    )


@cache
def column_words(kind: str) -> frozenset[str]:
    """Return the stems that mark this kind of column in a name."""
    return frozenset(terms_of(_read("columns")[kind]))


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
        value = Decimal(float(Fraction(ratio.rstrip("+"))))
        yield phrases, "multiple", Figure(0, 0, "", (value,), sign=int(ratio.endswith("+")))
    for place, phrases in table.get("places", {}).items():
        yield phrases, "nth", Figure(0, 0, "", (Decimal(place),))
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
