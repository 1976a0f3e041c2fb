"""Testing "more than", "the same", "above 1,000", "highest" and "lowest"."""

from collections.abc import Iterator
from itertools import product

from nlsql.grounding.claim import DIRECTIONS, LEVELS, Claim, Test
from nlsql.grounding.directions import direction
from nlsql.grounding.quantities import MEASURE, Context, Quantity, differences, series_of
from nlsql.grounding.sentences import DOWNWARD, UPWARD, Mention, context_of
from nlsql.sql.meaning import TIME


def comparison(claim: Claim) -> Iterator[Test]:
    word, clause = claim.word, claim.clause
    # Chinese and Japanese put "than" first.
    markers = [one for one in clause.of("than") if one.start > word.start or word.text > "\u3000"]
    markers = [word] if word.kind in ("above", "below", "ahead", "behind") else markers[:1]
    targets = [own for one in markers for own in claim.governed(one, "label", "figure")]
    targets = targets or [own for one in markers for own in claim.governed(one, "measure")]
    if word.kind == "equal":
        targets = [] if clause.of("roughly") else clause.of("label")[1:]
    if clause.of("than_any"):
        yield from extreme(claim)
    elif clause.of("than_before"):
        yield from direction(claim)
    for target in targets:
        yield from (test for name in target.labels for test in _against(claim, target, name))
        if (
            target.figure
            and word.kind not in ("ahead", "behind")
            and not (claim.is_each or claim.sentence.qualifiers(target) & {"times"})
        ):
            yield from _between_figures(claim, target)
    yield from bound(claim)


def _between_figures(claim: Claim, target: Mention) -> Iterator[Test]:
    """Test "298, below last year's 336" by its own two figures."""
    earlier = [one for one in claim.sentence.of("figure") if one.end <= target.start]
    is_exact = target.cell or any(
        abs(own.value) in target.figure.values for own in target.quantities if target.figure
    )
    for one, other in product(
        earlier[-1].quantities if earlier and is_exact else (), target.quantities
    ):
        if (
            one.kind == other.kind == "cell"
            and len(differences(one, other) - {MEASURE}) == len(differences(one, other)) == 1
        ):
            yield one.value.compare(other.value) == claim.sign, (one, other)


def _against(claim: Claim, target: Mention, dimension: str) -> Iterator[Test]:
    earlier = [one for one in claim.sentence.mentions if one.start < target.start]
    rivals = [one for one in earlier if dimension in one.labels and not one.figure]
    subjects = context_of([one for one in rivals if one in claim.clause.mentions][-1:] or rivals)
    if not subjects and dimension in (topic := claim.reading.topic(claim.sentence.mentions[0])):
        subjects = {dimension: topic[dimension]}
    kinds = ("delta", "growth") if claim.clause.of("change", *DIRECTIONS) else LEVELS
    context = claim.named | {name: own for name, own in claim.context.items() if name == MEASURE}
    labels = target.labels[dimension]
    ours = claim.about(context | {dimension: subjects.get(dimension, set()) - labels}, *kinds)
    for one, other in product(ours, claim.about(context | {dimension: labels}, *kinds)):
        apart = differences(one, other)
        are_alike = one.kind == other.kind and (MEASURE in apart) == (dimension == MEASURE)
        if dimension in one.labels and len(apart) == 1 and are_alike:
            found = int(one.value.compare(other.value))
            is_reversed = claim.word.kind in ("ahead", "behind") and claim.order(one) < 0
            yield found == claim.sign or (is_reversed and found != 0), (one, other)


def bound(claim: Claim) -> Iterator[Test]:
    """Test "above 1,000" against the cells, where the figure is asked about or is said of all."""
    near = claim.sentence.beside(claim.word, -1 if claim.word.kind[:3] == "or_" else 1, 3, 2)
    filters = [own.query.filters.numbers for own in claim.reading.evidence.results if own.query]
    for one in near.of("given", *(["figure"] if claim.is_each else [])):
        kinds, limits = claim.sentence.qualifiers(one), one.figure.values if one.figure else set()
        sign = bool(kinds & UPWARD) - bool(kinds & DOWNWARD)
        context = claim.named | context_of(claim.clause.of("measure"))
        if (
            sign
            and not one.cell
            and "times" not in kinds
            and not any(limits & own for own in filters)
        ):
            for own in claim.about(context, "cell"):
                if not one.unit or (own.unit and own.unit[:2] == one.unit[:2]):
                    signs = {own.value.compare(limit) for limit in limits}
                    yield sign in signs or (0 in signs and not claim.clause.of("none")), (own,)


def extreme(claim: Claim) -> Iterator[Test]:
    word, span = claim.word, claim.span
    if word.kind in ("highest", "lowest") and any(
        one.start > word.start for one in span.of("than")
    ):
        # Spanish and French have one word for higher and highest.
        yield from comparison(claim)
        return
    is_listing = any(span.beside(word, step, 3).of("given") for step in (-1, 1))
    is_derived = any(
        own.kind == "quotient" for one in span.of("figure") for own in one.quantities[:1]
    )
    if is_listing or is_derived or span.of("since") or not (claim.named or span.of("figure")):
        return
    moves = claim.clause.of("change", *DIRECTIONS)
    for one in claim.about(claim.context, "delta", "growth", *LEVELS):
        if one.trend is not None and (moves or not one.parts):
            sign = claim.sign * DIRECTIONS.get(moves[0].kind, 0) if moves else claim.sign
            yield from _ranks(claim, one, sign * (word.kind != "lowest" or not moves))
        elif not one.parts and not any(
            span.gap(word, move) < 12 and not span.beside(move, -1).of("figure") for move in moves
        ):
            yield from _ranks(claim, one, claim.sign_for(one))


def _ranks(claim: Claim, one: Quantity, sign: int) -> Iterator[Test]:
    order, rows, kind = claim.order(one), one.cell.result.rows, claim.word.kind
    is_unseen = rows.truncated or (rows.count == 1 and order)
    if (
        is_unseen
        and sign
        and one.kind == "cell"
        and kind in ("highest", "lowest", "most", "best", "worst")
    ):
        yield order == sign, (one,)
    for context in [] if rows.truncated else _rivalries(claim, one):
        series = claim.reading.series[series_of(one)]
        rivals = [own for own in series if own is not one and own.fits(context)]
        sides = {sign, order} if kind == "first" and order else {sign} if sign else {1, -1}
        for side in sides if rivals else ():
            ahead = [own for own in rivals if own.value.compare(one.value) == side]
            tied = [
                own
                for own in rivals
                if own.value == one.value and not _is_mentioned(claim, own, one)
            ]
            is_placed = len({own.value for own in ahead}) == (kind == "second") or (
                kind == "second" and len(ahead) == 1
            )
            best = max(rivals, key=lambda own: side * own.value)
            yield is_placed and not tied, (one, *(tied[:1] or [best]))


def _is_mentioned(claim: Claim, rival: Quantity, one: Quantity) -> bool:
    """Whether the answer owns up to a tie, or cannot be read closely enough to tell."""
    spoken = claim.reading.spoken
    names = [name for name in spoken if rival.labels.get(name) != one.labels.get(name)]
    return (
        not names
        or bool(claim.reading.whole.of("equal"))
        or any(rival.fits({name: spoken[name]}) for name in names)
    )


def _rivalries(claim: Claim, one: Quantity) -> Iterator[Context]:
    """Yield what its rivals may share with it: all labels but one, and perhaps one not written."""
    # Of a cut result the model knows only the highest and lowest of all.
    labels = set() if one.cell.result.preview().truncated else one.labels.keys()
    fixed = {name: own for name, own in claim.named.items() if name in labels}
    unsaid = labels - fixed.keys() - (claim.reading.spoken.keys() - {TIME})
    for free in [TIME] if claim.word.kind == "peak" else [*fixed, ""]:
        context = {name: own for name, own in fixed.items() if name != free}
        yield context
        yield from (context | {name: {one.labels[name]}} for name in unsaid)
