"""Each engine's types, as they reach Arrow."""

from datetime import date
from decimal import Decimal

from support.engines import SERVERS, on_each

import nlsql


@on_each(*SERVERS)
def test_decimals_and_dates_keep_their_types(backend):
    import pyarrow

    with nlsql.connect(backend.url) as session:
        sql = "SELECT id, status, total, placed_on FROM orders WHERE id = 1"
        (row,) = pyarrow.table(session.sql(sql)).to_pylist()

    assert repr(list(row.values())) == repr([1, "paid", Decimal("10.50"), date(2024, 1, 31)])


@on_each("postgresql")
def test_json_keeps_its_numbers_and_an_empty_column_its_size(backend):
    import pyarrow

    text = '{"p": 19.90, "q": 0.12345678901234567890123}'
    with nlsql.connect(backend.url) as session:
        assert pyarrow.table(session.sql(f"SELECT '{text}'::jsonb"))[0].to_pylist() == [text]
        empty = pyarrow.table(session.sql("SELECT total FROM orders WHERE false"))
        assert session.sql("SELECT $1").answer.status == "failed"

    assert empty[0].type == pyarrow.decimal128(10, 2)
