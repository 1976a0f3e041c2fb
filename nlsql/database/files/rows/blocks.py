"""Cuts a sheet into blocks of lines that each hold at most one table."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile, zip_longest

from nlsql.database.files.rows.headers import has_numbers_for_names
from nlsql.database.files.values.cells import BLANK, DATE, NUMBER, PERIOD, VALUES, WORD, Line
from nlsql.database.files.values.labels import names_a_column

_HEADER_LINES = 12
_MAX_NAME_WORDS = 6
_IN_PLACE_OF_A_VALUE = re.compile(r"(?i)unknown|tb[acd]|pending|none|nil|missing|not? .*|[<>≥≤~].*")


def blocks_of(lines: Sequence[Line]) -> Iterator[Sequence[Line]]:
    for strip in _side_by_side(lines):
        cuts = [0, *_table_starts(strip), len(strip)]
        yield from (strip[start:end] for start, end in pairwise(cuts))


def usual_gap(lines: Sequence[Line]) -> int:
    """1 if the file has a blank row after each row, and else 0."""
    gaps = sum(bool(lower.follows(upper)) for upper, lower in pairwise(lines))
    return int(gaps > max(2, 0.8 * len(lines) - 1))


def _side_by_side(lines: Sequence[Line]) -> list[Sequence[Line]]:
    """Part the columns at an empty one, if what is to its right is a table of its own."""
    if any(line.count > 1 for line in lines):
        return [lines]
    patterns = {line.kinds for line in lines if line.filled > 1}
    is_used = [set(kinds) != {BLANK} for kinds in zip_longest(*patterns, fillvalue=BLANK)]
    for edge in range(2, len(is_used) - 2):
        if is_used[edge] or not is_used[edge + 1]:
            continue
        left, right = (
            [Line(line.number, cells) for line in lines if any(cells := line.cells[part])]
            for part in (slice(edge), slice(edge + 1, None))
        )
        if _stands_alone(left) and _stands_alone(right) and _differ(left, right):
            return [left, *_side_by_side(right)]
    return [lines]


def _stands_alone(lines: Sequence[Line]) -> bool:
    """Whether they are a header over rows that follow each other, each with a label and a value."""
    wide = [line for line in lines if line.filled > 1]
    if len(wide) < 3 or wide[0].has_values:
        return False
    rows = [
        line for line in wide if line.kinds[line.first] in (WORD, DATE, PERIOD) and line.has_values
    ]
    is_dense = wide[-1].number - wide[0].number <= len(wide)
    return is_dense and 4 * len(rows) >= 3 * (len(wide) - 1)


def _differ(left: Sequence[Line], right: Sequence[Line]) -> bool:
    """Rows that run across both are one table with a gap in it, unless its header starts again."""
    numbers = [[line.number for line in side if line.filled > 1] for side in (left, right)]
    names = [next(line for line in side if line.filled > 1) for side in (left, right)]
    return numbers[0] != numbers[1] or names[0].cells[names[0].first] == names[1].cells[0]


def _table_starts(lines: Sequence[Line]) -> Iterator[int]:
    """Yield where a header follows rows. Its titles go with it, and the rows' notes stay."""
    gap = usual_gap(lines)
    start, last_row, seen = 0, -1, set[tuple[str, ...]]()
    for at, line in enumerate(lines):
        if line.filled < 2:
            continue
        is_set_off = at == start or last_row < at - 1 or line.follows(lines[at - 1]) > gap
        if line.has_values and not (is_set_off and _has_values_for_names(lines[at : at + 9])):
            last_row = at
            continue
        if last_row < start and _ends_a_list(lines, start, at, gap):
            last_row = at - 1
        if last_row < start:
            seen.add(tuple(line.cells))
        elif tuple(line.cells) not in seen and (cut := _cut_above(lines, at, last_row, gap)):
            start, seen = cut, {tuple(line.cells)}
            yield cut


def _has_values_for_names(lines: Sequence[Line]) -> bool:
    """Whether the first has years, or dates, over columns of other numbers."""
    line, *below = lines
    pairs = zip(line.kinds, below[0].kinds if below else "", strict=False)
    kinds = {(own, kind) for own, kind in pairs if own in VALUES}
    is_dated = bool(kinds) and kinds <= {(DATE, NUMBER), (PERIOD, NUMBER)}
    return is_dated or has_numbers_for_names(line, below)


def _ends_a_list(lines: Sequence[Line], start: int, at: int, gap: int) -> bool:
    """Whether a table of words alone ends here, above one with values."""
    if at - start < 3 or lines[at].follows(lines[at - 1]) <= gap:
        return False
    widths = {line.filled for line in lines[at - 3 : at]}
    following = lines[at + 1 : at + _HEADER_LINES]
    if not (following and following[0].has_values) or len(widths) > 1 or widths == {1}:
        return False
    # Over a column of dates, rows of words describe the columns.
    return widths != {lines[at].filled} or all(line.kinds[0] == WORD for line in following)


def _cut_above(lines: Sequence[Line], at: int, last_row: int, gap: int) -> int | None:
    line, row = lines[at], lines[last_row]
    between = range(last_row + 1, at + 1)
    gaps = [index for index in between if lines[index].follows(lines[index - 1]) > gap]
    following = lines[at + 1 : at + _HEADER_LINES]
    below = next((other for other in following if other.has_values and other.filled > 1), None)
    pairs = enumerate(zip(line.kinds, (below or row).kinds, strict=False))
    places = [
        index
        for index, (own, kind) in pairs
        if kind in VALUES and own in (WORD, NUMBER, DATE, PERIOD)
    ]
    if not places or _is_a_row(line, places, lines[max(0, last_row - 200) : last_row + 1]):
        return None
    if below is None:
        return gaps[0] if gaps and _is_a_list(line, following) else None
    if gaps:
        return gaps[0]
    # With no gap, it takes a title, another width or usual names to tell a header from an odd row.
    titles = [index for index in between if lines[index].filled == 1]
    is_whole = line.filled == below.filled and not re.search(r"\d\D", line.text)
    is_other = line.filled != row.filled if not titles else not lines[titles[0]].has_values
    is_named = names_a_column(line.cells[places[0]]) and sum(map(names_a_column, line.cells)) > 1
    is_new = is_named or (is_other and len(places) > 1)
    return [*titles, at][0] if is_whole and is_new else None


def _is_a_row(line: Line, places: Sequence[int], recent: Sequence[Line]) -> bool:
    """Whether its words only stand in place of values, as such words do in other rows."""
    words = [line.cells[index] for index in places]
    return bool(line.cell(0)) and (
        (len(words) > 1 and len(set(words)) == 1)
        or all(map(_IN_PLACE_OF_A_VALUE.fullmatch, words))
        or any(other.has_values and other.cell(places[0]) == words[0] for other in recent)
    )


def _is_a_list(header: Line, following: Sequence[Line]) -> bool:
    """Whether words alone are a table, and not footnotes with their marks."""
    alike = list(takewhile(lambda line: line.kinds == header.kinds, following))
    is_short = all(len(c) > 1 and len(c.split()) <= _MAX_NAME_WORDS for c in header.cells if c)
    return is_short and len(alike) > 1
