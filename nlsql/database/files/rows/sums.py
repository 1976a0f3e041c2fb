"""The arithmetic of totals: which rows add up others, and how unlikely that is by chance.

Evidence is counted in digits. A figure that matches to four digits would do so by chance about
once in ten thousand tries.
"""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from math import gcd, inf, log10, sqrt
from statistics import fmean, median

Amounts = Sequence[float | None]

_STEPS = (1000, 100, 10, 1, 0.1, 0.01, 0.001, 0.0001)
_FINEST_STEP = 1e-6
_MAX_SHARE_OF_ROUNDING = 0.05
_MAX_DIGITS_OF_A_COLUMN = 7
# How far back a total looks for the first of its rows, where nothing shows which that is.
_MAX_ADDENDS, _MAX_SIGNED_ADDENDS = 400, 30
_EDGES_TRIED, _FEW_ADDENDS = 8, 20


@dataclass(frozen=True)
class Item:
    """A row, or rows that have been added up."""

    amounts: Amounts
    rows: int = 1
    group: int = 0
    """It changes at each gap, heading or outer label."""
    needs: float | None = None
    """The evidence that makes it the total of all above or, if that is none, of a whole group.

    None if it cannot be a total.
    """
    needs_elsewhere: float = 0
    """The same for any other run of rows."""


@dataclass(frozen=True)
class Total:
    position: int
    digits: float
    rows: int
    """How many rows it adds up."""


def add(amounts: Iterable[Amounts]) -> list[float]:
    return [sum(filter(None, column)) for column in zip(*amounts, strict=True)]


class Arithmetic:
    def __init__(self, items: Sequence[Item]) -> None:
        rows = [item.amounts for item in items[:: len(items) // 200 + 1] if item.rows == 1]
        columns = [list(filter(None, column)) for column in zip(*rows, strict=True)]
        self._steps = list(map(_step, columns))
        sizes = [sum(map(abs, column)) for column in columns]
        self._pivot = max(range(len(sizes)), key=sizes.__getitem__, default=0)
        self.is_signed = bool(columns) and min(columns[self._pivot], default=0) < 0

    def evidence(self, own: Amounts, addends: Sequence[Item]) -> float | None:
        """Return the digits to which `own` is the sum of the addends, or None if it is not."""
        count = sum(item.rows for item in addends)
        matched: dict[int, float] = {}
        agreeing = rates = wrong = most = 0
        for index, (value, step) in enumerate(zip(own, self._steps, strict=False)):
            values = [(part, item.rows) for item in addends if (part := item.amounts[index])]
            added = sum(part for part, _ in values)
            if value is None or not (value or values):
                continue
            tolerance = self._tolerance(index, added, count)
            if (miss := abs(value - added)) > tolerance:
                is_rate = value and abs(value) <= max(
                    (abs(part) for part, _ in values), default=inf
                )
                rates, wrong = rates + bool(is_rate), wrong + (not is_rate)
                continue
            agreeing += 1
            # One figure among zeros and blanks is only repeated.
            if (terms := sum(rows for _, rows in values)) > 1:
                exact = step * (gcd(*(round(part / step) for part, _ in values)) or 1)
                size = abs(value) / (2 * tolerance if miss > step / 100 else exact)
                # Columns in proportion to each other are one piece of evidence.
                matched[round(size)] = min(log10(max(size, 1)), _MAX_DIGITS_OF_A_COLUMN)
                most = max(most, terms if miss <= step / 100 or size > 100 else 0)
        if not agreeing or wrong > max(agreeing, sum(matched.values()) / 3):
            return None
        # A row that is as large as several others together is rare in itself.
        rarity = 0 if most < 3 else 0.5 if self.is_signed else min(most / 2, 3)
        return sum(matched.values()) + rarity - min(rates, 6) / 2 - wrong - (not matched)

    def breakdowns(self, total: Amounts, items: Iterable[Item], needs: float) -> list[int]:
        """Return the lengths of the runs, one after the other, that each add up to the total."""
        lengths: list[int] = []
        stack = list(items)[::-1]
        while (
            found := [
                count
                for count in self._runs_like(Item(total), stack)
                if count > 1
                # Some run of many rows is bound to come near.
                and (self.evidence(total, run := stack[-count:]) or 0)
                >= needs + log10(sum(item.rows for item in run)) / 2
            ]
        ):
            lengths.append(found[0])
            del stack[-found[0] :]
        return lengths

    def halves(self, groups: Mapping[str, Item], tried: Iterable[str]) -> Iterator[str]:
        """Yield the groups that are about half of all in some column, which is quick to see."""
        whole = add(item.amounts for item in groups.values())
        for label in tried:
            pairs = zip(groups[label].amounts, whole, strict=True)
            if any(own and abs(2 * own - added) <= abs(added) / 20 for own, added in pairs):
                yield label

    def is_average(self, own: Amounts, rows: Sequence[Item]) -> bool:
        return _is_one_of(own, rows, lambda values, counts: (fmean(values, counts), median(values)))

    def is_statistic(self, own: Amounts, rows: Sequence[Item]) -> bool:
        return self.is_average(own, rows) or _is_one_of(
            own, rows, lambda values, counts: (min(values), max(values), sum(counts))
        )

    def totals(self, items: Sequence[Item]) -> list[Total]:
        """Find the items that add up some just before them. A total then stands for its addends."""
        found: list[Total] = []
        stack: list[Item] = []
        edges: list[int] = []
        # The sums of the stack up to each item, by which a long run is ruled out at once.
        sums: list[list[float]] = [[0] * len(self._steps)]
        was_total = False
        for position, item in enumerate(items):
            best = max(self._readings(item, stack, edges, sums), default=None)
            if best:
                digits, count = best
                addends = stack[-count:]
                rows = sum(addend.rows for addend in addends)
                found.append(Total(position, digits, rows))
                del stack[-count:], sums[-count:]
                del edges[bisect(edges, len(stack)) :]
                item = Item(add(addend.amounts for addend in addends), rows, item.group)
            elif stack and (was_total or stack[-1].group != item.group):
                edges.append(len(stack))
            stack.append(item)
            sums.append([a + (b or 0) for a, b in zip(sums[-1], item.amounts, strict=True)])
            was_total = best is not None
        return found

    def _readings(
        self, item: Item, stack: Sequence[Item], edges: Sequence[int], sums: Sequence[list[float]]
    ) -> Iterator[tuple[float, int]]:
        """Yield the evidence and the number of addends, for each run of them that will do."""
        if item.needs is None or not stack:
            return
        # The longer a run may be, the more sums there are to match.
        counts = {n: item.needs_elsewhere + log10(n / 2) for n in self._runs_like(item, stack)}
        if item.needs < item.needs_elsewhere:
            starts = (0, *edges[-_EDGES_TRIED:]) if item.needs <= 0 else (0,)
            counts |= {len(stack) - start: item.needs for start in starts if start < len(stack)}
        for count, needs in counts.items():
            ends = zip(item.amounts, sums[-1], sums[-1 - count], strict=True)
            misses = (abs(1 - (last - first) / own) for own, last, first in ends if own)
            is_near = count < _FEW_ADDENDS or min(misses, default=1) < 2 * _MAX_SHARE_OF_ROUNDING
            if is_near and (count > 1 or stack[-1].rows > 1 or needs < 0):
                digits = self.evidence(item.amounts, stack[-count:])
                if digits is not None and digits >= needs:
                    yield digits, count

    def _runs_like(self, item: Item, stack: Sequence[Item]) -> Iterator[int]:
        """Yield the lengths of the runs that match in the largest column, which is quick to see."""
        if not (target := item.amounts[self._pivot]):
            return
        most = _MAX_SIGNED_ADDENDS if self.is_signed else _MAX_ADDENDS
        added, rows = 0.0, 0
        for count in range(1, min(len(stack), most) + 1):
            added += stack[-count].amounts[self._pivot] or 0
            rows += stack[-count].rows
            if abs(target - added) <= self._tolerance(self._pivot, added, rows):
                yield count
            elif added > target and not self.is_signed:
                return

    def _tolerance(self, index: int, added: float, count: int) -> float:
        """Each addend may have been rounded."""
        rounding = min(self._steps[index] * sqrt(count), _MAX_SHARE_OF_ROUNDING * abs(added))
        return rounding + 1e-9 * abs(added)


def account_for_all(totals: Sequence[Total], positions: set[int], needs: float) -> bool:
    """Whether these are subtotals that leave out at most one in ten of the rows at `positions`."""
    own = {total.position for total in totals}
    left = positions - own
    for total in totals:
        addends = (at for at in reversed(range(total.position)) if at not in own)
        left.difference_update(islice(addends, total.rows))
    is_enough = sum(total.digits for total in totals) >= needs + len(totals) / 2
    return len(totals) > 1 and is_enough and 10 * len(left) <= len(positions - own)


def _is_one_of(
    own: Amounts,
    rows: Sequence[Item],
    statistics: Callable[[list[float], list[int]], Iterable[float]],
) -> bool:
    """Whether half of `own` is one of its column's statistics, to as many digits as it has."""
    verdicts = []
    for index, value in enumerate(own):
        found = [(part, item.rows) for item in rows if (part := item.amounts[index]) is not None]
        counts = [count for _, count in found]
        if value and sum(counts) > 1:
            slack = min(_step([value]) / 2, abs(value) * _MAX_SHARE_OF_ROUNDING) + 1e-9
            known = statistics([part / count for part, count in found], counts)
            verdicts.append(any(abs(value - statistic) <= slack for statistic in known))
    return bool(verdicts) and 2 * sum(verdicts) >= len(verdicts)


def _step(values: Sequence[float]) -> float:
    """The power of ten to which they are rounded."""
    for step in _STEPS:
        if all(abs(value / step - round(value / step)) < 1e-6 for value in values):
            return step
    return _FINEST_STEP
