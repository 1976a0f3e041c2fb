"""The files that hold approved examples. A file's name is its example's id."""

from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Literal

import tomli_w
from pydantic import BaseModel, ValidationError

from nlsql.core.files import read_toml, stamp, write_errors, write_text
from nlsql.core.paths import state_folder
from nlsql.errors import UsageError


class Approved(BaseModel, extra="forbid", frozen=True):
    version: Literal[1, 2]
    question: str
    database: str
    """What the database was called at the time."""
    sources: list[str] = []
    """Its identities. Empty if they are not known, as for a pipe and in version 1."""
    configured_name: str | None = None
    """The configured database that will give `sources`, once a configuration has that name."""
    sql: list[str]
    approved_on: date


def memory_folder() -> Path:
    return state_folder() / "memory"


def example_path(example_id: str) -> Path:
    return memory_folder() / f"{example_id}.toml"


def read_memory() -> dict[str, Approved]:
    """Read every example, keyed by id, oldest first."""
    paths = sorted(memory_folder().glob("*.toml"))
    found = {path.stem: _read(path, stamp(path)) for path in paths}
    return dict(sorted(found.items(), key=lambda pair: pair[1].approved_on))


def write_example(example_id: str, approved: Approved) -> None:
    text = tomli_w.dumps(approved.model_dump(exclude_none=True), multiline_strings=True)
    with write_errors(memory_folder()):
        write_text(example_path(example_id), text, is_private=True)


@lru_cache(maxsize=10_000)
def _read(path: Path, _stamp: object) -> Approved:
    try:
        return Approved.model_validate(read_toml(path))
    except ValidationError:
        raise UsageError(f"{path} is damaged. Remove it with: nlsql forget {path.stem}") from None
