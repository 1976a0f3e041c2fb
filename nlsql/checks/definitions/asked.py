"""Which definitions concern a query. A question's words decide only whether a doubt is raised."""

import re
from collections.abc import Collection, Iterator, Set
from dataclasses import dataclass
from itertools import islice

from sqlglot import exp

from nlsql.knowledge.entries import Definition
from nlsql.knowledge.knowledge import Knowledge
from nlsql.knowledge.terms import phrase_of
from nlsql.language.vocabulary import language_of, vocabulary_of
from nlsql.language.words import words_of

_QUALIFIED = re.compile(r"[^\W\d]\.\W?(\w+)")
_NEGATING = {"not", "none", "except"}
_EXTREMES = {"highest", "lowest", "most", "extreme", "peak"}
_MAX_UNNAMED = 12
_FOLLOW_UP_WORDS = 4


@dataclass(frozen=True)
class Asked:
    question: str
    names: Set[str]
    """The term and its synonyms, as phrases."""
    is_named: bool
    may_negate: bool
    aggregates: tuple[type[exp.Expr], ...]
    """Those that may be taken of it, as in "average revenue"."""


def concerned(
    statement: exp.Expr, question: str, earlier: Collection[str], knowledge: Knowledge
) -> Iterator[tuple[Definition, Asked]]:
    """Yield those that the question or an alias names, and some that the query may follow.

    `earlier` are the terms of the last question, which "And by region?" is still about.
    """
    aliases = [own.alias for own in statement.find_all(exp.Alias)]
    named = [own for text in (question, *aliases) for own in knowledge.terms.named_in(text)]
    used = {column.name.casefold() for column in statement.find_all(exp.Column)}
    if not named and 0 < len(words := words_of(question)) <= _FOLLOW_UP_WORDS:
        calls = statement.find_all(exp.AggFunc)
        summed = {own.name.casefold() for call in calls for own in call.find_all(exp.Column)}
        unsaid = {name for name in summed if set(words_of(name)).isdisjoint(words)}
        named = [
            own
            for own in knowledge.definitions
            if own.term in earlier and _columns_of(own) & unsaid
        ]
    others = (own for own in knowledge.definitions if set() < _columns_of(own) <= used)
    for definition in dict.fromkeys([*named, *islice(others, _MAX_UNNAMED)]):
        if definition in knowledge.definitions:
            yield definition, _asked(definition, question, statement, is_named=definition in named)


def _asked(definition: Definition, question: str, statement: exp.Expr, *, is_named: bool) -> Asked:
    vocabularies = [vocabulary_of(own) for own in {language_of(question), None}]
    # The "average" of "average order value" asks for no further one.
    rest = re.sub("|".join(map(re.escape, definition.names)), " ", question, flags=re.IGNORECASE)
    kinds = {term.kind for own in vocabularies for term in own.find(rest)}
    is_averaged = any(own.names_an_average(rest) for own in vocabularies)
    is_extreme = bool(kinds & _EXTREMES) and not statement.find(exp.Group)
    aggregates = (exp.Avg, exp.Median) * is_averaged + (exp.Max, exp.Min) * is_extreme
    names = frozenset(map(phrase_of, definition.names))
    return Asked(question, names, is_named, bool(kinds & _NEGATING), aggregates)


def _columns_of(definition: Definition) -> set[str]:
    return set(_QUALIFIED.findall((definition.sql or definition.text).casefold()))
