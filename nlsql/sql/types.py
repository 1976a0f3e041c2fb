"""Any engine's name for a type, as the DuckDB type that holds its values."""

import re
from functools import lru_cache

# The first that matches the start of the name counts.
_TYPES = {
    r"timestamp_?l?tz|datetimeoffset|timestamp.* with (?:local )?time zone": "TIMESTAMPTZ",
    r"timestamp|(?:small)?datetime": "TIMESTAMP",
    r"date(?:32)?\b": "DATE",
    r"timetz|time.* with time zone": "TIMETZ",
    r"time\b": "TIME",
    r"interval": "INTERVAL",
    r"bool": "BOOLEAN",
    r"u?(?:tiny|small|medium|big|huge)?int(?:eger|\d+)?\b|unsigned|year|bit\b": "BIGINT",
    r"numeric|decimal|number|money": "DECIMAL",
    r"real|float|double": "DOUBLE",
    r"json|array|map|row|struct|union|tuple|variant|object": "JSON",
    r"\w*blob|bytea|(?:var)?binary": "BLOB",
    r"\w*(?:char|text|clob|string)|enum|uuid": "VARCHAR",
}
PARSED_JSON = "JSONB"
"""The type of JSON that a driver gives as Python's values, and not as text."""
MAX_DIGITS = 38
TIMES = ("DATE", "TIMESTAMP", "TIMESTAMPTZ")
NUMBERS = ("BIGINT", "DECIMAL", "DOUBLE")


@lru_cache(maxsize=256)
def duckdb_type(declared: str) -> str:
    """Return the type without its size, or "" if it is not known."""
    if declared.endswith("]"):
        item = duckdb_type(declared[: declared.rindex("[")])
        return "JSON" if item in ("", "BLOB", "JSON") else f"{item}[]"
    return next((own for name, own in _TYPES.items() if re.match(name, declared, re.I)), "")


def sized_type(declared: str) -> str:
    """Do as `duckdb_type` does, but keep a decimal's size, if DuckDB can hold that."""
    size = re.fullmatch(r"(?:decimal|numeric)\((\d+), ?(\d+)\)", declared, re.I)
    fits = size and int(size[2]) <= int(size[1]) <= MAX_DIGITS
    return f"DECIMAL({size[1]}, {size[2]})" if size and fits else duckdb_type(declared)


def is_nested(duckdb_name: str) -> bool:
    return duckdb_name.endswith("]") or duckdb_name.startswith(("STRUCT", "MAP"))
