"""Everything about a schema that a search needs, and that can be worked out ahead."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from nlsql.catalog.folding import folded
from nlsql.catalog.joins import with_likely_joins
from nlsql.database.schema import Table
from nlsql.events import OnProgress, Progress
from nlsql.words import terms_of

Postings = dict[str, dict[int, float]]
"""For each term, the tables that have it, by their place, and how much it says about them."""

NAME, COLUMN, COMMENT = 1.0, 0.55, 0.35
_TABLES_A_REPORT = 500


@dataclass(frozen=True)
class Index:
    tables: tuple[Table, ...]
    """Folded, and with their likely joins."""
    places: dict[str, int]
    """By `sql_name`. A table that is folded away has the place of the one that stands for it."""
    postings: Postings
    name_terms: tuple[frozenset[str], ...]
    neighbours: tuple[tuple[int, ...], ...]


def build_index(everything: Sequence[Table], on_progress: OnProgress) -> Index:
    def report(share: float) -> None:
        if len(everything) > _TABLES_A_REPORT:
            on_progress(Progress(f"Indexing {len(everything):,} tables", share))

    report(0)
    try:
        return _build(everything, report)
    finally:
        report(1)


def _build(everything: Sequence[Table], report: Callable[[float], None]) -> Index:
    tables = with_likely_joins(folded(everything))
    places = {
        name: place
        for place, table in enumerate(tables)
        for name in (table.sql_name, *table.look_alikes)
    }
    postings: Postings = defaultdict(dict)
    neighbours: list[set[int]] = [set() for _ in tables]
    for place, table in enumerate(tables):
        if place % _TABLES_A_REPORT == 0:
            report(0.5 + 0.5 * place / len(tables))
        for text, weight in _texts(table):
            for term in terms_of(text):
                postings[term][place] = max(weight, postings[term].get(place, 0))
        for key in table.foreign_keys:
            if (other := places.get(key.target_table, place)) != place:
                neighbours[place].add(other)
                neighbours[other].add(place)
    names = tuple(frozenset(terms_of(table.path[-1])) for table in tables)
    return Index(tuple(tables), places, dict(postings), names, tuple(map(tuple, neighbours)))


def _texts(table: Table) -> Iterator[tuple[str, float]]:
    yield table.name, COLUMN
    yield table.path[-1], NAME
    yield table.comment or "", COLUMN
    for column in table.columns:
        yield column.name, COLUMN
        yield column.comment or "", COMMENT
