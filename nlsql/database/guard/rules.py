"""What the guard knows about an engine, and about one database on it."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from nlsql.database.guard.tables import STATEMENT_WORDS
from nlsql.errors import RefusedError

Path = tuple[str, ...]
"""A table's name, after as many of its catalog and schema as are known."""

HIDDEN = "is not among the tables that the configuration allows"
DOES_MORE = "can do more than read"
BEFORE_TABLES = STATEMENT_WORDS | {"from", "join", "in", "pivot", "unpivot", "."}

# Passwords, samples of other tables' values, and other sessions' SQL. The lists apply to every
# engine, because Trino and foreign tables reach one engine's catalog through another.
_SECRET_TABLES = re.compile(
    r"pg_(?:authid|shadow|user_mappings?|subscription|largeobject|statistic(?:_ext_data)?|"
    r"stats(?:_ext(?:_exprs)?)?|stat_(?:activity|statements|wal_receiver)|(?:file_)?settings|"
    r"hba_file_rules|foreign_server|toast\w*)|sqlite_stat[34]"
)
_SECRET_SCHEMAS = {"mysql", "performance_schema"}
_SECRET_PAIRS = re.compile(
    r"information_schema\.(?:_pg_\w+|user_mapping_options|foreign_server_options|processlist|"
    r"column_statistics|(?:global|session|system)_variables|"
    r"innodb_(?:trx|locks|ft_\w+)|query_cache_info)|"
    r"sys\.(?:x\$)?(?:processlist|session|statement\w+|innodb_lock_waits|schema_table_lock_waits)|"
    r"runtime\.queries"
)
# Trino's Elasticsearch, OpenSearch and Pinot connectors take a query in place of a table's name.
_QUERY_AS_NAME = re.compile(r"[\s:]|\$query")
_FILE_AS_NAME = re.compile(
    r"(?i)^(?:avro|binaryfile|csv|delta|iceberg|image|jdbc|json|libsvm|orc|parquet|text|xml)\0|"
    r"[/\\:*.{]"
)
_POSTGRES_NAME_BYTES = 63


def fold(name: str) -> str:
    """Return a name as the most lenient engine compares it: no case, accents or long tail."""
    letters = unicodedata.normalize(
        "NFKD", name.encode()[:_POSTGRES_NAME_BYTES].decode(errors="ignore")
    )
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).casefold()


def fold_path(path: Path) -> Path:
    return tuple(map(fold, path))


def _dotted(path: Path) -> str:
    # SQL Server ignores the blanks at the end of a name.
    return ".".join(fold(own).rstrip() for own in path)


def holds_secrets(path: Path) -> bool:
    pair = fold_path(path[-2:])
    return bool(
        _SECRET_TABLES.fullmatch(pair[-1])
        or _SECRET_PAIRS.fullmatch(".".join(pair))
        or (len(pair) == 2 and pair[0] in _SECRET_SCHEMAS)
    )


@dataclass(frozen=True)
class Rules:
    dialect: str
    """sqlglot's name for it."""
    calls_by_attribute: bool = False
    has_pass_through: bool = False
    denied_in_from: frozenset[str] = frozenset()
    """Table functions that share their name with a harmless ordinary function."""
    resolve_calls: Callable[[str], Iterable[str]] | None = None
    """Asks the engine which functions a query would call, other than harmless built-in ones.

    It runs nothing. Without it, a plain call of an overloaded name is to the built-in function.
    """
    denied_calls: str = ""
    """A pattern for the folded name of a function, after its schema if the query gives one."""
    secret_tables: str = ""
    """A pattern for a part of a table's folded path, with dots between its names."""
    refused_text: Mapping[str, str] = field(default_factory=dict)
    """Patterns for SQL, each with the reason that it is refused."""
    refused_code: Mapping[str, str] = field(default_factory=dict)
    """The same, for the SQL without its comments and with its strings emptied."""
    passes_functions_by_name: bool = False
    """Whether `arrayMap(f, …)` and `* APPLY f` call f."""
    reads_columns_as_tables: bool = False
    """Whether the name in `x IN (name)` and `in(x, name)` can be a table's."""
    reads_paths: bool = False
    """Whether a table can be a path, as in csv.`/etc/passwd`."""

    def denies_call(self, *path: str) -> bool:
        name = _dotted(path)
        return bool(self.denied_calls and re.fullmatch(self.denied_calls, name))

    def holds_secrets(self, path: Path) -> bool:
        pattern = rf"(?:^|\.)(?:{self.secret_tables})(?:\.|$)"
        is_listed = self.secret_tables and re.search(pattern, _dotted(path))
        return bool(is_listed) or holds_secrets(path)


@dataclass(frozen=True)
class Access:
    search_path: tuple[Path, ...] = ()
    """Where a name with no schema is looked for, in order."""
    tables: Mapping[Path, str | None] = field(default_factory=dict)
    """Each table by its folded path, with the reason that it is refused, if it is."""
    is_restricted: bool = False
    """Whether tables are hidden. Then the catalogs, which name them, are refused too."""
    denied_functions: Mapping[str, str] = field(default_factory=dict)
    overloaded_functions: frozenset[str] = frozenset()
    """The denied names that a harmless built-in function has too."""
    denied_operators: frozenset[str] = frozenset()
    """For each operator that may lead to a denied function, a pattern for SQL that may use it."""
    known_functions: frozenset[str] | None = None
    """In lower case, the only words that may precede a bracket. None if any may."""
    refused_names: Mapping[str, str] = field(default_factory=dict)
    """The folded names of refused tables, unless something readable has the same name."""
    stored_names: frozenset[str] = frozenset()
    """The folded names of all schemas, tables and columns."""
    allowed_functions: frozenset[str] = frozenset()
    """The folded names in the user's `allow_functions`."""

    def full_paths(self, written: Path) -> list[Path]:
        """List the folded paths that a table's name may stand for."""
        path = fold_path(written)
        return [self._qualify(path, home) for home in self.search_path] or [path]

    def check_table(self, written: Path, rules: Rules, *, is_cte: bool) -> None:
        name, path = ".".join(written), fold_path(written)
        full_paths = self.full_paths(written)
        if any(map(rules.holds_secrets, [path] if is_cte else [path, *full_paths])):
            raise RefusedError(f"{name} holds credentials, samples of data or others' queries.")
        # DuckDB also takes catalog.table, which skips the schema.
        full_paths += [
            (path[0], home[1], path[1]) for home in self.search_path if len(home) == len(path) == 2
        ]
        known = next((full for full in full_paths if full in self.tables), None)
        # Even where a CTE has its name: telling which of the two is meant takes the engine.
        if known and (reason := self.tables[known]):
            raise RefusedError(f"{name} {reason}.")
        if known or is_cte or path == ("dual",):
            return
        if self.is_restricted:
            raise RefusedError(f"{name} {HIDDEN}.")
        if rules.has_pass_through and _QUERY_AS_NAME.search(path[-1]):
            raise RefusedError("A table name like this can pass a query to another system.")
        if rules.reads_paths and _FILE_AS_NAME.search("\0".join(written[-2:])):
            raise RefusedError(f"{name} would be read as a file, and not as a table.")

    def check_name(self, name: str) -> None:
        if reason := self.refused_names.get(fold(name)):
            raise RefusedError(f"{name} {reason}.")

    @staticmethod
    def _qualify(path: Path, home: Path) -> Path:
        depth = len(home) + 1
        return (*home[: max(0, depth - len(path))], *path)[-depth:]
