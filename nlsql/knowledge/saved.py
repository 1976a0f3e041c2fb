"""The file that holds a saved question."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from nlsql.config import Names, config_path
from nlsql.core.files import read_toml, write_errors, write_text
from nlsql.core.paths import user_path
from nlsql.core.results import Rows, cell_text, count_rows
from nlsql.errors import QueryError, UsageError
from nlsql.knowledge.entries import TrustedQuery
from nlsql.language.periods import MovingDate, read_moving_date
from nlsql.sql.placeholders import parameters_in, typed_value


def _as_text(value: object) -> str:
    if not isinstance(value, str | int | float | date):
        raise ValueError("A parameter is one text, number, date or boolean")
    return cell_text(value)


_Value = Annotated[str, BeforeValidator(_as_text)]


class Step(BaseModel, extra="allow", defer_build=True):
    """Its other keys are the tool's arguments."""

    id: str = Field(pattern=r"^r\d{1,9}$")
    tool: Literal["run_sql", "calculate", "format_number"]
    rows: int | None = None
    """How many rows it must give, if cells are picked from it by their position."""

    @property
    def sql(self) -> str:
        return str((self.model_extra or {}).get("sql", ""))

    @property
    def database(self) -> str:
        return str((self.model_extra or {}).get("database", ""))

    def check_rows(self, rows: Rows) -> None:
        if self.rows is not None and rows.count != self.rows:
            raise QueryError(
                f"{self.id} now has {count_rows(rows)} instead of {self.rows}, "
                "so its rows no longer mean what they did. Ask the question again."
            )


class SavedQuestion(BaseModel, extra="forbid", defer_build=True):
    version: Literal[1, 2]
    """In version 1, the only placeholders are moving dates in their standard spelling."""
    question: str | None = None
    db: Names = []
    timezone: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    layout: str | None = None
    table_names: Literal["distinct"] | None = None
    """Without it, files' tables of one name are numbered, and not named by what differs."""
    show: list[str] = []
    """The cells to print. With none, it is the rows of the last query."""
    parameters: dict[str, _Value] | None = None
    """Their defaults."""
    steps: list[Step] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _from_one_query(cls, given: Any) -> Any:
        """A person writes only `sql`, in place of the steps."""
        if not (isinstance(given, dict) and "sql" in given and "steps" not in given):
            return given
        step = {key: value for key, value in given.items() if key in ("sql", "database")}
        rest = {key: value for key, value in given.items() if key not in step}
        return {"version": 2, **rest, "steps": [{"id": "r1", "tool": "run_sql", **step}]}

    @property
    def defaults(self) -> dict[str, str | None]:
        """Each parameter, with None if it has no default."""
        steps = self.steps if self.version > 1 else []
        names = (name for step in steps for name in parameters_in(step.sql))
        return {name: (self.parameters or {}).get(name) for name in names}


def values_for(saved: SavedQuestion, given: Mapping[str, object]) -> dict[str, str]:
    defaults = saved.defaults
    if unknown := [name for name in (*given, *(saved.parameters or ())) if name not in defaults]:
        if read_moving_date(unknown[0]):
            raise UsageError(
                f"{{{{{unknown[0]}}}}} is a date, and not a parameter. --today moves it."
            )
        raise UsageError(
            f"There is no parameter {unknown[0]}. The query has: {', '.join(defaults) or 'none'}."
        )
    values = defaults | {name: value for name, value in given.items() if value is not None}
    if missing := [name for name, value in values.items() if value is None]:
        raise UsageError(f"The query needs a value for {', '.join(missing)}.")
    try:
        texts = {name: _as_text(value) for name, value in values.items()}
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    for name, text in texts.items():
        _check_kind(name, text, defaults[name], saved)
    return texts


def _check_kind(name: str, text: str, default: str | None, saved: SavedQuestion) -> None:
    """SQLite and MySQL would compare any text with a number or a date, and give rows."""
    wanted, value = typed_value(default or ""), typed_value(text)
    is_bare = any(
        re.search(rf"(?<!['%])\{{\{{\s*{name}\s*\}}\}}(?!['%])", own.sql) for own in saved.steps
    )
    # A moving date, or a model's cell.
    if text.startswith("{{"):
        return
    if (
        isinstance(wanted, date) or (isinstance(wanted, MovingDate) and wanted.form != "name of")
    ) and not re.match(r"\d{4}-\d\d-\d\d\b", text):
        raise UsageError(f"{name} takes a date, written as YYYY-MM-DD, and not {text!r}.")
    if (
        is_bare
        and isinstance(wanted, Decimal)
        and not (isinstance(value, Decimal) or text.isdigit())
    ):
        raise UsageError(f"{name} takes a number, and not {text!r}.")


def read_trusted(path: Path, name: str, database: str | None) -> TrustedQuery:
    saved = read_saved(path)
    return TrustedQuery(name, path.resolve(), saved.question or "", saved.defaults, database)


def saved_path(name: str, config: Path | None) -> Path:
    """A name is kept beside the configuration. A path that ends in .toml is kept where it says."""
    if name.lower().endswith(".toml"):
        return user_path(name)
    if not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise UsageError(f"{name!r} is not a name to save under. Use letters, digits and dashes.")
    return saved_folder(config) / f"{name}.toml"


def saved_folder(config: Path | None) -> Path:
    return config_path(config).parent / "saved"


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
    with write_errors(path):
        write_text(path, "\n".join([tomli_w.dumps(document), *steps]))
