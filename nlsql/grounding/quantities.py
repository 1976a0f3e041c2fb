"""Numbers with their labels, and the arithmetic on them that an answer may do in its head."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import combinations, pairwise
from typing import cast

from nlsql.core.results import Cell
from nlsql.language.dates import Span
from nlsql.language.vocabulary import Unit
from nlsql.sql.meaning import TIME, Labels

MEASURE = "<measure>"
"""The dimension along which revenue differs from orders."""
_UNDATED = Span((0, 0, 0), (0, 0, 0))
Context = dict[str, set[str | Span]]
"""The labels that some words mention, by dimension."""


@dataclass(frozen=True, eq=False)
class Quantity:
    value: Decimal
    cell: Cell
    """Its own, or one of those that it is made from."""
    labels: Labels
    axes: frozenset[str]
    """The dimensions that tell it from its neighbours. A row's other labels follow from these."""
    unit: Unit | None = None
    is_ratio: bool = False
    """Whether it is a mean or a rate, which cannot be added up."""
    kind: str = "cell"
    """Or total, rest, mean, delta, growth, difference, change, ratio, share, product, quotient."""
    parts: tuple["Quantity", ...] = ()
    """The two that it compares, the base first."""
    trend: int | None = None
    """The sign of the change over time that it is, if it is known to be one."""

    def __str__(self) -> str:
        """Say what it is, with no hidden value."""
        cell = self.cell
        if self.parts:
            return " and ".join(map(str, self.parts))
        if not cell.result.query:
            # A citation's style or arithmetic makes a result whose id the model has not seen.
            operands = set(cell.result.operands)
            if self.kind == "cell" and len(operands) == 1:
                return str(replace(self, cell=operands.pop()))
            return f"{cell.expression} is {cell.result.shown_row(0)[0]}"
        if self.kind != "cell":
            scope = "" if self.axes == {MEASURE} else " for one label or period"
            return f"the {self.kind} of {cell.result.id}.{cell.name}{scope}"
        row = [text[:40] for text in cell.result.shown_row(cell.row)]
        pairs = zip(cell.result.rows.values[cell.row], row, strict=True)
        labels = [text for value, text in pairs if isinstance(value, str)][:3]
        return f"{cell.reference} is {row[cell.column]}" + f" ({', '.join(labels)})" * bool(labels)

    @property
    def period(self) -> Span:
        return cast(Span, self.labels.get(TIME, _UNDATED))

    def shares_a_row(self, other: "Quantity") -> bool:
        return replace(self.cell, column=other.cell.column) == other.cell

    def fits(self, context: Context) -> bool:
        """Whether no label of it is at odds with those mentioned."""
        if self.parts:
            return all(
                any(part.fits({name: context[name]}) for part in self.parts) for name in context
            )
        return all(
            is_among(self.labels[name], own) for name, own in context.items() if name in self.labels
        )


def is_among(label: str | Span, labels: Set[str | Span]) -> bool:
    if isinstance(label, str):
        return label in labels
    return any(label.nests(other) for other in labels if isinstance(other, Span))


def grouped(
    quantities: Iterable[Quantity], key: Callable[[Quantity], Hashable]
) -> dict[Hashable, list[Quantity]]:
    groups: dict[Hashable, list[Quantity]] = defaultdict(list)
    for quantity in quantities:
        groups[key(quantity)].append(quantity)
    return groups


def series_of(one: Quantity) -> Hashable:
    """Return what is the same for quantities that can be ranked. Lone rows make one series."""
    source = one.cell.result.rows.count != 1 and one.cell.result.id
    return source, one.labels[MEASURE], one.kind, one.axes


def differences(one: Quantity, other: Quantity) -> set[str]:
    return {
        name for name in one.axes | other.axes if one.labels.get(name) != other.labels.get(name)
    }


def total_of(parts: Sequence[Quantity], axes: Iterable[str] = ()) -> list[Quantity]:
    """Return the mean, and then the sum unless they are ratios."""
    first, total = parts[0], sum((part.value for part in parts), Decimal(0))
    labels = dict(set.intersection(*({*own.labels.items()} for own in parts)))
    axes = frozenset({MEASURE, *axes})
    whole = Quantity(total, first.cell, labels, axes, first.unit, first.is_ratio, "total")
    mean = replace(whole, value=total / len(parts))
    return [mean] if first.is_ratio else [replace(mean, kind="mean"), whole]


def totals(cells: Sequence[Quantity], periods: Set[str | Span]) -> Iterator[Quantity]:
    """Yield one measure's total and subtotals, also over the periods that are mentioned."""
    result, column = cells[0].cell.result, cells[0].cell.column
    if result.preview().truncated:
        if (summary := result.summaries.get(column)) and summary.total is not None:
            values = (summary.total / summary.count, summary.total)
            for own, value in zip(total_of(cells), values, strict=False):
                yield replace(own, value=value)
        return
    counts = {name: len({one.labels.get(name) for one in cells}) for name in cells[0].labels}
    repeating = [name for name, count in counts.items() if 1 < count < len(cells)][:4]
    for names in (names for size in (0, 1, 2) for names in combinations(repeating, size)):
        for group in grouped(cells, lambda one: tuple(map(one.labels.get, names))).values():  # noqa: B023
            if not cells[0].axes <= {MEASURE, *names}:
                yield from total_of(group, names)
            for period in periods if TIME not in names and counts.get(TIME, 0) > 1 else ():
                inside = [one for one in group if one.fits({TIME: {period}})]
                if len({one.labels.get(TIME) for one in inside}) > 1:
                    found = total_of(inside, [*names, TIME])
                    yield from (replace(own, labels=own.labels | {TIME: period}) for own in found)


def changes(levels: Iterable[Quantity], periods: Set[str | Span]) -> Iterator[Quantity]:
    """Yield the change at each step in time, over the whole, and between the periods mentioned."""
    dated = (one for one in levels if TIME in one.axes & one.labels.keys() and one.kind != "mean")
    lines = grouped(dated, lambda one: (series_of(one), *map(one.labels.get, one.axes - {TIME})))
    for line in lines.values():
        line.sort(key=lambda one: one.period)
        named = [one for one in line if is_among(one.period, periods)]
        pairs = [*pairwise(line), (line[0], line[-1]), *combinations(named[:4], 2)]
        for old, new in dict.fromkeys(pairs):
            if not old.period.overlaps(new.period):
                yield from compare(old, new, ("delta", "growth"))


def compare(base: Quantity, one: Quantity, kinds: Iterable[str]) -> Iterator[Quantity]:
    """Yield these kinds of comparison of a quantity with a base."""
    trend = None
    if differences(base, one) == {TIME} and TIME in base.labels and TIME in one.labels:
        trend = int(one.value.compare(base.value)) * (1 if base.period < one.period else -1)
    for kind in kinds:
        if kind in ("delta", "difference"):
            yield replace(
                one, value=one.value - base.value, kind=kind, parts=(base, one), trend=trend
            )
        elif base.value:
            is_change = kind in ("growth", "change")
            value, own = one.value / base.value - is_change, trend if is_change else None
            unit = one.unit if kind == "quotient" and not base.unit else None
            yield replace(one, value=value, unit=unit, kind=kind, parts=(base, one), trend=own)


def combine(base: Quantity, one: Quantity) -> Iterator[Quantity]:
    """Yield what two quantities give, if they differ in one way or one is the other's total."""
    apart, kinds = differences(base, one), {base.kind, one.kind}
    is_whole = bool(one.axes - base.axes) and not apart & base.axes
    are_peers = len(apart) <= 1 and apart <= base.labels.keys() & one.labels.keys()
    are_alone = base.cell.result.rows.count == one.cell.result.rows.count == 1
    are_peers |= kinds == {"cell"} and one.shares_a_row(base) and TIME not in apart
    if is_whole and (base.kind == "mean" or base.is_ratio) and one.kind != "delta":
        yield from compare(base, one, ("difference", "change", "ratio"))
    elif kinds & {"mean", "growth"} or ("delta" in kinds and len(kinds) > 1):
        return
    elif is_whole:
        yield replace(base, value=base.value - one.value, kind="rest")
        yield from compare(base, one, ["share"])
    elif are_peers or are_alone:
        yield from compare(base, one, ["ratio", "quotient"] if MEASURE in apart else ["ratio"])
        if base.unit == one.unit and base.is_ratio == one.is_ratio:
            yield from compare(base, one, ("difference", "change"))
            both = replace(one, value=base.value + one.value, kind="total", parts=(base, one))
            yield replace(both, trend=None)
            yield from compare(both, one, ["share"] if MEASURE in apart else [])
