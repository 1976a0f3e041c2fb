"""A result's values as JSON, and back.

Version 1 of the files has two spellings. A conversation's values are exact, since later answers
cite them. The log's are plain JSON where they can be, since people and scripts read it.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

from nlsql.core.results import Result, Rows, cell_text
from nlsql.privacy.kinds import HIDDEN

ExactValue = tuple[Literal["null", "int", "float", "Decimal", "bytes", "str"], str]
ReadableValue = bool | int | float | str | dict[Literal["decimal"], Decimal] | None
_READABLE_CHARACTERS = 301


def encode_exact(value: object) -> ExactValue:
    match value:
        case None:
            return "null", ""
        case bytes():
            return "bytes", value.hex()
        case float():
            return "float", repr(value)
        case Decimal():
            return "Decimal", str(value)
        case int() if not isinstance(value, bool):
            return "int", str(value)
    return "str", cell_text(value)


def encode_readable(value: object) -> object:
    if isinstance(value, Decimal) and value.is_finite():
        return {"decimal": str(value)}
    is_finite = isinstance(value, float) and math.isfinite(value)
    if value is None or isinstance(value, int) or is_finite:
        return value
    return cell_text(value)[:_READABLE_CHARACTERS]


def encode_display(result: Result) -> str | None:
    """The formatted text of a result, unless it would show a hidden value."""
    return result.display and (HIDDEN if result.rows.hidden else result.display)


def decode_rows(
    columns: tuple[str, ...],
    rows: Sequence[Sequence[ExactValue | ReadableValue]],
    count: int | None,
    losses: tuple[str, ...] = (),
) -> Rows:
    """Read either spelling. `count` is how many rows there were before some were left out."""
    values = tuple(tuple(map(_decode, row)) for row in rows)
    return Rows(columns, values, count != len(values), losses, count)


def _decode(value: ExactValue | ReadableValue) -> object:
    if isinstance(value, dict):
        return value["decimal"]
    if not isinstance(value, tuple):
        return value
    kind, text = value
    if kind == "null":
        return None
    if kind == "bytes":
        return bytes.fromhex(text)
    return {"int": int, "float": float, "Decimal": Decimal, "str": str}[kind](text)
