"""An export as a typed table. DuckDB holds it, and gives Arrow's stream with no other package."""

import re
from pathlib import Path
from typing import Any

import duckdb

from nlsql.core.exact import to_json
from nlsql.core.paths import private_folder
from nlsql.database.combined.spool import Spool, SpooledColumn, result_columns
from nlsql.database.engines.combined import load_spool
from nlsql.database.export import Export
from nlsql.database.files.values.sql_text import identifier
from nlsql.language.words import unique
from nlsql.output.presentation import Presentation

_MEMORY = "1GB"
# Arrow's time has no offset, and Polars refuses a whole table for one interval.
_AS_TEXT = ("TIMETZ", "INTERVAL")
# Readers fail on these values, or silently change them.
_OUT_OF_RANGE = {
    r"DATE|TIMESTAMP[\w ]*": "isinf({0}) OR year({0}) NOT BETWEEN 1 AND 9999",
    "TIME": "hour({0}) = 24",
}


def typed_table(export: Export, timezone: str, spill: str = "") -> duckdb.DuckDBPyRelation:
    """Read every row of the export. With `spill`, a long table waits in that folder."""
    settings: dict[str, Any] = {"temp_directory": spill, "autoinstall_known_extensions": False}
    connection = duckdb.connect(config=settings | {"memory_limit": _MEMORY} if spill else settings)
    connection.execute("SET enable_progress_bar = false; SET TimeZone = ?", [timezone])
    columns = result_columns(export.types, len(export.columns))
    for column in columns:
        column.write_json = to_json
    with private_folder() as folder:
        spool = Spool(Path(folder), columns)
        for batch in export:
            spool.add(batch)
        types = list(map(_exact_type, columns))
        load_spool(connection, "answer", types, spool.folder, spool.largest_batch)
    names = unique([name or f"column_{at}" for at, name in enumerate(export.columns, 1)])
    listed = (
        f"{_readable(f'c{at}', str(own), connection)} AS {identifier(names[at])}"
        for at, own in enumerate(connection.table("answer").types)
    )
    return connection.sql(f"SELECT {', '.join(listed)} FROM answer")


def write_parquet(export: Export, path: Path, presentation: Presentation) -> None:
    if not export.columns:
        return
    try:
        with private_folder() as folder:
            table = typed_table(export, presentation.timezone, folder)
            table.write_parquet(str(path), use_tmp_file=False)
    except duckdb.IOException as error:
        raise OSError(None, str(error).rpartition(": ")[2]) from None


def _exact_type(column: SpooledColumn) -> str:
    if column.is_rounded or column.type in _AS_TEXT:
        return "VARCHAR"
    return column.sized or column.type


def _readable(name: str, type_name: str, connection: duckdb.DuckDBPyConnection) -> str:
    for pattern, test in _OUT_OF_RANGE.items():
        sql = f"SELECT 1 FROM answer WHERE {test.format(name)} LIMIT 1"
        if re.fullmatch(pattern, type_name) and connection.execute(sql).fetchall():
            return f"{name}::VARCHAR"
    return name
