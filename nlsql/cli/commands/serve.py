"""The command that serves the tools to another program's agent."""

from nlsql.cli import options
from nlsql.errors import UsageError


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
    from functools import partial
    from importlib.util import find_spec

    from nlsql.cli.reporter import Reporter

    reporter = Reporter(quiet=True)
    with reporter.failures(None):
        if not find_spec("mcp"):
            raise UsageError('The mcp extra is missing. Run: pip install "mcp>=2.4,<3"')
        settings = options.settings_from(given)
        if "-" in settings.db:
            raise UsageError("stdin carries the protocol, so it cannot be the data. Name a file.")
        if settings.confirm:
            raise UsageError(
                "nlsql mcp has no terminal on which to confirm a query. Give --no-confirm, and "
                "have your agent ask before each call."
            )
        open_session = partial(reporter.open_session, settings, keep="quick")
        with open_session() as session:
            from nlsql.mcp.server import serve
            from nlsql.mcp.service import Service

            serve(Service(session, open_session))
