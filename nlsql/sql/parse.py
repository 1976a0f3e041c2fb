"""Parsing SQL, and refusing text that the engine would split into other tokens than we did."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from nlsql.errors import RefusedError
from nlsql.sql.dialects import DialectFacts, facts_of
from nlsql.sql.operators import OperatorParser, check_no_comment_inside, join_operators
from nlsql.sql.utility import explained, is_utility

MAX_SQL_CHARACTERS = 100_000
_FENCED = re.compile(r"```(?:[a-z]*[ \t]*\r?\n|sql\s)?(.*?)```", re.DOTALL | re.IGNORECASE)
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
# After --, MySQL takes any of these for the blank that starts a comment.
_CONTROL = re.compile(r"[\x01-\x08\x0b\x0e-\x1f\x7f]")
# A line comment ends at a lone carriage return in some engines, and not in others.
_FILLER = r"[ \t\r\n\f]+|(?:{})[^\r\n]*(?:\r?\n|\r?\Z)"
_ACTIVE_COMMENT = re.compile(r"/\*(?:M?!|\+.*(?:SET_VAR|MAX_EXECUTION_TIME))", re.I | re.DOTALL)
# `1.from`, `1e0from` and MySQL's `\Nfrom` end a value and begin a keyword with no blank between.
_GLUED = re.compile(
    r"(?>(?:\d+\.\d*|\.\d+)(?:e[-+]?\d+)?|\d+e[-+]?\d+)[a-z$]\w*|"
    r"\d+(?:from|into|join|union|where|for)\b|\\\w*",
    re.IGNORECASE,
)
_SUFFIXED = re.compile(r"(?i)[\d.e+-]+(?:f|d|bd)")
_SECOND_LIMIT = re.compile(
    r"\bLIMIT NUMBER VAR (?:(?!LIMIT |SELECT )\w+ )+(LIMIT NUMBER )(?=R_PAREN|SEMICOLON|UNION|$)"
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")


def parse(sql: str, dialect_name: str) -> tuple[list[Token], exp.Expr]:
    """Return the tokens and the tree of the one statement in `sql`.

    EXPLAIN, SHOW and DESCRIBE give a Command, which has no parts.
    """
    if len(sql) > MAX_SQL_CHARACTERS:
        raise RefusedError(f"The SQL is longer than {MAX_SQL_CHARACTERS:,} characters.")
    if _NOT_TEXT.search(sql):
        raise RefusedError("The SQL holds a NUL, or bytes that are not text.")
    # It would write its own doubts over the live view.
    logging.getLogger("sqlglot").disabled = True
    dialect, facts = Dialect.get_or_raise(dialect_name), facts_of(dialect_name)
    try:
        tokens = dialect.tokenize(sql)
        if is_utility(sql):
            return tokens, exp.Command(this=tokens[0].text)
        if facts.comment_ends_operator:
            check_no_comment_inside(sql, tokens)
        if facts.has_custom_operators:
            tokens = join_operators(sql, tokens)
            parsed = OperatorParser(dialect=dialect).parse(tokens, sql)
        else:
            parsed = dialect.parser().parse(_for_the_parser(tokens, facts), sql)
    except ParseError as error:
        near = error.errors[0] if error.errors else {}
        place = f" at line {near['line']}, near {near['highlight']!r}" if near.get("line") else ""
        raise RefusedError(
            f"The SQL has a syntax error{place}, or syntax that nlsql cannot check."
        ) from None
    except SqlglotError:
        raise RefusedError("The SQL has a quote or a comment that is not closed.") from None
    except RecursionError:
        raise RefusedError("The SQL is nested too deeply to check.") from None
    except (AttributeError, IndexError, TypeError, ValueError):
        # sqlglot's function builders fail like this on the wrong arguments.
        raise RefusedError("The SQL has a syntax error in a function's arguments.") from None
    statements = [part for part in parsed if part and not isinstance(part, exp.Semicolon)]
    if len(statements) != 1:
        raise RefusedError(f"Exactly one statement can run, and this holds {len(statements)}.")
    if not isinstance(statements[0], exp.Command):
        _check_between_tokens(sql, tokens, facts)
        _check_quoting(sql, tokens, facts)
    return tokens, statements[0]


def _for_the_parser(tokens: list[Token], facts: DialectFacts) -> list[Token]:
    """Bring two everyday forms that sqlglot lacks into ones that it has."""
    for token, following in pairwise(tokens) if facts.has_window_function else ():
        if (token.token_type, following.token_type) == (TokenType.WINDOW, TokenType.L_PAREN):
            token.token_type = TokenType.VAR
    if not facts.has_limit_by:
        return tokens
    # It takes only one LIMIT, so the plain one that follows a LIMIT … BY is left out.
    words = " ".join(own.token_type.name for own in tokens) + " "
    for found in reversed(list(_SECOND_LIMIT.finditer(words))):
        first, end = (words.count(" ", 0, at) for at in found.span(1))
        tokens = tokens[:first] + tokens[end:]
    return tokens


def without_terminator(sql: str, dialect: str) -> str:
    if query := explained(sql):
        return sql.removesuffix(query) + without_terminator(query, dialect)
    tokens, _ = parse(sql, dialect)
    own = [token for token in tokens if token.token_type is not TokenType.SEMICOLON]
    return sql[own[0].start : own[-1].end + 1]


def _check_between_tokens(sql: str, tokens: Sequence[Token], facts: DialectFacts) -> None:
    """Refuse text that sqlglot skipped, unless the engine takes it for blanks or comments too."""
    filler = re.compile(_FILLER.format(facts.line_comment))
    at = 0
    spans = [(token.start, token.end + 1) for token in tokens if token.token_type != TokenType.HINT]
    for start, end in [*spans, (len(sql), len(sql))]:
        while at < start:
            if sql.startswith("/*", at):
                opened, at = at, _comment_end(sql, at, nests=facts.nests_comments)
                if facts.runs_comments and _ACTIVE_COMMENT.match(sql[opened:at]):
                    raise RefusedError("MySQL runs what is inside this kind of comment.")
            elif skipped := filler.match(sql, at):
                at = skipped.end()
            else:
                raise RefusedError(_explain_stray(sql[at]))
            if at > start:
                raise RefusedError(_explain_stray("/"))
        at = max(at, end)


def _comment_end(sql: str, start: int, *, nests: bool) -> int:
    if not nests:
        return sql.find("*/", start + 2) + 2 if "*/" in sql[start + 2 :] else len(sql)
    depth = 0
    for edge in _COMMENT_EDGE.finditer(sql, start):
        depth += 1 if edge[0] == "/*" else -1
        if depth == 0:
            return edge.end()
    return len(sql)


def _explain_stray(character: str) -> str:
    if character.isspace():
        name = unicodedata.name(character, ascii(character)).lower()
        return f"The SQL holds a {name}. Use a plain space."
    return "The SQL holds a comment that the database could read differently. Remove it."


def _check_quoting(sql: str, tokens: Sequence[Token], facts: DialectFacts) -> None:
    for token in tokens:
        is_quoted = token.token_type in (TokenType.STRING, TokenType.IDENTIFIER)
        if not is_quoted and (control := _CONTROL.search(token.text)):
            raise RefusedError(f"The SQL holds the control character {control[0]!a}.")
        glued = not is_quoted and _GLUED.match(sql, token.start)
        if glued and not (facts.has_number_suffixes and _SUFFIXED.fullmatch(glued[0])):
            raise RefusedError(f"The database could split {glued[0]} differently. Add a space.")
        if sql[token.start : token.start + 3].upper() == 'U&"':
            raise RefusedError('A name written as U&"…" can hide what it is. Write it plainly.')
    for token, following in pairwise(tokens):
        # PostgreSQL joins the two, and reads backslashes in the second as escapes too.
        is_escaped = sql[token.start : token.start + 2].upper() == "E'"
        if is_escaped and following.token_type is TokenType.STRING:
            raise RefusedError("Join the parts of an E'…' string with ||.")


def without_fence(sql: str) -> str:
    """Return the SQL without the Markdown code fence that models put around it."""
    fenced = _FENCED.fullmatch(sql.strip())
    return (fenced[1] if fenced else sql).strip()
