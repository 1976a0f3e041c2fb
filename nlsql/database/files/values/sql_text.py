"""DuckDB SQL for a file's cells: quoting that keeps text as text, and conversion templates."""

from collections.abc import Iterable
from dataclasses import dataclass

CELL = "\0"
"""Stands for the cell in a template. No name or constant has it."""


@dataclass(frozen=True)
class CellFormat:
    """One way to convert a column of text, as SQL templates over CELL."""

    type: str
    fits: str
    """A template of SQL: whether a cell can be read this way, with nothing lost."""
    value: str
    plain: str = "false"
    """A far quicker test, for the cells that a cast alone reads rightly."""
    is_all_plain: bool = False
    """Whether a cast alone reads all the cells that were studied and that fit."""
    misfits: int = 0
    """How many of the cells that were studied do not fit."""
    first_misfit: int = 0
    unit: str = ""
    note: str = ""
    """What the user and the model should know of the reading."""
    doubt: str = ""
    offsets: frozenset[int] = frozenset()
    """In minutes, the offsets from UTC that the reading drops."""


@dataclass(frozen=True)
class FormatCandidates:
    formats: dict[str, CellFormat]
    """By decimal mark or by date order, or under "" if those make no difference."""
    hint: str | None = None
    """The key of the format that the cells make likely, though others fit them too."""


def literal(text: object) -> str:
    return "'{}'".format(str(text).replace("'", "''").replace("\0", ""))


def literals(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def identifier(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def matches(pattern: str, text: str = CELL) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def replaced(text: str, pattern: str, by: str) -> str:
    return f"regexp_replace({text}, {literal(pattern)}, {literal(by)}, 'g')"
