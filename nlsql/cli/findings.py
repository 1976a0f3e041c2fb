"""A line of what `nlsql doctor` reports."""

from dataclasses import dataclass
from textwrap import indent
from typing import Literal

from rich.text import Text

from nlsql.database.sources.passwords import hide_passwords
from nlsql.output.console import plain

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}
_LABEL_WIDTH = 9


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "warning", "failed"]
    text: str

    def line(self) -> Text:
        label = (self.verdict.ljust(_LABEL_WIDTH), f"bold {_COLOURS[self.verdict]}")
        text = indent(hide_passwords(self.text), " " * _LABEL_WIDTH).lstrip()
        return Text.assemble(label, plain(text))
