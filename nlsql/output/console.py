"""Putting other people's text on a terminal. It stays text: never markup, never an escape."""

import re
from itertools import dropwhile
from typing import TextIO

from rich.console import Console, RenderableType
from rich.text import Text

# Control characters, and the marks that reorder text from right to left.
UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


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


def printable(text: str) -> str:
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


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
