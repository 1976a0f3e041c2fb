"""Tells the rows that summarise others from data, by their sums, their formulas and their looks."""

from bisect import bisect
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
from nlsql.database.files.headers import is_year
from nlsql.database.files.kinds import ColumnKinds
from nlsql.database.files.numbers import amount
from nlsql.database.files.sums import Arithmetic, Item, Total, add

_MAX_AMOUNT_COLUMNS = 16
_MAX_LABEL_COLUMNS = 5
_MAX_CLOSING_ROWS = 15
_FEW_ROWS = 200
_MANY_ADDENDS, _ROUGHLY = 10, 0.01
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

    def __init__(
        self, rows: Sequence[Line], kinds: ColumnKinds, names: Sequence[str], outer: Collection[int]
    ) -> None:
        """`outer` are the columns whose labels were filled in."""
        ids = [
            index
            for index in list(kinds.values)[: 2 * _MAX_AMOUNT_COLUMNS]
            if index < len(names) and (is_label_name(names[index]) or _holds_years(rows, index))
        ]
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
            if index not in outer
            if 4 * sum(n for seen, n in patterns.items() if _is_filled(seen, index))
            >= 3 * len(inner)
        ]
        """Those of them that are nearly always filled."""


def _holds_years(rows: Sequence[Line], index: int) -> bool:
    cells = (line.cells[index] for line in rows[:50] if line.kinds[index : index + 1] == NUMBER)
    return index < 2 and all(map(is_year, cells))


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
        self.label = tuple(map(line.cell, columns.names)) or line.number
        self.is_keyless = bool(lacking) and len(lacking) == len(columns.keys)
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
    def family(self) -> object:
        """What it shares with the totals of other groups, if it is one."""
        return next(filter(labels.is_total, self.words)) if self.is_total else self.label

    @property
    def mark(self) -> str:
        """What about it suggests a total, if anything does."""
        if self.mentions_total:
            return "total" if self.is_total else "longer label"
        return "no label" if self.is_unlabelled or self.is_misfit else ""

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
            self._find_averages()
            # Subtotals above their rows may stand between these and a total below.
            for is_upward in (False, True, False):
                self._find_totals(self._rows[::-1] if is_upward else self._rows)
            self._find_other_breakdowns()
            self._find_rough_total()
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

    def _find_averages(self) -> None:
        """Find the averages of all the rows above, or of those since the last gap or summary."""
        data: list[_Row] = []
        start, is_closed = 0, False
        named, found = [], []
        for row in self._rows:
            if not row.is_dated and any(map(labels.is_average, row.words)):
                named.append(row)
                is_closed = any(self._is_statistic(row, run) for run in (data[start:], data))
                found += [row] if is_closed else []
                if is_closed:
                    continue
            if row.mentions_total and (row.is_total or row.is_odd):
                is_closed = True
            else:
                start = len(data) if is_closed or row.follows_gap else start
                data.append(row)
                is_closed = False
        # Of many firms called Media, one may well be of average size.
        if 2 * len(found) > len(named):
            closing = self._rows[-_MAX_CLOSING_ROWS:]
            self._prove([row for row in found if len(found) > 1 or row.is_odd or row in closing])

    def _is_statistic(self, row: _Row, others: Sequence[_Row], *, is_average: bool = True) -> bool:
        items = [other.item for other in others]
        return sum(item.rows for item in items) > 1 and self._arithmetic.is_statistic(
            row.amounts, items, is_average=is_average
        )

    def _find_totals(self, rows: Sequence[_Row]) -> None:
        # Among many rows, some are the sum of their neighbours by chance.
        strict = _SURE + 1 + log10(len(rows))
        totals = self._arithmetic.totals(list(self._items(rows, strict)))
        if len(rows) < _FEW_ROWS and self.kinds.labels:
            # Small figures prove little one by one, but much if they account for every row.
            loose = self._arithmetic.totals(list(self._items(rows, 0.1)))
            if len(loose) > max(1, len(totals)) and _account_for_all(loose, len(rows)):
                totals = [replace(total, digits=inf) for total in loose]
        # One row before Colgate Total may well have the same price.
        if not any(total.rows > 1 for total in totals):
            totals = [t for t in totals if rows[t.position].is_odd or self._is_whole(t, rows)]
        marks = Counter(row.mark for row in rows)
        matched = Counter(rows[total.position].mark for total in totals)
        proven = []
        for total in totals:
            row, later = rows[total.position], rows[total.position + 1 :]
            is_usual = bool(row.mark) and 2 * matched[row.mark] > marks[row.mark]
            is_placed = len(totals) > 1 or row.follows_gap or (row.is_odd and row.mentions_total)
            is_placed |= self._is_closed_by(later) or (row.is_total and len(later) < 5 < total.rows)
            if total.digits >= (strict if later else _SURE) or (is_usual and is_placed):
                proven.append(row)
            elif not later or (is_usual and (row.mentions_total or total.digits >= _POSSIBLE)):
                self._found.possible.add(row.line.number)
        self._prove(proven)

    def _find_other_breakdowns(self) -> None:
        """Beside a country's total, its regions may add up to it, and then its states again."""
        totals = [row for row in self._all if row.line.number in self._found.proven]
        for total in totals[:_FEW_ROWS]:
            at = bisect(self._rows, total.line.number, key=lambda row: row.line.number)
            for rows in (self._rows[at : at + 1000], self._rows[max(0, at - 1000) : at][::-1]):
                lengths = self._arithmetic.breakdowns(
                    total.amounts, [r.item for r in rows], _SURE + 1
                )
                runs = [rows[a:b] for a, b in pairwise(accumulate(lengths, initial=0))]
                for run in sorted(runs, key=len)[:-1]:
                    if 3 * len(run) <= max(lengths) and len(runs) == 2:
                        self._prove(run)
                    else:
                        self._found.possible |= {row.line.number for row in run}

    def _find_rough_total(self) -> None:
        """Find a first or last row that is nearly the sum of many, as a separate estimate is."""
        if sum(row.line.count for row in self._rows) < _MANY_ADDENDS:
            return
        sums = add(row.amounts for row in self._rows)
        for row in (self._rows[0], self._rows[-1]):
            shares = [
                own / (all_ - own)
                for own, all_ in zip(row.amounts, sums, strict=True)
                if own and all_ != own
            ]
            near = {round(share, 6) for share in shares if abs(share - 1) < _ROUGHLY}
            if row.is_dated or not near or max(shares) > 1.5:
                continue
            if len(near) > 2:
                self._leave_out([row], self._found.likely)
            elif 2 * len(near) > len(shares) and not self._arithmetic.is_signed:
                self._found.possible.add(row.line.number)

    def _is_whole(self, total: Total, rows: Sequence[_Row]) -> bool:
        return rows[total.position].is_total and total.position == len(rows) - 1 == 1

    def _is_closed_by(self, later: Sequence[_Row]) -> bool:
        return len(later) < _MAX_CLOSING_ROWS and all(
            row.is_statistic or row.is_odd or row.mentions_total for row in later
        )

    def _items(self, rows: Sequence[_Row], elsewhere: float) -> Iterator[Item]:
        outer = self._section or (self.columns.names[0] if len(self.columns.names) > 1 else None)
        # A total has a name of its own.
        labels_in_use = Counter(row.label for row in rows if row.line.count == 1)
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
            elif (row.is_unlabelled or row.is_misfit) and (is_last or len(rows) < _FEW_ROWS):
                needs = 0
            elif labels_in_use[row.label] > 1 and self._section is None:
                needs = None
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
        # A pending payment has a word for its date, and all else that a payment has.
        keys = self.columns.keys
        is_bare = len(keys) < 2 or not all(_is_filled(row.line.kinds, at) for at in keys)
        return is_worded or row.is_keyless or (row.is_misfit and is_bare)

    def _judge_labelled_rows(self) -> None:
        """Doubt what calls itself a total or a balance, and could be. A firm called Total stays."""
        likely, rows = [], self._rows
        proven = Counter(row.family for row in self._all if row.line.number in self._found.proven)
        others = Counter(row.family for row in rows) if proven else proven
        for at, row in enumerate(rows):
            is_at_edge = at in (0, len(rows) - 1)
            is_balance = is_at_edge and row.is_balance and len(rows) > 2
            is_total = row.mentions_total and any(row.amounts)
            # Where a few figures are withheld, one total of many does not add up.
            is_like_proven = proven[row.family] > others[row.family] and row.line.count == 1
            if (
                is_like_proven
                or (is_balance and row.is_odd)
                or (row.mentions_total and row.is_misfit)
            ):
                likely.append(row)
            elif is_balance or (
                is_total and (row.is_total or row.is_odd or is_at_edge) and self._could_add_up(at)
            ):
                self._found.possible.add(row.line.number)
        self._leave_out(likely, self._found.likely)
        if self._found.proven:
            self._judge_rows_after_the_total()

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

    def _judge_rows_after_the_total(self) -> None:
        """A few rows below the last total, such as a maximum or a tax, may be of another kind."""
        end = max(self._found.proven)
        later = [row for row in self._rows if row.line.number > end]
        above = self._rows[: len(self._rows) - len(later)]
        is_only = bool(above) and min(self._found.proven) > above[-1].line.number
        if is_only and len(later) <= min(len(above) + 2, _MAX_CLOSING_ROWS):
            later = [row for row in later if not row.is_dated]
            if all(self._is_statistic(row, above, is_average=False) for row in later):
                self._prove(later)
            else:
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
