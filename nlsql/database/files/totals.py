"""Finds the total rows of a table, which would otherwise be counted twice."""

import re
from collections.abc import Sequence
from math import sqrt

from duckdb import DuckDBPyConnection

from nlsql.database.files.columns import ColumnPlan
from nlsql.database.files.numbers import looks_like_number
from nlsql.database.files.sql_text import CELL

_WORDS = (
    r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt(?:summe)?|insgesamt|totaal|totale|totalt|suma|"
    r"somme|razem|итого|всего|[合总總小共]\s?[计計]|合計|합계"
)
_ALONE = re.compile(rf"\W*(?:{_WORDS})\W*", re.IGNORECASE)
_LABEL = re.compile(rf"\W*(?:{_WORDS})\b.{{0,30}}|.{{1,40}}(?:\b(?:{_WORDS})|[合总小]计)\W*", re.I)
_MAX_SHARE_OF_ROUNDING = 0.05
_Sums = list[float]


def total_label(cells: Sequence[str]) -> str:
    """Return "sure" for a row labelled Total, "maybe" for the likes of Total East, or ""."""
    for cell in cells[:3]:
        if _LABEL.fullmatch(text := cell.strip()):
            if _ALONE.fullmatch(text):
                return "sure"
            # A payment to Total Energies has a date of its own.
            others = (other.strip() for other in cells if other is not cell and other.strip())
            return "maybe" if all(map(looks_like_number, others)) else ""
    return ""


def true_totals(
    connection: DuckDBPyConnection, table: str, plans: Sequence[ColumnPlan]
) -> list[int]:
    """Return the line numbers of labelled rows that sum the rows above, or all the others."""
    numeric = [
        (plan.source, plan.cell_format)
        for plan in plans
        if plan.cell_format and plan.cell_format.loose
    ]
    if not numeric:
        return []
    # A total may have more decimals than its rows, so it is only held to their notation.
    values = [
        f"TRY(({cell_format.loose})::DOUBLE)".replace(CELL, source)
        for source, cell_format in numeric
    ]
    parts = connection.execute(
        f"""SELECT max(label), min(line), count(*), {", ".join(f"sum({value})" for value in values)}
            FROM (SELECT *, count(nullif(label, '')) OVER (ORDER BY line) AS part FROM {table})
            GROUP BY part, label <> '' ORDER BY 2"""
    ).fetchall()
    steps = [_step(cell_format.type) for _, cell_format in numeric]
    nothing = [0.0] * (len(values) + 1)
    everything = nothing
    for label, _, *sums in parts:
        if not label:
            everything = _plus(everything, sums)
    found, above, section = [], nothing, nothing
    for label, line, *sums in parts:
        # One row before Colgate Total may well have the same price.
        candidates = [
            addends for addends in (section, above, everything) if addends[0] > 1 or label == "sure"
        ]
        if label and any(_equal(sums[1:], addends, steps) for addends in candidates):
            found.append(line)
            section = nothing
        else:
            above, section = _plus(above, sums), _plus(section, sums)
    return found


def _plus(sums: _Sums, more: Sequence[float | None]) -> _Sums:
    return [one + (other or 0) for one, other in zip(sums, more, strict=True)]


def _equal(total: Sequence[float | None], count_and_sums: _Sums, steps: Sequence[float]) -> bool:
    """Whether the total matches in at least half its columns. Others may be averages or shares."""
    count, *sums = count_and_sums
    verdicts = [
        abs(own - added)
        <= min(step * sqrt(count), _MAX_SHARE_OF_ROUNDING * abs(added)) + 1e-9 * abs(added)
        for own, added, step in zip(total, sums, steps, strict=True)
        if own is not None and (own or added)
    ]
    return bool(count and verdicts) and 2 * sum(verdicts) >= len(verdicts)


def _step(kind: str) -> float:
    decimals = re.search(r", (\d)\)", kind)
    if decimals:
        return 10.0 ** -int(decimals[1])
    return 1 if kind == "BIGINT" else 0.01
