"""The commands that set nlsql up and look after it."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from nlsql.cli import options

RECORDING = Path(__file__).with_name("demo.jsonl")
QUESTION = "How much did last month's sales grow over the month before?"
_NOTE = (
    "This is a replay, and no model is called. Claude, an AI model, wrote the replies. "
    "{today} is taken for today. The query and the arithmetic run now."
)


def demo(format: options.Format = None, quiet: options.Quiet = False) -> None:
    """Replay a sample run on the demo shop. It needs no model, key or network."""
    from nlsql.cli.reporter import Reporter
    from nlsql.config import Settings, load_settings
    from nlsql.output.console import plain

    reporter = Reporter(format, quiet=quiet)
    with reporter.failures(QUESTION):
        settings = Settings(db=["demo"], replay=RECORDING, log=load_settings().keeps_log)
        with reporter.open_session(settings) as session:
            reporter.notify(_NOTE.format(today=session.today))
            if not quiet:
                reporter.stderr.print(plain(f"> {QUESTION}", "cyan"))
            reporter.finish(reporter.follow(session.ask(QUESTION)), session)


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

    reporter = Reporter()
    with reporter.failures(None):
        path = config_path(config)
        if not force:
            check_vacant(path)
        if sys.stdin.isatty():
            db = db or [_prompt("Database (a file, a URL, or demo)", "demo")]
            model = model or _prompt("Model (local, or its name at an endpoint)", "local")
            if not base_url and model.partition(":")[0] != "local":
                base_url = _prompt("Endpoint (none for OpenAI)", "") or None
        for note in write_config(path, db or ["demo"], model, base_url):
            reporter.notify(note)
    typer.echo(f"Wrote {path}. Test it with: nlsql doctor")


def _prompt(question: str, default: str) -> str:
    return str(typer.prompt(question, default, show_default=bool(default), err=True)).strip()


def doctor(
    db: options.Db = None,
    timezone: options.Timezone = None,
    config: options.Config = None,
    knowledge: options.Knowledge = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
) -> None:
    """Test each database, the knowledge and the model, and say whether an account can write."""
    given = dict(locals())
    from nlsql.cli.checkup import check_up
    from nlsql.cli.reporter import Reporter
    from nlsql.output.console import open_console

    reporter, console = Reporter(), open_console()
    has_failed = False
    with reporter.failures(None):
        settings = options.settings_from(given)
        databases = db or [*settings.db, *settings.databases]
        for finding in check_up(settings, databases, reporter.notify):
            console.print(finding.line(), soft_wrap=True)
            has_failed |= finding.verdict == "failed"
    raise typer.Exit(int(has_failed))


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Remove them. Models stay.")] = False,
    format: options.TextOrJson = "text",
) -> None:
    """List the cached copies of files, catalogs, sampled values and the local model's prompts."""
    from rich.filesize import decimal

    from nlsql.cli.reporter import Reporter
    from nlsql.core.cache import prune
    from nlsql.core.paths import cache_folder
    from nlsql.errors import NlsqlError
    from nlsql.output.console import open_console, plain
    from nlsql.output.json import json_line

    reporter, console, folder = Reporter(), open_console(), cache_folder()
    with reporter.failures(None):
        entries = sorted(prune(folder), key=lambda entry: (entry.sources, entry.kind))
        try:
            if clear:
                for entry in entries:
                    entry.remove()
        except OSError as error:
            raise NlsqlError(f"Cannot remove {error.filename}: {error.strerror}.") from None
        for entry in entries:
            if format == "json":
                fields = {"kind": entry.kind, "sources": entry.sources, "bytes": entry.size}
                typer.echo(json_line(fields))
            else:
                line = f"{entry.kind:<6}  {decimal(entry.size):>9}  {', '.join(entry.sources)}"
                console.print(plain(line), soft_wrap=True)
        total = decimal(sum(entry.size for entry in entries))
        summary = f"Removed {total} from {folder}." if clear else f"{total} in {folder}."
        reporter.stderr.print(plain(summary if entries else "Nothing is cached."), soft_wrap=True)
