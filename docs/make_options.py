"""Writes docs/options.md from the program's own commands: python docs/make_options.py"""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import typer

from nlsql.cli.app import app
from nlsql.cli.help import as_shown
from nlsql.config import Settings

PAGE = Path(__file__).with_name("options.md")
INTRODUCTION = """\
# Commands and options

<!-- Written by docs/make_options.py. Change the help in the code, and run that script. -->

A first word that names a command runs that command, and any other word begins a question, so
`nlsql "QUESTION"` is short for `nlsql ask "QUESTION"`. Every command has `--help`. The defaults
below apply unless the [configuration](reference.md#configuration) sets others."""


class Row(NamedTuple):
    flag: str
    usage: str
    default: str
    meaning: str
    group: str


def default_of(parameter):
    """An option that is left out falls back on the setting of the same name."""
    value = parameter.default
    if value is None:
        value = getattr(Settings(), parameter.name, None)
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return f"`{value:g}`"
    return f"`{value}`" if isinstance(value, int | str) else ""


def rows_of(command):
    groups = {own.name: own.rich_help_panel for own in command.params}
    rows = []
    for own in as_shown(command, typer.Context(command)).params:
        if "--help" in own.opts or own.hidden:
            continue
        if own.param_type_name == "argument":
            flag = usage = own.name.upper()
        else:
            flag, usage = own.opts[0], f"{', '.join(own.opts)} {own.metavar}".strip()
        meaning = " ".join((own.help or "").split())
        rows.append(Row(flag, usage, default_of(own), meaning, groups[own.name] or ""))
    return rows


def table(rows):
    cells = [(f"`{row.usage}`", row.default, row.meaning) for row in rows]
    lines = [" | ".join(cell.replace("|", r"\|") for cell in line) for line in cells]
    return "\n".join(
        ["| Option | Default | Meaning |", "|---|---|---|", *map("| {} |".format, lines)]
    )


def page():
    program = typer.main.get_command(app)
    commands = {name: program.get_command(None, name) for name in program.list_commands(None)}
    rows = {name: rows_of(command) for name, command in commands.items()}
    uses = Counter(row for own in rows.values() for row in own)
    shared = [row for row, count in uses.items() if count > 1 and row.group]
    groups = dict.fromkeys(row.group for row in shared)

    parts = [INTRODUCTION, table(rows_of(program)), "## Commands"]
    for name, command in commands.items():
        parts += [f"### nlsql {name}", " ".join(command.help.split())]
        own = [row for row in rows[name] if row not in shared]
        if plain := [row for row in own if not row.group or row.group in groups]:
            parts.append(table(plain))
        # A group that only this command has gives its options their meaning.
        for group in dict.fromkeys(row.group for row in own if row not in plain):
            parts += [f"{group}:", table(row for row in own if row.group == group)]
        if flags := [f"`{row.flag}`" for row in rows[name] if row in shared]:
            parts.append(f"It takes these [shared options](#shared-options): {', '.join(flags)}.")
    parts.append("## Shared options")
    for group in groups:
        parts += [f"### {group}", table(row for row in shared if row.group == group)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
