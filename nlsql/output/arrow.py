"""An export as a typed table. DuckDB holds it, and gives Arrow's stream with no other package."""

from pathlib import Path

import duckdb

from nlsql.core.paths import private_folder
from nlsql.database.combined.spool import Spool, SpooledColumn, result_columns
from nlsql.database.engines.combined import load_spool
from nlsql.database.export import Export
from nlsql.database.files.values.sql_text import identifier
from nlsql.language.words import unique
from nlsql.sql.types import TIMES

# Arrow's time has no offset, and Polars refuses a whole table for one interval.
_AS_TEXT = ("TIMETZ", "INTERVAL")


def typed_table(export: Export, timezone: str) -> duckdb.DuckDBPyRelation:
    """Read every row of the export."""
    connection = duckdb.connect(
        config={"temp_directory": "", "autoinstall_known_extensions": False}
    )
    connection.execute("SET enable_progress_bar = false; SET TimeZone = ?", [timezone])
    with private_folder() as folder:
        spool = Spool(Path(folder), result_columns(export.types, len(export.columns)))
        for batch in export:
            spool.add(batch)
        types = list(map(_exact_type, spool.columns))
        load_spool(connection, "answer", types, spool.folder, spool.largest_batch)
    columns = []
    for at, name in enumerate(_names(export)):
        # Arrow would take infinity for a date in the year 5,881,580.
        endless = f"FROM answer WHERE isinf(c{at}) LIMIT 1"
        is_text = types[at].startswith(TIMES) and connection.execute(endless).fetchall()
        columns.append(f"c{at}{'::VARCHAR' if is_text else ''} AS {identifier(name)}")
    return connection.sql(f"SELECT {', '.join(columns)} FROM answer")


def _exact_type(column: SpooledColumn) -> str:
    return "VARCHAR" if column.is_rounded or column.type in _AS_TEXT else column.type


def _names(export: Export) -> list[str]:
    return unique([name or f"column_{at}" for at, name in enumerate(export.columns, 1)])
