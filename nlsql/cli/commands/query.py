"""The commands that query a database."""

from typing import Annotated

import typer

from nlsql.cli import options
from nlsql.errors import UsageError


def ask(
    question: Annotated[list[str] | None, typer.Argument(help="In any language.")] = None,
    db: options.Db = None,
    today: options.Today = None,
    timezone: options.Timezone = None,
    config: options.Config = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    decimal: options.DecimalMark = None,
    layout: options.Layout = None,
    knowledge: options.Knowledge = None,
    follow_up: options.Continue = False,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    protocol: options.Protocol = None,
    context_tokens: options.ContextTokens = None,
    private: options.Private = None,
    record: options.Record = None,
    replay: options.Replay = None,
    jobs: options.Jobs = 1,
    plan: options.Plan = None,
    check: options.Check = None,
    votes: options.Votes = None,
    max_steps: options.MaxSteps = None,
    timeout: options.Timeout = None,
    model_timeout: options.ModelTimeout = None,
    run_timeout: options.RunTimeout = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    max_rows: options.MaxRows = None,
    confirm: options.Confirm = None,
    format: options.Format = None,
    output: options.Output = None,
    chart: options.Chart = None,
    raw: options.Raw = False,
    sql_only: options.SqlOnly = False,
    save: options.Save = None,
    log: options.Log = None,
    locale: options.Locale = None,
    quiet: options.Quiet = False,
) -> None:
    """Answer a question. With none, open the REPL, or answer each line of stdin."""
    given = dict(locals())
    from nlsql.cli.questions import ask_each_line, ask_once, open_repl, wants_repl
    from nlsql.cli.reporter import Reporter
    from nlsql.history import History
    from nlsql.knowledge.saved import saved_path
    from nlsql.store.conversation import resume

    text = " ".join(question) if question else None
    reporter = Reporter(format, quiet=quiet)
    with reporter.failures(text):
        reporter.send_to(format, output, raw=raw, chart=chart, sql_only=sql_only)
        settings = options.settings_from(given)
        history = History()
        if follow_up:
            settings, history = resume(settings, has_db_flag=bool(db))
            if private is None and history.is_private:
                settings = settings.model_copy(update={"private": True})
        if text is not None:
            save_to = None if save is None else saved_path(save, config)
            code = ask_once(text, history, settings, reporter, save_to)
        elif "-" in settings.db:
            raise UsageError('With --db -, stdin is the data. Give the question: nlsql -d - "…"')
        elif save or (follow_up and not wants_repl()):
            raise UsageError(f"{'--save' if save else '--continue'} needs a question.")
        elif wants_repl():
            code = open_repl(history, settings, reporter, config)
        else:
            code = ask_each_line(settings, reporter, jobs)
    raise typer.Exit(code)


def sql(
    query: Annotated[str, typer.Argument(help="One SELECT. By default, stdin.")] = "-",
    db: options.Db = None,
    today: options.Today = None,
    timezone: options.Timezone = None,
    config: options.Config = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    decimal: options.DecimalMark = None,
    layout: options.Layout = None,
    timeout: options.Timeout = None,
    max_rows: options.MaxRows = None,
    confirm: options.Confirm = None,
    format: options.Format = None,
    output: options.Output = None,
    chart: options.Chart = None,
    raw: options.Raw = False,
    sql_only: options.SqlOnly = False,
    save: options.Save = None,
    values: options.Set = None,
    quiet: options.Quiet = False,
) -> None:
    """Run your own SQL, with the same guard and limits, and no model."""
    given = dict(locals())
    from nlsql.cli.reporter import Reporter

    reporter = Reporter(format, quiet=quiet)
    with reporter.failures(None):
        reporter.send_to(format, output, raw=raw, chart=chart, sql_only=sql_only)
        settings = options.settings_from(given)
        if query == "-" and "-" in settings.db:
            raise UsageError('With --db -, stdin is the data. Give the SQL: nlsql sql -d - "…"')
        has_placeholders = bool(save or values)
        with reporter.open_session(settings, keep=None if has_placeholders else "none") as session:
            text = options.read_stdin() if query == "-" else query
            if has_placeholders:
                from nlsql.cli.own_query import run_and_save

                raise typer.Exit(run_and_save(text, values, save, config, session, reporter))
            reporter.finish(session.sql(text, deferred=reporter.destination.streams), session)


def run(
    name: Annotated[str, typer.Argument(help="As given to --save, or a trusted query's.")],
    values: options.Set = None,
    db: options.Db = None,
    today: options.Today = None,
    timezone: options.Timezone = None,
    config: options.Config = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    decimal: options.DecimalMark = None,
    layout: options.Layout = None,
    knowledge: options.Knowledge = None,
    timeout: options.Timeout = None,
    max_rows: options.MaxRows = None,
    confirm: options.Confirm = None,
    format: options.Format = None,
    output: options.Output = None,
    chart: options.Chart = None,
    raw: options.Raw = False,
    locale: options.Locale = None,
    quiet: options.Quiet = False,
) -> None:
    """Rerun a saved question on fresh data, with no model."""
    given = dict(locals())
    from nlsql.cli.reporter import Reporter
    from nlsql.config import FileSettings
    from nlsql.knowledge.saved import read_saved, values_for
    from nlsql.store.saved.names import find_saved

    reporter = Reporter(format, quiet=quiet)
    with reporter.failures(None):
        reporter.send_to(format, output, raw=raw, chart=chart)
        path = find_saved(name, options.settings_from(given), config)
        saved = read_saved(path)
        chosen = values_for(saved, options.read_values(values))
        reporter.destination.check([path])
        reporter.title = path.stem
        settings = options.settings_from(
            given,
            numbers_namesakes=saved.table_names is None,
            db=saved.db or None,
            **saved.model_dump(include={"timezone", *FileSettings.model_fields}),
        )
        with reporter.open_session(settings) as session:
            reporter.finish(session.rerun(saved, chosen), session)


def schema(
    words: Annotated[list[str] | None, typer.Argument(help="Rank the tables for these.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="At most N tables.")] = None,
    refresh: Annotated[bool, typer.Option("--refresh", help="Ignore what is cached.")] = False,
    db: options.Db = None,
    timezone: options.Timezone = None,
    config: options.Config = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    decimal: options.DecimalMark = None,
    layout: options.Layout = None,
    knowledge: options.Knowledge = None,
    format: options.TextOrJson = "text",
    quiet: options.Quiet = False,
) -> None:
    """List the tables as the model sees them."""
    given = dict(locals())
    from itertools import chain, zip_longest

    from nlsql.catalog.describe import describe_table
    from nlsql.cli.reporter import Reporter
    from nlsql.output.console import open_console, write_sql
    from nlsql.output.json import schema_line

    reporter = Reporter(format, quiet=quiet)
    with reporter.failures(None):
        settings = options.settings_from(given)
        with reporter.open_session(settings, runs_queries=False) as session:
            by_database = []
            for name, catalog in session.workspace().catalogs.items():
                # A script gets every table, where a reader gets one for its look-alikes.
                tables = (catalog.database.schema if format == "json" else catalog.index).tables
                if words:
                    tables = tuple(catalog.search(" ".join(words), is_thorough=True))
                by_database.append([(name, catalog.with_notes(table)) for table in tables[:limit]])
        # Rankings take turns, so that each database's best tables come first.
        ordered = chain.from_iterable(zip_longest(*by_database) if words else by_database)
        found = list(filter(None, ordered))[:limit]
        if format == "json":
            typer.echo(schema_line(found))
            return
        console = open_console()
        if not found:
            missing = "No name, comment or sampled value matches."
            reporter.stderr.print(missing if words else "There are no tables.")
        for name, table in found:
            line = describe_table(table)
            write_sql(f"{line} -- in {name}" if len(by_database) > 1 else line, console)
