"""Writes rows to files for DuckDB to load, and works out the type that holds each column."""

import decimal
import json
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from nlsql.core.results import Row
from nlsql.sql.types import MAX_DIGITS, NUMBERS, PARSED_JSON, TIMES, is_nested

MAX_KEYS = 10_000
_DAY, _TIME = r"\d{4}-\d\d-\d\d", r"[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"
_FORMS = {
    "DATE": _DAY,
    "TIMESTAMP": f"{_DAY}(?:{_TIME})?",
    "TIMESTAMPTZ": rf"{_DAY}{_TIME}(?:Z|[+-]\d\d:\d\d)",
}
_EXACT = decimal.Context(prec=decimal.MAX_PREC, traps=[])


@dataclass
class SpooledColumn:
    declared: str
    """Its DuckDB type, as far as that is known before its values are."""
    is_enforced: bool = True
    """Whether the engine holds it to that type. SQLite's dates may be any text."""
    is_padded: bool = False
    """Whether its text ends in blanks that its own engine ignores, as that of CHAR(n) does."""
    keys: set[object] | None = None
    """Its distinct values, if they were asked for and are few."""
    write_json: Callable[[Any], str] = lambda value: json.dumps(value, default=_number)
    sized: str = field(default="", init=False)
    """`declared`, if that was a decimal with its size. Arithmetic could overflow that size."""
    _types: set[type] = field(default_factory=set)
    _forms: Collection[str] = TIMES
    _largest: int = 0
    _total: Decimal = Decimal(0)
    """Of its decimals without their signs, which has as many digits as any of them needs."""

    def __post_init__(self) -> None:
        if re.fullmatch(r"DECIMAL\(.*\)", self.declared):
            self.sized, self.declared = self.declared, "DECIMAL"

    def add(self, values: Sequence[Any]) -> Sequence[Any]:
        """Take note of the values, and return them as they are to be stored."""
        types = set(map(type, values)) - {type(None)}
        self._types |= types
        if self.declared == PARSED_JSON:
            values = [None if value is None else self.write_json(value) for value in values]
        elif self.declared == "DECIMAL[]":
            self._add_decimals(
                item for own in values for item in own or () if type(item) is Decimal
            )
        elif types == {str} and self.is_padded:
            values = [value and value.rstrip(" ") for value in values]
        elif types == {str} and self._may_be_times:
            texts = "\n".join(set(values) - {None}) + "\n"
            self._forms = [
                name for name in self._forms if re.fullmatch(f"(?:{_FORMS[name]}\n)*+", texts)
            ]
        elif Decimal in types and types <= {int, Decimal}:
            self._add_decimals(values)
        elif int in types:
            whole = values if types == {int} else [own for own in values if type(own) is int]
            filled = list(filter(None, whole)) or [0]
            self._largest = max(self._largest, max(filled), -min(filled))
        if self.keys is not None:
            is_plain = types <= {int, str}
            self.keys.update(values if is_plain else ())
            self.keys = self.keys if is_plain and len(self.keys) <= MAX_KEYS else None
        return values

    @property
    def type(self) -> str:
        types, declared = self._types, self.declared
        if declared == "DECIMAL[]":
            return f"{self._decimal_type or 'VARCHAR'}[]"
        if declared == PARSED_JSON:
            return "JSON"
        if not types or declared == "JSON" or is_nested(declared):
            return declared or "VARCHAR"
        if types == {str}:
            if self._may_be_times:
                return next(iter(self._forms), "VARCHAR")
            return "VARCHAR" if declared in ("", *NUMBERS, "BOOLEAN", "BLOB") else declared
        if types <= {int, Decimal} and (Decimal in types or self._largest >= 2**63):
            return self._decimal_type or "DOUBLE"
        by_types: dict[frozenset[type], str] = {
            frozenset({int}): "DOUBLE" if declared == "DOUBLE" else "BIGINT",
            frozenset({float}): "DOUBLE",
            frozenset({int, float}): "DOUBLE",
            frozenset({bool}): "BOOLEAN",
            frozenset({bytes}): "BLOB",
        }
        return by_types.get(frozenset(types)) or ("JSON" if types <= {list, dict} else "VARCHAR")

    @property
    def is_rounded(self) -> bool:
        return self.type == "DOUBLE" and (Decimal in self._types or self._largest > 2**53)

    def _add_decimals(self, values: Iterable[Any]) -> None:
        with decimal.localcontext(_EXACT):
            self._total += sum(map(abs, filter(None, values)))

    @property
    def _may_be_times(self) -> bool:
        return not self.is_enforced and self.declared in ("", *TIMES) and bool(self._forms)

    @property
    def _decimal_type(self) -> str | None:
        if not self._total.is_finite():
            return None
        scale = max(0, -int(self._total.as_tuple().exponent))
        digits = max(len(str(self._largest)), self._total.adjusted() + 1) + scale
        return f"DECIMAL({MAX_DIGITS}, {scale})" if digits <= MAX_DIGITS else None


def result_columns(types: Sequence[str], count: int) -> list[SpooledColumn]:
    """Return those of a query's result. An engine that does not enforce types reports none."""
    return [SpooledColumn(own, is_enforced=bool(own)) for own in types or [""] * count]


def _number(value: Decimal) -> object:
    """Keep a number's digits, as text if JSON's usual readers would round them."""
    return float(value) if Decimal(repr(float(value))) == value else str(value)


class Spool:
    """A folder with a file of JSON for each batch, which has a list for each column.

    From one file, DuckDB would read thousands of batches into memory at once.
    """

    def __init__(self, folder: Path, columns: Sequence[SpooledColumn]) -> None:
        self.folder, self.columns = folder, columns
        self.rows = self.bytes = self.largest_batch = 0
        # A pattern that matches no file is an error.
        (folder / "empty").touch()

    def add(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        by_column = enumerate(zip(self.columns, zip(*rows, strict=True), strict=True))
        lists = {f"c{at}": column.add(values) for at, (column, values) in by_column}
        content = to_json(lists, bytes_mode="hex", inf_nan_mode="strings") + b"\n"
        (self.folder / f"{self.rows:012}").write_bytes(content)
        self.rows, self.bytes = self.rows + len(rows), self.bytes + len(content)
        self.largest_batch = max(self.largest_batch, len(content))
