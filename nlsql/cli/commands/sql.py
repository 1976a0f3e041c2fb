from typing import Annotated

import typer

from nlsql.cli import options


def sql(
    query: Annotated[str, typer.Argument(help="One SELECT. By default, stdin.")] = "-",
    db: options.Db = None,
    today: options.Today = None,
    config: options.Config = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    decimal: options.DecimalMark = None,
    timeout: options.Timeout = None,
    max_rows: options.MaxRows = None,
    confirm: options.Confirm = None,
    format: options.Format = None,
    output: options.Output = None,
    raw: options.Raw = False,
    quiet: options.Quiet = False,
) -> None:
    """Run your own SQL, with the same guard and limits, and no model."""
    given = dict(locals())
    from nlsql.cli.options import read_stdin
    from nlsql.cli.reporter import Reporter
    from nlsql.errors import UsageError

    report = Reporter(format, quiet=quiet)
    with report.failures(None):
        report.send_to(format, output, raw=raw)
        settings = options.settings_from(given)
        if query == "-" and "-" in settings.db:
            raise UsageError('With --db -, stdin is the data. Give the SQL: nlsql sql -d - "…"')
        with report.open_session(settings) as session:
            text = read_stdin() if query == "-" else query
            report.finish(session.sql(text, deferred=report.destination.format != "text"), session)
