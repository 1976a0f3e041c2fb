"""The options, each declared once for all the commands that take it."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

FormatName = Literal["text", "json"]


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
        help="A file, a URL, a configured name, or demo. Repeatable.",
    ),
]
Today = Annotated[
    str | None,
    _option(panel="Data", metavar="YYYY-MM-DD", help='The date that "last month" counts from.'),
]
Config = Annotated[Path | None, _option(panel="Data", help="The configuration file.")]
Model = Annotated[
    str | None,
    _option(
        "--model",
        "-m",
        panel="Model",
        metavar="NAME",
        help="The model. local and local:REPO_OR_FILE run on this machine.",
    ),
]
BaseUrl = Annotated[
    str | None, _option(panel="Model", metavar="URL", help="An OpenAI-compatible endpoint.")
]
Protocol = Annotated[
    Literal["auto", "tools", "json"] | None,
    _option(panel="Model", help="Native tool calls, JSON actions, or whichever works (auto)."),
]
MaxSteps = Annotated[
    int | None, _option(panel="Limits", metavar="N", help="Model calls (8), plus one to wrap up.")
]
Timeout = Annotated[
    float | None, _option(panel="Limits", metavar="SECONDS", help="For each query (30).")
]
MaxRows = Annotated[
    int | None, _option(panel="Limits", metavar="N", help="Rows kept from each query (10,000).")
]
Confirm = Annotated[
    bool | None,
    _option("--confirm/--no-confirm", panel="Limits", help="Show each query, and ask first."),
]
Format = Annotated[
    FormatName, _option("--format", "-f", panel="Output", help="What stdout gets (text).")
]
Locale = Annotated[
    str | None,
    _option("--locale", panel="Output", metavar="NAME", help="For numbers, such as de_DE."),
]
Quiet = Annotated[
    bool,
    _option("--quiet", "-q", panel="Output", help="Hide the trace, but no warning or error."),
]
