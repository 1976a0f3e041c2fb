"""The first of three defences: only one statement that reads gets as far as the engine."""

from dataclasses import dataclass
from itertools import pairwise

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from nlsql.errors import RefusedError

MAX_SQL_CHARACTERS = 100_000
_READS = (exp.Query, exp.Values)
_EFFECTS = (exp.DML, exp.DDL, exp.Drop, exp.Command, exp.Into, exp.Lock, exp.NextValueFor)


@dataclass(frozen=True)
class Rules:
    dialect: str
    denied_functions: frozenset[str] = frozenset()


def check(sql: str, rules: Rules) -> None:
    """Raise RefusedError unless `sql` is one statement that only reads."""
    if len(sql) > MAX_SQL_CHARACTERS:
        raise RefusedError(f"The SQL is longer than {MAX_SQL_CHARACTERS:,} characters.")
    if "\0" in sql:
        raise RefusedError("The SQL holds a NUL character.")
    tokens, statement = _parse(sql, rules.dialect)
    if not isinstance(statement, _READS):
        raise RefusedError(f"Only SELECT queries run, and this starts with {tokens[0].text}.")
    if effect := statement.find(*_EFFECTS):
        raise RefusedError(f"Only reading is allowed, and this holds {effect.key.upper()}.")
    # Tokens keep a function's name as written; the tree renames the ones sqlglot knows.
    for token, following in pairwise(tokens):
        is_call = following.token_type is TokenType.L_PAREN
        if is_call and token.text.lower() in rules.denied_functions:
            raise RefusedError(f"The function {token.text} can do more than read.")


def _parse(sql: str, dialect_name: str) -> tuple[list[Token], exp.Expr]:
    dialect = Dialect.get_or_raise(dialect_name)
    try:
        tokens = dialect.tokenize(sql)
        parsed = dialect.parser().parse(tokens, sql)
    except ParseError as error:
        near = error.errors[0] if error.errors else {}
        place = f" at line {near['line']}, near {near['highlight']!r}" if near.get("line") else ""
        raise RefusedError(f"The SQL has a syntax error{place}.") from None
    except SqlglotError:
        raise RefusedError("The SQL has a quote or a comment that is not closed.") from None
    except RecursionError:
        raise RefusedError("The SQL is nested too deeply to check.") from None
    statements = [part for part in parsed if part and not isinstance(part, exp.Semicolon)]
    if len(statements) != 1:
        raise RefusedError(f"Exactly one statement can run, and this holds {len(statements)}.")
    return tokens, statements[0]
