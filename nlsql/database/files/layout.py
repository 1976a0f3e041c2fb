"""Finding the table in a sheet or a text file: its header, and what above and below is not data."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from statistics import median_low
from typing import Literal, NamedTuple

from nlsql.database.files.columns import MISSING
from nlsql.database.files.dates import looks_like_date
from nlsql.database.files.numbers import looks_like_number
from nlsql.errors import UsageError

TOP_ROWS = 200
_MAX_FOOTNOTES = 200
_Kind = Literal["number", "date", "word", ""]
_YEAR = re.compile(r"(?:19|20)\d\d")
_NOTE = re.compile(
    r"(?i)[*†‡]|# |```|---|\(?\d+ (?:rows?|records?)\b|"
    r"(?:end of|generated|exported|printed|report)\b.|"
    r"(?:sources?|notes?|quelle|hinweis|fuente|nota|注|备注|说明|来源|数据来源|导出时间)\s?\d?\s?[:：]|©"
)
_RULE = re.compile(r"[-=+*_ ]{6,}")
_RULE_STARTS = {"--", "+-", "==", "**", "__"}
_UNIT = re.compile(r"[(\[].{0,20}[)\]]")


class Line(NamedTuple):
    number: int
    cells: Sequence[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))

    @property
    def is_ruler(self) -> bool:
        """Whether it is a drawn line, such as SQL clients and banks put under a header."""
        return (
            bool(self.cells)
            and self.cells[0][:2] in _RULE_STARTS
            and bool(_RULE.fullmatch("".join(self.cells)))
        )

    @property
    def text(self) -> str:
        return " ".join(" ".join(self.cells).split())


@dataclass
class Layout:
    header: Line | None
    first_row: int
    """The number of the line from which the data may start."""
    width: int
    kinds: dict[int, _Kind]
    """Of the columns that hold numbers or dates."""
    is_double_spaced: bool
    skipped: list[Line] = field(default_factory=list)
    short_rows: int = 0
    more_header: list[Line] = field(default_factory=list)
    """The rows above and below the header, which may tell apart its columns of one name."""

    @cached_property
    def names(self) -> list[str]:
        """The column names, with "" where the file gives none."""
        if self.header is None:
            return [""] * self.width
        own, rows = self._labels(self.header), []
        for line in sorted([self.header, *self.more_header]):
            labels = self._labels(line)
            # A label above stands for the columns to its right too.
            if line.number < self.header.number:
                for index in range(1, self.width):
                    labels[index] = labels[index] or labels[index - 1]
            rows.append(labels)
        return [
            name if name and own.count(name) == 1 else " ".join(dict.fromkeys(filter(None, parts)))
            for name, *parts in zip(own, *rows, strict=True)
        ]

    def _labels(self, line: Line) -> list[str]:
        labels = [" ".join(re.sub("[\0\ufeff]", "", cell).split()) for cell in line.cells]
        return (labels + [""] * self.width)[: self.width]

    def data(self, lines: Iterable[Line], label: str) -> Iterator[Line]:
        """Yield the table's rows, padded or cut to its width. Other lines go to `skipped`."""
        held: deque[Line] = deque()
        header = self.header.cells if self.header and self.kinds else None
        for line in lines:
            if line.number < self.first_row or line.cells == header:
                is_header = self.header and line.number == self.header.number
                if line.filled and not is_header:
                    self.skipped.append(line)
            elif not self.may_be_note(line):
                if held:
                    yield from self._fitted(held, label)
                    held.clear()
                yield line if len(line.cells) == self.width else self._fit(line, label)
            else:
                held.append(line)
                if len(held) > _MAX_FOOTNOTES:
                    yield from self._fitted([held.popleft()], label)
        start = self._footnotes_start(list(held))
        self.skipped += [line for line in list(held)[start:] if line.filled]
        yield from self._fitted(list(held)[:start], label)

    def may_be_note(self, line: Line) -> bool:
        filled = line.filled
        return (filled < self.width and 2 * filled <= self.width + 1) or bool(
            _NOTE.match(line.cells[0])
        )

    def agreement(self, line: Line) -> tuple[int, int]:
        """Count the line's cells that are of their column's kind, and those of another."""
        pairs = [
            (_kind(line.cells[index]), kind)
            for index, kind in self.kinds.items()
            if index < len(line.cells)
        ]
        same = sum(own == kind for own, kind in pairs)
        return same, sum(bool(own) for own, _ in pairs) - same

    def _footnotes_start(self, last: Sequence[Line]) -> int:
        """Find the first line that is surely a note, since a last row may just have few cells."""
        rows = [index for index, line in enumerate(last) if self._has_data(line)]
        start = rows[-1] + 1 if rows else 0
        follows_gap = False
        for index, line in enumerate(last[start:], start):
            is_prose = len(line.text.split()) > 2 or ":" in line.text
            if line.filled and self.width > 1:
                if _NOTE.match(line.text) or (is_prose and (follows_gap or len(line.cells) == 1)):
                    return index
                if self.agreement(line)[1] and (line.filled == 1 or not line.cells[0].strip()):
                    return index if follows_gap or line.cells[0].strip() else start
            follows_gap |= not line.filled and not self.is_double_spaced
        return len(last)

    def _has_data(self, line: Line) -> bool:
        return bool(self.agreement(line)[0]) and not _NOTE.match(line.text)

    def _fitted(self, lines: Iterable[Line], label: str) -> Iterator[Line]:
        return (self._fit(line, label) for line in lines if line.filled)

    def _fit(self, line: Line, label: str) -> Line:
        if any(map(str.strip, line.cells[self.width :])):
            raise UsageError(
                f"Row {line.number:,} of {label} has {len(line.cells)} cells, and its header has "
                f"{self.width}. A cell that holds the separator needs quotes."
            )
        if any(self.names[len(line.cells) :]):
            self.short_rows += 1
        return Line(line.number, [*line.cells, *[""] * self.width][: self.width])


def find_layout(top: Sequence[Line]) -> Layout:
    """Infer the layout from the first lines, of which at least one must not be blank."""
    lines = [line for line in top if line.filled]
    widest = max(line.filled for line in lines)
    body = [line for line in lines if 2 * line.filled > widest or line.filled > 2]
    usual = median_low(line.filled for line in body)
    gaps = sum(after.number > before.number + 1 for before, after in pairwise(body))
    layout = Layout(None, 0, 0, _column_kinds(body[1:] or body), gaps > max(2, len(body) / 2))
    header = _header(lines, layout, usual) if len(body) > 1 or not layout.kinds else body[0]
    if header is None:
        layout.first_row, layout.width = body[0].number, max(len(line.cells) for line in body)
        return layout
    layout.header, layout.width, layout.first_row = header, len(header.cells), header.number + 1
    above = [line for line in lines if line.number == header.number - 1 and line.filled > 1]
    if header.cells[-1].strip():
        layout.more_header += above
    for below in [line for line in lines if line.number > header.number][:2]:
        # pandas puts the name of its index in a row of its own.
        names_the_index = (
            below.filled == 1 and below.cells[0] and not header.cells[0] and layout.more_header
        )
        if not (_holds_units(below, layout) or names_the_index):
            break
        layout.first_row = below.number + 1
        layout.more_header.append(below)
    return layout


def _header(lines: Sequence[Line], layout: Layout, usual: int) -> Line | None:
    candidates: list[Line] = []
    stray: Line | None = None
    for line in lines:
        same, _ = layout.agreement(line)
        if same and not _has_numbers_for_names(line, layout, is_first=not candidates):
            if line.filled >= usual and any(
                2 * candidate.filled >= usual for candidate in candidates
            ):
                break
            if line.filled >= usual:
                stray = line
        elif not (stray and line.number == stray.number + 1):
            # Export details may look like data, but a gap parts them from the header.
            candidates.append(line)
    if not layout.kinds:
        # With nothing but words, it is the first row that is nearly full.
        usual = median_low([line.filled for line in lines if line.filled > 1][-40:] or [1])
        return next(
            line for line in lines if line.filled >= min(usual, max(2, usual - 1 - usual // 4))
        )

    def merit(line: Line) -> tuple[bool, int, bool]:
        is_last = not any(other.number > line.number for other in candidates)
        is_parted = any(other.number == line.number + 1 for other in lines) and (
            is_last or not _is_before_a_gap(line, candidates, lines)
        )
        return bool(sum(layout.agreement(line))), line.filled, is_parted

    best = max(candidates, key=merit, default=None)
    is_a_title = best is not None and best.filled == 1 < usual and not merit(best)[0]
    return None if best is None or is_a_title or (stray and not merit(best)[0]) else best


def _is_before_a_gap(line: Line, candidates: Sequence[Line], lines: Sequence[Line]) -> bool:
    between = [
        other.number for other in lines if line.number <= other.number <= candidates[-1].number
    ]
    return len(between) <= between[-1] - between[0]


def _has_numbers_for_names(line: Line, layout: Layout, *, is_first: bool) -> bool:
    """Whether the line is a header of years, or of 1, 2, 3, over columns of other numbers."""
    cells = [line.cells[index].strip() for index in layout.kinds if index < len(line.cells)]
    numbers = [cell for cell in cells if _kind(cell) == "number"]
    if not (numbers and all(cell.isdigit() and len(cell) < 5 for cell in numbers)):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(numbers)}
    if all(map(_YEAR.fullmatch, numbers)):
        return (len(numbers) > 1 and len(steps) == 1 and 0 not in steps) or (
            is_first and len(numbers) < len(cells)
        )
    return is_first and len(numbers) > 2 and steps == {1} and int(numbers[0]) < 2


def _holds_units(line: Line, layout: Layout) -> bool:
    same, other = layout.agreement(line)
    words = (cell.strip() for index, cell in enumerate(line.cells) if index not in layout.kinds)
    is_alone = layout.width == 1
    return bool(other and not same and not is_alone) and all(
        _UNIT.fullmatch(cell) for cell in words if cell
    )


def _column_kinds(lines: Sequence[Line]) -> dict[int, _Kind]:
    kinds: dict[int, _Kind] = {}
    # The later rows, since the earlier ones may still be above the table.
    sample = lines[-40:]
    for index in range(max(len(line.cells) for line in sample)):
        seen = Counter(_kind(line.cells[index]) for line in sample if index < len(line.cells))
        kind: _Kind = "number" if seen["number"] >= seen["date"] else "date"
        if seen[kind] and seen[kind] >= seen["word"]:
            kinds[index] = kind
    return kinds


def _kind(cell: str) -> _Kind:
    text = cell.strip()
    if not text or text in MISSING:
        return ""
    if looks_like_date(text):
        return "date"
    return "number" if looks_like_number(text) else "word"
