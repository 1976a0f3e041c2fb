"""Making one database of the data files that are given together."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from nlsql.config import DatabaseSettings, Settings
from nlsql.database.source import MAX_FILE_BYTES, DataFile, Source
from nlsql.errors import UsageError
from nlsql.files import cache_folder, user_path

_CHUNK_BYTES = 2**20


def gather(
    chosen: Sequence[tuple[Source, DatabaseSettings]], settings: Settings, resources: ExitStack
) -> Source:
    try:
        folder = _private_folder(resources)
        files = tuple(
            _data_file(own, settings, folder / f"piped-{number}")
            for number, (_, own) in enumerate(chosen)
        )
    except OSError as error:
        raise UsageError(f"Cannot make a working copy of the data: {error.strerror}.") from None
    sources = [source for source, _ in chosen]
    return replace(
        sources[0],
        name=sources[0].name if len(sources) == 1 else "files",
        location=str(folder),
        exclude=tuple(each for source in sources for each in source.exclude),
        secret=tuple(each for source in sources for each in source.secret),
        not_secret=tuple(each for source in sources for each in source.not_secret),
        knowledge=tuple(each for source in sources for each in source.knowledge),
        is_temporary=not all(each.is_kept for each in files),
        data_files=files,
    )


def table_name(location: str) -> str:
    is_piped = location == "-" or re.fullmatch(r"/dev/stdin|/(?:dev|proc/self)/fd/\d+", location)
    name = Path(re.sub(r"\.gz$", "", location, flags=re.IGNORECASE)).stem
    return "stdin" if is_piped else name.encode(errors="replace").decode()


def _data_file(own: DatabaseSettings, settings: Settings, spool: Path) -> DataFile:
    path = user_path(own.url)
    if is_piped := own.url == "-" or path.is_fifo():
        _spool(None if own.url == "-" else path, spool)
    return DataFile(
        table_name(own.url),
        spool if is_piped else path.resolve(),
        table_name(own.url) if is_piped else path.name.encode(errors="replace").decode(),
        settings.encoding or own.encoding,
        settings.date_order or own.date_order,
        settings.decimal or own.decimal,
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


def _private_folder(resources: ExitStack) -> Path:
    """Beside the cache, since the system's temporary folder may itself be in memory."""
    parent = cache_folder() / "working"
    try:
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_abandoned(parent)
        folder = TemporaryDirectory(prefix=f"{os.getpid()}-", dir=parent)
    except OSError:
        # Some accounts have no home to write to.
        folder = TemporaryDirectory(prefix="nlsql-")
    return Path(resources.enter_context(folder)).resolve()


def _remove_abandoned(parent: Path) -> None:
    """A process that is killed leaves its folder behind."""
    for folder in parent.iterdir() if os.name == "posix" else ():
        with suppress(ValueError, PermissionError):
            try:
                os.kill(int(folder.name.partition("-")[0]), 0)
            except ProcessLookupError:
                shutil.rmtree(folder, ignore_errors=True)
