"""What is sampled from tables on first need, cached as sizes, summaries and a text index."""

import json
import os
import re
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import TypeVar

from nlsql.catalog.matches import Match, resembling
from nlsql.catalog.search import Index
from nlsql.core.cache import CATALOGS, Subject
from nlsql.core.schema import Table
from nlsql.database.database import Database
from nlsql.database.worker.messages import Sample
from nlsql.database.worker.samples import is_prose, sampled_columns
from nlsql.knowledge.entries import MAX_CATEGORIES
from nlsql.language.search import TextIndex
from nlsql.privacy.names import names_a_person

_MAX_CATEGORY_CHARACTERS = 40
_FEW_VALUES = 50
_ISO_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d(?:[ T]\d\d:\d\d[\d:.+Z -]*)?)?")
_OTHER_DATE = re.compile(
    r"(?:\d{1,4}([-/.])(?:\d{1,2}|[A-Za-z]{3})\1\d{2,4}|\d{1,2} [A-Za-z]{3,9} \d{4}|"
    r"[A-Za-z]{3,9} \d{1,2}, \d{4})(?: [\d: APMapm]+)?"
)
_SERVER_SECONDS = 3600
_RETRY_SECONDS = 10
_WORDY = re.compile(r"\w")
_Outcome = TypeVar("_Outcome")


def is_date(value: str) -> bool:
    return bool(_ISO_DATE.fullmatch(value) or _OTHER_DATE.fullmatch(value))


def literal(value: str) -> str:
    """Quote a value as a SQL string, on one line."""
    return "'{}'".format(re.sub(r"[^\S ]", " ", value).replace("'", "''"))


def summarise(sample: Sample) -> dict[str, str]:
    found = {
        name: _summary(name, counts, sample) for name, counts in sample.values.items() if counts
    }
    for name, kind in sample.masked.items():
        if found.get(name):
            found[name] += f", {kind.marker}"
        elif name not in sample.values:
            found[name] = kind.marker
    return {name: summary for name, summary in found.items() if summary}


def _summary(column: str, counts: dict[str, int], sample: Sample) -> str:
    filled = [value for value in counts if value]
    if names_a_person(column, sample.table):
        # The form of a date of birth helps, and nobody's own does.
        is_dated = filled and all(map(is_date, filled))
        return f"dates written as {literal(re.sub(r'[0-9]', '9', filled[0]))}" if is_dated else ""
    if filled and all(map(_ISO_DATE.fullmatch, filled)):
        span = f"{literal(min(filled))} to {literal(max(filled))}"
        return span if sample.is_whole else f"at least {span}"
    if filled and all(map(is_date, filled)):
        return f"text such as {', '.join(map(literal, filled[:2]))}, which does not sort by date"
    # A table of codes has each of them once.
    is_categorical = max(counts.values()) > 1 or len(sample.values) == 1
    is_short = len(counts) <= MAX_CATEGORIES and max(map(len, counts)) <= _MAX_CATEGORY_CHARACTERS
    if not (is_categorical and is_short) or any(map(is_prose, counts)):
        return ""
    return ", ".join(map(literal, counts)) + ("" if sample.is_whole else " and maybe others")


class ValueIndex:
    def __init__(self, database: Database, index: Callable[[], Index], *, is_kept: bool) -> None:
        self._database, self._index = database, index
        self._is_kept = is_kept and not database.source.is_temporary
        self._lock = RLock()
        self._version: object = None
        self._store: _SampleStore | None = None

    @property
    def _is_allowed(self) -> bool:
        return self._database.may_look_unasked and not self._database.source.is_private

    @property
    def _cache_subject(self) -> Subject:
        return "values", self._database.source.cache_key

    def learn(self, tables: Sequence[Table], seconds: float, *, for_sizes: bool = False) -> None:
        """Sample the tables not yet sampled, in order, for at most `seconds`.

        With `for_sizes`, that includes the tables whose values are of no use or may not be read.
        """
        if not (self._database.may_look_unasked if for_sizes else self._is_allowed):
            return
        with self._lock:
            known, places = self._with_store(lambda store: store.sampled()), self._index().places
            new = [
                table if self._is_allowed else replace(table, columns=())
                for table in tables
                if table.sql_name in places and table.sql_name not in known
                if sampled_columns(table) or (for_sizes and table.kind != "view")
            ]
            if new:
                samples = self._database.sample(new, seconds)
                self._with_store(lambda store: store.add(samples, places))

    def sizes(self, tables: Sequence[Table]) -> list[tuple[int, bool] | None]:
        """Return each table's number of rows and whether it is an estimate, if it is known."""
        if not self._database.may_look_unasked:
            return [None] * len(tables)
        return self._with_store(lambda store: list(map(store.size, tables)))

    def summaries(self, table: Table) -> dict[str, str]:
        """Return a short description of each column that holds dates or few distinct values."""
        return self._with_store(lambda store: store.summaries(table)) if self._is_allowed else {}

    def like(self, text: str, among: Sequence[Table] = ()) -> list[Match]:
        """Return the stored values that resemble words in the text, best first."""
        if not self._is_allowed:
            return []
        index = self._index()
        groups = [index.places[table.sql_name] for table in among]
        return self._with_store(lambda store: resembling(text, store.texts, groups, index.postings))

    def close(self) -> None:
        if self._store:
            self._store.connection.close()
        self._store = None

    def _with_store(self, use: Callable[["_SampleStore"], _Outcome]) -> _Outcome:
        source = self._database.source
        data = source.data_version() or time.time() // _SERVER_SECONDS
        version = (self._database.schema.version, data)
        with self._lock:
            try:
                if self._store is None or version != self._version:
                    path = CATALOGS.path(self._cache_subject, version) if self._is_kept else None
                    self.close()
                    self._store = _SampleStore(path, is_fresh=source.refresh)
                    self._version = version
                return use(self._store)
            except (sqlite3.Error, OSError, ValueError):
                # It is damaged, locked or out of room, and memory serves as well.
                self.close()
                with suppress(OSError):
                    CATALOGS.find(self._cache_subject, version).unlink()
                self._version, self._store = version, _SampleStore(None)
                return use(self._store)


class _SampleStore:
    def __init__(self, path: Path | None, *, is_fresh: bool = False) -> None:
        if path:
            if is_fresh or not path.exists():
                CATALOGS.make_room(path)
                path.unlink(missing_ok=True)
                os.close(os.open(path, os.O_CREAT, 0o600))
            os.utime(path)
        self.connection = sqlite3.connect(path or ":memory:", timeout=1, check_same_thread=False)
        self.connection.executescript(
            "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS summaries "
            "(name TEXT PRIMARY KEY, columns TEXT, total INTEGER, is_estimate INTEGER);"
            "CREATE TABLE IF NOT EXISTS failures (name TEXT PRIMARY KEY, retry_at REAL)"
        )
        self.texts = TextIndex(self.connection)

    def sampled(self) -> set[str]:
        sql = "SELECT name FROM summaries UNION SELECT name FROM failures WHERE retry_at > ?"
        return {name for (name,) in self.connection.execute(sql, (time.time(),))}

    def summaries(self, table: Table) -> dict[str, str]:
        sql = "SELECT columns FROM summaries WHERE name = ?"
        found = self.connection.execute(sql, (table.sql_name,)).fetchone()
        return dict(json.loads(found[0])) if found else {}

    def size(self, table: Table) -> tuple[int, bool] | None:
        sql = "SELECT total, is_estimate FROM summaries WHERE name = ? AND total IS NOT NULL"
        found = self.connection.execute(sql, (table.sql_name,)).fetchone()
        return (found[0], bool(found[1])) if found else None

    def add(self, samples: Sequence[Sample], places: dict[str, int]) -> None:
        with self.connection:
            for sample in samples:
                # A lock may pass. A table that fails twice would only slow every question down.
                if sample.has_failed and self._note_first_failure(sample.table):
                    continue
                row = sample.table, json.dumps(summarise(sample)), sample.total, sample.is_estimate
                sql = "INSERT OR IGNORE INTO summaries VALUES (?, ?, ?, ?)"
                if not self.connection.execute(sql, row).rowcount:
                    continue
                for column, values in sample.values.items():
                    label = json.dumps([sample.table, column, len(values) <= _FEW_VALUES])
                    names = ((label, value) for value in values if _is_searchable(value))
                    self.texts.add(names, places[sample.table])

    def _note_first_failure(self, table: str) -> bool:
        sql = "INSERT OR IGNORE INTO failures VALUES (?, ?)"
        return bool(self.connection.execute(sql, (table, time.time() + _RETRY_SECONDS)).rowcount)


def _is_searchable(value: str) -> bool:
    return not (is_prose(value) or is_date(value)) and bool(_WORDY.search(value))
