"""The constants with which a query chooses rows. An answer may repeat these as conditions."""

from decimal import Decimal, InvalidOperation

from sqlglot import exp

from nlsql.numbers import numbers_in
from nlsql.results import Filters

_CHOOSING = (exp.Predicate, exp.Where, exp.Having, exp.Limit, exp.Offset, exp.Fetch, exp.WindowSpec)


def find_filters(statement: exp.Expr) -> Filters:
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
