"""Profiling a table's columns. A value that the model may not see is in no profile."""

import re
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from itertools import islice

from nlsql.catalog.values import is_date
from nlsql.core.results import Rows, cell_text
from nlsql.core.schema import Column, Table
from nlsql.database.database import KEPT_ROWS, Database
from nlsql.database.worker.samples import is_free_text
from nlsql.errors import LimitError, QueryError
from nlsql.knowledge.learned import ColumnProfile, TableProfile
from nlsql.language.numbers import as_decimal
from nlsql.privacy.names import names_a_person

_COLUMNS_AT_ONCE = 50
_MAX_SCANNED_ROWS = 5_000_000
_MAX_CODES, _MAX_NUMBER_CODES, _MAX_CODE_CHARACTERS = 30, 8, 40
_MAX_FORMATS, _FORMATTED_SHARE = 3, 0.95
_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?")
_LARGE = re.compile(r"blob|bytea|binary|json|xml|vector|geo|struct|map|array|\[", re.IGNORECASE)


def profile_of(table: Table, database: Database, source: str) -> TableProfile:
    schema = table.path[-2] if len(table.path) > 1 else None
    profile = TableProfile(
        version=1, database=database.name, source=source, table=table.path[-1], table_schema=schema
    )
    columns = (own for own in table.columns if not (own.is_secret or _LARGE.search(own.type)))
    while some := list(islice(columns, _COLUMNS_AT_ONCE)):
        names = ", ".join(column.sql_name for column in some)
        rows = database.query(f"SELECT {names} FROM {table.sql_name} LIMIT {KEPT_ROWS}")
        profile.rows_read = len(rows.values)
        profile.is_whole = profile.rows_read < KEPT_ROWS and not rows.truncated
        found = {
            column: _from_sample(rows, at, column, table, is_private=database.source.is_private)
            for at, column in enumerate(some)
        }
        if not profile.is_whole:
            for own in found.values():
                if own.formats or own.numbers_as_text_except is not None:
                    own.is_of_first_rows = True
            if total := _widen(found, table, database):
                profile.rows_read, profile.is_whole = total, True
        profile.columns |= {column.name: own for column, own in found.items()}
    return profile


def _from_sample(
    rows: Rows, at: int, column: Column, table: Table, *, is_private: bool
) -> ColumnProfile:
    values = [row[at] for row in rows.values if row[at] is not None]
    counts = Counter(map(cell_text, values))
    profile = ColumnProfile(
        null_share=_share(len(values), len(rows.values)),
        is_unique=len(counts) == len(values) > 1 or None,
    )
    # One hidden cell suggests that the others are of its kind.
    is_hidden = is_private or any(rows.is_hidden(row, at) for row in range(len(rows.values)))
    if is_hidden or not values or names_a_person(column.name, table.path[-1]):
        return profile
    is_key = column.sql_name in (
        *table.primary_key,
        *(one for own in table.foreign_keys for one in own.columns),
    )
    is_few = 2 * len(counts) <= len(values)
    if all(as_decimal(value) is not None for value in values):
        if (
            is_few
            and not is_key
            and len(counts) <= _MAX_NUMBER_CODES
            and all(type(own) is int for own in values)
        ):
            profile.codes = sorted(map(int, counts))
        elif not is_key:
            profile.range = _plain(min(values, key=_number)), _plain(max(values, key=_number))
    elif all(map(_is_iso_date, counts)):
        profile.range = min(counts), max(counts)
    elif all(isinstance(value, str) for value in values) and not is_free_text(column, counts):
        _add_texts(profile, counts)
    return profile


def _add_texts(profile: ColumnProfile, counts: Counter[str]) -> None:
    words = [text for text in counts if not _NUMBER.fullmatch(text)]
    is_short = max(map(len, counts)) <= _MAX_CODE_CHARACTERS
    if is_short and len(counts) <= min(_MAX_CODES, counts.total() // 2):
        profile.codes = [text for text, _ in counts.most_common()]
    elif (
        is_short
        and len(set(map(len, counts))) > 1
        and not any(" " in word and word.istitle() for word in words)
        and len(words) <= min(_MAX_FORMATS, len(counts) // 5)
    ):
        profile.numbers_as_text_except = words
    else:
        profile.formats = _formats(counts)


def _widen(found: dict[Column, ColumnProfile], table: Table, database: Database) -> int | None:
    """Correct a sample's figures by one scan, if the table is not huge. Return its rows."""
    if (database.statistics(table).rows or 0) > _MAX_SCANNED_ROWS:
        return None
    parts = ["count(*)"]
    for column, own in found.items():
        name = column.sql_name
        ends = [f"min({name})", f"max({name})"] if own.range else ["NULL", "NULL"]
        different = f"count(DISTINCT {name})" if own.codes or own.is_unique else "NULL"
        parts += [f"count({name})", different, *ends]
    with suppress(LimitError, QueryError):
        rows = database.query(f"SELECT {', '.join(parts)} FROM {table.sql_name}")
        total, *cells = rows.values[0]
        for start, own in zip(range(0, len(cells), 4), found.values(), strict=True):
            filled, distinct, low, high = cells[start : start + 4]
            own.null_share = _share(int(str(filled)), int(str(total)))
            own.is_unique = distinct == filled or None
            if own.codes and distinct != len(own.codes):
                own.has_other_codes = True
            is_hidden = any(rows.is_hidden(0, start + place) for place in (3, 4))
            # Further on, a column of dates may hold any text.
            are_alike = all(
                as_decimal(end) is not None or _is_iso_date(cell_text(end)) for end in (low, high)
            )
            own.range = (
                (_plain(low), _plain(high)) if own.range and are_alike and not is_hidden else None
            )
        return int(str(total))
    return None


def _formats(counts: Counter[str]) -> list[str] | None:
    """Give the few shapes that nearly all values have, if they are codes and not words."""
    shapes: Counter[str] = Counter()
    for text, count in counts.items():
        shapes[re.sub(r"\d", "9", re.sub(r"[^\W\d_]", _letter, text))] += count
    common = shapes.most_common(_MAX_FORMATS)
    covers = sum(count for _, count in common) >= _FORMATTED_SHARE * shapes.total()
    are_codes = all(
        len(own) <= _MAX_CODE_CHARACTERS and ("9" in own or own.isupper()) for own, _ in common
    )
    return [shape for shape, _ in common] if covers and are_codes else None


def _letter(match: re.Match[str]) -> str:
    return "A" if match[0].isupper() else "a"


def _share(filled: int, total: int) -> float | None:
    """Never rounded to 0 or 1, which say that no row or every row is NULL."""
    if filled in (0, total):
        return 1 if total and not filled else None
    return min(max(round(1 - filled / total, 2), 0.01), 0.99)


def _is_iso_date(text: str) -> bool:
    return bool(re.match(r"\d{4}-\d\d", text)) and is_date(text)


def _number(value: object) -> Decimal:
    return Decimal(str(value))


def _plain(value: object) -> int | float | str:
    """A number that TOML cannot hold exactly becomes text."""
    if as_decimal(value) is None:
        return cell_text(value)
    if isinstance(value, int | float):
        return value
    return float(_number(value)) if _number(float(_number(value))) == value else cell_text(value)
