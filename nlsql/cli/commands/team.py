"""The commands for what a team shares: its saved questions and its knowledge folder."""

from typing import Annotated

import typer

from nlsql.cli import options
from nlsql.errors import UsageError


def saved(
    db: options.Db = None,
    config: options.Config = None,
    knowledge: options.Knowledge = None,
    format: options.TextOrJson = "text",
) -> None:
    """List the saved questions and the trusted queries, with their parameters."""
    given = dict(locals())
    from nlsql.cli.reporter import Reporter
    from nlsql.knowledge.saved import read_trusted
    from nlsql.output.console import open_console, plain
    from nlsql.output.json import json_line
    from nlsql.store.saved.names import saved_files

    reporter, console, has_failed = Reporter(), open_console(), False
    with reporter.failures(None):
        files = saved_files(options.settings_from(given), config)
        for name, path, is_trusted in files:
            try:
                query = read_trusted(path, name, None)
            except UsageError as error:
                reporter.say("Error", "red", str(error))
                has_failed = True
                continue
            if format == "json":
                fields = {"name": name, "question": query.question or None, "trusted": is_trusted}
                typer.echo(json_line(fields | {"parameters": query.parameters, "path": str(path)}))
            else:
                console.print(plain(f"{query}{'  [trusted]' * is_trusted}"), soft_wrap=True)
        if not files:
            reporter.stderr.print(
                "Nothing is saved. Add --save NAME to a question, or to nlsql sql."
            )
    raise typer.Exit(int(has_failed))


def learn(
    tables: Annotated[list[str] | None, typer.Argument(help="Names or patterns.")] = None,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Redo files that nobody changed.")
    ] = False,
    notes: Annotated[bool, typer.Option(help="Have the model draft notes, if one is set.")] = True,
    db: options.Db = None,
    timezone: options.Timezone = None,
    config: options.Config = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    decimal: options.DecimalMark = None,
    layout: options.Layout = None,
    knowledge: options.Knowledge = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    private: options.Private = None,
    timeout: options.Timeout = None,
    model_timeout: options.ModelTimeout = None,
    confirm: options.Confirm = None,
    quiet: options.Quiet = False,
) -> None:
    """Profile a database's tables, and write what was found in the knowledge folder."""
    given = dict(locals())
    from collections import Counter

    from nlsql.cli.reporter import Reporter
    from nlsql.learning.learner import learn_databases

    reporter, counts = Reporter(quiet=quiet), Counter[str]()
    with reporter.failures(None):
        settings = options.settings_from(given)
        with reporter.open_session(settings.model_copy(update={"max_rows": None})) as session:
            for outcome in learn_databases(session, tables or [], drafts=notes):
                counts[outcome.status] += 1
                if outcome.error:
                    reporter.say("Error", "red", f"{outcome.table}: {outcome.error}")
        said = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        typer.echo(f"Tables: {said}. Review the files in {outcome.path.parent}")
    raise typer.Exit(int(bool(counts["failed"])))
