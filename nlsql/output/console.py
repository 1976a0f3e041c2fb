"""Putting other people's text on a terminal. It stays text: never markup, never an escape."""

import re
from collections.abc import Callable, Sequence
from itertools import dropwhile
from typing import TextIO

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from nlsql.core.results import Row, cell_text, clipped
from nlsql.language.numbers import as_decimal, decimals_of

# Control characters, and the marks that reorder text from right to left.
UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_CELL_CHARACTERS = 300
_MIN_TEXT_WIDTH = 12
_MAX_PADDED_DECIMALS = 4
_COLUMN_GAP = 3
_MIN_BAR_WIDTH, _MAX_BAR_WIDTH = 8, 30

Bars = Callable[[Sequence[Row], int], Sequence[RenderableType]]
"""Takes rows and a width in characters, and gives a bar for each row."""


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Raise, for the command to handle, where rich would exit with a failure."""
        raise BrokenPipeError


def open_console(*, stderr: bool = False, file: TextIO | None = None) -> Console:
    console = _Console(stderr=stderr, file=file, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        # A file or a pipe has no edge to wrap at.
        console.width = 100_000
    return console


def draw(console: Console, block: RenderableType, *, is_trimmed: bool = False) -> None:
    """Print without the blanks that pad a table's lines, which would be copied with them."""
    lines = [
        Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        for segments in console.render_lines(block, pad=False)
    ]
    for line in lines:
        line.rstrip()
    for line in dropwhile(lambda own: is_trimmed and not own, lines):
        console.print(line, soft_wrap=True)


def plain(text: str, style: str = "") -> Text:
    escaped = UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
    return Text(escaped, style, overflow="fold")


def write_sql(sql: str, console: Console) -> None:
    """Print highlighted SQL. The terminal wraps it, so it is copied without added line breaks."""
    console.print(highlighted_sql(sql, console), soft_wrap=True)


def highlighted_sql(sql: str, console: Console) -> Text:
    text = plain(sql)
    if console.color_system:
        from rich.syntax import Syntax

        text = Syntax("", "sql", theme="ansi_dark").highlight(text.plain)
    text.rstrip()
    text.justify, text.overflow, text.no_wrap = "default", "fold", False
    return text


def rows_table(
    columns: Sequence[str], rows: Sequence[Row], width: int, bars: Bars | None = None
) -> RenderableType:
    """A table, or one line a cell if the columns cannot fit. A number is never split or cut."""
    decimals = [_shared_decimals(column) for column in zip(*rows, strict=True)]
    cells = [list(map(_cell, row, decimals)) for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    needed = -_COLUMN_GAP
    widths = [
        max((cell_len(row[index].plain) for row in cells), default=0)
        for index in range(len(columns))
    ]
    has_room = sum(map(max, widths, map(cell_len, columns))) + _COLUMN_GAP * len(columns) <= width
    for index, (name, widest) in enumerate(zip(columns, widths, strict=True)):
        is_numeric = any(as_decimal(row[index]) is not None for row in rows)
        least = min(max(widest, cell_len(name)), width if has_room else _MIN_TEXT_WIDTH)
        least = max(least, widest) if is_numeric else least
        needed += least + _COLUMN_GAP
        table.add_column(
            plain(name),
            justify="right" if is_numeric else "left",
            overflow="fold",
            # A fixed width is the only kind that rich never shrinks.
            width=least if is_numeric or max(widest, cell_len(name)) == least else None,
        )
    if needed > width and rows:
        return _records(columns, cells)
    room = min(_MAX_BAR_WIDTH, width - needed - _COLUMN_GAP)
    drawn = bars(rows, room) if bars and has_room and room >= _MIN_BAR_WIDTH else []
    if drawn:
        table.add_column(width=room)
    for number, row in enumerate(cells):
        table.add_row(*row, *drawn[number : number + 1])
    return table


def _records(columns: Sequence[str], rows: Sequence[Sequence[Text]]) -> RenderableType:
    lines = Table.grid(padding=(0, 2))
    lines.add_column(style="bold", overflow="fold")
    lines.add_column(overflow="fold")
    for number, row in enumerate(rows):
        if number:
            lines.add_row()
        for name, cell in zip(columns, row, strict=True):
            lines.add_row(plain(name), cell)
    return lines


def _shared_decimals(column: Sequence[object]) -> int:
    """Decimals to pad a column to, so that its points line up."""
    numbers = [number for value in column if (number := as_decimal(value)) is not None]
    most = max(map(decimals_of, numbers), default=0)
    return most if most <= _MAX_PADDED_DECIMALS else 0


def _cell(value: object, decimals: int) -> Text:
    number = as_decimal(value)
    text = f"{number:.{decimals}f}" if decimals and number is not None else cell_text(value)
    return plain(clipped(text, _MAX_CELL_CHARACTERS), "dim" if value is None else "")
