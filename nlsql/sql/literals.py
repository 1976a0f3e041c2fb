"""A query's constants: those with which it chooses rows, and the query without any."""

import re
from decimal import Decimal, InvalidOperation
from itertools import zip_longest

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from nlsql.core.queries import Filters
from nlsql.core.schema import Schema
from nlsql.language.numbers import numbers_in
from nlsql.sql.parse import parse

_CHOOSING = (exp.Predicate, exp.Where, exp.Having, exp.Limit, exp.Offset, exp.Fetch, exp.WindowSpec)


def find_filters(statement: exp.Expr) -> Filters:
    """Collect the constants that choose rows. An answer may repeat these as conditions."""
    literals = [
        literal
        for literal in statement.find_all(exp.Literal)
        if isinstance(literal.find_ancestor(*_CHOOSING, exp.Select), _CHOOSING)
    ]
    return Filters(
        numbers=frozenset(number for literal in literals for number in literal_numbers(literal)),
        texts=frozenset(literal.name for literal in literals if literal.is_string),
        equalities=frozenset(
            (column.name, number)
            for literal in literals
            if isinstance(literal.parent, exp.EQ | exp.In)
            for column in literal.parent.find_all(exp.Column)
            for number in literal_numbers(literal)
        ),
    )


def literal_numbers(literal: exp.Literal) -> list[Decimal]:
    if literal.is_string:
        return numbers_in(literal.name)
    try:
        return [Decimal(literal.name)]
    except InvalidOperation:
        return []


def names_a_secret(sql: str, schema: Schema) -> bool:
    """Whether the SQL names a secret column, so that its constants may be secret values."""
    folded = sql.casefold()
    return any(name in folded for name in schema.secret_names)


def without_values(sql: str, schema: Schema, asked: str) -> str:
    """Return the query without the names and values that the schema and the question lack."""
    known = {
        name.casefold()
        for table in schema.tables
        for name in (*table.path, *(column.name for column in table.columns))
    }
    tokens, _ = parse(sql, schema.dialect)
    names: dict[str, str] = {}
    words = []
    for token, following in zip_longest(tokens, tokens[1:]):
        text, kind = token.text.casefold(), token.token_type
        is_call = following is not None and following.token_type is TokenType.L_PAREN
        word = sql[token.start : token.end + 1]
        if kind in (TokenType.VAR, TokenType.IDENTIFIER):
            if text not in known and not is_call:
                word = names.setdefault(text, f"name{len(names) + 1}")
        elif (kind is TokenType.NUMBER or "STRING" in kind.name) and text not in asked.casefold():
            word = "?"
        words.append(word)
    return re.sub(r" (?=[.,)])|(?<=[.(]) ", "", " ".join(words))
