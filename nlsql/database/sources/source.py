"""What the worker process is told about a database: its location, restrictions and limits."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from nlsql.core.cache import CacheKey
from nlsql.core.files import stamp
from nlsql.core.schema import Column
from nlsql.database.sources.address import address_of
from nlsql.database.sources.identity import identities_of
from nlsql.database.sources.locations import file_of
from nlsql.privacy.gate import Policy

MAX_FILE_BYTES = 50 * 2**30


@dataclass(frozen=True)
class Folder:
    """A folder or a pattern, whose like files are one table."""

    name: str
    location: str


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
    layout: str | None = None
    keeps_instants: bool = False
    """Whether a time with an offset is converted to the user's zone, or stays as it is written."""
    is_kept: bool = True
    """Whether its tables may stay in the cache."""
    folder: Folder | None = field(default=None, repr=False)


@dataclass(frozen=True)
class SpooledTable:
    """Rows that were fetched for a combined query, and wait on disk."""

    paths: tuple[tuple[str, ...], ...]
    """Each way in which the query spells its name."""
    columns: tuple[Column, ...]
    needed: tuple[int, ...]
    """The places of the columns that were fetched. `hidden` and `policies` count only these."""
    hidden: frozenset[int]
    policies: tuple[Policy, ...]
    folder: Path
    largest_batch: int

    @property
    def fetched(self) -> list[Column]:
        return [self.columns[at] for at in self.needed]

    @staticmethod
    def full_path(path: tuple[str, ...]) -> tuple[str, ...]:
        """Return the catalog, the schema and the name under which DuckDB finds such a name."""
        *home, name = path
        return (*home, *("memory", "main")[len(home) :], name)


@dataclass(frozen=True)
class Restriction:
    """What one entry of the configuration hides."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    secret: tuple[str, ...] = ()
    not_secret: tuple[str, ...] = ()
    """Exceptions to this `secret` alone."""

    def for_table(self, old: str, new: str) -> "Restriction":
        """Extend the patterns that match the table `old` to a data file's table called `new`."""

        def extended(patterns: tuple[str, ...], *, of_columns: bool) -> tuple[str, ...]:
            added = []
            for pattern in patterns:
                table, dot, column = pattern.rpartition(".") if of_columns else (pattern, "", "")
                names = (old, f"main.{old}", f"memory.main.{old}")
                if any(fnmatchcase(name.casefold(), table.casefold()) for name in names):
                    added.append(f"{glob.escape(new)}{dot}{column}")
            return (*patterns, *added)

        return Restriction(
            extended(self.include, of_columns=False),
            extended(self.exclude, of_columns=False),
            extended(self.secret, of_columns=True),
            extended(self.not_secret, of_columns=True),
        )


@dataclass(frozen=True)
class Source:
    name: str
    location: str
    """A file's path, or a URL without its password and with its secret parameters masked."""
    password: str | None = field(default=None, repr=False)
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    allow_functions: tuple[str, ...] = ()
    read_only_account: bool = False
    probes: bool | None = None
    """Whether nlsql may send samples and probes. With None, the engine decides."""
    secret: tuple[str, ...] = ()
    not_secret: tuple[str, ...] = ()
    is_private: bool = False
    """Whether every value is hidden from the model, and not only the secrets."""
    knowledge: tuple[str, ...] = field(default=(), repr=False)
    is_temporary: bool = False
    """If so, nothing about it is cached."""
    refresh: bool = field(default=False, repr=False)
    """Whether to ignore what the cache has."""
    data_files: tuple[DataFile, ...] = ()
    """With these, `location` is a private folder for their tables and for spills from memory."""
    skipped_files: tuple[str, ...] = field(default=(), repr=False)
    """Of its folders."""
    numbers_namesakes: bool = False
    """Whether tables of one name are orders and orders_2, as in version 1 of saved questions."""
    spooled_tables: tuple[SpooledTable, ...] | None = field(default=None, repr=False)
    """Those of a combined query, for which `location` is such a folder too."""
    secret_parameters: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    inherited: tuple[Restriction, ...] = ()
    """From other entries of the configuration that reach the same tables."""
    origins: tuple[str, ...] = field(default=(), repr=False)
    """The locations that the user gave, where `location` is a private copy of them."""
    timezone: str = "UTC"
    """The IANA name of the zone in which its queries run."""

    @property
    def is_loaded(self) -> bool:
        """Whether its rows are copied into a private DuckDB."""
        return bool(self.data_files) or self.spooled_tables is not None

    @property
    def file(self) -> Path | None:
        return None if self.is_loaded else file_of(self.location)

    @property
    def files(self) -> tuple[Path, ...]:
        if file := self.file:
            return (file.resolve(),)
        return tuple(data_file.path for data_file in self.data_files)

    @property
    def identities(self) -> tuple[str, ...]:
        """The database's identity, or one for each data file. Empty if it comes from a pipe."""
        return identities_of(self.origins or [self.location])

    @property
    def cache_key(self) -> CacheKey:
        """A key that also covers what changes the visible schema: user, parameters, settings."""
        address = None if self.files else address_of(self.location)
        return CacheKey(self.identities, self.files, repr((replace(self, location=""), address)))

    def data_version(self) -> object:
        """Return a value that changes with the data. None for a server, where it is unknown."""
        if self.is_loaded:
            return [stamp(path) for path in self.files]
        if not (file := self.file):
            return None
        return [stamp(Path(f"{file.resolve()}{suffix}")) for suffix in ("", "-wal", ".wal")]


@dataclass(frozen=True)
class Limits:
    seconds: float
    rows: int
    """How many rows are kept in memory. An export has no such limit."""
    counting_seconds: float = 0
    """How long to go on reading past those, to learn how many there are."""
    memory_bytes: int = 2**30
    result_bytes: int = 32 * 2**20
    disk_bytes: int = 10 * 2**30
    """For the rows of one query that wait for an export or for a slow reader."""
    max_rows: int | None = None
    """The most that an export will give."""
    fetched_rows: int = 2_000_000
    """The most that a combined query may read from all its sources together."""
    runs_queries: bool = True
    """If not, the guard and the engine only say whether they accept a query."""
