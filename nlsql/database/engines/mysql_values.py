"""Decoders for the MySQL and MariaDB values that PyMySQL misreads or cannot decode."""

import re
import struct
from contextlib import suppress
from functools import partial
from typing import Any

from pymysql.constants import FIELD_TYPE

from nlsql.database.engines.exact_values import shortest_float32
from nlsql.errors import QueryError
from nlsql.sql.types import sized_type

_VECTOR = 242
_BINARY_FLAG = 128
_DIGITS = re.compile(rb"0|[1-9]\d*")
_SET_OPERATION = re.compile(r"\b(?:union|except|intersect)\b", re.IGNORECASE)


_TYPES = {
    "DATE": (FIELD_TYPE.DATE, FIELD_TYPE.NEWDATE),
    "TIMESTAMP": (FIELD_TYPE.DATETIME,),
    # It arrives in the connection's zone.
    "TIMESTAMPTZ": (FIELD_TYPE.TIMESTAMP,),
    "TIME": (FIELD_TYPE.TIME,),
    "JSON": (FIELD_TYPE.JSON,),
    "DOUBLE": (FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE),
    "DECIMAL": (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL),
    "BIGINT": (
        *(FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG),
        *(FIELD_TYPE.LONGLONG, FIELD_TYPE.YEAR, FIELD_TYPE.BIT),
    ),
}


def type_of(code: int, length: int, scale: int) -> str:
    """Return DuckDB's name for the type of a result's column."""
    if code in _TYPES["DECIMAL"]:
        # The length counts the point, and a sign unless the column is unsigned.
        return sized_type(f"decimal({length - bool(scale)}, {scale})")
    return next((name for name, codes in _TYPES.items() if code in codes), "VARCHAR")


def set_decoders(result: Any, sql: str, *, is_mariadb: bool) -> None:
    """Patch PyMySQL's result, since its `conv` option sees neither raw bytes nor the column."""
    for index, field in enumerate(result.fields):
        if field.type_code == _VECTOR:
            result.converters[index] = (None, _vector)
        elif field.type_code == FIELD_TYPE.BIT:
            as_digits = _is_sent_as_digits(field, sql, is_mariadb=is_mariadb)
            result.converters[index] = (None, partial(_bits, field.name, field.length, as_digits))
        elif field.type_code == FIELD_TYPE.TIME:
            # As a timedelta, 26:00:00 would read "1 day, 2:00:00".
            result.converters[index] = ("ascii", None)


def _vector(data: bytes) -> list[float]:
    return [shortest_float32(value) for (value,) in struct.iter_unpack("<f", data)]


def _is_sent_as_digits(field: Any, sql: str, *, is_mariadb: bool) -> bool | None:
    """Whether a BIT comes as digits, as only a computed one can. None if that is unclear."""
    if field.db or (is_mariadb and not field.flags & _BINARY_FLAG):
        return False
    return True if is_mariadb and not _SET_OPERATION.search(sql) else None


def _bits(column: str, width: int, as_digits: bool | None, data: bytes) -> int:
    if as_digits is False:
        return int.from_bytes(data)
    if as_digits and data.isdigit():
        return int(data)
    # MySQL's IF() sends the bytes as if they were characters, in UTF-8.
    forms = [data]
    with suppress(UnicodeError):
        forms.append(data.decode().encode("latin-1"))
    numbers = {int.from_bytes(form) for form in forms if len(form) == (width + 7) // 8}
    if _DIGITS.fullmatch(data):
        numbers.add(int(data))
    possible = [number for number in numbers if number.bit_length() <= width]
    if len(possible) != 1:
        raise QueryError(f"The server sent an unclear BIT value for {column}. Add + 0 to it.")
    return possible[0]
