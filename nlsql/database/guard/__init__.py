"""The first of three defences: only one statement that reads gets as far as the engine."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from nlsql.database.guard.calls import check_calls, check_function
from nlsql.database.guard.rules import BEFORE_TABLES, Access, Rules, fold
from nlsql.database.guard.tables import table_references
from nlsql.errors import RefusedError
from nlsql.sql.parse import parse

_READS = (exp.Query, exp.Values, exp.Pivot, exp.Summarize)
_EFFECTS = (
    *(exp.DML, exp.DDL, exp.Drop, exp.Command),
    *(exp.Into, exp.Lock, exp.NextValueFor, exp.FunctionSpecification, exp.QueryTransform),
)
_HARMLESS_TABLE_FUNCTIONS = {"sequence"}
_UTILITIES = (
    "Besides queries, only these run: EXPLAIN of a query, SHOW TABLES, SHOW SCHEMAS, "
    "SHOW COLUMNS FROM table, SHOW INDEXES FROM table and DESCRIBE table."
)


def check(sql: str, rules: Rules, access: Access) -> tuple[list[Token], exp.Expr]:
    """Raise RefusedError unless `sql` is one statement that only reads what it may."""
    tokens, statement = parse(sql, rules.dialect)
    if not isinstance(statement, _READS):
        if tokens[0].text.lower() in ("show", "desc", "describe", "explain"):
            raise RefusedError(_UTILITIES)
        raise RefusedError(f"Only SELECT queries run, and this starts with {tokens[0].text}.")
    if effect := statement.find(*_EFFECTS):
        raise RefusedError(f"Only reading is allowed, and this holds {effect.key.upper()}.")
    _check_syntax(sql, tokens, statement, rules)
    is_ambiguous = check_calls(sql, tokens, statement, rules, access)
    _check_table_functions(tokens, statement, rules)
    for table, is_cte in table_references(statement):
        access.check_table(table, rules, is_cte=is_cte)
    for name in _possible_table_names(tokens):
        access.check_name(name)
    for column in statement.find_all(exp.Column) if rules.reads_columns_as_tables else ():
        if column.table and rules.holds_secrets((column.table, column.name)):
            access.check_table((column.table, column.name), rules, is_cte=False)
    # Last, so that the engine sees nothing that is refused for another reason.
    if is_ambiguous and rules.resolve_calls:
        for name in sorted(rules.resolve_calls(sql)):
            check_function(name, access)
    return tokens, statement


def _check_syntax(sql: str, tokens: Sequence[Token], statement: exp.Expr, rules: Rules) -> None:
    code = _code_of(sql, tokens) if rules.refused_code else ""
    for text, refusals in ((sql, rules.refused_text), (code, rules.refused_code)):
        for pattern, reason in refusals.items():
            if re.search(pattern, text, re.IGNORECASE | re.DOTALL):
                raise RefusedError(reason)
    for query in statement.find_all(exp.Query):
        if query.args.get("settings"):
            raise RefusedError("A query cannot change settings. Give them in the database's URL.")
        if query.args.get("format"):
            raise RefusedError("A query cannot choose its FORMAT. Leave that out.")


def _code_of(sql: str, tokens: Sequence[Token]) -> str:
    """Drop the comments and empty the strings. A quoted name stands apart, as one word."""
    parts, end = [], 0
    for token in tokens:
        text = sql[token.start : token.end + 1]
        if token.token_type.name.endswith("STRING") and text[-1:] in "'\"$":
            text = " '' "
        elif token.token_type is TokenType.IDENTIFIER and not text[:1].isalnum():
            text = " {}{} ".format(text[0], re.sub(r"[^\w\\]", "_", text[1:-1]) + text[-1])
        parts.append(" " * (token.start > end) + text)
        end = token.end + 1
    return "".join(parts)


def _possible_table_names(tokens: Sequence[Token]) -> Iterator[str]:
    """Yield each token that could name a table, for the places where sqlglot sees none."""
    aliases = {name.text for last, name in pairwise(tokens) if last.token_type is TokenType.ALIAS}
    for last, token in pairwise(tokens):
        # SQLite and DuckDB take a string for a name where only a name can stand.
        is_value = token.token_type is TokenType.STRING and last.text.lower() not in BEFORE_TABLES
        is_name = token.token_type in (TokenType.VAR, TokenType.IDENTIFIER, TokenType.STRING)
        if is_name and not is_value and token.text not in aliases:
            yield token.text


def _check_table_functions(tokens: Sequence[Token], statement: exp.Expr, rules: Rules) -> None:
    for table in statement.find_all(exp.Table, exp.Lateral):
        function = table.this.expression if isinstance(table.this, exp.Dot) else table.this
        if isinstance(function, exp.Func):
            name = function.name if isinstance(function, exp.Anonymous) else function.sql_name()
            if {fold(name), fold(function.name)} & rules.denied_in_from:
                raise RefusedError(f"The table function {name} can read any table.")
    if not rules.has_pass_through:
        return
    for at, token in enumerate(tokens):
        if token.token_type is TokenType.TABLE and tokens[at + 1 : at + 2]:
            opening, *call = (part.text.lower() for part in tokens[at + 1 : at + 4])
            is_harmless = call[1:] == ["("] and call[0] in _HARMLESS_TABLE_FUNCTIONS
            if opening == "(" and not is_harmless:
                raise RefusedError("Table functions can pass any statement to another system.")
