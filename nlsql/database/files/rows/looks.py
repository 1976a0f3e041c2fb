"""What a row looks like beside the others of its table, before any arithmetic."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

from nlsql.database.files.rows.headers import is_year
from nlsql.database.files.rows.kinds import ColumnKinds
from nlsql.database.files.rows.sums import Item
from nlsql.database.files.values import labels
from nlsql.database.files.values.cells import (
    BLANK,
    DATE,
    DURATION,
    MARKER,
    NUMBER,
    PERIOD,
    WORD,
    Line,
)
from nlsql.database.files.values.durations import seconds
from nlsql.database.files.values.numbers import amount, evident_mark

MAX_CLOSING_ROWS = 15
_MAX_AMOUNT_COLUMNS = 16
_MAX_NAMING_COLUMNS = 5


class Roles:
    """The part that each column plays in telling a total."""

    def __init__(
        self,
        rows: Sequence[Line],
        kinds: ColumnKinds,
        names: Sequence[str],
        outer: Collection[int],
        marks: tuple[str | None, str | None],
    ) -> None:
        """`outer` are the columns that were filled in, and `marks` the told and the usual one."""
        self.kinds = kinds
        numeric = [
            at
            for at, kind in kinds.values.items()
            if kind in (NUMBER, DURATION) and at < len(names)
        ]
        numeric = numeric[: 2 * _MAX_AMOUNT_COLUMNS]
        ids = [
            at for at in numeric if labels.names_identifiers(names[at]) or _holds_years(rows, at)
        ]
        self.amounts = [at for at in numeric if at not in ids][:_MAX_AMOUNT_COLUMNS]
        self.dates = [at for at, kind in kinds.values.items() if kind in (DATE, PERIOD)]
        self.naming = sorted([*kinds.labels, *ids, *self.dates])[:_MAX_NAMING_COLUMNS]
        """The columns that say what a row is about."""
        self.keys = [at for at in _usually_filled(rows, self.naming) if at not in outer]
        numbers = (line.cell(at) for line in rows[:200] for at in self.amounts)
        self.mark = marks[0] or evident_mark(numbers) or marks[1] or ","


def _holds_years(rows: Sequence[Line], index: int) -> bool:
    cells = [line.cells[index] for line in rows[:50] if line.kinds[index : index + 1] == NUMBER]
    return len(cells) > (0 if index < 2 else 7) and all(map(is_year, cells))


def _usually_filled(rows: Sequence[Line], columns: Sequence[int]) -> list[int]:
    inner = rows[: max(2, len(rows) - MAX_CLOSING_ROWS, len(rows) // 2)]
    patterns = Counter(line.kinds for line in inner).items()
    filled = {at: sum(n for kinds, n in patterns if _is_filled(kinds, at)) for at in columns}
    return [at for at in columns if 3 * filled[at] >= 2 * len(inner)]


def _is_filled(kinds: str, index: int) -> bool:
    return kinds[index : index + 1] not in ("", BLANK, MARKER)


class Looks:
    def __init__(self, line: Line, roles: Roles, *, follows_gap: bool) -> None:
        self.line, self._roles, self.follows_gap = line, roles, follows_gap
        self.number, kinds = line.number, line.kinds
        self.is_record = line.count > 1 or any(
            kinds[at : at + 1] in (DATE, PERIOD) for at in roles.dates
        )
        """Whether it has a date of its own, as a payment to Total Energies has, or is a run."""
        places = sorted({line.first, *roles.naming}) if line.count == 1 else []
        self.words = [line.cells[at] for at in places if kinds[at : at + 1] == WORD]
        self.is_total = any(map(labels.is_total, self.words))
        self.mentions_total = self.is_total or (
            not self.is_record and any(map(labels.mentions_total, self.words))
        )

    @cached_property
    def amounts(self) -> list[float | None]:
        found: list[float | None] = []
        for at in self._roles.amounts:
            kind, cell = self.line.kinds[at : at + 1], self.line.cell(at)
            number = amount(cell, self._roles.mark) if kind == NUMBER else None
            found.append(seconds(cell) if kind == DURATION else number)
        return found

    @property
    def item(self) -> Item:
        return Item(self.amounts, self.line.count)

    @cached_property
    def label(self) -> object:
        return tuple(map(self.line.cell, self._roles.naming)) or self.number

    @property
    def family(self) -> object:
        """What it shares with the totals of other groups, if it is one."""
        keys = (self.line.cell(at) for at in self._roles.keys if at in self._roles.kinds.labels)
        return next(filter(labels.is_total, self.words), tuple(keys) or self.label)

    @cached_property
    def is_misfit(self) -> bool:
        """Whether its label stands in a column of dates or numbers."""
        first = self.line.first
        return first in self._roles.kinds.values and self.line.kinds[first] == WORD

    @cached_property
    def _lacking(self) -> int:
        keys = self._roles.keys if self.line.count == 1 else ()
        return sum(not _is_filled(self.line.kinds, at) for at in keys)

    @property
    def is_odd(self) -> bool:
        return bool(self._lacking) or self.is_misfit

    @cached_property
    def sign(self) -> str:
        """What about it suggests a total, if anything does."""
        if self.mentions_total:
            return "total" if self.is_total else "longer label"
        is_named = any(_is_filled(self.line.kinds, at) for at in self._roles.naming)
        if self.is_misfit or (self._lacking and not is_named):
            return "no label"
        is_outer = self._lacking and not _is_filled(self.line.kinds, self._roles.keys[-1])
        return "outer label" if is_outer and not self.is_record else ""

    @property
    def is_average(self) -> bool:
        return not self.is_record and any(map(labels.is_average, self.words))

    @property
    def is_overall(self) -> bool:
        return not self.is_record and any(map(labels.is_overall, self.words))

    @property
    def is_balance(self) -> bool:
        return any(map(labels.is_balance, self.words))

    @property
    def is_worded(self) -> bool:
        """Whether its label is that of some summary."""
        return self.mentions_total or self.is_balance or any(map(labels.is_statistic, self.words))

    @property
    def may_be_summary(self) -> bool:
        keys = len(self._roles.keys)
        # A pending payment has a word for its date, and all else that a payment has.
        is_bare = self._lacking == keys > 0 or (self.is_misfit and (self._lacking > 0 or keys < 2))
        is_worded = self.is_worded and (self.is_misfit or any(self.amounts))
        return not self.is_record and (is_bare or is_worded)

    @property
    def is_undated(self) -> bool:
        """Whether it has nothing where the other rows have a date."""
        dates = [at for at in self._roles.dates if at in self._roles.keys]
        return bool(dates) and not any(self.line.cell(at) for at in dates)

    @property
    def is_stray(self) -> bool:
        """Whether it also stands apart, or lacks more, as a balance does among payments."""
        is_bare = self._lacking > 1 and not _is_filled(self.line.kinds, self._roles.keys[0])
        return self.is_undated and (is_bare or self.follows_gap)
