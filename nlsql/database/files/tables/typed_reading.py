"""SQL with which DuckDB reads a long text file into types, failing on a cell that does not fit."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from nlsql.database.files.tables.delimited import read_csv, text_columns
from nlsql.database.files.values.cells import Row, tidied
from nlsql.database.files.values.columns import ColumnPlan, misfit_error
from nlsql.database.files.values.sql_text import identifier

_DAY = r"\d{4}-\d\d-\d\d"
_MOMENT = r"\d\d\d\d-\d\d-\d\d{}\d\d:\d\d:\d\d"


def typed_query(
    path: Path, separator: str, options: str, plans: Sequence[ColumnPlan], first: Sequence[Row]
) -> str:
    """`first` are the first rows, as they are in the file."""
    types = text_columns(len(plans))
    seen = [set(cells) - {""} for cells in zip(*first, strict=True)]
    between = "T" if any(map(re.compile(_MOMENT.format("T")).fullmatch, chain(*seen))) else " "
    values, casts = [], ["*"]
    for cell, plan, cells in zip(list(types), plans, seen, strict=True):
        types[cell], value = _quickest(plan, cell, cells, between)
        values.append(f"{value} AS {identifier(plan.name)}")
        # Inside a CASE, the cast would be made twice.
        if f"{cell}_whole" in value:
            casts.append(f"TRY_CAST({cell} AS BIGINT) AS {cell}_whole")
    formats = f"dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%d{between}%H:%M:%S'"
    rows = read_csv(path, types, separator, options, formats)
    return f"SELECT {', '.join(values)} FROM (SELECT {', '.join(casts)} FROM {rows})"


def _quickest(plan: ColumnPlan, cell: str, seen: set[str], between: str) -> tuple[str, str]:
    """Return the type for DuckDB's reader to give a column, and SQL that checks the result.

    The reader is twice as fast as a cast from text, but would round a late 1.5 in a column of whole
    numbers, and drop the zeros of 007. So those are still read as text.
    """
    kind = plan.cell_format.type if plan.cell_format else "VARCHAR"

    def all_like(pattern: str) -> bool:
        return all(map(re.compile(pattern).fullmatch, seen))

    def checked(value: str, is_wrong: str) -> str:
        return f"CASE WHEN {is_wrong} THEN {misfit_error(cell)} ELSE {value} END"

    is_decimal = plan.cell_format and plan.cell_format.is_all_plain and all_like(r"-?\d+(?:\.\d+)?")
    if kind == "VARCHAR" and all_like(r"[^\s=\x1b][^\x1b\r]*(?<!\s)"):
        is_padded = f"{cell} < '!' OR suffix({cell}, ' ') OR suffix({cell}, chr(9))"
        return kind, (
            f"CASE WHEN {is_padded} THEN {tidied(cell)} WHEN strlen({cell}) = length({cell}) "
            f"THEN {cell} WHEN suffix({cell}, '\u00a0') THEN {tidied(cell)} "
            f"ELSE nfc_normalize({cell}) END"
        )
    if kind == "BIGINT" and is_decimal:
        is_plain = f"{cell}_whole::VARCHAR = {cell}"
        return (
            "VARCHAR",
            f"CASE WHEN {is_plain} THEN {cell}_whole ELSE {plan.checked_sql(cell)} END",
        )
    if kind.startswith("DECIMAL") and is_decimal:
        is_inexact = f"{cell}::{kind}::DOUBLE <> {cell} OR abs({cell}) >= 1e11"
        return "DOUBLE", checked(f"{cell}::{kind}", is_inexact)
    if kind == "DOUBLE" and is_decimal:
        return kind, checked(cell, f"NOT isfinite({cell})")
    patterns = {"DATE": _DAY, "TIMESTAMP": _MOMENT.format(between)}
    if kind in patterns and all_like(patterns[kind]):
        return kind, checked(cell, f"{cell} NOT BETWEEN '1000-01-01' AND '9999-12-31 23:59:59'")
    return "VARCHAR", plan.checked_sql(cell)
