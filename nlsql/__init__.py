"""Ask a SQL database questions in plain language."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nlsql.session import Session

__version__ = "0.3.0"


def connect(*databases: str, **settings: object) -> "Session":
    """Open databases as `--db` names them. Each setting overrides the user's configuration."""
    from nlsql.config import load_settings
    from nlsql.session import Session

    return Session(load_settings(None, db=list(databases) or None, **settings))
