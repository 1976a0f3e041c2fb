"""Finding a glossary's terms, and their synonyms, in a text."""

import re
from collections.abc import Iterable, Sequence

from nlsql.knowledge.entries import Definition
from nlsql.language.words import CJK, split_name, stem, terms_of, without_accents, words_of

# Of a possessive, and of KPIs, which would be split into KP and Is.
_ENDING = re.compile(r"['’]s\b|(?<=[A-Z]{2})s\b")
_PLURAL = re.compile(r"(?:ie|y|s*e?)s*$")


class Terms:
    def __init__(self, definitions: Iterable[Definition]) -> None:
        self._names = [
            (name, frozenset(terms_of(name) or _stems(name)), definition)
            for definition in definitions
            for name in definition.names
        ]

    def anywhere_in(self, text: str) -> list[Definition]:
        """Find those whose words are all in the text, in any order."""
        return list(dict.fromkeys(definition for _, definition in self._found(text)))

    def named_in(self, text: str) -> list[Definition]:
        """Find those whose words stand together, and not within a longer term."""
        named: dict[Definition, None] = {}
        rest, done = phrase_of(text), set()
        found = [(phrase_of(name), definition) for name, definition in self._found(text)]
        for phrase, definition in sorted(found, key=lambda pair: -len(pair[0])):
            if phrase in rest or phrase in done:
                named[definition] = None
                done.add(phrase)
                rest = rest.replace(phrase, " | ")
        return list(named)

    def _found(self, text: str) -> list[tuple[str, Definition]]:
        stems = set(_stems(text))
        return [
            (name, definition)
            for name, terms, definition in self._names
            if _is_in(name, terms, text, stems)
        ]


def phrase_of(text: str) -> str:
    """Spell a text so that a term is a substring of it, whatever their case, plurals and joints."""
    words = split_name(_ENDING.sub("", without_accents(text)))
    parts = (part for word in words for part in (word if CJK.match(word) else [_singular(word)]))
    return f" {' '.join(parts)} "


def _singular(word: str) -> str:
    """A stem would go too far here: "receive" does not name the receivables."""
    return _PLURAL.sub("", word) or word


def _is_in(name: str, terms: frozenset[str], text: str, stems: set[str]) -> bool:
    if not name.isascii() and CJK.search(name):
        return name.casefold() in text.casefold()
    if name.isupper() and not words_of(name):
        # IT, and not "it".
        return name in text
    return bool(terms) and terms <= stems


def _stems(text: str) -> Sequence[str]:
    plain = without_accents(text)
    # KPIs is KPI, and not KP and Is.
    words = [*split_name(plain), *plain.lower().split()]
    return [stem(word.strip(".,;:?!()'\"")) for word in words]
