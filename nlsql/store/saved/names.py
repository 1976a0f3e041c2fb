"""Where a saved question is, by its name: beside the configuration, or in a knowledge folder."""

from pathlib import Path
from typing import NamedTuple

from nlsql.config import Settings
from nlsql.core.paths import user_path
from nlsql.errors import UsageError
from nlsql.knowledge.folder import QUERIES, list_files, name_of_query
from nlsql.knowledge.saved import saved_folder, saved_path


class SavedFile(NamedTuple):
    name: str
    path: Path
    is_trusted: bool


def saved_files(settings: Settings, config: Path | None) -> list[SavedFile]:
    found = [
        SavedFile(path.stem, path, False) for path in sorted(saved_folder(config).glob("*.toml"))
    ]
    chosen = [
        own for name, own in settings.databases.items() if name in settings.db or not settings.db
    ]
    folders = dict.fromkeys([settings.knowledge, *(own.knowledge for own in chosen)])
    for folder in map(user_path, filter(None, folders)):
        found += (
            SavedFile(name_of_query(name), folder / name, True)
            for name in list_files(folder)
            if name.lower().startswith(f"{QUERIES}/") and name.lower().endswith(".toml")
        )
    return found


def find_saved(name: str, settings: Settings, config: Path | None) -> Path:
    """The user's own comes before a trusted query of the same name."""
    is_own = name.lower().endswith(".toml") or (saved_folder(config) / f"{name}.toml").exists()
    files = [] if is_own else saved_files(settings, config)
    if found := next((own for own in files if own.name == name), None):
        return found.path
    if any(own.is_trusted for own in files):
        raise UsageError(
            f"There is no saved question {name}. There are: {', '.join(own.name for own in files)}."
        )
    return saved_path(name, config)
