"""A column of text to be studied, whether Python holds its cells or DuckDB does."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, Protocol

from duckdb import DuckDBPyConnection

from nlsql.database.files.values.sql_text import literal, literals

_DIGITS = "0123456789０１２３４５６７８９．，－"
_SHAPED = "0999999999０９９９９９９９９９．，－"
NINES = str.maketrans(_DIGITS, "9" * 20 + ".,-")
_ZEROS_AND_NINES = str.maketrans(_DIGITS, _SHAPED)
_EARLY_ROWS = 1000
_MAX_SHAPES = 50_000


class TextColumn(Protocol):
    name: str
    connection: DuckDBPyConnection
    early: Sequence[str]
    """Its first cells that are not blank."""

    def shapes(self, *, has_zeros: bool) -> Counter[str]:
        """Count its cells by shape: with 9 for each digit, or for each but 0."""

    def first_line(self, shapes: Collection[str]) -> int:
        """Return the line of the first cell with one of these shapes, which have zeros."""

    def cells(self) -> str:
        """Return a query of its cells that are not blank, with the columns x and line."""


class ListedColumn:
    def __init__(
        self, connection: DuckDBPyConnection, name: str, cells: Sequence[str], lines: Sequence[int]
    ) -> None:
        self.connection, self.name = connection, name
        self._all, self._lines = cells, lines
        self.values = list(filter(None, cells))
        self.early: Sequence[str] = self.values[:_EARLY_ROWS]

    def shapes(self, *, has_zeros: bool) -> Counter[str]:
        return Counter(self._shaped(_ZEROS_AND_NINES if has_zeros else NINES))

    def first_line(self, shapes: Collection[str]) -> int:
        found = zip(compress(self._lines, self._all), self._shaped(_ZEROS_AND_NINES), strict=True)
        return next(line for line, shape in found if shape in shapes)

    def cells(self) -> str:
        # One long constant is far quicker to parse than a list of them.
        texts = "\x1f".join(value.replace("\x1f", " ") for value in self.values)
        lines = ",".join(map(str, compress(self._lines, self._all)))
        return (
            f"SELECT unnest(string_split({literal(texts)}, chr(31))) AS x, "
            f"unnest(string_split('{lines}', ','))::BIGINT AS line"
        )

    def _shaped(self, table: dict[int, int]) -> list[str]:
        return "\0".join(self.values).translate(table).split("\0")


class StoredColumn:
    def __init__(self, connection: DuckDBPyConnection, name: str, query: str) -> None:
        self.connection, self.name = connection, name
        self._cells = f"FROM ({query}) WHERE x IS NOT NULL"
        first = connection.execute(f"SELECT x FROM ({self._cells}) LIMIT {_EARLY_ROWS}").fetchall()
        self.early: Sequence[str] = [cell for (cell,) in first]

    def shapes(self, *, has_zeros: bool) -> Counter[str]:
        counts: Counter[str] = Counter()
        for shape, count, _ in self._shapes:
            counts[shape if has_zeros else shape.translate(NINES)] += count
        return counts

    def first_line(self, shapes: Collection[str]) -> int:
        return int(min(line for shape, _, line in self._shapes if shape in shapes))

    def cells(self) -> str:
        return self._cells

    @cached_property
    def _shapes(self) -> list[tuple[Any, ...]]:
        shapes = f"""SELECT left(translate(x, '{_DIGITS}', '{_SHAPED}'), 60) AS shape,
                            count(*) AS n, min(line) AS line FROM ({self._cells}) GROUP BY 1"""
        # Past the limit, the rarest count as one shape that fits nothing.
        return self.connection.execute(
            f"""SELECT if(place <= {_MAX_SHAPES}, shape, '9?'), sum(n), min(line)
                FROM (SELECT *, row_number() OVER (ORDER BY n DESC) AS place FROM ({shapes}))
                GROUP BY 1"""
        ).fetchall()


def without(column: TextColumn, markers: Collection[str]) -> str:
    """Return a query of the column's cells, less those that mark a missing value."""
    return f"FROM ({column.cells()}) WHERE x NOT IN {literals(['', *markers])}"
