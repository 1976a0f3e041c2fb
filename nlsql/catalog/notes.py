"""Finding the tables that notes are about, and the keys that they declare."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from nlsql.catalog.search import COLUMN, Index, Postings
from nlsql.core.schema import ForeignKey, Schema, Table
from nlsql.database.guard.policy import matches
from nlsql.knowledge.entries import Domain, Join, TableName, TableNote
from nlsql.knowledge.knowledge import Knowledge
from nlsql.language.words import terms_of


class TableFinder:
    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables = tables
        self._by_name: dict[str, list[Table]] = defaultdict(list)
        for table in tables:
            self._by_name[table.path[-1].casefold()].append(table)

    def matching(self, pattern: str) -> list[Table]:
        is_plain = set(pattern).isdisjoint('*?["`')
        among = self._by_name.get(pattern.rpartition(".")[2].casefold()) if is_plain else None
        found = [table for table in among or self._tables if table.sql_name == pattern]
        return found or [table for table in among or self._tables if matches(table.path, [pattern])]

    def find(self, name: TableName, columns: Iterable[str] = ()) -> Table | None:
        """Find it in its own schema, or else by name, if only one namesake has the columns."""
        namesakes = self._by_name.get(name.name.casefold(), [])
        found = [table for table in namesakes if is_in_schema(table, name)] or namesakes
        if len(found) > 1:
            wanted = {column.casefold() for column in columns}
            found = [own for own in found if wanted <= {one.name.casefold() for one in own.columns}]
        return found[0] if len(found) == 1 else None


def is_in_schema(table: Table, name: TableName) -> bool:
    return bool(name.schema) and str(name.schema).casefold() in map(str.casefold, table.path[-2:-1])


def sql_names(table: Table, columns: Sequence[str]) -> tuple[str, ...]:
    """Spell these columns as the table does. Empty if it lacks any."""
    names = {column.name.casefold(): column.sql_name for column in table.columns}
    found = tuple(filter(None, (names.get(column.casefold()) for column in columns)))
    return found if len(found) == len(columns) else ()


@dataclass
class Placement:
    notes: dict[str, list[int]] = field(default_factory=dict)
    """Their places in the knowledge's list, by each table's `sql_name`."""
    keys: dict[str, list[ForeignKey]] = field(default_factory=dict)
    domains: dict[Domain, list[int]] = field(default_factory=dict)
    """The places of their tables in the index."""
    postings: Postings = field(default_factory=dict)


def place_knowledge(knowledge: Knowledge, schema: Schema, index: Index, database: str) -> Placement:
    finder = TableFinder(schema.tables)
    placed = _place_notes(knowledge.notes, finder, database)

    def places_of(names: Iterable[str]) -> list[int]:
        return list(dict.fromkeys(index.places[name] for name in names if name in index.places))

    placed.domains = {
        domain: places_of(own.sql_name for name in domain.tables for own in finder.matching(name))
        for domain in knowledge.domains
        if domain.database in (None, database)
    }
    texts = [(f"{own.name} {own.description}", places) for own, places in placed.domains.items()]
    for name, numbers in placed.notes.items():
        # The words of a profile are much the same for every table, and may be the data's.
        notes = [own for own in map(knowledge.notes.__getitem__, numbers) if not own.is_learned]
        texts += ((" ".join([own.text, *own.columns.values()]), places_of([name])) for own in notes)
    for text, places in texts:
        for term in set(terms_of(text)):
            placed.postings.setdefault(term, {}).update(dict.fromkeys(places, COLUMN))
    return placed


def _place_notes(notes: Sequence[TableNote], finder: TableFinder, database: str) -> Placement:
    found: dict[str, tuple[Table, list[int]]] = {}
    for place, note in enumerate(notes):
        for table in _tables_of(note, finder) if note.database in (None, database) else ():
            found.setdefault(table.sql_name, (table, []))[1].append(place)
    placed = Placement()
    for name, (table, places) in found.items():
        placed.notes[name] = _without_namesakes(places, notes, table)
        joins = (join for place in placed.notes[name] for join in notes[place].joins)
        if keys := list(filter(None, (_key_of(join, table, finder) for join in joins))):
            placed.keys[name] = keys
    return placed


def _without_namesakes(places: list[int], notes: Sequence[TableNote], table: Table) -> list[int]:
    """A raw table and a model often share a name, and this database may have only one of them."""
    raw = [place for place in places if notes[place].is_raw]
    named = {place: name for place in places if isinstance(name := notes[place].table, TableName)}
    models = [place for place in named if not (notes[place].is_raw or notes[place].is_learned)]
    is_raw = any(is_in_schema(table, named[place]) for place in raw)
    others = (models if is_raw else raw) if raw and models else []
    return [own for own in places if own not in others or is_in_schema(table, named[own])]


def _key_of(join: Join, table: Table, finder: TableFinder) -> ForeignKey | None:
    if not (target := finder.find(join.target, join.target_columns)):
        return None
    near, far = sql_names(table, join.columns), sql_names(target, join.target_columns)
    return ForeignKey(near, target.sql_name, far) if 0 < len(near) == len(far) else None


def _tables_of(note: TableNote, finder: TableFinder) -> list[Table]:
    if isinstance(note.table, str):
        return finder.matching(note.table)
    return list(filter(None, [finder.find(note.table, note.columns)]))
