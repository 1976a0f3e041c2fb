"""What a location after `--db` is, and what it is called."""

import re
from pathlib import Path
from urllib.parse import unquote

from nlsql.database.file_kinds import is_data_file
from nlsql.database.passwords import hide_passwords
from nlsql.errors import UsageError
from nlsql.files import user_path

_STREAM = re.compile(r"-|/dev/stdin|/(?:dev|proc/self)/fd/\d+")


def file_of(location: str) -> Path | None:
    scheme, separator, rest = location.partition(":///")
    if separator and scheme.partition("+")[0].lower() in ("sqlite", "duckdb"):
        location = unquote(rest.partition("?")[0])
    return None if "://" in location or location in ("demo", "-") else user_path(location)


def holds_data(location: str) -> bool:
    return location == "-" or ("://" not in location and is_data_file(user_path(location)))


def table_name(location: str) -> str:
    name = Path(re.sub(r"\.gz$", "", location, flags=re.IGNORECASE)).stem
    return "stdin" if _STREAM.fullmatch(location) else name.encode(errors="replace").decode()


def is_pipe(location: str) -> bool:
    try:
        return bool(_STREAM.fullmatch(location) or ((file := file_of(location)) and file.is_fifo()))
    except OSError:
        return False


def anchored(location: str) -> str:
    """A location that means the same from any working directory."""
    return str(file.absolute()) if (file := file_of(location)) else location


def name_of(location: str) -> str:
    if "://" not in location:
        if hide_passwords(location) != location and not Path(location).exists():
            raise UsageError("--db takes a URL such as postgresql://user:password@host/database.")
        return table_name(location) or "database"
    scheme, _, rest = location.partition("://")
    path = rest.partition("?")[0].partition("/")[2]
    return Path(path).stem or scheme.partition("+")[0]
