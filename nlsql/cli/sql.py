import sys
from typing import Annotated

import typer

from nlsql.cli import options
from nlsql.errors import UsageError


def sql(
    query: Annotated[str, typer.Argument(help="One SELECT. By default, stdin.")] = "-",
    db: options.Db = None,
    config: options.Config = None,
    timeout: options.Timeout = None,
    max_rows: options.MaxRows = None,
    confirm: options.Confirm = None,
    format: options.Format = "text",
    quiet: options.Quiet = False,
) -> None:
    """Run your own SQL, with the same guard and limits, and no model."""
    from nlsql.cli.report import Report
    from nlsql.config import load_settings

    report = Report(format, quiet=quiet)
    with report.failures(None):
        settings = load_settings(
            config, db=db or None, timeout=timeout, max_rows=max_rows, confirm=confirm
        )
        with report.open_session(settings) as session:
            finished = session.sql(_read_stdin() if query == "-" else query)
    report.finish(finished)


def _read_stdin() -> str:
    try:
        return "" if sys.stdin.isatty() else sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError("The SQL on stdin is not UTF-8 text.") from None
