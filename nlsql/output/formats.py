"""Where an answer's data goes, and in what form."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from nlsql.core.paths import replacing, user_path
from nlsql.database.export import Export
from nlsql.errors import NlsqlError, UsageError
from nlsql.events import Finished
from nlsql.output.console import open_console
from nlsql.output.delimited import write_delimited
from nlsql.output.json import write_json, write_jsonl
from nlsql.output.markdown import write_markdown
from nlsql.output.text import write_text

_EXTENSIONS = {
    **{f".{name}": name for name in ("csv", "tsv", "json", "jsonl", "xlsx", "markdown")},
    ".md": "markdown",
    ".ndjson": "jsonl",
    ".txt": "text",
}
_COMPANIONS = ("", "-wal", "-shm", "-journal", ".wal")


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
        """Before any work is done."""
        if self.path is None:
            return
        target = self.path.resolve()
        for source in sources:
            for own in (Path(f"{source.resolve()}{suffix}") for suffix in _COMPANIONS):
                if target == own or (target.exists() and own.exists() and target.samefile(own)):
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
            elif export and self.format == "xlsx":
                from nlsql.output.excel import write_xlsx

                write_xlsx(export, path)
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
        elif self.format in ("csv", "tsv"):
            separator = "," if self.format == "csv" else "\t"
            write_delimited(export, out, separator=separator, raw=self.raw)
        else:
            writers = {"json": write_json, "jsonl": write_jsonl, "markdown": write_markdown}
            writers[self.format](export, out)
        out.flush()


def open_text(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def choose_destination(format: str | None, path: Path | None, *, raw: bool) -> Destination:
    if path is None or str(path) == "-":
        return Destination(format or "text", None, raw)
    implied = _EXTENSIONS.get(path.suffix.lower())
    if implied == "xlsx" and format:
        raise UsageError(f"{path} would not be a workbook with --format {format}. Leave it out.")
    if not (chosen := format or implied):
        known = ", ".join(_EXTENSIONS)
        raise UsageError(f"The extension of {path} is none of {known}. Give --format.")
    return Destination(chosen, user_path(path), raw)
