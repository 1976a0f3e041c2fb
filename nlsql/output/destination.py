"""Where an answer's data goes, which is stdout or a file that is replaced whole."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TextIO

from nlsql.core.files import replacing
from nlsql.core.paths import user_path
from nlsql.database.export import Export
from nlsql.errors import NlsqlError, UsageError
from nlsql.events import Finished
from nlsql.output.formats import EXTENSIONS, FORMATS, ChartName
from nlsql.output.presentation import Presentation

_DATABASE_SUFFIXES = ("", "-wal", "-shm", "-journal", ".wal")


class _AbandonedError(Exception):
    """The rows broke off, so the file is not to be kept."""


@dataclass(frozen=True)
class Destination:
    format: str
    path: Path | None = None
    raw: bool = False
    chart: ChartName = "auto"

    @property
    def streams(self) -> bool:
        return FORMATS[self.format].streams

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

    def write(self, content: Finished | Export, presentation: Presentation) -> None:
        """`content` is an Export if the format streams."""
        format = FORMATS[self.format]
        write = resolve_name(f"{__package__}.{format.writer}")
        with suppress(_AbandonedError), self.draft() as path:
            if path and format.is_binary:
                write(content, path, presentation)
            else:
                with open_text(path) if path else nullcontext(sys.stdout) as out:
                    write(content, out, presentation)
                    out.flush()
            if isinstance(content, Export) and content.is_broken:
                raise _AbandonedError

    def write_conversation(self, runs: Sequence[Finished], presentation: Presentation) -> None:
        if not (self.path and (writer := FORMATS[self.format].conversation_writer)):
            raise UsageError("A conversation is written to a .html or a .md file.")
        with self.draft() as path, open_text(path or self.path) as out:
            resolve_name(f"{__package__}.{writer}")(runs, out, presentation)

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
            # Windows reports a pipe whose reader has left so.
            if error.errno == errno.EINVAL and not self.path:
                raise BrokenPipeError(errno.EPIPE, error.strerror) from None
            raise NlsqlError(
                f"Cannot write {self.path or 'the output'}: {error.strerror}."
            ) from None


def open_text(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def choose_destination(
    format: str | None, path: Path | None, *, raw: bool = False, chart: ChartName = "auto"
) -> Destination:
    if path is None or str(path) == "-":
        return Destination(format or "text", None, raw, chart)
    implied = EXTENSIONS.get(path.suffix.lower())
    if implied and FORMATS[implied].is_binary and format:
        raise UsageError(f"{path} would not be {implied} with --format {format}. Leave it out.")
    if not (chosen := format or implied):
        known = ", ".join(EXTENSIONS)
        raise UsageError(f"The extension of {path} is none of {known}. Give --format.")
    if chosen in ("png", "svg"):
        from nlsql.output.charts.vega import MISSING, is_installed

        if not is_installed():
            raise UsageError(MISSING)
    return Destination(chosen, user_path(path), raw, chart)
