"""Works out the host, port, database and user that a driver takes from a URL, with no lookups."""

import getpass
import ipaddress
import os
import re
import socket
from collections.abc import Mapping
from configparser import ConfigParser
from configparser import Error as IniError
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple
from urllib.parse import unquote

from nlsql.core.paths import user_path
from nlsql.database.registry import ENGINES
from nlsql.database.sources.connection_strings import fields_of
from nlsql.database.sources.passwords import MASK

SNOWFLAKE_DOMAIN = ".snowflakecomputing.com"
_LOCAL_HOSTS = {"", "127.0.0.1", "::1", "0.0.0.0", "localhost.localdomain", "ip6-localhost"}
# The parameters that take the place of a part of the URL. Trino has none.
_OVERRIDES = {
    "postgresql": {"host": "host", "port": "port", "user": "user", "dbname": "database"},
    "mysql": {"host": "host", "port": "port", "user": "user"}
    | {"db": "database", "database": "database"},
}
_LIBPQ_VARIABLES = {
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "user": "PGUSER",
    "database": "PGDATABASE",
    "options": "PGOPTIONS",
}


class HostPort(NamedTuple):
    host: str
    """A host name, an IP address or the path of a socket."""
    port: str
    """Empty if it is not known."""


@dataclass(frozen=True)
class ServerAddress:
    engine: str
    endpoints: tuple[HostPort, ...]
    """Any of them may be the one that answers."""
    database: str
    user: str
    parameters: Mapping[str, str]
    """The URL's other parameters, without secrets."""


def address_of(location: str) -> ServerAddress | None:
    """Parse a location that holds no secrets. Return None unless it is a valid URL."""
    if "://" not in location:
        return None
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(location)
    except (ArgumentError, ValueError):
        return None
    backend = url.get_backend_name().lower()
    engine = ENGINES[backend].name if backend in ENGINES else backend
    overrides = _OVERRIDES.get(engine, {})
    parts = {"host": url.host, "port": url.port, "user": url.username, "database": url.database}
    options = {name: str(value) for name, value in parts.items() if value}
    for name, values in url.normalized_query.items():
        if values != (MASK,):
            # One that the driver ignores must not pass for the part of the same name.
            own_name = f"?{name}" if name in parts else name
            options[overrides.get(name, own_name)] = ",".join(values)
    options = _defaults(engine, options) | options
    if engine == "snowflake":
        options["host"] = options.get("host", "").lower().removesuffix(SNOWFLAKE_DOMAIN)
    hosts, ports = options.pop("host", ""), options.pop("port", "")
    database, user = options.pop("database", "").strip("/"), options.pop("user", "")
    if engine == "postgresql":
        database = database or user
    elif engine in ENGINES and ENGINES[engine].has_catalogs:
        database = unquote(database).lower()
    elif engine == "mysql" and "unix_socket" in options:
        return ServerAddress(
            engine, (HostPort(options["unix_socket"], ""),), database, user, options
        )
    return ServerAddress(engine, endpoints(engine, hosts, ports), database, user, options)


def endpoints(engine: str, hosts: str, ports: str) -> tuple[HostPort, ...]:
    """Pair hosts with ports in canonical form. Both may be comma-separated lists."""
    default_port = ENGINES[engine].default_port if engine in ENGINES else ""
    if not hosts and not default_port:
        return ()
    found = set()
    shared_port = "" if "," in ports else ports
    for host, port in zip_longest(hosts.split(","), ports.split(","), fillvalue=""):
        if host.count(":") == 1:
            host, _, port = host.partition(":")
        port = (port or shared_port).strip().lstrip("0") or default_port
        found.add(HostPort(_canonical_host(unquote(host).strip()), port))
    return tuple(sorted(found))


def _canonical_host(host: str) -> str:
    if host.startswith("/"):
        return os.path.realpath(host)
    host = host.lower().rstrip(".")
    with suppress(OSError, ValueError):
        # As in 127.1.
        host = socket.inet_ntoa(socket.inet_aton(host))
    with suppress(ValueError):
        address = ipaddress.IPv6Address(host)
        host = str(address.ipv4_mapped or address)
    return "localhost" if host in _LOCAL_HOSTS else host


def _defaults(engine: str, options: Mapping[str, str]) -> dict[str, str]:
    """Return what the driver takes from the environment or option files where the URL is silent."""
    if engine == "postgresql":
        found = {name: os.environ.get(variable, "") for name, variable in _LIBPQ_VARIABLES.items()}
        service = _libpq_service(options.get("service") or os.environ.get("PGSERVICE"))
        service["database"] = service.get("dbname", "")
        found |= {name: service[name] for name in found if service.get(name)}
        found["user"] = found["user"] or _login_name()
    elif engine == "mysql":
        group = options.get("read_default_group")
        file = options.get("read_default_file", "/etc/my.cnf" if group else "")
        section = _ini_section(file, group or "client")
        found = {name: section.get(name, "") for name in ("host", "port", "user", "database")}
        found["unix_socket"] = section.get("socket", "")
        found["user"] = found["user"] or _login_name()
    elif engine == "trino":
        found = {"user": "nlsql"}
    else:
        fields = fields_of(options.get("odbc_connect", ""))
        server = re.sub(r"^tcp:", "", fields.get("server") or fields.get("dsn", ""))
        host, _, port = server.partition(",")
        found = {"host": host, "port": port, "database": fields.get("database", "")}
    return {name: value for name, value in found.items() if value}


def _libpq_service(name: str | None) -> dict[str, str]:
    if not name:
        return {}
    own = os.environ.get("PGSERVICEFILE", "~/.pg_service.conf")
    shared = f"{os.environ.get('PGSYSCONFDIR', '/etc/postgresql-common')}/pg_service.conf"
    return _ini_section(own, name) or _ini_section(shared, name)


def _ini_section(file: str, name: str) -> dict[str, str]:
    parser = ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        parser.read(user_path(file), encoding="utf-8")
        return {key: (value or "").strip("\"'") for key, value in parser.items(name)}
    except (IniError, ValueError):
        return {}


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return ""
