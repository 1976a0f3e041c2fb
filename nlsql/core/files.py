"""Reading the user's files with clear errors, and writing a file whole or not at all."""

import hashlib
import os
import re
import shutil
import stat
import tomllib
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nlsql.errors import UsageError


def stamp(path: Path) -> tuple[int, ...]:
    """A value that changes whenever the file does, or one in the folder. Empty if there is none."""
    try:
        status = path.stat()
    except OSError:
        return ()
    if stat.S_ISDIR(status.st_mode):
        listing = repr([(file, stamp(file)) for file in files_under(path)])
        return status.st_ino, int.from_bytes(hashlib.sha256(listing.encode()).digest()[:16])
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def files_under(folder: Path) -> list[Path]:
    """Return a folder's files, less the hidden ones and the likes of Spark's _SUCCESS."""

    def is_data(name: str) -> bool:
        return not name.startswith((".", "_")) or "=" in name

    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = filter(is_data, folders)
        found += [
            path for name in names if is_data(name) and (path := Path(parent, name)).is_file()
        ]
    return sorted(found)


def size_of(path: Path) -> int:
    """The bytes of a file, or of a folder's files. 0 if it is gone."""
    try:
        return sum(map(size_of, files_under(path))) if path.is_dir() else path.stat().st_size
    except OSError:
        return 0


def guess_encoding(content: bytes) -> str | None:
    """None if it is not text. Obsolete encodings are not tried: a few accents fit too many."""
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    return chardet.detect(content, max_bytes=len(content) or 1, encoding_era=era)["encoding"]


def read_text(path: Path, max_mb: int | None = None) -> str:
    try:
        if max_mb and path.stat().st_size > max_mb * 2**20:
            raise UsageError(f"{path} is larger than {max_mb} MB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.{_culprit(text, error)}") from None


@contextmanager
def replacing(target: Path, *, is_private: bool = False) -> Iterator[Path]:
    """Yields an empty file to fill. It takes the target's place if the block ends well."""
    target = target.resolve()
    draft = target.with_name(f".nlsql-{uuid.uuid4().hex[:8]}.part")
    try:
        os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600 if is_private else 0o666))
        if target.exists() and not is_private:
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Turn a failure to write there into a message for the user."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def write_text(path: Path, text: str, *, is_private: bool = False) -> None:
    """Write a file whole or not at all, and make its folder if need be. Raises OSError."""
    path.parent.mkdir(mode=0o700 if is_private else 0o777, parents=True, exist_ok=True)
    with replacing(path, is_private=is_private) as draft:
        draft.write_text(text, encoding="utf-8")


def _culprit(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Name the character, which may be invisible. Its line is not shown: it may hold a password."""
    place = re.search(r"line (\d+), column (\d+)", str(error))
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if found.isalnum() and re.search("key|statement|table declaration", str(error)):
        return ' A name with a space, or with a letter beyond A to Z, needs "quotes".'
    name = unicodedata.name(found, "") if found and not found.isalnum() else ""
    return f" The character there is {found!r} ({name.lower()})." if name else ""
