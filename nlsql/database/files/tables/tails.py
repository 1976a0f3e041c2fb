"""Takes a long text file's last rows off it, if they would not fit its columns' types."""

import io
import shutil
from pathlib import Path

from nlsql.database.files.rows.kinds import ColumnKinds
from nlsql.database.files.tables.delimited import read_rows
from nlsql.database.files.values.cells import Row, lines_of
from nlsql.database.files.values.labels import is_note, is_statistic, mentions_total
from nlsql.errors import UsageError

_TAIL_BYTES = 2**16
_TAIL_LINES = 60


def split_tail(
    path: Path, separator: str, kinds: ColumnKinds, width: int, copy: Path
) -> tuple[Path, list[Row]]:
    """Return a file with the rest, which is `copy` if need be, and the rows that were taken off."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(0, size - _TAIL_BYTES))
        texts = file.read().splitlines(keepends=True)[1:][-_TAIL_LINES:]
    for at in range(len(texts)):
        tail = b"".join(texts[at:])
        # With an odd number of quotes, it starts inside a cell.
        rows = [] if tail.count(b'"') % 2 else _rows_in(tail, separator)
        if rows and _may_be_no_data(rows[0], kinds, width) and any(lines_of(rows)):
            # DuckDB cannot be told to stop early, and a copy takes a twentieth of its reading.
            with Path(shutil.copyfile(path, copy)).open("r+b") as file:
                file.truncate(size - len(tail))
            return copy, rows
    return path, []


def _rows_in(tail: bytes, separator: str) -> list[Row]:
    try:
        return list(read_rows(io.StringIO(tail.decode(), newline=None), separator, ""))
    except UsageError:
        return []


def _may_be_no_data(row: Row, kinds: ColumnKinds, width: int) -> bool:
    if len(row) != width or not (line := next(lines_of([row]), None)):
        return True
    label = line.cells[line.first]
    is_worded = is_note(label) or is_statistic(label) or any(map(mentions_total, row[:3]))
    return is_worded or bool(kinds.agreement(line)[1])
