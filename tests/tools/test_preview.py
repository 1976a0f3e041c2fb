"""What the model is shown of a result: all of it if it fits, and else a part and a summary."""

import pytest
from support.data import make_sqlite
from support.program import Asked
from support.scripted import query, say

from nlsql.config import DatabaseSettings

SCRIPT = """
CREATE TABLE sales AS
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
SELECT i AS id, date('2000-12-01', i || ' months') AS month, 'North Carolina ' || i AS state,
    CASE i WHEN 150 THEN 7 WHEN 250 THEN 9000 ELSE 100 END AS amount, 1234567.25 + i AS revenue,
    iif(i % 3, 'web', 'store') AS channel, iif(i % 2, 'qxjz', 'zjxq') || '@example.org' AS email,
    7310000 + i AS password, 8640000 + i AS salary, iif(i < 290, 'post', 'qxjz@example.org') AS via
FROM n
"""
SUMMARY = "Over all the rows:\n"


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    return str(make_sqlite(tmp_path_factory.mktemp("sales") / "sales.db", SCRIPT))


@pytest.fixture(scope="module")
def ask_sales(model, open_session, sales):
    def ask_sales(sql, answer="Done."):
        model.script(query(sql), say(answer))
        return Asked(list(session.ask("What is there?")))

    own = {"sales": DatabaseSettings(url=sales, secret=["sales.salary"])}
    with open_session(db=["sales"], databases=own) as session:
        yield ask_sales


def summary_in(told):
    return told.partition(SUMMARY)[2].partition("\n</data>")[0].splitlines()


@pytest.mark.parametrize(
    ("label", "count", "last"),
    [("month", 24, "2002-12-01"), ("state", 50, "North Carolina 50")],
)
def test_24_months_or_50_states_fit_whole_and_numbered(ask_sales, model, label, count, last):
    ask_sales(f"SELECT {label}, amount, revenue FROM sales WHERE id <= {count} ORDER BY id")

    heading, _, header, *rows, ending = model.last_told.splitlines()
    assert (heading, header) == (f"r1: {count} rows", f"[row] | {label} | amount | revenue")
    assert [row.split()[0] for row in rows] == [f"[{row + 1}]" for row in range(count)]
    assert (rows[-1], ending) == (f"[{count}] | {last} | 100 | {1234567.25 + count}", "</data>")


def test_as_many_wide_rows_do_not_fit(ask_sales, model):
    ask_sales("SELECT state, printf('%.60c', 'x') || hex(state || month) FROM sales WHERE id <= 50")

    assert model.last_told.startswith("r1: 50 rows, of which the first ")
    assert "You have not seen every row." in model.last_told


def test_a_cut_preview_has_totals_extremes_and_counts_of_categories(ask_sales, model):
    ask_sales("SELECT id, state, amount, channel FROM sales ORDER BY id")

    assert model.last_told.startswith("r1: 300 rows, of which the first 20 follow")
    assert summary_in(model.last_told) == [
        "amount: total 38807, lowest 7 in [150], highest 9000 in [250]",
        "channel: web (200), store (100)",
    ]
    assert "[150] | 150 | North Carolina 150 | 7 | store" in model.last_told
    assert "[250] | 250 | North Carolina 250 | 9000 | web" in model.last_told


def test_the_summary_can_be_cited(ask_sales):
    asked = ask_sales(
        "SELECT state, amount FROM sales ORDER BY id",
        "The total is {sum(r1.amount)}. {r1[250].state} is highest, with {r1[250].amount}.",
    )

    assert asked.rejections == []
    assert asked.answer.text == "The total is 38,807. North Carolina 250 is highest, with 9,000."


@pytest.mark.parametrize("column", ["email", "via"])
def test_a_masked_column_has_no_summary(ask_sales, model, column):
    ask_sales(f"SELECT amount, {column} FROM sales ORDER BY id")

    assert [line.partition(":")[0] for line in summary_in(model.last_told)] == ["amount"]
    assert "qxjz" not in str(model.requests)


@pytest.mark.parametrize(("column", "digits"), [("password", "7310"), ("salary", "8640")])
def test_a_secret_column_has_no_summary(ask_sales, model, column, digits):
    (seen,) = ask_sales(f"SELECT amount, {column} FROM sales ORDER BY id").observations

    assert str(seen.result.rows.values[0][1]).startswith(digits)
    assert not any(line.startswith(column) for line in summary_in(model.last_told))
    assert digits not in str(model.requests)


def test_a_private_result_has_no_summary(ask, model, sales):
    ask(query("SELECT amount, channel FROM sales"), say("Done."), db=[sales], private=True)

    assert model.last_told.startswith("r1: 300 rows of amount, channel, all [hidden]")
    assert not any(text in model.last_told for text in (SUMMARY, "38807", "9000", "web", "250"))
