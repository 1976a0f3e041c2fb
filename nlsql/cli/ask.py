from datetime import date
from typing import Annotated

import typer

from nlsql.cli import options
from nlsql.errors import UsageError


def ask(
    question: Annotated[list[str] | None, typer.Argument(help="In any language.")] = None,
    db: options.Db = None,
    today: options.Today = None,
    config: options.Config = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    protocol: options.Protocol = None,
    max_steps: options.MaxSteps = None,
    timeout: options.Timeout = None,
    max_rows: options.MaxRows = None,
    confirm: options.Confirm = None,
    format: options.Format = "text",
    locale: options.Locale = None,
    quiet: options.Quiet = False,
) -> None:
    """Answer one question. The word "ask" can be left out."""
    from nlsql.cli.report import Report
    from nlsql.config import load_settings
    from nlsql.session import checked_question

    text = " ".join(question or ())
    report = Report(format, quiet=quiet)
    with report.failures(text):
        checked_question(text)
        settings = load_settings(
            config,
            db=db or None,
            today=_read_date(today),
            model=model,
            base_url=base_url,
            protocol=protocol,
            max_steps=max_steps,
            timeout=timeout,
            max_rows=max_rows,
            confirm=confirm,
            locale=locale,
        )
        with report.open_session(settings) as session:
            finished = report.follow(session.ask(text))
    report.finish(finished)


def _read_date(text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text)
    except ValueError:
        raise UsageError(f"--today: {text!r} is not a date written as YYYY-MM-DD.") from None
