"""Writing a file's text into DuckDB's SQL, where it must stay text."""

CELL = "\0"
"""Stands for the cell in a template. No name or constant has it."""

_BLANKS = " \t\r\n\u00a0\u2007\u202f\u3000\ufeff\u200b"


def literal(text: object) -> str:
    return "'{}'".format(str(text).replace("'", "''").replace("\0", ""))


def identifier(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def matches(pattern: str, text: str = CELL) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def replaced(text: str, pattern: str, by: str) -> str:
    return f"regexp_replace({text}, {literal(pattern)}, {literal(by)}, 'g')"


def cleaned(cell: str) -> str:
    """Without padding, with one kind of line break and one way to write an accent."""
    trimmed = f"trim({cell}, {literal(_BLANKS)} || chr(0))"
    thorough = f"nullif(nfc_normalize({replaced(trimmed, chr(13) + chr(10) + '?', chr(10))}), '')"
    # Nearly every cell is clean, and these tests cost far less than cleaning it.
    is_suspect = (
        f"{cell} < '!' OR suffix({cell}, ' ') OR suffix({cell}, chr(9)) OR suffix({cell}, chr(10)) "
        f"OR contains({cell}, chr(13)) OR strlen({cell}) <> length({cell})"
    )
    return f"CASE WHEN {is_suspect} THEN {thorough} ELSE {cell} END"
