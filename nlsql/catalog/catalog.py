"""A database's searchable catalog: its tables, their sampled values and the user's notes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from threading import RLock
from typing import TYPE_CHECKING, TypeVar, cast

from nlsql.catalog.matches import PROPER_NAME
from nlsql.catalog.notes import Placement, place_knowledge, sql_names
from nlsql.catalog.search import (
    COLUMN,
    OPERATIONS,
    Clue,
    Index,
    build_index,
    clues_in,
    rank,
    rarity,
    with_keys,
)
from nlsql.catalog.values import ValueIndex
from nlsql.core.cache import CATALOGS
from nlsql.core.lookup import find_table
from nlsql.core.schema import Table
from nlsql.database.database import Database
from nlsql.events import OnProgress
from nlsql.knowledge.entries import Domain, TableNote
from nlsql.knowledge.knowledge import Knowledge
from nlsql.language.words import stem, terms_of, words_of
from nlsql.model.encoder import Encoder

if TYPE_CHECKING:
    from nlsql.catalog.vectors import Vectors

MAX_SHOWN_TABLES = 12
_MIN_FOREIGN_WORDS = 3
_MIN_CACHED_TABLES = 100
_SEARCHING_SECONDS = 1
_MAX_TABLES_OF_A_WORD = 200
_CONTEXT = 0.5
_ESTIMATED_DIGITS = 2
_Cached = TypeVar("_Cached")


@dataclass(frozen=True)
class RowCount:
    rows: int
    is_exact: bool


@dataclass(frozen=True)
class _AnnotatedIndex:
    version: str
    index: Index
    placed: Placement
    by_name: dict[str, Table]


class Catalog:
    def __init__(
        self,
        database: Database,
        knowledge: Knowledge | None = None,
        on_progress: OnProgress = lambda _: None,
        keeps_values: bool = False,
        encoder: Encoder | None = None,
    ) -> None:
        self._encoder = encoder
        self._vectors: tuple[str, Vectors] | None = None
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
            for domain, places in self._indexed().placed.domains.items()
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
        """Do as `counts` does, and note that the model may repeat them."""
        counts = self.counts(tables)
        pairs = zip(tables, counts, strict=True)
        self._shown_counts |= {table.name: count.rows for table, count in pairs if count}
        return counts

    def counts(self, tables: Sequence[Table]) -> list[RowCount | None]:
        """Return the sizes of those tables that have been sampled."""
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
            counts.append(RowCount(rows, is_exact=not (is_estimate or may_be_stale)))
        return counts

    def row_counts(self) -> Mapping[str, int]:
        """Return the counts shown so far, by table name. Estimates are rounded, as shown."""
        return dict(self._shown_counts)

    def with_notes(self, table: Table) -> Table:
        """Return the table with the user's notes placed before the database's own comments."""
        if not (notes := [note for note in self._notes_on(table) if not note.learned_from]):
            return table
        texts = [{name.casefold(): text for name, text in note.columns.items()} for note in notes]
        columns = tuple(
            replace(
                one, comment=_joined(*(own.get(one.name.casefold()) for own in texts), one.comment)
            )
            for one in table.columns
        )
        keys = (table.primary_key, *(sql_names(table, note.primary_key) for note in notes))
        comment = _joined(*(note.text for note in notes), table.comment)
        return replace(
            table, columns=columns, comment=comment, primary_key=next(filter(None, keys), ())
        )

    def profile(self, table: Table) -> dict[str, str]:
        """Return what `nlsql learn` found, by the name of the table or of a column of it."""
        open_columns = {own.name: own.sql_name for own in table.columns if not own.is_secret}
        found = {}
        for note in self._notes_on(table) if not self.database.source.is_private else ():
            # A note on the table, or on another column, may quote one that is now secret.
            if note.learned_from and note.columns.keys() <= open_columns.keys():
                found[table.sql_name] = note.text
                found |= {
                    f"{table.sql_name}.{open_columns[name]}": text
                    for name, text in note.columns.items()
                }
        return {name: text for name, text in found.items() if text}

    def _notes_on(self, table: Table) -> list[TableNote]:
        placed = self._indexed().placed.notes
        places = next(filter(None, map(placed.get, (table.sql_name, *table.look_alikes))), ())
        return [self._knowledge.notes[place] for place in places]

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
            word
            for definition in self._knowledge.definitions_for(f"{text} {context}")
            if definition.database in (None, self.database.name)
            for word in words_of(definition.meaning)
            # A word that many tables have picks out none, and is the slowest to rank by.
            if len(known.placed.postings.get(stem(word), ())) <= _MAX_TABLES_OF_A_WORD
        )
        for term, clue in clues_in(context, index, known.placed.postings).items():
            clues[term] = {place: score * _CONTEXT for place, score in clue.items()}
        clues |= clues_in(f"{text} {defined}", index, known.placed.postings)
        unknown = {term for term in terms_of(text) if not (clues.get(term) or term.isdigit())}
        needs_values = is_thorough or not any(clues.values())
        if unknown and (
            needs_values or unknown.intersection(terms_of(" ".join(PROPER_NAME.findall(text))))
        ):
            likely = [index.tables[place] for place in rank(clues, index)]
            self.values.learn(list(dict.fromkeys([*likely, *index.tables])), _SEARCHING_SECONDS)
        clues |= self._value_clues(text, index)
        if self.words_find_little(text):
            for term, clue in self._clues_by_meaning(text, index).items():
                clues[term] = clue | clues.get(term, {})
        for table in filter(None, map(self.find, used)):
            if (place := index.places.get(table.sql_name)) is not None:
                clues[f"table {place}"] = {place: 2 * rarity(1, index)}
        return [index.tables[place] for place in rank(clues, index)]

    def words_find_little(self, text: str) -> bool:
        """Whether the text seems to be in another language than the schema and its notes."""
        from nlsql.language.vocabulary import language_of

        known = self._indexed()
        if text.isascii() and len(text.split()) < _MIN_FOREIGN_WORDS:
            return False
        terms = [term for term in terms_of(text) if not term.isdigit() and term not in OPERATIONS]
        found = sum(term in known.index.postings or term in known.placed.postings for term in terms)
        return bool(terms) and 2 * found <= len(terms) and language_of(text) != "en"

    def _clues_by_meaning(self, text: str, index: Index) -> dict[str, Clue]:
        encoder = self._encoder if len(index.tables) > MAX_SHOWN_TABLES else None
        if not (encoder and (embed := encoder.load())):
            return {}
        from nlsql.catalog.vectors import build_vectors, clues_by_meaning

        with self._lock:
            version = self.database.schema.version
            if self._vectors is None or self._vectors[0] != version:
                make = partial(build_vectors, index, embed, self._on_progress)
                self._vectors = version, self._cached("meaning", make, encoder.name)
            return clues_by_meaning(text, self._vectors[1], index, embed)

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
                self._known = self._annotated_index()
            return self._known

    def _cached(
        self, kind: str, make: Callable[[], _Cached], variant: str = "", version: object = None
    ) -> _Cached:
        schema, source = self.database.schema, self.database.source
        if len(schema.tables) < _MIN_CACHED_TABLES or (source.is_temporary and source.files):
            return make()
        key = replace(source.cache_key, variant=source.cache_key.variant + variant)
        subject, version = (kind, key), (schema.version, version)
        found = None if source.refresh else CATALOGS.load(subject, version)
        if found is None:
            CATALOGS.store(subject, version, found := make())
        return cast(_Cached, found)

    def _annotated_index(self) -> _AnnotatedIndex:
        schema, knowledge, name = self.database.schema, self._knowledge, self.database.name
        index = self._cached("index", lambda: build_index(schema.tables, self._on_progress))
        placed = Placement()
        if knowledge.notes or knowledge.domains:
            make = partial(place_knowledge, knowledge, schema, index, self.database.source)
            folders = repr([name, *(folder for folder, _ in knowledge.versions)])
            placed = self._cached("notes", make, folders, knowledge.versions)
        by_name = {table.name: table for table in schema.tables}
        return _AnnotatedIndex(schema.version, with_keys(index, placed.keys), placed, by_name)


def _joined(*texts: str | None) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, texts))) or None
