"""The text that nlsql says to a model. It is kept in this folder, so one hash covers all of it."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


def note(name: str, /, **details: object) -> str:
    """Return an entry of notes.toml, with its fields filled in."""
    return str(read_table("notes.toml")[name]).format(**details)


@cache
def read_table(name: str) -> dict[str, Any]:
    return tomllib.loads(read_text(name))


@cache
def read_text(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8").strip()


def all_texts() -> list[str]:
    names = (path.name for path in files(__package__).iterdir())
    return [read_text(name) for name in sorted(names) if name.endswith((".txt", ".toml"))]
