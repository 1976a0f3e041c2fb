"""What each column of a table usually holds, against which a line is told from the rest."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from statistics import median_low

from nlsql.database.files.values.cells import BLANK, MARKER, VALUES, WORD, Line

_VOTERS = 60
# A header is seldom higher, so what is below votes even if it has no numbers.
_HEADER_LINES = 10


class ColumnKinds:
    def __init__(self, lines: Sequence[Line]) -> None:
        widest = max(line.filled for line in lines)
        wide = [line for line in lines if 2 * line.filled > widest or line.filled > 2]
        first = next((at for at, line in enumerate(wide) if line.has_values), 0)
        voters = wide[min(first, _HEADER_LINES) :]
        # The later ones, since the earlier may still be above the table.
        voters = voters[len(voters) // 4 :]
        voters = voters[:: len(voters) // _VOTERS + 1]
        self.usual = median_low(line.filled for line in voters)
        """How many cells of a row are usually filled."""
        self.values: dict[int, str] = {}
        """The kind of each column that holds numbers, dates or durations."""
        self.labels: list[int] = []
        """The columns that hold words."""
        columns = zip_longest(*(line.kinds for line in voters), fillvalue=BLANK)
        for index, seen in enumerate(map(Counter, columns)):
            kind = max(VALUES, key=seen.__getitem__)
            # Of postcodes and the like, many are numbers by chance.
            is_mixed = seen[WORD] > max(_HEADER_LINES, seen[kind] / 4)
            if seen[kind] and seen[kind] >= seen[WORD] and not is_mixed:
                self.values[index] = kind
            elif seen[WORD]:
                self.labels.append(index)
        self._agreements: dict[str, tuple[int, int]] = {}

    def agreement(self, line: Line) -> tuple[int, int]:
        """Count the line's cells that are of their column's kind of value, and the others."""
        if (counts := self._agreements.get(line.kinds)) is None:
            fitting = [
                kind == self.values[index]
                for index, kind in enumerate(line.kinds)
                if index in self.values and kind not in (BLANK, MARKER)
            ]
            counts = self._agreements[line.kinds] = sum(fitting), len(fitting) - sum(fitting)
        return counts

    def is_narrow(self, line: Line) -> bool:
        return line.filled < self.usual and 2 * line.filled <= self.usual + 1
