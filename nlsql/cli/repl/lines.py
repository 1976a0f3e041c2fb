"""Whether Enter runs what has been typed, or begins another line of SQL."""

import re
from collections.abc import Sequence
from itertools import pairwise

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from nlsql.cli.repl.is_sql import QUESTION_MARKS, START, is_sql
from nlsql.core.schema import Schema
from nlsql.errors import RefusedError
from nlsql.sql.parse import parse

_CLAUSE = re.compile(
    r"\s*(?:AND|OR|(?i:(?:and|or)(?= .*(?:[=<>']|;$| null\b))|"
    r"where|group by|order by|having|limit|union|(?:\w+ ){0,2}join))\b"
)
_ONLY_KEYWORDS = re.compile(
    r"(?i)\s*(?:(?:union|intersect|except)(?: all)?|where|and|or|group by|order by|having)\s*"
)
_OPEN_END = re.compile(r"(?i)(?:[,(]|^select|^with|\b(?:distinct|as))\s*$|^\s*(?:--|/\*)")


def begins_sql(line: str, schemas: Sequence[Schema]) -> bool:
    """Whether a first line is SQL that cannot run as it is."""
    dialect, first = schemas[0].dialect, START.match(line + " ")
    if is_terminated(line, dialect) or line.endswith(QUESTION_MARKS):
        return False
    if not (first or line.lstrip().startswith("--")):
        return False
    has_code = re.search(r"\w[._(]\w|[*=]", line) or (first and first[1].isupper())
    return bool(has_code or _OPEN_END.search(line) or is_sql(line, schemas)) and not _is_whole(
        line, dialect
    )


def is_terminated(text: str, dialect: str) -> bool:
    """Whether it ends with a semicolon that is in no string and no comment."""
    tokens = _tokens(text, dialect)
    return bool(tokens) and tokens[-1].token_type is TokenType.SEMICOLON


def statements_in(text: str, dialect: str) -> list[str]:
    """Split pasted SQL at its semicolons."""
    ends = [
        own.end + 1
        for own, following in pairwise(_tokens(text, dialect))
        if own.token_type is TokenType.SEMICOLON is not following.token_type
    ]
    return [text[start:end].strip() for start, end in pairwise([0, *ends, len(text)])]


def continues(line: str, sql: str, dialect: str) -> bool:
    """Whether a line is a further clause of a query that ran without a semicolon."""
    if is_terminated(sql, dialect) or line.endswith(QUESTION_MARKS):
        return False
    is_whole_clause = _CLAUSE.match(line) and _is_whole(f"{sql}\n{line}", dialect)
    return bool(is_whole_clause or _ONLY_KEYWORDS.fullmatch(line))


def _tokens(text: str, dialect: str) -> list[Token]:
    """There are none while a string or a comment is open."""
    try:
        return Dialect.get_or_raise(dialect).tokenize(text)
    except SqlglotError:
        return []


def _is_whole(sql: str, dialect: str) -> bool:
    try:
        _, statement = parse(sql, dialect)
    except RefusedError:
        return False
    if not isinstance(statement, exp.Select):
        return True
    names = (own for part in statement.expressions for own in part.find_all(exp.Column, exp.Star))
    needs_a_table = any(own.parent_select is statement for own in names)
    return bool(statement.expressions) and bool(statement.args.get("from_") or not needs_a_table)
