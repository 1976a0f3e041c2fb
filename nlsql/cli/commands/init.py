import sys
from typing import Annotated

import typer

from nlsql.cli import options


def init(
    db: options.Db = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    config: options.Config = None,
    force: Annotated[bool, typer.Option("--force", help="Replace it, keeping a copy.")] = False,
) -> None:
    """Write a configuration. On a terminal, it asks for what the options leave out."""
    from nlsql.cli.config_file import check_vacant, write_config
    from nlsql.cli.reporter import Reporter
    from nlsql.config import config_path

    report = Reporter()
    with report.failures(None):
        path = config_path(config)
        if not force:
            check_vacant(path)
        if sys.stdin.isatty():
            db = db or [_prompt("Database (a file, a URL, or demo)", "demo")]
            model = model or _prompt("Model (local, or its name at an endpoint)", "local")
            if not base_url and model.partition(":")[0] != "local":
                base_url = _prompt("Endpoint (none for OpenAI)", "") or None
        for note in write_config(path, db or ["demo"], model, base_url):
            report.notify(note)
    typer.echo(f"Wrote {path}. Test it with: nlsql doctor")


def _prompt(question: str, default: str) -> str:
    return str(typer.prompt(question, default, show_default=bool(default), err=True)).strip()
