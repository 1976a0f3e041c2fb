"""Loading a large text file at DuckDB's own speed, for as long as it is like its first part."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import duckdb

from nlsql.database.files.columns import MISFIT, Plan
from nlsql.database.files.content import Content
from nlsql.database.files.delimited import read_lines, usual_mark
from nlsql.database.files.layout import Layout, Line
from nlsql.database.files.sql_text import cleaned, identifier
from nlsql.database.files.store import Store
from nlsql.database.files.tables import STAGED, Draft, read_csv, stage
from nlsql.database.files.totals import total_label
from nlsql.errors import UsageError

_TAIL_BYTES = 2**16
_MISFIT = f"error('{MISFIT}')"
_DAY = r"\d{4}-\d\d-\d\d"
_MOMENT = r"\d\d\d\d-\d\d-\d\d{}\d\d:\d\d:\d\d"


def load_if_regular(content: Content, store: Store, top: list[str], separator: str) -> bool:
    """Whether it was. If not, nothing is kept."""
    sample: list[Line] = []
    # The sample may end inside a quote.
    with suppress(UsageError):
        sample += read_lines(top, separator, "")
    mark = usual_mark(separator)
    draft = stage(store.connection, iter(sample[:-1]), content.file, mark, content.folder)
    if draft is None or draft.has_totals or not _is_plain(draft.layout):
        return False
    path = content.as_utf8(may_have_mark=True)
    if not _ends_plainly(path, separator, draft.layout):
        return False
    # What the sample leaves open is decided on the whole column.
    undecided = [each.name for each in draft.plans if each.is_empty or each.doubt]
    draft.plans = [
        Plan(each.name, each.source) if each.name in undecided else each for each in draft.plans
    ]
    try:
        table = store.keep(_query(path, separator, draft, sample[:-1]), draft=draft)
    except (duckdb.InvalidInputException, duckdb.ConversionException):
        return False
    # DuckDB must have parted the first rows as the thorough way does.
    first = f"FROM {table.stored_as} LIMIT {store.count(STAGED)}"
    if store.count(f"(SELECT {draft.select(is_clean=True)} FROM {STAGED} EXCEPT ALL ({first}))"):
        store.tables.clear()
        return False
    store.retype(table, undecided, mark, draft.layout.first_row)
    return True


def _query(path: Path, separator: str, draft: Draft, sample: Sequence[Line]) -> str:
    layout = draft.layout
    body = [line.cells for line in sample if line.number >= layout.first_row and line.filled]
    types = {f"c{at}": "VARCHAR" for at in range(layout.width)}
    seen = {name: {row[at] for row in body if row[at:]} - {""} for at, name in enumerate(types)}
    parting = (
        "T" if any(re.fullmatch(_MOMENT.format("T"), x) for x in chain(*seen.values())) else " "
    )
    values = []
    for plan in draft.plans:
        types[plan.source], value = _quickest(plan, seen[plan.source], parting)
        values.append(f"{value} AS {identifier(plan.name)}")
    options = (
        f"skip = {layout.first_row - 1}, dateformat = '%Y-%m-%d', "
        f"timestampformat = '%Y-%m-%d{parting}%H:%M:%S'"
    )
    dropped = set(types) - {plan.source for plan in draft.plans}
    tests = [f"WHEN {cleaned(each)} IS NOT NULL THEN {_MISFIT}" for each in dropped]
    for name, kind in types.items():
        is_filled = f"{cleaned(name) if kind == 'VARCHAR' else name} IS NOT NULL"
        tests += [f"WHEN {name} BETWEEN '!' AND '~' THEN true"] * (kind == "VARCHAR")
        tests.append(f"WHEN {is_filled} THEN true")
    rows = read_csv(path, types, separator, options)
    return f"SELECT {', '.join(values)} FROM {rows} WHERE CASE {' '.join(tests)} END"


def _quickest(plan: Plan, seen: set[str], parting: str) -> tuple[str, str]:
    """The type for DuckDB's reader to give a column, and the SQL that checks what it gave.

    The reader is twice as fast as a cast from text, but would round a late 1.5 in a column of
    whole numbers, and drop the zeros of 007. So those are still read as text.
    """
    cell, kind = plan.source, plan.reading.type if plan.reading else "VARCHAR"

    def all_like(pattern: str) -> bool:
        return all(map(re.compile(pattern).fullmatch, seen))

    def checked(value: str, is_wrong: str) -> str:
        return f"CASE WHEN {is_wrong} THEN {_MISFIT} ELSE {value} END"

    is_decimal = plan.reading and plan.reading.plain != "false" and all_like(r"-?\d+(?:\.\d+)?")
    if kind == "VARCHAR" and all_like(r"\S(?:.*\S)?"):
        is_padded = " OR ".join(f"suffix({cell}, '{each}')" for each in " \t\u00a0")
        trimmed = f"CASE WHEN {cell} < '!' OR {is_padded} THEN {cleaned(cell)} ELSE {cell} END"
        return kind, f"nfc_normalize({trimmed})"
    if kind.startswith("DECIMAL") and is_decimal:
        is_inexact = f"{cell}::{kind}::DOUBLE <> {cell} OR abs({cell}) >= 1e11"
        return "DOUBLE", checked(f"{cell}::{kind}", is_inexact)
    if kind == "DOUBLE" and is_decimal:
        return kind, checked(cell, f"NOT isfinite({cell})")
    patterns = {"DATE": _DAY, "TIMESTAMP": _MOMENT.format(parting)}
    if kind in patterns and all_like(patterns[kind]):
        return kind, checked(cell, f"{cell} NOT BETWEEN '1000-01-01' AND '9999-12-31 23:59:59'")
    return "VARCHAR", plan.sql(is_clean=False)


def _is_plain(layout: Layout) -> bool:
    return not (
        layout.short_rows or any(line.number >= layout.first_row for line in layout.skipped)
    )


def _ends_plainly(path: Path, separator: str, layout: Layout) -> bool:
    """With neither a total nor a footnote, which only the thorough way tells from data."""
    tail = list(_tail(path, separator))
    labels = [total_label(line.cells) for line in tail]
    return (
        bool(tail) and "sure" not in labels and not (labels[-1] or layout.may_be_a_note(tail[-1]))
    )


def _tail(path: Path, separator: str) -> Iterator[Line]:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        texts = file.read().decode(errors="replace").rstrip(f" \r\n{separator}").splitlines()[1:]
    return (Line(0, text.replace('"', "").split(separator)) for text in texts)
