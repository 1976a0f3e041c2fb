"""Answers in Python: the plain call, data frames, and the view for notebooks."""

import pickle
import socket
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pytest
from support.scripted import query, say, titled

import nlsql
from nlsql.errors import DatabaseError, NlsqlError, UsageError

pytestmark = pytest.mark.xdist_group("python")
MANY = "SELECT range AS n FROM range(25000)"


@pytest.fixture(scope="module")
def pyarrow():
    import pyarrow

    return pyarrow


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    duckdb.connect(path := tmp_path_factory.mktemp("python") / "empty.duckdb").close()
    return str(path)


@pytest.fixture(scope="module")
def session(empty):
    with nlsql.connect(empty, timezone="Asia/Tokyo") as session:
        yield session


def test_the_plain_call_gives_the_answer_and_takes_a_follow_up(model, shop, pyarrow):
    model.script(titled("SELECT count(*) AS n FROM orders", "Orders"), query("SELECT 2", "Done."))
    with nlsql.connect(str(shop), model="scripted", base_url=model.url) as session:
        answer = session.answer("How many orders?")
        session.answer("And refunds?", after=answer)

    assert (answer.text, pyarrow.table(answer).to_pylist()) == ("Orders: 6", [{"n": 6}])
    assert "How many orders?" in str(model.requests[1])
    assert pickle.loads(pickle.dumps(answer)).text == answer.text


def test_a_question_can_follow_ones_own_sql(model, shop):
    model.script(say("It is {r1.n}."))
    with nlsql.connect(str(shop), model="scripted", base_url=model.url) as session:
        answer = session.answer("Say that.", after=session.sql("SELECT count(*) AS n FROM orders"))

    assert (answer.text, answer.sql) == ("It is 6.", "SELECT count(*) AS n FROM orders")


@pytest.mark.parametrize(
    ("sql", "type_name", "value"),
    [
        ("2033735037361704962", "int64", 2033735037361704962),
        ("12345678901234567890.10", "decimal128(22, 2)", Decimal("12345678901234567890.10")),
        ("DATE '2026-01-02'", "date32[day]", date(2026, 1, 2)),
        (
            "TIMESTAMPTZ '2026-01-02 03:04:05+00'",
            "timestamp[us, tz=Asia/Tokyo]",
            datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC),
        ),
        ("'2026-01-02'", "string", "2026-01-02"),
        ("'a\\x00'::BLOB", "binary", b"a\0"),
        ("[1, NULL]", "list<l: int32>", [1, None]),
        (f"{2**127 - 1}", "string", str(2**127 - 1)),
        ("'infinity'::DATE", "string", "infinity"),
        ("TIME '24:00:00'", "string", "24:00:00"),
        ("[DATE '2026-01-02']", "list<l: date32[day]>", [date(2026, 1, 2)]),
        ("NULL::DECIMAL(10, 2)", "decimal128(10, 2)", None),
        ("INTERVAL 1 MONTH", "string", "1 month"),
    ],
)
def test_a_value_keeps_its_type_and_every_digit(session, pyarrow, sql, type_name, value):
    (column,) = pyarrow.table(session.sql(f"SELECT * FROM (VALUES ({sql}), (NULL))")).columns

    assert (str(column.type), column.to_pylist()) == (type_name, [value, None])


@pytest.mark.parametrize("keep", ["all", "none"])
def test_every_row_arrives_in_order(session, pyarrow, keep, recwarn):
    session.keep_rows(keep)

    assert pyarrow.table(session.sql(MANY))["n"].to_pylist() == list(range(25_000))
    assert ["ran again" in str(own.message) for own in recwarn] == [True] * (keep == "none")


def test_missing_rows_are_an_error_and_never_a_short_table(session, empty, pyarrow):
    session.keep_rows("none")
    broken = "SELECT if(n < 900000, '1', 'broke')::INT FROM range(1000000) AS t(n)"
    with nlsql.connect(empty) as closed:
        closed.keep_rows("none")
        late = closed.sql(MANY)

    for finished in (session.sql("SELECT nope"), session.sql(broken), late):
        with pytest.raises(NlsqlError, match=r"nope|broke|closed"):
            pyarrow.table(finished)


@pytest.mark.slow
def test_pandas_and_polars_take_it(session):
    import polars

    finished = session.sql("FROM (VALUES (2033735037361704962, 1), (NULL, 2)) AS t(id, id)")

    assert polars.DataFrame(finished).rows() == [(2033735037361704962, 1), (None, 2)]
    assert finished.to_pandas()["id"][0] == 2033735037361704962


@pytest.mark.slow
def test_the_stream_needs_none_of_them():
    program = """
import sys
sys.modules.update(pyarrow=None, pandas=None, polars=None, numpy=None)
import nlsql
with nlsql.connect("demo") as session:
    print(session.sql("SELECT * FROM orders").__arrow_c_stream__())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert "arrow_array_stream" in done.stdout, done.stderr


def test_the_notebook_view_keeps_text_as_text(session):
    html = session.sql("SELECT '<script>' AS \"<img>\" FROM range(160)")._repr_html_()

    assert ("<script" in html, "<img" in html, html.count("<tr>")) == (False, False, 101)
    assert "The first 100 of 160 rows" in html


def test_connect_reads_a_named_configuration_and_names_a_misspelt_setting(shop, tmp_path):
    (config := tmp_path / "other.toml").write_text(f"db = [{str(shop)!r}]")

    with nlsql.connect(config=config) as session:
        assert session.sql("SELECT count(*) FROM orders").answer.rows.values == ((6,),)
    with pytest.raises(UsageError, match="Did you mean timeout"):
        nlsql.connect("demo", timout=2)


def test_a_server_that_sends_no_greeting_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"mysql://me@127.0.0.1:{silent.getsockname()[1]}/shop?connect_timeout=1"

        with pytest.raises(DatabaseError, match="timed out"), nlsql.connect(url) as session:
            session.connect()
