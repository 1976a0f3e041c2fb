"""Giving a draft the shape that the question's words plainly call for."""

import re

from sqlglot import exp

from nlsql.agent.sql_only.cues import NEGATION, Reading
from nlsql.catalog.catalog import Catalog
from nlsql.catalog.joins import Paths
from nlsql.core.schema import Table
from nlsql.language.words import terms_of
from nlsql.sql.scope import Block, Place, blocks_of

_COMPARISONS: dict[type[exp.Binary], str] = {
    exp.GT: "(?:more|greater|higher|larger|bigger|later|heavier) than|over|above|after",
    exp.LT: "(?:less|fewer|lower|smaller|earlier|lighter) than|under|below|before",
    exp.GTE: "at least",
    exp.LTE: "at most",
}
_TESTS: tuple[type[exp.Binary], ...] = (exp.EQ, exp.NEQ, *_COMPARISONS)
_ASKS_FOR_A_FIGURE = re.compile(
    r"how many|how much|(?<!most )(?<!est )(?<!least )\bnumbers?\b|"
    r"\b(?:count|total|sum|average|mean|amount)",
    re.I,
)
_WORDS_TO_THE_NEGATED = 4


def shaped(statement: exp.Expr, question: str, reading: Reading, catalog: Catalog) -> exp.Expr:
    _mend_comparisons(statement, question)
    if not isinstance(statement, exp.Select):
        return statement
    _mend_figures(statement, question)
    return _without_any(blocks_of(statement, catalog.find), question, reading, catalog) or statement


def _mend_comparisons(statement: exp.Expr, question: str) -> None:
    """After 2010 is not in 2010."""
    for test in list(statement.find_all(*_TESTS)) if not NEGATION.search(question) else ():
        number = test.expression.name if isinstance(test.expression, exp.Literal) else ""
        if not number.isdigit() or len(re.findall(rf"\b{number}\b", question)) != 1:
            continue
        for kind, wording in _COMPARISONS.items():
            if re.search(
                rf"(?<!or )\b(?:{wording}) (?:the )?(?:age |year )?{number}\b", question, re.I
            ):
                test.replace(kind(this=test.this, expression=test.expression))


def _mend_figures(select: exp.Select, question: str) -> None:
    first, *others = select.selects
    is_a_column = isinstance(first, exp.Column) and not others and not select.args.get("group")
    if is_a_column and select.args.get("distinct") and question.lower().startswith("how many"):
        select.set("distinct", None)
        first.replace(exp.Count(this=exp.Distinct(expressions=[first.copy()])))
    where = select.args.get("where")
    if is_a_column and where and isinstance(where.this, exp.EQ) and where.this.this == first:
        # The greatest value is one value, however many rows have it.
        inner = where.this.expression.unnest()
        extreme = inner.selects[0] if isinstance(inner, exp.Select) else None
        if isinstance(extreme, exp.Max | exp.Min) and extreme.this.name == first.name:
            select.distinct(copy=False)
    # A count that only chooses the rows was not asked to be shown.
    choosing = [select.args[each] for each in ("having", "order") if select.args.get(each)]
    used = [each for clause in choosing for each in clause.find_all(exp.Count)]
    kept = [each for each in select.selects if each not in used]
    if kept and not _ASKS_FOR_A_FIGURE.search(question):
        select.set("expressions", kept)


def _without_any(
    blocks: list[Block], question: str, reading: Reading, catalog: Catalog
) -> exp.Select | None:
    """The rows of one table that have no match in another, as in "shops with no staff"."""
    top, negation = blocks[0], NEGATION.search(question)
    if not negation or top.select.find(
        exp.Group, exp.Having, exp.Or, exp.Like, exp.Between, exp.Limit
    ):
        return None
    before, after = question[: negation.start()], question[negation.end() :]
    subject = next((each for each in reading.tables if _is_in(each, terms_of(before))), None)
    negated = terms_of(after)[:_WORDS_TO_THE_NEGATED]
    absent = next(
        (each for each in reading.tables if each is not subject and _is_in(each, negated)), None
    )
    shown = [top.place(each) for one in top.select.selects for each in one.find_all(exp.Column)]
    if not (
        subject
        and absent
        and len(subject.primary_key) == 1
        and all(each and each.table.path == subject.path for each in shown)
    ):
        return None
    paths = Paths(catalog.index.tables).shortest([subject.sql_name], absent.sql_name)
    tests = _given_tests(blocks, question)
    inner = [(place, test) for place, test in tests if place.table.path != subject.path]
    joined = {hop.end.path for path in paths[:1] for hop in path}
    if len(paths) != 1 or any(
        place.table.path not in joined or test.expression.name not in after for place, test in inner
    ):
        return None
    dialect, key = catalog.database.schema.dialect, f"{subject.sql_name}.{subject.primary_key[0]}"

    def qualified(place: Place, test: exp.Binary, kind: type[exp.Binary]) -> exp.Expr:
        name = exp.to_column(f"{place.table.sql_name}.{place.column.sql_name}", dialect=dialect)
        return kind(this=name, expression=test.expression.copy())

    matched = exp.select(key, dialect=dialect).from_(subject.sql_name, dialect=dialect)
    matched.set("joins", [hop.join(hop.start, None, dialect) for hop in paths[0]])
    matched = matched.where(
        *(
            qualified(place, test, exp.EQ if isinstance(test, exp.NEQ) else type(test))
            for place, test in inner
        )
    )
    own = [
        qualified(place, test, type(test))
        for place, test in tests
        if place.table.path == subject.path
    ]
    select = exp.select(*(each.copy() for each in top.select.selects)).from_(
        subject.sql_name, dialect=dialect
    )
    for column in select.find_all(exp.Column):
        column.set("table", None)
    return select.where(*own, exp.to_column(key, dialect=dialect).isin(query=matched).not_())


def _given_tests(blocks: list[Block], question: str) -> list[tuple[Place, exp.Binary]]:
    """The comparisons of a column with a constant that the question has."""
    found = {
        (str(place), test.expression.name): (place, test)
        for block in blocks
        for test in block.own(*_TESTS)
        if isinstance(test.expression, exp.Literal) and test.expression.name in question
        if (place := block.place(test.this))
    }
    return list(found.values())


def _is_in(table: Table, terms: list[str]) -> bool:
    return set(terms).issuperset(terms_of(table.path[-1]))
