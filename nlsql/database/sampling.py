"""A bounded look at a table's text and dates: its first rows, and its last by their key."""

import re
from collections import Counter
from collections.abc import Sequence

from sqlglot import exp

from nlsql.database.engines.engine import Engine
from nlsql.database.requests import Sample
from nlsql.database.schema import Column, Table
from nlsql.errors import ActionError

MAX_VALUE_CHARACTERS = 80
_CELLS_AN_END = 50_000
_MAX_ROWS_AN_END = 5000
_MAX_COLUMNS = 100
_NEITHER_TEXT_NOR_DATE = re.compile(
    r"(?:u?(?:tiny|small|medium|big|huge)?int(?:eger|erval|\d+)?|unsigned|real|float\d*|double|"
    r"numeric|number|decimal|money|bool(?:ean)?|bit|\w*blob|bytea|(?:var)?binary|jsonb?|xml|uuid|"
    r"array|struct|map|row|geo\w+|point|\w*vector)\b|.*\[\d*\]$",
    re.IGNORECASE,
)


def sampled_columns(table: Table) -> list[Column]:
    """None of a view, which may read all of its tables to give one row."""
    if table.kind == "view":
        return []
    columns = (each for each in table.columns if not _NEITHER_TEXT_NOR_DATE.match(each.type))
    return [each for each in columns if not each.is_secret][:_MAX_COLUMNS]


def sample(table: Table, engine: Engine, backstop: float) -> Sample:
    columns = sampled_columns(table)
    limit = min(_MAX_ROWS_AN_END, _CELLS_AN_END // len(columns))
    text = exp.DataType.build("text")
    as_text = exp.Cast(this=exp.var("NAME"), to=text).sql(engine.rules.dialect)
    cells = (
        f"substr({as_text.replace('NAME', each.sql_name)}, 1, {MAX_VALUE_CHARACTERS + 1})"
        for each in columns
    )
    select = f"SELECT {', '.join(cells)} FROM {table.sql_name}"

    def fetch(sql: str) -> list[Sequence[object]]:
        with engine.execute(f"{sql} LIMIT {limit}", backstop) as cursor:
            return list(cursor.rows)

    try:
        rows = fetch(select)
        is_whole = len(rows) < limit
        if not is_whole and (key := engine.indexed_key(table)):
            rows += fetch(f"{select} ORDER BY {key} DESC")
    except ActionError:
        return Sample(table.sql_name)
    values = {
        column.sql_name: dict(Counter(each for each in own if isinstance(each, str)).most_common())
        for column, own in zip(columns, zip(*rows, strict=True), strict=False)
    }
    return Sample(table.sql_name, len(rows), is_whole, values)
