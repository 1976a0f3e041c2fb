"""Infers the type of each text column. An uncertain column stays text, with the reason."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from duckdb import DuckDBPyConnection

from nlsql.core.results import is_label_name
from nlsql.database.files.dates import date_formats, looks_like_date
from nlsql.database.files.numbers import looks_like_number, number_formats
from nlsql.database.files.sql_text import CELL, CellFormat, FormatCandidates, cleaned, literal
from nlsql.database.sources.source import DataFile

MISSING = frozenset({*"NA N/A n/a #N/A NULL null NaN nan None \\N - – — --".split()})
MISFIT_ERROR = "error('a cell does not fit its column')"
_EARLY_ROWS = 1000
_VERSION = re.compile(r"(?i)(?:^|[\W_])(?:version|ip|tel|mobile|postcode|sku)$")
_ABOUT_A_DATE = re.compile(r"(?i)(?:^|[\W_])(?:date|day|datum)(?:$|[\W_])|_(?:on|at)$|日期")
_BOOLEAN = CellFormat("BOOLEAN", f"lower({CELL}) IN ('true', 'false')", f"lower({CELL}) = 'true'")


@dataclass(frozen=True)
class ColumnPlan:
    name: str
    source: str
    """The column of text, in SQL."""
    cell_format: CellFormat | None = None
    missing: tuple[str, ...] = ()
    """The words with which it marks a missing value."""
    stays_text: bool = False
    """If so, `cell_format` only tidies the cells that it fits."""
    is_empty: bool = False
    doubt: str | None = None
    """What a query that uses the column should be warned of. It quotes no cell."""
    is_ambiguous: bool = False

    def sql(self, *, is_clean: bool) -> str:
        """Return SQL that converts the column. A cell that does not fit is an error, not NULL."""
        cell = self.source if is_clean else f"({cleaned(self.source)})"
        if not (cell_format := self.cell_format):
            return cell
        markers = ", ".join(map(literal, ["", *self.missing]))
        value, other = cell_format.value, MISFIT_ERROR
        if self.stays_text:
            value, other = f"({value})::VARCHAR", CELL
        is_missing = f"coalesce({CELL}, '') IN ({markers})"
        slow = f"WHEN {is_missing} THEN NULL WHEN {cell_format.fits} THEN {value} ELSE {other}"
        quick = (
            "" if self.stays_text else f"WHEN {cell_format.plain} THEN {CELL}::{cell_format.type}"
        )
        return f"CASE {quick.replace(CELL, self.source)} {slow.replace(CELL, cell)} END"


def plan_columns(
    connection: DuckDBPyConnection,
    rows: str,
    columns: Sequence[tuple[str, str]],
    file: DataFile,
    usual_mark: str | None,
) -> list[ColumnPlan]:
    """Decide how to convert each of `columns`, given as pairs of name and source.

    `rows` is a query of clean text that also has a column `line`.
    """
    early = connection.execute(
        f"SELECT {', '.join(source for _, source in columns)} FROM ({rows}) LIMIT {_EARLY_ROWS}"
    ).fetchall()
    # One that first turns up late in a file is more likely a fault than a convention.
    missing = sorted(MISSING.intersection(cell for row in early for cell in row))
    studies = [_ColumnStudy(connection, rows, name, source, missing) for name, source in columns]
    found = [study.candidates for study in studies if study.candidates]
    certain = {
        key for candidates in found if len(candidates.formats) == 1 for key in candidates.formats
    }
    likely = {candidates.hint for candidates in found if len(candidates.formats) > 1}
    clues: list[set[str | None]] = [{file.decimal, file.date_order}, {*certain}, likely]
    return [study.plan(clues, usual_mark) for study in studies]


class _ColumnStudy:
    def __init__(
        self, connection: DuckDBPyConnection, rows: str, name: str, source: str, missing: list[str]
    ) -> None:
        self._connection, self._plan = connection, ColumnPlan(name, source)
        self._all = f"SELECT line, {source} AS x FROM ({rows})"
        self._markers = ", ".join(map(literal, ["", *missing]))
        self._cells = f"SELECT * FROM ({self._all}) WHERE x NOT IN ({self._markers})"
        first = [cell for _, cell in self._fetch(f"{self._cells} LIMIT {_EARLY_ROWS}")]
        self._plan = replace(self._plan, is_empty=not first)
        self.candidates = self._examine(first) if first else None

    def plan(self, clues: Sequence[set[str | None]], usual_mark: str | None) -> ColumnPlan:
        plan, candidates = self._plan, self.candidates
        if candidates is None:
            return plan
        if (cell_format := self._choose(candidates, clues, usual_mark)) is None:
            return replace(plan, doubt=_ambiguity(plan.name, candidates), is_ambiguous=True)
        used = self._fetch(f"SELECT DISTINCT x FROM ({self._all}) WHERE x IN ({self._markers})")
        plan = replace(
            plan, cell_format=cell_format, missing=tuple(sorted(cell for (cell,) in used if cell))
        )
        quick, fits = (
            template.replace(CELL, "x") for template in (cell_format.plain, cell_format.fits)
        )
        ((cells, odd, line, has_digits),) = self._fetch(
            f"""SELECT count(*), count(*) FILTER (odd), min(line) FILTER (odd),
                       bool_or(regexp_matches(x, '[0-9]')) FILTER (odd)
                FROM (SELECT *, CASE WHEN {quick} THEN false WHEN {fits} THEN false ELSE true END
                      AS odd FROM ({self._cells}))"""
        )
        if not odd:
            return replace(plan, doubt=self._day_numbers(cell_format))
        if odd > cells / 2 and not (cell_format.unit or has_digits):
            return self._plan
        kind = _kind_of(cell_format)
        cause = "1 cell is" if odd == 1 else f"{odd:,} cells are"
        doubt = f"{plan.name} is text, because {cause} not a {kind} (first in row {line:,})."
        # Beside other cells with digits, those that fit may be codes that only look like numbers.
        return replace(self._plan if has_digits else plan, stays_text=True, doubt=doubt)

    def _day_numbers(self, cell_format: CellFormat) -> str | None:
        if not (cell_format.loose and _ABOUT_A_DATE.search(self._plan.name)):
            return None
        # From 1954 to 2064.
        if self._fetch(
            f"{self._cells} AND TRY_CAST(x AS DOUBLE) NOT BETWEEN 20000 AND 60000 LIMIT 1"
        ):
            return None
        return f"{self._plan.name} may be a spreadsheet's count of days since 1899-12-30."

    def _examine(self, first: Sequence[str]) -> FormatCandidates | None:
        if all(cell.lower() in ("true", "false") for cell in first):
            return FormatCandidates({"": _BOOLEAN})
        some = first[:: len(first) // 100 + 1]
        if 3 * sum(map(looks_like_date, some)) >= len(some):
            return date_formats(self._connection, self._cells)
        if 3 * sum(map(looks_like_number, some)) >= len(some):
            is_label = is_label_name(self._plan.name) or _VERSION.search(self._plan.name)
            return number_formats(self._connection, self._cells, is_label=bool(is_label))
        return None

    def _choose(
        self, candidates: FormatCandidates, clues: Sequence[set[str | None]], usual_mark: str | None
    ) -> CellFormat | None:
        told, certain, likely = clues
        formats = candidates.formats
        has_points = "." in formats and self._fetch(f"{self._cells} AND contains(x, '.') LIMIT 1")
        usual = {usual_mark} if has_points else set()
        for keys in (set(formats), told, {candidates.hint}, certain, usual, likely):
            if len(chosen := [formats[key] for key in formats if key in keys]) == 1:
                return chosen[0]
        return None

    def _fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(sql).fetchall()


def _kind_of(cell_format: CellFormat) -> str:
    if cell_format is _BOOLEAN:
        return "truth value"
    kind = "date" if cell_format.type.startswith(("DATE", "TIME")) else "number"
    return f"{kind} in {cell_format.unit}" if cell_format.unit else kind


def _ambiguity(name: str, candidates: FormatCandidates) -> str:
    if "." in candidates.formats:
        return (
            f"{name} is text, because its numbers fit both a decimal point and a decimal comma. "
            "Give --decimal point or --decimal comma."
        )
    options = " or ".join(f"--date-order {order}" for order in candidates.formats)
    return f"{name} is text, because its dates fit more than one order. Give {options}."
