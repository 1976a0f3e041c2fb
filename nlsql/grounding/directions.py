"""Testing "rose", "fell", "doubled" and "half"."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, permutations, product

from nlsql.grounding.claim import DIRECTIONS, LEVELS, Claim, Test
from nlsql.grounding.quantities import MEASURE, Quantity, combine, compare, differences, is_among
from nlsql.grounding.reading import implied, merged, only, without
from nlsql.grounding.sentences import DOWNWARD, UPWARD, Mention, likeliest
from nlsql.language.vocabulary import PERCENT
from nlsql.sql.meaning import TIME

_MOST = 30


def direction(claim: Claim) -> Iterator[Test]:
    if len({DIRECTIONS[one.kind] for one in claim.clause.of(*DIRECTIONS)}) > 1:
        return
    changes = [] if claim.is_each else list(written_changes(claim))
    has_range = claim.span.of("from") and len(claim.span.of("figure")) > 1
    if not changes and (claim.is_each or not (has_range or claim.word.kind == "gain")):
        changes = _changes_in_the_rows(claim)
    for one in changes:
        if claim.word.kind != "flat":
            yield one.trend in claim.signs(one), (one,)
        elif one.parts:
            old, new = (part.value for part in one.parts)
            yield abs(new - old) <= abs(old) / 10, (one,)


def written_changes(claim: Claim) -> Iterator[Quantity]:
    """Yield the changes that the claim's own figures are, or that lie between them."""
    figures = [one for one in claim.span.of("figure") if one.quantities]
    starts = [one for marker in claim.span.of("from") for one in claim.governed(marker, "figure")]
    ranges: list[tuple[Mention, Mention]] = []
    for start in (start for start in starts if start in figures):
        at = figures.index(start)
        reached = [one for one in figures[at + 1 :] if "to" in claim.sentence.qualifiers(one)]
        ranges += product([start], reached[:1] or [*figures[:at], *figures[at + 1 : at + 2]])
    for before, after in ranges or pairwise(figures):
        for old, new in product(before.quantities, after.quantities):
            change, apart = next(compare(old, new, ["delta"])), differences(old, new)
            if ranges and (MEASURE not in apart or len(apart) == 1):
                # From the later to the earlier is neither a rise nor a fall.
                written = int(change.value.compare(0))
                change = replace(change, trend=written if change.trend in (None, written) else 0)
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
    if not (claim.named or claim.measures or is_reached or claim.is_each):
        return []
    context = dict(claim.context)
    if claim.is_each:
        context = only(implied(claim.sentence.of("figure"), {}) | context, MEASURE) | claim.named
    stored = [one for one in claim.about(context, "cell") if one.trend is not None]
    periods = context.pop(TIME, set())
    deltas = claim.about(context, "delta")
    # Of the changes into one period, the one with the latest base is a single step.
    latest = sorted(deltas, key=lambda one: one.parts[0].period)
    steps = list({one.parts[1]: one for one in latest}.values())
    between = [one for one in deltas if all(is_among(own.period, periods) for own in one.parts)]
    into = [one for one in steps if is_among(one.period, periods)]
    if claim.is_each and periods:
        return stored + ([one for one in between if one in steps] or into)
    if claim.is_each:
        is_dated = TIME in claim.sentence.context("label")
        return [] if is_dated and claim.sentence.of("break", "since", "peak") else stored + steps
    if not periods:
        bases = {one.parts[0] for one in steps}
        return stored + [one for one in deltas if one.parts[1] not in bases]
    is_base = claim.span.of("from", "since", "versus", "than") or not into
    since = [one for one in deltas if is_base and is_among(one.parts[0].period, periods)]
    return stored + between + ([] if between and is_base else into + since)


def multiple(claim: Claim) -> Iterator[Test]:
    """Test "doubled" or "a third", to within a tenth."""
    assert claim.word.figure
    ratio, kinds = claim.word.figure.readings[0], claim.sentence.qualifiers(claim.word)
    side = claim.word.figure.sign or bool(kinds & UPWARD) - bool(kinds & DOWNWARD)
    low, high = {1: (1, 2), -1: (0.2, 1), 0: (0.9, 1.1)}[side]
    is_moving = claim.clause.of(*DIRECTIONS) or len(_range_in(claim)) > 1
    if claim.word.figure.sign and (is_moving or claim.clause.of("change")):
        # "Most of the fall" is a share of changes, which this does not test.
        return
    wanted = {"ratio"} if ratio > 1 else {"ratio", "growth"} if is_moving else {"ratio", "share"}
    wanted -= {"ratio"} if claim.word.figure.sign and len(claim.span.of("figure")) < 2 else set()
    if ratio < 1 and claim.sentence.beside(claim.word, 1).of("more", "less"):
        wanted.add("change")
    for one in _ratios(claim):
        apart = differences(*one.parts) if one.parts else set()
        if one.kind == "change" and apart == {TIME} and one.parts[0].period < one.parts[1].period:
            one = replace(one, kind="growth" if "growth" in wanted else "change")
        # "More than half" is no way to speak of the year before, or of more than all.
        is_odd = one.value > 1 or (apart == {TIME} and side and not is_moving)
        if ratio < 1 and one.kind == "ratio" and is_odd:
            continue
        if one.kind in wanted or (ratio < 1 and one.kind == "cell" and one.is_ratio):
            size = abs(one.value) / (100 if one.unit == PERCENT else 1)
            yield low <= size / ratio <= high, (one,)


def _range_in(claim: Claim) -> list[Mention]:
    """Return the figures of the sentence's "from A to B"."""
    near = (claim.sentence.beside(one, 1, 9, 4) for one in claim.sentence.of("from"))
    return [one for own in near if own.of("to", "rise", "fall") for one in own.of("figure")]


def _ratios(claim: Claim) -> Iterator[Quantity]:
    """Yield the ratios between its own figures, or else between what its sentence mentions."""
    reading = claim.reading
    written = [one.quantities[:3] for one in claim.span.of("figure") or _range_in(claim)]
    pairs = [pair for two in permutations(written, 2) for pair in product(*two)]
    yield from (one for own in written for one in own)
    mentioned = without(merged(reading.topic(claim.word), claim.sentence.context("label")), MEASURE)
    is_named_first = any(one.start < claim.word.start for one in claim.span.of("label", "figure"))
    context = claim.context if is_named_first else mentioned | only(claim.context, MEASURE)
    if any(own.parts for one in written for own in one[:1]):
        context = without(context, MEASURE)
    subjects = [one.start < claim.word.start for one in claim.sentence.of("label")]
    has_one_subject = subjects == [True] and bool(claim.clause.of(*UPWARD, *DOWNWARD))
    is_pinned = (
        has_one_subject or claim.named or claim.span.of("figure") or len(reading.evidence.cells) < 3
    )
    ours = claim.about(context, *LEVELS)[:_MOST] if is_pinned else []
    levels = [one for series in reading.series.values() for one in series if one.kind in LEVELS]
    is_a_share = claim.word.figure and claim.word.figure.sign
    if not any(is_a_share or MEASURE not in differences(*pair) for pair in pairs):
        near = [one for one in levels if one.fits(mentioned)][:_MOST]
        near += likeliest(reading.whole.of("figure"))
        found = list(product(near, ours))
        pairs += found + [pair[::-1] for pair in found if MEASURE not in differences(*pair)]
        yield from ours
    pairs += [(one.parts[0], one.parts[1]) for one in claim.about(context, "delta") if is_pinned]
    pairs += product([one for one in levels if one.kind == "total"][:_MOST], ours)
    for one in (one for base, other in pairs if base is not other for one in combine(base, other)):
        base = one.parts[0] if one.kind == "share" else None
        # A row's share in its own sum over columns or years means something only in a lone row.
        is_own = base and (base.parts or TIME in one.axes - base.axes != one.axes - {MEASURE})
        if not is_own or one.cell.result.rows.count == 1:
            yield one
