"""Reading a structured file into a typed shape, or saying where it does not fit."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError, model_validator

from nlsql.errors import UsageError
from nlsql.knowledge.documents import read_document

_Shape = TypeVar("_Shape")


class Strict(BaseModel, extra="forbid", defer_build=True):
    """Part of one of nlsql's own files, where an unknown key is a mistake."""


class Foreign(BaseModel, coerce_numbers_to_str=True, defer_build=True):
    """Part of another tool's file. Unknown keys are ignored, and a null is a missing key."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {key: value for key, value in given.items() if value is not None}
        return given


def validated(content: object, shape: type[_Shape], path: Path) -> _Shape:
    try:
        return TypeAdapter(shape).validate_python(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(
            str(part + 1 if isinstance(part, int) else part) for part in problem["loc"]
        )
        is_unknown = problem["type"] == "extra_forbidden"
        cause = 'Unknown key. A name with a dot needs "quotes"' if is_unknown else problem["msg"]
        if problem["type"] == "model_type":
            cause = "Input should be a table of keys and values"
        raise UsageError(f"{path}: {place or 'at the top'}: {cause}.") from None


def read_yaml(path: Path) -> Any:
    import yaml

    try:
        return yaml.load(read_document(path), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except (yaml.YAMLError, ValueError) as error:
        # The whole message would quote the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or getattr(error, "reason", None) or error
        raise UsageError(f"{path} is not valid YAML{place}: {cause}.") from None


def as_mapping(value: object) -> Mapping[str, Any]:
    """Read a part that no shape has checked. Anything but a mapping has no keys."""
    return value if isinstance(value, dict) else {}


def sentences(*texts: str | None) -> str:
    """Join the texts that are not empty."""
    return "; ".join(dict.fromkeys(" ".join(text.split()) for text in texts if text))


def one_of(values: list[Any]) -> str:
    listed = (f"'{value}'" if isinstance(value, str) else str(value) for value in values)
    return f"One of {', '.join(listed)}" if values else ""
