"""The options, each declared once for all the commands that take it."""

import sys
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nlsql.errors import UsageError
from nlsql.output.formats import STREAM_FORMATS, ChartName

if TYPE_CHECKING:
    from nlsql.config import Settings

    FormatName = str
else:
    # typer takes its choices from a Literal, which a type checker cannot build from a table.
    FormatName = Literal[STREAM_FORMATS]

_MAX_BYTES = 10 * 2**20


def _option(*names: str, panel: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False
    )


Db = Annotated[
    list[str] | None,
    _option(
        "--db",
        "-d",
        panel="Data",
        metavar="DATABASE",
        help="A file, a folder, a URL, a configured name, or demo. Repeatable.",
    ),
]
Today = Annotated[
    str | None,
    _option(panel="Data", metavar="YYYY-MM-DD", help='The date that "last month" counts from.'),
]
Timezone = Annotated[
    str | None,
    _option(panel="Data", metavar="NAME", help="Of today and of queries, such as Asia/Tokyo."),
]
Config = Annotated[
    Path | None, _option(panel="Data", metavar="FILE", help="The configuration file.")
]
Knowledge = Annotated[
    str | None, _option(panel="Data", metavar="DIR", help="A glossary, rules, notes, or dbt.")
]
Encoding = Annotated[
    str | None,
    _option(panel="Data files", metavar="NAME", help="Such as cp1252, if the guess fails."),
]
DateOrder = Annotated[
    str | None, _option(panel="Data files", metavar="dmy|mdy|ymd", help="For dates like 01/02/03.")
]
DecimalMark = Annotated[
    str | None, _option(panel="Data files", metavar="point|comma", help="For numbers like 1,234.")
]
Layout = Annotated[
    str | None,
    _option(
        panel="Data files",
        metavar="NAME",
        help="plain, report or no-header: for rows that may be totals, or repeat a label.",
    ),
]
Model = Annotated[
    str | None,
    _option(
        "--model",
        "-m",
        panel="Model",
        metavar="NAME",
        help="A model or a profile. local and local:REPO_OR_FILE run on this machine.",
    ),
]
BaseUrl = Annotated[
    str | None, _option(panel="Model", metavar="URL", help="An OpenAI-compatible endpoint.")
]
Protocol = Annotated[
    Literal["auto", "tools", "json", "lines", "sql"] | None,
    _option(panel="Model", metavar="NAME", help="auto, tools, json, lines or sql."),
]
ContextTokens = Annotated[
    int | None, _option(panel="Model", metavar="N", help="The model's context window.")
]
Private = Annotated[
    bool | None, _option("--private/--no-private", panel="Model", help="Show the model no value.")
]
Record = Annotated[
    Path | None, _option(panel="Model", metavar="FILE", help="Keep every request and reply.")
]
Replay = Annotated[
    Path | None, _option(panel="Model", metavar="FILE", help="Take the replies from a recording.")
]
Plan = Annotated[
    bool | None, _option("--plan/--no-plan", panel="Hard questions", help="Split it into steps.")
]
Check = Annotated[
    bool | None,
    _option(
        "--check/--no-check", panel="Hard questions", help="Have the answer judged, and corrected."
    ),
]
Votes = Annotated[
    int | None,
    _option(panel="Hard questions", metavar="N", help="Take the rows most tries agree on."),
]
ModelTimeout = Annotated[
    float | None, _option(panel="Limits", metavar="SECONDS", help="For each model call (300).")
]
RunTimeout = Annotated[
    float | None, _option(panel="Limits", metavar="SECONDS", help="For each question (990).")
]
MaxTokens = Annotated[int | None, _option(panel="Limits", metavar="N", help="For each question.")]
MaxCost = Annotated[
    float | None, _option(panel="Limits", metavar="DOLLARS", help="For each question.")
]
Log = Annotated[
    bool | None, _option("--log/--no-log", panel="Output", help="Keep the run, for: nlsql log")
]
Since = Annotated[
    str | None, typer.Option(metavar="WHEN", help="Such as 30m, 24h, 7d or 2026-12-01.")
]
MaxSteps = Annotated[
    int | None, _option(panel="Limits", metavar="N", help="Model calls (8), plus one to wrap up.")
]
Timeout = Annotated[
    float | None, _option(panel="Limits", metavar="SECONDS", help="For each query (30).")
]
MaxRows = Annotated[
    int | None, _option(panel="Limits", metavar="N", help="Give at most N rows (all).")
]
Confirm = Annotated[
    bool | None,
    _option("--confirm/--no-confirm", panel="Limits", help="Show each query, and ask first."),
]
Format = Annotated[
    FormatName | None,
    _option("--format", "-f", panel="Output", metavar="NAME", help=f"{', '.join(STREAM_FORMATS)}."),
]
TextOrJson = Annotated[
    Literal["text", "json"], typer.Option("--format", "-f", help="What is written.")
]
Output = Annotated[
    Path | None,
    _option(
        "--output",
        "-o",
        panel="Output",
        metavar="FILE",
        help="Such as report.html, .xlsx, .csv, .parquet, .png or .svg.",
    ),
]
Chart = Annotated[
    ChartName | None,
    _option(panel="Output", metavar="KIND", help="line, bar, scatter or none, in place of auto."),
]
Raw = Annotated[
    bool,
    _option("--raw", panel="Output", help="In CSV and TSV, leave text that looks like a formula."),
]
SqlOnly = Annotated[
    bool, _option("--sql-only", panel="Output", help="Print the checked SQL, and do not run it.")
]
Save = Annotated[
    str | None, _option(panel="Output", metavar="NAME", help="Keep the steps for: nlsql run NAME")
]
Set = Annotated[
    list[str] | None,
    _option("--set", panel="Data", metavar="KEY=VALUE", help="The value of {{KEY}}."),
]
Continue = Annotated[
    bool, _option("--continue", "-c", panel="Data", help="Follow up the last question.")
]
Jobs = Annotated[
    int,
    typer.Option(
        min=1, max=64, metavar="N", rich_help_panel="Limits", help="Questions from stdin at once."
    ),
]
Locale = Annotated[
    str | None,
    _option("--locale", panel="Output", metavar="NAME", help="For numbers, such as de_DE."),
]
Quiet = Annotated[
    bool,
    _option("--quiet", "-q", panel="Output", help="Hide the trace, but no warning or error."),
]


def settings_from(given: Mapping[str, Any], **defaults: object) -> "Settings":
    """Load the settings, overridden by those of a command's arguments that share their names."""
    from nlsql.config import Settings, load_settings

    needs_rows = (name for name in ("save", "plan", "check", "votes") if given.get(name))
    if given.get("sql_only") and (name := next(needs_rows, None)):
        raise UsageError(f"--{name} needs the query's rows, and --sql-only reads none.")
    flags = {name: value for name, value in given.items() if name in Settings.model_fields}
    flags |= {"db": given.get("db") or None, "today": _read_date(given.get("today"))}
    unset = {name: value for name, value in defaults.items() if flags.get(name) is None}
    return load_settings(given.get("config"), **flags | unset)


def read_values(pairs: list[str] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, sign, value in (pair.partition("=") for pair in pairs or ()):
        if not (sign and name.strip()):
            raise UsageError(f"--set takes KEY=VALUE, and not {name + sign!r}.")
        if values.setdefault(name.strip(), value) != value:
            raise UsageError(f"--set gives {name} two values. A parameter holds one.")
    return values


def _read_date(text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text)
    except ValueError:
        raise UsageError(f"--today: {text!r} is not a date written as YYYY-MM-DD.") from None


def read_stdin() -> str:
    """Read the text that was piped in. A terminal gives an empty string."""
    data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise UsageError(f"stdin holds more than {_MAX_BYTES // 2**20} MB.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError("stdin is not UTF-8 text.") from None
