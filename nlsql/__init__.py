"""Ask a SQL database questions in plain language."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from nlsql.api import Connection

__version__ = "0.3.0"


def connect(
    *databases: str, config: "str | Path | None" = None, **settings: object
) -> "Connection":
    """Open databases as `--db` names them. Each setting overrides the user's configuration."""
    from nlsql.api import Connection
    from nlsql.config import load_settings

    return Connection(load_settings(config, db=list(databases) or None, **settings))
