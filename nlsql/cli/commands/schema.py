from typing import Annotated, Literal

import typer

from nlsql.cli import options


def schema(
    words: Annotated[list[str] | None, typer.Argument(help="Rank the tables for these.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="At most N tables.")] = None,
    refresh: Annotated[bool, typer.Option("--refresh", help="Ignore what is cached.")] = False,
    db: options.Db = None,
    config: options.Config = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    decimal: options.DecimalMark = None,
    knowledge: options.Knowledge = None,
    format: Annotated[Literal["text", "json"], typer.Option("--format", "-f")] = "text",
    quiet: options.Quiet = False,
) -> None:
    """List the tables as the model sees them."""
    given = dict(locals())
    from itertools import chain, zip_longest

    from nlsql.catalog.describe import describe_table
    from nlsql.cli.reporter import Reporter
    from nlsql.output.console import open_console, write_sql
    from nlsql.output.json import schema_line

    report = Reporter(format, quiet=quiet)
    with report.failures(None):
        settings = options.settings_from(given)
        with report.open_session(settings, runs_queries=False) as session:
            lists = []
            for name, catalog in session.workspace().catalogs.items():
                # A script gets every table, where a reader gets one for its look-alikes.
                tables = (catalog.database.schema if format == "json" else catalog.index).tables
                if words:
                    tables = tuple(catalog.search(" ".join(words), is_thorough=True))
                lists.append([(name, catalog.with_notes(table)) for table in tables[:limit]])
        found = list(filter(None, chain(*(zip_longest(*lists) if words else lists))))[:limit]
        if format == "json":
            typer.echo(schema_line(found))
            return
        console = open_console()
        if not found:
            report.stderr.print("No table matches." if words else "There are no tables.")
        for name, table in found:
            line = describe_table(table) + f" -- in {name}" * (len(lists) > 1)
            write_sql(line, console)
