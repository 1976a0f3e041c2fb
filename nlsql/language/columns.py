"""What a column's name tells: its period, its unit, and what kind of measure it is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from nlsql.language.dates import STAGES, Span, as_span, together
from nlsql.language.vocabulary import Unit, column_words, vocabulary_of
from nlsql.language.words import split_name, terms_of


@dataclass(frozen=True)
class ColumnName:
    terms: frozenset[str]
    """Its stems, without those of its period."""
    source_terms: frozenset[str]
    period: Span | None
    unit: Unit | None
    source_unit: Unit | None
    is_ratio: bool
    is_change: bool
    polarity: int
    """1 if more of it is better, -1 if less is, and 0 if that is not known."""

    def terms_without(self, texts: Iterable[str]) -> str:
        """Name its measure. With only such words as "total" left, it has no name."""
        terms = self.terms.difference(terms_of(" ".join(texts)))
        return " ".join(sorted(terms)) if terms - column_words("generic") else ""


@lru_cache(maxsize=1024)
def read_column(name: str, siblings: tuple[str, ...], sources: tuple[str, ...]) -> ColumnName:
    """Read a result's column, among its siblings. `sources` are the stored ones behind it."""
    words = re.sub(r"\b([qh]) (\d)\b", r"\1\2", " ".join(split_name(name))).split()
    dated = {word: span for word in words if (span := as_span(word))}
    stages, others = [column_words("earlier"), column_words("later")], terms_of(" ".join(siblings))
    if not dated and all(own.intersection(others) for own in stages):
        pairs = zip(stages, STAGES, strict=True)
        dated = {word: span for own, span in pairs for word in words if own & {*terms_of(word)}}
    terms, stored = frozenset(terms_of(name)), frozenset(terms_of(" ".join(sources)))
    unit, source_unit = _unit_in(name), next(filter(None, map(_unit_in, sources)), None)
    is_a_time = any(own and own.family == "time" for own in (unit, source_unit))
    # A margin is good, though costs go into it.
    own = (
        terms
        if terms & (column_words("good") | column_words("bad")) or len(sources) > 1
        else terms | stored
    )
    is_bad = is_a_time or own & column_words("bad")
    return ColumnName(
        terms.difference(terms_of(" ".join(dated))),
        stored - column_words("generic"),
        together(dated.values()),
        unit,
        source_unit,
        bool((terms - ({"min"} if is_a_time else set())) & column_words("ratio")) or "per" in words,
        bool(terms & column_words("change")),
        -1 if is_bad else int(bool(own & column_words("good"))),
    )


def _unit_in(name: str) -> Unit | None:
    """Find the unit in a name such as weight_kg. That of per_day or last_30_days is not its own."""
    text = re.sub(
        r"\b(?:per|by) .*|\b\d{1,3} (?:[dhw]|day|week|month)s?\b", "", " ".join(split_name(name))
    )
    units: list[Unit] = [
        term.meaning
        for term in vocabulary_of("en" if text.isascii() else "zh").find(text)
        if term.kind == "unit"
        # The `min` of min_price and a column called `m` are no units.
        if term.start or term.meaning.currencies or 1 < term.end == len(text)
    ]
    if len(units) > 1 and units[-2].family == units[-1].family == "money":
        one, other = units[-2:]
        return Unit("money", min(one.size, other.size), one.currencies | other.currencies)
    return units[-1] if units else None
