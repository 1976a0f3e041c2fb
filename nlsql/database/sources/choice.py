"""Resolves each `--db` name, path or URL to a `Source`, with what the configuration says of it."""

import glob
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from nlsql.config import DatabaseSettings, Settings, config_path
from nlsql.core.paths import user_path
from nlsql.database.demo import build_demo
from nlsql.database.registry import ENGINES
from nlsql.database.sources.address import address_of
from nlsql.database.sources.data_files import gather
from nlsql.database.sources.folders import Listing, holds, is_many, list_files, names_in_a_folder
from nlsql.database.sources.identity import (
    are_same,
    identities_of,
    is_same_account,
    may_share_tables,
)
from nlsql.database.sources.locations import anchored, file_of, holds_data, name_of, table_name
from nlsql.database.sources.passwords import Credentials, split_credentials
from nlsql.database.sources.source import Restriction, Source
from nlsql.errors import DatabaseError, UsageError
from nlsql.language.words import unique


@dataclass(frozen=True)
class ConfiguredDatabase:
    location: str
    credentials: Credentials
    settings: DatabaseSettings
    inherited: tuple[Restriction, ...] = ()


def entry_for(choice: str, settings: Settings) -> ConfiguredDatabase:
    """Return a name's own entry. A path or URL inherits the restrictions of all it reaches."""
    if database := settings.databases.get(choice):
        return _named(choice, database)
    location, typed = split_credentials(choice)
    entries = list(_entries(settings))
    related = [entry for entry in entries if may_share_tables(entry.location, location)]
    same = [
        entry
        for entry in related
        if are_same(identities_of([entry.location]), identities_of([location]))
    ]
    own = [entry for entry in related if _is_account_of(entry, location, typed)]
    if own:
        database = _with_shared_permissions([entry.settings for entry in own])
    else:
        knowledge = same[0].settings.knowledge if same else None
        database = DatabaseSettings(url=location, knowledge=knowledge)
    inherited: list[Restriction] = []
    for entry in related:
        restriction = _restriction(entry.settings)
        old_name, new_name = table_name(entry.location), table_name(location)
        if holds_data(location) and old_name != new_name:
            # A link's table is named after the link.
            inherited.append(restriction.for_table(old_name, new_name))
            if entry in own[:1]:
                database = database.model_copy(update={"include": [], "exclude": [], "secret": []})
        elif entry not in same and entry not in own:
            inherited += _from_neighbour(entry, location, has_own_entry=bool(same))
        elif entry not in own[:1]:
            inherited.append(restriction)
    inherited += _from_folders(location, entries)
    return ConfiguredDatabase(
        location, _completed(typed, own, location), database, tuple(inherited)
    )


def _from_folders(location: str, entries: Sequence[ConfiguredDatabase]) -> Iterator[Restriction]:
    """Yield the restrictions of the folders that hold a file, for its table under its own name."""
    for entry in entries:
        if holds(entry.location, location):
            name, rule = table_name(location), _restriction(entry.settings)
            path = user_path(location).absolute()
            for group in (table_name(entry.location), *names_in_a_folder(path)):
                rule = rule.for_table(group, name)
            columns = (pattern.rpartition(".")[2] for pattern in entry.settings.secret)
            yield replace(
                rule, secret=(*rule.secret, *(f"{glob.escape(name)}.{own}" for own in columns))
            )


def _from_members(listing: Listing, location: str, settings: Settings) -> list[Restriction]:
    """Return what other entries of the configuration hide of a folder's files."""
    others = {
        name: database
        for name, database in settings.databases.items()
        if file_of(database.url) and not may_share_tables(database.url, location)
    }
    settings = settings.model_copy(update={"databases": others})
    entries = [entry_for(str(path.absolute()), settings) for path in listing.files if others]
    rules = (rule for own in entries for rule in (_restriction(own.settings), *own.inherited))
    return [rule for rule in dict.fromkeys(rules) if rule != Restriction()]


def _named(name: str, database: DatabaseSettings) -> ConfiguredDatabase:
    entry = _entry(database)
    # No variable is named, in case the secret itself was written in its place.
    if database.password_env and entry.credentials.password is None:
        raise UsageError(f"The environment variable that {name}'s password_env names is not set.")
    for parameter in (*entry.credentials.masked, *database.parameter_env):
        if parameter not in entry.credentials.parameters:
            raise UsageError(
                f"{name} lacks its {parameter}. Put it in an environment variable, and name that "
                "in the database's parameter_env."
            )
    return entry


def _entry(database: DatabaseSettings) -> ConfiguredDatabase:
    location, written = split_credentials(database.url)
    password = written.password or os.environ.get(database.password_env or "")
    parameters = {
        name: value
        for name, variable in database.parameter_env.items()
        if (value := os.environ.get(variable))
    }
    credentials = Credentials(password, {**parameters, **written.parameters}, written.masked)
    return ConfiguredDatabase(location, credentials, database)


def _entries(settings: Settings) -> Iterator[ConfiguredDatabase]:
    for database in settings.databases.values():
        # A malformed URL is reported when its own database is chosen.
        with suppress(UsageError):
            yield _entry(database)


def _is_account_of(entry: ConfiguredDatabase, location: str, typed: Credentials) -> bool:
    """Whether the location uses the entry's account. Another token may be another account."""
    has_its_secrets = typed.parameters.items() <= entry.credentials.parameters.items()
    return has_its_secrets and is_same_account(entry.location, location)


def _with_shared_permissions(entries: Sequence[DatabaseSettings]) -> DatabaseSettings:
    functions = set.intersection(*(set(entry.allow_functions) for entry in entries))
    not_secret = set.intersection(*(set(entry.not_secret) for entry in entries))
    shared = {
        "allow_functions": sorted(functions),
        "not_secret": sorted(not_secret),
        "read_only_account": all(entry.read_only_account for entry in entries),
    }
    return entries[0].model_copy(update=shared)


def _restriction(database: DatabaseSettings) -> Restriction:
    return Restriction(
        include=tuple(database.include),
        exclude=tuple(database.exclude),
        secret=tuple(database.secret),
        not_secret=tuple(database.not_secret),
    )


def _from_neighbour(
    entry: ConfiguredDatabase, location: str, *, has_own_entry: bool
) -> list[Restriction]:
    """Return the restrictions of an entry for the same server with another default database."""
    restriction = _restriction(entry.settings)
    theirs, ours = address_of(entry.location), address_of(location)
    if not (theirs and ours and ours.database and ours.database != theirs.database):
        return [restriction]
    parts = ours.database.split("/")
    has_catalogs = ours.engine in ENGINES and ENGINES[ours.engine].has_catalogs
    if restriction.include and has_own_entry:
        # Otherwise two databases that each list their own tables would hide all of each other's.
        depth = 3 if has_catalogs else 2
        pattern = ".".join([*map(glob.escape, parts), "*", "*"][:depth])
        restriction = replace(restriction, include=(*restriction.include, pattern))
    if has_catalogs and restriction.secret and parts[0] != theirs.database.split("/")[0]:
        # Only the URL's catalog is read, so secrets elsewhere could not be marked.
        return [restriction, Restriction(include=("*",))]
    return [restriction]


def _completed(typed: Credentials, own: Sequence[ConfiguredDatabase], location: str) -> Credentials:
    """Fill in missing credentials from the entries for the same account, if they agree."""
    passwords = {entry.credentials.password for entry in own} - {None}
    password = typed.password or (passwords.pop() if len(passwords) == 1 else None)
    offers = [entry.credentials.parameters for entry in own if entry.credentials.parameters]
    is_agreed = bool(offers) and all(offer == offers[0] for offer in offers)
    # A token that the user did not ask for could displace the password that they gave.
    is_wanted = bool(typed.masked) or not (typed.password or typed.parameters)
    parameters = offers[0] if is_agreed and is_wanted else typed.parameters
    if missing := [name for name in typed.masked if name not in parameters]:
        raise UsageError(
            f"nlsql does not store the {' and '.join(missing)} of {identities_of([location])[0]}. "
            "Give --db the whole URL, or put that URL under one [databases.NAME] in the "
            "configuration, which then supplies it."
        )
    return Credentials(password, parameters)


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
    """Return the chosen databases. Their temporary files last as long as `resources`."""
    found: list[Source] = []
    files: list[tuple[Source, DatabaseSettings]] = []
    listings, choices = list_folders(settings), _chosen_databases(settings)
    matched = (str(path) for listing in listings.values() for path in listing.databases)
    for choice in dict.fromkeys([*choices, *matched]):
        entry = entry_for(choice, settings)
        source = _source(name_of_choice(choice, settings), entry, settings)
        if listing := listings.get(source.location):
            if not listing.files:
                continue
            inherited = _from_members(listing, source.location, settings)
            source = replace(source, inherited=(*source.inherited, *inherited))
        if source.location == "demo":
            location = str(_demo(today, resources))
            found.append(replace(source, location=location, is_temporary=True, origins=("demo",)))
        elif not holds_data(source.location):
            found.append(source)
        elif source.include or any(rule.include for rule in source.inherited):
            # Among other files, it would hide them all.
            found.append(gather([(source, entry.settings)], listings, settings, resources))
        else:
            files.append((source, entry.settings))
    if files:
        found.append(gather(files, listings, settings, resources))
    names = unique([source.name for source in found])
    return [replace(source, name=name) for source, name in zip(found, names, strict=True)]


def list_folders(settings: Settings) -> dict[str, Listing]:
    """List the files of each chosen folder and pattern as they are now, by its location."""
    locations = (location_of(choice, settings) for choice in _chosen_databases(settings))
    return {location: list_files(location) for location in locations if is_many(location)}


def _source(name: str, entry: ConfiguredDatabase, settings: Settings) -> Source:
    database, secrets = entry.settings, entry.credentials.parameters
    return Source(
        name,
        entry.location,
        password=entry.credentials.password,
        include=tuple(database.include),
        exclude=tuple(database.exclude),
        allow_functions=tuple(database.allow_functions),
        read_only_account=database.read_only_account,
        probes=database.probes,
        secret=tuple(database.secret),
        not_secret=tuple(database.not_secret),
        is_private=settings.private,
        knowledge=(database.knowledge,) if database.knowledge else (),
        # A token may decide what is visible, and the cache must not be keyed by one.
        is_temporary=any(not parameter.lower().startswith("ssl") for parameter in secrets),
        refresh=settings.refresh,
        secret_parameters=secrets,
        inherited=entry.inherited,
    )


def portable_choices(settings: Settings) -> list[str]:
    """Return the choices in a form to store: valid from any folder, and with no secrets."""
    return [
        choice if choice in settings.databases else anchored(location_of(choice, settings))
        for choice in _chosen_databases(settings)
    ]


def location_of(choice: str, settings: Settings) -> str:
    """Return the path or URL of a choice, without secrets."""
    database = settings.databases.get(choice)
    return split_credentials(database.url if database else choice)[0]


def name_of_choice(choice: str, settings: Settings) -> str:
    return choice if choice in settings.databases else name_of(location_of(choice, settings))


def _demo(today: date, resources: ExitStack) -> Path:
    try:
        folder = resources.enter_context(
            TemporaryDirectory(prefix="nlsql-", ignore_cleanup_errors=True)
        )
        return build_demo(Path(folder, "demo.sqlite"), today)
    except (OSError, sqlite3.Error) as error:
        raise DatabaseError(f"Cannot write the demo to a temporary file: {error}") from None
