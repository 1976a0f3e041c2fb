"""Signs that a small model's query is not the one that the question asks for."""

import re
from collections.abc import Iterator

from sqlglot import exp

from nlsql.agent.sql_only.cues import NEGATION, Cues
from nlsql.catalog.values import is_date, literal
from nlsql.core.origin import HUNDRED, NEUTRAL
from nlsql.language.figures import find_figures
from nlsql.language.words import CJK, equivalents, terms_of
from nlsql.sql.literals import literal_numbers

_NAMING = frozenset(terms_of("name title label first last full"))


def doubts_about(statement: exp.Expr, asked: str, cues: Cues) -> Iterator[str]:
    """Yield each doubt. `asked` is the question, with whatever else may give it a constant."""
    sql = statement.sql()
    if not (cues.is_about_the_data or CJK.search(asked) or "\nSELECT" in asked):
        yield "no word of the question matches this database"
    for cue in cues.expected:
        if not re.search(cue.met_by, sql, re.IGNORECASE):
            yield f"the question asks for {cue.meaning}"
    is_excluding = any(negation.find(exp.Select) for negation in statement.find_all(exp.Not))
    if is_excluding and not NEGATION.search(asked):
        yield "the question excludes nothing"
    yield from _about_constants(statement, asked, cues)
    used = {
        term for node in statement.find_all(exp.Table, exp.Column) for term in terms_of(node.name)
    }
    for table in cues.tables:
        if not used.issuperset(terms_of(table.path[-1])):
            yield f"the question names {table.name}"
    if not CJK.search(asked) and isinstance(statement, exp.Select) and len(statement.selects) > 1:
        known = {other for term in terms_of(asked) for other in (term, *equivalents(term))}
        for column in (projection.unalias() for projection in statement.selects):
            if isinstance(column, exp.Column) and not _is_asked_for(column.name, known):
                yield f"the question does not ask for {column.name}"


def _invented(statement: exp.Expr, asked: str, cues: Cues) -> list[exp.Literal]:
    """Return the constants in its conditions that come from nowhere."""
    numbers = {value for figure in find_figures(asked) for value in figure.values} | {
        *NEUTRAL,
        HUNDRED,
    }
    terms = set(terms_of(asked)) | {term for match in cues.values for term in terms_of(match.value)}

    def is_given(constant: exp.Literal) -> bool:
        if is_date(constant.name):
            return True
        words = terms_of(constant.name)
        if constant.is_number or (words and all(map(str.isdigit, words))):
            return any(
                numbers & {number - 1, number, number + 1} for number in literal_numbers(constant)
            )
        # 'France' for French, and 'F' for female.
        starts = {term[:2] for term in terms} | {term[0] for term in terms}
        return (
            CJK.search(asked) is not None
            or not words
            or any(word in terms or (len(words) == 1 and word[:2] in starts) for word in words)
        )

    constants = (
        node
        for node in statement.find_all(exp.Literal)
        if node.find_ancestor(exp.Where, exp.Having)
    )
    return [
        node for node in constants if isinstance(node.parent, exp.Predicate) and not is_given(node)
    ]


def _about_constants(statement: exp.Expr, asked: str, cues: Cues) -> Iterator[str]:
    for constant in _invented(statement, asked, cues):
        yield f"the question does not give {constant.sql()}"
    constants = list(statement.find_all(exp.Literal))
    written = {
        number + step
        for node in constants
        for number in literal_numbers(node)
        for step in (-1, 0, 1)
    }
    for figure in find_figures(asked.partition("\n")[0]):
        if not (figure.values & written or figure.values & NEUTRAL or figure.is_spelled):
            yield f"the question gives {figure.text}"
    texts = " ".join(node.name for node in statement.find_all(exp.Literal, exp.Column)).casefold()
    for match in cues.values:
        value = match.value.strip()
        if value in asked[1:] and not value.islower() and value.casefold() not in texts:
            yield f"the question gives {literal(value)}"


def _is_asked_for(name: str, known: set[str]) -> bool:
    terms = terms_of(name)
    is_part = any(len(word) > 2 and word in term for word in known for term in terms)
    return is_part or bool((known | _NAMING).intersection(terms))
