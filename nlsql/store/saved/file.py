"""The file that holds a saved question."""

import re
from pathlib import Path
from typing import Literal

import tomli_w
from pydantic import BaseModel, Field, ValidationError

from nlsql.config import config_path
from nlsql.core.files import read_toml, replacing
from nlsql.core.paths import user_path
from nlsql.errors import UsageError


class Step(BaseModel, extra="allow"):
    """Its other keys are the tool's arguments."""

    id: str = Field(pattern=r"^r\d{1,9}$")
    tool: Literal["run_sql", "calculate", "format_number"]
    rows: int | None = None
    """How many rows it must give, if cells are picked from it by their position."""


class SavedQuestion(BaseModel, extra="forbid"):
    version: Literal[1, 2]
    """In version 1, the only placeholders are moving dates in their standard spelling."""
    question: str | None = None
    db: list[str]
    timezone: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    layout: str | None = None
    table_names: Literal["distinct"] | None = None
    """Without it, files' tables of one name are numbered, and not named by what differs."""
    show: list[str] = []
    """The cells to print. With none, it is the rows of the last query."""
    steps: list[Step] = Field(min_length=1)


def saved_path(name: str, config: Path | None) -> Path:
    """A name is kept beside the configuration. A path that ends in .toml is kept where it says."""
    if name.lower().endswith(".toml"):
        return user_path(name)
    if not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise UsageError(f"{name!r} is not a name to save under. Use letters, digits and dashes.")
    return config_path(config).parent / "saved" / f"{name}.toml"


def read_saved(path: Path) -> SavedQuestion:
    if not path.exists():
        others = ", ".join(sorted(other.stem for other in path.parent.glob("*.toml"))) or "none"
        raise UsageError(f"There is no saved question {path}. Saved there: {others}.")
    try:
        return SavedQuestion.model_validate(read_toml(path))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise UsageError(f"{path} is not a saved question. {key}: {problem['msg']}.") from None


def check_replaceable(path: Path, question: str | None) -> None:
    if path.exists() and read_saved(path).question != question:
        raise UsageError(f"{path} holds another question. Remove it, or choose another name.")


def write_saved(path: Path, saved: SavedQuestion) -> None:
    check_replaceable(path, saved.question)
    document = saved.model_dump(exclude_none=True)
    steps = [
        f"[[steps]]\n{tomli_w.dumps(step, multiline_strings=True)}"
        for step in document.pop("steps")
    ]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_text("\n".join([tomli_w.dumps(document), *steps]), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
