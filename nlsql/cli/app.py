"""The `nlsql` program. Commands import what they need, so that `--help` stays quick."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from nlsql import __version__
from nlsql.cli.commands import query, review, serve, setup, team
from nlsql.cli.expanded import with_expanded_files
from nlsql.cli.help import Command, as_shown

_EXAMPLES = {
    "nlsql": [
        "nlsql demo",
        'nlsql -d demo -m local "How many orders are there?"',
        'nlsql -d orders.csv -d customers.xlsx "Who spent most?"',
        'nlsql -d shop.sqlite "How did sales go this year?" -o report.html',
        "nlsql -d postgresql://me@localhost/shop",
    ],
    "ask": [
        'nlsql -d shop.sqlite "What were sales last month?"',
        'nlsql --continue "And by channel?" -o channels.xlsx',
        'nlsql --plan "Why did refunds rise in November?"',
        "nlsql -f json --jobs 4 < questions.txt",
    ],
    "sql": [
        'nlsql sql -d demo -f csv "SELECT * FROM products"',
        'nlsql sql --save dear --set price=50 "SELECT * FROM products WHERE price > {{price}}"',
    ],
    "run": ["nlsql run monthly-sales -o sales.csv", "nlsql run dear --set price=80"],
    "learn": ["nlsql learn -d shop.sqlite --knowledge notes", "nlsql learn 'order*' --refresh"],
    "schema": ["nlsql schema -d demo refunds by customer --limit 3"],
    "mcp": ["nlsql mcp --db /data/shop.sqlite --knowledge /data/notes"],
    "init": ["nlsql init -d postgresql://me@localhost/shop -m gpt-6-luna"],
    "cache": ["nlsql cache", "nlsql cache --clear"],
    "log": ["nlsql log --since 24h", "nlsql log last"],
    "stats": ["nlsql stats -q --since 24h --min-success 0.9"],
    "eval": ["nlsql eval cases.jsonl -d shop.sqlite -o new.json --compare old.json"],
    "approve": ["nlsql approve last", 'nlsql approve 1f0c --sql "SELECT sum(total) FROM orders"'],
}
_OUTPUT = re.compile(r"-o|--output(?:=.*)?")
_SQL_COMMENT = re.compile(r"--(?![\w-]+=).*\s")


_GROUPS: dict[str, list[Callable[..., None]]] = {
    "Query": [query.ask, query.sql, query.run, team.saved, query.schema, serve.mcp],
    "Set up": [setup.demo, setup.init, setup.doctor, team.learn, setup.cache],
    "Look back and improve": [
        review.log,
        review.stats,
        review.eval,
        review.approve,
        review.memory,
        review.forget,
    ],
}
_COMMANDS = {
    function.__name__: (function, group)
    for group, commands in _GROUPS.items()
    for function in commands
}


def examples_for(command: str) -> str | None:
    lines = _EXAMPLES.get(command)
    return "\n\n".join(["Examples:", *lines]) if lines else None


@lru_cache
def _command(name: str) -> Any:
    """Build one command on demand, since reading every command's signature takes a while."""
    function, group = _COMMANDS[name]
    program = typer.Typer(add_completion=False)
    program.command(cls=Command, rich_help_panel=group, epilog=examples_for(name))(function)
    return typer.main.get_command(program)


class _AskByDefault(TyperGroup):
    """The first word is a command if it names one, and otherwise begins a question."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return _command(cmd_name) if cmd_name in _COMMANDS else None

    def format_help(self, ctx: Any, formatter: Any) -> None:
        TyperGroup.format_help(as_shown(self, ctx), ctx, formatter)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        own_flags = {name for parameter in self.params for name in parameter.opts}
        own_flags |= {"--help", "-h"}
        is_completing_the_first_word = ctx.resilient_parsing and not args
        if own_flags.isdisjoint(args[:1]) and not is_completing_the_first_word:
            index = self._first_word(args)
            if index is not None and args[index] in _COMMANDS:
                args = [args.pop(index), *args]
            else:
                args = ["ask", *args]
            args = with_expanded_files(args)
            # Only the last would be written, and the others would go stale unnoticed.
            if len(list(filter(_OUTPUT.fullmatch, args))) > 1 and not ctx.resilient_parsing:
                raise typer.BadParameter(
                    "give it once, and run again for each other file.", param_hint="-o"
                )
            # SQL that opens with a comment is not an option.
            if "--" not in args and (texts := list(filter(_SQL_COMMENT.match, args))):
                args = [*(argument for argument in args if argument not in texts), "--", *texts]
        return super().parse_args(ctx, args)

    def shell_complete(self, ctx: Any, incomplete: str) -> Any:
        of_a_question = _command("ask").shell_complete(ctx, incomplete)
        found = [*super().shell_complete(ctx, incomplete), *of_a_question]
        return list({item.value: item for item in found}.values())

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            from nlsql.database.sources.passwords import hide_passwords

            # A usage error quotes the misplaced argument, which may be a database's URL.
            error.message = hide_passwords(error.message)
            raise

    def _first_word(self, args: list[str]) -> int | None:
        if args and not args[0].startswith("-"):
            return 0
        takes_value = {
            name
            for command in _COMMANDS.keys() & {"ask", *args}
            for parameter in _command(command).params
            if not getattr(parameter, "is_flag", True)
            for name in parameter.opts
        }
        for index, argument in enumerate(args):
            if argument == "--":
                break
            if not argument.startswith("-") and not (index and args[index - 1] in takes_value):
                return index
        return None


app = typer.Typer(
    cls=_AskByDefault,
    # Pretty tracebacks can show local variables, keys among them.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        typer.echo(f"nlsql {__version__}")
        raise typer.Exit


@app.callback(epilog=examples_for("nlsql"))
def nlsql(
    version: Annotated[
        bool,
        typer.Option("--version", is_eager=True, callback=_show_version, help="Show the version."),
    ] = False,
) -> None:
    """Ask a database or a data file questions in plain language.

    A first word that names no command begins a question. Its options: nlsql ask --help
    """
