"""Where an answer's data goes, which is stdout or a file that is replaced whole."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TextIO

from nlsql.core.files import replacing
from nlsql.core.paths import user_path
from nlsql.database.export import Export
from nlsql.errors import NlsqlError, UsageError
from nlsql.events import Finished
from nlsql.output.console import open_console
from nlsql.output.formats import EXTENSIONS, FORMATS
from nlsql.output.text import write_text

_DATABASE_SUFFIXES = ("", "-wal", "-shm", "-journal", ".wal")


class _AbandonedError(Exception):
    """The rows broke off, so the file is not to be kept."""


@dataclass(frozen=True)
class Destination:
    format: str = "text"
    path: Path | None = None
    raw: bool = False

    @property
    def is_file(self) -> bool:
        return self.path is not None and (self.path.is_file() or not self.path.exists())

    def check(self, sources: Iterable[Path]) -> None:
        """Refuse a path that is unwritable or is being read, before any work is done."""
        if self.path is None:
            return
        target = self.path.resolve()
        for source in sources:
            for source_file in (
                Path(f"{source.resolve()}{suffix}") for suffix in _DATABASE_SUFFIXES
            ):
                if target == source_file or (
                    target.exists() and source_file.exists() and target.samefile(source_file)
                ):
                    raise UsageError(f"{self.path} is being read. Write to another file.")
        if target.is_dir():
            raise UsageError(f"Cannot write {self.path}: it is a folder.")
        if not target.parent.is_dir() and not self.path.exists():
            raise UsageError(f"Cannot write {self.path}: its folder does not exist.")
        if not os.access(self.path if self.path.exists() else target.parent, os.W_OK):
            raise UsageError(f"Cannot write {self.path}: permission denied.")

    def write(self, finished: Finished, export: Export | None) -> None:
        """`export` is None for the text format, which shows only the rows in memory."""
        with suppress(_AbandonedError), self.draft() as path:
            if path is None:
                self._write_stream(finished, export, sys.stdout)
            elif export and FORMATS[self.format].is_binary:
                self._writer()(export, path)
            else:
                with open_text(path) as file:
                    self._write_stream(finished, export, file)
            if export and export.is_broken:
                raise _AbandonedError

    @contextmanager
    def draft(self) -> Iterator[Path | None]:
        """Where to write, or None for stdout. A file is replaced only if the block ends well."""
        try:
            # A pipe or a device cannot be replaced, only written to.
            with (
                replacing(self.path)
                if self.path and self.is_file
                else nullcontext(self.path) as path
            ):
                yield path
        except BrokenPipeError:
            raise
        except OSError as error:
            raise NlsqlError(
                f"Cannot write {self.path or 'the output'}: {error.strerror}."
            ) from None

    def _write_stream(self, finished: Finished, export: Export | None, out: TextIO) -> None:
        if export is None:
            write_text(finished, open_console(file=out))
        else:
            self._writer()(export, out)
        out.flush()

    def _writer(self) -> Callable[[Export, TextIO | Path], None]:
        format = FORMATS[self.format]
        writer: Callable[..., None] = resolve_name(f"{__package__}.{format.writer}")
        return partial(writer, raw=self.raw) if format.takes_raw else writer


def open_text(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def choose_destination(format: str | None, path: Path | None, *, raw: bool) -> Destination:
    if path is None or str(path) == "-":
        return Destination(format or "text", None, raw)
    implied = EXTENSIONS.get(path.suffix.lower())
    if implied and FORMATS[implied].is_binary and format:
        raise UsageError(f"{path} would not be a workbook with --format {format}. Leave it out.")
    if not (chosen := format or implied):
        known = ", ".join(EXTENSIONS)
        raise UsageError(f"The extension of {path} is none of {known}. Give --format.")
    return Destination(chosen, user_path(path), raw)
