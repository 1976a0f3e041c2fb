"""The table of output formats. `--help` reads it, so a writer is imported only when it is used."""

from dataclasses import dataclass
from typing import Literal

ChartName = Literal["auto", "line", "bar", "scatter", "none"]


@dataclass(frozen=True)
class Format:
    extensions: tuple[str, ...]
    writer: str
    """`module:function` in this package. It takes an Export, a text stream and a Presentation."""
    is_rows_only: bool = False
    """It is written only if there are rows, and the answer's text goes to stderr."""
    is_binary: bool = False
    """Its writer takes a path in place of a stream, so only an extension can choose it."""
    is_report: bool = False
    """The REPL's export keeps the answer's text and warnings in it."""
    streams: bool = True
    """If not, it shows only the rows in memory, and its writer takes a Finished."""
    conversation_writer: str | None = None
    """One that takes several runs, a stream and a Presentation."""


FORMATS: dict[str, Format] = {
    "text": Format((".txt",), "text:write_txt", streams=False),
    "json": Format((".json",), "json:write_json"),
    "jsonl": Format((".jsonl", ".ndjson"), "json:write_jsonl", is_rows_only=True),
    "csv": Format((".csv",), "delimited:write_csv", is_rows_only=True),
    "tsv": Format((".tsv",), "delimited:write_tsv", is_rows_only=True),
    "markdown": Format(
        (".markdown", ".md"),
        "markdown:write_markdown",
        is_report=True,
        conversation_writer="markdown:write_conversation",
    ),
    "html": Format(
        (".html", ".htm"),
        "html:write_html",
        is_report=True,
        streams=False,
        conversation_writer="html:write_conversation",
    ),
    "sql": Format((), "sql:write_statement", is_rows_only=True),
    "xlsx": Format(
        (".xlsx",), "excel:write_xlsx", is_rows_only=True, is_binary=True, is_report=True
    ),
    "parquet": Format((".parquet",), "arrow:write_parquet", is_rows_only=True, is_binary=True),
    **{
        name: Format(
            (f".{name}",),
            f"charts.vega:write_{name}",
            is_rows_only=True,
            is_binary=True,
            streams=False,
        )
        for name in ("png", "svg")
    },
}
STREAM_FORMATS = tuple(
    name for name, format in FORMATS.items() if format.extensions and not format.is_binary
)
"""The names that `--format` and the REPL accept. Only `--sql-only` chooses sql."""
EXTENSIONS = {
    extension: name for name, format in FORMATS.items() for extension in format.extensions
}
