"""A database's searchable catalog: its tables, their sampled values and the user's notes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from threading import RLock

from nlsql.catalog.matches import PROPER_NAME
from nlsql.catalog.search import COLUMN, Clue, Index, Postings, build_index, clues_in, rank, rarity
from nlsql.catalog.values import ValueIndex
from nlsql.core.cache import CATALOGS
from nlsql.core.lookup import find_table
from nlsql.core.schema import Table
from nlsql.database.database import Database
from nlsql.database.guard.policy import matches
from nlsql.events import OnProgress
from nlsql.knowledge.knowledge import Domain, Knowledge, TableNote
from nlsql.language.words import terms_of

_MIN_CACHED_TABLES = 100
_SEARCHING_SECONDS = 1
_CONTEXT = 0.5
_ESTIMATED_DIGITS = 2


@dataclass(frozen=True)
class RowCount:
    rows: int
    is_exact: bool


@dataclass(frozen=True)
class _AnnotatedIndex:
    version: str
    index: Index
    notes: dict[str, TableNote]
    domains: dict[Domain, list[int]]
    note_postings: Postings
    by_name: dict[str, Table]


class Catalog:
    def __init__(
        self,
        database: Database,
        knowledge: Knowledge | None = None,
        on_progress: OnProgress = lambda _: None,
        keeps_values: bool = False,
    ) -> None:
        self.database = database
        self.values = ValueIndex(database, lambda: self.index, is_kept=keeps_values)
        self._knowledge, self._on_progress = knowledge or Knowledge(), on_progress
        self._known: _AnnotatedIndex | None = None
        self._shown_counts: dict[str, int] = {}
        self._lock = RLock()

    @property
    def index(self) -> Index:
        return self._indexed().index

    @property
    def domains(self) -> dict[Domain, list[Table]]:
        tables = self.index.tables
        return {
            domain: [tables[place] for place in places]
            for domain, places in self._indexed().domains.items()
            if places
        }

    def refresh(self) -> None:
        self.database.notice_changes()
        self._indexed()

    def close(self) -> None:
        self.values.close()

    def find(self, name: str) -> Table | None:
        """Look up a table by name, with its inferred joins and look-alikes filled in."""
        by_name = self._indexed().by_name
        if not (table := by_name.get(name) or find_table(self.database.schema.tables, name)):
            return None
        place = self.index.places.get(table.sql_name)
        entry = table if place is None else self.index.tables[place]
        return replace(table, foreign_keys=entry.foreign_keys, look_alikes=entry.look_alikes)

    def counts_to_show(self, tables: Sequence[Table]) -> list[RowCount | None]:
        """Return the sizes of those tables that have been sampled, and note them as shown."""
        # A server's rows change unnoticed while a count of them is cached.
        may_be_stale = self.database.source.data_version() is None
        counts: list[RowCount | None] = []
        for table, size in zip(tables, self.values.sizes(tables), strict=True):
            # One table's size would pass for that of all its look-alikes.
            if size is None or table.look_alikes:
                counts.append(None)
                continue
            rows, is_estimate = size
            if is_estimate:
                rows = round(rows, _ESTIMATED_DIGITS - len(str(rows)))
            self._shown_counts[table.name] = rows
            counts.append(RowCount(rows, is_exact=not (is_estimate or may_be_stale)))
        return counts

    def row_counts(self) -> Mapping[str, int]:
        """Return the counts shown so far, by table name. Estimates are rounded, as shown."""
        return dict(self._shown_counts)

    def with_notes(self, table: Table) -> Table:
        """Return the table with the user's notes placed before the database's own comments."""
        if not (note := self._indexed().notes.get(table.sql_name)):
            return table
        of_columns = {name.casefold(): text for name, text in note.columns.items()}
        columns = tuple(
            replace(column, comment=_joined(of_columns.get(column.name.casefold()), column.comment))
            for column in table.columns
        )
        return replace(table, columns=columns, comment=_joined(note.text, table.comment))

    def search(
        self, text: str, *, context: str = "", used: Iterable[str] = (), is_thorough: bool = False
    ) -> list[Table]:
        """Return the tables that the text is about, best first.

        Words in `context` weigh less, and tables named in `used` get a large boost. With
        `is_thorough`, any word that matches no name is also looked for among the values.
        """
        known = self._indexed()
        index, clues = known.index, {}
        defined = " ".join(
            definition.text
            for definition in self._knowledge.definitions_for(f"{text} {context}")
            if definition.database in (None, self.database.name)
        )
        for term, clue in clues_in(context, index, known.note_postings).items():
            clues[term] = {place: score * _CONTEXT for place, score in clue.items()}
        clues |= clues_in(f"{text} {defined}", index, known.note_postings)
        unknown = {term for term in terms_of(text) if not (clues.get(term) or term.isdigit())}
        needs_values = is_thorough or not any(clues.values())
        if unknown and (
            needs_values or unknown.intersection(terms_of(" ".join(PROPER_NAME.findall(text))))
        ):
            likely = [index.tables[place] for place in rank(clues, index)]
            self.values.learn(list(dict.fromkeys([*likely, *index.tables])), _SEARCHING_SECONDS)
        clues |= self._value_clues(text, index)
        for table in filter(None, map(self.find, used)):
            if (place := index.places.get(table.sql_name)) is not None:
                clues[f"table {place}"] = {place: 2 * rarity(1, index)}
        return [index.tables[place] for place in rank(clues, index)]

    def _value_clues(self, text: str, index: Index) -> dict[str, Clue]:
        found: dict[str, Clue] = defaultdict(dict)
        for match in self.values.like(text):
            found[f"value {match.value.casefold()}"][index.places[match.table]] = match.score
        return {
            name: {
                place: score * COLUMN * rarity(len(clue), index) for place, score in clue.items()
            }
            for name, clue in found.items()
        }

    def _indexed(self) -> _AnnotatedIndex:
        schema = self.database.schema
        with self._lock:
            if self._known is None or self._known.version != schema.version:
                self._known = self._with_knowledge(self._load_index(), schema.version)
            return self._known

    def _load_index(self) -> Index:
        schema, source = self.database.schema, self.database.source
        if len(schema.tables) < _MIN_CACHED_TABLES or (source.is_temporary and source.files):
            return build_index(schema.tables, self._on_progress)
        subject = ("index", source.cache_key)
        index = None if source.refresh else CATALOGS.load(subject, schema.version)
        if not isinstance(index, Index):
            index = build_index(schema.tables, self._on_progress)
            CATALOGS.store(subject, schema.version, index)
        return index

    def _with_knowledge(self, index: Index, version: str) -> _AnnotatedIndex:
        own = (None, self.database.name)
        notes = {
            table.sql_name: note
            for note in self._knowledge.notes
            if note.database in own
            for table in _matching(index, [note.table])
        }
        domains = {
            domain: [index.places[table.sql_name] for table in _matching(index, domain.tables)]
            for domain in self._knowledge.domains
            if domain.database in own
        }
        texts = [
            (" ".join([note.text, *note.columns.values()]), [index.places[name]])
            for name, note in notes.items()
        ]
        texts += [
            (f"{domain.name} {domain.description}", places) for domain, places in domains.items()
        ]
        note_postings: Postings = defaultdict(dict)
        for text, places in texts:
            for term in terms_of(text):
                note_postings[term] |= dict.fromkeys(places, COLUMN)
        by_name = {table.name: table for table in self.database.schema.tables}
        return _AnnotatedIndex(version, index, notes, domains, dict(note_postings), by_name)


def _matching(index: Index, patterns: Sequence[str]) -> list[Table]:
    if all(pattern in index.places for pattern in patterns):
        return [index.tables[index.places[pattern]] for pattern in patterns]
    return [table for table in index.tables if matches(table.path, patterns)]


def _joined(*texts: str | None) -> str | None:
    return "; ".join(filter(None, texts)) or None
