"""What has been decided of a table's rows, as one step after another takes summaries out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from nlsql.database.files.rows.looks import Looks, Roles
from nlsql.database.files.rows.sums import Arithmetic, Item, add
from nlsql.database.files.values.cells import Line


@dataclass
class Summaries:
    """Numbers of lines."""

    proven: set[int] = field(default_factory=set)
    likely: set[int] = field(default_factory=set)
    """Left out with a warning, since the figures do not prove them summaries."""
    possible: set[int] = field(default_factory=set)
    """Kept as data, with a warning."""

    @property
    def left_out(self) -> set[int]:
        return self.proven | self.likely


class Verdicts:
    def __init__(self, lines: Sequence[Line], roles: Roles, gap: int) -> None:
        """`gap` is the usual number of blank rows between two lines."""
        gaps = [False, *(lower.follows(upper) > gap for upper, lower in pairwise(lines))]
        self.all = [Looks(a, roles, follows_gap=b) for a, b in zip(lines, gaps, strict=False)]
        self.rows = self.all
        """Those that still count as data."""
        self.found = Summaries()
        self.last_total_below = 0
        """The number of the last line that sums up rows above it."""

    @cached_property
    def arithmetic(self) -> Arithmetic:
        return Arithmetic([row.item for row in self.all])

    def leave_out(self, rows: Iterable[Looks], *, is_sure: bool = True) -> None:
        numbers = {row.number for row in rows if row.line.count == 1}
        # If every row looks like a summary, they are the data.
        if numbers and any(row.number not in numbers for row in self.rows):
            self.found.likely -= numbers
            self.found.possible -= numbers
            (self.found.proven if is_sure else self.found.likely).update(numbers)
            self.rows = [row for row in self.rows if row.number not in numbers]

    def doubt(self, rows: Iterable[Looks]) -> None:
        self.found.possible.update(row.number for row in rows)


def added(rows: Sequence[Looks]) -> Item:
    return Item(add(row.amounts for row in rows), sum(row.line.count for row in rows))
