"""A line of a sheet or a text file: its tidy cells, and the kind of each."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from nlsql.database.files.values.dates import looks_like_date
from nlsql.database.files.values.durations import looks_like_duration
from nlsql.database.files.values.numbers import looks_like_number
from nlsql.database.files.values.sql_text import literal, replaced
from nlsql.database.files.values.study import NINES

NO_VALUE = frozenset("NA N/A n/a #N/A NULL null NaN nan None \\N".split())
"""What programs write for a missing value."""
_PHRASES = [
    *(f"not {word}" for word in "applicable available given held known recorded reported".split()),
    *("no data", "missing", "suppressed", "unknown", "nd"),
]
MISSING = NO_VALUE.union(
    *(map(spelt, _PHRASES) for spelt in (str.lower, str.capitalize, str.title, str.upper)),
    "- – — -- --- ---- . .. ... .... … : / ? * ** *** **** ***** • ● · × x X na n.a n.a.".split(),
    "N.A. n.d. n.p. np k.A. (NA) (D) (N) (S) (X) (Z) [c] [d] [s] [u] [w] [x] [z] [low]".split(),
    (f": {flag}" for flag in "bcdeunz"),
)
"""Those, and the marks of statistics offices."""

BLANK, MARKER, NUMBER, DATE, PERIOD, DURATION, WORD = " -ndptw"
VALUES = NUMBER + DATE + PERIOD + DURATION
"""The kinds that tell a row of data from a header."""

COLONS = (":", "：")

_BLANKS = " \t\r\n\u00a0\u2007\u202f\u3000\ufeff\u200b"
COLOUR = r"\x1b\[[0-9;]*m"
# Exporters write ="007" so that a spreadsheet keeps the zeros.
_AS_FORMULA = r'^="([^"]*)"$'
_UNTIDY = re.compile(r'[^\t\x20-\x7e]|="')
_PERIOD = re.compile(r"\d{4}(?:-\d\d|[- ]?[QM]\d\d?)|Q\d[- ]\d{4}")
_RULE = re.compile(r"[-=+*_ ]{6,}")
_RULE_STARTS = {"--", "+-", "==", "**", "__"}

Row = Sequence[str]
"""Cells as the file has them."""


class Line:
    """A row that is not blank. In a long table, one line may hold the sums of many rows."""

    __slots__ = ("cells", "count", "filled", "kinds", "number")

    def __init__(self, number: int, cells: Row, count: int = 1) -> None:
        self.number, self.cells, self.count = number, cells, count
        self.kinds = "".join(map(kind_of, "\0".join(cells).translate(NINES).split("\0")))
        self.filled = len(self.kinds) - self.kinds.count(BLANK)

    @property
    def has_values(self) -> bool:
        return any(kind in self.kinds for kind in VALUES)

    @property
    def first(self) -> int:
        """The position of its first cell that is not blank."""
        return len(self.kinds) - len(self.kinds.lstrip(BLANK))

    @property
    def starts_with_a_key(self) -> bool:
        """Whether its first cell is the likes of "Account:"."""
        return self.cell(0).endswith(COLONS)

    @property
    def text(self) -> str:
        return " ".join(" ".join(self.cells).split())

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""

    def follows(self, earlier: "Line") -> int:
        """Count the blank rows between the two."""
        return self.number - earlier.number - earlier.count


def lines_of(rows: Iterable[Row], start: int = 1) -> Iterator[Line]:
    """Number the rows, and leave out blank ones and drawn lines, such as SQL clients print."""
    for number, row in enumerate(rows, start):
        joined = "".join(row)
        if joined[:2] in _RULE_STARTS and _RULE.fullmatch(joined):
            continue
        cells = list(map(_tidy if _UNTIDY.search(joined) else str.strip, row))
        if any(cells):
            yield Line(number, cells)


def fitted(cells: Row, width: int) -> Row:
    return cells if len(cells) == width else [*cells, *[""] * width][:width]


def _tidy(cell: str) -> str:
    if "\x1b" in cell or '="' in cell:
        cell = re.sub(_AS_FORMULA, r"\1", re.sub(COLOUR, "", cell).strip(_BLANKS))
    cell = cell.replace("\0", "").strip(_BLANKS).replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", cell)


def tidied(cell: str) -> str:
    """Return SQL that does the same to a cell that DuckDB reads, and makes a blank one NULL."""
    trimmed = f"trim({replaced(cell, COLOUR, '')}, {literal(_BLANKS)} || chr(0))"
    bare = replaced(replaced(trimmed, _AS_FORMULA, r"\1"), r"\r\n?", "\n")
    # Nearly every cell is clean, and these tests cost far less than cleaning it.
    is_suspect = (
        f"{cell} < '!' OR suffix({cell}, ' ') OR suffix({cell}, chr(9)) OR suffix({cell}, chr(10)) "
        f"OR contains({cell}, chr(13)) OR strlen({cell}) <> length({cell}) "
        f"OR prefix({cell}, '=') OR contains({cell}, chr(27))"
    )
    return f"CASE WHEN {is_suspect} THEN nullif(nfc_normalize({bare}), '') ELSE {cell} END"


@lru_cache(2**12)
def kind_of(cell: str) -> str:
    """Its digits make no difference, so a cell's shape will do, and is far more often cached."""
    if not cell or cell in MISSING:
        return MARKER if cell else BLANK
    if looks_like_date(cell):
        return DATE
    if looks_like_number(cell):
        return NUMBER
    if _PERIOD.fullmatch(cell):
        return PERIOD
    return DURATION if looks_like_duration(cell) else WORD
