"""What the wording of a question says about the SQL that it needs. It reads English and Chinese."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from nlsql.catalog.catalog import Catalog
from nlsql.catalog.matches import Match
from nlsql.catalog.values import literal
from nlsql.core.schema import Table
from nlsql.language.words import terms_of

_TABLES, _COLUMNS, _VALUES = 4, 5, 2
_AMOUNT = r"(?:\d+|one|two|three|four|five|six|seven|eight|nine|ten)"
_COMPARED = (
    r"(?:at least|at most|more than|fewer than|less than|no more than|between \w+ and|exactly)"
)


@dataclass(frozen=True)
class Cue:
    wording: str
    hint: str
    met_by: str
    """A pattern for SQL that does what the wording asks."""
    meaning: str


_MOST = (
    r"\b(?:the most(?! \w+(?:ive|ent|ant|ful|ous|ble|ly)\b)|most (?:common|frequent|often)\w*|"
    r"(?:greatest|largest|highest|maximum|most) number)\b|最多"
)
_FEWEST = (
    r"\b(?:fewest|least (?:common|frequent|number)\w*|(?:smallest|lowest) number|rarest)\b|最少"
)
NEGATION = re.compile(
    r"(?:\bnot\b|n't\b|\bno\b(?! more| less|\.)|\bnever\b|\bwithout\b|\bexcept\b)|没有|从未", re.I
)
CUES = (
    Cue(_MOST, "GROUP BY, ORDER BY count(*) DESC LIMIT 1", r"DESC\b.*LIMIT|MAX\(", "the most"),
    Cue(
        _FEWEST,
        "GROUP BY, ORDER BY count(*) ASC LIMIT 1",
        r"ORDER BY(?!.*DESC).*LIMIT|MIN\(",
        "the fewest",
    ),
    Cue(
        r"\bhow many\b|^count\b|\b(?:the|total|and) number of\b|多少[个名位家条]|数量",
        "count(*)",
        r"COUNT\(|SUM\(",
        "a count",
    ),
    Cue(r"\b(?:average|mean)\b|平均", "avg(", r"AVG\(|/", "an average"),
    Cue(r"\btotal(?! number)\b(?!\W*$)|\bsum of\b|总[和额]", "sum(", r"SUM\(|COUNT\(", "a total"),
    Cue(
        r"\b(?:different|distinct|unique)\b|不同",
        "DISTINCT",
        r"DISTINCT|GROUP BY|INTERSECT|EXCEPT|UNION",
        "distinct values",
    ),
    Cue(
        NEGATION.pattern,
        "NOT IN (SELECT",
        r"\bNOT\b(?! NULL)(?! [\w.]+ IS NULL)|<>|!=|EXCEPT|LEFT JOIN|IS NULL|= 0",
        "a negation",
    ),
    Cue(
        r"\bboth\b.*\band\b|\band also\b|既.*又",
        "INTERSECT",
        r"INTERSECT|HAVING|IN \(SELECT.*IN \(SELECT|EXISTS",
        "both of two things",
    ),
    Cue(
        r"\bor\b(?! (?:more|less|fewer|higher|lower|above|below|her|equal))|或",
        "OR",
        r"\bOR\b|UNION|\bIN \((?!SELECT)|NOT .*BETWEEN",
        "either of two things",
    ),
    Cue(r"\bdescending\b|降序", "ORDER BY, DESC", r"ORDER BY [^,]*DESC", "descending order"),
    Cue(
        r"\b(?:ascending|alphabetical\w*|sorted|ordered by)\b|升序",
        "ORDER BY",
        r"ORDER BY",
        "an order",
    ),
    Cue(
        r"\b(?:contain\w*|substring|start\w* with|end\w* with)\b.*['\"]|包含",
        "LIKE",
        r"LIKE",
        "a part of a text",
    ),
    Cue(
        r"\b(?:maximum|minimum|\w{3,}(?<!inter)(?<!requ)(?<!cont)(?<!inv)(?<!sugg)(?<!harv)est)\b|最[大小高低]",
        "",
        r"MAX\(|MIN\(|ORDER BY",
        "an extreme",
    ),
)
EACH = Cue(r"\b(?:each|per|every)\b|每", "GROUP BY", r"GROUP BY", "a figure for each")
_AT_LEAST = re.compile(
    rf"\b{_COMPARED} {_AMOUNT} (\w+(?: \w+)?)|\b{_AMOUNT} or more (\w+(?: \w+)?)", re.I
)
_HAVING = Cue("", "GROUP BY, HAVING count(*)", r"HAVING|\(SELECT COUNT\(", "a count for each")


@dataclass(frozen=True)
class Cues:
    """What one question suggests, against one schema. It gives hints and raises doubts."""

    terms: frozenset[str]
    tables: tuple[Table, ...]
    """Those that it names."""
    columns: tuple[str, ...]
    values: tuple[Match, ...]
    expected: tuple[Cue, ...]
    is_about_the_data: bool

    @property
    def hint(self) -> str:
        bare = [
            table.sql_name
            for table in self.tables
            if not any(one.startswith(f"{table.sql_name}.") for one in self.columns)
        ]
        values = [f"{match.table}.{match.column} = {literal(match.value)}" for match in self.values]
        return ", ".join(
            filter(None, [*self.columns, *bare, *values, *(cue.hint for cue in self.expected)])
        )


def read_question(question: str, catalog: Catalog) -> Cues:
    terms = frozenset(terms_of(question))
    likely = catalog.search(question)[:_TABLES]
    named = tuple(table for table in likely if terms.issuperset(terms_of(table.path[-1])))
    found = [
        (table, column)
        for table in likely
        for column in table.columns
        if (own := set(terms_of(column.name))) and own <= terms
        if len(own) == 1 or own - set(terms_of(table.name))
    ]
    in_named = {column.name.casefold() for table, column in found if table in named}
    columns = [
        f"{table.sql_name}.{column.sql_name}"
        for table, column in found
        if table in named or column.name.casefold() not in in_named
    ]
    schema_terms = catalog.index.postings
    matches = [match for match in catalog.values.like(question) if match.score == 1]
    matches = [
        match
        for match in matches
        if match.value.strip() in question[1:]
        or not all(term in schema_terms for term in terms_of(match.value))
    ]
    order = [table.sql_name for table in (*named, *likely)]
    matches.sort(key=lambda match: order.index(match.table) if match.table in order else len(order))
    best = {match.value.strip().casefold(): match for match in reversed(matches)}
    values = [
        match for name, match in best.items() if not any(name in other != name for other in best)
    ]
    column_terms = {term for _, column in found for term in terms_of(column.name)}
    cues = tuple(_cues(question, named, column_terms))
    return Cues(
        terms,
        named,
        tuple(columns[:_COLUMNS]),
        tuple(values[:_VALUES]),
        cues,
        bool(likely or values),
    )


def _cues(question: str, named: tuple[Table, ...], column_terms: set[str]) -> Iterator[Cue]:
    found = [
        (cue, match) for cue in CUES if (match := re.search(cue.wording, question, re.IGNORECASE))
    ]
    # "The average" may be a column, and "the number of" one that holds a count.
    cues = [cue for cue, match in found if not column_terms.intersection(terms_of(match[0]))]
    meanings = {cue.meaning for cue in cues}
    if meanings & {"the most", "the fewest"}:
        cues = [cue for cue in cues if cue.meaning != "an extreme"]
    if "descending order" in meanings:
        cues = [cue for cue in cues if cue.meaning != "an order"]
    yield from cues
    if meanings & {"a count", "an average", "a total", "an extreme"} and re.search(
        EACH.wording, question, re.I
    ):
        yield EACH
    if counted := _AT_LEAST.search(question):
        things = set(terms_of(counted[1] or counted[2]))
        if any(things.intersection(terms_of(table.path[-1])) for table in named):
            yield _HAVING
