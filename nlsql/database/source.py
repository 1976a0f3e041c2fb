"""One database, as the worker process is told of it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from nlsql.files import stamp, user_path

MAX_FILE_BYTES = 50 * 2**30


@dataclass(frozen=True)
class DataFile:
    name: str
    """What its table is called."""
    path: Path
    label: str
    """What the user calls it."""
    encoding: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    is_kept: bool = True
    """Whether its tables may stay in the cache."""


@dataclass(frozen=True)
class Source:
    name: str
    location: str
    """A file's path, or a URL without its password."""
    password: str | None = field(default=None, repr=False)
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    allow_functions: tuple[str, ...] = ()
    read_only_account: bool = False
    secret: tuple[str, ...] = ()
    not_secret: tuple[str, ...] = ()
    is_private: bool = False
    """Whether every value is hidden from the model, and not only the secrets."""
    knowledge: tuple[str, ...] = field(default=(), repr=False)
    is_temporary: bool = False
    """Then nothing about it is worth a place in the cache."""
    refresh: bool = field(default=False, repr=False)
    """Whether to ignore what the cache has."""
    data_files: tuple[DataFile, ...] = ()
    """Then `location` is a private folder, for their tables and for what spills from memory."""

    @property
    def file(self) -> Path | None:
        return None if self.data_files else file_of(self.location)

    @property
    def identity(self) -> object:
        """For the cache: the same from any folder, and with no password in it."""
        if self.data_files:
            return repr(replace(self, location=""))
        return repr(self), self.file and self.file.resolve()

    def data_version(self) -> object:
        """Changes whenever the data does. None for a server, where that cannot be known."""
        if self.data_files:
            return [stamp(each.path) for each in self.data_files]
        if not (file := self.file):
            return None
        return [stamp(Path(f"{file.resolve()}{suffix}")) for suffix in ("", "-wal", ".wal")]


def file_of(location: str) -> Path | None:
    scheme, separator, rest = location.partition(":///")
    if separator and scheme.partition("+")[0].lower() in ("sqlite", "duckdb"):
        location = unquote(rest.partition("?")[0])
    return None if "://" in location or location in ("demo", "-") else user_path(location)
