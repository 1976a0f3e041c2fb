from typing import Annotated, Literal

import typer

from nlsql.cli import options


def schema(
    words: Annotated[list[str] | None, typer.Argument(help="Rank the tables for these.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="At most N tables.")] = None,
    db: options.Db = None,
    config: options.Config = None,
    format: Annotated[Literal["text", "json"], typer.Option("--format", "-f")] = "text",
) -> None:
    """List the tables as the model sees them."""
    from nlsql.catalog.describe import describe_table
    from nlsql.catalog.lookup import search_tables
    from nlsql.cli.report import Report
    from nlsql.config import load_settings
    from nlsql.render.json_format import schema_line
    from nlsql.render.terminal import highlighted_sql, open_console
    from nlsql.session import Session

    report = Report(format, quiet=True)
    with report.failures(None), Session(load_settings(config, db=db or None)) as session:
        found = [
            (name, table)
            for name, database in session.databases.items()
            for tables in [database.schema.tables]
            for table in (search_tables(tables, " ".join(words)) if words else tables)
        ][:limit]
    if format == "json":
        typer.echo(schema_line(found))
        return
    console = open_console()
    for name, table in found:
        place = f" -- in {name}" if len(session.databases) > 1 else ""
        console.print(highlighted_sql(describe_table(table) + place), soft_wrap=True)
