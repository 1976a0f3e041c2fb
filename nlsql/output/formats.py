"""The table of output formats. `--help` reads it, so a writer is imported only when it is used."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    extensions: tuple[str, ...]
    writer: str | None
    """`module:function` in this package, which takes an Export and a text stream.

    None for text, which draws only the rows in memory.
    """
    is_rows_only: bool = False
    """It has no place for the answer's text, which goes to stderr."""
    is_binary: bool = False
    """Its writer takes a path in place of a stream, so only an extension can choose it."""
    is_report: bool = False
    """The REPL's export keeps the answer's text and warnings in it."""
    takes_raw: bool = False
    """Its writer also takes `raw`, from `--raw`."""


FORMATS: dict[str, Format] = {
    "text": Format((".txt",), None),
    "json": Format((".json",), "json:write_json"),
    "jsonl": Format((".jsonl", ".ndjson"), "json:write_jsonl", is_rows_only=True),
    "csv": Format((".csv",), "delimited:write_csv", is_rows_only=True, takes_raw=True),
    "tsv": Format((".tsv",), "delimited:write_tsv", is_rows_only=True, takes_raw=True),
    "markdown": Format((".markdown", ".md"), "markdown:write_markdown", is_report=True),
    "sql": Format((), "sql:write_statement", is_rows_only=True),
    "xlsx": Format((".xlsx",), "excel:write_xlsx", is_rows_only=True, is_binary=True),
}
STREAM_FORMATS = tuple(
    name for name, format in FORMATS.items() if format.extensions and not format.is_binary
)
"""The names that `--format` and the REPL accept. Only `--sql-only` chooses sql."""
EXTENSIONS = {
    extension: name for name, format in FORMATS.items() for extension in format.extensions
}
