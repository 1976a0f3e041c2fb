"""The DuckDB copy of a data file: from the cache, or else loaded, with progress."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import duckdb

from nlsql.core.cache import COPIES, CacheKey, digest
from nlsql.core.files import stamp
from nlsql.database.files.sql_text import literal
from nlsql.database.files.writer import LoadedTable, TableWriter
from nlsql.database.sources.identity import identities_of
from nlsql.database.sources.source import DataFile
from nlsql.errors import UsageError
from nlsql.events import OnProgress, Progress

_MIN_KEPT_BYTES = 2**16
_REPORT_SECONDS = 0.2
# Each of these takes longer than reading the file, and a copy need not be small.
_SLOW_COMPRESSIONS = "fsst, dictionary, dict_fsst, zstd, rle, alp, alprd"

Connect = Callable[[Path, bool], duckdb.DuckDBPyConnection]
"""Given a path, and whether it is to be read only."""


def copy_of(
    file: DataFile, folder: Path, connect: Connect, on_progress: OnProgress, *, refresh: bool
) -> tuple[Path, list[LoadedTable]]:
    """Return the file's DuckDB copy and its tables, loading it unless it is cached.

    The copy is linked into `folder`, so that it survives eviction from the cache.
    """
    version = stamp(file.path)
    subject = ("copy", CacheKey(identities_of([str(file.path)]), (file.path,)))
    edition = (file, version, duckdb.__version__)
    cached = COPIES.find(subject, edition)
    own = folder / digest(cached)
    if file.is_kept and not refresh:
        with suppress(OSError):
            os.link(cached, own)
            os.utime(cached)
    with suppress(duckdb.Error), connect(own, True) as connection:
        ((metadata,),) = connection.execute("FROM nlsql_about").fetchall()
        return own, [LoadedTable(**fields) for fields in json.loads(metadata)]
    try:
        own.unlink(missing_ok=True)
        tables = _load(file, own, connect, on_progress)
    except OSError as error:
        raise UsageError(f"Cannot load {file.label}: {error.strerror}.") from None
    if stamp(file.path) != version:
        raise UsageError(f"{file.label} changed while it was being read. Try again.")
    if file.is_kept and file.path.stat().st_size >= _MIN_KEPT_BYTES:
        COPIES.adopt(subject, edition, own)
    return own, tables


def _load(
    file: DataFile, target: Path, connect: Connect, on_progress: OnProgress
) -> list[LoadedTable]:
    from nlsql.database.files.content import FileContent
    from nlsql.database.files.loader import load

    with TemporaryDirectory(dir=target.parent) as name:
        content, partial = FileContent(file, Path(name)), Path(name, "draft")
        with connect(partial, False) as connection:
            connection.execute(
                f"ATTACH {literal(Path(name, 'staging'))} AS staging;"
                f"SET disabled_compression_methods = {literal(_SLOW_COMPRESSIONS)};"
                "SET write_buffer_row_group_count = 1;"
                "SET enable_progress_bar = true; SET enable_progress_bar_print = false"
            )

            def share() -> float:
                return content.share_read or connection.query_progress() / 100

            with _reporting(f"Loading {file.label}", share, on_progress):
                load(content, writer := TableWriter(connection, file))
            metadata = json.dumps(list(map(asdict, writer.tables)))
            connection.execute(f"CREATE TABLE nlsql_about AS SELECT {literal(metadata)}")
        partial.chmod(0o600)
        shutil.move(partial, target)
    return writer.tables


@contextmanager
def _reporting(task: str, share: Callable[[], float], on_progress: OnProgress) -> Iterator[None]:
    """Report progress from a thread, which also tells the parent that the worker is alive."""
    is_done = Event()

    def report() -> None:
        while not is_done.wait(_REPORT_SECONDS):
            on_progress(Progress(task, min(0.99, max(0, share()))))

    thread = Thread(target=report, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()
