"""JSON and JSON Lines. A document that wraps lists of records gives a table for each list."""

import json
import re
from decimal import Decimal
from pathlib import Path

from nlsql.core.results import cell_text
from nlsql.database.files.content import FileContent
from nlsql.database.files.layout import Line
from nlsql.database.files.sql_text import identifier, literal
from nlsql.database.files.staging import STAGED, stage
from nlsql.database.files.writer import TableWriter

_START = re.compile(r'\s*(?:\[\s*[{\[\]]|\{\s*["}])')
_GRID_START = re.compile(rb'\s*(?:\[\s*\[|\{\s*"columns"|\{\s*"[^"]*"\s*:\s*\{\s*"0")')
_NAME = re.compile(r"\.(?:json|jsonl|ndjson)(?:\.gz)?$", re.IGNORECASE)
_MAX_OBJECT_BYTES = 2**26
# Left to itself, DuckDB would guess the order of dates, and drop keys that first come late.
_OPTIONS = (
    "sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0, "
    "dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%dT%H:%M:%S', compression = 'uncompressed', "
    f"hive_partitioning = false, maximum_object_size = {_MAX_OBJECT_BYTES}"
)


def is_json(name: str, sample: str) -> bool:
    return bool(_NAME.search(name) or _START.match(sample))


def load_json(content: FileContent, writer: TableWriter, sample: str) -> None:
    path = content.as_utf8(may_have_mark=False)
    if path.stat().st_size <= _MAX_OBJECT_BYTES and (grid := _grid_in(path)):
        lines = (Line(number, list(map(_text, row))) for number, row in enumerate(grid, 1))
        writer.keep_staged(stage(writer.connection, lines, content.file, ".", content.folder))
        return
    records = f"read_json({literal(path)}, {_OPTIONS})"
    writer.connection.execute(f"CREATE OR REPLACE TABLE {STAGED} AS FROM {records}")
    types = writer.types(STAGED)
    lists = [name for name, kind in types.items() if re.fullmatch(r"STRUCT\(.*\)\[\]", kind, re.S)]
    if lists and sample.lstrip().startswith("{") and writer.count(STAGED) == 1:
        for name in lists:
            table = writer.keep(
                f"SELECT unnest({identifier(name)}, max_depth := 2) FROM {STAGED}", name
            )
            if others := [key for key in types if key not in lists]:
                table.notes.append(f"took the list under {name}, and skipped {', '.join(others)}")
    elif writer.count(STAGED):
        writer.keep(f"FROM {STAGED}")
    for table in writer.tables:
        kinds = writer.types(table.stored_as)
        writer.retype(table, [name for name in kinds if kinds[name] in ("VARCHAR", "JSON")], ".", 1)


def _grid_in(path: Path) -> list[list[object]] | None:
    """Return a header and rows if the file is a list of lists, or in one of pandas's two forms."""
    with path.open("rb") as file:
        if not _GRID_START.match(file.read(1000)):
            return None
    try:
        document = json.loads(path.read_bytes(), parse_float=Decimal)
    except (ValueError, RecursionError):
        return None
    if isinstance(document, list):
        return document if all(isinstance(row, list) for row in document) else None
    if isinstance(rows := document.get("data"), list) and all(
        isinstance(row, list) for row in rows
    ):
        return [document["columns"], *rows] if isinstance(document.get("columns"), list) else None
    if not all(isinstance(cells, dict) for cells in document.values()):
        return None
    keys = dict.fromkeys(key for cells in document.values() for key in cells)
    return [list(document), *([cells.get(key) for cells in document.values()] for key in keys)]


def _text(value: object) -> str:
    return "" if value is None else cell_text(value)
