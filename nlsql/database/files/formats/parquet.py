"""Parquet: a file, or a folder of them in partitions such as year=2024/."""

import glob
from pathlib import Path

from nlsql.core.files import files_under
from nlsql.database.files.formats.content import plain_path
from nlsql.database.files.rows.layout import Sheet
from nlsql.database.files.tables.reports import report_columns
from nlsql.database.files.tables.writer import TableWriter
from nlsql.database.files.values.sql_text import literal, literals
from nlsql.database.sources.folders import TABLE_FORMATS
from nlsql.errors import UsageError

MAGIC = b"PAR1"


def load_parquet(path: Path, sheet: Sheet, writer: TableWriter) -> None:
    writer.keep(f"FROM read_parquet({literal(path)}, hive_partitioning = false)", sheet.part)


def load_parquet_folder(sheet: Sheet, writer: TableWriter) -> None:
    folder, label = sheet.file.path, sheet.file.label
    for pattern, name in TABLE_FORMATS.items():
        if any(folder.glob(pattern)):
            raise UsageError(f"{label} is a table of {name}. Read it through Trino, or export it.")
    found = [path.relative_to(folder) for path in files_under(folder)]
    parts = [path for path in found if _is_parquet(folder / path)]
    if not parts:
        raise UsageError(f"{label} is a folder with no Parquet files. Give -d each file in it.")
    keys = {
        tuple(name.partition("=")[0] for name in path.parts[:-1] if "=" in name) for path in parts
    }
    if len(keys) > 1:
        raise UsageError(f"The files in {label} are not all partitioned by the same columns.")
    (partitions,), root = keys, plain_path(folder, writer.folder)
    files = literals(glob.escape(str(root / path)) for path in parts)
    # A column may have been added over time, but orders and customers are not one table.
    ((shared, most),) = writer.connection.execute(
        f"""SELECT count(*) FILTER (n = {len(parts)}), count(*)
            FROM (SELECT count(DISTINCT file_name) AS n FROM parquet_schema({files})
                  WHERE coalesce(num_children, 0) = 0 GROUP BY lower(name))"""
    ).fetchall()
    if 2 * shared < most and not (partitions and shared):
        raise UsageError(f"The files in {label} have different columns. Give -d each table.")
    table = writer.keep(
        f"""FROM read_parquet({files},
            hive_partitioning = {bool(partitions)},
            union_by_name = true, hive_types_autocast = false)"""
    )
    # DuckDB's own guess would drop the zeros of zip=01234.
    texts = [
        name
        for name, kind in writer.types(table).items()
        if name in partitions and kind == "VARCHAR"
    ]
    report_columns(table, writer.retype(table, texts, sheet))
    if others := sorted(set(found) - set(parts)):
        table.notes.append(
            f"skipped {len(others):,} files that are not Parquet, such as {others[0].name}"
        )


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC or path.suffix == ".parquet"
