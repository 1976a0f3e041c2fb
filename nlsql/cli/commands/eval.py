from pathlib import Path
from typing import Annotated, Literal

import typer

from nlsql.cli import options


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
    format: Annotated[Literal["text", "json"], typer.Option("--format", "-f")] = "text",
    db: options.Db = None,
    today: options.Today = None,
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

    from nlsql.cli.evaluation_view import evaluate, write_summary
    from nlsql.cli.reporter import Reporter
    from nlsql.evaluation import summary as figures
    from nlsql.evaluation.cases import read_cases
    from nlsql.evaluation.results_file import read_evaluation
    from nlsql.output.console import open_console
    from nlsql.output.json import json_line

    report = Reporter(format, quiet=quiet)
    with report.failures(None):
        # Its questions are not the user's, and would skew nlsql stats.
        settings = options.settings_from(given, log=False).model_copy(update={"max_rows": None})
        earlier = read_evaluation(compare).attempts if compare else []
        attempts = evaluate(read_cases(file), limit, repeat, folder, settings, output, report)
        summary, comparison = figures.summarise(attempts), figures.compare(earlier, attempts)
        if format == "json":
            typer.echo(
                json_line(asdict(summary) | {"comparison": comparison and asdict(comparison)})
            )
        else:
            write_summary(summary, comparison, open_console())
        if compare and not comparison:
            report.say("Warning", "yellow", f"{compare} has none of these cases.")
        if min_accuracy is not None and summary.accuracy < min_accuracy:
            report.say(
                "Error", "red", f"The accuracy is below {min_accuracy:.1%} (--min-accuracy)."
            )
            raise typer.Exit(1)
