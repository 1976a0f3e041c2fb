"""The commands that look back at runs, and improve later ones."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nlsql.cli import options


def log(
    run: Annotated[
        str | None, typer.Argument(help="The start of a run's id, or last.", show_default=False)
    ] = None,
    since: options.Since = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="The latest N runs.")] = 20,
    format: Annotated[Literal["text", "json", "jsonl"], typer.Option("--format", "-f")] = "text",
) -> None:
    """List past runs, or show one as it looked."""
    from nlsql.cli.reporter import Reporter
    from nlsql.cli.views import run_fields, write_runs
    from nlsql.database.sources.passwords import hide_passwords
    from nlsql.events import Finished
    from nlsql.output.console import open_console, plain
    from nlsql.output.json import json_line
    from nlsql.output.text import write_text
    from nlsql.output.trace import draw_event
    from nlsql.store.run_log.runs import events_of, find_run, read_runs, read_since

    def masked_line(fields: dict[str, Any]) -> str:
        # An earlier nlsql logged a URL's secret parameters.
        masked = {"db": list(map(hide_passwords, fields["db"]))} if "db" in fields else {}
        return json_line(fields | masked)

    reporter, console = Reporter(), open_console()
    with reporter.failures(None):
        if run and format == "text":
            events = events_of(records := find_run(run))
            console.print(plain(f"> {records[0]['question']}", "cyan"), soft_wrap=True)
            for event in events:
                draw_event(event, console)
            if isinstance(last := events[-1], Finished):
                write_text(last, console)
                reporter.stderr = console
                reporter.conclude(last.answer)
            else:
                console.print("The run has not finished.")
        elif run:
            typer.echo("\n".join(map(masked_line, find_run(run))))
        elif not (runs := read_runs(read_since(since))[-limit:]):
            reporter.stderr.print(f"The log has no runs{' in that time' if since else ''}.")
        elif format == "text":
            write_runs(runs, console)
        else:
            typer.echo("\n".join(masked_line(run_fields(logged_run)) for logged_run in runs))


def _threshold(metavar: str, help: str, max: float | None = None) -> Any:
    return typer.Option(
        min=0, max=max, metavar=metavar, help=help, rich_help_panel="Exit 1 past these"
    )


def stats(
    since: options.Since = None,
    format: options.TextOrJson = "text",
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Write only alerts.")] = False,
    min_runs: Annotated[int | None, _threshold("N", "Runs.")] = None,
    min_success: Annotated[float | None, _threshold("SHARE", "Answered, as in 0.9.", 1)] = None,
    max_consecutive_failures: Annotated[
        int | None, _threshold("N", "Up to the latest run.")
    ] = None,
    max_tool_failures: Annotated[float | None, _threshold("SHARE", "Of all calls.", 1)] = None,
    max_cost: Annotated[float | None, _threshold("DOLLARS", "In all.")] = None,
    max_latency: Annotated[float | None, _threshold("SECONDS", "At the 95th percentile.")] = None,
) -> None:
    """Total the logged runs, by model and prompt version."""
    from dataclasses import asdict

    from nlsql.cli.reporter import Reporter
    from nlsql.cli.views import write_totals
    from nlsql.output.console import open_console
    from nlsql.output.json import json_line
    from nlsql.store.run_log.runs import read_runs, read_since
    from nlsql.store.run_log.stats import Thresholds, alerts, by_model_and_prompt, counted, total

    limits = Thresholds(
        min_runs, min_success, max_consecutive_failures, max_tool_failures, max_cost, max_latency
    )
    reporter = Reporter()
    with reporter.failures(None):
        runs = counted(read_runs(read_since(since)))
        overall, groups = total(runs), by_model_and_prompt(runs)
        crossed = list(alerts(overall, limits))
        if format == "json":
            listed = [
                {"model": model, "prompt_version": prompt} | asdict(totals)
                for (model, prompt), totals in groups.items()
            ]
            typer.echo(json_line(asdict(overall) | {"groups": listed, "alerts": crossed}))
        elif runs and not quiet:
            write_totals(overall, groups, open_console())
        elif not quiet:
            reporter.stderr.print(
                f"The log has no runs to count{' in that time' if since else ''}."
            )
        for alert in crossed:
            reporter.say("Alert", "red", alert)
    raise typer.Exit(1 if crossed else 0)


def eval(
    file: Annotated[Path, typer.Argument(help="JSON Lines, each with a question and its sql.")],
    folder: Annotated[
        str | None,
        typer.Option("--databases", metavar="DIR", help="Where the cases' databases are."),
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, metavar="N", help="Ask each N times.")] = 1,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="The first N.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Keep every verdict as JSON, or resume.")
    ] = None,
    compare: Annotated[Path | None, typer.Option(help="The output of an earlier run.")] = None,
    min_accuracy: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="SHARE", help="Exit 1 below this.")
    ] = None,
    format: options.TextOrJson = "text",
    db: options.Db = None,
    today: options.Today = None,
    timezone: options.Timezone = None,
    config: options.Config = None,
    knowledge: options.Knowledge = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    protocol: options.Protocol = None,
    private: options.Private = None,
    plan: options.Plan = None,
    check: options.Check = None,
    votes: options.Votes = None,
    max_steps: options.MaxSteps = None,
    timeout: options.Timeout = None,
    quiet: options.Quiet = False,
) -> None:
    """Measure accuracy on questions whose right SQL you know."""
    given = dict(locals())
    from dataclasses import asdict
    from functools import partial

    from nlsql.cli.reporter import Reporter
    from nlsql.cli.views import write_summary, write_trial
    from nlsql.evaluation import summary as figures
    from nlsql.evaluation.cases import read_cases
    from nlsql.evaluation.results_file import read_evaluation
    from nlsql.evaluation.runner import evaluate
    from nlsql.evaluation.scores import Trial
    from nlsql.output.console import open_console
    from nlsql.output.json import json_line

    reporter = Reporter(format, quiet=quiet)

    def show(trial: Trial, count: str) -> None:
        if not quiet:
            write_trial(trial, count, reporter.stderr)

    with reporter.failures(None):
        # Its questions are not the user's, and would skew nlsql stats.
        settings = options.settings_from(given, log=False).model_copy(update={"max_rows": None})
        earlier = read_evaluation(compare).attempts if compare else []
        cases = read_cases(file)
        open_session = partial(reporter.open_session, keep="quick")
        trials = evaluate(cases, limit, repeat, folder, settings, output, open_session, show)
        summary, comparison = figures.summarise(trials), figures.compare(earlier, trials)
        if format == "json":
            typer.echo(
                json_line(asdict(summary) | {"comparison": comparison and asdict(comparison)})
            )
        else:
            write_summary(summary, comparison, open_console())
        if compare and not comparison:
            reporter.say("Warning", "yellow", f"{compare} has none of these cases.")
        if min_accuracy is not None and summary.accuracy < min_accuracy:
            reporter.say(
                "Error", "red", f"The accuracy is below {min_accuracy:.1%} (--min-accuracy)."
            )
            raise typer.Exit(1)


def approve(
    run: Annotated[str, typer.Argument(help="The start of a run's id, or last.")],
    sql: Annotated[str | None, typer.Option(help="Your correction of its SQL.")] = None,
    question: Annotated[
        str | None, typer.Option(help="A wording that stands alone, for a follow-up.")
    ] = None,
    db: options.Db = None,
    timezone: options.Timezone = None,
    config: options.Config = None,
) -> None:
    """Mark a logged run as good, so that similar questions get it as an example."""
    from nlsql.cli.reporter import Reporter
    from nlsql.config import load_settings
    from nlsql.errors import UsageError
    from nlsql.events import Finished, Started
    from nlsql.store.run_log.runs import events_of, find_run

    reporter = Reporter()
    with reporter.failures(None):
        events = events_of(find_run(run))
        started, finished = events[0], events[-1]
        if not (isinstance(started, Started) and isinstance(finished, Finished)):
            raise UsageError("The run has not finished.")
        chosen = db or list(started.db) or None
        settings = load_settings(config, db=chosen, today=started.today, timezone=timezone)
        with reporter.open_session(settings) as session:
            answer = session.sql(sql).answer if sql else finished.answer
            if sql and answer.error:
                raise typer.Exit(reporter.conclude(answer))
            reporter.approved(*session.approve_example(question or started.question, answer))


def memory(
    format: options.TextOrJson = "text",
    config: options.Config = None,
) -> None:
    """List the approved examples, and the databases that they belong to."""
    from nlsql.cli.reporter import Reporter
    from nlsql.cli.views import write_examples
    from nlsql.config import load_settings
    from nlsql.output.json import json_line
    from nlsql.store.examples import migrate, read_memory

    reporter = Reporter()
    with reporter.failures(None):
        migrate(load_settings(config))
        if format == "text":
            write_examples(read_memory(), reporter)
            return
        for example_id, example in read_memory().items():
            fields = example.model_dump(mode="json", exclude={"configured_name"})
            typer.echo(json_line({"id": example_id} | fields))


def forget(example: Annotated[str, typer.Argument(help="The start of its id.")]) -> None:
    """Remove an approved example."""
    from nlsql.cli.reporter import Reporter
    from nlsql.store import examples

    with Reporter().failures(None):
        examples.forget(example)
