"""The @tool decorator: a function's signature becomes the schema that its arguments must fit."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from nlsql.core.results import Result
from nlsql.errors import ArgumentError
from nlsql.events import Observation
from nlsql.model.messages import Json, ToolSpec

Output = Result | Observation | str
"""What a tool returns: a result that can be cited, or something for the model to read."""
_STRICT = ConfigDict(extra="forbid", strict=True, defer_build=True)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    summary: str
    """The description's first paragraph, which also holds for a caller outside the loop."""
    arguments: type[BaseModel]
    function: Callable[..., Output]
    applies: Callable[[Any], bool] = lambda _: True
    """Given the workspace, whether the tool is offered."""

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

    def outside_the_loop(self) -> "Tool":
        """Return the tool without its title, which only ends a run."""
        kept: dict[str, Any] = {
            name: (own.annotation, own)
            for name, own in self.arguments.model_fields.items()
            if name != "title"
        }
        arguments = create_model(self.name, __config__=_STRICT, **kept)
        return replace(self, description=self.summary, arguments=arguments)

    def validate(self, arguments: Mapping[str, object]) -> dict[str, Any]:
        """Return the arguments that were given. A null stands for one that was left out."""
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            return self.arguments.model_validate(given).model_dump(exclude_unset=True)
        except ValidationError as error:
            problems = {problem["loc"][0]: problem["msg"] for problem in error.errors()}
            listed = "; ".join(f"{name}: {message}" for name, message in problems.items())
            takes = ", ".join(self.arguments.model_fields)
            raise ArgumentError(f"Bad arguments. {listed}. {self.name} takes: {takes}.") from None


def tool(function: Callable[..., Output]) -> Tool:
    """Make a tool of a function whose first parameter is the Workspace."""
    _, *parameters = inspect.signature(function).parameters.values()
    fields: dict[str, Any] = {parameter.name: _field(parameter) for parameter in parameters}
    arguments = create_model(function.__name__, __config__=_STRICT, **fields)
    paragraphs = [" ".join(own.split()) for own in (inspect.getdoc(function) or "").split("\n\n")]
    return Tool(function.__name__, " ".join(paragraphs), paragraphs[0], arguments, function)


def tool_if(applies: Callable[[Any], bool]) -> Callable[[Callable[..., Output]], Tool]:
    """Make a tool that is offered only for a workspace that passes a test."""
    return lambda function: replace(tool(function), applies=applies)


def _field(parameter: inspect.Parameter) -> tuple[object, object]:
    annotation = parameter.annotation
    notes = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    description = next((note for note in notes if isinstance(note, str)), None)
    default = ... if parameter.default is parameter.empty else parameter.default
    return annotation, Field(default, description=description)


def _plain(schema: Json) -> Json:
    """Drop titles and null branches, which cost tokens. Some providers reject unions."""
    first_choice: Json = schema.get("anyOf", [{}])[0]
    return first_choice | {
        key: value for key, value in schema.items() if key not in ("anyOf", "title", "default")
    }
