"""One module for each engine, stating only what is particular to it. Each loads on demand."""

from difflib import get_close_matches
from importlib import import_module
from typing import cast

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from nlsql.database.engines.engine import Engine
from nlsql.database.engines.files import engine_for_file
from nlsql.database.requests import Limits
from nlsql.database.source import Source
from nlsql.errors import UsageError
from nlsql.files import user_path

_SERVERS = {"postgres": "postgresql", "mariadb": "mysql"} | {
    name: name for name in ("postgresql", "mysql", "trino")
}
_DRIVERS = {"postgresql": '"psycopg[binary]"', "mysql": '"PyMySQL[rsa]"', "trino": "trino"}


def open_engine(source: Source, limits: Limits) -> Engine:
    if "://" not in source.location:
        return _open_file(source.location, limits)
    try:
        url = make_url(source.location).set(password=source.password)
    except (ArgumentError, ValueError):
        raise UsageError(
            f"The URL of {source.name} must look like postgresql://user:password@host/database."
        ) from None
    backend = url.get_backend_name().lower()
    if backend in ("sqlite", "duckdb"):
        return _open_file(url.database or "", limits)
    if backend not in _SERVERS and not source.read_only_account:
        if near := get_close_matches(backend, [*_SERVERS, "sqlite", "duckdb"], 1, cutoff=0.85):
            raise UsageError(f"There is no engine {backend}. Did you mean {near[0]}?")
        raise UsageError(
            f"nlsql cannot make {backend} read-only. Use an account that can only read, and set "
            "read_only_account = true for the database in the configuration."
        )
    name = _SERVERS.get(backend, "other")
    try:
        module = import_module(f"{__name__}.{name}")
    except ImportError:
        raise UsageError(
            f"The {backend} driver is missing. Run: pip install {_DRIVERS[name]}"
        ) from None
    return cast(Engine, module.Engine(source.name, url))


def _open_file(location: str, limits: Limits) -> Engine:
    path = user_path(location)
    module = import_module(f"{__name__}.{engine_for_file(path)}")
    return cast(Engine, module.Engine(path.resolve(), limits))
