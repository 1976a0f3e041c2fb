"""Finding the tables that notes are about, and the keys that they declare."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from nlsql.catalog.search import COLUMN, Index, Postings
from nlsql.core.schema import ForeignKey, Schema, Table
from nlsql.database.guard.policy import matches
from nlsql.database.sources.source import Source
from nlsql.knowledge.entries import Domain, Join, LearnedFrom, TableName, TableNote
from nlsql.knowledge.knowledge import Knowledge
from nlsql.language.words import terms_of


class TableFinder:
    def __init__(self, tables: Sequence[Table], notes: Iterable[TableNote]) -> None:
        self._tables = tables
        self._by_name: dict[str, list[Table]] = defaultdict(list)
        for table in tables:
            self._by_name[table.path[-1].casefold()].append(table)
        self._resources: dict[str, dict[TableName, TableNote]] = defaultdict(dict)
        for note in notes:
            if note.dbt_kind and isinstance(note.table, TableName):
                self._resources[note.table.name.casefold()][note.table] = note

    def matching(self, pattern: str) -> list[Table]:
        is_plain = set(pattern).isdisjoint('*?["`')
        among = self._by_name.get(pattern.rpartition(".")[2].casefold()) if is_plain else None
        found = [table for table in among or self._tables if table.sql_name == pattern]
        return found or [table for table in among or self._tables if matches(table.path, [pattern])]

    def find(self, name: TableName, columns: Collection[str] = ()) -> Table | None:
        """Find it in its own schema, or else the namesake that has most of its columns."""
        namesakes = self._by_name.get(name.name.casefold(), [])
        found = [table for table in namesakes if is_in_schema(table, name)]
        resources = self._resources.get(name.name.casefold(), {})
        if not found:
            found = [own for own in namesakes if name not in resources or self._may_be(own, name)]
        columns = resources[name].columns if name in resources else columns
        best = max((_share(table, columns) for table in found), default=0) if found[1:] else 0
        found = [table for table in found if not best or _share(table, columns) == best]
        return found[0] if len(found) == 1 else None

    def _may_be(self, table: Table, name: TableName) -> bool:
        """A source and two models can share a name, and this database may have only one of them."""
        resources = self._resources[name.name.casefold()]
        namesakes = self._by_name[name.name.casefold()]

        def claim(other: TableName) -> tuple[bool, bool, float]:
            note = resources[other]
            return is_in_schema(table, other), note.dbt_kind == "model", _share(table, note.columns)

        elsewhere = [own for own in namesakes if own is not table]
        rivals = (one for one in resources if not any(is_in_schema(own, one) for own in elsewhere))
        return all(claim(name) > claim(other) for other in rivals if other != name)


def _share(table: Table, columns: Collection[str]) -> float:
    return sum(bool(sql_names(table, [name])) for name in columns) / (len(columns) or 1)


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


def place_knowledge(
    knowledge: Knowledge, schema: Schema, index: Index, source: Source
) -> Placement:
    finder = TableFinder(schema.tables, knowledge.notes)
    placed = _place_notes(knowledge.notes, finder, source)

    def places_of(names: Iterable[str]) -> list[int]:
        return list(dict.fromkeys(index.places[name] for name in names if name in index.places))

    placed.domains = {
        domain: places_of(own.sql_name for name in domain.tables for own in finder.matching(name))
        for domain in knowledge.domains
        if domain.database in (None, source.name)
    }
    texts = [(f"{own.name} {own.description}", places) for own, places in placed.domains.items()]
    for name, numbers in placed.notes.items():
        # The words of a profile are much the same for every table, and may be the data's.
        notes = [own for own in map(knowledge.notes.__getitem__, numbers) if not own.learned_from]
        texts += ((" ".join([own.text, *own.columns.values()]), places_of([name])) for own in notes)
    for text, places in texts:
        for term in set(terms_of(text)):
            placed.postings.setdefault(term, {}).update(dict.fromkeys(places, COLUMN))
    return placed


def _place_notes(notes: Sequence[TableNote], finder: TableFinder, source: Source) -> Placement:
    placed = Placement()
    is_from_it = cache(lambda own: LearnedFrom.of(source.identities, own.folder) == own)
    for place, note in enumerate(notes):
        is_its_own = not note.learned_from or is_from_it(note.learned_from)
        if not (is_its_own and note.database in (None, source.name)):
            continue
        for table in _tables_of(note, finder):
            placed.notes.setdefault(table.sql_name, []).append(place)
            for key in filter(None, (_key_of(join, table, finder) for join in note.joins)):
                key = replace(key, is_inferred=bool(note.learned_from))
                placed.keys.setdefault(table.sql_name, []).append(key)
    return placed


def _key_of(join: Join, table: Table, finder: TableFinder) -> ForeignKey | None:
    if not (target := finder.find(join.target, join.target_columns)):
        return None
    near, far = sql_names(table, join.columns), sql_names(target, join.target_columns)
    return ForeignKey(near, target.sql_name, far) if 0 < len(near) == len(far) else None


def _tables_of(note: TableNote, finder: TableFinder) -> list[Table]:
    if isinstance(note.table, str):
        return finder.matching(note.table)
    return list(filter(None, [finder.find(note.table, note.columns)]))
