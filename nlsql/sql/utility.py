"""The statements that are not queries and only look: EXPLAIN, SHOW and DESCRIBE."""

import re
from dataclasses import dataclass
from typing import Literal

# Only these words may stand between EXPLAIN and its query, so no statement can hide there.
_OPTION = "|".join(
    """analy[sz]e verbose query plan costs? buffers timing summary settings wal memory format text
    json yaml xml tree traditional extended partitions formatted codegen type logical distributed
    validate io graphviz using tabular ast syntax pipeline estimate indexes actions header
    description projections on off true false 0 1""".split()
)
_BLANK = r"[ \t\r\n]"
_EXPLAIN = re.compile(
    rf"{_BLANK}*explain\b(?:{_BLANK}|[=,]|(?:{_OPTION})\b"
    rf"|\((?:{_BLANK}|,|(?:{_OPTION})\b)++\))*+",
    re.IGNORECASE | re.ASCII,
)
_NAME = r"""(?:\w[\w$]*|"[^"]+"|`[^`]+`|\[[^\]]+\])"""
_PATH = rf"(?P<path>{_NAME}(?:\.{_NAME})*)"
_KIND = r"(?:table\s+|view\s+)?"
_LIKE = r"(?:\s+i?like\s+'(?P<like>[^']*)')?"
Subject = Literal["tables", "schemas", "columns", "indexes"]
_FORMS: list[tuple[Subject, str]] = [
    (
        "tables",
        rf"show\s+(?:(?:all|full|terse)\s+)?tables(?:\s+(?:from|in)\s+(?:schema\s+)?{_PATH})?{_LIKE}",
    ),
    ("schemas", rf"show\s+(?:schemas|databases){_LIKE}"),
    ("columns", rf"show\s+(?:full\s+)?(?:columns|fields)\s+(?:from|in)\s+{_KIND}{_PATH}{_LIKE}"),
    ("columns", rf"desc(?:ribe)?\s+{_KIND}{_PATH}"),
    ("indexes", rf"show\s+(?:index|indexes|keys)\s+(?:from|in)\s+{_PATH}"),
]


@dataclass(frozen=True)
class Show:
    subject: Subject
    path: tuple[str, ...]
    """The table or the schema that it names, if any."""
    like: str


def explained(sql: str) -> str | None:
    """Return what follows EXPLAIN and its options, or None if the SQL does not start so."""
    start = _EXPLAIN.match(sql)
    return sql[start.end() :] if start else None


def without_explain(sql: str) -> str:
    """Put blanks in place of EXPLAIN, after which sqlglot would take all the rest for one token."""
    return (explained(sql) or sql).rjust(len(sql))


def shown(sql: str) -> Show | None:
    for subject, form in _FORMS:
        if found := re.fullmatch(rf"\s*{form}[\s;]*", sql, re.IGNORECASE):
            parts = found.groupdict()
            path = (own.strip('"`[]') for own in re.findall(_NAME, parts.get("path") or ""))
            return Show(subject, tuple(path), parts.get("like") or "%")
    return None


def is_utility(sql: str) -> bool:
    return explained(sql) is not None or shown(sql) is not None
