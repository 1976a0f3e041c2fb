"""The bounded first part of a result, in types that need no driver to read."""

import sys
from datetime import date, time
from decimal import Decimal

from nlsql.database.engines.engine import Cursor
from nlsql.database.requests import Limits
from nlsql.errors import LimitError
from nlsql.results import Row, Rows


def first_rows(cursor: Cursor, limits: Limits) -> Rows:
    columns = tuple(cursor.columns)
    kept: list[Row] = []
    size = 0
    for fetched in cursor.rows:
        row = tuple(map(_plain, fetched))
        size += _size(row)
        if size > limits.result_bytes and not kept:
            raise LimitError(f"One row is larger than {limits.result_bytes // 2**20} MB.")
        if size > limits.result_bytes or len(kept) == limits.rows:
            return Rows(columns, tuple(kept), truncated=True)
        kept.append(row)
    return Rows(columns, tuple(kept), losses=tuple(cursor.losses()))


def _plain(value: object) -> object:
    if value is None or isinstance(value, str | int | float | Decimal | bytes):
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    return bytes(value) if isinstance(value, memoryview | bytearray) else str(value)


def _size(value: object) -> int:
    parts = (
        value.items()
        if isinstance(value, dict)
        else value
        if isinstance(value, list | tuple)
        else ()
    )
    return sys.getsizeof(value) + sum(map(_size, parts))
