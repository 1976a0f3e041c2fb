"""`--help` without Python's type names, and with the options that most people need first."""

from copy import copy
from typing import Any

from typer.core import TyperCommand

_COMMON = ("--db", "--model", "--output", "--format", "--continue", "--set", "--save", "--quiet")
_PANELS = ("Common", "Output", "Data", "Data files", "Model", "Hard questions", "Limits")
_TYPES = {"int": "N", "float": "NUMBER", "path": "FILE", "str": "TEXT"}
_FEW_OPTIONS = 8


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        TyperCommand.format_help(as_shown(self, ctx), ctx, formatter)


def as_shown(command: Any, ctx: Any) -> Any:
    """Return a copy of a command that is fit only for writing its help."""
    parameters = [_tidied(copy(own), ctx) for own in command.get_params(ctx)]
    options = [own for own in parameters if own.param_type_name == "option"]
    for own in options:
        if len(options) <= _FEW_OPTIONS:
            own.rich_help_panel = None
        elif own.opts[0] in _COMMON or "--help" in own.opts:
            own.rich_help_panel = "Common"
    shown = copy(command)
    shown.params, shown.add_help_option = sorted(parameters, key=_place), False
    return shown


def _tidied(parameter: Any, ctx: Any) -> Any:
    if parameter.param_type_name == "argument":
        parameter.display_type_rich = lambda ctx: None
    elif parameter.is_flag:
        parameter.metavar = ""
    elif parameter.metavar is None:
        name = parameter.display_type(ctx).strip("<>")
        parameter.metavar = _TYPES.get(name.removesuffix(" range"), name)
    if parameter.secondary_opts:
        # A column of their own would leave no room for the help.
        parameter.opts = [parameter.opts[0].replace("--", "--[no-]")]
        parameter.secondary_opts = []
    return parameter


def _place(parameter: Any) -> tuple[int, int]:
    panel, name = parameter.rich_help_panel, parameter.opts[0]
    if panel not in _PANELS:
        return -1, 0
    return _PANELS.index(panel), _COMMON.index(name) if name in _COMMON else len(_COMMON)
