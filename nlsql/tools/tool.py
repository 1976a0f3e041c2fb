"""From a function's signature to the schema that the model sees and its arguments must fit."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from nlsql.catalog.catalog import Catalog
from nlsql.core.budget import Budget
from nlsql.core.results import Result, Results
from nlsql.database.database import Database
from nlsql.errors import ActionError
from nlsql.events import Reference
from nlsql.knowledge.knowledge import Example, Knowledge
from nlsql.model.messages import Json, ToolSpec


@dataclass(frozen=True)
class Workspace:
    """What the tools of one run work on."""

    catalogs: Mapping[str, Catalog]
    locale: str
    results: Results = field(default_factory=Results)
    budget: Budget = field(default_factory=Budget)
    is_private: bool = False
    knowledge: Knowledge = field(default_factory=Knowledge)
    examples: Sequence[Example] = ()
    """Those in the knowledge, and those that the user has approved."""
    given: dict[Reference, set[str]] = field(default_factory=dict)
    """The knowledge that the model has been shown, with its words."""

    @property
    def databases(self) -> dict[str, Database]:
        return {name: catalog.database for name, catalog in self.catalogs.items()}

    def catalog(self, name: str | None) -> Catalog:
        if name is None and len(self.catalogs) == 1:
            return next(iter(self.catalogs.values()))
        if name is None or name not in self.catalogs:
            raise ActionError(f"Set database to one of: {', '.join(self.catalogs)}.")
        return self.catalogs[name]

    def database(self, name: str | None) -> Database:
        return self.catalog(name).database

    def give(self, reference: Reference, text: str = "") -> None:
        self.given.setdefault(reference, set()).add(text)


@dataclass(frozen=True)
class Question:
    """Something that only the user can settle."""

    text: str


Output = Result | Question | str


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[BaseModel]
    function: Callable[..., Output]

    @cached_property
    def _schema(self) -> Json:
        return self.arguments.model_json_schema()

    def spec(self, without: Collection[str] = ()) -> ToolSpec:
        schema = self._schema
        properties = {
            name: _plain(part) for name, part in schema["properties"].items() if name not in without
        }
        required = schema.get("required", [])
        parameters = {"type": "object", "properties": properties, "required": required}
        return ToolSpec(self.name, self.description, parameters)

    def validate(self, arguments: Mapping[str, object]) -> dict[str, Any]:
        """The arguments that were given. A null stands for one that was left out."""
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            return self.arguments.model_validate(given).model_dump(exclude_unset=True)
        except ValidationError as error:
            problems = {problem["loc"][0]: problem["msg"] for problem in error.errors()}
            listed = "; ".join(f"{name}: {message}" for name, message in problems.items())
            takes = ", ".join(self.arguments.model_fields)
            raise ActionError(f"Bad arguments. {listed}. {self.name} takes: {takes}.") from None


def tool(function: Callable[..., Output]) -> Tool:
    """Make a tool of a function whose first parameter is the Workspace."""
    _, *parameters = inspect.signature(function).parameters.values()
    fields: dict[str, Any] = {parameter.name: _field(parameter) for parameter in parameters}
    strict = ConfigDict(extra="forbid", strict=True, defer_build=True)
    arguments = create_model(function.__name__, __config__=strict, **fields)
    return Tool(function.__name__, " ".join((function.__doc__ or "").split()), arguments, function)


def _field(parameter: inspect.Parameter) -> tuple[object, object]:
    annotation = parameter.annotation
    notes = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    description = next((note for note in notes if isinstance(note, str)), None)
    default = ... if parameter.default is parameter.empty else parameter.default
    return annotation, Field(default, description=description)


def _plain(schema: Json) -> Json:
    """Titles and null branches cost tokens, and some providers reject unions."""
    first_choice: Json = schema.get("anyOf", [{}])[0]
    return first_choice | {
        key: value for key, value in schema.items() if key not in ("anyOf", "title", "default")
    }
