"""Testing "rose", "fell", "doubled" and "half"."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, permutations, product

from nlsql.grounding.claim import DIRECTIONS, LEVELS, Claim, Test
from nlsql.grounding.quantities import MEASURE, Quantity, combine, compare, differences, is_among
from nlsql.grounding.sentences import DOWNWARD, UPWARD, context_of
from nlsql.language.vocabulary import PERCENT
from nlsql.sql.meaning import TIME

_MOST = 30


def direction(claim: Claim) -> Iterator[Test]:
    if len({one.kind for one in claim.clause.of(*DIRECTIONS)}) < 2:
        written = [] if claim.is_each else list(_written_changes(claim))
        for change in written or _changes_in_the_rows(claim):
            yield claim.sign_for(change) in (0, change.trend), (change,)


def _written_changes(claim: Claim) -> Iterator[Quantity]:
    """Yield the changes that the claim's own figures are, or that lie between them."""
    figures = [one for one in claim.span.of("figure") if one.quantities]
    starts = [one for marker in claim.span.of("from") for one in claim.governed(marker, "figure")]
    ranges = [
        (start, ([one for one in figures if one.start > start.start] or figures)[0])
        for start in starts
        if start in figures
    ]
    for before, after in ranges or pairwise(figures):
        for old, new in product(before.quantities, after.quantities):
            change, apart = next(compare(old, new, ["delta"])), differences(old, new)
            if ranges and (MEASURE not in apart or len(apart) == 1):
                change = replace(change, trend=int(change.value.compare(0)))
            are_levels = all(own.kind in LEVELS and own.trend is None for own in (old, new))
            if are_levels and before is not after and change.trend is not None:
                yield change
    for one in figures:
        is_level = claim.sentence.qualifiers(one) & {"from", "to"}
        for own in one.quantities:
            if own.trend is not None or (own.value < 0 and own.kind == "cell" and not is_level):
                yield own if own.trend is not None else replace(own, trend=-1)


def _changes_in_the_rows(claim: Claim) -> list[Quantity]:
    """List the changes into the period that is mentioned, or else over the whole series."""
    is_reached = any("to" in claim.sentence.qualifiers(one) for one in claim.span.of("figure"))
    if not (claim.named or claim.clause.of("measure") or is_reached or claim.is_each):
        return []
    context = dict(claim.named if claim.is_each else {}) | {
        name: own for name, own in claim.context.items() if name == MEASURE or not claim.is_each
    }
    periods = context.pop(TIME, set())
    stored = [one for one in claim.about(claim.context, "cell") if one.trend is not None]
    deltas = claim.about(context, "delta")
    # Of the changes into one period, the one with the latest base is a single step.
    latest = sorted(deltas, key=lambda one: one.parts[0].period)
    steps = list({one.parts[1]: one for one in latest}.values())
    between = [one for one in deltas if all(is_among(own.period, periods) for own in one.parts)]
    into = [one for one in steps if is_among(one.period, periods)]
    if claim.is_each:
        is_part = claim.sentence.of("since", "peak", "break", "from") and not between
        inside = [one for one in between if one in steps] or into if periods else steps
        return [] if is_part and TIME in claim.reading.spoken else stored + inside
    if not periods:
        bases = {one.parts[0] for one in steps}
        return stored + [one for one in deltas if one.parts[1] not in bases]
    is_base = claim.span.of("from", "since", "versus", "than") or not into
    since = [one for one in deltas if is_base and is_among(one.parts[0].period, periods)]
    return stored + (between or into + since)


def multiple(claim: Claim) -> Iterator[Test]:
    """Test "doubled" or "a third", to within a tenth."""
    assert claim.word.figure
    ratio, kinds = claim.word.figure.readings[0], claim.sentence.qualifiers(claim.word)
    low, high = (1, 2) if kinds & UPWARD else (0.2, 1) if kinds & DOWNWARD else (0.9, 1.1)
    is_moving = ratio < 1 and claim.clause.of(*DIRECTIONS) and "to" not in kinds
    wanted = {"change"} if is_moving else {"ratio", "share"} if ratio < 1 else {"ratio"}
    wanted |= (
        {"change"}
        if ratio < 1 and (claim.sentence.beside(claim.word, 1).of("more", "less") or high < 2)
        else set()
    )
    for one in _ratios(claim):
        apart = differences(*one.parts) if one.parts else set()
        # "More than half" is no way to speak of the year before, or of two measures' sum.
        is_odd = (
            one.kind == "ratio" and apart == {TIME} and ratio < 1 and kinds & (UPWARD | DOWNWARD)
        )
        if is_odd or (
            one.kind == "share"
            and one.parts
            and one.parts[0].parts
            and one.cell.result.rows.count != 1
        ):
            continue
        if one.kind in wanted or (ratio < 1 and one.kind == "cell" and one.is_ratio):
            size = abs(one.value) / (100 if one.unit == PERCENT else 1)
            yield low <= size / ratio <= high, (one,)


def _ratios(claim: Claim) -> Iterator[Quantity]:
    """Yield the ratios between its own figures, or else between what its sentence mentions."""
    figures = claim.span.of("figure") or [
        own
        for one in claim.sentence.of("from")
        for own in claim.sentence.beside(one, 1, 9, 3).of("figure")
    ]
    written = [own for one in figures for own in one.quantities[:3]]
    pairs = [
        pair
        for two in permutations(figures, 2)
        for pair in product(*(one.quantities[:3] for one in two))
    ]
    ours = claim.about(claim.context, *LEVELS)[:_MOST] if claim.context else []
    others = [
        one for series in claim.reading.series.values() for one in series if one.kind in LEVELS
    ]
    if not any(MEASURE not in differences(*pair) for pair in pairs):
        mentioned = claim.reading.topic(claim.word) | context_of(claim.sentence.of("label"))
        mentioned.pop(MEASURE, None)
        near = [one for one in others if one.fits(mentioned)][:_MOST]
        near += [own for one in claim.reading.whole.of("figure") for own in one.quantities[:1]]
        found = list(product(near, ours))
        pairs += found + [pair[::-1] for pair in found if MEASURE not in differences(*pair)]
    pairs += [one.parts for one in claim.about(claim.context, "delta") if claim.context]
    pairs += product([one for one in others if one.kind == "total"][:_MOST], ours)
    yield from (*written, *ours)
    yield from (one for base, other in pairs if base is not other for one in combine(base, other))
