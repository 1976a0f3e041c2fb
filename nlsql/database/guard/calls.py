"""The functions that a query calls, and whether it may."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from nlsql.database.guard.rules import BEFORE_TABLES, DOES_MORE, Access, Rules, fold
from nlsql.errors import RefusedError

_BEFORE_ALIASES = (TokenType.ALIAS, TokenType.R_PAREN, TokenType.ORDINALITY, TokenType.IDENTIFIER)
_NAME_END = re.compile(r"[\w$`\"\]]|[^\0-\x7f]")


@dataclass(frozen=True)
class _FunctionCall:
    name: str
    is_attribute: bool = False
    """Written as `x.name`, which is a column unless the table has none of that name."""
    is_plain: bool = False
    """Written as `name(`, with no schema, quotes or blank."""
    schema: tuple[str, ...] = ()


def check_calls(
    sql: str, tokens: Sequence[Token], statement: exp.Expr, rules: Rules, access: Access
) -> bool:
    """Refuse calls of denied functions. Return True if the engine must resolve some of them."""
    is_ambiguous = any(re.search(pattern, sql) for pattern in access.denied_operators)
    for call in _find_calls(sql, tokens, statement, rules, access):
        name = fold(call.name)
        is_denied = rules.denies_call(*call.schema, call.name) or rules.denies_call(call.name)
        if is_denied and name.rpartition(".")[2] not in access.allowed_functions:
            _refuse(".".join((*call.schema, call.name)), DOES_MORE)
        if name not in access.denied_functions:
            _check_known(call, access)
        elif rules.resolve_calls and (call.is_attribute or name in access.overloaded_functions):
            is_ambiguous = True
        elif not (call.is_plain and name in access.overloaded_functions):
            check_function(call.name, access)
    return is_ambiguous


def check_function(name: str, access: Access) -> None:
    if reason := access.denied_functions.get(fold(name)):
        _refuse(name, reason)


def _refuse(name: str, reason: str) -> None:
    raise RefusedError(f"The function {name} {reason}. If it is safe, add it to allow_functions.")


def _check_known(call: _FunctionCall, access: Access) -> None:
    known = access.known_functions
    # Not folded: with an accent, the name of a built-in function is free for another.
    if known is not None and call.name.lower() not in known:
        raise RefusedError(
            f"The function {call.name} is not one of the built-in functions that only read. "
            "If it exists and is safe, add it to allow_functions."
        )


def _find_calls(
    sql: str, tokens: Sequence[Token], statement: exp.Expr, rules: Rules, access: Access
) -> Iterator[_FunctionCall]:
    """Find the calls in the tokens, since the tree renames the functions that sqlglot knows."""
    labels = _labels_with_columns(tokens, statement, access)
    if rules.passes_functions_by_name:
        yield from _passed_by_name(tokens)
    for at, (token, following) in enumerate(zip_longest(tokens, tokens[1:])):
        is_qualified = at > 0 and tokens[at - 1].token_type is TokenType.DOT
        if following is None or following.token_type is not TokenType.L_PAREN:
            # PostgreSQL runs f(x) for `(x).f`, and for `x.f` if x has no such column.
            if is_qualified and rules.calls_by_attribute:
                yield _FunctionCall(token.text, is_attribute=True)
        elif token.start not in labels and _is_name(sql, token, access):
            is_bare = sql[token.start : following.start].lower() == token.text.lower()
            is_plain = is_bare and not is_qualified and not sql.endswith(".", 0, token.start)
            is_quoted = token.token_type is TokenType.IDENTIFIER
            # Two words, such as ORDER BY, can be one token.
            name = token.text if is_quoted else token.text.rpartition(" ")[2]
            yield _FunctionCall(name, is_plain=is_plain, schema=_schema_before(at, tokens))


def _schema_before(at: int, tokens: Sequence[Token]) -> tuple[str, ...]:
    names: list[str] = []
    while at > 1 and tokens[at - 1].token_type is TokenType.DOT:
        at -= 1 if tokens[at - 2].token_type is TokenType.DOT else 2
        names.insert(0, tokens[at].text)
    return tuple(names)


def _passed_by_name(tokens: Sequence[Token]) -> Iterator[_FunctionCall]:
    texts = [token.text for token in tokens]
    for at, text in enumerate(map(str.lower, texts)):
        following = [own for own in texts[at + 1 : at + 4] if own != "("]
        is_passed = text.startswith(("array", "map")) and following[1:2] == [","]
        if following and (is_passed or text == "apply"):
            yield _FunctionCall(following[0])


def _is_name(sql: str, token: Token, access: Access) -> bool:
    return bool(_NAME_END.match(sql, token.end)) or fold(token.text) in access.denied_functions


def _labels_with_columns(tokens: Sequence[Token], statement: exp.Expr, access: Access) -> set[int]:
    """Find where `name (a, b)` starts a CTE or an alias, and only looks like a call."""
    aliases = [
        alias for alias in statement.find_all(exp.TableAlias) if alias.this and alias.columns
    ]
    if not aliases:
        return set()
    previous = {token.start: last for last, token in pairwise(tokens)}
    ctes = {fold(cte.alias) for cte in statement.find_all(exp.CTE)}
    starts = set()
    for alias in aliases:
        if (last := previous.get(alias.this.meta.get("start"))) is None:
            continue
        # sqlglot reads `(SUMMARIZE f(x))` as a table and its alias, so the table must be real.
        word = fold(last.text)
        follows_table = (word in access.stored_names or word in ctes) and word not in BEFORE_TABLES
        if isinstance(alias.parent, exp.CTE) or last.token_type in _BEFORE_ALIASES or follows_table:
            starts.add(alias.this.meta["start"])
    return starts
