"""The DuckDB copies of data files: from the cache, or else loaded, with progress."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import TYPE_CHECKING

import duckdb

from nlsql.core.cache import COPIES, CacheKey, digest
from nlsql.core.files import size_of, stamp
from nlsql.database.files.conventions import settled_by_others
from nlsql.database.files.tables.loaded import LoadedTable
from nlsql.database.files.values.sql_text import literal
from nlsql.database.sources.identity import identities_of
from nlsql.database.sources.source import MAX_FILE_BYTES, DataFile
from nlsql.errors import UsageError
from nlsql.events import OnProgress, Progress

if TYPE_CHECKING:
    from nlsql.database.files.formats.content import FileContent

# A smaller file is loaded to memory, which takes less time than to make a copy.
_MIN_KEPT_BYTES = 2**16
IN_MEMORY = "nlsql_small"
_REPORT_SECONDS = 0.2


class Copies:
    """Attaches files' tables to one connection."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, folder: Path, *, refresh: bool
    ) -> None:
        self._connection, self._folder, self._refresh = connection, folder, refresh
        self.paths: list[Path] = []
        """They are linked into the folder, so that they survive eviction from the cache."""
        self.unchanged: set[DataFile] = set()
        self.stored: set[str] = set()
        self._adopted: list[Path] = []
        self._content: FileContent | None = None
        self._bytes_done = self._bytes_in_hand = 0

    def attach(self, files: Sequence[DataFile], on_progress: OnProgress) -> list[list[LoadedTable]]:
        """Return each file's tables."""
        self._connection.execute(
            f"ATTACH ':memory:' AS {IN_MEMORY};"
            # To compress takes a fifth of the load, and a copy need not be small.
            "SET force_compression = 'uncompressed';"
            "SET write_buffer_row_group_count = 1;"
            "SET enable_progress_bar = true; SET enable_progress_bar_print = false"
        )
        found = self._attach(dict(enumerate(files)), on_progress)
        tables = [found[number] for number in range(len(files))]
        if settled := dict(settled_by_others(files, tables)):
            again = {len(files) + number: file for number, file in settled.items()}
            for number, own in self._attach(again, on_progress).items():
                tables[number - len(files)] = own
                own[0].notes.append("dates or numbers are read as the other files write them")
        if self._adopted:
            with suppress(OSError):
                COPIES.make_room(*self._adopted)
        return tables

    def _attach(
        self, files: Mapping[int, DataFile], on_progress: OnProgress
    ) -> dict[int, list[LoadedTable]]:
        sizes = {number: size_of(file.path) for number, file in files.items()}
        first, *others = files.values()
        task = f"Loading {f'{len(files):,} files' if others else first.label}"
        for number, file in files.items():
            if sizes[number] > MAX_FILE_BYTES:
                raise UsageError(f"{file.label} is larger than {MAX_FILE_BYTES // 2**30} GB.")
        small = [number for number in files if sizes[number] < _MIN_KEPT_BYTES]
        self._bytes_done = self._bytes_in_hand = 0
        # While DuckDB stores one small file, Python can read the next.
        with (
            self._reporting(task, sum(sizes.values()), on_progress),
            ThreadPoolExecutor(2) as threads,
        ):
            found = {}
            loaded = threads.map(self._load_small, small, map(files.__getitem__, small))
            for number, tables in zip(small, loaded, strict=True):
                found[number] = tables
                self._bytes_done += sizes[number]
            for number in sorted(files.keys() - set(small)):
                self._bytes_in_hand = sizes[number]
                found[number] = self._attach_copy(files[number], self._connection, number)
                self._bytes_done += sizes[number]
        self.stored |= {table.stored_as for tables in found.values() for table in tables}
        return found

    def _load_small(self, number: int, file: DataFile) -> list[LoadedTable]:
        with self._connection.cursor() as cursor:
            # A folder is opened again and again, with few of its many files changed.
            if file.folder and file.is_kept:
                return self._attach_copy(file, cursor, number, "(BLOCK_SIZE 16384)")
            with TemporaryDirectory(dir=self._folder) as scratch:
                return self._load(file, cursor, f"{IN_MEMORY}.nlsql_stored_{number}", Path(scratch))

    def _attach_copy(
        self, file: DataFile, connection: duckdb.DuckDBPyConnection, number: int, options: str = ""
    ) -> list[LoadedTable]:
        catalog = f"nlsql_{number}"
        # A folder's file may be read twice: by itself, and then as the others are.
        reading = f"{file.date_order} {file.decimal}" if file.folder else ""
        subject = ("copy", CacheKey(identities_of([str(file.path)]), (file.path,), reading))
        edition = (file, stamp(file.path), duckdb.__version__)
        cached = COPIES.find(subject, edition)
        self.paths.append(own := self._folder / f"{catalog}-{digest(cached)}")
        if file.is_kept and not self._refresh:
            with suppress(OSError):
                os.link(cached, own)
                os.utime(cached)
        with suppress(duckdb.Error):
            tables = _open(own, connection, catalog)
            self.unchanged.add(file)
            return tables
        connection.execute(f"DETACH DATABASE IF EXISTS {catalog}")
        with TemporaryDirectory(dir=self._folder) as scratch:
            draft = Path(scratch, "draft")
            connection.execute(f"ATTACH {literal(draft)} AS {catalog} {options}")
            tables = self._load(file, connection, f"{catalog}.nlsql_stored", Path(scratch))
            about = literal(json.dumps(list(map(asdict, tables))))
            connection.execute(
                f"CREATE TABLE {catalog}.nlsql_about AS SELECT {about}; DETACH {catalog}"
            )
            draft.chmod(0o600)
            draft.replace(own)
        if file.is_kept:
            COPIES.adopt(subject, edition, own)
            self._adopted.append(cached)
        return _open(own, connection, catalog)

    def _load(
        self, file: DataFile, connection: duckdb.DuckDBPyConnection, prefix: str, scratch: Path
    ) -> list[LoadedTable]:
        from nlsql.database.files.formats.loader import load
        from nlsql.database.files.tables.writer import TableWriter

        version, writer = stamp(file.path), TableWriter(connection, prefix, scratch)
        try:
            load(file, writer, lambda content: setattr(self, "_content", content))
        except OSError as error:
            raise UsageError(f"Cannot load {file.label}: {error.strerror}.") from None
        except UsageError as error:
            # To go on without it would give a part of the rows for the whole.
            if file.folder:
                error.args = (f"{error} Move it away, or give --db a pattern that leaves it out.",)
            raise
        if stamp(file.path) != version:
            raise UsageError(f"{file.label} changed while it was being read. Try again.")
        return writer.tables

    @contextmanager
    def _reporting(self, task: str, size: int, on_progress: OnProgress) -> Iterator[None]:
        """Report progress from a thread, which also tells the parent that the worker is alive."""
        is_done = Event()

        def report() -> None:
            while not is_done.wait(_REPORT_SECONDS):
                by_python = self._content.share_read if self._content else None
                share = max(by_python or 0, self._connection.query_progress() / 100)
                done = self._bytes_done + share * self._bytes_in_hand
                on_progress(Progress(task, min(0.99, done / (size or 1))))

        thread = Thread(target=report, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_done.set()
            thread.join()


def _open(copy: Path, connection: duckdb.DuckDBPyConnection, catalog: str) -> list[LoadedTable]:
    ((about,),) = connection.execute(
        f"ATTACH {literal(copy)} AS {catalog} (READ_ONLY); FROM {catalog}.nlsql_about"
    ).fetchall()
    tables = [LoadedTable(**fields) for fields in json.loads(about)]
    return [replace(t, stored_as=f"{catalog}.{t.stored_as.partition('.')[2]}") for t in tables]
