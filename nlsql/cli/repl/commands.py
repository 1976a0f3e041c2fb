"""Backslash commands, in psql's habit. A command's docstring is its help."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast, get_args

from nlsql.cli.repl.state import PAGED_ROWS, State
from nlsql.cli.repl.tables import describe_table, list_tables
from nlsql.cli.reporter import source_files
from nlsql.cli.views import write_examples
from nlsql.errors import UsageError
from nlsql.events import Answer, Status
from nlsql.knowledge.saved import saved_path
from nlsql.output.charts.choice import choose_chart
from nlsql.output.console import plain, write_sql
from nlsql.output.destination import choose_destination
from nlsql.output.formats import FORMATS, STREAM_FORMATS, ChartName
from nlsql.output.presentation import Presentation
from nlsql.output.text import write_rows
from nlsql.store.examples import forget, migrate, read_memory

_QUOTED = re.compile("'[^']*'|\"[^\"]*\"")


@dataclass(frozen=True)
class Command:
    names: tuple[str, ...]
    argument: str
    run: Callable[[State, str], None]

    @property
    def listed_names(self) -> list[str]:
        """Those that the help and completion offer."""
        return [f"\\{name}" for name in self.names[:2]]

    @property
    def help(self) -> str:
        formats = f"{', '.join(STREAM_FORMATS[:-1])} or {STREAM_FORMATS[-1]}"
        return (self.run.__doc__ or "").replace("{formats}", formats)


def is_command(line: str) -> bool:
    """Also true of /help and .tables: habits from other programs should not cost a model call."""
    first = line.lower().partition(" ")[0]
    is_known = first[:1] in ("/", ".") and any(first[1:] in command.names for command in COMMANDS)
    return line.startswith("\\") or is_known or line.lower() in ("quit", "exit", "help")


def run_command(line: str, state: State) -> None:
    name, *rest = line.lstrip("\\/.").split(maxsplit=1) or [""]
    argument = "".join(rest).rstrip(";").strip()
    if _QUOTED.fullmatch(argument):
        argument = argument[1:-1]
    command = next((command for command in COMMANDS if name.lower() in command.names), None)
    if command is None:
        raise UsageError(rf"There is no command \{name}. \? lists them.")
    if not argument and command.argument[:1].isalpha():
        raise UsageError(rf"Write \{name} {command.argument}.")
    command.run(state, argument)


def _help(state: State, _: str) -> None:
    """List these commands."""
    rows = [(f"{', '.join(own.listed_names)} {own.argument}", own.help) for own in COMMANDS]
    state.show_table(("Command", "Does"), rows)


def _connect(state: State, database: str) -> None:
    """Switch to another database, and start a new conversation."""
    state.session.switch([database])
    state.session.warm_up()
    state.reset()
    state.reporter.stderr.print(plain(f"Connected to {', '.join(state.session.databases)}."))


def _print_sql(state: State, _: str) -> None:
    """Show the last SQL."""
    if (sql := state.last_sql) is None:
        raise UsageError("There is no SQL yet.")
    state.page(lambda console: write_sql(sql, console))


def _edit(state: State, _: str) -> None:
    """Edit the last SQL in $EDITOR, and run it."""
    import click

    try:
        edited = click.edit(state.last_sql or "", require_save=False, extension=".sql")
    except (OSError, ValueError, click.ClickException) as error:
        raise UsageError(f"Nothing was run. {error}") from None
    if sql := (edited or "").strip():
        write_sql(sql, state.reporter.stderr)
        state.run_sql(sql)


def _format(state: State, name: str) -> None:
    """Show or set the format: {formats}."""
    if name and name.lower() not in STREAM_FORMATS:
        raise UsageError(f"The formats are {', '.join(STREAM_FORMATS)}.")
    destination = state.reporter.destination
    state.reporter.destination = replace(destination, format=name.lower() or destination.format)
    state.reporter.stderr.print(f"The format is {state.reporter.destination.format}.")


def _export(state: State, file: str) -> None:
    """Write every row of the last result. The extension picks the format."""
    finished, _ = state.last_with_rows()
    usual = state.reporter.destination
    chart = state.chart or usual.chart
    destination = choose_destination(None, Path(file), raw=usual.raw, chart=chart)
    destination.check(source_files(state.session.settings))
    if not FORMATS[destination.format].is_report:
        finished = replace(finished, answer=replace(finished.answer, text=None, warnings=()))
    if state.reporter.deliver(finished, state.session, destination) == 0:
        state.reporter.say("Wrote", "green", file)


def _report(state: State, file: str) -> None:
    """Write the whole conversation, as .html or .md."""
    if not state.runs:
        raise UsageError("The conversation has no answer yet.")
    destination = choose_destination(None, Path(file))
    destination.check(source_files(state.session.settings))
    presentation = state.reporter.presentation(state.last_question, state.session)
    destination.write_conversation(state.runs, presentation)
    state.reporter.conclude(Answer(Status.ANSWERED, warnings=tuple(set(presentation.warnings))))
    state.reporter.say("Wrote", "green", file)


def _chart(state: State, kind: str) -> None:
    """Chart the last result. A kind also holds for its export: line, bar, scatter or none."""
    rows, wanted = state.last_with_rows()[0].answer.rows, cast(ChartName, kind.lower() or "auto")
    if wanted not in get_args(ChartName):
        raise UsageError(f"The kinds are {', '.join(get_args(ChartName))}.")
    chart = choose_chart(rows, wanted, insist=True)
    if not chart and wanted != "none":
        raise UsageError(Presentation(wanted).why_no_chart)
    state.chart = wanted
    if chart and chart.kind == "scatter" and wanted == "auto":
        chart = choose_chart(rows, "bar")
    if not chart or chart.kind == "scatter":
        shown = "a scatter, which a terminal cannot draw" if chart else "no chart"
        state.reporter.stderr.print(rf"\export will show {shown}.")
        return
    if chart.label_columns:
        kept = [*chart.label_columns, *sorted(chart.measures)]
        values = tuple(tuple(row[at] for at in kept) for row in rows.values)
        rows = replace(rows, columns=tuple(rows.columns[at] for at in kept), values=values)
        chart = replace(chart, measures=(kept.index(chart.measures[0]),))
    state.page(lambda console: write_rows(rows, chart, console, PAGED_ROWS))


def _save(state: State, name: str) -> None:
    """Save the last answer's steps, for: nlsql run NAME"""
    path = saved_path(name, state.config)
    state.session.save(path, *state.last_with_rows())
    state.reporter.saved(path)


def _good(state: State, question: str) -> None:
    """Approve the last SQL, the model's or your own, as the way to answer the last question."""
    if not (question := question or state.last_question or ""):
        raise UsageError(r"There is no question yet. Write \good QUESTION.")
    finished, _ = state.last_with_rows()
    state.reporter.approved(*state.session.approve_example(question, finished.answer))


def _memory(state: State, _: str) -> None:
    """List the approved examples."""
    migrate(state.session.settings)
    write_examples(read_memory(), state.reporter)


def _forget(state: State, example: str) -> None:
    """Remove an approved example."""
    forget(example)


def _new(state: State, _: str) -> None:
    """Start a new conversation."""
    state.reset()
    state.reporter.stderr.print("This is a new conversation.")


def _quit(state: State, _: str) -> None:
    """Leave. So does Ctrl-D."""
    raise EOFError


COMMANDS = (
    Command(("?", "help", "h"), "", _help),
    Command(("dt", "tables"), "[PATTERN]", list_tables),
    Command(("d", "describe", "d+"), "[TABLE]", describe_table),
    Command(("c", "connect", "db", "use"), "DATABASE", _connect),
    Command(("p", "sql"), "", _print_sql),
    Command(("e", "edit"), "", _edit),
    Command(("f", "format"), "[NAME]", _format),
    Command(("o", "export"), "FILE", _export),
    Command(("report",), "FILE", _report),
    Command(("chart",), "[KIND]", _chart),
    Command(("save",), "NAME", _save),
    Command(("good", "approve"), "[QUESTION]", _good),
    Command(("memory",), "", _memory),
    Command(("forget",), "ID", _forget),
    Command(("new", "r", "reset"), "", _new),
    Command(("q", "quit", "exit"), "", _quit),
)
