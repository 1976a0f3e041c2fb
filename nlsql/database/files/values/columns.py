"""Infers the type of each text column. An uncertain column stays text, with the reason."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from nlsql.database.files.values.cells import (
    DATE,
    DURATION,
    MISSING,
    NO_VALUE,
    NUMBER,
    kind_of,
    tidied,
)
from nlsql.database.files.values.dates import date_formats
from nlsql.database.files.values.durations import duration_formats
from nlsql.database.files.values.labels import names_identifiers
from nlsql.database.files.values.numbers import number_formats
from nlsql.database.files.values.sql_text import (
    CELL,
    CellFormat,
    FormatCandidates,
    identifier,
    literals,
)
from nlsql.database.files.values.study import NINES, TextColumn, without
from nlsql.database.sources.source import DataFile

_VERSION = re.compile(r"(?i)(?:^|[\W_])(?:version|ip|tel|mobile|postcode|sku)$")
_A_DATE = re.compile(
    r"(?i)(?:^|[\W_])(?:date|fecha|dob)(?:$|[\W_])(?!.*(?:\bid|key|no)$)|datum$|(?-i:[a-z]Date)$|"
    r"日期|日付"
)
_MAYBE_A_DATE = re.compile(
    r"(?i)(?:^|[\W_])(?:day|data|due|start|end|month|week|period|time(?:stamp)?|when|since)"
    r"(?:$|[\W_])|[_ ](?:on|at)$|[a-z]{2}ed$"
)
_BOOLEAN = CellFormat("BOOLEAN", f"lower({CELL}) IN ('true', 'false')", f"lower({CELL}) = 'true'")
_DAY_ZERO = "DATE '1899-12-30'"
_KINDS = {"BOOLEAN": "truth value", "INTERVAL": "duration", "DATE": "date", "TIMESTAMP": "date"}


@dataclass(frozen=True)
class ColumnPlan:
    name: str
    cell_format: CellFormat | None = None
    missing: tuple[str, ...] = ()
    """The words with which it marks a missing value."""
    stays_text: bool = False
    """If so, `cell_format` only tidies the cells that it fits."""
    is_empty: bool = False
    doubt: str | None = None
    """What a query that uses the column should be warned of. It quotes no cell."""
    is_ambiguous: bool = False
    convention: str = ""
    """The decimal mark or the date order with which it is read."""

    def sql(self, cell: str) -> str:
        """Return SQL that converts the tidy cells that were studied."""
        if not (cell_format := self.cell_format):
            value = CELL
        elif self.stays_text:
            value = (
                f"CASE WHEN {cell_format.fits} THEN ({cell_format.value})::VARCHAR ELSE {CELL} END"
            )
        elif cell_format.is_all_plain:
            value = f"{CELL}::{cell_format.type}"
        else:
            value = cell_format.value
        if self.missing:
            value = f"CASE WHEN {CELL} NOT IN {literals(self.missing)} THEN {value} END"
        return value.replace(CELL, cell)

    def checked_sql(self, cell: str) -> str:
        """Return SQL for cells that were not studied. One that does not fit is an error."""
        if not (cell_format := self.cell_format):
            return tidied(cell)
        quick = f"WHEN {cell_format.plain} THEN {CELL}::{cell_format.type}"
        slow = (
            f"WHEN coalesce({CELL}, '') IN {literals(['', *self.missing])} THEN NULL "
            f"WHEN {cell_format.fits} THEN {cell_format.value} ELSE {misfit_error(cell)}"
        )
        return f"CASE {quick.replace(CELL, cell)} {slow.replace(CELL, f'({tidied(cell)})')} END"


def misfit_error(cell: str) -> str:
    """Return SQL that fails, naming the column as DuckDB's reader does."""
    return f"""error('Error when converting column "{cell}"')"""


def plan_columns(
    columns: Sequence[TextColumn],
    file: DataFile,
    usual_mark: str | None,
    conventions: Collection[str],
) -> list[ColumnPlan]:
    """Decide how to convert each column. `conventions` are those of related columns."""
    # One that first turns up late in a file is more likely a fault than a convention.
    markers = frozenset().union(*(MISSING.intersection(column.early) for column in columns))
    studies = [_Study(column, markers, file) for column in columns]
    found = [study.candidates for study in studies if study.candidates]
    certain = {key for some in found if len(some.formats) == 1 for key in some.formats}
    likely = {some.hint for some in found if len(some.formats) > 1}
    told = {file.decimal, file.date_order}
    clues: list[Collection[str | None]] = [told, certain.union(conventions), likely]
    plans = [study.plan(clues, usual_mark) for study in studies]
    usual_markers = {marker for plan in plans for marker in plan.missing}
    return [
        _of_only_markers(plan, set(column.shapes(has_zeros=False)), usual_markers)
        if column.early and NO_VALUE.issuperset(column.early)
        else plan
        for plan, column in zip(plans, columns, strict=True)
    ]


def _of_only_markers(plan: ColumnPlan, cells: set[str], usual: set[str]) -> ColumnPlan:
    if not cells <= NO_VALUE:
        return plan
    # Namibia, North America and a plain "none" are values too.
    if words := sorted(cells & {"NA", "None"} - usual):
        doubt = (
            f"{plan.name} holds only {words[0]}, which is kept as text. If that means missing, "
            f"use nullif(…, '{words[0]}')."
        )
        return replace(plan, doubt=doubt)
    return replace(plan, missing=tuple(sorted(cells)))


class _Study:
    def __init__(self, column: TextColumn, markers: frozenset[str], file: DataFile) -> None:
        self._column, self._markers = column, markers
        self._plan = ColumnPlan(column.name, is_empty=not column.early)
        first = [cell for cell in column.early if cell not in markers] if markers else column.early
        self.candidates = self._examine(first, file) if first else None

    def plan(self, clues: Sequence[Collection[str | None]], usual_mark: str | None) -> ColumnPlan:
        plan, candidates = self._plan, self.candidates
        if candidates is None:
            return plan
        if (key := self._choose(candidates, clues, usual_mark)) is None:
            return replace(plan, doubt=_ambiguity(plan.name, candidates), is_ambiguous=True)
        found = candidates.formats[key]
        shapes = self._column.shapes(has_zeros=False) if self._markers or found.misfits else {}
        missing = tuple(sorted(self._markers.intersection(shapes)))
        if not found.misfits:
            found = self._as_dates(found) or found
            doubt = f"{plan.name} {found.doubt}" if found.doubt else None
            return replace(plan, cell_format=found, missing=missing, doubt=doubt, convention=key)
        cells = sum(count for shape, count in shapes.items() if shape not in missing)
        words = sum(n for shape, n in shapes.items() if "9" not in shape and shape not in missing)
        has_digits = found.misfits > words
        if found.misfits > cells / 2 and not (found.unit or has_digits):
            return plan
        kind = _KINDS.get(found.type.removesuffix("TZ"), "number")
        cause = "1 cell is" if found.misfits == 1 else f"{found.misfits:,} cells are"
        doubt = (
            f"{plan.name} is text, because {cause} not a {kind}"
            f"{found.unit and ' in '}{found.unit} (first in row {found.first_misfit:,}). "
            "Correct the file, or use TRY_CAST to pass over such cells."
        )
        # Beside other cells with digits, those that fit may be codes that only look like numbers.
        if not has_digits:
            plan = replace(plan, cell_format=found, missing=missing)
        return replace(plan, stays_text=True, doubt=doubt)

    def _as_dates(self, found: CellFormat) -> CellFormat | None:
        """Read numbers as a spreadsheet's days, or doubt them, if their name and size say so."""
        name = self._plan.name
        if found.type in _KINDS or "TZ" in found.type or found.unit:
            return None
        if not ((is_sure := bool(_A_DATE.search(name))) or _MAYBE_A_DATE.search(name)):
            return None
        days = f"({found.value})::DOUBLE"
        ((least, most, has_time),) = self._column.connection.execute(
            f"""SELECT min(days), max(days), bool_or(days % 1 <> 0)
                FROM (SELECT {days.replace(CELL, "x")} AS days
                      FROM ({without(self._column, self._markers)}))"""
        ).fetchall()
        # From 1927 to 2064 if the name is clear, and else from 1990 to 2039.
        low, high = (10_000, 60_000) if is_sure else (32_874, 51_136)
        if not low <= least <= most <= high:
            return None
        if not is_sure:
            as_date = f"{_DAY_ZERO} + {identifier(name)}::INT"
            doubt = f"may be a spreadsheet's count of days. If so, use {as_date}."
            return replace(found, doubt=doubt)
        kind = "TIMESTAMP" if has_time else "DATE"
        fits = f"{found.fits} AND {days} BETWEEN {low} AND {high}"
        return CellFormat(
            kind,
            fits if has_time else f"{fits} AND {days} % 1 = 0",
            f"({_DAY_ZERO} + to_seconds(round({days} * 86400)))::{kind}",
            note="read from a spreadsheet's count of days",
        )

    def _examine(self, first: Sequence[str], file: DataFile) -> FormatCandidates | None:
        column, markers = self._column, self._markers
        if all(cell.lower() in ("true", "false") for cell in first):
            shapes = column.shapes(has_zeros=True)
            odd = [s for s in shapes if s.lower() not in ("true", "false") and s not in markers]
            misfits, line = sum(shapes[s] for s in odd), column.first_line(odd) if odd else 0
            return FormatCandidates({"": replace(_BOOLEAN, misfits=misfits, first_misfit=line)})
        some = "\0".join(first[:: len(first) // 100 + 1]).translate(NINES).split("\0")
        kinds = Counter(map(kind_of, some))
        if 3 * kinds[DATE] >= len(some):
            return date_formats(column, markers, keeps_instants=file.keeps_instants)
        if 2 * kinds[DURATION] >= len(some):
            return duration_formats(column, markers)
        if 3 * kinds[NUMBER] >= len(some):
            is_label = names_identifiers(column.name) or _VERSION.search(column.name)
            return number_formats(column, markers, is_label=bool(is_label))
        return None

    def _choose(
        self,
        candidates: FormatCandidates,
        clues: Sequence[Collection[str | None]],
        usual_mark: str | None,
    ) -> str | None:
        told, certain, likely = clues
        formats = candidates.formats
        has_points = len(formats) > 1 and any(
            "." in shape for shape in self._column.shapes(has_zeros=True) if "9" in shape
        )
        usual = {usual_mark} if has_points else set()
        hint = set() if usual == {"."} else {candidates.hint}
        for keys in (formats, told, hint, certain, usual, likely):
            if len(chosen := [key for key in formats if key in keys]) == 1:
                return chosen[0]
        return None


def _ambiguity(name: str, candidates: FormatCandidates) -> str:
    if "." in candidates.formats:
        return (
            f"{name} is text, because its numbers fit both a decimal point and a decimal comma. "
            "Give --decimal point or --decimal comma."
        )
    options = " or ".join(f"--date-order {order}" for order in candidates.formats)
    return f"{name} is text, because its dates fit more than one order. Give {options}."
