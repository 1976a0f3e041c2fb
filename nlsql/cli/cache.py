from typing import Annotated, Literal

import typer


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Remove them. Models stay.")] = False,
    format: Annotated[Literal["text", "json"], typer.Option("--format", "-f")] = "text",
) -> None:
    """List the cached copies of data files, catalogs and sampled values."""
    from rich.filesize import decimal

    from nlsql.cache import prune
    from nlsql.cli.report import Report
    from nlsql.errors import NlsqlError
    from nlsql.files import cache_folder
    from nlsql.render.json_format import json_line
    from nlsql.render.terminal import open_console, plain

    report, console, folder = Report(), open_console(), cache_folder()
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
