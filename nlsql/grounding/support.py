"""Finding what each typed figure is: a cell, or simple arithmetic on the cells in play."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import combinations, permutations, product

from nlsql.grounding.quantities import (
    MEASURE,
    Context,
    Quantity,
    combine,
    compare,
    grouped,
    series_of,
    total_of,
)
from nlsql.grounding.reading import Reading, implied, merged, without
from nlsql.grounding.sentences import DOWNWARD, UPWARD, Mention, Passage, likeliest
from nlsql.language.vocabulary import PERCENT, Unit

_FRACTIONS = ("growth", "change", "ratio", "share")
_INEXACT = {"roughly", *UPWARD, *DOWNWARD}
_FEW, _NEAR_ROWS, _MAX_OPERANDS = 6, 12, 40


def find_support(sentence: Passage, reading: Reading) -> None:
    """Set what each figure may be."""
    pending, mentioned = [], sentence.context("label")
    for one in (one for one in sentence.of("figure") if one.cell in reading.evidence.cells):
        # One citation may speak for the rows that are tied with it.
        cited, series = one.quantities[0], reading.series[series_of(one.quantities[0])]
        one.quantities += [own for own in series if own.value == cited.value and own is not cited]
    for clause in sentence.split("comma", "break", "versus"):
        for one in (one for one in clause.of("figure") if not one.cell):
            context = clause.context("label") | one.labels
            cells = _matching(one, reading.evidence.visible, sentence)
            one.quantities = sorted(cells, key=lambda own: not own.fits(mentioned | context))
            if not any(own.fits(mentioned | context) for own in cells):
                pending.append((one, context))
    # The second turn builds on what the first worked out, as a gap between two rates does. The
    # last looks past what the sentence names, for figures too exact to match by chance.
    for is_wide in (False, False, True):
        pending = [pair for pair in pending if not is_wide or _is_exact(pair[0], sentence)]
        candidates = list(_derived(sentence, reading, is_wide=is_wide)) if pending else []
        for one, context in pending:
            found = [own for own in _matching(one, candidates, sentence) if own.fits(context)]
            if is_wide or "times" in sentence.qualifiers(one):
                found = [own for own in found if _is_between(own, context)]
            if one.quantities:
                # It is a cell of another row, unless it is as plainly a finding about this one.
                found = [own for own in found if mentioned.keys() <= own.labels.keys()]
                found = list(filter(_is_plain, found))
            one.quantities[:0] = found
        pending = [pair for pair in pending if not pair[0].quantities]


def _is_between(one: Quantity, context: Context) -> bool:
    """Whether it compares the two rows that are named, if two are."""
    pair = {name: own for name, own in context.items() if len(own) == 2}
    return all(own.fits(pair) for part in one.parts for own in part.parts or [part])


def _is_plain(one: Quantity) -> bool:
    """Whether it is one step from cells or totals, with no mean of ratios on the way."""
    has_a_mean = one.parts and one.is_ratio and one.parts[0].kind != "cell" and one.kind != "delta"
    return not has_a_mean and all(own.kind in ("cell", "total") for own in one.parts or [one])


def _is_exact(mention: Mention, sentence: Passage) -> bool:
    kinds, digits = sentence.qualifiers(mention), sum(map(str.isdigit, mention.text))
    is_a_gap = sentence.beside(mention, 1).of("more", "less") or kinds & {"rise", "fall", "times"}
    return bool(is_a_gap) or (digits > 2 and not kinds & _INEXACT)


def _derived(sentence: Passage, reading: Reading, *, is_wide: bool) -> Iterator[Quantity]:
    figures, mentioned = sentence.of("figure"), sentence.context("label")
    context = without(merged(implied(figures, mentioned), mentioned), MEASURE)
    topic = without(reading.topic(sentence.mentions[0]), MEASURE) | context
    written = likeliest(figures)
    operands = [replace(own, kind="cell") if own.kind == "quotient" else own for own in written]
    counts = {one.figure.whole or 0 for one in figures if one.figure and not one.cell}
    for series in reading.series.values():
        operands += (found := _in_play(series, context, topic))
        if series[0].kind == "cell" and not series[0].cell.result.preview().truncated:
            ranked = sorted(series, key=lambda one: one.value)
            spoken = [one for one in series if one.fits(reading.spoken)]
            ends = [own for count in counts for own in (ranked[:count], ranked[-count:])]
            parts = [part for part in (found, spoken, *ends) if 1 < len(part) < len(series)]
            for own in (own for part in parts for own in total_of(part)):
                yield from (own, *compare(total_of(series)[-1], own, ["share"]))
    operands = [one for one in dict.fromkeys(operands) if not one.cell.is_hidden]
    yield from operands
    for one, other in combinations(written, 2):
        if one.kind == other.kind == "cell" and one.shares_a_row(other):
            yield replace(
                one, value=one.value * other.value, unit=one.unit or other.unit, kind="product"
            )
    pairs = list(permutations(operands[:_MAX_OPERANDS], 2))
    if is_wide:
        cells = [one for one in reading.evidence.visible if one.cell.row < _NEAR_ROWS]
        named = [one for one in operands if one.kind == "cell"][:_MAX_OPERANDS]
        pairs = [*product(cells, named), *product(named, cells)]
        for row in grouped(cells, lambda one: one.cell.row).values():
            pairs += permutations(row, 2)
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
    shared = [one.figure.scale for one in following.of("figure") if one.figure]
    scales = {1, *shared} if figure.scale == 1 else {figure.scale}
    ranges = [_range(own, kinds, scale) for own in figure.readings for scale in scales]
    units = [one.unit for one in ([mention] if mention.unit else sentence.of("figure")) if one.unit]
    is_comparing = sentence.of("derived", "than", "versus", *UPWARD, *DOWNWARD)
    is_a_change = kinds & {"rise", "fall"} and not kinds & {"to", "from"}
    return [
        one
        for one in candidates
        if one.kind != "rest" or sentence.of("rank", "except", "not", "none")
        if not (one.parts and one.parts[0].kind == "mean") or is_comparing
        if not (is_a_change and (one.kind in ("ratio", "share", "mean") or _looks_back(one)))
        for size in _sizes(one, mention, units, kinds)
        if any(low <= size <= high for low, high in ranges)
        if figure.sign * (one.trend or one.value) >= 0
    ]


def _looks_back(one: Quantity) -> bool:
    """Whether it is a change in percent of the later value."""
    return one.kind == "change" and bool(one.trend) and one.parts[0].period > one.parts[1].period


def _range(reading: Decimal, kinds: set[str], scale: int) -> tuple[Decimal, Decimal]:
    # Trailing zeros are exact digits, unless the wording says that they are not.
    is_rough = reading and kinds & _INEXACT
    digits = reading.normalize() if is_rough else reading
    value, step = reading * scale, Decimal(scale).scaleb(int(digits.as_tuple().exponent))
    if is_rough and kinds & UPWARD:
        # In Chinese, "higher by 68%" reads as "above 68%".
        is_rounded = "roughly" in kinds and digits.as_tuple() == reading.as_tuple()
        return value - step / 2 * is_rounded, value + step
    if is_rough and kinds & DOWNWARD:
        return max(value - step, value / 2), value
    # 1.5 is not "2 times".
    step = min(step, value / 5) if "times" in kinds and not is_rough else step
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
        return {size * own.size} if own and own.family == PERCENT.family else set()
    if figure.is_percent:
        is_marked = any(own.scale == "percent" for own in one.cell.result.origins)
        is_stored = origin.scale == "unknown" and one.kind == "cell" and not is_marked
        is_stored &= size > 1 if one.is_ratio else bool(size % 1) or one.trend is not None
        return {*[size] * is_stored, *[size * 100] * bool(size % 1 or size == 1)}
    sizes = {size, size * figure.scale} if figure.scale in origin.assumed else {size}
    if own:
        # Cents are written as whole money even with no sign.
        others = [unit.size for unit in units if unit.family == own.family]
        others = others or ([Decimal(1)] if own.family == "money" else [])
        sizes |= {size * own.size / other for other in others}
    return sizes
