"""Splits CSV and TSV text into rows of cells, and detects the separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import Path

from nlsql.database.files.values.cells import Row
from nlsql.database.files.values.numbers import looks_like_number
from nlsql.database.files.values.sql_text import literal
from nlsql.errors import UsageError

MAX_LINE_CHARACTERS = 2**24
TABS = "\t+"
"""The separator of text that is lined up with as many tabs as it takes."""
AS_WRITTEN = r"new_line = '\n'"
"""The option with which DuckDB reads what `write_rows` wrote."""
# In a tie, the rarer character is less likely to be inside the cells.
_SEPARATORS = "\t;|,"
_SAMPLED_ROWS = 200
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'


def read_rows(text: Iterable[str], separator: str, label: str) -> Iterator[Row]:
    if separator == TABS:
        yield from (list(filter(None, row)) for row in read_rows(text, "\t", label))
        return
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    quoting = _Quoting(separator)
    # Strictly, so that a stray quote cannot swallow rows.
    lines = quoting.standard(text)
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            quoting.is_in_row = False
            quoting.width = len(cells) if len(cells) > 1 else quoting.width
            number += 1
            yield cells
    except csv.Error as error:
        is_long = "field limit" in str(error)
        cause = f"a cell of over {MAX_LINE_CHARACTERS // 2**20} MB, or " if is_long else ""
        raise UsageError(
            f"Row {number:,} of {label} has {cause}a quote that is not closed, or that is not "
            'doubled inside its cell ("").'
        ) from None


class _Quoting:
    """Rewrites the lines that are quoted in other ways than the standard's, and only those."""

    def __init__(self, separator: str) -> None:
        self.is_in_row = False
        self.width = 0
        """Of the last row with a separator."""
        self._separator, self._uses_backslashes = separator, False
        self._ends = re.escape(separator) + r"\n"
        self._blank = {"\t": " ", " ": "\t"}.get(separator, "[ \t]")
        cell = f' *{_QUOTED}|[^"{self._ends}]*+'
        self._is_standard = re.compile(rf"(?:(?:{cell})[{separator}])*+(?:{cell})\n?").fullmatch

    def standard(self, text: Iterable[str]) -> Iterator[str]:
        for line, following in pairwise(chain(text, [""])):
            if '"' in line and (self.is_in_row or not self._is_standard(line)):
                line = self._requoted(line, following)
            elif "\\" in line and '"' not in line and not self.is_in_row:
                line = self._unescaped(line)
            self.is_in_row = True
            yield line

    def _requoted(self, line: str, following: str) -> str:
        line = re.sub(rf'(?<!")("(?:"")*){self._blank}+(?=[{self._ends}]|\Z)', r"\1", line)
        doubled = re.sub(r'\\([\\"])', lambda found: found[1].replace('"', '""'), line)
        if self.is_in_row:
            return doubled if self._uses_backslashes else line
        if self._is_standard(line):
            return line
        # Before a quote: padding, or the = with which exporters keep a number's zeros.
        bare = re.sub(rf'(?<![^{self._ends}])(?:{self._blank}+|=)(?=")', "", line)
        if self._is_standard(bare):
            return bare
        if '\\"' in line and (
            self._is_standard(doubled) or re.search(rf'"[^"]*\\"[^"{self._ends}]', line)
        ):
            self._uses_backslashes = True
            return doubled
        cells = line.rstrip("\n").split(self._separator)
        next_is_whole = not following.strip() or following.count(self._separator) + 1 == len(cells)
        # Quotes in pairs can swallow nothing.
        is_text = self.width > 1 and all(cell.count('"') % 2 == 0 for cell in cells)
        # Most programs that write tabs or bars quote nothing, so a quote is then part of the text.
        is_unquoted = self._separator in "\t|" and len(cells) == self.width > 1 and next_is_whole
        if is_unquoted or (is_text and len(cells) in (1, self.width)):
            return self._joined(
                cell if re.fullmatch(_QUOTED, cell) else _quote(cell) for cell in cells
            )
        return line

    def _unescaped(self, line: str) -> str:
        """MySQL and Hive put a backslash before a separator that is part of the text."""
        cells = re.split(rf"(?<!\\)[{self._separator}]", line.rstrip("\n"))
        if len(cells) != self.width or len(cells) == line.count(self._separator) + 1:
            return line
        return self._joined(
            _quote(c.replace(f"\\{self._separator}", self._separator)) for c in cells
        )

    def _joined(self, cells: Iterable[str]) -> str:
        return self._separator.join(cells) + "\n"


def _quote(cell: str) -> str:
    return '"{}"'.format(cell.replace('"', '""'))


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    """Write a file that `read_csv` and `written_rows` read as it was given."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)


def written_rows(path: Path) -> Iterator[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        yield from csv.reader(file)


def text_columns(width: int) -> dict[str, str]:
    return {f"c{index}": "VARCHAR" for index in range(width)}


def read_csv(path: Path, types: Mapping[str, str], separator: str, *options: str) -> str:
    """Return SQL with which DuckDB reads a file, guessing nothing."""
    return (
        f"read_csv({literal(path)}, auto_detect = false, header = false, columns = {types}, "
        f"""delim = {literal(separator)}, quote = '"', escape = '"', """
        f"max_line_size = {MAX_LINE_CHARACTERS}, buffer_size = {2 * MAX_LINE_CHARACTERS}, "
        f"{', '.join(('hive_partitioning = false', *options))}, compression = 'none')"
    )


def find_separator(top: list[str]) -> str:
    """Return the separator that splits the most lines into the same number of cells."""
    text = "".join(top[: 5 * _SAMPLED_ROWS])
    if _is_aligned_by_spaces(top[:_SAMPLED_ROWS]):
        return " "
    present = [separator for separator in _SEPARATORS if separator in text] or ["\t"]
    best = max(present, key=lambda each: _score(top, each)) if present[1:] else present[0]
    # A lone column has no separator, though it may hold numbers such as 1,5, or sentences.
    cells = [line.strip() for line in top if line.strip()]
    if best == "\t" and _is_aligned_by_tabs(top[:_SAMPLED_ROWS]):
        return TABS
    if best != "," or "," in cells[0]:
        return best
    is_prose = "".join(top[1:2]).strip() and not any(
        re.search(r",(?! )|, \W?\d", cell) for cell in cells
    )
    return "\t" if is_prose or all(map(looks_like_number, cells[1:])) else best


def _is_aligned_by_tabs(top: list[str]) -> bool:
    """Whether the lines have as many cells as each other only once the empty ones are gone."""
    rows = [line.strip().split("\t") for line in top if "\t" in line.strip()]
    filled = {sum(map(bool, row)) for row in rows}
    return (
        len(filled) == 1 < len({line.count("\t") for line in top if "\t" in line.strip()})
        and len(set(map(len, rows))) > 1
    )


def _is_aligned_by_spaces(top: list[str]) -> bool:
    """Whether the lines have several numbers among their words, and no separator."""
    lines = [line for line in top if line.strip() and not line.startswith("#")]
    if len(lines) < 2 or any(separator in lines[-1] + lines[1] for separator in _SEPARATORS):
        return False
    header, *rows = map(str.split, lines)
    is_regular = all(len(row) <= len(header) for row in rows) and len(header) > 2
    return is_regular and all(sum(map(looks_like_number, row)) > 1 for row in rows)


def _score(top: list[str], separator: str) -> tuple[int, int]:
    rows: list[Row] = []
    with suppress(UsageError):
        rows += islice(read_rows(top, separator, ""), _SAMPLED_ROWS)
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    # Tabs that only pad the cells are not in the header.
    return max(widths.values(), default=0), widths.total()


def usual_mark(separator: str) -> str | None:
    """Return the default decimal mark. None with semicolons, which suggest a decimal comma."""
    return None if separator == ";" else "."
