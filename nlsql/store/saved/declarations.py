"""Asking the model which of its constants move with the calendar, and verifying what it says.

On the day it is asked, "last month" and "November 2026" give the same SQL. Code does not read the
question to tell them apart.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from nlsql.core.origin import HUNDRED
from nlsql.core.results import Result, cell_text
from nlsql.errors import BudgetError, ModelError, UsageError
from nlsql.language.periods import fill_dates, respell_dates
from nlsql.model.reply import read_json_object
from nlsql.prompts import read_text
from nlsql.sql.parse import parse
from nlsql.sql.placeholders import blanked, standardised

_QUESTIONS = 4
_DAYS_IN_A_LEAP_YEAR = 366
_LANGUAGES = ("en", "zh", "de", "es", "fr", "ja")
_YEAR = re.compile(r"(?:19|20)\d\d")
_WHOLE_NUMBER = re.compile(r"(?!100\b)[1-9]\d*(?:\.0*)?")
_TIME_OR_WILDCARD = re.compile(r"[ T]\d\d:.*|-?%")
# Directly under these, a number says how to cut, order or round.
_LAYOUT = (
    *(exp.Limit, exp.Offset, exp.Fetch, exp.Ordered, exp.Group, exp.WindowSpec, exp.DataTypeParam),
    *(exp.Round, exp.Substring, exp.Left, exp.Right, exp.Lag, exp.Lead, exp.Ntile),
)
# Directly under these, 1 counts, flags or scales.
_COUNTING = (
    *(exp.Select, exp.Alias, exp.Where, exp.AggFunc, exp.If, exp.Case, exp.Coalesce),
    *(exp.Add, exp.Sub, exp.Mul, exp.Div),
)


@dataclass(frozen=True)
class _Constant:
    step: str
    text: str
    """As it is written, with any quotes."""
    start: int | None = None
    """Its place in the step's SQL, if a placeholder could stand there."""


def declare_constants(
    results: Sequence[Result],
    asked: Sequence[str],
    dialects: Mapping[str, str],
    today: date,
    consult: Callable[[str], str] | None,
) -> dict[str, str]:
    """Return each query's SQL by its id, with a placeholder for each constant that moves."""
    queries = {result.id: result.query.written for result in results if result.query}
    constants = [constant for result in results for constant in _constants(result, dialects)]
    if consult is None:
        _refuse_unnamed_years(constants, asked)
    if not constants or consult is None:
        return queries
    try:
        reply = read_json_object(consult(_prompt(results, constants, asked, today))) or {}
    except (BudgetError, ModelError) as error:
        raise UsageError(f"the model could not say which of its constants move. {error}") from None
    texts = [_declared(own, reply.get(str(at)), today) for at, own in enumerate(constants, 1)]
    queries = _replaced(queries, constants, texts)
    for result in results:
        if result.query:
            # Raises if a placeholder now stands where it could not be filled in.
            standardised(queries[result.id], dialects[result.query.database])
    return queries


def _refuse_unnamed_years(constants: Sequence[_Constant], asked: Sequence[str]) -> None:
    """A date from nowhere may stand for a moving one. A period ends in the year after its own."""
    named = {int(year) + step for year in _YEAR.findall(" ".join(asked)) for step in (0, 1)}
    for constant in constants:
        if not named.issuperset(map(int, _YEAR.findall(constant.text))):
            raise UsageError(f"its query has {constant.text}, a year that the question lacks")


def _constants(result: Result, dialects: Mapping[str, str]) -> Iterator[_Constant]:
    """Yield whatever may stand for a period, or for its length. Too many cost only a question."""
    if not result.query:
        inherited = {value for cell in result.operands for value in cell.origin.assumed}
        for value in sorted(result.origins[0].assumed - inherited - {HUNDRED}):
            if value <= _DAYS_IN_A_LEAP_YEAR and not value % 1:
                yield _Constant(result.id, cell_text(value))
        return
    sql, dialect = result.query.written, dialects[result.query.database]
    tokens, statement = parse(blanked(sql, dialect), dialect)
    harmless = {node.meta.get("start") for node in statement.walk() if _is_harmless(node)}
    for token in tokens:
        if token.start not in harmless and _may_be_a_period(token):
            yield _Constant(result.id, sql[token.start : token.end + 1], token.start)
    aliases = {alias.alias for alias in statement.find_all(exp.Alias)}
    for name in dict.fromkeys(node.name for node in statement.find_all(exp.Table, exp.Column)):
        if _YEAR.search(name) and name not in aliases:
            yield _Constant(result.id, name)


def _is_harmless(node: exp.Expr) -> bool:
    if isinstance(node, exp.Literal) and node.is_number:
        return isinstance(node.parent, _LAYOUT + (_COUNTING if node.to_py() == 1 else ()))
    return isinstance(node, exp.Identifier)


def _may_be_a_period(token: Token) -> bool:
    if token.token_type is TokenType.NUMBER:
        return bool(_WHOLE_NUMBER.fullmatch(token.text))
    return "STRING" in token.token_type.name and (
        any(map(str.isdigit, token.text)) or _plain(token.text) in _calendar_names()
    )


@cache
def _calendar_names() -> frozenset[str]:
    from babel.dates import get_day_names, get_month_names

    return frozenset(
        _plain(name)
        for language in _LANGUAGES
        for names in (
            get_month_names("wide", locale=language),
            get_month_names("abbreviated", locale=language),
            get_day_names("wide", locale=language),
        )
        for name in names.values()
    )


def _plain(name: str) -> str:
    return name.casefold().strip(" .%")


def _prompt(
    results: Sequence[Result], constants: Sequence[_Constant], asked: Sequence[str], today: date
) -> str:
    steps = {
        result.id: result.query.written if result.query else str(dict(result.arguments))
        for result in results
    }
    numbered = list(enumerate(constants, 1))
    steps = _replaced(steps, constants, [f"{own.text} /* {at} */" for at, own in numbered])
    return read_text("declare_constants.txt").format(
        today=f"{today:%A}, {today}",
        questions="\n".join(f"Question: {question}" for question in asked[-_QUESTIONS:]),
        steps="\n".join(f"{name}: {text}" for name, text in steps.items()),
        constants="\n".join(f"{at}. {own.text} in {own.step}" for at, own in numbered),
    )


def _declared(constant: _Constant, declaration: object, today: date) -> str:
    """Return what to save in the constant's place."""
    said = respell_dates(declaration.strip("'\" ")) if isinstance(declaration, str) else ""
    if said.lower() == "fixed":
        return constant.text
    if said.lower() == "moves" or ("{{" in said and constant.start is None):
        raise UsageError(f"{constant.text} moves with the calendar, and no placeholder gives it")
    try:
        given = fill_dates(said, today)
    except (ValueError, OverflowError):
        given = said
    if given == said:
        raise UsageError(f"the model did not say whether {constant.text} is fixed or moves")
    ran = constant.text.strip("'\"")
    if given != ran and not (
        ran.startswith(given) and _TIME_OR_WILDCARD.fullmatch(ran, len(given))
    ):
        raise UsageError(f"the model declared {constant.text} as {said}, which gives {given}")
    return constant.text.replace(given, said, 1)


def _replaced(
    steps: Mapping[str, str], constants: Sequence[_Constant], texts: Sequence[str]
) -> dict[str, str]:
    changed = dict(steps)
    # From the end, so that each place is still right when its turn comes.
    for constant, text in reversed(list(zip(constants, texts, strict=True))):
        if (start := constant.start) is not None:
            sql = changed[constant.step]
            changed[constant.step] = sql[:start] + text + sql[start + len(constant.text) :]
    return changed
