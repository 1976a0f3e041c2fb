"""Deciding what each column of text holds. What is not certain stays text, and says why."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from duckdb import DuckDBPyConnection

from nlsql.core.results import is_label_name
from nlsql.database.files.dates import date_evidence, looks_like_date
from nlsql.database.files.formats import Evidence, Reading
from nlsql.database.files.numbers import looks_like_number, number_evidence
from nlsql.database.files.sql_text import CELL, cleaned, literal
from nlsql.database.sources.source import DataFile

MISSING = frozenset({*"NA N/A n/a #N/A NULL null NaN nan None \\N - – — --".split()})
MISFIT = "a cell does not fit its column"
_EARLY_ROWS = 1000
_VERSION = re.compile(r"(?i)(?:^|[\W_])(?:version|ip|tel|mobile|postcode|sku)$")
_ABOUT_A_DATE = re.compile(r"(?i)(?:^|[\W_])(?:date|day|datum)(?:$|[\W_])|_(?:on|at)$|日期")
_BOOLEAN = Reading("BOOLEAN", f"lower({CELL}) IN ('true', 'false')", f"lower({CELL}) = 'true'")


@dataclass(frozen=True)
class Plan:
    name: str
    source: str
    """The column of text, in SQL."""
    reading: Reading | None = None
    missing: tuple[str, ...] = ()
    """The words with which it marks a missing value."""
    stays_text: bool = False
    """Then `reading` only tidies the cells that it fits."""
    is_empty: bool = False
    doubt: str | None = None
    """What a query that uses the column should be warned of. It quotes no cell."""
    is_ambiguous: bool = False

    def sql(self, *, is_clean: bool) -> str:
        """A cell that does not fit is an error, and never NULL."""
        cell = self.source if is_clean else f"({cleaned(self.source)})"
        if not (reading := self.reading):
            return cell
        markers = ", ".join(map(literal, ["", *self.missing]))
        value, other = (reading.value, f"error('{MISFIT}')")
        if self.stays_text:
            value, other = f"({value})::VARCHAR", CELL
        is_missing = f"coalesce({CELL}, '') IN ({markers})"
        slow = f"WHEN {is_missing} THEN NULL WHEN {reading.fits} THEN {value} ELSE {other}"
        quick = "" if self.stays_text else f"WHEN {reading.plain} THEN {CELL}::{reading.type}"
        return f"CASE {quick.replace(CELL, self.source)} {slow.replace(CELL, cell)} END"


def plan_columns(
    connection: DuckDBPyConnection,
    rows: str,
    columns: Sequence[tuple[str, str]],
    file: DataFile,
    usual_mark: str | None,
) -> list[Plan]:
    """`rows` is a query of clean text with a column `line`. `columns` has each name and source."""
    early = connection.execute(
        f"SELECT {', '.join(source for _, source in columns)} FROM ({rows}) LIMIT {_EARLY_ROWS}"
    ).fetchall()
    # One that first turns up late in a file is more likely a fault than a convention.
    missing = sorted(MISSING.intersection(cell for row in early for cell in row))
    studies = [_Study(connection, rows, name, source, missing) for name, source in columns]
    found = [study.evidence for study in studies if study.evidence]
    certain = {key for each in found if len(each.readings) == 1 for key in each.readings}
    likely = {each.hint for each in found if len(each.readings) > 1}
    clues: list[set[str | None]] = [{file.decimal, file.date_order}, {*certain}, likely]
    return [study.plan(clues, usual_mark) for study in studies]


class _Study:
    def __init__(
        self, connection: DuckDBPyConnection, rows: str, name: str, source: str, missing: list[str]
    ) -> None:
        self._connection, self._plan = connection, Plan(name, source)
        self._all = f"SELECT line, {source} AS x FROM ({rows})"
        self._markers = ", ".join(map(literal, ["", *missing]))
        self._cells = f"SELECT * FROM ({self._all}) WHERE x NOT IN ({self._markers})"
        first = [x for _, x in self._fetch(f"{self._cells} LIMIT {_EARLY_ROWS}")]
        self._plan = replace(self._plan, is_empty=not first)
        self.evidence = self._examine(first) if first else None

    def plan(self, clues: Sequence[set[str | None]], usual_mark: str | None) -> Plan:
        plan, evidence = self._plan, self.evidence
        if evidence is None:
            return plan
        if (reading := self._choose(evidence, clues, usual_mark)) is None:
            return replace(plan, doubt=_ambiguity(plan.name, evidence), is_ambiguous=True)
        used = self._fetch(f"SELECT DISTINCT x FROM ({self._all}) WHERE x IN ({self._markers})")
        plan = replace(plan, reading=reading, missing=tuple(sorted(x for (x,) in used if x)))
        quick, fits = (each.replace(CELL, "x") for each in (reading.plain, reading.fits))
        ((cells, odd, line, has_digits),) = self._fetch(
            f"""SELECT count(*), count(*) FILTER (odd), min(line) FILTER (odd),
                       bool_or(regexp_matches(x, '[0-9]')) FILTER (odd)
                FROM (SELECT *, CASE WHEN {quick} THEN false WHEN {fits} THEN false ELSE true END
                      AS odd FROM ({self._cells}))"""
        )
        if not odd:
            return replace(plan, doubt=self._day_numbers(reading))
        if odd > cells / 2 and not (reading.unit or has_digits):
            return self._plan
        kind = "date" if reading.type.startswith(("DATE", "TIME")) else "number"
        kind = (
            "truth value"
            if reading is _BOOLEAN
            else kind + f" in {reading.unit}" * bool(reading.unit)
        )
        cause = "1 cell is" if odd == 1 else f"{odd:,} cells are"
        doubt = f"{plan.name} is text, because {cause} not a {kind} (first in row {line:,})."
        # Beside other cells with digits, those that fit may be codes that only look like numbers.
        return replace(self._plan if has_digits else plan, stays_text=True, doubt=doubt)

    def _day_numbers(self, reading: Reading) -> str | None:
        if not (reading.loose and _ABOUT_A_DATE.search(self._plan.name)):
            return None
        # From 1954 to 2064.
        if self._fetch(
            f"{self._cells} AND TRY_CAST(x AS DOUBLE) NOT BETWEEN 20000 AND 60000 LIMIT 1"
        ):
            return None
        return f"{self._plan.name} may be a spreadsheet's count of days since 1899-12-30."

    def _examine(self, first: Sequence[str]) -> Evidence | None:
        if all(cell.lower() in ("true", "false") for cell in first):
            return Evidence({"": _BOOLEAN})
        some = first[:: len(first) // 100 + 1]
        if 3 * sum(map(looks_like_date, some)) >= len(some):
            return date_evidence(self._connection, self._cells)
        if 3 * sum(map(looks_like_number, some)) >= len(some):
            is_label = is_label_name(self._plan.name) or _VERSION.search(self._plan.name)
            return number_evidence(self._connection, self._cells, is_label=bool(is_label))
        return None

    def _choose(
        self, evidence: Evidence, clues: Sequence[set[str | None]], usual_mark: str | None
    ) -> Reading | None:
        told, certain, likely = clues
        readings = evidence.readings
        has_points = "." in readings and self._fetch(f"{self._cells} AND contains(x, '.') LIMIT 1")
        usual = {usual_mark} if has_points else set()
        for keys in (set(readings), told, {evidence.hint}, certain, usual, likely):
            if len(chosen := [readings[key] for key in readings if key in keys]) == 1:
                return chosen[0]
        return None

    def _fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(sql).fetchall()


def _ambiguity(name: str, evidence: Evidence) -> str:
    if "." in evidence.readings:
        return (
            f"{name} is text, because its numbers fit both a decimal point and a decimal comma. "
            "Give --decimal point or --decimal comma."
        )
    options = " or ".join(f"--date-order {order}" for order in evidence.readings)
    return f"{name} is text, because its dates fit more than one order. Give {options}."
