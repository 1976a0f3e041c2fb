"""Classifies and names a `--db` location: a database file, a data file, a pipe or a URL."""

import os
import re
import unicodedata
from pathlib import Path
from urllib.parse import unquote

from nlsql.core.paths import user_path
from nlsql.database.registry import ENGINES
from nlsql.database.sources.passwords import hide_passwords
from nlsql.errors import UsageError

_HEADER_BYTES = 100
_DATABASE_SUFFIXES = {".db", ".db3", ".sqlite", ".sqlite3", ".duckdb", ".ddb"}
PACKED_SUFFIXES = "gz|bz2|xz"
DATA_NAME = re.compile(
    r"(?i)(?!read_?me|licen[sc]e).*\.(?:csv|tsv|tab|txt|psv|dat|json|jsonl|ndjson|parq(?:uet)?|"
    rf"xls[xmb]?|ods)(?:\.\d+)?(?:\.(?:{PACKED_SUFFIXES}))?"
)
"""For the files of a folder or an archive, which were not picked one by one."""
_STREAM = re.compile(r"-|/dev/stdin|/(?:dev|proc/self)/fd/\d+")


def engine_for_file(path: Path) -> str:
    if engine := _engine_of(read_header(path)):
        return engine
    raise UsageError(f"{path} is not a SQLite or DuckDB database.")


def is_data_file(path: Path) -> bool:
    """Whether it is to be loaded, like a CSV file, a folder or a pipe, and not opened."""
    return path.is_fifo() or path.is_dir() or (path.is_file() and not is_database_file(path))


def is_database_file(path: Path) -> bool:
    has_its_name = path.suffix.lower() in _DATABASE_SUFFIXES
    return path.is_file() and (has_its_name or bool(_engine_of(read_header(path))))


def is_pattern(location: str) -> bool:
    """A file's own name may have brackets in it."""
    # On Windows, the drive of a long path is written \\?\C:.
    _, path = os.path.splitdrive(location)
    has_wildcard = "://" not in location and re.search(r"[*?]|\[.+\]", path)
    # A URL that lacks its scheme must not be quoted as a pattern that matches nothing.
    is_path = has_wildcard and hide_passwords(location) == location
    return bool(is_path) and not os.path.lexists(user_path(location))


def read_header(path: Path) -> bytes:
    try:
        if not path.is_file():
            problem = "is not a file" if path.exists() else "does not exist"
            raise UsageError(f"The database {path} {problem}.")
        with path.open("rb") as file:
            return file.read(_HEADER_BYTES)
    except OSError as error:
        raise UsageError(f"Cannot open {path}: {error.strerror}.") from None


def _engine_of(header: bytes) -> str | None:
    if header.startswith(b"SQLite format 3\0"):
        return "sqlite"
    return "duckdb" if header[8:12] == b"DUCK" else None


def file_of(location: str) -> Path | None:
    scheme, separator, rest = location.partition(":///")
    engine = ENGINES.get(scheme.partition("+")[0].lower())
    if separator and engine and engine.is_file:
        location = unquote(rest.partition("?")[0])
    return None if "://" in location or location in ("demo", "-") else user_path(location)


def holds_data(location: str) -> bool:
    if location == "-" or is_pattern(location):
        return True
    return "://" not in location and is_data_file(user_path(location))


def table_name(location: str) -> str:
    if is_pattern(location):
        return file_stem(str(pattern_root(location).resolve()))
    return file_stem(location)


def file_stem(location: str) -> str:
    path = Path(re.sub(rf"(?i)(?<=[^/\\])\.(?:{PACKED_SUFFIXES}|zip)$", "", location))
    name = (path if path.stem not in ("", "..") else path.resolve()).stem
    # macOS may store é as two characters, which nobody would type.
    name = unicodedata.normalize("NFC", name)
    return "stdin" if _STREAM.fullmatch(location) else name.encode(errors="replace").decode()


def pattern_root(pattern: str) -> Path:
    """Return the folder that is named before the first wildcard."""
    root = Path()
    for part in user_path(pattern).parts[:-1]:
        if re.search(r"[*?\[]", part) and not (root / part).is_dir():
            break
        root /= part
    return root


def is_pipe(location: str) -> bool:
    try:
        return bool(_STREAM.fullmatch(location) or ((file := file_of(location)) and file.is_fifo()))
    except OSError:
        return False


def anchored(location: str) -> str:
    """Make a file's location absolute, so that it means the same from any folder."""
    return str(file.absolute()) if (file := file_of(location)) else location


def name_of(location: str) -> str:
    if "://" not in location:
        if hide_passwords(location) != location and not Path(location).exists():
            raise UsageError("--db takes a URL such as postgresql://user:password@host/database.")
        return table_name(location) or "database"
    scheme, _, rest = location.partition("://")
    path = rest.partition("?")[0].partition("/")[2]
    # Nearly every Snowflake database has the schema PUBLIC.
    path = path.partition("/")[0] if scheme == "snowflake" else path
    return Path(path).stem or {"sc": "spark"}.get(scheme, scheme.partition("+")[0])
