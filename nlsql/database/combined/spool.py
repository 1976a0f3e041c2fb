"""Writes rows to files for DuckDB to load, and works out the type that holds each column."""

import decimal
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from nlsql.core.results import Row
from nlsql.sql.types import NUMBERS, TIMES

MAX_KEYS = 10_000
_MAX_DIGITS = 38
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
    _types: set[type] = field(default_factory=set)
    _forms: Collection[str] = TIMES
    _is_huge: bool = False
    _total: Decimal = Decimal(0)
    """Of its decimals without their signs, which has as many digits as any of them needs."""

    def add(self, values: Sequence[Any]) -> Sequence[Any]:
        """Take note of the values, and return them as they are to be stored."""
        types = set(map(type, values)) - {type(None)}
        self._types |= types
        if types == {str} and self.is_padded:
            values = [value and value.rstrip(" ") for value in values]
        elif types == {str} and self._may_be_times:
            texts = "\n".join(set(values) - {None}) + "\n"
            self._forms = [
                name for name in self._forms if re.fullmatch(f"(?:{_FORMS[name]}\n)*+", texts)
            ]
        elif types == {int}:
            filled = list(filter(None, values)) or [0]
            self._is_huge |= max(max(filled), -min(filled)) >= 2**63
        elif Decimal in types and types <= {int, Decimal}:
            with decimal.localcontext(_EXACT):
                self._total += sum(map(abs, filter(None, values)))
        if self.keys is not None:
            is_plain = types <= {int, str}
            self.keys.update(values if is_plain else ())
            self.keys = self.keys if is_plain and len(self.keys) <= MAX_KEYS else None
        return values

    @property
    def type(self) -> str:
        types, declared = self._types, self.declared
        if not types or re.search(r"JSON|[\[(].*[a-zA-Z]|\]$", declared):
            return declared or "VARCHAR"
        if types == {str}:
            if self._may_be_times:
                return next(iter(self._forms), "VARCHAR")
            return "VARCHAR" if declared in ("", *NUMBERS, "BOOLEAN", "BLOB") else declared
        if types <= {int, bool} and declared == "BOOLEAN" and not self.is_enforced:
            return "BIGINT"
        if types <= {int, Decimal} and (Decimal in types or self._is_huge):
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
        return Decimal in self._types and self.type == "DOUBLE"

    @property
    def _may_be_times(self) -> bool:
        return not self.is_enforced and self.declared in ("", *TIMES) and bool(self._forms)

    @property
    def _decimal_type(self) -> str | None:
        if not self._total.is_finite():
            return None
        scale = max(0, -int(self._total.as_tuple().exponent))
        digits = max(1, self._total.adjusted() + 1) + scale
        return f"DECIMAL({_MAX_DIGITS}, {scale})" if digits <= _MAX_DIGITS else None


class Spool:
    """A folder with a file of JSON for each batch, which has a list for each column.

    From one file, DuckDB would read thousands of batches into memory at once.
    """

    def __init__(self, folder: Path, columns: Sequence[SpooledColumn]) -> None:
        self.folder, self.columns = folder, columns
        self.rows = self.bytes = self.largest_batch = 0
        folder.mkdir()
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
