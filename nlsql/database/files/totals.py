"""Tells the rows that summarise others from data, by their sums, their formulas and their looks."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from math import inf, log10

from nlsql.core.results import is_label_name
from nlsql.database.files import labels
from nlsql.database.files.cells import BLANK, DATE, DURATION, MARKER, NUMBER, WORD, Line
from nlsql.database.files.durations import seconds
from nlsql.database.files.kinds import ColumnKinds
from nlsql.database.files.numbers import amount
from nlsql.database.files.sums import Arithmetic, Item, Total, add

_MAX_AMOUNT_COLUMNS = 16
_MAX_LABEL_COLUMNS = 5
_MAX_CLOSING_ROWS = 15
# Digits of evidence, for a row whose label does not say that it is a total.
_SURE, _POSSIBLE = 3.5, 2.2


@dataclass
class Summaries:
    """Numbers of lines."""

    proven: set[int] = field(default_factory=set)
    likely: set[int] = field(default_factory=set)
    """Left out for their place and their looks, though no arithmetic bears them out."""
    possible: set[int] = field(default_factory=set)
    """Kept as data."""


class Columns:
    """The part that each column plays in telling a total."""

    def __init__(self, rows: Sequence[Line], kinds: ColumnKinds, names: Sequence[str]) -> None:
        ids = [i for i in kinds.values if i < len(names) and is_label_name(names[i])]
        numbers = [i for i, kind in kinds.values.items() if kind != DATE and i not in ids]
        self.amounts = numbers[:_MAX_AMOUNT_COLUMNS]
        self.dates = [index for index, kind in kinds.values.items() if kind == DATE]
        self.names = sorted([*kinds.labels, *ids, *self.dates])[:_MAX_LABEL_COLUMNS]
        """The columns that say what a row is about."""
        inner = rows[: max(2, len(rows) - _MAX_CLOSING_ROWS, len(rows) // 2)]
        patterns = Counter(line.kinds for line in inner)
        self.keys = [
            index
            for index in self.names
            if 4 * sum(n for seen, n in patterns.items() if _is_filled(seen, index))
            >= 3 * len(inner)
        ]
        """Those of them that are nearly always filled."""


def _is_filled(kinds: str, index: int) -> bool:
    return kinds[index : index + 1] not in ("", BLANK, MARKER)


def find_summaries(
    rows: Sequence[Line],
    kinds: ColumnKinds,
    columns: Columns,
    *,
    mark: str,
    gap: int,
    section: int | None,
    computed: Collection[int],
) -> Summaries:
    """`section` is the column of headings, and `computed` the rows that hold formulas of others."""
    if not columns.amounts or len(rows) < 2:
        return Summaries()
    return _Search(rows, kinds, columns, mark, gap, section).run(computed)


class _Row:
    def __init__(self, line: Line, search: "_Search", follows_gap: bool) -> None:
        self.line, self._search, self.follows_gap = line, search, follows_gap
        kinds, columns = line.kinds, search.columns
        is_run = line.count > 1
        self.is_dated = is_run or any(kinds[at : at + 1] == DATE for at in columns.dates)
        self.is_misfit = not is_run and any(
            kinds[index] == WORD for index in search.kinds.values if index <= line.first
        )
        """Whether its label stands in a column of dates or numbers."""
        lacking = [] if is_run else [at for at in columns.keys if not _is_filled(kinds, at)]
        self.is_odd = bool(lacking) or self.is_misfit
        places = sorted({line.first, *columns.names})
        self.words = [line.cells[at] for at in places if kinds[at : at + 1] == WORD and not is_run]
        self.is_unlabelled = bool(lacking) and not any(
            _is_filled(kinds, at) for at in columns.names
        )
        self.is_total = any(map(labels.is_total, self.words))
        # A payment to Total Energies has a date of its own.
        self.mentions_total = self.is_total or (
            not self.is_dated and any(map(labels.mentions_total, self.words))
        )

    @cached_property
    def amounts(self) -> list[float | None]:
        line, mark = self.line, self._search.mark
        return [
            amount(line.cells[index], mark)
            if (kind := line.kinds[index : index + 1]) == NUMBER
            else seconds(line.cells[index])
            if kind == DURATION
            else None
            for index in self._search.columns.amounts
        ]

    @property
    def is_statistic(self) -> bool:
        return not self.is_dated and any(map(labels.is_statistic, self.words))

    @property
    def is_balance(self) -> bool:
        return any(map(labels.is_balance, self.words))

    @property
    def item(self) -> Item:
        return Item(self.amounts, self.line.count)


class _Search:
    def __init__(
        self,
        lines: Sequence[Line],
        kinds: ColumnKinds,
        columns: Columns,
        mark: str,
        gap: int,
        section: int | None,
    ) -> None:
        self.kinds, self.columns, self.mark, self._section = kinds, columns, mark, section
        gaps = [False, *(lower.follows(upper) > gap for upper, lower in pairwise(lines))]
        self._all = [_Row(line, self, is_apart) for line, is_apart in zip(lines, gaps, strict=True)]
        self._rows = self._all
        self._found = Summaries()

    @cached_property
    def _arithmetic(self) -> Arithmetic:
        return Arithmetic([row.item for row in self._all])

    def run(self, computed: Collection[int]) -> Summaries:
        formulas = [row for row in self._rows if row.line.number in computed and not row.is_dated]
        if 2 * len(formulas) <= len(self._rows):
            self._prove(formulas)
        for index in (self._section, *self.kinds.labels[:_MAX_LABEL_COLUMNS]):
            if index is not None:
                self._find_category(index)
        if not all(row.is_dated and not row.is_total for row in self._rows):
            self._find_statistics()
            # Subtotals above their rows may stand between these and a total below.
            for is_upward in (False, True, False):
                self._find_totals(self._rows[::-1] if is_upward else self._rows)
        self._judge_closing_rows()
        self._judge_labelled_rows()
        self._found.possible -= self._found.proven | self._found.likely
        return self._found

    def _prove(self, rows: Sequence[_Row]) -> None:
        self._leave_out(rows, self._found.proven)

    def _leave_out(self, rows: Sequence[_Row], verdict: set[int]) -> None:
        if numbers := {row.line.number for row in rows}:
            verdict |= numbers
            self._rows = [row for row in self._rows if row.line.number not in numbers]

    def _find_category(self, index: int) -> None:
        """Find a label whose rows add up all the other labels' rows, as "Both sexes" does."""
        groups: dict[str, list[_Row]] = defaultdict(list)
        for row in self._rows:
            groups["\0" if row.line.count > 1 else row.line.cell(index)].append(row)
        sizes = sorted(map(len, groups.values()))
        if len(groups) < 3:
            return
        for label, own in groups.items():
            is_said = not label or labels.mentions_total(label)
            # Each of its rows has its parts in the other groups, so no group is larger.
            if len(own) < 2 or not (is_said or (len(own) == sizes[-1] == sizes[-2] > 2)):
                continue
            if not is_said and not self._may_be_half(own):
                continue
            others = [
                Item(add(row.amounts for row in rows), sum(row.line.count for row in rows))
                for other, rows in groups.items()
                if other != label
            ]
            digits = self._arithmetic.evidence(add(row.amounts for row in own), others)
            if digits is None or not (labels.mentions_total(label) or digits >= _SURE + 3):
                continue
            if is_said or index == self._section:
                self._prove(own)
            else:
                # Revenue is costs and profit, and is asked for by its name.
                self._found.possible |= {row.line.number for row in own}
            return

    def _may_be_half(self, own: Sequence[_Row]) -> bool:
        """A quick test, since in a table of many equal groups each is tried."""
        sums = zip(add(row.amounts for row in own), self._sums, strict=True)
        return any(whole and abs(2 * part / whole - 1) < 0.05 for part, whole in sums)

    @cached_property
    def _sums(self) -> list[float]:
        return add(row.amounts for row in self._rows)

    def _find_statistics(self) -> None:
        """Find the averages and the like of all the rows above, or of those since the last."""
        everything: list[_Row] = []
        start, is_closed, found = 0, False, []
        for row in self._rows:
            is_named = row.is_statistic
            if is_named or (
                is_closed and row in self._rows[-_MAX_CLOSING_ROWS:] and not row.is_dated
            ):
                runs = (everything[start:], everything) if is_named or not start else ()
                if any(self._is_statistic_of(row, run) for run in runs):
                    found.append(row)
                    is_closed = True
                    continue
            if row.mentions_total and (row.is_total or row.is_odd):
                is_closed = True
            elif not is_named:
                if is_closed or row.follows_gap:
                    start, is_closed = len(everything), False
                everything.append(row)
        self._prove(
            [row for row in found if row.is_statistic or self._only_these_follow(row, found)]
        )

    def _is_statistic_of(self, row: _Row, others: Sequence[_Row]) -> bool:
        items = [other.item for other in others]
        is_enough = sum(item.rows for item in items) > 1
        return is_enough and self._arithmetic.is_statistic(row.amounts, items)

    def _only_these_follow(self, row: _Row, found: Sequence[_Row]) -> bool:
        later = self._rows[self._rows.index(row) :]
        return all(other in found or other.is_statistic for other in later)

    def _find_totals(self, rows: Sequence[_Row]) -> None:
        # Among many rows, some are the sum of their neighbours by chance.
        strict = _SURE + 1 + log10(len(rows))
        totals = self._arithmetic.totals(list(self._items(rows, strict)))
        if len(rows) < 200:
            # Small figures prove little one by one, but much if they account for every row.
            loose = self._arithmetic.totals(list(self._items(rows, 0)))
            if len(loose) > max(1, len(totals)) and _account_for_all(loose, len(rows)):
                totals = [replace(total, digits=inf) for total in loose]
        has_real_groups = any(total.rows > 1 for total in totals)
        proven = []
        for total in totals:
            row, is_last = rows[total.position], total.position == len(rows) - 1
            # One row before Colgate Total may well have the same price.
            if total.rows == 1 and not (
                has_real_groups or row.is_odd or (row.is_total and is_last)
            ):
                continue
            is_marked = row.mentions_total or row.is_unlabelled or row.is_misfit or row.is_statistic
            stands_among_rows = len(totals) == 1 and not (is_last or row.is_odd or row.follows_gap)
            is_doubtful = stands_among_rows and not self._is_closed_by(rows[total.position + 1 :])
            if total.digits >= _SURE or (is_marked and not is_doubtful):
                proven.append(row)
            else:
                self._found.possible.add(row.line.number)
        self._prove(proven)

    def _is_closed_by(self, later: Sequence[_Row]) -> bool:
        return all(row.is_statistic or row.is_odd or row.mentions_total for row in later)

    def _items(self, rows: Sequence[_Row], elsewhere: float) -> Iterator[Item]:
        outer = self._section or (self.columns.names[0] if len(self.columns.names) > 1 else None)
        changes = (
            (a if a.line.number > b.line.number else b).follows_gap
            or (outer is not None and b.line.cell(outer) not in ("", a.line.cell(outer)))
            for a, b in pairwise(rows)
        )
        for row, group in zip(rows, accumulate(changes, initial=0), strict=True):
            is_last = row is rows[-1]
            needs: float | None = elsewhere
            if row.mentions_total:
                needs = -inf
            elif row.is_dated:
                needs = None
            elif (row.is_unlabelled or row.is_misfit) and (is_last or len(rows) < 200):
                needs = 0
            elif is_last:
                needs = min(elsewhere, _POSSIBLE - (row.is_odd or row.follows_gap))
            anywhere = min(elsewhere, _POSSIBLE) if row.mentions_total else elsewhere
            yield Item(row.amounts, row.line.count, group, needs, anywhere)

    def _judge_closing_rows(self) -> None:
        """Judge the last rows, if a total or a gap parts them from the data."""
        closing: list[_Row] = []
        last = self._all[-_MAX_CLOSING_ROWS:][len(self._all) <= _MAX_CLOSING_ROWS :]
        for at in reversed(range(len(last))):
            row = last[at]
            if not (row.line.number in self._found.proven or self._looks_like_summary(row)):
                break
            is_plain = not (row.is_misfit or row.is_unlabelled or row.is_odd)
            is_worded = row.mentions_total or row.is_statistic or row.is_balance
            if (
                row.follows_gap
                or row.line.number in self._found.proven
                or (is_worded and not is_plain)
            ):
                closing = last[at:]
        self._leave_out([row for row in closing if row in self._rows], self._found.likely)

    def _looks_like_summary(self, row: _Row) -> bool:
        if row.is_dated:
            return False
        is_worded = row.mentions_total or row.is_statistic or row.is_balance
        blanks = sum(not _is_filled(row.line.kinds, at) for at in self.columns.keys)
        return is_worded or row.is_unlabelled or (row.is_misfit and (blanks or self._is_bare))

    @property
    def _is_bare(self) -> bool:
        return len(self.columns.keys) < 2

    def _judge_labelled_rows(self) -> None:
        """Doubt what calls itself a total or a balance and could be one. A firm called Total stays."""
        proven = Counter(
            word for row in self._all if row.line.number in self._found.proven for word in row.words
        )
        likely, rows = [], self._rows
        for at, row in enumerate(rows):
            is_at_edge = at in (0, len(rows) - 1)
            if row.is_balance and is_at_edge and len(rows) > 2:
                if row.is_odd:
                    likely.append(row)
                else:
                    self._found.possible.add(row.line.number)
            elif not row.mentions_total or not any(row.amounts):
                continue
            elif row.is_misfit or any(
                proven[word] > 1 for word in row.words if labels.is_total(word)
            ):
                likely.append(row)
            elif (row.is_total or row.is_odd or is_at_edge) and self._could_add_up(at):
                self._found.possible.add(row.line.number)
        self._leave_out(likely, self._found.likely)
        if self._found.proven and len(self._rows) > 1:
            self._doubt_rows_after_the_total()

    def _could_add_up(self, at: int) -> bool:
        """Whether it is about as large as its neighbours together, on either side."""
        own = self._rows[at].amounts
        for step in (-1, 1):
            run: list[_Row] = []
            for index in range(at + step, -1 if step < 0 else len(self._rows), step):
                if self._rows[index].mentions_total or len(run) > 1000:
                    break
                run.append(self._rows[index])
            pairs = zip(own, add(row.amounts for row in run), strict=False)
            if sum(row.line.count for row in run) > 1 and any(
                value and added and value / added >= 0.8 for value, added in pairs
            ):
                return True
        return False

    def _doubt_rows_after_the_total(self) -> None:
        """A few rows below the only total, such as tax or a target, may be of another kind."""
        end = max(self._found.proven)
        later = [row for row in self._rows if row.line.number > end]
        is_only = (
            min(self._found.proven) > self._rows[-len(later) - 1].line.number
            if later and len(later) < len(self._rows)
            else False
        )
        if is_only and 2 * len(later) < len(self._rows) and not any(row.is_dated for row in later):
            self._found.possible |= {row.line.number for row in later}


def _account_for_all(totals: Sequence[Total], count: int) -> bool:
    """Whether these are subtotals that leave out at most one row in ten."""
    covered: set[int] = set()
    positions = {total.position for total in totals}
    for total in totals:
        leaves = (at for at in reversed(range(total.position)) if at not in positions)
        covered.update(at for at, _ in zip(leaves, range(total.rows), strict=False))
    evidence = sum(total.digits for total in totals)
    return 10 * len(covered) >= 9 * (count - len(totals)) and evidence >= _SURE + len(totals) / 2
