"""What a column's declared type says of its values, on any engine."""

import re

from nlsql.core.schema import Column

_NUMBER = re.compile(
    r"(?:u?(?:tiny|small|medium|big|huge)?int(?:eger|\d+)?|unsigned|real|float\d*|double|"
    r"numeric|number|decimal|money)\b(?!.*\])",
    re.IGNORECASE,
)
_TEXT = re.compile(r"\w*(?:char|text|clob|string)(?!.*\])", re.IGNORECASE)
_DATE = re.compile(r"date|timestamp", re.IGNORECASE)


def is_number_type(column: Column) -> bool:
    return bool(_NUMBER.match(column.type))


def is_text_type(column: Column) -> bool:
    return bool(_TEXT.match(column.type))


def is_date_type(column: Column) -> bool:
    return bool(_DATE.match(column.type))
