"""The first prompt, and the notes that follow it. Their wording is in `prompts/`."""

import hashlib
import tomllib
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Any

from nlsql.agent.context import Briefing
from nlsql.language.periods import usual_periods
from nlsql.model.messages import Demonstration, Prompt
from nlsql.tools import TOOLS


def first_prompt(briefing: Briefing, today: date, *, is_private: bool) -> Prompt:
    periods = (
        f"{each.name}: >= '{each.start}' and < '{each.end}'" for each in usual_periods(today)
    )
    context = _read("context.txt").format(
        today=today, periods="\n".join(periods), briefing=briefing.text
    )
    examples = read_prompts("examples.toml")
    return Prompt(
        _read("instructions.txt") + f"\n\n{note('private')}" * is_private,
        examples["schema"],
        tuple(Demonstration(**each) for each in examples["examples"]),
        context,
        briefing.shows_every_table,
    )


def note(name: str, **details: str) -> str:
    return str(read_prompts("notes.toml")[name]).format(**details)


@cache
def prompt_version() -> str:
    """Changes with any word that nlsql itself says to a model, so that runs can be compared."""
    names = sorted(each.name for each in files(__package__).joinpath("prompts").iterdir())
    protocol = (
        files("nlsql.model.protocols").joinpath("json_actions.txt").read_text(encoding="utf-8")
    )
    texts = [*map(_read, names), protocol, *(repr(tool.spec()) for tool in TOOLS)]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:8]


@cache
def read_prompts(name: str) -> dict[str, Any]:
    return tomllib.loads(_read(name))


@cache
def _read(name: str) -> str:
    return files(__package__).joinpath("prompts", name).read_text(encoding="utf-8").strip()
