"""A data file's bytes and text, however it is packed and encoded."""

import bz2
import gzip
import io
import lzma
import re
import shutil
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from nlsql.core.files import guess_encoding
from nlsql.database.files.values.cells import COLOUR
from nlsql.database.sources.source import MAX_FILE_BYTES, DataFile
from nlsql.errors import UsageError

_DETECTED_BYTES = 8 * 2**20
_CHUNK_SIZE = 2**20
# ASCII is only the start of a file, whose rest is likeliest to be UTF-8.
_UTF8 = ("ascii", "utf-8", "utf8", "utf_8", "utf-8-sig")
# DuckDB would take a[1].csv for a pattern and a=1 for a partition, and its SQL is UTF-8.
_MISREAD = re.compile(r"[*?\[=\\\ud800-\udfff]")
_PACKINGS = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ": lzma}


class FileContent:
    def __init__(self, file: DataFile, folder: Path) -> None:
        self.file, self.folder = file, folder
        self._size = file.path.stat().st_size
        with file.path.open("rb") as raw:
            first = raw.read(10)
        self._packing = next((m for mark, m in _PACKINGS.items() if re.match(mark, first)), None)
        self._raw: io.FileIO | None = None
        self.encoding, self._has_mark = "utf-8", False

    @property
    def packing(self) -> str | None:
        return self._packing.__name__ if self._packing else None

    @property
    def share_read(self) -> float | None:
        """The fraction read so far, or None unless Python is reading the file."""
        with suppress(ValueError):
            return self._raw.tell() / (self._size or 1) if self._raw else None
        return None

    def start(self) -> bytes:
        with self._bytes() as content:
            return content.read(
                _DETECTED_BYTES if self._packing else min(_DETECTED_BYTES, self._size)
            )

    def choose_encoding(self, start: bytes) -> None:
        # A terminal's colours are no part of the text, and would make it pass for binary.
        found = self.file.encoding or guess_encoding(re.sub(COLOUR.encode(), b"", start))
        if found is None:
            raise UsageError(f"{self.file.label} is not a database, a workbook, Parquet or text.")
        self.encoding = "utf-8" if found.lower() in _UTF8 else found
        self._has_mark = start.startswith(BOM_UTF8)

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """Open the file as text, with uniform line endings and no byte-order mark."""
        with self._bytes() as content:
            yield io.TextIOWrapper(content, self.encoding.replace("utf-8", "utf-8-sig"))

    def unpacked(self) -> Path:
        """Return a path to the plain bytes."""
        if not self._packing:
            return plain_path(self.file.path, self.folder)
        with self._bytes() as content:
            return self._copy(iter(partial(content.read, _CHUNK_SIZE), b""))

    def as_utf8(self, *, may_have_mark: bool) -> Path:
        """Return a path to the content as plain UTF-8, copying the file only if necessary."""
        if self.encoding == "utf-8" and (may_have_mark or not self._has_mark):
            return self.unpacked()
        with self.text() as text:
            return self._copy(map(str.encode, iter(partial(text.read, _CHUNK_SIZE), "")))

    def lines(self, max_characters: int) -> Iterator[str]:
        size = 0
        with self.text() as text:
            while line := text.readline(max_characters):
                check_unpacked_size(size := size + len(line), self.file)
                yield line

    def _copy(self, chunks: Iterable[bytes]) -> Path:
        with (copy := self.folder / "unpacked").open("wb") as out:
            for chunk in chunks:
                out.write(chunk)
                check_unpacked_size(out.tell(), self.file)
        return copy

    @contextmanager
    def _bytes(self) -> Iterator[BinaryIO]:
        with self.file.path.open("rb") as raw:
            self._raw = cast(io.FileIO, raw.raw)
            yield self._packing.open(raw) if self._packing else raw


def check_unpacked_size(size: int, file: DataFile) -> None:
    if size > MAX_FILE_BYTES:
        raise UsageError(f"{file.label} unpacks to over {MAX_FILE_BYTES // 2**30} GB.")


def plain_path(path: Path, folder: Path) -> Path:
    """Return a path that DuckDB takes literally: this one, or else a stand-in inside `folder`."""
    if not _MISREAD.search(path.as_posix()):
        return path
    (stand_in := folder / "source").unlink(missing_ok=True)
    try:
        stand_in.symlink_to(path)
    except OSError:
        # On Windows a symbolic link takes a privilege. A hard one would change the file's stamp.
        if path.is_dir():
            shutil.copytree(path, stand_in, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(path, stand_in)
    return stand_in
