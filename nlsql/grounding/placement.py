"""A true figure in the wrong place: beside another row's label, or another measure or unit."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import isclose

from nlsql.grounding.facts import Facts
from nlsql.grounding.quantities import MEASURE, Context, Quantity
from nlsql.grounding.sentences import Mention, Passage, context_of
from nlsql.language.vocabulary import PERCENT
from nlsql.sql.meaning import TIME

_COMPARING = ("than", "above", "below", "ahead", "behind", "equal")
_EXCLUDING = ("since", "not", "rank", "except")
_BOTH, _NEAR = {"label", "figure"}, 12
_BARRIERS = ("break", "from", "versus", "maybe", *_COMPARING, *_EXCLUDING)


def misplaced(sentence: Passage, facts: Facts) -> Iterator[str]:
    for one in (one for one in sentence.of("figure") if one.quantities):
        first, named = one.quantities[0], _measures_named(one, sentence)
        if named and all(_is_misnamed(own, context_of(named), facts) for own in one.quantities):
            yield f"{one} is called {named[0]}, which is another column: {first}."
        if not any(own.fits(one.labels) for own in one.quantities):
            yield f"{one} is under the wrong heading: {first}."
        if not any(_suits_unit(one, own) for own in one.quantities):
            yield f"{one} has another unit or currency than its column: {first}."
        if sentence.qualifiers(one) & {"rise", "fall"} and _has_the_later_base(first):
            yield f"{one} is a share of the later value. Measure a change from the earlier one."
    axes = {name for one in sentence.of("figure") for own in one.quantities for name in own.axes}
    for dimension in sentence.context("label").keys() & {*axes, TIME} or sentence.context("label"):
        for group in _groups(sentence, dimension):
            yield from _wrong_label(group, dimension, is_ordered=bool(sentence.of("respectively")))


def _has_the_later_base(one: Quantity) -> bool:
    if one.cell.result.query or one.trend is None or not one.parts:
        return False
    old, new = (own.value for own in sorted(one.parts, key=lambda own: own.period))
    return old != new and isclose(abs(one.value * new), abs(new - old))


def _measures_named(figure: Mention, sentence: Passage) -> list[Mention]:
    """Return the measures of a figure's clause, if one of them is its name, as in "4 orders"."""
    if sentence.beside(figure, 1).of("measure"):
        return sentence.beside(figure, 1, most=2).of("measure")
    sides = (sentence.beside(figure, -1, 2, 3), sentence.beside(figure, 1, 0, 2))
    kinds = [[one.kind for one in side.mentions if one.kind != "label"][:2] for side in sides]
    clause = next(own for own in sentence.split("comma", "break") if figure in own.mentions)
    return clause.of("measure") if ["is", "measure"] in kinds else []


def _is_misnamed(one: Quantity, context: Context, facts: Facts) -> bool:
    # A count is called by what it counts, which may be the name of a wider count beside it.
    meaning = facts.meaning(one.cell)
    is_a_count = meaning.cases or "count" in meaning.functions or not meaning.sources
    return one.kind == "cell" and not (one.is_ratio or is_a_count or one.fits(context))


def _groups(sentence: Passage, dimension: str) -> Iterator[list[Mention]]:
    """Yield the labels and figures that go together. A clause that has only one kind runs on."""
    group: list[Mention] = []
    for clause in sentence.split("comma", *_BARRIERS):
        labels = [one for one in clause.of("label") if dimension in one.labels]
        # The 4 of "A than B (4 versus 3)" is not B's.
        figures = [one for one in clause.of("figure") if not sentence.beside(one, 1).of("versus")]
        figures = [one for one in figures if one.quantities]
        for opening in clause.mentions[:1]:
            adds_a_figure = figures and not labels and clause.gap(opening, figures[0]) < _NEAR
            runs_on = adds_a_figure and opening.kind not in _BARRIERS and _kinds(group) == _BOTH
            if not runs_on and _is_closed(group, opening, sentence, has_figures=bool(figures)):
                yield group
                # In "A is ahead of B, at 4", the 4 may be either's.
                group = group if opening.kind in _COMPARING and _kinds(group) == {"label"} else []
            if opening.kind in _EXCLUDING:
                labels = [one for one in labels if clause.gap(opening, one) >= _NEAR]
        group = [*group, *sorted(labels + figures, key=lambda one: one.start)]
    yield group


def _kinds(group: Sequence[Mention]) -> set[str]:
    return {one.kind for one in group}


def _is_closed(
    group: Sequence[Mention], opening: Mention, sentence: Passage, *, has_figures: bool
) -> bool:
    """Whether a group ends where the next clause opens."""
    if opening.kind in _BARRIERS:
        return True
    if _kinds(group) == {"figure"}:
        return has_figures or group[0] is not sentence.of("figure")[0]
    if not group or sentence.of("respectively"):
        return False
    # After "and", labels that had no figure are done with, unless a list goes on.
    has_moved_on = opening.text.isalpha() and sentence.gap(group[-1], opening) > 3
    return _kinds(group) == _BOTH or has_moved_on


def _wrong_label(group: Sequence[Mention], dimension: str, *, is_ordered: bool) -> Iterator[str]:
    """Find a figure that belongs to no label beside it, where a label lacks such a figure."""

    def belongs(figure: Mention, labels: Sequence[Mention]) -> list[Quantity]:
        context = {dimension: context_of(labels)[dimension]}
        return [own for own in figure.quantities if own.fits(context)]

    runs = [[], *(list(run) for _, run in groupby(group, lambda mention: mention.kind)), []]
    strays, had = list[tuple[Mention, Mention]](), list[set[object]]()
    for before, run, after in zip(runs, runs[1:], runs[2:], strict=False):
        if run[0].kind == "label":
            found = (own for one in before + after for own in belongs(one, run))
            had.append({own.labels[MEASURE] for own in found if dimension in own.labels})
        elif is_ordered and len(before) == len(run) > 1:
            pairs = zip(run, before, strict=True)
            strays += [(one, own) for one, own in pairs if not belongs(one, [own])]
            had.append(set())
        elif near := before + after:
            strays += [(one, near[0]) for one in run if not belongs(one, near)]
    for figure, label in strays:
        if any(figure.quantities[0].labels[MEASURE] not in measures for measures in had):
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
