"""Detects a data file's format and loads it."""

import gzip
import io
import re
import zlib
from dataclasses import replace

import duckdb

from nlsql.database.files.content import FileContent
from nlsql.database.files.delimited import (
    MAX_LINE_CHARACTERS,
    find_separator,
    read_lines,
    usual_mark,
)
from nlsql.database.files.fast_csv import load_if_uniform
from nlsql.database.files.json_files import is_json, load_json
from nlsql.database.files.sheets import count_valueless_cells, read_sheets
from nlsql.database.files.sql_text import literal
from nlsql.database.files.staging import stage
from nlsql.database.files.writer import TableWriter
from nlsql.errors import UsageError

_SAMPLE_CHARACTERS = 2**18
_WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")


def load(content: FileContent, writer: TableWriter) -> None:
    label = content.file.label
    try:
        start = content.start()
        if start.startswith(b"PAR1"):
            writer.keep(f"FROM read_parquet({literal(content.link())}, hive_partitioning = false)")
        elif start.startswith(_WORKBOOKS):
            _load_workbook(content, writer)
        else:
            content.choose_encoding(start)
            _load_text(content, writer)
    except UnicodeError:
        raise UsageError(
            f"{label} is not all {content.encoding} text. Give its encoding with --encoding."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UsageError(f"{label} is a damaged gzip file.") from None
    except duckdb.OutOfMemoryException:
        raise UsageError(f"Loading {label} needs more memory (max_memory_mb).") from None
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0].partition("Error: ")[2].partition(" (try ignore")[0]
        cause = re.sub(rf"{re.escape(str(content.folder))}/[\w-]+", lambda _: label, cause)
        raise UsageError(f"Cannot read {label}: {cause}") from None
    if not writer.tables:
        raise UsageError(f"{label} is empty.")


def _load_workbook(content: FileContent, writer: TableWriter) -> None:
    empty, path = [], content.link()
    for name, lines in read_sheets(path, content.file.label):
        file = replace(content.file, label=f"{content.file.label}, sheet {name},")
        staged = stage(writer.connection, lines, file, ".", content.folder)
        writer.keep_staged(staged, name)
        if staged is None:
            empty.append(name)
    if valueless := count_valueless_cells(path):
        for table in writer.tables:
            table.doubts[""] = (
                f"{table.doubts.get('', '')} cells of the workbook that hold an error, or a "
                f"formula with no saved result, are read as NULL: {valueless:,}."
            ).strip()
    if empty and writer.tables:
        writer.tables[-1].notes.append(f"skipped empty sheets: {', '.join(empty)}")


def _load_text(content: FileContent, writer: TableWriter) -> None:
    file = content.file
    with content.text() as text:
        sample = text.read(_SAMPLE_CHARACTERS)
    if not sample.strip():
        return
    if is_json(file.path.name, sample):
        load_json(content, writer, sample)
    else:
        top = io.StringIO(sample).readlines()
        separator = find_separator(top)
        if len(sample) < _SAMPLE_CHARACTERS or not load_if_uniform(content, writer, top, separator):
            lines = read_lines(content.lines(2 * MAX_LINE_CHARACTERS), separator, file.label)
            mark = usual_mark(separator)
            writer.keep_staged(stage(writer.connection, lines, file, mark, content.folder))
    if not (file.encoding or content.encoding.lower().startswith("utf")):
        for table in writer.tables:
            table.notes.append(
                f"read as {content.encoding}; if letters look wrong, give --encoding"
            )
