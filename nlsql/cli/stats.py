from typing import Annotated, Any, Literal

import typer

from nlsql.cli import options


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

    from nlsql.cli.report import Report
    from nlsql.render.json_format import json_line
    from nlsql.render.logged import write_totals
    from nlsql.render.terminal import open_console
    from nlsql.runlog.runs import read_runs, read_since
    from nlsql.runlog.stats import Thresholds, alerts, by_model_and_prompt, counted, total

    limits = Thresholds(
        min_runs, min_success, max_consecutive_failures, max_tool_failures, max_cost, max_latency
    )
    report = Report()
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
