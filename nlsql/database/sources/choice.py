"""From what the user typed after `--db` to the databases it names."""

import sqlite3
from contextlib import ExitStack
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from nlsql.config import DatabaseSettings, Settings, config_path
from nlsql.database.demo import build_demo
from nlsql.database.sources.configured import ConfiguredDatabase, entry_for
from nlsql.database.sources.data_files import gather
from nlsql.database.sources.locations import anchored, holds_data, name_of
from nlsql.database.sources.passwords import split_credentials
from nlsql.database.sources.source import Source
from nlsql.errors import DatabaseError, UsageError
from nlsql.language.words import unique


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
        entry = entry_for(choice, settings)
        source = _source(name_of_choice(choice, settings), entry, settings)
        if source.location == "demo":
            location = str(_demo(today, resources))
            found.append(replace(source, location=location, is_temporary=True, origins=("demo",)))
        elif not holds_data(source.location):
            found.append(source)
        elif source.include or any(rule.include for rule in source.inherited):
            # Among other files, it would hide them all.
            found.append(gather([(source, entry.settings)], settings, resources))
        else:
            files.append((source, entry.settings))
    if files:
        found.append(gather(files, settings, resources))
    names = unique([source.name for source in found])
    return [replace(source, name=name) for source, name in zip(found, names, strict=True)]


def _source(name: str, entry: ConfiguredDatabase, settings: Settings) -> Source:
    database, secrets = entry.settings, entry.credentials.parameters
    return Source(
        name,
        entry.location,
        entry.credentials.password,
        tuple(database.include),
        tuple(database.exclude),
        tuple(database.allow_functions),
        database.read_only_account,
        tuple(database.secret),
        tuple(database.not_secret),
        settings.private,
        (database.knowledge,) if database.knowledge else (),
        # A token may decide what is visible, and the cache must not be keyed by one.
        is_temporary=any(not parameter.lower().startswith("ssl") for parameter in secrets),
        refresh=settings.refresh,
        secret_parameters=secrets,
        inherited=entry.inherited,
    )


def portable_choices(settings: Settings) -> list[str]:
    """The chosen databases as they can be stored: from any folder, and with no secret."""
    return [
        choice if choice in settings.databases else anchored(location_of(choice, settings))
        for choice in _chosen_databases(settings)
    ]


def location_of(choice: str, settings: Settings) -> str:
    """Without secrets."""
    database = settings.databases.get(choice)
    return split_credentials(database.url if database else choice)[0]


def name_of_choice(choice: str, settings: Settings) -> str:
    return choice if choice in settings.databases else name_of(location_of(choice, settings))


def _demo(today: date, resources: ExitStack) -> Path:
    try:
        folder = resources.enter_context(TemporaryDirectory(prefix="nlsql-"))
        return build_demo(Path(folder, "demo.sqlite"), today)
    except (OSError, sqlite3.Error) as error:
        raise DatabaseError(f"Cannot write the demo to a temporary file: {error}") from None
