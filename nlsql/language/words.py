"""Words and names: splitting and stemming them, and their synonyms in lexicon.txt."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import count

import Stemmer

CJK_RANGES = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
CJK = re.compile(f"[{CJK_RANGES}]+")
STOP_WORDS = frozenset(
    "a about all also am an and any are as at be been being both but by can could did do does each "
    "either ever every for from had has have having he her here his how i if in into is it its me "
    "my no nor not of on only or our out over per please s she should so some such t than that the "
    "their them then there these they this those to under us was we were what when where whether "
    "which while who whom whose why will with without would you your "
    "什么 多少 哪些 哪个 是多 有多 的是 请问 我们".split()
)
_WORD = re.compile(rf"[A-Z]?[a-zà-öø-ÿß]+|[A-Z]+(?![a-z])|\d+|{CJK.pattern}|[^\W\d_A-Za-z]+")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}
_MAX_ABBREVIATION = 4


def split_name(name: str) -> list[str]:
    """Split into words, alike for orderItems, ORDER_ITEMS and "order items"."""
    return [word.lower() for word in _WORD.findall(name)]


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))


def in_pairs(text: str) -> str:
    """Split Chinese into overlapping pairs of characters, since it has no spaces."""

    def pairs(run: re.Match[str]) -> str:
        return f" {' '.join(run[0][at : at + 2] for at in range(max(1, len(run[0]) - 1)))} "

    return text if text.isascii() else CJK.sub(pairs, text)


def words_of(text: str) -> list[str]:
    """Split a text into lower-case words, without stop words."""
    return [word for word in split_name(in_pairs(without_accents(text))) if word not in STOP_WORDS]


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    # A stemmer cannot be shared between threads, and costs little to make.
    return str(Stemmer.Stemmer("english", 0).stemWord(_IRREGULAR.get(word, word)))


def terms_of(text: str) -> list[str]:
    return [stem(word) for word in words_of(text)]


def unique(names: Sequence[str], same: Callable[[str], str] = str) -> list[str]:
    """id, id becomes id, id_2, unless that is taken. Names count as one if `same` makes them so."""
    taken, given, kept = set(map(same, names)), set(), []
    for name in names:
        numbered = (f"{name}_{number}" for number in count(2))
        if same(name) in given:
            name = next(candidate for candidate in numbered if same(candidate) not in taken)
        given.add(same(name))
        taken.add(same(name))
        kept.append(name)
    return kept


def equivalents(term: str) -> frozenset[str]:
    return _groups().get(term, frozenset())


def spelt_out(word: str) -> str:
    return _abbreviations().get(word, word)


@cache
def _lines() -> list[list[str]]:
    """Each line has an everyday word of business data, its abbreviations, synonyms and Chinese."""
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
