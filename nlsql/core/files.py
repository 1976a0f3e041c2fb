"""Reading the user's files with clear errors, and writing a file whole or not at all."""

import os
import re
import shutil
import tomllib
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nlsql.errors import UsageError


def stamp(path: Path) -> tuple[int, ...]:
    """A value that changes whenever the file does. It is empty if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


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


def _culprit(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Name the character, which may be invisible. Its line is not shown: it may hold a password."""
    place = re.search(r"line (\d+), column (\d+)", str(error))
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if found.isalnum() and re.search("key|statement|table declaration", str(error)):
        return ' A name with a space, or with a letter beyond A to Z, needs "quotes".'
    name = unicodedata.name(found, "") if found and not found.isalnum() else ""
    return f" The character there is {found!r} ({name.lower()})." if name else ""
