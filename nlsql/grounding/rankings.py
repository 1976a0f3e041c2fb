"""Testing "highest", "worst", "second" and "ranges from"."""

from collections.abc import Iterator
from itertools import product

from nlsql.grounding.claim import DIRECTIONS, LEVELS, Claim, Test
from nlsql.grounding.quantities import MEASURE, Context, Quantity, series_of
from nlsql.grounding.reading import without
from nlsql.grounding.sentences import context_of, likeliest
from nlsql.sql.meaning import TIME


def extreme(claim: Claim) -> Iterator[Test]:
    word, span, context = claim.word, claim.span, dict(claim.context)
    figures = likeliest(span.of("figure"))
    # What is ranked may be worked out from two columns, and then the rows do not show it.
    is_derived = any(own.parts and own.trend is None and own.kind != "share" for own in figures)
    is_listing = any(span.beside(word, step, 3).of("given") for step in (-1, 1))
    if is_listing or is_derived or span.of("since") or not (claim.named or figures):
        return
    if MEASURE in context and not claim.measures:
        context[MEASURE] = context[MEASURE] | claim.reading.question.get(MEASURE, set())
    elif word.kind in ("best", "worst", "first") and not claim.is_of_a_rate:
        # In "the best car does 40 mpg", the cars are no measure.
        context[MEASURE] = context.get(MEASURE, set()) | {own.labels[MEASURE] for own in figures}
        context = {name: own for name, own in context.items() if own}
    moves = [] if word.kind in ("peak", "trough") else claim.clause.of("change", *DIRECTIONS)
    is_of_a_move = any(
        span.gap(word, one) < 12 and not span.beside(one, -1).of("figure") for one in moves
    )
    for one in claim.about(context, "delta", "growth", *LEVELS):
        if one.trend is not None and moves:
            is_plain = word.kind in ("highest", "most") and moves[0].kind in ("rise", "fall")
            yield from _ranks(claim, one, {DIRECTIONS[moves[0].kind]} if is_plain else {1, -1})
        elif not (one.parts or is_of_a_move):
            yield from _ranks(claim, one, claim.signs(one))


def ends(claim: Claim) -> Iterator[Test]:
    """Test "ranges from 4 to 5" on a long result, of which the model saw only the start."""
    figures = [one.quantities for one in claim.clause.of("figure")]
    for low, high in product(*figures) if len(figures) == 2 else ():
        if low.kind == "cell" and low.cell.result.preview().truncated:
            series = claim.reading.series.get(series_of(low), [])
            beyond = [own for own in series if not low.value <= own.value <= high.value]
            yield not beyond or low.value > high.value, beyond[:1]


def _ranks(claim: Claim, one: Quantity, signs: set[int]) -> Iterator[Test]:
    order, rows = claim.order(one), one.cell.result.rows
    if (rows.truncated or (rows.count == 1 and order)) and one.kind == "cell":
        # Only the query's order tells where the row stands among those that were not seen.
        is_tied = any(own.kind == "tie_at_limit" for own in rows.caveats)
        hides_a_tie = is_tied and rows.count == 1 and not claim.reading.whole.of("equal")
        yield order in signs and not hides_a_tie, (one,)
    place = int(claim.word.figure.readings[0]) - 1 if claim.word.figure else 0
    others = [own for own in claim.reading.series[series_of(one)] if own is not one]
    for context, sign in product([] if rows.truncated else _rivalries(claim, one), signs):
        rivals = [own for own in others if own.fits(context) and not claim.is_left_out(own)]
        ahead = [own.value for own in rivals if own.value.compare(one.value) == sign]
        tied = [own for own in rivals if own.value == one.value and not _is_owned(claim, own, one)]
        if rivals:
            best = max(rivals, key=lambda own: sign * own.value)
            yield place in (len(ahead), len(set(ahead))) and not tied, (one, *(tied[:1] or [best]))


def _is_owned(claim: Claim, rival: Quantity, one: Quantity) -> bool:
    """Whether the answer owns up to a tie, or cannot be read closely enough to tell."""
    spoken = claim.reading.spoken
    names = [name for name in spoken if rival.labels.get(name) != one.labels.get(name)]
    is_told = any(rival.fits({name: spoken[name]}) for name in names)
    return not claim.clause.of("alone") and bool(
        is_told or not names or claim.reading.whole.of("equal")
    )


def _rivalries(claim: Claim, one: Quantity) -> Iterator[Context]:
    """Yield what its rivals may share with it: all labels but one, and perhaps one not written."""
    # Of a cut result the model knows only the highest and lowest of all.
    labels = set() if one.cell.result.preview().truncated else one.labels.keys()
    fixed = {name: own for name, own in claim.named.items() if name in labels}
    unsaid = labels - fixed.keys() - (claim.reading.spoken.keys() - {TIME})
    near = [own for step in (-1, 1) for own in claim.sentence.beside(claim.word, step, 4).mentions]
    is_in_time = claim.sentence.of("own") or TIME in context_of(near) or len(fixed) == 1
    free = [name for name in fixed if name != TIME or is_in_time]
    if not fixed or one.axes - {MEASURE, TIME, *fixed} or (is_in_time and TIME in unsaid):
        # The subject is a label that the words do not give as it is stored.
        free.append("")
    for name in [TIME] if claim.word.kind in ("peak", "trough") else free:
        context = without(fixed, name)
        yield context
        yield from (context | {key: {one.labels[key]}} for key in unsaid)
