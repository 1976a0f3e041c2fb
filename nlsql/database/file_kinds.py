"""Telling what a file is from its first bytes, before an engine can touch it."""

from pathlib import Path

from nlsql.errors import UsageError

_HEADER_BYTES = 100
_DATABASE_SUFFIXES = {".db", ".db3", ".sqlite", ".sqlite3", ".duckdb", ".ddb"}


def engine_for_file(path: Path) -> str:
    if engine := _engine_of(read_header(path)):
        return engine
    raise UsageError(f"{path} is not a SQLite or DuckDB database.")


def is_data_file(path: Path) -> bool:
    """Whether it is to be loaded, like a CSV file or a pipe, and not opened as a database."""
    if path.is_fifo():
        return True
    has_other_name = path.suffix.lower() not in _DATABASE_SUFFIXES
    return has_other_name and path.is_file() and not _engine_of(read_header(path))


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
