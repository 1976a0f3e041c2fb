"""Finds the rows that summarise others by their formulas and their figures."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, islice, pairwise, takewhile
from math import inf, log10

from nlsql.database.files.rows.looks import MAX_CLOSING_ROWS, Looks, Roles
from nlsql.database.files.rows.sums import Arithmetic, Item, Total, account_for_all
from nlsql.database.files.rows.verdicts import Verdicts, added
from nlsql.database.files.values.labels import is_extreme, mentions_total

# Digits of evidence, for a row whose label does not say that it is a total.
_BEYOND_DOUBT, _SURE, _POSSIBLE = 9, 3.5, 2.2
_FEW_ROWS, _NEIGHBOURS = 200, 1000
_MANY_ADDENDS, _ROUGHLY = 10, 0.01


class TotalSearch:
    def __init__(self, verdicts: Verdicts, roles: Roles, section: int | None) -> None:
        """`section` is the column of headings."""
        self._verdicts, self._roles, self._section = verdicts, roles, section
        self._prove, self._doubt = verdicts.leave_out, verdicts.doubt

    @property
    def _rows(self) -> list[Looks]:
        return self._verdicts.rows

    @property
    def _arithmetic(self) -> Arithmetic:
        return self._verdicts.arithmetic

    def run(self, computed: Collection[int]) -> None:
        """`computed` are the rows that hold formulas over other rows."""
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

    def _find_category(self, index: int) -> None:
        """Find a label whose rows add up all the other labels' rows, as "Both sexes" does."""
        groups: dict[str, list[Looks]] = defaultdict(list)
        for row in self._rows:
            groups["\0" if row.line.count > 1 else row.line.cell(index)].append(row)
        if not 3 <= len(groups) < len(self._rows):
            return
        *_, second, largest = sorted(map(len, groups.values()))
        # Each of its rows has its parts in the other groups, under the same other labels.
        rest = [at for at in self._roles.naming if at != index]
        is_crossed = largest == second and 3 * len(
            {tuple(map(row.line.cell, rest)) for row in self._rows}
        ) <= len(self._rows)
        tried = [
            label
            for label, own in groups.items()
            if 1 < len(own) <= len(self._rows) / 2
            and ((is_crossed and len(own) == largest) or not label or mentions_total(label))
        ]
        if not tried:
            return
        sums = {label: added(rows) for label, rows in groups.items()}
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
            # The whole, only near the end: to try it for each of many would take long.
            is_last = row.is_average and row in self._rows[-MAX_CLOSING_ROWS:]
            runs = [data] if is_last else []
            if row.is_average and len(data) - start < _FEW_ROWS:
                runs.append(data[start:])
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
        self._verdicts.last_total_below = max((row.number for row in found), default=0)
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
            self._verdicts.last_total_below = max(
                [self._verdicts.last_total_below, *(r.number for r in found[True])]
            )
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
        left_out, everything = self._verdicts.found.left_out, self._verdicts.all
        places = (at for at, row in enumerate(everything) if row.number in left_out)
        for at in islice(places, _FEW_ROWS):
            below, above = (
                everything[at + 1 : at + 1 + _NEIGHBOURS],
                everything[max(0, at + 1 - _NEIGHBOURS) : at][::-1],
            )
            for side in below, above:
                # Past the next total they are another group's, whose sum may be the same.
                rows = list(takewhile(lambda row: row.number not in left_out, side))
                if all(row.line.count == 1 for row in rows):
                    self._judge_breakdowns(everything[at], rows)

    def _judge_breakdowns(self, total: Looks, rows: Sequence[Looks]) -> None:
        lengths = self._arithmetic.breakdowns(total.amounts, (row.item for row in rows), _SURE)
        runs = [rows[a:b] for a, b in pairwise(accumulate(lengths, initial=0))]
        rest = rows[sum(lengths) :]
        if lengths and len(rest) >= max(3 * max(lengths), _MANY_ADDENDS):
            # The many rows after those nearly add up too, if some of them lack data.
            pairs = zip(added(rest).amounts, total.amounts, strict=True)
            is_near = [0.8 <= part / own <= 1 + _ROUGHLY for part, own in pairs if part and own]
            if 2 * sum(is_near) > len(is_near):
                self._prove(rows[: sum(lengths)], is_sure=False)
                return
        for run in sorted(runs, key=len)[:-1]:
            is_coarser = len(runs) == 2 and 3 * len(run) <= max(lengths)
            (self._prove if is_coarser else self._doubt)(run)
            self._prove([total])

    def _find_rough_total(self) -> None:
        """Find a first or last row that is nearly the sum of many, as a separate estimate is."""
        whole = added(self._rows)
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


def _closes(rows: Sequence[Looks], row: Looks) -> bool:
    """Whether only a few rows follow it, and none of them a plain one."""
    last = rows[-MAX_CLOSING_ROWS:]
    later = takewhile(lambda other: other is not row, reversed(last))
    return row in last and all(
        r.is_odd or r.is_worded or any(map(is_extreme, r.words)) for r in later
    )


def _is_in_place(total: Total, rows: Sequence[Looks]) -> bool:
    """Whether a lone total is more than a firm called Total that is as large as two others."""
    row = rows[total.position]
    if row.sign == "outer label" and total.digits < _POSSIBLE:
        return False
    is_set_off = row.follows_gap or (row.is_odd and row.mentions_total)
    return is_set_off or (row.is_total and total.digits >= _POSSIBLE) or _closes(rows, row)
