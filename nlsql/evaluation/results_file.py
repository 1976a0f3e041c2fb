"""The file that holds an evaluation, and lets it be resumed or compared."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, JsonValue, ValidationError

from nlsql.core.files import replacing, write_errors
from nlsql.errors import UsageError
from nlsql.evaluation.scores import Trial
from nlsql.evaluation.summary import Summary


class Evaluation(BaseModel):
    version: Literal[1] = 1
    setup: dict[str, JsonValue]
    """What must stay the same for its trials to count together."""
    summary: Summary | None = None
    attempts: list[Trial] = []


def read_evaluation(path: Path) -> Evaluation:
    try:
        return Evaluation.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError:
        raise UsageError(f"{path} is not the output of nlsql eval.") from None


def resume(path: Path | None, setup: dict[str, JsonValue]) -> Evaluation:
    if path is None or not path.exists():
        return Evaluation(setup=setup)
    earlier = read_evaluation(path)
    if changed := [name for name in setup if earlier.setup.get(name) != setup[name]]:
        raise UsageError(
            f"{path} is from a run with other {' and '.join(changed)}. Name another file."
        )
    return earlier


def write_evaluation(path: Path, evaluation: Evaluation) -> None:
    with write_errors(path), replacing(path) as draft:
        draft.write_text(evaluation.model_dump_json(indent=1), encoding="utf-8")
