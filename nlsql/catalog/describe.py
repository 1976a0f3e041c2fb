"""Tables as compact text, one line each."""

import re
from collections.abc import Iterable, Sequence

from nlsql.database.schema import Column, Table

_MAX_COMMENT_CHARACTERS = 200
_TEXT_LENGTH = re.compile(r"(?<=char)\(\d+\)")


def describe_tables(tables: Sequence[Table], budget: int) -> str:
    """Every table in full if `budget` characters allow it, and otherwise says what is left out."""
    if not tables:
        return "There are no tables."
    if fits(tables, budget):
        return "\n".join(map(describe_table, tables))
    names = _within((table.sql_name for table in tables), budget)
    more = f" and {len(tables) - len(names)} more" if len(names) < len(tables) else ""
    return (
        f"There are {len(tables)} tables, too many to show in full. "
        f"Get the columns of those you need from lookup_schema.\n{', '.join(names)}{more}"
    )


def fits(tables: Sequence[Table], budget: int) -> bool:
    """One table always does, or its columns could never be seen."""
    return len(_within(map(describe_table, tables), budget)) == len(tables)


def describe_table(table: Table) -> str:
    parts = [_describe_column(column, table) for column in table.columns]
    if len(table.primary_key) > 1:
        parts.append(f"PRIMARY KEY ({', '.join(table.primary_key)})")
    parts += [
        f"({', '.join(key.columns)}) REFERENCES {key.target_table}({', '.join(key.target_columns)})"
        for key in table.foreign_keys
        if len(key.columns) > 1
    ]
    heading = f"CREATE {table.kind.upper()} {table.sql_name}"
    return f"{heading} ({', '.join(parts)});{_comment(table.comment)}"


def _describe_column(column: Column, table: Table) -> str:
    words = [column.sql_name, _TEXT_LENGTH.sub("", column.type.lower())]
    if table.primary_key == (column.sql_name,):
        words.append("PRIMARY KEY")
    words += [
        f"REFERENCES {key.target_table}" + "".join(f"({name})" for name in key.target_columns)
        for key in table.foreign_keys
        if key.columns == (column.sql_name,)
    ]
    return " ".join(filter(None, words)) + _comment(column.comment)


def _comment(text: str | None) -> str:
    if not text:
        return ""
    line = " ".join(text.replace("*/", "* /").split())
    cut = "…" if len(line) > _MAX_COMMENT_CHARACTERS else ""
    return f" /* {line[:_MAX_COMMENT_CHARACTERS]}{cut} */"


def _within(texts: Iterable[str], budget: int) -> list[str]:
    kept: list[str] = []
    for text in texts:
        budget -= len(text) + 2
        if budget < 0 and kept:
            break
        kept.append(text)
    return kept
