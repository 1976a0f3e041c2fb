"""The first prompt, and the notes that follow it. Their wording is in `prompts/`."""

import tomllib
from collections.abc import Mapping
from datetime import date
from functools import cache
from importlib.resources import files

from nlsql.agent.periods import usual_periods
from nlsql.catalog.describe import describe_tables
from nlsql.database.schema import Schema
from nlsql.model.conversation import Example, Prompt

_SCHEMA_CHARACTERS = 12_000


def first_prompt(schemas: Mapping[str, Schema], today: date) -> Prompt:
    examples = tomllib.loads(_read("examples.toml"))["examples"]
    periods = (
        f"{each.name}: >= '{each.start}' and < '{each.end}'" for each in usual_periods(today)
    )
    databases = (
        f"Database {name}, in {schema.product}:\n"
        + describe_tables(schema.tables, _SCHEMA_CHARACTERS // len(schemas))
        for name, schema in schemas.items()
    )
    context = _read("context.txt").format(
        today=today, periods="\n".join(periods), databases="\n\n".join(databases)
    )
    return Prompt(_read("instructions.txt"), tuple(Example(**each) for each in examples), context)


def note(name: str, **details: str) -> str:
    return str(tomllib.loads(_read("notes.toml"))[name]).format(**details)


@cache
def _read(name: str) -> str:
    return files(__package__).joinpath("prompts", name).read_text(encoding="utf-8").strip()
