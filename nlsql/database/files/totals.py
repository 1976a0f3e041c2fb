"""Tells the rows that summarise others from data, by their formulas, their sums and their looks."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, islice, pairwise, takewhile
from math import inf, log10

from nlsql.database.files.cells import Line
from nlsql.database.files.labels import is_extreme, is_to_date_or_change, mentions_total
from nlsql.database.files.looks import MAX_CLOSING_ROWS, Looks, Roles
from nlsql.database.files.sums import Arithmetic, Item, Total, account_for_all, add

# Digits of evidence, for a row whose label does not say that it is a total.
_BEYOND_DOUBT, _SURE, _POSSIBLE = 9, 3.5, 2.2
_FEW_ROWS, _NEIGHBOURS = 200, 1000
_MANY_ADDENDS, _ROUGHLY = 10, 0.01


@dataclass
class Summaries:
    """Numbers of lines."""

    proven: set[int] = field(default_factory=set)
    likely: set[int] = field(default_factory=set)
    """Left out for their place and their looks, though no arithmetic bears them out."""
    possible: set[int] = field(default_factory=set)
    """Kept as data."""


class SummarySearch:
    """Each step takes what it finds out of the rows that the next one sees."""

    def __init__(self, lines: Sequence[Line], roles: Roles, gap: int, section: int | None) -> None:
        """`gap` is the usual number of blank rows, and `section` the column of headings."""
        self._roles, self._section = roles, section
        gaps = [False, *(lower.follows(upper) > gap for upper, lower in pairwise(lines))]
        self._all = [Looks(a, roles, follows_gap=b) for a, b in zip(lines, gaps, strict=False)]
        self._rows = self._all
        self._found = Summaries()
        self._last_total_below = 0

    def run(self, computed: Collection[int]) -> Summaries:
        """`computed` are the rows that hold formulas over other rows."""
        if len(self._rows) < 2:
            return self._found
        if self._roles.amounts:
            self._go_by_figures(computed)
        if self._roles.kinds.values:
            self._judge_closing_rows()
            self._judge_strays()
            self._judge_labels()
            self._judge_rows_after_the_total()
        self._found.likely -= self._found.proven
        self._found.possible -= self._found.proven | self._found.likely
        return self._found

    def _go_by_figures(self, computed: Collection[int]) -> None:
        formulas = [row for row in self._rows if row.number in computed and not row.is_record]
        if 2 * len(formulas) <= len(self._rows):
            self._prove(formulas)
        for index in (self._section, *self._roles.kinds.labels[:5]):
            if index is not None:
                self._find_category(index)
        if any(row.is_total or not row.is_record for row in self._rows):
            self._find_averages()
            # Subtotals above their rows may stand between these and a total below.
            for step in (1, -1, 1):
                self._find_totals(self._rows[::step])
            self._find_other_breakdowns()
            self._find_rough_total()

    @cached_property
    def _arithmetic(self) -> Arithmetic:
        return Arithmetic([row.item for row in self._all])

    def _prove(self, rows: Sequence[Looks], *, is_sure: bool = True) -> None:
        if numbers := {row.number for row in rows}:
            (self._found.proven if is_sure else self._found.likely).update(numbers)
            self._rows = [row for row in self._rows if row.number not in numbers]

    def _doubt(self, rows: Sequence[Looks]) -> None:
        self._found.possible.update(row.number for row in rows)

    def _find_category(self, index: int) -> None:
        """Find a label whose rows add up all the other labels' rows, as "Both sexes" does."""
        groups: dict[str, list[Looks]] = defaultdict(list)
        for row in self._rows:
            groups["\0" if row.line.count > 1 else row.line.cell(index)].append(row)
        if not 3 <= len(groups) < len(self._rows):
            return
        *_, second, largest = sorted(map(len, groups.values()))
        # Each of its rows has its parts in the other groups, so no group is larger.
        tried = [
            label
            for label, own in groups.items()
            if len(own) > 1
            and (len(own) == largest == second or not label or mentions_total(label))
        ]
        sums = {label: _added(rows) for label, rows in groups.items()} if tried else {}
        for label in self._arithmetic.halves(sums, tried):
            others = [item for other, item in sums.items() if other != label]
            digits = self._arithmetic.evidence(sums[label].amounts, others)
            if digits is not None and (mentions_total(label) or digits >= _SURE + 3):
                is_said = not label or mentions_total(label) or index == self._section
                # Revenue is costs and profit, and is asked for by its name.
                (self._prove if is_said else self._doubt)(groups[label])
                return

    def _find_averages(self) -> None:
        """Find the averages of all the rows above, or of those since the last gap or summary."""
        data: list[Item] = []
        start, is_closed, found = 0, False, []
        for row in self._rows:
            runs = (data[start:], data) if row.is_average else ()
            if any(self._arithmetic.is_average(row.amounts, run) for run in runs):
                found.append(row)
            if row in found[-1:] or row.is_total or (row.mentions_total and row.is_odd):
                is_closed = True
            else:
                start = len(data) if is_closed or row.follows_gap else start
                data.append(row.item)
                is_closed = False
        # A ministry of Media may well be of average size.
        is_usual = len(found) > max(1, sum(row.is_average for row in self._rows) / 2)
        # So may "Average" in a list of three ratings.
        is_sure = sum(item.rows for item in data) > 2 or any(row.is_total for row in self._rows)
        found = [row for row in found if is_usual or _closes(self._rows, row)]
        self._last_total_below = max((row.number for row in found), default=0)
        self._prove(found, is_sure=is_sure)

    def _find_totals(self, rows: Sequence[Looks]) -> None:
        """Find the rows that add up some before them, in this order."""
        if len(rows) < 2:
            return
        # Among many rows, some are the sum of their neighbours by chance.
        strict = _SURE + 1 + log10(len(rows))
        totals = self._arithmetic.totals(list(self._items(rows, strict)))
        if len(rows) < _FEW_ROWS and self._roles.kinds.labels:
            # Small figures prove little one by one, but much if they account for every row.
            loose = self._arithmetic.totals(list(self._items(rows, 1)))
            unsigned = {at for at, row in enumerate(rows) if not row.sign}
            if len(loose) > len(totals) and account_for_all(loose, unsigned, _SURE):
                totals = [replace(total, digits=inf) for total in loose]
        # One row before Colgate Total may well have the same price.
        if not any(total.rows > 1 for total in totals):
            is_pair = len(rows) == 2 and rows[1].is_total
            totals = [total for total in totals if is_pair or rows[total.position].is_odd]
        self._weigh(totals, rows, strict)

    def _weigh(self, totals: Sequence[Total], rows: Sequence[Looks], strict: float) -> None:
        signs = Counter(row.sign for row in rows)
        matched = Counter(rows[total.position].sign for total in totals)
        evidence = sum(total.digits for total in totals)
        found: dict[bool, list[Looks]] = {True: [], False: []}
        for total in totals:
            row = rows[total.position]
            is_usual = bool(row.sign) and 2 * matched[row.sign] > signs[row.sign]
            if is_usual and (len(totals) > 1 or _is_in_place(total, rows)):
                # Colgate Total may cost as much as two others.
                found[row.is_total or row.is_odd or evidence > 1].append(row)
            elif total.digits >= (_SURE if row is rows[-1] else strict):
                # A budget's income equals its few kinds of spending.
                is_long = total.rows >= _MANY_ADDENDS and total.digits >= strict
                is_marked = bool(row.sign) or row.follows_gap
                found[is_long or is_marked or evidence >= _BEYOND_DOUBT].append(row)
            elif row is rows[-1] or (is_usual and (row.mentions_total or total.digits > _POSSIBLE)):
                self._doubt([row])
        if rows[0].number < rows[-1].number:
            self._last_total_below = max([self._last_total_below, *(r.number for r in found[True])])
        for is_sure, some in found.items():
            self._prove(some, is_sure=is_sure)

    def _items(self, rows: Sequence[Looks], elsewhere: float) -> Iterator[Item]:
        naming = self._roles.naming
        outer = self._section or (naming[0] if len(naming) > 1 else None)
        changes = (
            max(a, b, key=lambda row: row.number).follows_gap
            or (outer is not None and b.line.cell(outer) not in ("", a.line.cell(outer)))
            for a, b in pairwise(rows)
        )
        uses = Counter(row.label for row in rows if row.line.count == 1)
        for row, group in zip(rows, accumulate(changes, initial=0), strict=True):
            needs: float | None = elsewhere
            anywhere = min(elsewhere, _SURE) if row is rows[-1] else elsewhere
            if row.mentions_total:
                needs, anywhere = -inf, min(elsewhere, _POSSIBLE)
            elif row.sign and (row is rows[-1] or len(rows) < _FEW_ROWS):
                needs = 0
            # A total has no date, and a name that no other row has.
            elif row.is_record or (uses[row.label] > 1 and not row.sign and self._section is None):
                needs = None
            elif row is rows[-1]:
                needs = min(elsewhere, _POSSIBLE - (row.is_odd or row.follows_gap))
            yield Item(row.amounts, row.line.count, group, needs, anywhere)

    def _find_other_breakdowns(self) -> None:
        """Beside a country's total, its regions may add up to it, and then its states again."""
        left_out = self._found.proven | self._found.likely
        totals = (row for row in self._all if row.number in left_out)
        for total in islice(totals, _FEW_ROWS):
            at = bisect(self._rows, total.number, key=lambda row: row.number)
            for rows in self._rows[at : at + _NEIGHBOURS], self._rows[:at][:-_NEIGHBOURS:-1]:
                lengths = self._arithmetic.breakdowns(total.amounts, (r.item for r in rows), _SURE)
                runs = [rows[a:b] for a, b in pairwise(accumulate(lengths, initial=0))]
                for run in sorted(runs, key=len)[:-1]:
                    is_coarser = len(runs) == 2 and 3 * len(run) <= max(lengths)
                    (self._prove if is_coarser else self._doubt)(run)
                    self._prove([total])

    def _find_rough_total(self) -> None:
        """Find a first or last row that is nearly the sum of many, as a separate estimate is."""
        whole = _added(self._rows)
        for row in (self._rows[0], self._rows[-1]) if whole.rows >= _MANY_ADDENDS else ():
            pairs = zip(row.amounts, whole.amounts, strict=True)
            shares = [own / (sum_ - own) for own, sum_ in pairs if own and sum_ and sum_ != own]
            near = {round(share, 6) for share in shares if abs(share - 1) < _ROUGHLY}
            if row.is_record or not near or max(shares) > 1.5 or not self._stands_out(row):
                continue
            if len(near) > 2:
                self._prove([row], is_sure=False)
            elif 2 * len(near) > len(shares) and not self._arithmetic.is_signed:
                self._doubt([row])

    def _stands_out(self, row: Looks) -> bool:
        others = (other.amounts for other in self._rows if other is not row and not other.is_record)
        largest = (max(filter(None, column), default=0) for column in zip(*others, strict=True))
        return any(own and own > 2 * most for own, most in zip(row.amounts, largest, strict=False))

    def _judge_closing_rows(self) -> None:
        """Leave out the last rows if they look like summaries, and something sets them apart."""
        proven = self._found.proven
        last = self._all[:0:-1][:MAX_CLOSING_ROWS]
        closing = list(takewhile(lambda row: row.number in proven or row.may_be_summary, last))
        starts = [
            row.number
            for row in closing
            if row.follows_gap or row.number in proven or (row.is_worded and row.is_odd)
        ]
        start = min(starts, default=inf)
        self._prove(
            [row for row in self._rows[-MAX_CLOSING_ROWS:] if row.number >= start], is_sure=False
        )

    def _judge_strays(self) -> None:
        """Leave out the first and last rows that are unlike all the others."""
        ends = [*takewhile(_is_stray, self._rows), *takewhile(_is_stray, reversed(self._rows))]
        if ends and len(ends) == sum(map(_is_stray, self._rows)):
            self._prove(ends, is_sure=False)

    def _judge_labels(self) -> None:
        """Doubt what calls itself a total or a balance, and could be. A firm called Total stays."""
        likely, rows = [], self._rows
        proven = Counter(row.family for row in self._all if row.number in self._found.proven)
        others = Counter(row.family for row in rows) if proven else proven
        for at, row in enumerate(rows):
            is_last = row is rows[-1] and at > 1 and not row.is_record
            is_at_edge = at in (0, len(rows) - 1)
            is_plausible = (is_at_edge and row.is_balance and len(rows) > 2) or (
                row.mentions_total
                and (row.is_total or row.is_odd or is_at_edge)
                and (_could_add_up(row, rows[:at][::-1]) or _could_add_up(row, rows[at + 1 :]))
            )
            if (
                # Where a few figures are withheld, one total of many does not add up.
                (proven and proven[row.family] > others[row.family] and not row.is_record)
                or (is_plausible and row.is_odd and (row.is_total or row.is_balance))
                or (row.mentions_total and row.is_misfit)
                or (is_last and any(map(is_to_date_or_change, row.words)))
            ):
                likely.append(row)
            elif is_plausible or (is_last and row.is_overall):
                self._doubt([row])
        self._prove(likely, is_sure=False)

    def _judge_rows_after_the_total(self) -> None:
        """A few rows below the last total, such as a maximum or a tax, are of another kind."""
        end = self._last_total_below
        above = [row.item for row in self._rows if row.number < end] if end else []
        later = [row for row in self._rows[len(above) :] if not row.is_record] if above else []
        # A last group may lack its subtotal.
        is_only = min(self._found.proven, default=0) > end - len(self._found.proven)
        if len(later) <= (min(len(above) + 2, MAX_CLOSING_ROWS) if is_only else 1):
            is_explained = all(self._arithmetic.is_statistic(row.amounts, above) for row in later)
            (self._prove if is_explained else self._doubt)(later)


def _added(rows: Sequence[Looks]) -> Item:
    return Item(add(row.amounts for row in rows), sum(row.line.count for row in rows))


def _is_stray(row: Looks) -> bool:
    return row.is_stray


def _closes(rows: Sequence[Looks], row: Looks) -> bool:
    """Whether only a few rows follow it, and none of them a plain one."""
    later = rows[rows.index(row) + 1 :]
    return len(later) < MAX_CLOSING_ROWS and all(
        r.is_odd or r.is_worded or any(map(is_extreme, r.words)) for r in later
    )


def _is_in_place(total: Total, rows: Sequence[Looks]) -> bool:
    """Whether a lone total is more than a firm called Total that is as large as two others."""
    row = rows[total.position]
    is_set_off = row.follows_gap or (row.is_odd and row.mentions_total)
    return is_set_off or (row.is_total and total.digits >= _POSSIBLE) or _closes(rows, row)


def _could_add_up(row: Looks, neighbours: Sequence[Looks]) -> bool:
    """Whether it is about as large as the rows up to the next total together, or as their half."""
    run = _added(list(takewhile(lambda other: not other.mentions_total, neighbours[:_NEIGHBOURS])))
    shares = (a / b for a, b in zip(row.amounts, run.amounts, strict=False) if a and b)
    return run.rows > 1 and any(share >= 0.8 or (share == 0.5 and run.rows > 3) for share in shares)
