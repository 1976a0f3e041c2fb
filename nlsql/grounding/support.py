"""Finding what each typed figure is: a cell, or simple arithmetic on the cells in play."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import permutations, product

from nlsql.grounding.quantities import (
    MEASURE,
    Context,
    Quantity,
    combine,
    compare,
    grouped,
    total_of,
)
from nlsql.grounding.reading import Reading, implied, merged
from nlsql.grounding.sentences import DOWNWARD, UPWARD, Mention, Passage, context_of
from nlsql.language.vocabulary import PERCENT, Unit

_FRACTIONS = ("growth", "change", "ratio", "share")
_FEW, _NEAR_ROWS, _MAX_OPERANDS = 6, 12, 40


def find_support(sentence: Passage, reading: Reading) -> None:
    """Set what each typed figure may be."""
    pending, mentioned = [], context_of(sentence.of("label"))
    for clause in sentence.split("comma", "break"):
        for one in (one for one in clause.of("figure") if not one.cell):
            one.quantities = _matching(one, reading.evidence.visible, sentence)
            context = context_of(clause.of("label")) | one.labels
            one.quantities.sort(key=lambda own: not own.fits(mentioned | context))  # noqa: B023
            if not any(own.fits(mentioned | context) for own in one.quantities[:1]):
                pending.append((one, context))
    # The second turn builds on what the first worked out, as a gap between two rates does. The
    # last looks past what the sentence names, for figures too exact to match by chance.
    for turn in range(3):
        if turn == 2:
            pending = [pair for pair in pending if _is_exact(pair[0], sentence)]
        candidates = list(_derived(sentence, reading, is_wide=turn == 2)) if pending else []
        for one, context in pending:
            found = [own for own in _matching(one, candidates, sentence) if own.fits(context)]
            if one.quantities:
                # It is a cell of another row, unless it is as much a finding about this one.
                found = [own for own in found if own.kind != "mean"]
                found = [own for own in found if mentioned.keys() <= own.labels.keys()]
            one.quantities[:0] = found
        pending = [pair for pair in pending if not pair[0].quantities]


def _is_exact(mention: Mention, sentence: Passage) -> bool:
    kinds, digits = sentence.qualifiers(mention), sum(map(str.isdigit, mention.text))
    return "times" in kinds or (digits > 2 and not kinds & {"roughly", *UPWARD, *DOWNWARD})


def _derived(sentence: Passage, reading: Reading, *, is_wide: bool) -> Iterator[Quantity]:
    figures, mentioned = sentence.of("figure"), context_of(sentence.of("label"))
    context = merged(implied(figures, mentioned), mentioned)
    topic = reading.topic(sentence.mentions[0]) | context
    for labels in (context, topic):
        labels.pop(MEASURE, None)
    written = [own for one in figures for own in one.quantities[:1]]
    operands = [replace(own, kind="cell") if own.kind == "quotient" else own for own in written]
    counts = {one.figure.whole or 0 for one in figures if one.figure and not one.cell}
    for series in reading.series.values():
        operands += (found := _in_play(series, context, topic))
        if series[0].kind == "cell" and not series[0].cell.result.preview().truncated:
            ranked = sorted(series, key=lambda one: one.value)
            parts = [found, *(own for count in counts for own in (ranked[:count], ranked[-count:]))]
            for own in (
                own for part in parts if 1 < len(part) < len(series) for own in total_of(part)
            ):
                yield from (own, *compare(total_of(series)[-1], own, ["share"]))
    operands = [one for one in dict.fromkeys(operands) if not one.cell.is_hidden]
    yield from operands
    pairs = list(permutations(operands[:_MAX_OPERANDS], 2))
    if is_wide:
        cells = [one for one in reading.evidence.visible if one.cell.row < _NEAR_ROWS]
        pairs = list(
            product(cells, [one for one in operands if one.kind == "cell"][:_MAX_OPERANDS])
        )
        rows = grouped(cells, lambda one: one.cell.row).values()
        pairs += [
            *(pair[::-1] for pair in pairs),
            *(own for row in rows for own in permutations(row, 2)),
        ]
    yield from (own for base, one in pairs if base is not one for own in combine(base, one))


def _in_play(series: list[Quantity], context: Context, topic: Context) -> list[Quantity]:
    """Pick those that the sentence names, or else its topic, or else the series' ends."""
    for labels in ({} if len(series) <= 2 else context, topic):
        if len(found := [one for one in series if one.fits(labels)]) <= _FEW:
            return found
    return [min(found, key=lambda one: one.value), max(found, key=lambda one: one.value)]


def _matching(
    mention: Mention, candidates: Iterable[Quantity], sentence: Passage
) -> list[Quantity]:
    """List the candidates that are the figure, at the precision to which it is written."""
    figure, kinds = mention.figure, sentence.qualifiers(mention)
    assert figure
    # In "from 1.7 to 2.3 million", the magnitude belongs to both.
    following = sentence.beside(mention, 1, most=2)
    shared = [
        one.figure.scale for one in following.of("figure") if one.figure and figure.scale == 1
    ]
    ranges = [
        _range(own, kinds, scale) for own in figure.readings for scale in {figure.scale, *shared}
    ]
    units = (
        [mention.unit] if mention.unit else [one.unit for one in sentence.of("figure") if one.unit]
    )
    is_a_change = kinds & {"rise", "fall"} and not kinds & {"to", "from"}
    return [
        one
        for one in candidates
        if one.kind != "rest" or sentence.of("rank", "except", "not", "none")
        if not (is_a_change and one.kind in ("ratio", "share", "mean"))
        for size in _sizes(one, mention, units, kinds)
        if any(low <= size <= high for low, high in ranges)
        if figure.sign * (one.trend or one.value) >= 0
    ]


def _range(reading: Decimal, kinds: set[str], scale: int) -> tuple[Decimal, Decimal]:
    # Trailing zeros are exact digits, unless the wording says that they are not.
    is_rough = reading and kinds & {"roughly", *UPWARD, *DOWNWARD}
    digits = reading.normalize() if is_rough else reading
    value, step = reading * scale, Decimal(scale).scaleb(int(digits.as_tuple().exponent))
    if is_rough and kinds & UPWARD:
        # In Chinese, "higher by 68%" reads as "above 68%".
        return value - step / 2 * (
            digits == reading and digits.as_tuple() == reading.as_tuple() and "roughly" in kinds
        ), value + step
    if is_rough and kinds & DOWNWARD:
        return max(value - step, value / 2), value
    return value - step / 2, value + step / 2


def _sizes(one: Quantity, mention: Mention, units: list[Unit], kinds: set[str]) -> set[Decimal]:
    """List the ways in which a quantity could be written in the figure's form."""
    size, figure, own, origin = abs(one.value), mention.figure, one.unit, one.cell.origin
    assert figure
    if figure.is_points and one.kind in _FRACTIONS:
        return set()
    if one.kind in _FRACTIONS:
        is_a_factor = "times" in kinds and one.kind == "ratio"
        return {size * 100} if figure.is_percent else {size} if is_a_factor else set()
    if figure.is_percent and (own or origin.scale == "count" or one.kind == "quotient"):
        return {size} if own == PERCENT else set()
    if figure.is_percent:
        is_marked = any(own.scale == "percent" for own in one.cell.result.origins)
        is_stored = origin.scale == "unknown" and one.kind == "cell" and not is_marked
        is_stored &= size > 1 or not one.is_ratio
        return {*[size] * is_stored, *[size * 100] * bool(size % 1 or size == 1)}
    sizes = {size, size * figure.scale} if figure.scale in origin.assumed else {size}
    if own:
        # Cents are written as whole money even with no sign.
        others = [unit.size for unit in units if unit.family == own.family]
        sizes |= {size * own.size / other for other in others or [1] * (own.family == "money")}
    return sizes
