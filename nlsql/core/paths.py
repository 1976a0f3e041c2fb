"""The folders in which nlsql keeps its files."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir
from typing import IO

import platformdirs

_FIELDS = re.compile(
    r"(?i)\s*(?:host(?:addr)?|port|dbname|user|password|service|sslmode|server|data source|driver|"
    r"database|initial catalog|user id|uid)\s*=(?!(?!/)[^\s;]*[/\\*?][^\s;]*$)"
)


def user_path(typed: str | Path) -> Path:
    """Expand ~ in a path. Path.expanduser would fail on a name such as ~draft.csv."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111


def has_fields(location: str) -> bool:
    """Whether it is a connection string such as `host=a dbname=b`, and no partition's folder."""
    return bool(_FIELDS.match(location)) and not os.path.lexists(location)


def config_folder() -> Path:
    return _home() or platformdirs.user_config_path("nlsql")


def cache_folder() -> Path:
    return home / "cache" if (home := _home()) else platformdirs.user_cache_path("nlsql")


def state_folder() -> Path:
    return home / "state" if (home := _home()) else platformdirs.user_state_path("nlsql")


def _home() -> Path | None:
    home = os.environ.get("NLSQL_HOME")
    return user_path(home) if home else None


def private_folder() -> TemporaryDirectory[str]:
    """Make a temporary folder beside the cache, since the system's may itself be in memory."""
    parent = cache_folder() / "working"
    try:
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Windows cannot delete a file that is still open, so a later run may have to.
        return TemporaryDirectory(prefix=f"{os.getpid()}-", dir=parent, ignore_cleanup_errors=True)
    except OSError:
        # Some accounts have no home to write to.
        return TemporaryDirectory(prefix="nlsql-", ignore_cleanup_errors=True)


def scratch_folder() -> Path:
    """The cache's folder if it can be written, since the temporary folder may be in memory."""
    with suppress(OSError):
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    return cache_folder() if os.access(cache_folder(), os.W_OK) else Path(gettempdir())


def unnamed_file() -> IO[bytes]:
    """Open a private file that the system removes however this process ends."""
    return TemporaryFile(buffering=0, dir=scratch_folder())


def remove_abandoned_folders(cache: Path) -> None:
    """Remove the private folders that killed processes have left behind."""
    for folder in cache.glob("working/*"):
        name = re.fullmatch(r"(\d{1,9})-[a-z0-9_]{8}", folder.name)
        if name and int(name[1]) != os.getpid():
            import psutil

            if not psutil.pid_exists(int(name[1])):
                shutil.rmtree(folder, ignore_errors=True)
