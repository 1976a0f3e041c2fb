"""A true figure in the wrong place: beside another row's label, or another measure or unit."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from nlsql.grounding.quantities import Quantity
from nlsql.grounding.sentences import Mention, Passage, context_of
from nlsql.language.vocabulary import PERCENT

_COMPARING = ("than", "above", "below", "ahead", "behind", "equal")
_EXCLUDING = ("since", "not", "rank")
_BARRIERS = ("break", "from", "versus", "maybe", *_COMPARING, *_EXCLUDING)


def misplaced(sentence: Passage) -> Iterator[str]:
    for one in (one for one in sentence.of("figure") if one.quantities):
        before, context = (
            sentence.beside(one, -1, most=2),
            context_of(sentence.beside(one, 1).of("measure")),
        )
        if not context and before.of("is") and before.of("measure"):
            context = context_of(sentence.of("measure"))
        plain = [own for own in one.quantities if own.kind == "cell" and not own.is_ratio]
        is_named = plain == one.quantities and not any(own.fits(context) for own in plain)
        if is_named or not any(own.fits(one.labels) for own in one.quantities):
            yield f"{one} is called something else: {one.quantities[0]}."
        if not any(_suits_unit(one, own) for own in one.quantities):
            yield f"{one} is not in that unit: {one.quantities[0]}."
    for dimension in context_of(sentence.of("label")):
        for group in _groups(sentence, dimension):
            yield from _wrong_label(group, dimension, is_ordered=bool(sentence.of("respectively")))


def _groups(sentence: Passage, dimension: str) -> Iterator[list[Mention]]:
    """Yield the labels and figures that go together. A clause that has only labels runs on."""
    group: list[Mention] = []
    has_had_figure = is_closed = False
    for clause in sentence.split("comma", *_BARRIERS):
        opening = clause.mentions[0].kind if clause.mentions else None
        if is_closed or opening in _BARRIERS:
            yield group
            # In "A is ahead of B, at 4", the 4 may be either's.
            group = [one for one in group if one.kind == "label" and opening in _COMPARING]
        for one in clause.mentions[2 if opening in _EXCLUDING else 0 :]:
            if len(sentence.beside(one, 1, most=2).of("versus", "figure")) == 2 and one.figure:
                continue
            if (
                dimension in one.labels
                if one.kind == "label"
                else one.kind == "figure" and one.quantities
            ):
                group.append(one)
        kinds = {one.kind for one in group}
        is_closed = "figure" in kinds and ("label" in kinds or has_had_figure)
        is_closed &= not sentence.of("respectively")
        has_had_figure |= "figure" in kinds
    yield group


def _wrong_label(group: Sequence[Mention], dimension: str, *, is_ordered: bool) -> Iterator[str]:
    """Find a figure that belongs to no label beside it, beside a label that has no figure."""

    def belongs(figure: Mention, label: Mention) -> bool:
        return any(own.fits({dimension: label.labels[dimension]}) for own in figure.quantities)

    runs = [[], *(list(run) for _, run in groupby(group, lambda mention: mention.kind)), []]
    strays, is_wanting = list[tuple[Mention, Mention]](), False
    for before, run, after in zip(runs, runs[1:], runs[2:], strict=False):
        near = before + after
        if run[0].kind == "label":
            placed = (one for one in near if any(dimension in own.labels for own in one.quantities))
            is_wanting |= not any(belongs(figure, label) for figure in placed for label in run)
        elif is_ordered and len(before) == len(run) > 1:
            strays += [pair for pair in zip(run, before, strict=True) if not belongs(*pair)]
            is_wanting |= bool(strays)
        elif near:
            strays += [(one, near[0]) for one in run if not any(belongs(one, own) for own in near)]
    for figure, label in strays[:2] if is_wanting else ():
        yield f"{figure} stands beside {label}, but {figure.quantities[0]}."


def _suits_unit(mention: Mention, quantity: Quantity) -> bool:
    figure, written, own, cell = mention.figure, mention.unit, quantity.unit, mention.cell
    assert figure
    if cell and cell.result.arguments.get("style") == "percent":
        return own != PERCENT
    if cell and figure.is_percent:
        return own == PERCENT or not (quantity.is_ratio and 0 < abs(quantity.value) < 1)
    if not (written and own) or written.family != own.family:
        return True
    if own.currencies and written.currencies and not own.currencies & written.currencies:
        return False
    is_as_stored = any(abs(abs(quantity.value) - value) <= value / 10 for value in figure.values)
    return written.size == own.size or not (cell or is_as_stored)
