"""Which functions MySQL and MariaDB may call.

Plugins and the server itself register functions in a table that most accounts cannot read. So no
list of functions to deny can be whole, and only the built-in ones that are known to read may run.
"""

import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from importlib.resources import files

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from nlsql.database.engines.engine import catalog_queries
from nlsql.database.engines.server import fetch
from nlsql.database.guard.policy import uses_in

_SQL = catalog_queries("mysql")
_WITH_EFFECTS = frozenset(
    "load_file sleep benchmark get_lock release_lock release_all_locks nextval setval "
    "master_pos_wait master_gtid_wait source_pos_wait wait_for_executed_gtid_set "
    "wait_until_sql_thread_after_gtids wsrep_sync_wait_upto_gtid des_encrypt des_decrypt "
    "last_insert_id uuid_short binlog_gtid_pos roles_graphml".split()
)
# In a view's text the server quotes a stored function's name, and maybe a CTE's before its columns.
_STORED_CALL = re.compile(r"`([^`]+)`\((?!(?:`[^`]+`,?)+\) as \()")
# How the server rejects `name(missing AS label)`: for a keyword, and for a native function.
_BUILT_IN_ERRORS = {1064, 1582, 1583}
# And for a stored function, whether or not it exists. Only a loadable one takes such a label.
_STORED_ERROR = 1584


@dataclass(frozen=True)
class MysqlFunctions:
    known: frozenset[str]
    denied: frozenset[str]
    overloaded: frozenset[str]
    """Stored functions that a plain call misses, because a built-in one has their name."""


def read_functions(connection: Connection, product: str, views: Collection[str]) -> MysqlFunctions:
    """Classify the server's functions, and those in `views`, which the account may not list."""
    lists = tomllib.loads(files(__package__).joinpath("mysql_functions.toml").read_text("utf-8"))
    known = frozenset(" ".join(lists[key] for key in ("both", product.lower(), "syntax")).split())
    # What a stored function declares about its effects is not enforced.
    stored = {name.lower() for (name,) in fetch(connection, _SQL["functions"])}
    stored |= {name.lower() for view in views for name in _STORED_CALL.findall(view)}
    loaded = _function_names(connection, "loadable_functions")
    # A component may supply a function that used to be native, such as md5.
    registered = _function_names(connection, "registered_functions") - known
    if not registered:
        called = set[str]().union(*(uses_in(view).calls for view in views))
        registered = {
            name
            for name in called - known - stored - _WITH_EFFECTS
            if name.isidentifier()
            and _error_code(connection, name) not in {*_BUILT_IN_ERRORS, _STORED_ERROR}
        }
    overloaded = {
        name
        for name in stored & known - loaded
        if _error_code(connection, name) in _BUILT_IN_ERRORS
    }
    return MysqlFunctions(
        known, _WITH_EFFECTS | stored | loaded | registered, frozenset(overloaded)
    )


def _function_names(connection: Connection, query: str) -> set[str]:
    """Run a query for names. A table that is missing or unreadable gives none."""
    try:
        return {name.lower() for (name,) in fetch(connection, _SQL[query])}
    except DBAPIError as error:
        _raise_if_lost(error)
        return set()


def _error_code(connection: Connection, name: str) -> int | None:
    """Call a function on a missing column, so that it never runs. The code tells its kind."""
    try:
        fetch(connection, f"SELECT {name}(missing AS label)")
    except DBAPIError as error:
        _raise_if_lost(error)
        return error.orig.args[0] if error.orig else None
    return None


def _raise_if_lost(error: DBAPIError) -> None:
    if error.connection_invalidated:
        raise error
