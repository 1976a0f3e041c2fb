"""The fast path for a large text file whose rest is like its start: DuckDB reads it directly."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import duckdb

from nlsql.database.files.columns import MISFIT_ERROR, ColumnPlan
from nlsql.database.files.content import FileContent
from nlsql.database.files.delimited import read_lines, usual_mark
from nlsql.database.files.layout import Layout, Line
from nlsql.database.files.sql_text import cleaned, identifier
from nlsql.database.files.staging import STAGED, StagedTable, read_csv, stage
from nlsql.database.files.totals import total_label
from nlsql.database.files.writer import TableWriter
from nlsql.errors import UsageError

_TAIL_BYTES = 2**16
_DAY = r"\d{4}-\d\d-\d\d"
_MOMENT = r"\d\d\d\d-\d\d-\d\d{}\d\d:\d\d:\d\d"


def load_if_uniform(
    content: FileContent, writer: TableWriter, top: list[str], separator: str
) -> bool:
    """Try the fast path, and return whether it worked. If it did not, nothing is kept."""
    sample: list[Line] = []
    # The sample may end inside a quote.
    with suppress(UsageError):
        sample += read_lines(top, separator, "")
    mark = usual_mark(separator)
    staged = stage(writer.connection, iter(sample[:-1]), content.file, mark, content.folder)
    if staged is None or staged.has_totals or not _is_plain(staged.layout):
        return False
    path = content.as_utf8(may_have_mark=True)
    if not _ends_plainly(path, separator, staged.layout):
        return False
    # What the sample leaves open is decided on the whole column.
    undecided = [plan.name for plan in staged.plans if plan.is_empty or plan.doubt]
    staged.plans = [
        ColumnPlan(plan.name, plan.source) if plan.name in undecided else plan
        for plan in staged.plans
    ]
    try:
        table = writer.keep(_query(path, separator, staged, sample[:-1]), staged=staged)
    except (duckdb.InvalidInputException, duckdb.ConversionException):
        return False
    # DuckDB must have split the first rows as staging did.
    first = f"FROM {table.stored_as} LIMIT {writer.count(STAGED)}"
    if writer.count(f"(SELECT {staged.select(is_clean=True)} FROM {STAGED} EXCEPT ALL ({first}))"):
        writer.tables.clear()
        return False
    writer.retype(table, undecided, mark, staged.layout.first_row)
    return True


def _query(path: Path, separator: str, staged: StagedTable, sample: Sequence[Line]) -> str:
    layout = staged.layout
    body = [line.cells for line in sample if line.number >= layout.first_row and line.filled]
    types = {f"c{index}": "VARCHAR" for index in range(layout.width)}
    seen = {
        name: {row[index] for row in body if index < len(row)} - {""}
        for index, name in enumerate(types)
    }
    iso_moment = re.compile(_MOMENT.format("T"))
    time_separator = "T" if any(map(iso_moment.fullmatch, chain(*seen.values()))) else " "
    values = []
    for plan in staged.plans:
        types[plan.source], value = _quickest(plan, seen[plan.source], time_separator)
        values.append(f"{value} AS {identifier(plan.name)}")
    options = (
        f"skip = {layout.first_row - 1}, dateformat = '%Y-%m-%d', "
        f"timestampformat = '%Y-%m-%d{time_separator}%H:%M:%S'"
    )
    dropped = set(types) - {plan.source for plan in staged.plans}
    tests = [f"WHEN {cleaned(name)} IS NOT NULL THEN {MISFIT_ERROR}" for name in dropped]
    for name, kind in types.items():
        is_filled = f"{cleaned(name) if kind == 'VARCHAR' else name} IS NOT NULL"
        if kind == "VARCHAR":
            tests.append(f"WHEN {name} BETWEEN '!' AND '~' THEN true")
        tests.append(f"WHEN {is_filled} THEN true")
    rows = read_csv(path, types, separator, options)
    return f"SELECT {', '.join(values)} FROM {rows} WHERE CASE {' '.join(tests)} END"


def _quickest(plan: ColumnPlan, seen: set[str], time_separator: str) -> tuple[str, str]:
    """Return the type for DuckDB's reader to give a column, and SQL that checks the result.

    The reader is twice as fast as a cast from text, but would round a late 1.5 in a column of whole
    numbers, and drop the zeros of 007. So those are still read as text.
    """
    cell, kind = plan.source, plan.cell_format.type if plan.cell_format else "VARCHAR"

    def all_like(pattern: str) -> bool:
        return all(map(re.compile(pattern).fullmatch, seen))

    def checked(value: str, is_wrong: str) -> str:
        return f"CASE WHEN {is_wrong} THEN {MISFIT_ERROR} ELSE {value} END"

    is_decimal = (
        plan.cell_format and plan.cell_format.plain != "false" and all_like(r"-?\d+(?:\.\d+)?")
    )
    if kind == "VARCHAR" and all_like(r"\S(?:.*\S)?"):
        is_padded = " OR ".join(f"suffix({cell}, '{blank}')" for blank in " \t\u00a0")
        trimmed = f"CASE WHEN {cell} < '!' OR {is_padded} THEN {cleaned(cell)} ELSE {cell} END"
        return kind, f"nfc_normalize({trimmed})"
    if kind.startswith("DECIMAL") and is_decimal:
        is_inexact = f"{cell}::{kind}::DOUBLE <> {cell} OR abs({cell}) >= 1e11"
        return "DOUBLE", checked(f"{cell}::{kind}", is_inexact)
    if kind == "DOUBLE" and is_decimal:
        return kind, checked(cell, f"NOT isfinite({cell})")
    patterns = {"DATE": _DAY, "TIMESTAMP": _MOMENT.format(time_separator)}
    if kind in patterns and all_like(patterns[kind]):
        return kind, checked(cell, f"{cell} NOT BETWEEN '1000-01-01' AND '9999-12-31 23:59:59'")
    return "VARCHAR", plan.sql(is_clean=False)


def _is_plain(layout: Layout) -> bool:
    return not (
        layout.short_rows or any(line.number >= layout.first_row for line in layout.skipped)
    )


def _ends_plainly(path: Path, separator: str, layout: Layout) -> bool:
    """Whether the file ends with no total or footnote, which only staging can tell from data."""
    tail = list(_tail(path, separator))
    labels = [total_label(line.cells) for line in tail]
    return bool(tail) and "sure" not in labels and not (labels[-1] or layout.may_be_note(tail[-1]))


def _tail(path: Path, separator: str) -> Iterator[Line]:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        texts = file.read().decode(errors="replace").rstrip(f" \r\n{separator}").splitlines()[1:]
    return (Line(0, text.replace('"', "").split(separator)) for text in texts)
