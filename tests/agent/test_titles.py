"""A title ends the run in one call, unless it says more than can be known before the rows."""

import pytest
from support.data import make_sqlite
from support.scripted import action, query, say, titled

TOTAL = "SELECT sum(amount) AS total FROM orders"
IN_2026 = f"{TOTAL} WHERE placed_on >= '2026-01-01' AND placed_on < '2027-01-01'"
BY_CUSTOMER = (
    "SELECT name, sum(amount) AS total FROM orders JOIN customers c ON c.id = customer_id "
    "WHERE placed_on >= '2026-01-01' GROUP BY c.id, name ORDER BY total DESC"
)
BY_MONTH = "SELECT substr(placed_on, 1, 7) AS month, sum(amount) AS total FROM orders GROUP BY 1"
SECOND_THOUGHTS = say("Second thoughts.")


@pytest.mark.parametrize("title", ["Total sales", "Total sales:", " Total\nsales. "])
def test_a_single_value_is_set_beside_the_title(ask, model, title):
    asked = ask(titled(TOTAL, title))

    assert (asked.answer.status, asked.answer.text) == ("answered", "Total sales: 8,420")
    assert (asked.answer.rows.values, asked.warnings) == (((8420,),), [])
    assert asked.events[-1].usage.model_calls == len(model.requests) == 1


def test_rows_are_set_below_the_title(nlsql, model, on_shop):
    model.script(titled(BY_MONTH, "Sales by month"))

    done = nlsql("Sales by month?", *on_shop)

    title, blank, header, _, *rows, count = done.stdout.splitlines()[:7]
    assert (title, blank, header.split()) == ("Sales by month", "", ["month", "total"])
    assert [row.split() for row in rows] == [["2026-10", "3950"], ["2026-11", "4470"]]
    assert (count, done.returncode, len(model.requests)) == ("(2 rows)", 0, 1)


def test_one_row_of_several_values_stays_below_the_title(ask):
    answer = ask(titled("SELECT sum(amount), count(*) FROM orders", "Sales and orders")).answer

    assert (answer.text, answer.rows.values) == ("Sales and orders", ((8420, 6),))


@pytest.mark.parametrize(
    ("sql", "told"),
    [
        ("SELECT * FROM refunds", "r1 has no rows"),
        ("SELECT sum(amount) FROM refunds", "r1 has no values"),
        ("SELECT country FROM customers WHERE id = 10452", "r1 has no values"),
        ("SELECT count(*) FROM customers WHERE country = 'gb'", "A check found a possible mistake"),
    ],
)
def test_rows_that_need_a_look_do_not_end_the_run(ask, model, sql, told):
    asked = ask(titled(sql), SECOND_THOUGHTS)

    assert (asked.rejections, asked.answer.text) == (["premature"], "Second thoughts.")
    assert f"Your title did not end the run. {told}" in model.last_told


@pytest.mark.parametrize(
    ("sql", "title"),
    [
        (BY_MONTH, "Sales rose"),
        (BY_MONTH, "Sales fell in November"),
        (BY_MONTH, "Sales doubled"),
        (BY_MONTH, "Sales peaked in October"),
        (BY_MONTH, "October was the best month"),
        (BY_MONTH, "No sales in November"),
        (BY_MONTH, "November was higher than October"),
        (BY_MONTH, "Der Umsatz ist gestiegen"),
        (BY_MONTH, "销售额上升"),
        (TOTAL, "Sales were strong"),
        (TOTAL, "Total sales in millions"),
        (TOTAL, "Ventas en millones"),
        (TOTAL, "Sales of 8,420"),
        (TOTAL, "Sales of 9,000"),
        (TOTAL, "Sales were {r1}"),
        (TOTAL, "Sales were {r1.sales}"),
        (BY_CUSTOMER, "Studio 54 leads"),
        (BY_CUSTOMER, "Best customer: Ada Okafor"),
        (BY_CUSTOMER, "Best customer: Bob Smith"),
    ],
)
def test_a_title_with_a_claim_a_figure_or_a_guess_does_not_end_the_run(ask, model, sql, title):
    asked = ask(titled(sql, title), SECOND_THOUGHTS)

    assert (asked.rejections, asked.answer.text) == (["premature"], "Second thoughts.")
    assert "Your title did not end the run." in model.last_told
    assert [result.query.sql for result in asked.events[-1].queries] == [sql]


@pytest.mark.parametrize(
    ("question", "sql", "title", "value"),
    [
        ("What were sales in 2026?", IN_2026, "Total sales in 2026", ": 8,420"),
        ("What were sales this year?", IN_2026, "Total sales in 2026", ": 8,420"),
        ("Top 5 customers in 2026?", f"{BY_CUSTOMER} LIMIT 5", "Top 5 customers in 2026", ""),
        ("Who bought most this year?", f"{BY_CUSTOMER} LIMIT 5", "Top 5 customers in 2026", ""),
        ("Who bought most?", f"{BY_CUSTOMER} LIMIT 3", "Top 3 customers", ""),
        (
            "How many big orders are there?",
            "SELECT count(*) FROM orders WHERE amount > 1000",
            "Orders over 1,000",
            ": 4",
        ),
        (
            "What were sales last month?",
            f"{TOTAL} WHERE placed_on >= '{{{{start of month -1}}}}'",
            "Sales in November 2026",
            ": 4,470",
        ),
        ("Sales by month?", BY_MONTH, "Sales in October and November", ""),
        ("The largest order?", "SELECT max(amount) FROM orders", "Highest amount", ": 3,200"),
        (
            "What did Ada Okafor buy?",
            BY_CUSTOMER.replace("WHERE", "WHERE name = 'Ada Okafor' AND"),
            "Sales to Ada Okafor",
            "",
        ),
    ],
)
def test_a_title_may_name_its_period_and_conditions(ask, model, question, sql, title, value):
    asked = ask(titled(sql, title), SECOND_THOUGHTS, question=question)

    assert (asked.answer.text, asked.warnings, len(model.requests)) == (title + value, [], 1)


@pytest.mark.parametrize("count", [300, 10_001])
def test_a_list_may_be_titled_all_however_long_it_is(ask, model, tmp_path, count):
    numbers = f"WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT {count})"
    path = make_sqlite(tmp_path / "long.db", f"CREATE TABLE orders AS {numbers} SELECT id FROM n")

    asked = ask(titled("SELECT id FROM orders", "All orders"), SECOND_THOUGHTS, db=[str(path)])

    assert (asked.answer.text, len(model.requests)) == ("All orders", 1)


def test_a_number_that_the_model_wrote_is_not_set_beside_the_title(ask):
    asked = ask(titled("SELECT 9000 AS total", "Total sales"))

    assert (asked.answer.text, asked.warnings) == ("Total sales", ["no_data"])


def test_a_title_takes_the_value_of_its_own_query(ask):
    answer = ask(query("SELECT max(amount) FROM orders"), titled(TOTAL)).answer

    assert (answer.text, [result.id for result in answer.basis]) == ("Total: 8,420", ["r2"])


@pytest.mark.parametrize(
    ("column", "flags", "value"),
    [("email", [], "qxjz@example.org"), ("plan", ["--private"], "zebrawood")],
)
def test_a_hidden_value_beside_a_title_is_for_the_user_alone(
    nlsql, model, shop_env, column, flags, value
):
    script = "CREATE TABLE people AS SELECT 'qxjz@example.org' AS email, 'zebrawood' AS plan"
    env = shop_env | {"NLSQL_DB": str(make_sqlite(nlsql.folder / "people.db", script))}
    model.script(titled(f"SELECT {column} FROM people", "On file"), say("Nothing more."))

    code, output = nlsql.json("What is on file?", *flags, env=env)
    assert (code, output["answer"], len(model.requests)) == (0, f"On file: {value}", 1)

    nlsql("--continue", "Anything else?", *flags, env=env)
    assert "On file" in str(model.requests[1])
    assert value not in str(model.requests)
    assert value.encode() not in nlsql.stored()


def test_a_title_ends_a_run_of_json_actions(ask, model):
    asked = ask(action("run_sql", sql=TOTAL, title="Total sales"), protocol="json")

    (request,) = model.requests
    choices = request["response_format"]["json_schema"]["schema"]["anyOf"]
    offered = {choice["properties"]["tool"]["const"]: choice["properties"] for choice in choices}
    assert asked.answer.text == "Total sales: 8,420"
    assert offered["run_sql"].keys() & {"title", "answer"} == {"title"}


def test_a_claim_does_not_end_a_run_of_json_actions(ask, model):
    asked = ask(
        action("run_sql", sql=BY_MONTH, title="Sales fell"),
        action("final_answer", answer="Sales rose from {r1[1].total} to {r1[2].total}."),
        protocol="json",
    )

    assert asked.rejections == ["premature"]
    assert asked.answer.text == "Sales rose from 3,950 to 4,470."
    assert "Your title did not end the run." in model.last_told


@pytest.mark.parametrize(
    ("question", "sql", "wording"),
    [
        ("Were sales 9,000?", TOTAL, "Sales were 9,000"),
        ("Were sales 9,000?", TOTAL, "Sales of 9,000"),
        ("Did we have 400 orders?", "SELECT count(*) AS n FROM orders", "We had 400 orders"),
        ("Stimmt es, dass der Umsatz 9000 war?", TOTAL, "Der Umsatz war 9000"),
        ("Il fatturato era 9000?", TOTAL, "Il fatturato era 9000"),
    ],
)
def test_a_figure_from_the_question_is_neither_a_title_nor_an_answer(ask, question, sql, wording):
    asked = ask(titled(sql, wording), say(f"{wording}."), question=question)

    assert asked.rejections == ["premature", "ungrounded"]
    assert (asked.answer.status, asked.answer.text) == ("unverified", None)


@pytest.mark.parametrize(
    ("question", "condition", "title"),
    [
        ("How many orders has customer 1001?", "customer_id <> 1001", "Orders of customer 1001"),
        (
            "Orders in the last 90 days?",
            "placed_on > '{{today -91}}'",
            "Orders in the last 90 days",
        ),
        ("How many orders were placed?", "amount > 0", "Orders that were placed"),
    ],
)
def test_a_title_may_repeat_the_questions_conditions(ask, question, condition, title):
    asked = ask(titled(f"SELECT count(*) FROM orders WHERE {condition}", title), question=question)

    assert asked.rejections == []
    assert asked.answer.text.startswith(f"{title}: ")
