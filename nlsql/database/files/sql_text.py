"""DuckDB SQL for a file's cells: quoting that keeps text as text, and conversion templates."""

from dataclasses import dataclass

CELL = "\0"
"""Stands for the cell in a template. No name or constant has it."""

_BLANKS = " \t\r\n\u00a0\u2007\u202f\u3000\ufeff\u200b"


@dataclass(frozen=True)
class CellFormat:
    """One way to convert a column of text, as SQL templates over CELL."""

    type: str
    fits: str
    """A template of SQL: whether a cell can be read this way, with nothing lost."""
    value: str
    plain: str = "false"
    """A far quicker test, for the cells that a cast alone reads rightly."""
    unit: str = ""
    loose: str | None = None
    """For a number: its text in plain digits, however many decimals it has."""


@dataclass(frozen=True)
class FormatCandidates:
    formats: dict[str, CellFormat]
    """By decimal mark or by date order, or under "" if those make no difference."""
    hint: str | None = None
    """The key of the format that the cells make likely, though others fit them too."""


def literal(text: object) -> str:
    return "'{}'".format(str(text).replace("'", "''").replace("\0", ""))


def identifier(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def matches(pattern: str, text: str = CELL) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def replaced(text: str, pattern: str, by: str) -> str:
    return f"regexp_replace({text}, {literal(pattern)}, {literal(by)}, 'g')"


def cleaned(cell: str) -> str:
    """Return SQL that trims a cell and normalises its line breaks and accents."""
    trimmed = f"trim({cell}, {literal(_BLANKS)} || chr(0))"
    thorough = f"nullif(nfc_normalize({replaced(trimmed, chr(13) + chr(10) + '?', chr(10))}), '')"
    # Nearly every cell is clean, and these tests cost far less than cleaning it.
    is_suspect = (
        f"{cell} < '!' OR suffix({cell}, ' ') OR suffix({cell}, chr(9)) OR suffix({cell}, chr(10)) "
        f"OR contains({cell}, chr(13)) OR strlen({cell}) <> length({cell})"
    )
    return f"CASE WHEN {is_suspect} THEN {thorough} ELSE {cell} END"
