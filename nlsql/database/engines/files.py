"""Telling what a database file is from its first bytes, before an engine can touch it."""

from pathlib import Path

from nlsql.errors import UsageError

_HEADER_BYTES = 100


def engine_for_file(path: Path) -> str:
    header = read_header(path)
    if header.startswith(b"SQLite format 3\0"):
        return "sqlite"
    if header[8:12] == b"DUCK":
        return "duckdb"
    raise UsageError(f"{path} is not a SQLite or DuckDB database.")


def read_header(path: Path) -> bytes:
    try:
        if not path.is_file():
            problem = "is not a file" if path.exists() else "does not exist"
            raise UsageError(f"The database {path} {problem}.")
        with path.open("rb") as file:
            return file.read(_HEADER_BYTES)
    except OSError as error:
        raise UsageError(f"Cannot open {path}: {error.strerror}.") from None
