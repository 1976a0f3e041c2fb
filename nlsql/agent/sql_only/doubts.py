"""Signs that a small model's query is not the one that the question asks for."""

import re
from collections.abc import Iterator

from sqlglot import exp

from nlsql.agent.sql_only.cues import NEGATION, Reading
from nlsql.catalog.values import literal
from nlsql.core.origin import HUNDRED, NEUTRAL
from nlsql.language.figures import find_figures
from nlsql.language.words import CJK, equivalents, terms_of
from nlsql.sql.literals import literal_numbers

_NAMING = frozenset(terms_of("name title label first last full"))


def doubts_about(statement: exp.Expr, asked: str, reading: Reading) -> Iterator[str]:
    """`asked` is the question, with whatever else may give it a constant."""
    sql = statement.sql()
    if not (reading.is_about_the_data or CJK.search(asked) or "\nSELECT" in asked):
        yield "no word of the question matches this database"
    for cue in reading.cues:
        if not re.search(cue.met_by, sql, re.IGNORECASE):
            yield f"the question asks for {cue.meaning}"
    is_excluding = any(each.find(exp.Select) for each in statement.find_all(exp.Not))
    if is_excluding and not NEGATION.search(asked):
        yield "the question excludes nothing"
    yield from _about_constants(statement, asked, reading)
    used = {
        term for each in statement.find_all(exp.Table, exp.Column) for term in terms_of(each.name)
    }
    for table in reading.tables:
        if not used.issuperset(terms_of(table.path[-1])):
            yield f"the question names {table.name}"
    if not CJK.search(asked) and isinstance(statement, exp.Select) and len(statement.selects) > 1:
        known = {other for term in terms_of(asked) for other in (term, *equivalents(term))}
        for column in (each.unalias() for each in statement.selects):
            if isinstance(column, exp.Column) and not _is_asked_for(column.name, known):
                yield f"the question does not ask for {column.name}"


def invented(statement: exp.Expr, asked: str, reading: Reading) -> list[exp.Literal]:
    """The constants in its conditions that come from nowhere."""
    numbers = {value for each in find_figures(asked, "en") for value in each.values} | {
        *NEUTRAL,
        HUNDRED,
    }
    terms = set(terms_of(asked)) | {
        term for each in reading.values for term in terms_of(each.value)
    }

    def is_given(constant: exp.Literal) -> bool:
        words = terms_of(constant.name)
        if constant.is_number or (words and all(map(str.isdigit, words))):
            return any(numbers & {each - 1, each, each + 1} for each in literal_numbers(constant))
        # 'France' for French, and 'F' for female.
        starts = {term[:2] for term in terms} | {term[0] for term in terms}
        return (
            CJK.search(asked) is not None
            or not words
            or any(word in terms or (len(words) == 1 and word[:2] in starts) for word in words)
        )

    constants = (
        each
        for each in statement.find_all(exp.Literal)
        if each.find_ancestor(exp.Where, exp.Having)
    )
    return [
        each for each in constants if isinstance(each.parent, exp.Predicate) and not is_given(each)
    ]


def _about_constants(statement: exp.Expr, asked: str, reading: Reading) -> Iterator[str]:
    for constant in invented(statement, asked, reading):
        yield f"the question does not give {constant.sql()}"
    constants = list(statement.find_all(exp.Literal))
    written = {
        number + step
        for each in constants
        for number in literal_numbers(each)
        for step in (-1, 0, 1)
    }
    for figure in find_figures(asked.partition("\n")[0], "en"):
        if not (figure.values & written or figure.values & NEUTRAL or figure.is_spelled):
            yield f"the question gives {figure.text}"
    texts = " ".join(each.name for each in statement.find_all(exp.Literal, exp.Column)).casefold()
    for match in reading.values:
        value = match.value.strip()
        if value in asked[1:] and not value.islower() and value.casefold() not in texts:
            yield f"the question gives {literal(value)}"


def _is_asked_for(name: str, known: set[str]) -> bool:
    terms = terms_of(name)
    is_part = any(len(word) > 2 and word in term for word in known for term in terms)
    return is_part or bool((known | _NAMING).intersection(terms))
