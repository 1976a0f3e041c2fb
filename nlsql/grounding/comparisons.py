"""Testing "more than", "the same" and "above 1,000"."""

from collections.abc import Iterator
from itertools import product

from nlsql.grounding.claim import DIRECTIONS, LEVELS, SIGNS, Claim, Test
from nlsql.grounding.directions import direction, written_changes
from nlsql.grounding.quantities import MEASURE, Quantity, differences
from nlsql.grounding.reading import only, without
from nlsql.grounding.sentences import Mention, context_of, likeliest
from nlsql.language.vocabulary import PERCENT
from nlsql.sql.meaning import TIME

_WITH_THAN = ("more", "less", "better", "worse", "highest", "lowest")
_BETWEEN = ("above", "below", "ahead", "behind")
_MOST = 50
_Pair = tuple[Quantity, Quantity]


def comparison(claim: Claim) -> list[Test]:
    """Test it against the first thing that it has: a limit, a label, two figures, or a change."""
    word, clause, sentence = claim.word, claim.clause, claim.sentence
    if clause.of("than_before"):
        return list(direction(claim))
    # Chinese and Japanese put "than" first.
    markers = [one for one in clause.of("than") if one.start > word.start or word.text > "\u3000"]
    markers = markers[:1] if word.kind in _WITH_THAN else [word]
    if any(sentence.beside(one, 1, 3).of("figure", "given", "multiple") for one in markers):
        return list(_against_a_limit(claim))
    kinds = () if word.kind in ("over", "under") else ("label",)
    found = (claim.governed(one, *kinds) or claim.governed(one, "measure") for one in markers)
    targets = [one for own in found for one in own]
    if word.kind == "equal":
        targets = [] if clause.of("roughly") else clause.of("label")[1:]
    pairs = [pair for one in targets for name in one.labels for pair in _named(claim, one, name)]
    tests: list[Test] = [
        (int(one.value.compare(other.value)) in claim.signs(one), (one, other))
        for one, other in pairs or _written(claim)
    ]
    return tests or [*_against_a_limit(claim), *_by_its_change(claim)]


def _named(claim: Claim, target: Mention, dimension: str) -> Iterator[_Pair]:
    """Pair the subject with the row or the column that it is compared with."""
    earlier = (one for one in claim.sentence.of("label", "measure") if one.start < target.start)
    rivals = [one for one in earlier if dimension in one.labels]
    subjects = context_of([one for one in rivals if one in claim.clause.mentions][-1:] or rivals)
    context, labels = claim.named | only(claim.context, MEASURE), target.labels[dimension]
    ours = without(context, dimension)
    if subjects or not (claim.is_each or dimension == MEASURE):
        subjects = subjects or claim.reading.topic(claim.sentence.mentions[0])
        ours[dimension] = subjects.get(dimension, set()) - labels
    kinds = ("delta", "growth") if claim.clause.of("change", *DIRECTIONS) else LEVELS
    theirs = claim.about(context | {dimension: labels}, *kinds)
    for one, other in product(claim.about(ours, *kinds)[:_MOST], theirs[:_MOST]):
        if dimension in one.labels and _are_rivals(one, other, is_across=dimension == MEASURE):
            yield one, other


def _written(claim: Claim) -> Iterator[_Pair]:
    """Pair its own two figures, as in "got shorter, at 135 against 120"."""
    word, figures = claim.word, claim.span.of("figure")
    if claim.reading.vocabulary.has_postpositions:
        figures = claim.sentence.of("figure")
    elif any(claim.sentence.beside(word, step).of("figure") for step in (-1, 1)):
        # The figure is the size of the gap, or a limit.
        return
    is_between = word.kind in _BETWEEN or (
        word.kind in _WITH_THAN and claim.span.of("than", "versus")
    )
    is_of_levels = not (claim.is_each or claim.clause.of("change", *DIRECTIONS))
    if not (is_between and is_of_levels and len(figures) == 2):
        return
    subject = context_of(one for one in claim.clause.of("label") if one.end <= word.start)
    for pair in product(*(one.quantities for one in figures)):
        one, other = sorted(pair, key=lambda own: not own.fits(subject))
        if one.kind == "cell" and one.fits(claim.measures) and _are_rivals(one, other):
            yield one, other


def _are_rivals(one: Quantity, other: Quantity, *, is_across: bool = False) -> bool:
    forms = [(own.kind, own.unit, own.trend is None) for own in (one, other)]
    apart = differences(one, other)
    return forms[0] == forms[1] and len(apart) == 1 and (MEASURE in apart) == is_across


def _by_its_change(claim: Claim) -> Iterator[Test]:
    """Test "10% higher", where the figure is a change and nothing else says which way."""
    is_near = claim.sentence.beside(claim.word, -1).of("figure") or claim.word.kind == "ahead"
    for one in written_changes(claim) if is_near and not claim.is_each else ():
        later = max(one.parts or [one], key=lambda own: own.period)
        if one.kind != "delta" and later.fits(only(claim.named, TIME)):
            yield one.trend in claim.signs(one), (one,)


def _against_a_limit(claim: Claim) -> Iterator[Test]:
    """Test "above 1,000" against the cells, where the figure is asked about or is said of all."""
    evidence, kind = claim.reading.evidence, claim.word.kind
    near = claim.sentence.beside(claim.word, -1 if kind.startswith("or_") else 1, 3, 2)
    filters = {own for one in evidence.results if one.query for own in one.query.filters.numbers}
    written = likeliest(claim.span.of("figure"))
    for one in near.of("given", *["figure"] * claim.is_each):
        figure, kinds = one.figure, claim.sentence.qualifiers(one)
        is_a_limit = kind in kinds and "times" not in kinds and not one.cell
        if not (figure and is_a_limit) or figure.values & filters:
            continue
        if claim.is_each or len(evidence.cells) < 3:
            written = claim.about(claim.named | claim.measures, "cell")
        elif figure.text not in claim.reading.facts.question:
            continue
        unit = PERCENT if figure.is_percent else one.unit
        limits = [value * figure.scale * (figure.sign or 1) for value in figure.readings]
        for own in (own for own in written if not unit or (own.unit and unit.is_like(own.unit))):
            signs = {own.value.compare(limit) for limit in limits}
            yield SIGNS[kind] in signs or (0 in signs and not claim.clause.of("none")), (own,)
