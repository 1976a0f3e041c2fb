"""The entry point. It tunes start-up and exit, which are a good part of a short run's time."""

import gc
import io
import os
import sys
from itertools import pairwise

_OPENS_NO_DATABASE = frozenset("--help -h --version init log stats memory forget cache".split())
_DATA_FILES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet")


def main() -> None:
    # By default, collecting takes longer than loading a library or a large schema does.
    gc.set_threshold(200_000, 2, 2)
    if sys.argv[1:2] == ["mcp"]:
        # Nearly all that its SDK makes on import lives to the end.
        gc.disable()
    if _OPENS_NO_DATABASE.isdisjoint(sys.argv[1:]) and "_NLSQL_COMPLETE" not in os.environ:
        from nlsql.database.worker.spawn import launch_ahead

        launch_ahead(*_worker_modules(sys.argv))
    from nlsql.cli.app import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout = _prepared(sys.stdout)
    try:
        # A question's * and ? are not wildcards, and --db expands its own.
        app(prog_name="nlsql", windows_expand_args=False)
    finally:
        # Python would otherwise walk every object several times on its way out.
        gc.freeze()


def _prepared(out: io.TextIOWrapper) -> io.TextIOWrapper:
    if out.write_through:
        # With PYTHONUNBUFFERED, Python drops the rest of a write that Ctrl-Z cuts short.
        # A line buffer finishes it, and is as prompt.
        out = open(out.fileno(), "w", buffering=1, encoding=out.encoding, closefd=False)  # noqa: SIM115
    # Data is UTF-8 wherever it goes. A terminal gets its own encoding, with nothing fatal.
    if not out.isatty():
        # Windows would add a carriage return to every line feed, even inside a cell.
        out.reconfigure(encoding="utf-8", newline="\n")
    out.reconfigure(errors="backslashreplace")
    return out


def _worker_modules(args: list[str]) -> list[str]:
    """Guess what the worker will need, so that it imports that while it would be idle."""
    sources = [value for flag, value in pairwise(args) if flag in ("-d", "--db")]
    are_files = sources and all(source.lower().endswith(_DATA_FILES) for source in sources)
    return (
        ["nlsql.database.engines.data_files", "nlsql.database.files.formats.loader"]
        if are_files
        else []
    )


if __name__ == "__main__":
    main()
