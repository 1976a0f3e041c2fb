"""Combines the data files that are given together into one `Source`."""

import fnmatch
import glob
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path

from nlsql.config import DatabaseSettings, Settings
from nlsql.core.paths import private_folder, user_path
from nlsql.database.sources.folders import Listing
from nlsql.database.sources.locations import file_stem, table_name
from nlsql.database.sources.namesakes import distinct_names
from nlsql.database.sources.source import MAX_FILE_BYTES, DataFile, Folder, Restriction, Source
from nlsql.errors import UsageError

SEVERAL_FILES = "files"
_CHUNK_BYTES = 2**20


def gather(
    chosen: Sequence[tuple[Source, DatabaseSettings]],
    listings: Mapping[str, Listing],
    settings: Settings,
    resources: ExitStack,
) -> Source:
    """`listings` are those of the folders and patterns, by their locations."""
    sources = [source for source, _ in chosen]
    wanted = [table_name(source.location) for source in sources]
    paths = [user_path(source.location).absolute() for source in sources]
    tables = distinct_names(wanted, paths, by_number=settings.numbers_namesakes)
    files: list[DataFile] = []
    try:
        folder = Path(resources.enter_context(private_folder())).resolve()
        for number, ((source, own), table) in enumerate(zip(chosen, tables, strict=True)):
            file = _data_file(table, source.location, own, settings, folder / f"piped-{number}")
            listing = listings.get(source.location)
            files += _members(file, source.location, listing) if listing else [file]
    except OSError as error:
        raise UsageError(f"Cannot make a working copy of the data: {error.strerror}.") from None
    functions = set.intersection(*(set(source.allow_functions) for source in sources))
    not_renamed = [source for at, source in enumerate(sources) if tables[at] == wanted[at]]
    own_listings = filter(None, (listings.get(source.location) for source in sources))
    return replace(
        sources[0],
        name=sources[0].name if len(sources) == 1 else SEVERAL_FILES,
        location=str(folder),
        exclude=tuple(name for source in sources for name in source.exclude),
        allow_functions=tuple(sorted(functions)),
        secret=tuple(name for source in not_renamed for name in source.secret),
        not_secret=tuple(_not_secret(sources, tables)),
        inherited=tuple(_inherited(sources, tables)),
        knowledge=tuple(path for source in sources for path in source.knowledge),
        is_temporary=not all(file.is_kept for file in files),
        data_files=tuple(files),
        skipped_files=tuple(own.label(path) for own in own_listings for path in own.skipped),
        numbers_namesakes=settings.numbers_namesakes,
        origins=tuple(source.location for source in sources),
    )


def _members(whole: DataFile, location: str, listing: Listing) -> Iterator[DataFile]:
    folder = Folder(whole.name, location)
    for path in listing.files:
        name, label = file_stem(path.name), listing.label(path)
        yield replace(whole, name=name, path=path.resolve(), label=label, folder=folder)


def _not_secret(sources: Sequence[Source], tables: Sequence[str]) -> Iterator[str]:
    """Yield each file's `not_secret` patterns, narrowed so that they exempt no other file."""
    for source, table in zip(sources, tables, strict=True):
        others = [other.lower() for other in tables if other != table]
        own = Restriction(not_secret=source.not_secret)
        for pattern in own.for_table(table_name(source.location), table).not_secret:
            of_table, _, column = pattern.rpartition(".")
            if all(pattern in other.not_secret for other in sources):
                yield pattern
            elif not of_table:
                yield f"{glob.escape(table)}.{column}"
            elif not fnmatch.filter(others, of_table.rpartition(".")[2].lower()):
                yield pattern


def _inherited(sources: Sequence[Source], tables: Sequence[str]) -> Iterator[Restriction]:
    """Yield each file's restrictions, under its table's new name if the usual one was taken."""
    for source, table in zip(sources, tables, strict=True):
        if table == (usual := table_name(source.location)):
            yield from source.inherited
        else:
            own = Restriction((), source.exclude, source.secret, source.not_secret)
            yield from (rule.for_table(usual, table) for rule in (own, *source.inherited))


def _data_file(
    table: str, location: str, own: DatabaseSettings, settings: Settings, spool: Path
) -> DataFile:
    path = user_path(location)
    if is_piped := location == "-" or path.is_fifo():
        _spool(None if location == "-" else path, spool)
    shown = path.name if table == table_name(location) else location
    return DataFile(
        table,
        spool if is_piped else path.resolve(),
        table_name(location) if is_piped else shown.encode(errors="replace").decode(),
        settings.encoding or own.encoding,
        settings.date_order or own.date_order,
        settings.decimal or own.decimal,
        settings.layout or own.layout,
        keeps_instants=settings.timezone is not None,
        is_kept=settings.remember and not is_piped,
    )


def _spool(pipe: Path | None, target: Path) -> None:
    if pipe is None and sys.stdin.isatty():
        raise UsageError('--db - reads a pipe, as in: cat orders.csv | nlsql -d - "QUESTION"')
    with (
        pipe.open("rb") if pipe else nullcontext(sys.stdin.buffer) as source,
        target.open("wb") as copy,
    ):
        while chunk := source.read(_CHUNK_BYTES):
            if copy.tell() > MAX_FILE_BYTES:
                raise UsageError(f"The pipe holds more than {MAX_FILE_BYTES // 2**30} GB.")
            copy.write(chunk)
