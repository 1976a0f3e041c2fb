from typing import Annotated, Literal

import typer

from nlsql.cli import options


def approve(
    run: Annotated[str, typer.Argument(help="The start of a run's id, or last.")],
    sql: Annotated[str | None, typer.Option(help="Your correction of its SQL.")] = None,
    question: Annotated[
        str | None, typer.Option(help="A wording that stands alone, for a follow-up.")
    ] = None,
    db: options.Db = None,
    config: options.Config = None,
) -> None:
    """Mark a logged run as good, so that similar questions get it as an example."""
    from nlsql.cli.approved import keep_route, route_of
    from nlsql.cli.reporter import Reporter
    from nlsql.config import load_settings
    from nlsql.errors import UsageError
    from nlsql.events import Finished, Started
    from nlsql.store.run_log.runs import events_of, find_run

    report = Reporter()
    with report.failures(None):
        events = events_of(find_run(run))
        started, finished = events[0], events[-1]
        if not (isinstance(started, Started) and isinstance(finished, Finished)):
            raise UsageError("The run has not finished.")
        settings = load_settings(config, db=db or list(started.db) or None, today=started.today)
        with report.open_session(settings) as session:
            answer = session.sql(sql).answer if sql else finished.answer
            if sql and answer.error:
                raise typer.Exit(report.conclude(answer))
            asked = question or started.question
            keep_route(asked, route_of(answer), session.today, session, report)


def memory(
    format: Annotated[Literal["text", "json"], typer.Option("--format", "-f")] = "text",
    config: options.Config = None,
) -> None:
    """List the approved examples, and the databases that they belong to."""
    from nlsql.cli.approved import list_memory
    from nlsql.cli.reporter import Reporter
    from nlsql.config import load_settings
    from nlsql.output.json import json_line
    from nlsql.store.examples import migrate, read_memory

    report = Reporter()
    with report.failures(None):
        migrate(load_settings(config))
        if format == "text":
            list_memory(report)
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
