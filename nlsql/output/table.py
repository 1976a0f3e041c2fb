"""Rows on a terminal of any width. A number is never split or cut, and a word seldom is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from rich import box
from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from nlsql.core.results import Row, cell_text, clipped
from nlsql.language.numbers import as_decimal, decimals_of
from nlsql.output.columns import shortened, without_midnights
from nlsql.output.console import plain

_MAX_CELL_CHARACTERS = 300
_MIN_TEXT_WIDTH, _MAX_WORD_WIDTH = 24, 40
_MAX_PADDED_DECIMALS = 4
_GAP = 3
_MIN_BAR_WIDTH, _MAX_BAR_WIDTH = 8, 30
_MAX_RECORDS = 2

Bars = Callable[[Sequence[Row], int], Sequence[RenderableType]]
"""Takes rows and a width in characters, and gives a bar for each row."""


@dataclass(frozen=True)
class _Column:
    name: Text
    cells: Sequence[RenderableType]
    is_numeric: bool
    widest: int
    least: int
    """The width below which it is hard to read."""


def rows_table(
    names: Sequence[str],
    rows: Sequence[Row],
    width: int,
    bars: Bars | None = None,
    bars_of: str = "",
) -> RenderableType:
    """Columns that do not fit go on in further tables, or one to a line if there are few rows."""
    columns = [_column(name, [row[at] for row in rows]) for at, name in enumerate(names)]
    spare = width - _needed([own.widest for own in columns])
    if _needed([own.least for own in columns]) > width and len(columns) > 1:
        if 0 < len(rows) <= _MAX_RECORDS:
            return _records(columns, len(rows))
        return Group(*_parts(columns, len(rows), width))
    if not (bars and rows and (room := min(_MAX_BAR_WIDTH, spare - _GAP)) >= _MIN_BAR_WIDTH):
        return _table(columns, width)
    drawn = _Column(plain(bars_of[: room // 2], "dim"), bars(rows, room), False, room, room)
    return _table([*columns, drawn], width)


def _column(name: str, stored: Sequence[object]) -> _Column:
    values = list(map(shortened, without_midnights(stored)))
    numbers = list(map(as_decimal, values))
    # Padded, so that the points line up.
    decimals = max((decimals_of(own) for own in numbers if own is not None), default=0)
    is_padded = 0 < decimals <= _MAX_PADDED_DECIMALS
    texts = (
        f"{number:.{decimals}f}" if is_padded and number is not None else cell_text(value)
        for value, number in zip(values, numbers, strict=True)
    )
    cells = [
        plain(clipped(text, _MAX_CELL_CHARACTERS), "dim" if value is None else "")
        for text, value in zip(texts, values, strict=True)
    ]
    lines = [line for own in (plain(name), *cells) for line in own.plain.expandtabs().split("\n")]
    widest = max(1, *map(cell_len, lines))
    word = max((cell_len(word) for line in lines for word in line.split()), default=0)
    least = min(widest, max(_MIN_TEXT_WIDTH, min(word, _MAX_WORD_WIDTH)))
    pairs = zip(cells, numbers, strict=True)
    figures = [len(cell) for cell, number in pairs if number is not None]
    return _Column(plain(name), cells, bool(figures), widest, max([least, *figures]))


def _needed(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _table(columns: Sequence[_Column], width: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    spare = width - _needed([own.least for own in columns])
    wanted = sum(own.widest - own.least for own in columns)
    for own in columns:
        share = min(spare, wanted) * (own.widest - own.least) // (wanted or 1)
        side: Literal["left", "right"] = "right" if own.is_numeric else "left"
        table.add_column(own.name, justify=side, overflow="fold", width=own.least + share)
    for cells in zip(*(own.cells for own in columns), strict=True):
        table.add_row(*cells)
    return table


def _parts(columns: Sequence[_Column], count: int, width: int) -> Iterator[RenderableType]:
    """Each table repeats the rows' numbers, by which they can be matched."""
    numbers = [Text(str(own), "dim") for own in range(1, count + 1)]
    size = len(str(count))
    part = first = [_Column(Text("#", "dim"), numbers, True, size, size)]
    for column in columns:
        if part[1:] and _needed([own.least for own in (*part, column)]) > width:
            yield from (_table(part, width), Text())
            part = first
        part = [*part, column]
    yield _table(part, width)


def _records(columns: Sequence[_Column], count: int) -> Table:
    lines = Table.grid(padding=(0, 2))
    lines.add_column(style="bold", overflow="fold")
    lines.add_column(overflow="fold")
    for row in range(count):
        if row:
            lines.add_row()
        for own in columns:
            lines.add_row(own.name, own.cells[row])
    return lines
