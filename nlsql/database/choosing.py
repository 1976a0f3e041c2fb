"""From what the user typed after `--db` to the databases it names."""

import os
import sqlite3
from contextlib import ExitStack
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from nlsql.config import DatabaseSettings, Settings, config_path
from nlsql.database.demo import build_demo
from nlsql.database.file_kinds import is_data_file
from nlsql.database.gathering import gather, table_name
from nlsql.database.passwords import hide_passwords, split_password
from nlsql.database.source import Source, file_of
from nlsql.errors import DatabaseError, UsageError
from nlsql.files import user_path
from nlsql.words import unique


def _chosen_databases(settings: Settings) -> list[str]:
    chosen = settings.db or (list(settings.databases) if len(settings.databases) == 1 else [])
    if not chosen:
        configured = ", ".join(settings.databases) or f"none in {config_path()}"
        raise UsageError(
            "No database is chosen. Give --db a file, a URL or a configured name "
            f"({configured}), or try --db demo."
        )
    return list(dict.fromkeys(chosen))


def find_sources(settings: Settings, today: date, resources: ExitStack) -> list[Source]:
    """The chosen databases. What is made for them lasts as long as `resources`."""
    found: list[Source] = []
    files: list[tuple[Source, DatabaseSettings]] = []
    for choice in _chosen_databases(settings):
        database = _settings_for(choice, settings)
        source = _source(choice, database, settings)
        if source.location == "demo":
            found.append(replace(source, location=str(_demo(today, resources)), is_temporary=True))
        elif not holds_data(database.url):
            found.append(source)
        elif source.include:
            # Among other files, it would hide them all.
            found.append(gather([(source, database)], settings, resources))
        else:
            files.append((source, database))
    found += [gather(files, settings, resources)] if files else []
    names = unique([source.name for source in found])
    return [replace(source, name=name) for source, name in zip(found, names, strict=True)]


def holds_data(location: str) -> bool:
    return location == "-" or ("://" not in location and is_data_file(user_path(location)))


def _source(choice: str, database: DatabaseSettings, settings: Settings) -> Source:
    location, password = split_password(database.url)
    name = choice if choice in settings.databases else name_of(location)
    return Source(
        name,
        location,
        password or _password_from(database.password_env, name),
        tuple(database.include),
        tuple(database.exclude),
        tuple(database.allow_functions),
        database.read_only_account,
        tuple(database.secret),
        tuple(database.not_secret),
        settings.private,
        tuple(filter(None, [database.knowledge])),
        refresh=settings.refresh,
    )


def portable_choices(settings: Settings) -> list[str]:
    """The chosen databases as they can be stored: from any folder, and with no password."""
    return [
        choice if choice in settings.databases else anchored(split_password(choice)[0])
        for choice in _chosen_databases(settings)
    ]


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


def _settings_for(choice: str, settings: Settings) -> DatabaseSettings:
    """What is hidden of a configured database stays hidden when it is named by its path."""

    def identity(location: str) -> object:
        file = file_of(location)
        return file.resolve() if file else split_password(location)[0]

    if choice in settings.databases:
        return settings.databases[choice]
    same = (each for each in settings.databases.values() if identity(each.url) == identity(choice))
    own = next(same, None) or DatabaseSettings(url=choice)
    return own.model_copy(update={"url": choice, "password_env": None})


def _demo(today: date, resources: ExitStack) -> Path:
    try:
        folder = resources.enter_context(TemporaryDirectory(prefix="nlsql-"))
        return build_demo(Path(folder, "demo.sqlite"), today)
    except (OSError, sqlite3.Error) as error:
        raise DatabaseError(f"Cannot write the demo to a temporary file: {error}") from None


def _password_from(variable: str | None, name: str) -> str | None:
    if variable and variable not in os.environ:
        # Not named, in case the password itself was written there.
        raise UsageError(f"The environment variable that {name}'s password_env names is not set.")
    return os.environ[variable] if variable else None
