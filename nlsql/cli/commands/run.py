from typing import Annotated

import typer

from nlsql.cli import options


def run(
    name: Annotated[str, typer.Argument(help="As given to --save.")],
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
    locale: options.Locale = None,
    quiet: options.Quiet = False,
) -> None:
    """Rerun a saved question on fresh data, with no model."""
    given = dict(locals())
    from nlsql.cli.reporter import Reporter
    from nlsql.config import FileSettings
    from nlsql.store.saved.file import read_saved, saved_path

    report = Reporter(format, quiet=quiet)
    with report.failures(None):
        report.send_to(format, output, raw=raw)
        path = saved_path(name, config)
        saved = read_saved(path)
        report.destination.check([path])
        settings = options.settings_from(
            given, **saved.model_dump(include={"db", *FileSettings.model_fields})
        )
        with report.open_session(settings) as session:
            report.finish(session.rerun(saved), session)
