from typing import Annotated

import typer

from nlsql.cli import options


def ask(
    question: Annotated[list[str] | None, typer.Argument(help="In any language.")] = None,
    db: options.Db = None,
    today: options.Today = None,
    config: options.Config = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    decimal: options.DecimalMark = None,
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
    raw: options.Raw = False,
    save: options.Save = None,
    log: options.Log = None,
    locale: options.Locale = None,
    quiet: options.Quiet = False,
) -> None:
    """Answer a question. With none, open the REPL, or answer each line of stdin."""
    given = dict(locals())
    from nlsql.cli.conversation import resume
    from nlsql.cli.questions import ask_each_line, ask_once, open_repl, wants_repl
    from nlsql.cli.reporter import Reporter
    from nlsql.errors import UsageError
    from nlsql.history import History
    from nlsql.store.saved.file import saved_path

    text = " ".join(question) if question else None
    report = Reporter(format, quiet=quiet)
    with report.failures(text):
        report.send_to(format, output, raw=raw)
        settings = options.settings_from(given)
        history = History()
        if follow_up:
            settings, history = resume(settings, has_db_flag=bool(db))
            if private is None and history.is_private:
                settings = settings.model_copy(update={"private": True})
        if text is not None:
            save_to = None if save is None else saved_path(save, config)
            code = ask_once(text, history, settings, report, save_to)
        elif "-" in settings.db:
            raise UsageError('With --db -, stdin is the data. Give the question: nlsql -d - "…"')
        elif save or (follow_up and not wants_repl()):
            raise UsageError(f"{'--save' if save else '--continue'} needs a question.")
        elif wants_repl():
            code = open_repl(history, settings, report, config)
        else:
            code = ask_each_line(settings, report, jobs)
    raise typer.Exit(code)
