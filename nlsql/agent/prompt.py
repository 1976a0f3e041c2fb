"""The first prompt, and the notes that follow it. Their wording is in `prompts/`."""

import tomllib
from collections.abc import Mapping
from datetime import date
from functools import cache
from importlib.resources import files

from nlsql.agent.periods import usual_periods
from nlsql.catalog.describe import describe_tables, fits
from nlsql.database.schema import Schema
from nlsql.model.conversation import Example, Prompt

_SCHEMA_CHARACTERS = 12_000


def first_prompt(schemas: Mapping[str, Schema], today: date) -> Prompt:
    examples = tomllib.loads(_read("examples.toml"))
    periods = (
        f"{each.name}: >= '{each.start}' and < '{each.end}'" for each in usual_periods(today)
    )
    databases = (
        f"Database {name}, in {schema.product}. {schema.advice}\n"
        + describe_tables(schema.tables, _SCHEMA_CHARACTERS // len(schemas))
        for name, schema in schemas.items()
    )
    context = _read("context.txt").format(
        today=today, periods="\n".join(periods), databases="\n\n".join(databases)
    )
    worked = tuple(Example(**each) for each in examples["examples"])
    return Prompt(_read("instructions.txt"), examples["schema"], worked, context)


def shows_every_table(schemas: Mapping[str, Schema]) -> bool:
    return all(fits(each.tables, _SCHEMA_CHARACTERS // len(schemas)) for each in schemas.values())


def note(name: str, **details: str) -> str:
    return str(tomllib.loads(_read("notes.toml"))[name]).format(**details)


@cache
def _read(name: str) -> str:
    return files(__package__).joinpath("prompts", name).read_text(encoding="utf-8").strip()
