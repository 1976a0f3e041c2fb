"""Files that only save time. One that is missing, stale or damaged is made again.

Each has a record of what it was made from, so that it can be listed and does not outlive that.
"""

import hashlib
import json
import os
import pickle
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nlsql.core.files import replacing, stamp, write_text
from nlsql.core.paths import cache_folder, remove_abandoned_folders

_DIGEST_BYTES = 32
_RECORD_VERSION = 1
# Nothing with another name is ever removed, since it is not ours.
_ENTRY_NAME = re.compile(r"[0-9a-f]{24}-[0-9a-f]{24}")
_LEFTOVER_NAME = re.compile(rf"{_ENTRY_NAME.pattern}\.json|\.nlsql-[0-9a-f]{{8}}\.part")
_WRITING_SECONDS = 60
# The other kinds describe a schema, which outlasts a change to the rows.
_HOLDING_DATA = ("copy", "values", "prompt")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:24]


@dataclass(frozen=True)
class CacheKey:
    """The source that an entry is made from."""

    identities: tuple[str, ...]
    files: tuple[Path, ...]
    variant: str = ""
    """Anything else that distinguishes two views of the same source."""


Subject = tuple[str, CacheKey]
"""The kind of entry, and its source."""


@dataclass(frozen=True)
class CachedFile:
    path: Path
    kind: str
    sources: tuple[str, ...]
    size: int

    def remove(self) -> None:
        """Delete it. A run that uses it has it open, or has its own link. Raises OSError."""
        _remove(self.path)


class Shelf:
    """A folder of bounded size, with one version of each subject. The longest unused go first."""

    def __init__(self, name: str, max_bytes: int) -> None:
        self.name, self._max_bytes = name, max_bytes

    @property
    def folder(self) -> Path:
        return cache_folder() / self.name

    def find(self, subject: Subject, version: object) -> Path:
        """Where the entry is, if there is one."""
        return self.folder / f"{digest(subject)}-{digest(version, _code_version())}"

    def path(self, subject: Subject, version: object) -> Path:
        """Where to write the entry, whose source this records. Raises OSError."""
        (kind, key), path = subject, self.find(subject, version)
        files = {str(file): stamp(file) if kind in _HOLDING_DATA else None for file in key.files}
        record = {"version": _RECORD_VERSION, "kind": kind, "sources": key.identities}
        write_text(_record_path(path), json.dumps(record | {"files": files}), is_private=True)
        return path

    def make_room(self, *paths: Path) -> None:
        """Evict entries, to fit the files that are or will be at `paths`. Raises OSError."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        own, room = set(paths), self._max_bytes
        subjects = {path.name.partition("-")[0] for path in paths}
        entries = []
        for entry in _named(self.folder, _ENTRY_NAME):
            # Another process may be deleting it.
            with suppress(FileNotFoundError):
                entries.append((entry in own, entry.stat().st_mtime, entry.stat().st_size, entry))
        for is_own, _, size, entry in sorted(entries, reverse=True):
            if not is_own and (entry.name.partition("-")[0] in subjects or size > room):
                # Windows cannot delete one that another run has open.
                with suppress(PermissionError):
                    _remove(entry)
            else:
                room -= size

    def adopt(self, subject: Subject, version: object, file: Path) -> None:
        """Keep a finished file here too, if it fits. Then call `make_room` for it."""
        with suppress(OSError):
            if file.stat().st_size <= self._max_bytes:
                path = self.path(subject, version)
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.unlink(missing_ok=True)
                os.link(file, path)

    def load(self, subject: Subject, version: object) -> object:
        """Read a stored value. None if it is missing or damaged."""
        with suppress(OSError):
            content = (path := self.find(subject, version)).read_bytes()
            if hashlib.sha256(content[_DIGEST_BYTES:]).digest() == content[:_DIGEST_BYTES]:
                os.utime(path)
                return pickle.loads(content[_DIGEST_BYTES:])
        return None

    def store(self, subject: Subject, version: object, value: object) -> None:
        content = pickle.dumps(value)
        with suppress(OSError):
            self.make_room(path := self.path(subject, version))
            with replacing(path, is_private=True) as draft:
                draft.write_bytes(hashlib.sha256(content).digest() + content)


CATALOGS = Shelf("catalogs", 256 * 2**20)
PROMPTS = Shelf("prompts", 2 * 2**30)
COPIES = Shelf("files", 10 * 2**30)


def prune(folder: Path) -> list[CachedFile]:
    """Remove from the cache folder whatever has outlived its source, and return the rest."""
    kept = []
    shelves = [folder / shelf.name for shelf in (COPIES, CATALOGS, PROMPTS)]
    for path in (path for shelf in shelves for path in _named(shelf, _ENTRY_NAME)):
        with suppress(OSError):
            if entry := _current_entry(path):
                kept.append(entry)
            else:
                _remove(path)
    records = {_record_path(entry.path) for entry in kept}
    for parent in (*shelves, folder / "sources"):
        for path in set(_named(parent, _LEFTOVER_NAME)) - records:
            # A new one may belong to an entry that another process is writing.
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _WRITING_SECONDS:
                    path.unlink()
    remove_abandoned_folders(folder)
    return kept


def _current_entry(path: Path) -> CachedFile | None:
    """Describe a cached file. None if it has no record, or its source is gone or changed."""
    try:
        record = json.loads(_record_path(path).read_bytes())
        if record["version"] != _RECORD_VERSION:
            return None
        for file, recorded in record["files"].items():
            if not (now := list(stamp(Path(file)))) or recorded not in (None, now):
                return None
        return CachedFile(path, str(record["kind"]), tuple(record["sources"]), path.stat().st_size)
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return None


def _remove(entry: Path) -> None:
    entry.unlink(missing_ok=True)
    _record_path(entry).unlink(missing_ok=True)


def _record_path(entry: Path) -> Path:
    return entry.parent.with_name("sources") / f"{entry.name}.json"


def _named(folder: Path, name: re.Pattern[str]) -> Iterator[Path]:
    with suppress(OSError):
        yield from [path for path in folder.iterdir() if name.fullmatch(path.name)]


@cache
def _code_version() -> str:
    """A digest of nlsql's files. Another version's entries may be wrong, or refuse too little."""
    return digest(*sorted(_files_under(str(Path(__file__).parents[1]))))


def _files_under(folder: str) -> list[tuple[str, int]]:
    found = []
    for entry in os.scandir(folder):
        if entry.is_file():
            found.append((entry.path, entry.stat().st_mtime_ns))
        elif entry.name != "__pycache__":
            found += _files_under(entry.path)
    return found
