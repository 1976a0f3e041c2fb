"""The command that serves the tools to another program's agent."""

import gc
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from nlsql.cli import options
from nlsql.cli.signals import on_termination
from nlsql.errors import NlsqlError, UsageError

if TYPE_CHECKING:
    from nlsql.config import Settings


def mcp(
    db: options.Db = None,
    today: options.Today = None,
    timezone: options.Timezone = None,
    config: options.Config = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    decimal: options.DecimalMark = None,
    layout: options.Layout = None,
    knowledge: options.Knowledge = None,
    private: options.Private = None,
    timeout: options.Timeout = None,
    run_timeout: options.RunTimeout = None,
    max_rows: options.MaxRows = None,
    confirm: options.Confirm = None,
    log: options.Log = None,
    locale: options.Locale = None,
) -> None:
    """Serve the tools to a coding agent or an editor, over MCP on stdio."""
    given = dict(locals())
    on_termination(KeyboardInterrupt)
    try:
        _serve(options.settings_from(given))
    except (NlsqlError, KeyboardInterrupt):
        # Only now, since the host is waiting and a terminal's libraries are slow to load.
        from nlsql.cli.reporter import Reporter

        with Reporter().failures(None):
            raise


def _serve(settings: "Settings") -> None:
    if not find_spec("mcp"):
        raise UsageError("The server needs the mcp extra. Install nlsql again with [mcp].")
    if "-" in settings.db:
        raise UsageError("stdin carries the protocol, so it cannot be the data. Name a file.")
    if settings.confirm:
        raise UsageError(
            "nlsql mcp has no terminal on which to confirm a query. Give --no-confirm, and have "
            "your agent ask before each call."
        )
    from nlsql.session import Session

    open_session = partial(Session, settings, _notify)
    # First, so that the worker reads the schema while the SDK is imported.
    with open_session() as session:
        from nlsql.mcp.server import serve
        from nlsql.mcp.service import Service

        service = Service(session, open_session)
        # The entry point turned the collector off for the imports.
        gc.freeze()
        gc.enable()
        serve(service)


def _notify(message: str) -> None:
    from nlsql.cli.reporter import Reporter

    Reporter().notify(message)
