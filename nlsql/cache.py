"""Files that only save time. One that is missing, stale or damaged is made again."""

import hashlib
import os
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path

from nlsql.files import cache_folder, replacing

_DIGEST_BYTES = 32


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:24]


class Shelf:
    """A folder of bounded size, with one version of each subject. The longest unused go first."""

    def __init__(self, name: str, max_bytes: int) -> None:
        self._name, self._max_bytes = name, max_bytes

    @property
    def folder(self) -> Path:
        return cache_folder() / self._name

    def path(self, subject: object, version: object) -> Path:
        return self.folder / f"{digest(subject)}-{digest(version, _code_version())}"

    def make_room(self, path: Path) -> None:
        """For the file at `path`, written or about to be. Raises OSError."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        subject, room = path.name.partition("-")[0], self._max_bytes
        entries = []
        for entry in self.folder.iterdir():
            # Another process may be deleting it.
            with suppress(FileNotFoundError):
                entries.append((entry == path, entry.stat().st_mtime, entry.stat().st_size, entry))
        for is_own, _, size, entry in sorted(entries, reverse=True):
            if not is_own and (entry.name.startswith(subject) or size > room):
                entry.unlink(missing_ok=True)
            else:
                room -= size

    def adopt(self, file: Path, path: Path) -> None:
        """Keep a finished file under `path` too, if it fits."""
        with suppress(OSError):
            if file.stat().st_size <= self._max_bytes:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.unlink(missing_ok=True)
                os.link(file, path)
                self.make_room(path)

    def load(self, subject: object, version: object) -> object:
        """None unless it is there, and is exactly what was stored."""
        with suppress(OSError):
            content = (path := self.path(subject, version)).read_bytes()
            if hashlib.sha256(content[_DIGEST_BYTES:]).digest() == content[:_DIGEST_BYTES]:
                os.utime(path)
                return pickle.loads(content[_DIGEST_BYTES:])
        return None

    def store(self, subject: object, version: object, value: object) -> None:
        content, path = pickle.dumps(value), self.path(subject, version)
        with suppress(OSError):
            self.make_room(path)
            with replacing(path, is_private=True) as draft:
                draft.write_bytes(hashlib.sha256(content).digest() + content)


CATALOGS = Shelf("catalogs", 256 * 2**20)


@cache
def _code_version() -> str:
    """What other code worked out may be wrong for this, and its lists of refusals too short."""
    return digest(*sorted(_files_under(str(Path(__file__).parent))))


def _files_under(folder: str) -> list[tuple[str, int]]:
    found = []
    for entry in os.scandir(folder):
        if entry.is_file():
            found.append((entry.path, entry.stat().st_mtime_ns))
        elif entry.name != "__pycache__":
            found += _files_under(entry.path)
    return found
