"""A data file's bytes and text, however it is packed and encoded."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from nlsql.core.files import guess_encoding
from nlsql.database.sources.source import MAX_FILE_BYTES, DataFile
from nlsql.errors import UsageError

_DETECTED_BYTES = 8 * 2**20
_CHUNK_CHARACTERS = 2**20
# ASCII is only the start of a file, whose rest is likeliest to be UTF-8.
_UTF8 = ("ascii", "utf-8", "utf8", "utf_8", "utf-8-sig")


class FileContent:
    def __init__(self, file: DataFile, folder: Path) -> None:
        self.file, self.folder = file, folder
        self._size = file.path.stat().st_size
        if self._size > MAX_FILE_BYTES:
            raise UsageError(f"{file.label} is larger than {MAX_FILE_BYTES // 2**30} GB.")
        with file.path.open("rb") as raw:
            self._is_gzip = raw.read(2) == b"\x1f\x8b"
        self._raw: io.FileIO | None = None
        self.encoding = "utf-8"

    @property
    def share_read(self) -> float | None:
        """The fraction read so far, or None unless Python is reading the file."""
        with suppress(ValueError):
            return self._raw.tell() / (self._size or 1) if self._raw else None
        return None

    def start(self) -> bytes:
        with self._bytes() as content:
            return content.read(_DETECTED_BYTES)

    def choose_encoding(self, start: bytes) -> None:
        found = self.file.encoding or guess_encoding(start)
        if found is None:
            raise UsageError(f"{self.file.label} is not a database, a workbook, Parquet or text.")
        self.encoding = "utf-8" if found.lower() in _UTF8 else found

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """Open the file as text, with uniform line endings and no byte-order mark."""
        with self._bytes() as content:
            yield io.TextIOWrapper(content, self.encoding.replace("utf-8", "utf-8-sig"))

    def link(self) -> Path:
        """Link to the file by a plain name, since DuckDB would take a[1].csv for a pattern."""
        (link := self.folder / "source").symlink_to(self.file.path)
        return link

    def as_utf8(self, *, may_have_mark: bool) -> Path:
        """Return a path to the content as plain UTF-8, copying the file only if necessary."""
        is_marked = not may_have_mark and self.start().startswith(b"\xef\xbb\xbf")
        if self.encoding == "utf-8" and not (self._is_gzip or is_marked):
            return self.link()
        with self.text() as text, (copy := self.folder / "utf-8").open("wb") as out:
            while chunk := text.read(_CHUNK_CHARACTERS):
                out.write(chunk.encode())
                self._check_size(out.tell())
        return copy

    def lines(self, max_characters: int) -> Iterator[str]:
        size = 0
        with self.text() as text:
            while line := text.readline(max_characters):
                self._check_size(size := size + len(line))
                yield line

    def _check_size(self, size: int) -> None:
        if size > MAX_FILE_BYTES:
            raise UsageError(f"{self.file.label} unpacks to over {MAX_FILE_BYTES // 2**30} GB.")

    @contextmanager
    def _bytes(self) -> Iterator[BinaryIO]:
        with self.file.path.open("rb") as raw:
            self._raw = cast(io.FileIO, raw.raw)
            yield cast(BinaryIO, gzip.GzipFile(fileobj=raw)) if self._is_gzip else raw
