"""JSON and JSON Lines. A document that wraps lists of records gives a table for each list."""

import json
import re
from decimal import Decimal
from pathlib import Path

import duckdb

from nlsql.core.results import cell_text
from nlsql.database.files.formats.content import FileContent
from nlsql.database.files.rows.layout import Sheet
from nlsql.database.files.tables.grids import load_grid
from nlsql.database.files.tables.loaded import LoadedTable
from nlsql.database.files.tables.reports import report_columns
from nlsql.database.files.tables.writer import TableWriter
from nlsql.database.files.values.sql_text import identifier, literal
from nlsql.database.sources.locations import PACKED_SUFFIXES

_START = re.compile(r'\s*(?:(?:```json|//.*)\s+)?(?:\[\s*[{\[\]]|\{\s*["}])')
_GRID_START = re.compile(rb'\s*(?:\[\s*\[|\{\s*"columns"|\{\s*"[^"]*"\s*:\s*\{\s*"0")')
_NAME = re.compile(rf"\.(?:json|jsonl|ndjson)(?:\.(?:{PACKED_SUFFIXES}))?$", re.IGNORECASE)
_MAX_OBJECT_BYTES = 2**26
# Left to itself, DuckDB would guess the order of dates, and drop keys that first come late.
_OPTIONS = (
    "sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0, "
    "dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%dT%H:%M:%S', compression = 'uncompressed', "
    "hive_partitioning = false"
)
_RECORDS_START = re.compile(r"\s*\[\s*\{")
_LIST = f"format = 'array', records = true, maximum_object_size = {_MAX_OBJECT_BYTES}"


def is_json(name: str, sample: str) -> bool:
    return bool(_NAME.search(name) or _START.match(sample))


def load_json(content: FileContent, sheet: Sheet, writer: TableWriter, sample: str) -> None:
    path = content.as_utf8(may_have_mark=False)
    if path.stat().st_size <= _MAX_OBJECT_BYTES and (grid := _grid_in(path)):
        load_grid((list(map(_text, row)) for row in grid), sheet, writer)
        return
    whole = _read(path, sheet, writer, is_list=bool(_RECORDS_START.match(sample)))
    types = writer.types(whole)
    lists = [name for name, kind in types.items() if re.fullmatch(r"STRUCT\(.*\)\[\]", kind, re.S)]
    if lists and sample.lstrip().startswith("{") and whole.rows == 1:
        writer.connection.execute(
            f"CREATE OR REPLACE TEMP TABLE document AS FROM {whole.stored_as}"
        )
        tables = []
        for name in lists:
            records = f"SELECT unnest({identifier(name)}, max_depth := 2) FROM document"
            tables.append(table := writer.keep(records, sheet.part_named(name)))
            if others := [key for key in types if key not in lists]:
                table.notes.append(f"took the list under {name}, and skipped {', '.join(others)}")
            table.notes += whole.notes
        writer.connection.execute("DROP TABLE document")
    else:
        tables = [whole] if whole.rows else []
        writer.tables += tables
    for table in tables:
        texts = [name for name, kind in writer.types(table).items() if kind in ("VARCHAR", "JSON")]
        report_columns(table, writer.retype(table, texts, sheet))


def _read(path: Path, sheet: Sheet, writer: TableWriter, *, is_list: bool) -> LoadedTable:
    # To detect the form, DuckDB would parse a whole buffer at once, in many times its size.
    form = _LIST if is_list else f"maximum_object_size = {_MAX_OBJECT_BYTES}"

    def records(option: str) -> str:
        return f"FROM read_json({literal(path)}, {_OPTIONS}, {form}, {option})"

    # Keys that differ only in case are one, unless an object has both.
    for option in ("case_insensitive_keys = true", "case_insensitive_keys = false"):
        try:
            return writer.create(records(option), sheet.part)
        except (duckdb.InvalidInputException, duckdb.NotImplementedException) as error:
            if "duplicate" not in str(error).lower():
                raise
    table = writer.create(records("maximum_depth = 1"), sheet.part)
    table.notes.append("an object has keys that differ only in case, so nested values are JSON")
    return table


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
