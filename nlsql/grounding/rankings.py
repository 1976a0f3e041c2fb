"""Testing "more than", "the same", "above 1,000", "highest" and "lowest"."""

from collections.abc import Iterator
from itertools import product

from nlsql.grounding.claim import DIRECTIONS, LEVELS, Claim, Test
from nlsql.grounding.quantities import MEASURE, Context, Quantity, differences, series_of
from nlsql.grounding.sentences import DOWNWARD, UPWARD, Mention, context_of
from nlsql.sql.meaning import TIME


def comparison(claim: Claim) -> Iterator[Test]:
    word, clause = claim.word, claim.clause
    # Chinese and Japanese put "than" first.
    markers = [one for one in clause.of("than") if one.start > word.start or word.text > "\u3000"]
    markers = [word] if word.kind in ("above", "below", "ahead", "behind") else markers[:1]
    targets = [own for one in markers for own in claim.governed(one, "label")]
    targets = targets or [own for one in markers for own in claim.governed(one, "measure")]
    if word.kind == "equal":
        targets = [] if clause.of("roughly") else clause.of("label")[1:]
    if clause.of("than_any"):
        yield from extreme(claim)
    elif not claim.sentence.beside(word, 1, most=2).of("figure", "given"):
        yield from (
            test for one in targets for name in one.labels for test in _against(claim, one, name)
        )
    else:
        yield from bound(claim)


def _against(claim: Claim, target: Mention, dimension: str) -> Iterator[Test]:
    earlier = [one for one in claim.sentence.mentions if one.start < target.start]
    rivals = [one for one in earlier if dimension in one.labels and not one.figure]
    subjects = context_of([one for one in rivals if one in claim.clause.mentions][-1:] or rivals)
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
    if is_listing or span.of("since") or not (claim.named or span.of("figure")):
        return
    moves = claim.clause.of("change", *DIRECTIONS)
    for one in claim.about(claim.context, "delta", "growth", *LEVELS):
        if one.trend is not None and (moves or not one.parts):
            sign = claim.sign * DIRECTIONS.get(moves[0].kind, 0) if moves else claim.sign
            yield from _ranks(claim, one, sign * (word.kind != "lowest" or not moves))
        elif not one.parts and not any(
            span.gap(word, move) < 12 and not span.beside(move, -1).of("figure") for move in moves
        ):
            yield from _ranks(claim, one, claim.sign)


def _ranks(claim: Claim, one: Quantity, sign: int) -> Iterator[Test]:
    order, rows, kind = claim.order(one), one.cell.result.rows, claim.word.kind
    is_unseen = rows.truncated or (rows.count == 1 and order)
    if is_unseen and sign and one.kind == "cell" and kind in ("highest", "lowest"):
        yield order == sign, (one,)
    for context in [] if rows.truncated else _rivalries(claim, one):
        series = claim.reading.series[series_of(one)]
        rivals = sorted(
            (own for own in series if own is not one and own.fits(context)),
            key=lambda own: own.value,
        )
        ends = rivals[-1:] * (sign >= 0) + rivals[:1] * (
            sign <= 0 or (kind == "first" and order < 0)
        )
        for end in ends:
            side = 1 if end is rivals[-1] and (sign >= 0 and (len(rivals) > 1 or sign)) else -1
            spoken = {
                name: claim.reading.spoken.get(name, set())
                for name in one.labels
                if one.labels[name] != end.labels.get(name)
            }
            is_owned_up = (
                claim.reading.whole.of("equal")
                or not claim.named
                or any(name in end.labels and end.fits({name: own}) for name, own in spoken.items())
            )
            found = one.value.compare(end.value)
            yield (
                found == side
                or (not sign and len(rivals) == 1)
                or (not found and bool(is_owned_up)),
                (one, end),
            )


def _rivalries(claim: Claim, one: Quantity) -> Iterator[Context]:
    """Yield what its rivals may share with it: all labels but one, and perhaps one not written."""
    # Of a cut result the model knows only the highest and lowest of all.
    labels = set() if one.cell.result.preview().truncated else one.labels.keys()
    fixed = {name: own for name, own in claim.named.items() if name in labels}
    unsaid = labels - fixed.keys() - (claim.reading.spoken.keys() - {TIME})
    for free in [TIME] if claim.word.kind == "peak" else [*fixed] or [""]:
        context = {name: own for name, own in fixed.items() if name != free}
        yield context
        yield from (context | {name: {one.labels[name]}} for name in unsaid)
