"""Reads a few rows of a table, to find values that help to write filters and values to mask."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlglot import exp

from nlsql.core.schema import Column, Table
from nlsql.database.secrets.profile import Profile, Values, profile
from nlsql.database.worker.messages import Sample
from nlsql.errors import ActionError
from nlsql.privacy.gate import MAX_CELL_CHARACTERS, kind_in
from nlsql.privacy.kinds import Kind
from nlsql.privacy.names import kind_of_name, names_free_text
from nlsql.sql.dialects import facts_of

if TYPE_CHECKING:
    from nlsql.database.engines.engine import Engine

MAX_VALUE_CHARACTERS = 80
_CELLS_PER_END = 50_000
_MAX_ROWS_PER_END = 5000
_MAX_COLUMNS = 100
_LOOK_ROWS, _LOOK_CELLS = 500, 3000
_MAX_NAME_WORDS = 6
_NEITHER_TEXT_NOR_DATE = re.compile(
    r"(?:u?(?:tiny|small|medium|big|huge)?int(?:eger|erval|\d+)?|unsigned|real|float\d*|double|"
    r"numeric|number|decimal|money|bool(?:ean)?|bit|\w*blob|bytea|(?:var)?binary|jsonb?|xml|uuid|"
    r"array|struct|map|row|geo\w+|point|\w*vector)\b|.*\[\d*\]$",
    re.IGNORECASE,
)


def sampled_columns(table: Table) -> list[Column]:
    """Choose the columns to sample. A view has none: one row may cost a scan of its tables."""
    if table.kind == "view":
        return []
    columns = (column for column in table.columns if not _NEITHER_TEXT_NOR_DATE.match(column.type))
    return [column for column in columns if not column.is_secret][:_MAX_COLUMNS]


def sample(table: Table, engine: "Engine", exempt: Collection[str], backstop: float) -> Sample:
    """Read a table's size, and its values if it has columns to sample."""
    found = Sample(table.sql_name)
    try:
        if sampled_columns(table):
            found = _values(table, engine, exempt, backstop)
    except ActionError:
        return replace(found, has_failed=True)
    with suppress(ActionError):
        found = _with_total(found, table, engine, backstop)
    return found


def _with_total(found: Sample, table: Table, engine: "Engine", backstop: float) -> Sample:
    """Count the rows of a small table, and take the engine's word for a large one."""
    facts, total = facts_of(engine.rules.dialect), found.rows
    # The two ends of a sample may overlap, so only half of its rows are sure to differ.
    if not found.is_whole and total // 2 < facts.counted_rows:
        first = f"SELECT 1 AS one FROM {table.sql_name} LIMIT {facts.counted_rows}"
        total = int(str(engine.fetch(f"SELECT count(*) FROM ({first}) t", backstop)[0][0]))
    if found.is_whole or total < facts.counted_rows:
        return replace(found, total=total)
    estimate = engine.statistics(table).rows
    if estimate is None or estimate < facts.counted_rows:
        return found
    return replace(found, total=estimate, is_estimate=not facts.keeps_row_count)


def _values(table: Table, engine: "Engine", exempt: Collection[str], backstop: float) -> Sample:
    """Count the values in a table's first rows, and its last by key, leaving out masked ones."""
    columns = sampled_columns(table)
    limit = min(_MAX_ROWS_PER_END, _CELLS_PER_END // len(columns))
    select = _select(table, columns, engine, MAX_VALUE_CHARACTERS + 1)
    rows = engine.fetch(f"{select} LIMIT {limit}", backstop)
    is_whole = len(rows) < limit
    if not is_whole and (key := engine.indexed_key(table)):
        rows += engine.fetch(f"{select} ORDER BY {key} DESC LIMIT {limit}", backstop)
    seen = _by_column(columns, rows)
    values: dict[str, dict[str, int]] = {}
    masked: dict[str, Kind] = {}
    for column in seen:
        found = profile(table, column, seen, exempt, is_whole=is_whole)
        if found.contains:
            masked[column.sql_name] = found.contains
        counts = dict(Counter(_unmasked_values(column, found, seen)).most_common())
        if counts and not is_free_text(column, counts):
            values[column.sql_name] = counts
    return Sample(table.sql_name, len(rows), is_whole, values, masked)


def _unmasked_values(column: Column, found: Profile, seen: Values) -> Iterable[str]:
    """Return the column's values that are safe to show.

    A column that holds a secret, or whose name suggests what was found in it, gives none: its other
    values may be more of the same.
    """
    is_suspect = found.contains and (kind_of_name(column.name) or found.contains.is_secret)
    if (is_suspect and not found.key) or (found.keyed and not found.key):
        return ()
    if not (found.contains or found.keyed):
        return (cell for cell in seen[column] if isinstance(cell, str))
    policy = replace(found.policy, key=0 if found.key else None)
    pairs = zip(seen[found.key or column], seen[column], strict=True)
    return (
        cell for key, cell in pairs if isinstance(cell, str) and not kind_in(cell, policy, [key])
    )


def first_rows(
    table: Table, columns: Sequence[Column], engine: "Engine", backstop: float
) -> tuple[Values, bool] | None:
    """Return a table's first rows by column, and whether they are all. None if that fails."""
    limit = max(20, min(_LOOK_ROWS, _LOOK_CELLS // len(columns)))
    select = _select(table, columns, engine, MAX_CELL_CHARACTERS)
    try:
        rows = engine.fetch(f"{select} LIMIT {limit}", backstop)
    except ActionError:
        return None
    return _by_column(columns, rows), len(rows) < limit


def is_free_text(column: Column, values: Collection[str]) -> bool:
    """Whether the column is free text, which nobody filters by whole and may hold anything."""
    return names_free_text(column.name) or 3 * sum(map(is_prose, values)) > len(values)


def is_prose(text: str) -> bool:
    """Whether the text is prose. A title can be as long, but has more capitals and no full stop."""
    words = text.split()
    if len(text) > MAX_VALUE_CHARACTERS or re.search(r"[。，！？]|^\s*[{\[]\W*\"", text):
        return True
    is_sentence = len(words) > 3 and text.endswith((".", "!", "?")) and words[-1][0].islower()
    is_long = len(words) > _MAX_NAME_WORDS and 4 * sum(map(str.islower, words)) >= 3 * len(words)
    return is_sentence or is_long


def _select(table: Table, columns: Sequence[Column], engine: "Engine", width: int) -> str:
    text = exp.DataType.build("text")
    as_text = exp.Cast(this=exp.var("NAME"), to=text).sql(engine.rules.dialect)
    cells = (
        f"substr({as_text.replace('NAME', column.sql_name)}, 1, {width})" for column in columns
    )
    return f"SELECT {', '.join(cells)} FROM {table.sql_name}"


def _by_column(columns: Sequence[Column], rows: Sequence[Sequence[object]]) -> Values:
    return dict(zip(columns, zip(*rows, strict=True), strict=False))
