"""The `nlsql` program. Commands import what they need, so that `--help` stays quick."""

import gc
import io
import re
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from nlsql.cli.ask import ask
from nlsql.cli.demo import demo
from nlsql.cli.doctor import doctor
from nlsql.cli.init import init
from nlsql.cli.log import log
from nlsql.cli.memory import approve, forget, memory
from nlsql.cli.run import run
from nlsql.cli.schema import schema
from nlsql.cli.sql import sql
from nlsql.cli.stats import stats
from nlsql.database.passwords import hide_passwords

_SQL_COMMENT = re.compile(r"--(?![\w-]+=).*\s")


class _AskByDefault(TyperGroup):
    """The first word is a command if it names one, and otherwise begins a question."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args[:1] not in (["--help"], ["-h"], ["--version"]):
            at = self._first_word(args)
            is_command = at is not None and args[at] in self.commands
            args = [args.pop(at), *args] if at is not None and is_command else ["ask", *args]
            # SQL that opens with a comment is not an option.
            if "--" not in args and (texts := list(filter(_SQL_COMMENT.match, args))):
                args = [*(each for each in args if each not in texts), "--", *texts]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            # A usage error quotes the misplaced argument, which may be a database's URL.
            error.message = hide_passwords(error.message)
            raise

    def _first_word(self, args: list[str]) -> int | None:
        takes_value = {
            name
            for command in self.commands.values()
            for parameter in command.params
            if not getattr(parameter, "is_flag", True)
            for name in parameter.opts
        }
        for at, argument in enumerate(args):
            if argument == "--":
                break
            if not argument.startswith("-") and not (at and args[at - 1] in takes_value):
                return at
        return None


app = typer.Typer(
    cls=_AskByDefault,
    add_completion=False,
    # Pretty tracebacks can show local variables, keys among them.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for command in (ask, sql, run, schema, log, stats, approve, memory, forget, init, doctor, demo):
    app.command()(command)


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        typer.echo(f"nlsql {version('nlsql')}")
        raise typer.Exit


@app.callback()
def nlsql(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Ask a SQL database questions in plain language.

    See it work: nlsql demo

    Ask: nlsql --db demo --model local "How many orders are there?"

    The options for a question are under: nlsql ask --help
    """


def main() -> None:
    # By default, collecting takes longer than loading a large schema or a library does.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Data is UTF-8 wherever it goes. A terminal gets its own encoding, with nothing fatal.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    app(prog_name="nlsql")
