"""PostgreSQL's operators. Any run of symbols can be one, and sqlglot knows only a fixed few."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from sqlglot import exp
from sqlglot.generators.postgres import PostgresGenerator
from sqlglot.parsers.postgres import PostgresParser
from sqlglot.tokenizer_core import Token, TokenType

from nlsql.errors import RefusedError

_SYMBOLS = re.compile(r"[-+*/<>=~!@#%^&|?]+")
# Without one of these, an operator cannot end in a sign: a<-1 is a < -1.
_UNUSUAL = re.compile(r"[~!@#%^&|?]")
# sqlglot reads these as PostgreSQL does, and the checks rely on the nodes that it makes of them.
_KNOWN = frozenset(
    "+ - * / % ^ < > = <= >= <> != => || & | # ~ ~* !~ !~* ~~ ~~* !~~ !~~* "
    "-> ->> #> #>> #- @> <@ && ? ?| ?& @? @@ -|- &< &>".split()
)
# These also stand before one operand, which sqlglot does not expect.
_ALSO_PREFIX = frozenset({"#", "?|", "@@"})
# The kind of token for every other operator. In PostgreSQL it has no use of its own.
_OTHER = TokenType.DSTAR
# As in cidr '10.0.0.0/8'. sqlglot knows the other types that stand before a string.
_TYPES_OF_LITERALS = frozenset(
    "cidr macaddr macaddr8 box circle line lseg path polygon tsvector tsquery ltree lquery".split()
)
# Keywords that call an operator.
_KEYWORDS = {
    "=": "in|case|nullif|distinct|using|natural",
    "<>": "in",
    "~~": "like",
    "!~~": "like",
    "~~*": "ilike",
    "!~~*": "ilike",
    "~": "similar",
    "!~": "similar",
} | dict.fromkeys(("<", "<=", ">", ">="), "between")


class OperatorParser(PostgresParser):
    """Reads the tokens of `join_operators`."""

    @property
    def BITWISE(self) -> dict[TokenType, Any]:  # type: ignore[override]  # noqa: N802
        """sqlglot's operators of this precedence. It looks one up just after reading its token."""
        return {**PostgresParser.BITWISE, _OTHER: partial(self._operation, self._prev.text)}

    def _parse_unary(self) -> exp.Expr | None:
        token = self._curr
        if token.text.lower() in _TYPES_OF_LITERALS and self._is_before_a_string(token):
            self._advance(2)
            name = exp.DataType.build(token.text, udt=True)
            return exp.Cast(this=exp.Literal.string(self._prev.text), to=name)
        is_known = token.text in _ALSO_PREFIX and self.sql[token.start] == token.text[0]
        if token.token_type is not _OTHER and not is_known:
            return super()._parse_unary()
        self._advance()
        return self._operation(token.text, None, self._parse_term())

    def _is_before_a_string(self, token: Token) -> bool:
        return token.token_type is TokenType.VAR and self._next.token_type is TokenType.STRING

    def _operation(
        self, symbol: str, this: exp.Expr | None, expression: exp.Expr | None
    ) -> exp.Expr:
        if expression is None:
            self.raise_error(f"Expected an operand after {symbol}")
        # Otherwise sqlglot writes it back as OPERATOR(symbol).
        PostgresGenerator.BARE_OPERATORS.add(symbol)
        return exp.Operator(this=this, operator=symbol, expression=expression)


def join_operators(sql: str, tokens: Sequence[Token]) -> list[Token]:
    """Return the tokens, with one for each operator that sqlglot would split or misread."""
    joined: list[Token] = []
    for run in _runs(sql, tokens):
        text = _source(sql, run)
        symbol = text if _UNUSUAL.search(text) else text.rstrip("+-") or text[0]
        if not _SYMBOLS.fullmatch(text) or symbol in _KNOWN:
            joined += run
            continue
        start, end = run[0].start, run[0].start + len(symbol) - 1
        comments = [comment for token in run if token.end <= end for comment in token.comments]
        joined.append(Token(_OTHER, symbol, run[0].line, run[0].col, start, end, comments))
        joined += [token for token in run if token.start > end]
    return joined


def check_no_comment_inside(sql: str, tokens: Sequence[Token]) -> None:
    """Refuse the likes of `#--`: # and a comment to the engine, but #- and minus to sqlglot."""
    for run in _runs(sql, tokens):
        with_next = sql[run[0].start : run[-1].end + 2]
        if _SYMBOLS.fullmatch(_source(sql, run)) and ("--" in with_next or "/*" in with_next):
            raise RefusedError("Put a space between an operator and the comment that follows it.")


def usage_pattern(symbol: str) -> str:
    """Return a regular expression that is found in any SQL that may use the operator."""
    pattern = re.escape(symbol)
    if symbol in _KEYWORDS:
        pattern += rf"|(?i:(?<![a-z_])(?:{_KEYWORDS[symbol]})(?![a-z_]))"
    return f"{pattern}|!=" if symbol == "<>" else pattern


def _runs(sql: str, tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """Group the symbols that have nothing between them. Any other token is a group of one."""
    run: list[Token] = []
    for token in tokens:
        is_adjacent = bool(run) and run[-1].end + 1 == token.start
        if run and not (is_adjacent and _SYMBOLS.fullmatch(sql, run[-1].start, token.end + 1)):
            yield run
            run = []
        run.append(token)
    if run:
        yield run


def _source(sql: str, run: Sequence[Token]) -> str:
    return sql[run[0].start : run[-1].end + 1]
