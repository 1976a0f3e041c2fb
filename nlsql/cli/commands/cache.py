from typing import Annotated, Literal

import typer


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Remove them. Models stay.")] = False,
    format: Annotated[Literal["text", "json"], typer.Option("--format", "-f")] = "text",
) -> None:
    """List the cached copies of data files, catalogs and sampled values."""
    from rich.filesize import decimal

    from nlsql.cli.reporter import Reporter
    from nlsql.core.cache import prune
    from nlsql.core.paths import cache_folder
    from nlsql.errors import NlsqlError
    from nlsql.output.console import open_console, plain
    from nlsql.output.json import json_line

    report, console, folder = Reporter(), open_console(), cache_folder()
    with report.failures(None):
        entries = sorted(prune(folder), key=lambda entry: (entry.sources, entry.kind))
        try:
            for entry in entries if clear else ():
                entry.remove()
        except OSError as error:
            raise NlsqlError(f"Cannot remove {error.filename}: {error.strerror}.") from None
        for entry in entries:
            if format == "json":
                fields = {"kind": entry.kind, "sources": entry.sources, "bytes": entry.size}
                typer.echo(json_line(fields))
            else:
                line = f"{entry.kind:<6}  {decimal(entry.size):>9}  {', '.join(entry.sources)}"
                console.print(plain(line), soft_wrap=True)
        total = decimal(sum(entry.size for entry in entries))
        summary = f"Removed {total} from {folder}." if clear else f"{total} in {folder}."
        report.stderr.print(plain(summary if entries else "Nothing is cached."), soft_wrap=True)
