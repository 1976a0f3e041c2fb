"""Detects a data file's format and loads it."""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import duckdb

from nlsql.database.files.formats import parquet
from nlsql.database.files.formats.archives import is_archive, members
from nlsql.database.files.formats.content import FileContent
from nlsql.database.files.formats.json_files import is_json, load_json
from nlsql.database.files.rows.layout import Sheet
from nlsql.database.files.tables.delimited import (
    MAX_LINE_CHARACTERS,
    TABS,
    find_separator,
    read_rows,
    usual_mark,
)
from nlsql.database.files.tables.grids import load_grid
from nlsql.database.files.tables.writer import TableWriter
from nlsql.database.sources.locations import file_stem
from nlsql.database.sources.source import DataFile
from nlsql.errors import UsageError

_SAMPLE_CHARACTERS = 2**18
_ZIP, _OLD_OFFICE = b"PK\3\4", b"\xd0\xcf\x11\xe0"
_SQL_DUMP = re.compile(
    r"(?is)(?:\s++|--[^\n]*+|/\*.*?\*/;?|\\(?:un)?restrict [^\n]*+)*+"
    r"(?:(?:create table|insert into) [^\n,]*?(?:\s*\(|values)|use \[|"
    r"(?:create|drop|set|use|pragma|begin|start transaction)\b[^\n,]*;[ ]*\n)"
)
_MARKUP = re.compile(r"(?i)\s*<(?:\?xml|!doctype|html|table|meta|head|body)\b")

OnContent = Callable[[FileContent], None]


def load(file: DataFile, writer: TableWriter, on_content: OnContent) -> None:
    """`on_content` is given each file as it is opened, to follow how far it is read."""
    try:
        if file.path.is_dir():
            parquet.load_parquet_folder(Sheet(file), writer)
        else:
            _load_file(Sheet(file), writer, writer.folder, on_content)
    except duckdb.OutOfMemoryException:
        raise UsageError(f"Loading {file.label} needs more memory (max_memory_mb).") from None
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0].partition("Error: ")[2].partition(" (try ignore")[0]
        stand_in = rf"{re.escape(str(writer.folder))}(?:[/\\]inner)?[/\\][\w-]+"
        cause = re.sub(f"{stand_in}|{re.escape(str(file.path))}", lambda _: file.label, cause)
        raise UsageError(f"Cannot read {file.label}: {cause}") from None
    if not writer.tables:
        raise UsageError(f"{file.label} is empty.")


def _load_file(sheet: Sheet, writer: TableWriter, folder: Path, on_content: OnContent) -> None:
    label = sheet.file.label
    on_content(content := FileContent(sheet.file, folder))
    try:
        start = content.start()
        if start.startswith(parquet.MAGIC):
            parquet.load_parquet(content.unpacked(), sheet, writer)
        elif not start.startswith((_ZIP, _OLD_OFFICE)):
            content.choose_encoding(start)
            _load_text(content, sheet, writer)
        elif not is_archive(path := content.unpacked()):
            _load_workbook(path, sheet, writer)
        elif folder == writer.folder:
            _load_archive(path, sheet, writer, on_content)
        else:
            raise UsageError(f"{label} is an archive inside an archive. Unpack it first.")
    except UnicodeError:
        raise UsageError(
            f"{label} is not all {content.encoding} text. Give its encoding with --encoding."
        ) from None
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise UsageError(f"{label} is a damaged {content.packing or 'zip'} file.") from None


def _load_archive(path: Path, sheet: Sheet, writer: TableWriter, on_content: OnContent) -> None:
    (folder := writer.folder / "inner").mkdir(exist_ok=True)
    skipped: list[str] = []
    for member in members(path, sheet.file, folder, skipped):
        name, before = file_stem(member.name), len(writer.tables)
        _load_file(Sheet(member, part=name), writer, folder, on_content)
        if len(own := [table for table in writer.tables[before:] if not table.suffix]) == 1:
            own[0].part = name
    if skipped and not writer.tables:
        raise UsageError(f"{sheet.file.label} holds no data file that nlsql reads.")
    if skipped:
        writer.tables[0].notes.append(f"skipped other files: {', '.join(skipped[:10])}")


def _load_workbook(path: Path, sheet: Sheet, writer: TableWriter) -> None:
    from nlsql.database.files.formats.sheets import read_sheets

    empty = []
    for worksheet in read_sheets(path, sheet.file.label):
        name, before = worksheet.name, len(writer.tables)
        file = replace(sheet.file, label=f"{sheet.file.label}, sheet {name},")
        load_grid(
            worksheet.rows(), Sheet(file, ".", sheet.part_named(name), worksheet.computed), writer
        )
        if len(writer.tables) == before:
            empty.append(name)
        elif worksheet.valueless:
            for table in writer.tables[before:]:
                table.doubt(
                    "cells of the sheet that hold an error, or a formula with no saved result, "
                    f"are read as NULL: {worksheet.valueless:,}."
                )
    if empty and writer.tables:
        writer.tables[-1].notes.append(f"skipped empty sheets: {', '.join(empty)}")


def _load_text(content: FileContent, sheet: Sheet, writer: TableWriter) -> None:
    file, before = content.file, len(writer.tables)
    with content.text() as text:
        sample = text.read(_SAMPLE_CHARACTERS)
    if not sample.strip():
        return
    if _SQL_DUMP.match(sample):
        raise UsageError(
            f"{file.label} is a SQL dump, and nlsql runs no statement that writes. Restore it to a "
            "database with psql, mysql or sqlite3, whichever it is for, and give -d that."
        )
    if _MARKUP.match(sample):
        raise UsageError(
            f"{file.label} is HTML or XML, whatever its name. Open it in a spreadsheet program, "
            "and save it as .xlsx or CSV."
        )
    if is_json(file.path.name, sample):
        load_json(content, sheet, writer, sample)
    else:
        separator = find_separator(io.StringIO(sample).readlines())
        load_grid(
            read_rows(content.lines(2 * MAX_LINE_CHARACTERS), separator, file.label),
            replace(sheet, usual_mark=usual_mark(separator)),
            writer,
            lambda table: (
                separator != TABS
                and table.load_directly(content.as_utf8(may_have_mark=True), separator)
            ),
        )
    if not (file.encoding or content.encoding.lower().startswith("utf")):
        for table in writer.tables[before:][:1]:
            table.notes.append(
                f"read as {content.encoding}; if letters look wrong, give --encoding"
            )
