"""Finds the tables in a sheet or a text file, and classifies each line: header, data or neither."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from nlsql.database.files.rows.blocks import blocks_of, usual_gap
from nlsql.database.files.rows.headers import Header, find_header
from nlsql.database.files.rows.kinds import ColumnKinds
from nlsql.database.files.rows.looks import Roles
from nlsql.database.files.rows.outline import Outline, find_outline
from nlsql.database.files.rows.summaries import judge_by_looks
from nlsql.database.files.rows.totals import TotalSearch
from nlsql.database.files.rows.verdicts import Summaries, Verdicts
from nlsql.database.files.values.cells import COLONS, NUMBER, WORD, Line
from nlsql.database.files.values.labels import is_note
from nlsql.database.sources.source import DataFile
from nlsql.errors import UsageError
from nlsql.language.words import unique

MAX_COLUMNS = 2000


@dataclass(frozen=True)
class Sheet:
    """What is known of some lines, besides their cells."""

    file: DataFile
    usual_mark: str | None = "."
    """The decimal mark to go by where no cell gives a clue."""
    part: str | None = None
    """The name of the sheet, or of the file in an archive."""
    computed: Collection[int] = ()
    """The rows whose formulas take their values from other rows."""

    def part_named(self, name: str) -> str:
        return f"{self.part}_{name}" if self.part else name


@dataclass
class Table:
    header: Header
    kinds: ColumnKinds
    names: list[str]
    outline: Outline
    body: Sequence[Line]
    """Its lines below the header, as the file has them, less those that are skipped."""
    skipped: list[Line]
    rows: Sequence[Line] = ()
    """The same with the outline applied. Totals are still among them."""
    summaries: Summaries = field(default_factory=Summaries)
    roles: Roles = field(init=False)

    @property
    def left_out(self) -> set[int]:
        return self.summaries.left_out

    @property
    def data(self) -> list[Line]:
        left_out = self.left_out
        return [line for line in self.rows if line.number not in left_out]

    @property
    def totals(self) -> list[Line]:
        left_out = self.left_out
        return [line for line in self.rows if line.number in left_out]

    @property
    def size(self) -> int:
        return sum(line.filled * line.count for line in self.body)


def find_tables(lines: Sequence[Line], sheet: Sheet) -> list[Table]:
    """Return the tables, with the main one first. Each line that is in none is skipped by one."""
    if not lines:
        return []
    if max(len(line.cells) for line in lines) > MAX_COLUMNS:
        raise UsageError(f"{sheet.file.label} has more than {MAX_COLUMNS:,} columns.")
    blocks = [(block, _frame(block, sheet)) for block in blocks_of(lines)]
    largest = max(table.size for _, table in blocks)
    candidates = [table for _, table in blocks if 4 * table.size >= largest]
    widest = max(table.kinds.usual for table in candidates)
    candidates = [t for t in candidates if t.kinds.values or 2 * t.kinds.usual > widest]
    main = next((t for t in candidates if t.header.main and not _is_details(t)), candidates[-1])
    is_above_main = True
    tables = [main]
    for block, table in blocks:
        if table is main:
            is_above_main = False
            continue
        is_preamble = is_above_main and not table.kinds.values and main.kinds.usual > 3
        is_details = _is_details(table) and (is_above_main or len(table.body) > 1)
        is_pairs = table.kinds.usual < 3 and (is_preamble or is_details)
        if table.header.main and table.body and not (is_pairs or _overflow(table)):
            tables.append(table)
        else:
            main.skipped += block
    main.skipped.sort(key=lambda line: line.number)
    for table in tables:
        _classify(table, sheet)
    return tables


def _is_details(table: Table) -> bool:
    """Whether it is a list such as "Account: 123", or a single row, above or below a table."""
    lines = [*table.header.lines, *table.body]
    is_mixed = table.kinds.usual < 3 and any(table.kinds.agreement(line)[1] for line in table.body)
    return len(table.body) < 2 or is_mixed or any(line.starts_with_a_key for line in lines)


def _frame(block: Sequence[Line], sheet: Sheet) -> Table:
    """Find the header, and what above, among and below the rows is no part of the table."""
    kinds = ColumnKinds(block)
    header = find_header(block, kinds, sheet.file.layout)
    above, below = block[: header.start], block[header.start :]
    end = max(_notes_start(below, kinds, usual_gap(block)), not header.main)
    body, skipped = below[:end], [line for line in above if line not in header.lines]
    if header.main and kinds.values:
        repeated = {tuple(line.cells) for line in above}
        patterns = {line.kinds for line in above}
        again = [line for line in body if line.kinds in patterns and tuple(line.cells) in repeated]
        if again:
            body, title = _without(body, again), _title(skipped, body, again)
            skipped = [*_without(skipped, title), *again]
            body = [*title, *body]
    width = max((len(line.cells) for line in header.lines or body), default=0)
    return Table(header, kinds, header.names(width), Outline(width), body, [*skipped, *below[end:]])


def _without(lines: Sequence[Line], others: Sequence[Line]) -> list[Line]:
    numbers = {line.number for line in others}
    return [line for line in lines if line.number not in numbers]


def _title(above: Sequence[Line], body: Sequence[Line], repeats: Sequence[Line]) -> list[Line]:
    """Return the first section's title, if each section has a title and then the header again."""
    has_titles = any(
        upper.filled == 1 and lower in repeats and upper not in repeats
        for upper, lower in pairwise(body)
    )
    return [line for line in above[-1:] if has_titles and line.filled == 1]


def _notes_start(lines: Sequence[Line], kinds: ColumnKinds, gap: int) -> int:
    """Find the first line that is surely a footnote, since a last row may just have few cells."""
    start = len(lines)
    while start and _may_be_note(lines[start - 1], kinds):
        start -= 1
    follows_gap = False
    for at in range(start, len(lines) if kinds.usual > 1 else 0):
        line = lines[at]
        follows_gap |= at > 0 and line.follows(lines[at - 1]) > gap
        is_prose = len(line.text.split()) > 2 or any(colon in line.text for colon in COLONS)
        is_prose |= follows_gap and line.filled == 1 and line is not lines[-1]
        same, other = kinds.agreement(line)
        if is_note(line.text) or (is_prose and (follows_gap or len(line.cells) == 1)):
            return at
        if other and (follows_gap or (line.filled == 1 and line.cell(0))):
            return at
        if other and not same and not line.cell(0) and 0 in (*kinds.values, *kinds.labels):
            return start
    return len(lines)


def _may_be_note(line: Line, kinds: ColumnKinds) -> bool:
    same, other = kinds.agreement(line)
    if is_note(line.cell(line.first)) and (not same or kinds.is_narrow(line)):
        return True
    # A footnote's own number may stand in a column of numbers.
    is_numbered = same == 1 and line.kinds[line.first] == NUMBER and len(line.text.split()) > 4
    return (kinds.is_narrow(line) and (not same or is_numbered)) or bool(other and not same)


def _classify(table: Table, sheet: Sheet) -> None:
    """Complete the rows' labels, and find the rows that summarise others."""
    file, kinds, width = sheet.file, table.kinds, len(table.names)
    if line := _overflow(table):
        raise too_many_cells(line.number, len(line.cells), width, file)
    gap = usual_gap(table.body)
    table.outline = find_outline(table.body, kinds, table.names, gap, file.layout)
    if remarks := list(_remarks(table)):
        table.body, table.skipped = _without(table.body, remarks), [*table.skipped, *remarks]
    table.rows = rows = list(table.outline.apply(table.body))
    names = [name or f"column_{index}" for index, name in enumerate(table.names, 1)]
    table.names = unique(names + ["section"] * bool(table.outline.headings), str.lower)
    marks = file.decimal, sheet.usual_mark
    table.roles = Roles(rows, kinds, table.names, table.outline.filled, marks)
    if file.layout == "plain" or len(rows) < 2 or not kinds.values:
        return
    verdicts = Verdicts(rows, table.roles, gap)
    if table.roles.amounts:
        section = width if table.outline.headings else None
        TotalSearch(verdicts, table.roles, section).run(sheet.computed)
    judge_by_looks(verdicts)
    found = verdicts.found
    table.summaries = (
        Summaries(found.left_out | found.possible) if file.layout == "report" else found
    )


def _overflow(table: Table) -> Line | None:
    """Return the first row with more cells than the header."""
    width = table.outline.width
    return next((line for line in table.body if any(line.cells[width:])), None)


def _remarks(table: Table) -> Iterator[Line]:
    """Yield the lone sentences among the rows that stand where a date or a number belongs."""
    placed = table.outline.headings | table.outline.labels | table.outline.continuations
    for line in table.body:
        if line.filled == 1 < table.kinds.usual and line.number not in placed:
            is_misplaced = line.first in table.kinds.values and line.kinds[line.first] == WORD
            if (is_misplaced and len(line.text.split()) > 2) or is_note(line.text):
                yield line


def too_many_cells(number: int, cells: int, width: int, file: DataFile) -> UsageError:
    return UsageError(
        f"Row {number:,} of {file.label} has {cells} cells, and its header has {width}. "
        "A cell that holds the separator needs quotes."
    )
