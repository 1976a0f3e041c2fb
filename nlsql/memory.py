"""Routes that the user has approved, one file each, for similar questions to follow."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Literal

import tomli_w
from pydantic import BaseModel, ValidationError

from nlsql.cache import digest
from nlsql.errors import UsageError
from nlsql.files import read_toml, replacing, stamp, state_folder
from nlsql.knowledge.items import Example
from nlsql.saved.moving_dates import fill_dates

_ID_CHARACTERS = 8


class Approved(BaseModel, extra="forbid", frozen=True):
    version: Literal[1]
    question: str
    database: str
    sql: list[str]
    approved_on: date

    @property
    def id(self) -> str:
        """A later route for the same question takes the place of this one."""
        return digest(self.database, self.question.casefold())[:_ID_CHARACTERS]


def approve(
    question: str, database: str, queries: Sequence[str], dialect: str, day: date
) -> Approved:
    """`day` is the one that the question was asked on, from which its dates will move."""
    from nlsql.saved.dating import with_moving_dates
    from nlsql.saved.timing import timing_of

    with suppress(UsageError):
        queries = [with_moving_dates(sql, dialect, timing_of(question), day) for sql in queries]
    approved = Approved(
        version=1, question=question, database=database, sql=list(queries), approved_on=day
    )
    try:
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(_folder() / f"{approved.id}.toml", is_private=True) as draft:
            text = tomli_w.dumps(approved.model_dump(), multiline_strings=True)
            draft.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write to {_folder()}: {error.strerror}.") from None
    return approved


def read_memory() -> dict[str, Approved]:
    """By id, oldest first."""
    found = {path.stem: _read(path, stamp(path)) for path in sorted(_folder().glob("*.toml"))}
    return dict(sorted(found.items(), key=lambda pair: pair[1].approved_on))


def recall(today: date) -> list[Example]:
    return [
        Example(each.question, tuple(fill_dates(sql, today) for sql in each.sql), each.database)
        for each in read_memory().values()
    ]


def forget(wanted: str) -> None:
    found = [path for path in _folder().glob("*.toml") if wanted and path.stem.startswith(wanted)]
    if len(found) != 1:
        problem = "Several examples begin with" if found else "There is no example"
        raise UsageError(f"{problem} {wanted}. nlsql memory lists them.")
    try:
        found[0].unlink()
    except OSError as error:
        raise UsageError(f"Cannot remove {found[0]}: {error.strerror}.") from None


@lru_cache(maxsize=10_000)
def _read(path: Path, _stamp: object) -> Approved:
    try:
        return Approved.model_validate(read_toml(path))
    except ValidationError:
        raise UsageError(f"{path} is damaged. Remove it with: nlsql forget {path.stem}") from None


def _folder() -> Path:
    return state_folder() / "memory"
