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
    from nlsql.cli.log_view import run_fields, write_runs
    from nlsql.cli.reporter import Reporter
    from nlsql.database.sources.passwords import hide_passwords
    from nlsql.events import Finished
    from nlsql.output.console import open_console, plain
    from nlsql.output.json import json_line
    from nlsql.output.text import write_text
    from nlsql.output.trace import draw_event
    from nlsql.store.run_log.runs import events_of, find_run, read_runs, read_since

    def line(fields: dict[str, Any]) -> str:
        # An earlier nlsql logged a URL's secret parameters.
        masked = {"db": list(map(hide_passwords, fields["db"]))} if "db" in fields else {}
        return json_line(fields | masked)

    report, console = Reporter(), open_console()
    with report.failures(None):
        if run and format == "text":
            events = events_of(records := find_run(run))
            console.print(plain(f"> {records[0]['question']}", "cyan"), soft_wrap=True)
            for event in events:
                draw_event(event, console)
            if isinstance(last := events[-1], Finished):
                write_text(last, console)
                report.stderr = console
                report.conclude(last.answer)
            else:
                console.print("The run has not finished.")
        elif run:
            typer.echo("\n".join(map(line, find_run(run))))
        elif not (runs := read_runs(read_since(since))[-limit:]):
            report.stderr.print(f"The log has no runs{' in that time' if since else ''}.")
        elif format == "text":
            write_runs(runs, console)
        else:
            typer.echo("\n".join(line(run_fields(each)) for each in runs))


def _threshold(metavar: str, help: str, max: float | None = None) -> Any:
    return typer.Option(
        min=0, max=max, metavar=metavar, help=help, rich_help_panel="Exit 1 past these"
    )


def stats(
    since: options.Since = None,
    format: Annotated[Literal["text", "json"], typer.Option("--format", "-f")] = "text",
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

    from nlsql.cli.log_view import write_totals
    from nlsql.cli.reporter import Reporter
    from nlsql.output.console import open_console
    from nlsql.output.json import json_line
    from nlsql.store.run_log.runs import read_runs, read_since
    from nlsql.store.run_log.stats import Thresholds, alerts, by_model_and_prompt, counted, total

    limits = Thresholds(
        min_runs, min_success, max_consecutive_failures, max_tool_failures, max_cost, max_latency
    )
    report = Reporter()
    with report.failures(None):
        runs = counted(read_runs(read_since(since)))
        whole, groups = total(runs), by_model_and_prompt(runs)
        crossed = list(alerts(whole, limits))
        if format == "json":
            listed = [
                {"model": model, "prompt_version": prompt} | asdict(each)
                for (model, prompt), each in groups.items()
            ]
            typer.echo(json_line(asdict(whole) | {"groups": listed, "alerts": crossed}))
        elif runs and not quiet:
            write_totals(whole, groups, open_console())
        elif not quiet:
            report.stderr.print(f"The log has no runs to count{' in that time' if since else ''}.")
        for alert in crossed:
            report.say("Alert", "red", alert)
    raise typer.Exit(1 if crossed else 0)
