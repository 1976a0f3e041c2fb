"""Finds a table's header, which may be several rows high, and names its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from nlsql.database.files.rows.kinds import ColumnKinds
from nlsql.database.files.values.cells import MARKER, NUMBER, WORD, Line, fitted
from nlsql.database.files.values.labels import names_a_column
from nlsql.database.files.values.study import NINES

_TOP_LINES = 200
is_year = re.compile(r"(?:1[89]|20)\d\d").fullmatch
_BRACKETED = re.compile(r"[(\[].{0,20}[)\]]")
_UNITS_LABEL = re.compile(r"(?i)\W*(?:units?|einheit|unité|unidad|单位|単位)?\W*")
_MAX_UNIT_CHARACTERS = 24
_NEVER_A_NAME = re.compile(r"\S+@\S+\.\w+|https?://\S+|[0-9a-f]{8}-[0-9a-f-]{27}")


@dataclass(frozen=True)
class Header:
    start: int
    """How many of the block's lines come before the rows."""
    main: Line | None = None
    lines: Sequence[Line] = ()
    """All its rows. They tell apart the columns to which the main one gives one name."""
    metadata: Sequence[Line] = ()
    """Rows such as Unit and Frequency, which describe each column."""
    may_be_data: bool = False

    def names(self, width: int) -> list[str]:
        """The column names, with "" where the file gives none."""
        if self.main is None:
            return [""] * width
        own = _labels(self.main, width)
        if all(own) and len(set(own)) == width:
            return own
        rows: list[list[str]] = []
        starts = [False] * width
        for line in self.lines:
            labels = _labels(line, width)
            is_new = list(map(bool, labels))
            if line is not self.lines[-1]:
                # A label stands for the columns to its right too, as far as the one above it does.
                for index in range(1, width):
                    labels[index] = labels[index] or ("" if starts[index] else labels[index - 1])
            starts = [was or new for was, new in zip(starts, is_new, strict=True)]
            rows.append(labels)
        counts = Counter(own)
        names = [
            name if name and counts[name] == 1 else " ".join(dict.fromkeys(filter(None, parts)))
            for name, *parts in zip(own, *rows, strict=True)
        ]
        return self._told_apart(names)

    def has_label(self, index: int) -> bool:
        return any(line.cell(index) for line in self.lines)

    def unit(self, index: int) -> str:
        """What a row of units, under the names, says of a column."""
        below = [line for line in self.lines if self.main and line.number > self.main.number]
        units = [line for line in (*below, *self.metadata) if _UNITS_LABEL.fullmatch(line.cell(0))]
        unit = units[-1].cell(index).strip("()[]") if units else ""
        return unit if len(unit) <= _MAX_UNIT_CHARACTERS else ""

    def _told_apart(self, names: list[str]) -> list[str]:
        for line in self.metadata:
            versions = Counter(name for name, _ in set(zip(names, line.cells, strict=False)))
            names = [
                f"{name} {line.cell(index)}" if name and versions[name] > 1 else name
                for index, name in enumerate(names)
            ]
        return names


def _labels(line: Line, width: int) -> list[str]:
    return [" ".join(cell.replace("\ufeff", "").split()) for cell in fitted(line.cells, width)]


def find_header(block: Sequence[Line], kinds: ColumnKinds, layout: str | None) -> Header:
    top = block[:_TOP_LINES]
    header = _above_values(top, kinds) if kinds.values else _above_words(top, kinds)
    if layout == "no-header" and header.main:
        return Header(top.index(header.main))
    if layout == "plain" and not header.main:
        return Header(header.start + 1, top[header.start], [top[header.start]])
    return header


def has_numbers_for_names(line: Line, below: Sequence[Line], *, is_first: bool = False) -> bool:
    """Whether its numbers are years over columns of other numbers, or 1, 2, 3 in a first row."""
    places = [index for index, kind in enumerate(line.kinds) if kind == NUMBER]
    # A year may have a footnote's mark.
    cells = [re.sub(r"(?<=\d{4}) ?[(\[*].*", "", line.cells[index]) for index in places]
    if not (cells and all(cell.isdecimal() and len(cell) < 5 for cell in cells)):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    if not all(map(is_year, cells)):
        return is_first and len(cells) > 2 and steps == {1} and int(cells[0]) < 2
    if is_first and len(cells) > 2 and steps == {1}:
        return True
    others = [cell for other in below for index in places if (cell := other.cell(index))]
    return 2 * sum(bool(is_year(cell)) for cell in others) <= len(others) and (
        not steps or min(steps) >= 0 or max(steps) <= 0 or len(set(cells)) < len(cells)
    )


def _above_words(top: Sequence[Line], kinds: ColumnKinds) -> Header:
    """With nothing but words, it is the first row that is nearly full, unless that is a row too."""
    usual = kinds.usual
    enough = min(usual, max(2, usual - 1 - usual // 4))
    at = next(at for at, line in enumerate(top) if line.filled >= enough)
    first, rest = top[at], [line for line in top[at + 1 :] if line.cells != top[at].cells]
    columns = [[cell for line in rest if (cell := line.cell(i))] for i in range(len(first.cells))]
    pairs = list(zip(first.cells, columns, strict=True))
    # One may be a value that is its column's name, too.
    recurs = len(pairs) > 1 and 2 * sum(cell in below for cell, below in pairs) >= len(pairs)
    if recurs or any(_NEVER_A_NAME.fullmatch(c) or _is_usual_code(c, below) for c, below in pairs):
        return Header(at)
    is_alike = any(map(str.istitle, first.cells)) and all(
        _style(cell) in map(_style, below) for cell, below in pairs
    )
    # A value would be one of its column's few, and a name may be a word of its values.
    is_a_name = any(
        2 * len(set(below)) <= len(below) or cell in " ".join(below) for cell, below in pairs
    )
    is_named = is_a_name or 2 * sum(map(names_a_column, first.cells)) >= len(pairs)
    is_unnamed = is_alike and len(pairs) > 1 and not is_named
    return Header(at + 1, first, [first], may_be_data=is_unnamed)


def _style(cell: str) -> tuple[bool, ...]:
    return cell.istitle(), cell.isupper(), cell.islower(), cell.replace(" ", "").isalpha()


def _is_usual_code(cell: str, below: Sequence[str]) -> bool:
    own, *others = (re.sub("[A-Z]", "A", text.translate(NINES)) for text in (cell, *below))
    return own.count("9") > 1 and 2 * others.count(own) > len(others)


def _above_values(top: Sequence[Line], kinds: ColumnKinds) -> Header:
    start, labelling = _first_record(top, kinds)
    if not labelling:
        while start and _may_be_a_row(top[start - 1], top[start]):
            start -= 1
        return Header(start)
    while start > labelling[0] + 1 and _is_odd_record(top, start - 1, labelling[0], kinds):
        start -= 1
    last = max(at for at in labelling if at < start)
    first = last
    while first and _heads_too(top[first - 1], top[first], kinds):
        first -= 1
    lines = list(top[first:start])
    # Each of these says something of every column, and has its own name at the left.
    described = [line for line in lines if line.cell(0) and not kinds.is_narrow(line)]
    has_corner = bool(lines[0].cell(0))
    is_series = 0 in kinds.values or len(described) > 2
    if is_series and len(described) > 1 and (kinds.usual > 2 or not has_corner):
        metadata = described[has_corner:]
        lines = [line for line in lines if line not in metadata]
        return Header(start, max(lines, key=lambda line: line.filled), lines, metadata)
    ranked = lines if kinds.usual > 2 else lines[::-1]
    return Header(start, max(ranked, key=_merit), lines)


def _may_be_a_row(line: Line, below: Line) -> bool:
    """Whether it is a first row whose values are missing, and not a title."""
    is_as_wide = len(line.cells) == len(below.cells) and not below.follows(line)
    return is_as_wide and (line.filled > 1 or len(line.text.split()) < 3)


def _merit(line: Line) -> tuple[bool, int]:
    return not any(map(_BRACKETED.fullmatch, line.cells)) or line.filled > 2, line.filled


def _first_record(top: Sequence[Line], kinds: ColumnKinds) -> tuple[int, list[int]]:
    """Return where the values start, and the lines above that have labels in their place."""
    start: int | None = None
    labelling: list[int] = []
    widest = 0
    for at, line in enumerate(top):
        is_headed = bool(labelling) and not kinds.is_narrow(top[labelling[-1]])
        if start is None:
            if _has_labels(top, at, kinds, top[labelling[0]] if is_headed else None):
                labelling.append(at)
            elif kinds.agreement(line)[0] and not (
                _describes_columns(top, at, labelling, kinds)
                or (not is_headed and _is_numbered_title(top[at : at + 12], kinds))
            ):
                start = at
        elif line.filled >= widest + is_headed and _is_the_real_header(top[start:at], line, kinds):
            start, labelling = None, [at]
        widest = max(widest, line.filled)
    if start is None:
        return (labelling[0] + 1, labelling[:1]) if labelling else (0, [])
    return start, labelling


def _has_labels(top: Sequence[Line], at: int, kinds: ColumnKinds, header: Line | None) -> bool:
    """Whether a line has labels where the rows have values. `header` is one that was seen above."""
    line = top[at]
    same, other = kinds.agreement(line)
    is_first = header is None and not kinds.is_narrow(line)
    if not same:
        is_title = line.filled == 1 < kinds.usual and line.cell(0) and header is None
        # A column may be called x or NA, and pandas gives its index no name.
        names_all = header is None and line.filled + (not line.cell(0)) >= kinds.usual
        return bool(other and not is_title) or names_all
    # Under a row that names every column, years are values.
    if header and line.cell(0) and header.filled >= line.filled:
        return False
    below = top[at + 1 : at + 9]
    return (is_first and other > same) or has_numbers_for_names(line, below, is_first=not header)


def _is_numbered_title(lines: Sequence[Line], kinds: ColumnKinds) -> bool:
    is_short = kinds.is_narrow(lines[0]) and lines[0].filled < 3
    return is_short and any(not (line.has_values or kinds.is_narrow(line)) for line in lines)


def _is_the_real_header(above: Sequence[Line], line: Line, kinds: ColumnKinds) -> bool:
    """Export details may look like data."""
    are_details = all(other.filled < line.filled or other.starts_with_a_key for other in above)
    names_all = kinds.agreement(line) == (0, len(kinds.values)) and len(above) < 30
    return names_all and (are_details or (len(kinds.values) > 1 and len(above) < 4))


def _describes_columns(top: Sequence[Line], at: int, above: list[int], kinds: ColumnKinds) -> bool:
    """Whether it is the likes of "No. Obs, 12, 12", over a column of dates or years."""
    if not (above and 0 in kinds.values and top[at].kinds[0] == WORD):
        return False
    has_begun = sum(bool(top[index].cell(0)) for index in above) > bool(top[above[0]].cell(0))
    following = (line for line in top[at + 1 : at + 12] if line.kinds[0] == WORD)
    return has_begun or any(kinds.agreement(line)[1] > 1 for line in following)


def _is_odd_record(top: Sequence[Line], at: int, first_label: int, kinds: ColumnKinds) -> bool:
    """Whether a line without values, just above the first that has some, is a row like it."""
    line, above, below = top[at], top[max(0, first_label - 2) : at], top[at + 1 :]
    same, other = kinds.agreement(line)
    # A merged cell spans both rows of a header.
    if same or (line.cell(0) and line.cell(0) == top[first_label].cell(0)):
        return False
    if line.filled == 1 and line.cell(0):
        if any(later.filled == 1 and later.cell(0) for later in below) or kinds.usual < 2:
            return True
        # Under a blank corner, it names the first column, as pandas does its index.
        is_a_name = at > first_label + 1 or names_a_column(line.cell(0))
        is_complete = all(later.filled >= kinds.usual for later in below)
        return not other and (any(up.cell(0) for up in above) or not (is_a_name or is_complete))
    words = {at: cell for at, cell in enumerate(line.cells) if line.kinds[at] == WORD}
    is_named = all(any(up.cell(index) for up in above) for index in words)
    if not other:
        return is_named or MARKER in line.kinds
    labels = [cell for index, cell in enumerate(line.cells) if cell and index not in kinds.values]
    if not labels or any(_BRACKETED.fullmatch(c) or _UNITS_LABEL.fullmatch(c) for c in labels):
        return False
    # Under a header that needs no second row, words such as "absent" stand in place of values.
    is_headed = any(len(set(up.cells) - {""}) >= kinds.usual for up in above)
    odd = {cell for index, cell in words.items() if index in kinds.values}
    is_repeat = above[-1] is top[first_label] and any(
        (upper.cells, lower.cells) == (above[-1].cells, line.cells)
        for upper, lower in pairwise(below)
    )
    is_apart = line.follows(above[-1]) > (below[0].follows(line) if below else 0)
    return is_named and is_headed and len(odd) < 4 and not (is_repeat or is_apart)


def _heads_too(upper: Line, lower: Line, kinds: ColumnKinds) -> bool:
    """Whether a line is part of the header that starts below it, and not a title or a detail."""
    if upper.starts_with_a_key or (upper.filled == 1 and upper.first not in kinds.values):
        return False
    if upper.filled == 1 and (upper.first == 0 or len(set(lower.cells)) == len(lower.cells)):
        return upper.first > 0 and not lower.follows(upper)
    if not lower.follows(upper):
        return True
    # Past a gap, only what the lower line cannot do without.
    labels = list(filter(None, lower.cells))
    is_wanting = len(set(labels)) < len(labels) or kinds.is_narrow(lower) or not lower.cell(0)
    is_series = 0 in kinds.values and upper.filled == lower.filled > 2 and not upper.has_values
    is_label_row = not upper.cell(0) or not kinds.is_narrow(upper)
    return lower.follows(upper) < 3 and is_label_row and (is_wanting or is_series)
