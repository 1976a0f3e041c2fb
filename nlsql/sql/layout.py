"""Laying out SQL by changing only the blanks between its tokens.

sqlglot's own text of a query can mean something else, so it only shows where lines should break.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import pairwise

from sqlglot import Dialect, exp
from sqlglot.errors import ErrorLevel
from sqlglot.tokenizer_core import Token

from nlsql.errors import RefusedError
from nlsql.sql.dialects import facts_of
from nlsql.sql.parse import parse
from nlsql.sql.qualified import FAILURES

LINE_CHARACTERS = 72
_MAX_TOKENS = 2000
# A line and those under it, if none of them has any under itself.
_CLAUSE = re.compile(r"^( *)\S.*[^(\n]\n(?:\1  \S.*\n)++(?!\1  )", re.MULTILINE)


def laid_out(sql: str, dialect: str) -> str:
    """SQL that has comments, or is very long, stays as its writer laid it out."""
    with suppress(RefusedError, *FAILURES):
        statement, tokenize = parse(sql, dialect)[1], Dialect.get_or_raise(dialect).tokenize
        tokens = tokenize(sql)
        words, gaps = _words(sql, tokens), _gaps(sql, tokens)
        if (
            len(tokens) > _MAX_TOKENS
            or any(own.comments for own in tokens)
            or "".join(gaps).strip()
        ):
            return sql
        if facts_of(dialect).names_columns_by_text and _may_rename(statement, sql, dialect):
            return sql
        pretty = statement.sql(dialect, pretty=True, unsupported_level=ErrorLevel.IGNORE)
        pretty = _CLAUSE.sub(_on_one_line, f"{pretty}\n")
        breaks = _breaks(words, pretty, tokenize(pretty))
        text = words[0] + "".join(
            _blank(words[at - 1], gaps[at], words[at], breaks.get(at)) + words[at]
            for at in range(1, len(words))
        )
        if _words(text, tokenize(text)) == words and parse(text, dialect)[1] == statement:
            return text
    return sql


def _on_one_line(clause: re.Match[str]) -> str:
    line = clause[1] + " ".join(clause[0].split())
    return f"{line}\n" if len(line) <= LINE_CHARACTERS else clause[0]


def _may_rename(statement: exp.Expr, sql: str, dialect: str) -> bool:
    """Whether a line break could come into an expression that has no alias, or go out of one."""
    return any(
        "\n" in sql or "\n" in own.sql(dialect, pretty=True)
        for select in statement.find_all(exp.Select)
        for own in select.expressions
        if not (own.alias or isinstance(own, exp.Column | exp.Star))
    )


def _words(sql: str, tokens: Sequence[Token]) -> list[str]:
    return [sql[token.start : token.end + 1] for token in tokens]


def _gaps(sql: str, tokens: Sequence[Token]) -> list[str]:
    """Return what stands before each token."""
    return ["", *(sql[last.end + 1 : token.start] for last, token in pairwise(tokens))]


def _breaks(words: Sequence[str], pretty: str, tokens: Sequence[Token]) -> dict[int, str]:
    """Return the line break and the indent before each word that starts a line in `pretty`."""
    gaps, found = _gaps(pretty, tokens), dict[int, str]()
    ours, theirs = ([own.upper() for own in side] for side in (words, _words(pretty, tokens)))
    for tag, start, end, other, _ in SequenceMatcher(None, ours, theirs, False).get_opcodes():
        count = {"equal": end - start, "delete": 0}.get(tag, 1)
        for step in range(count):
            if "\n" in gaps[other + step]:
                found.setdefault(start + step, gaps[other + step])
    return found


def _blank(before: str, gap: str, after: str, line_break: str | None) -> str:
    # Between two strings, a line break joins them. After a name, a blank can unmake a call.
    if before.endswith("'") and after.startswith("'"):
        return gap
    may_break = gap or before in ("(", ",") or after == ")"
    if line_break and may_break:
        return line_break
    return " " if "\n" in gap else gap
