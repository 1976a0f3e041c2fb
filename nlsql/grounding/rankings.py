"""Testing "more than", "the same", "above 1,000", "highest" and "lowest"."""

from collections.abc import Iterator
from itertools import product

from nlsql.grounding.claim import DIRECTIONS, LEVELS, SIGNS, Claim, Test, measure_of
from nlsql.grounding.directions import direction, written_changes
from nlsql.grounding.quantities import MEASURE, Context, Quantity, differences, series_of
from nlsql.grounding.sentences import Mention, context_of
from nlsql.language.vocabulary import PERCENT
from nlsql.sql.meaning import TIME

_WITH_THAN = ("more", "less", "better", "worse", "highest", "lowest")


def comparison(claim: Claim) -> Iterator[Test]:
    word, clause = claim.word, claim.clause
    # Chinese and Japanese put "than" first.
    markers = [one for one in clause.of("than") if one.start > word.start or word.text > "\u3000"]
    markers = markers[:1] if word.kind in _WITH_THAN else [word]
    kinds = ["measure"] if word.kind in ("over", "under") else ["label", "figure"]
    targets = [
        own
        for one in markers
        for own in claim.governed(one, *kinds) or claim.governed(one, "measure")
    ]
    if word.kind == "equal":
        targets = [] if clause.of("roughly") else clause.of("label")[1:]
    if limits := list(_bound(claim)):
        yield from limits
    elif clause.of("than_any", "than_before"):
        yield from (extreme if clause.of("than_any") else direction)(claim)
    elif not any(
        claim.sentence.beside(one, 1).of("figure", "given") and one.kind != "than"
        for one in markers
    ):
        tests = [test for one in targets for test in _against(claim, one)]
        yield from tests or _by_its_figure(claim)


def _against(claim: Claim, target: Mention) -> Iterator[Test]:
    """Test the subject against what it is compared with: another row, column or figure."""
    earlier = [one for one in claim.sentence.mentions if one.start < target.start]
    context = claim.named | measure_of(claim.context)
    kinds = ("delta", "growth") if claim.clause.of("change", *DIRECTIONS) else LEVELS
    pairs: list[tuple[Quantity, Quantity]] = []
    if target.figure and claim.word.kind not in ("ahead", "behind"):
        exact = [
            own
            for own in target.quantities
            if target.cell or abs(own.value) in target.figure.values
        ]
        subject = [one.quantities for one in earlier if one.kind == "figure"][-1:]
        pairs = [pair for own in subject for pair in product(own, exact) if pair[0].kind == "cell"]
    for name, labels in {}.items() if target.figure else target.labels.items():
        rivals = [one for one in earlier if name in one.labels and not one.figure]
        subjects = context_of(
            [one for one in rivals if one in claim.clause.mentions][-1:] or rivals
        )
        if not (subjects or claim.is_each or name == MEASURE):
            subjects = claim.reading.topic(claim.sentence.mentions[0]) | {"": set()}
            subjects.setdefault(name, set())
        wanted = {key: own for key, own in context.items() if key != name}
        ours = claim.about(wanted | ({name: subjects[name] - labels} if subjects else {}), *kinds)
        pairs += [
            pair
            for pair in product(ours[:50], claim.about(context | {name: labels}, *kinds)[:50])
            if name in pair[0].labels
        ]
    for one, other in pairs:
        apart, is_across = differences(one, other), MEASURE in target.labels and not target.figure
        are_alike = (one.kind, one.unit, one.trend is None) == (
            other.kind,
            other.unit,
            other.trend is None,
        )
        if are_alike and len(apart) == 1 and (MEASURE in apart) == is_across:
            yield int(one.value.compare(other.value)) in claim.signs(one), (one, other)


def _by_its_figure(claim: Claim) -> Iterator[Test]:
    """Test "10% higher", where the figure is a change and nothing else says which way."""
    is_near = claim.sentence.beside(claim.word, -1).of("figure") or claim.word.kind in (
        "ahead",
        "behind",
    )
    for one in written_changes(claim) if is_near and not claim.is_each else ():
        periods = {TIME: claim.named[TIME]} if TIME in claim.named else {}
        is_of_the_base = (
            one.parts and periods and not max(one.parts, key=lambda own: own.period).fits(periods)
        )
        if one.kind != "delta" and not is_of_the_base:
            yield one.trend in claim.signs(one), (one,)


def _bound(claim: Claim) -> Iterator[Test]:
    """Test "above 1,000" against the cells, where the figure is asked about or is said of all."""
    near = claim.sentence.beside(claim.word, -1 if claim.word.kind[:3] == "or_" else 1, 3, 2)
    filters = [own.query.filters.numbers for own in claim.reading.evidence.results if own.query]
    for one in (
        near.of("given", "figure")
        if claim.is_each
        else near.of("given") * (len(claim.reading.evidence.cells) < 3)
    ):
        figure, kinds = one.figure, claim.sentence.qualifiers(one)
        if (
            not figure
            or one.cell
            or "times" in kinds
            or claim.word.kind not in kinds
            or any(figure.values & own for own in filters)
        ):
            continue
        unit, sign = PERCENT if figure.is_percent else one.unit, SIGNS[claim.word.kind]
        for own in claim.about(claim.named | claim.measures, "cell"):
            if not unit or (own.unit and own.unit[:2] == unit[:2]):
                limits = [value * figure.scale * (figure.sign or 1) for value in figure.readings]
                signs = {own.value.compare(limit) for limit in limits}
                yield sign in signs or (0 in signs and not claim.clause.of("none")), (own,)


def extreme(claim: Claim) -> Iterator[Test]:
    word, span = claim.word, claim.span
    if word.kind in _WITH_THAN[4:] and any(one.start > word.start for one in span.of("than")):
        # Spanish and French have one word for higher and highest.
        yield from comparison(claim)
        return
    first = [own for one in span.of("figure") for own in one.quantities[:1]]
    is_derived = any(own.parts and own.kind in ("quotient", "total") for own in first)
    is_listing = any(span.beside(word, step, 3).of("given") for step in (-1, 1))
    if is_listing or is_derived or span.of("since") or not (claim.named or first):
        return
    context, moves = dict(claim.context), claim.clause.of("change", *DIRECTIONS)
    moves = [] if word.kind in ("peak", "trough") else moves
    if MEASURE in context and not claim.measures:
        context[MEASURE] = context[MEASURE] | claim.reading.question.get(MEASURE, set())
    is_of_a_move = any(
        span.gap(word, one) < 12 and not span.beside(one, -1).of("figure") for one in moves
    )
    for one in claim.about(context, "delta", "growth", *LEVELS):
        if one.trend is not None and moves:
            sign = DIRECTIONS.get(moves[0].kind, 0) * (word.kind in ("highest", "most", "first"))
            yield from _ranks(
                claim, one, {sign} if sign and moves[0].kind in ("rise", "fall") else {1, -1}
            )
        elif not (one.parts or is_of_a_move):
            yield from _ranks(claim, one, claim.signs(one))


def _ranks(claim: Claim, one: Quantity, signs: set[int]) -> Iterator[Test]:
    order, rows = claim.order(one), one.cell.result.rows
    if (rows.truncated or (rows.count == 1 and order)) and one.kind == "cell":
        # Only the query's order tells where the row stands among those that were not seen.
        yield order in signs, (one,)
    place = int(claim.word.figure.readings[0]) - 1 if claim.word.figure else 0
    for context, sign in product([] if rows.truncated else _rivalries(claim, one), signs):
        series = claim.reading.series[series_of(one)]
        rivals = [
            own
            for own in series
            if own is not one and own.fits(context) and not claim.is_left_out(own)
        ]
        ahead = [own.value for own in rivals if own.value.compare(one.value) == sign]
        tied = [own for own in rivals if own.value == one.value and not _is_owned(claim, own, one)]
        if rivals:
            best = max(rivals, key=lambda own: sign * own.value)
            yield place in (len(ahead), len(set(ahead))) and not tied, (one, *(tied[:1] or [best]))


def _is_owned(claim: Claim, rival: Quantity, one: Quantity) -> bool:
    """Whether the answer owns up to a tie, or cannot be read closely enough to tell."""
    spoken = claim.reading.spoken
    names = [name for name in spoken if rival.labels.get(name) != one.labels.get(name)]
    is_told = claim.reading.whole.of("equal") or any(
        rival.fits({name: spoken[name]}) for name in names
    )
    return not claim.clause.of("alone") and bool(is_told or not names)


def _rivalries(claim: Claim, one: Quantity) -> Iterator[Context]:
    """Yield what its rivals may share with it: all labels but one, and perhaps one not written."""
    # Of a cut result the model knows only the highest and lowest of all.
    labels = set() if one.cell.result.preview().truncated else one.labels.keys()
    fixed = {name: own for name, own in claim.named.items() if name in labels}
    unsaid = labels - fixed.keys() - (claim.reading.spoken.keys() - {TIME})
    near = [own for step in (-1, 1) for own in claim.sentence.beside(claim.word, step, 4).mentions]
    is_in_time = claim.sentence.of("own") or TIME in context_of(near) or len(fixed) == 1
    free = [name for name in fixed if name != TIME or is_in_time]
    free += (
        []
        if one.axes - {MEASURE, TIME} <= fixed.keys()
        and fixed
        and not (is_in_time and TIME in unsaid)
        else [""]
    )
    for name in [TIME] if claim.word.kind in ("peak", "trough") else free:
        context = {key: own for key, own in fixed.items() if key != name}
        yield context
        yield from (context | {key: {one.labels[key]}} for key in unsaid)
