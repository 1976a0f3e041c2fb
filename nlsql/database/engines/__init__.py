"""One module for each engine, stating only what is particular to it. Each loads on demand."""

import re
from difflib import get_close_matches
from importlib import import_module
from typing import cast
from urllib.parse import parse_qsl

from nlsql.database.engines.engine import Engine
from nlsql.database.sources.address import ENGINES
from nlsql.database.sources.locations import engine_for_file
from nlsql.database.sources.passwords import hide_from_now_on
from nlsql.database.sources.source import Source
from nlsql.database.worker.messages import Limits
from nlsql.errors import UsageError
from nlsql.events import OnProgress

_DRIVERS = {"postgresql": '"psycopg[binary]"', "mysql": '"PyMySQL[rsa]"', "trino": "trino"}


def open_engine(source: Source, limits: Limits, on_progress: OnProgress = lambda _: None) -> Engine:
    if source.data_files:
        return _start("data_files", source, limits, on_progress)
    if source.file:
        return _start(engine_for_file(source.file), source.file.resolve(), limits)
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    hide_from_now_on(source.secret_parameters.values())
    try:
        url = make_url(source.location).set(password=source.password)
        url = url.update_query_dict(source.secret_parameters)
    except (ArgumentError, ValueError):
        raise UsageError(
            f"The URL of {source.name} must look like postgresql://user:password@host/database."
        ) from None
    _refuse_lost_tls_options(source)
    backend = url.get_backend_name().lower()
    if backend in ("sqlite", "duckdb"):
        raise UsageError(f"The URL of {source.name} must look like {backend}:///path/to/file.")
    if backend not in ENGINES and not source.read_only_account:
        if near := get_close_matches(backend, [*ENGINES, "sqlite", "duckdb"], 1, cutoff=0.85):
            raise UsageError(f"There is no engine {backend}. Did you mean {near[0]}?")
        raise UsageError(
            f"nlsql cannot make {backend} read-only. Use an account that can only read, and set "
            "read_only_account = true for the database in the configuration."
        )
    name = ENGINES.get(backend, "other")
    if name != "other" and url.database:
        url = url.set(database=url.database.rstrip("/"))
    try:
        return _start(name, source.name, url)
    except ImportError:
        raise UsageError(
            f"The {backend} driver is missing. Run: pip install {_DRIVERS[name]}"
        ) from None


def _refuse_lost_tls_options(source: Source) -> None:
    """One with no value is dropped, and one after the wrong mark is a part of another's value."""
    from nlsql.database.engines.tls import is_about_tls, tls_error

    for key, value in parse_qsl(source.location.partition("?")[2], keep_blank_values=True):
        if not value and is_about_tls(key):
            raise tls_error(source.name, f"{key} has no value")
        for inner in re.findall(r"[;?](\w[\w-]*)=", value) if key != "odbc_connect" else ():
            if is_about_tls(inner):
                raise tls_error(source.name, f"{inner} must follow an &")


def _start(name: str, *arguments: object) -> Engine:
    return cast(
        Engine,
        getattr(import_module(f"{__name__}.{name}"), name.title().replace("_", ""))(*arguments),
    )
