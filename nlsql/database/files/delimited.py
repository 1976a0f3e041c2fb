"""Splits CSV and TSV text into lines of cells, and detects the separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from nlsql.database.files.layout import TOP_ROWS, Line
from nlsql.database.files.numbers import looks_like_number
from nlsql.errors import UsageError

MAX_LINE_CHARACTERS = 2**24
# In a tie, the rarer character is less likely to be inside the cells.
_SEPARATORS = "\t;|,"


def read_lines(text: Iterable[str], separator: str, label: str) -> Iterator[Line]:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    # Strictly, so that a stray quote cannot swallow rows. Padding after a quote is no fault.
    padding = re.compile(rf'(?<!")("(?:"")*) +(?=[{separator}\n]|\Z)')
    tidied = (padding.sub(r"\1", line) if '" ' in line else line for line in text)
    reader = csv.reader(tidied, delimiter=separator, strict=True, skipinitialspace=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield Line(number, cells)
    except csv.Error as error:
        is_long = "field limit" in str(error)
        cause = f"a cell of over {MAX_LINE_CHARACTERS // 2**20} MB, or " if is_long else ""
        raise UsageError(
            f"Row {number + 1:,} of {label} has {cause}a quote that is not closed, or that is not "
            'doubled inside its cell ("").'
        ) from None


def find_separator(top: list[str]) -> str:
    """Return the separator that splits the most lines into the same number of cells."""
    scores = {}
    for separator in _SEPARATORS:
        lines: list[Line] = []
        with suppress(UsageError):
            lines += (
                line for line in islice(read_lines(top, separator, ""), TOP_ROWS) if line.filled
            )
        widths = Counter(len(line.cells) for line in lines if len(line.cells) > 1)
        scores[separator] = max(widths.values(), default=0)
    best = max(scores, key=scores.__getitem__)
    # A lone column has no separator, though it may hold numbers such as 1,5, or sentences.
    cells = [line.strip() for line in top if line.strip()]
    is_prose = "".join(top[1:2]).strip() and not any(
        re.search(r",(?! )|, \W?\d", cell) for cell in cells
    )
    is_lone = "," not in cells[0] and (is_prose or all(map(looks_like_number, cells[1:])))
    return "\t" if best == "," and is_lone else best


def usual_mark(separator: str) -> str | None:
    """Return the default decimal mark. None with semicolons, which suggest a decimal comma."""
    return None if separator == ";" else "."
