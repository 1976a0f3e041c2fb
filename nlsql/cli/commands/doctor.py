import typer

from nlsql.cli import options


def doctor(
    db: options.Db = None,
    config: options.Config = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
) -> None:
    """Test each database and the model, and say whether an account can write."""
    given = dict(locals())
    from nlsql.cli.checkup import check_up
    from nlsql.cli.reporter import Reporter
    from nlsql.output.console import open_console

    report, console = Reporter(), open_console()
    has_failed = False
    with report.failures(None):
        settings = options.settings_from(given)
        databases = db or [*settings.db, *settings.databases]
        for finding in check_up(settings, databases, report.notify):
            console.print(finding.line(), soft_wrap=True)
            has_failed |= finding.verdict == "failed"
    raise typer.Exit(int(has_failed))
