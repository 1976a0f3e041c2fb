"""Tables as compact text, one line each."""

import re
from collections.abc import Collection, Iterable

from nlsql.database.schema import Column, ForeignKey, Table
from nlsql.words import terms_of

_MAX_COMMENT_CHARACTERS = 400
_LISTED_LOOK_ALIKES = 12
_TEXT_LENGTH = re.compile(r"(?<=char)\(\d+\)")


def describe_table(table: Table, characters: int | None = None, about: Collection[str] = ()) -> str:
    """Past `characters`, it keeps the keys, the columns with terms in `about`, and the first."""
    parts = {column: _describe_column(column, table) for column in table.columns}
    if characters and sum(map(len, parts.values())) > characters:
        keys = {*table.primary_key, *(name for key in table.foreign_keys for name in key.columns)}

        def interest(column: Column) -> int:
            terms = set(terms_of(f"{column.name} {column.comment or ''}"))
            return 3 * len(terms.intersection(about)) + 2 * (column.sql_name in keys)

        ranked = sorted(parts, key=interest, reverse=True)
        kept = set(ranked[: len(within(map(parts.__getitem__, ranked), characters))])
        parts = {column: text for column, text in parts.items() if column in kept}
    listed = list(parts.values())
    if missing := len(table.columns) - len(parts):
        listed.append(f"/* {missing:,} more columns: see lookup_schema */")
    if len(table.primary_key) > 1:
        listed.append(f"PRIMARY KEY ({', '.join(table.primary_key)})")
    listed += [
        f"({', '.join(key.columns)}) {_reference(key)}"
        for key in table.foreign_keys
        if len(key.columns) > 1
    ]
    heading = f"CREATE {table.kind.upper()} {table.sql_name}"
    return f"{heading} ({', '.join(listed)});{_comment(table.comment)}{_look_alikes(table)}"


def within(texts: Iterable[str], characters: int) -> list[str]:
    """The first of the texts that fit, and always one."""
    kept: list[str] = []
    for text in texts:
        characters -= len(text) + 2
        if characters < 0 and kept:
            break
        kept.append(text)
    return kept


def _describe_column(column: Column, table: Table) -> str:
    words = [column.sql_name, _TEXT_LENGTH.sub("", _lower_case(column.type))]
    if table.primary_key == (column.sql_name,):
        words.append("PRIMARY KEY")
    words += [_reference(key) for key in table.foreign_keys if key.columns == (column.sql_name,)]
    return " ".join(filter(None, words)) + _comment(column.comment)


def _lower_case(type_name: str) -> str:
    """An enum's values keep their case."""
    return type_name if "'" in type_name else type_name.lower()


def _reference(key: ForeignKey) -> str:
    target = key.target_table + f"({', '.join(key.target_columns)})" * bool(key.target_columns)
    return f"/* likely joins {target} */" if key.is_inferred else f"REFERENCES {target}"


def _look_alikes(table: Table) -> str:
    if not (names := table.look_alikes):
        return ""
    listed = names if len(names) <= _LISTED_LOOK_ALIKES else (*names[:2], "…", *names[-2:])
    return f" /* {len(names):,} separate tables have these columns: {', '.join(listed)} */"


def _comment(text: str | None) -> str:
    if not text:
        return ""
    line = " ".join(text.replace("*/", "* /").split())
    cut = "…" if len(line) > _MAX_COMMENT_CHARACTERS else ""
    return f" /* {line[:_MAX_COMMENT_CHARACTERS]}{cut} */"
