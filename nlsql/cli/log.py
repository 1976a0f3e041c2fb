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
    from nlsql.cli.report import Report
    from nlsql.database.passwords import hide_passwords
    from nlsql.events import Finished
    from nlsql.render.json_format import json_line
    from nlsql.render.logged import run_fields, write_runs
    from nlsql.render.terminal import open_console, plain
    from nlsql.render.text_format import write_text
    from nlsql.render.trace import draw_event
    from nlsql.runlog.runs import events_of, find_run, read_runs, read_since

    def line(fields: dict[str, Any]) -> str:
        # An earlier nlsql logged a URL's secret parameters.
        masked = {"db": list(map(hide_passwords, fields["db"]))} if "db" in fields else {}
        return json_line(fields | masked)

    report, console = Report(), open_console()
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
