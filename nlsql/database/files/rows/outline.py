"""Labels that are written once for several rows: above blank cells, or in a row of their own."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, pairwise

from nlsql.database.files.rows.headers import is_year
from nlsql.database.files.rows.kinds import ColumnKinds
from nlsql.database.files.values.cells import COLONS, DATE, NUMBER, WORD, Line, fitted
from nlsql.database.files.values.labels import mentions_total

_MAX_LEVELS = 4
_OPTIONAL = re.compile(r"(?i)note|comment|remark|memo|coupon|discount|promo|holiday|flag")


@dataclass
class Outline:
    width: int
    filled: list[int] = field(default_factory=list)
    """The columns in which a label holds for the blank cells below it."""
    doubtful: list[int] = field(default_factory=list)
    """The columns in which it may, and which are left as they are."""
    labels: set[int] = field(default_factory=set)
    """The numbers of the lines that hold only such a label."""
    headings: set[int] = field(default_factory=set)
    """Of the lines that name the section below them, which becomes a last column."""
    has_alike_sections: bool = False
    """Whether the sections have the same rows, and so may be versions of one table."""
    continuations: set[int] = field(default_factory=set)
    """Of the lines that only go on with a text of the row above."""

    @property
    def changes_rows(self) -> bool:
        return bool(self.filled or self.headings or self.continuations)

    def apply(self, lines: Iterable[Line]) -> Iterator[Line]:
        """Yield the rows, each with all the labels that hold for it."""
        if not self.changes_rows:
            yield from lines
            return
        above, section, follows_heading = dict.fromkeys(self.filled, ""), "", False
        held: Line | None = None
        for line in lines:
            cells = list(fitted(line.cells, self.width))
            if line.number in self.headings:
                section = f"{section}: {line.text}" if follows_heading else line.text
            elif held and line.number in self.continuations:
                joined = [
                    f"{a} {b}".strip() for a, b in zip(held.cells, [*cells, ""], strict=False)
                ]
                held = Line(held.number, joined)
            else:
                self._fill(cells, above)
                if line.number not in self.labels:
                    yield from [held] if held else []
                    held = Line(line.number, cells + [section] * bool(self.headings), line.count)
            follows_heading = line.number in self.headings
        yield from [held] if held else []

    def _fill(self, cells: list[str], above: dict[int, str]) -> None:
        if not self.filled:
            return
        # A row with no label further in is no member of the group, but may be its total.
        is_member = any(cells[self.filled[0] : self.filled[-1] + 2])
        is_new = False
        for index in self.filled:
            if cells[index] or is_new:
                above[index], is_new = cells[index], True
            elif is_member:
                cells[index] = above[index]


def find_outline(
    body: Sequence[Line], kinds: ColumnKinds, names: Sequence[str], gap: int, layout: str | None
) -> Outline:
    outline = Outline(width := len(names))
    if layout == "plain" or not kinds.values or len(body) < 3:
        return outline
    left = min(line.first for line in body)
    for index in range(left, min(left + _MAX_LEVELS, width - 2)):
        groups = _groups(body, index, outline.filled)
        if _OPTIONAL.search(names[index]) or not _may_be_outline(groups, index, kinds):
            break
        subtotals = sum(mentions_total(line.cell(index)) for line in body)
        if layout != "report" and subtotals < len(groups) and not _is_outline(groups, index, gap):
            outline.doubtful.append(index)
            break
        outline.filled.append(index)
    lone = [line for line in body if line.filled == 1 < kinds.usual]
    outline.labels = {line.number for line in lone if line.first in outline.filled}
    lone = [line for line in lone if line.number not in outline.labels]
    if _are_continuations(lone, body, kinds):
        outline.continuations = {line.number for line in lone}
    elif _are_headings(lone, body, kinds, gap):
        outline.headings = {line.number for line in lone}
        sections = (rows for is_lone, rows in groupby(body, lambda x: x.filled == 1) if not is_lone)
        outline.has_alike_sections = _repeat([[line.cell(left) for line in s] for s in sections])
    return outline


def _groups(body: Sequence[Line], index: int, outer: Sequence[int]) -> list[list[Line]]:
    """Part the lines before each label, and leave out summaries, which have their own."""
    groups: list[list[Line]] = []
    for line in body:
        label = line.cell(index)
        if (label and mentions_total(label)) or not any(line.cells[index : index + 2]):
            continue
        if label or not groups or any(map(line.cell, outer)):
            groups.append([])
        groups[-1].append(line)
    return [group for group in groups if len(group) > 1 or group[0].cell(index + 1)]


def _may_be_outline(groups: Sequence[Sequence[Line]], index: int, kinds: ColumnKinds) -> bool:
    """Whether its blanks are placed as in an outline, where a label is never written twice."""
    if len(groups) < 2 or 2 * sum(len(group) > 1 for group in groups) <= len(groups) - 1:
        return False
    labels = [group[0].cell(index) for group in groups]
    # Under an outer label, the same inner ones come again.
    is_once = all(a != b for a, b in pairwise(labels)) if index else len(set(labels)) == len(labels)
    rows = sum(map(len, groups))
    is_inner_label = kinds.values.get(index + 1) != NUMBER or index + 2 in kinds.values
    if kinds.values.get(index) == NUMBER and not all(map(is_year, labels)):
        return False
    return all(labels) and is_once and is_inner_label and 5 * len(groups) <= 3 * rows


def _is_outline(groups: Sequence[Sequence[Line]], index: int, gap: int) -> bool:
    """Whether something besides the blanks says that they belong to the label above."""
    inner = [
        [cell for line in group if line.count == 1 and (cell := line.cell(index + 1))]
        for group in groups
    ]
    is_apart = all(below[0].follows(above[-1]) > gap for above, below in pairwise(groups))
    return (
        is_apart
        or all(not group[0].cell(index + 1) for group in groups)
        or all(any(map(mentions_total, labels)) for labels in inner if len(labels) > 1)
        or _repeat(inner)
    )


def _repeat(groups: Sequence[Sequence[str]]) -> bool:
    """Whether the groups have much the same members, as years have months, and each only once."""
    counts = Counter(label for labels in groups for label in labels)
    again = sum(count for count in counts.values() if count > 1)
    is_each_once = all(len(set(labels)) == len(labels) for labels in groups)
    return is_each_once and again >= 4 and 3 * again >= 2 * counts.total()


def _are_continuations(lone: Sequence[Line], body: Sequence[Line], kinds: ColumnKinds) -> bool:
    """Some banks put a payment's details on a second line."""
    return (
        len(lone) >= max(3, len(body) / 5)
        and kinds.values.get(0) == DATE
        and lone[0] is not body[0]
        and {line.first for line in lone} <= set(kinds.labels)
        and all(line.cell(0) for line in body if line.filled > 1)
    )


def _are_headings(lone: Sequence[Line], body: Sequence[Line], kinds: ColumnKinds, gap: int) -> bool:
    """Whether the lone cells name sections, and are not rows whose values are missing."""
    if not lone or body[-1].filled == 1:
        return False
    runs = [list(lines) for _, lines in groupby(body, lambda line: line.filled == 1)]
    sections = [run for run in runs if run[0].filled > 1]
    if len(sections) < 2 or len(lone) >= len(body) - len(lone):
        return False
    left = min(line.first for section in sections for line in section)
    breaks = [(above[-1], below[0]) for above, below in pairwise(runs) if below[0].filled == 1]
    labels = [[line.cell(left) for line in section] for section in sections]
    is_marked = any(
        all(has_mark(line.text) for line in lone) and not any(map(has_mark, chain(*labels)))
        for has_mark in (str.isupper, lambda text: text.endswith((*COLONS, "...", "…")))
    )
    # The code 03 heads 031 and 03101.
    are_prefixes = all(
        lower.cell(left).startswith(upper.text) and lower.cell(left) != upper.text
        for upper, lower in pairwise(body)
        if upper.filled == 1
    )
    are_alike = min(map(len, sections)) > 1 and _repeat(labels)
    if not {line.text for line in lone}.isdisjoint(chain(*labels)):
        return False
    return (are_prefixes or are_alike) or (
        body[0].filled == 1
        and (
            all(line.kinds[line.first] == WORD and line.first in kinds.values for line in lone)
            or all(b.follows(a) > gap or mentions_total(a.cell(a.first)) for a, b in breaks)
            or is_marked
        )
    )
