"""Which database a location names, however it is spelt.

A mistake must not reveal anything. So restrictions follow `may_share_tables`, which errs towards
yes, and permissions and secrets follow `is_same_account`, which errs towards no.
"""

import os
import re
from collections.abc import Sequence
from urllib.parse import urlencode

from nlsql.database.sources.address import HostPort, ServerAddress, address_of, endpoints
from nlsql.database.sources.locations import file_of, is_pipe

# With these, the same table name means another table.
_SELECTING = {"?database", "db", "dbname", "catalog", "schema", "service_name", "sid", "hostaddr"}
_SEARCH_PATH = re.compile(r"search[_-]path=((?:\\.|\S)+)", re.IGNORECASE)
# The same server is at these, when the driver uses TLS.
_TLS_PORTS = {("trino", "8080"): ["443"], ("clickhouse", "8123"): ["443", "8443"]}
# These change neither who connects, nor to what, nor how safely.
_INCIDENTAL = {"application_name", "connect_timeout", "charset", "source", "client_tags"}


def identity_of(location: str) -> str | None:
    """Return a file's real path, a server's canonical URL without the user, or `demo`.

    `location` holds no secrets. A pipe has no identity, since it may carry anything next time.
    """
    if is_pipe(location):
        return None
    if file := file_of(location):
        return os.fsencode(os.path.realpath(file)).decode(errors="backslashreplace")
    if not (address := address_of(location)):
        return location
    hosts = ",".join(
        (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
        for host, port in address.endpoints
    )
    selecting = {
        name.lstrip("?"): value for name, value in address.parameters.items() if name in _SELECTING
    }
    if search_path := _SEARCH_PATH.search(address.parameters.get("options", "")):
        selecting["search_path"] = search_path[1]
    query = urlencode(sorted(selecting.items()))
    return f"{address.engine}://{hosts}/{address.database}" + (f"?{query}" if query else "")


def identities_of(locations: Sequence[str]) -> tuple[str, ...]:
    """Return the identities of a database's parts, such as its files. Empty if any has none."""
    identities = [identity_of(location) for location in locations]
    return () if None in identities else tuple(sorted(set(filter(None, identities))))


def are_same(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two lists of identities are of one database. A hard link is the same file."""

    def covers(these: Sequence[str], those: Sequence[str]) -> bool:
        return all(any(_are_one(one, other) for other in those) for one in these)

    return bool(first) and covers(first, second) and covers(second, first)


def may_share_tables(first: str, second: str) -> bool:
    """Whether a query at one location might read a table of the other."""
    if not (addresses := _addresses(first, second)):
        return _are_one(first, second)
    one, other = addresses
    # Elsewhere, a query can name any database on the server.
    if one.engine == other.engine == "postgresql" and one.database != other.database:
        return False
    if not (one.endpoints and other.endpoints):
        return (one.engine, one.database) == (other.engine, other.database)
    return any(
        mine.host == theirs.host
        and (mine.port == theirs.port if mine.port and theirs.port else one.engine == other.engine)
        for mine in _possible_endpoints(one)
        for theirs in _possible_endpoints(other)
    )


def is_same_account(first: str, second: str) -> bool:
    """Whether both locations reach the same database as the same user, by the same route."""
    if not (addresses := _addresses(first, second)):
        return _are_one(first, second)
    one, other = (
        (address.engine, address.endpoints, address.database, address.user, _route(address))
        for address in addresses
    )
    return one == other


def _addresses(first: str, second: str) -> tuple[ServerAddress, ServerAddress] | None:
    if any(file_of(location) or "://" not in location for location in (first, second)):
        return None
    one, other = address_of(first), address_of(second)
    return (one, other) if one and other else None


def _route(address: ServerAddress) -> dict[str, str]:
    return {name: value for name, value in address.parameters.items() if name not in _INCIDENTAL}


def _possible_endpoints(address: ServerAddress) -> set[HostPort]:
    found = set()
    for host, port in address.endpoints:
        found.add(HostPort("localhost" if host.startswith(("/", "@")) else host, port))
        if numeric := address.parameters.get("hostaddr"):
            found.update(endpoints(address.engine, numeric, port))
        found.update(HostPort(host, own) for own in _TLS_PORTS.get((address.engine, port), ()))
    return found


def _are_one(first: str, second: str) -> bool:
    """Whether they are spelt the same, or lead to one file."""
    if first == second:
        return True
    one, other = file_of(first), file_of(second)
    try:
        return bool(one and other and one.samefile(other))
    except (OSError, ValueError):
        return False
