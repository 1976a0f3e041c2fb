"""The protocol for a model that writes SQL alone."""

import pytest
from support.scripted import say

SQL = {"protocol": "sql"}
TOTAL = "SELECT sum(amount) FROM orders"


def test_a_clean_draft_takes_one_call(ask, model):
    asked = ask(say(f"```sql\n{TOTAL};\n```"), question="What is the total amount?", **SQL)

    assert (asked.answer.text, asked.warnings, len(model.requests)) == ("8,420", [], 1)
    assert "tools" not in model.requests[0]


@pytest.mark.parametrize(
    "draft",
    [
        "SELECT sum(amount) FROM orders WHERE name = 'Ada Okafor'",
        "SELECT sum(amounts) FROM orders o JOIN customers c ON c.id = o.id AND name = 'Ada Okafor'",
        "SELECT sum(amount) FROM order_ WHERE customers.name = 'ada okafor'",
        "SELECT sum(amount) FROM orders, customers WHERE country = 'Ada Okafor'",
    ],
)
def test_joins_names_and_values_are_mended(ask, draft):
    asked = ask(say(draft), question="What is the total amount of orders by Ada Okafor?", **SQL)

    assert (asked.answer.text, asked.warnings) == ("2,050.5", [])


@pytest.mark.parametrize(
    ("question", "wrong", "right"),
    [
        ("What is the average amount?", TOTAL, "SELECT avg(amount) FROM orders"),
        (
            "How many orders exceed 100?",
            "SELECT count(*) FROM orders",
            "SELECT count(*) FROM orders WHERE amount > 100",
        ),
        ("What is the total amount?", f"{TOTAL} WHERE items > 7", TOTAL),
        (
            "What is the total amount?",
            f"{TOTAL} WHERE id NOT IN (SELECT min(id) FROM orders)",
            TOTAL,
        ),
    ],
)
def test_a_doubtful_draft_is_redrawn_or_warned_of(ask, model, question, wrong, right):
    asked = ask(say(wrong), say(right), question=question, **SQL)
    assert (asked.answer.basis[0].query.sql, asked.warnings) == (right, [])

    asked = ask(say(wrong), question=question, **SQL)
    assert (asked.warnings, len(model.requests)) == (["doubtful"], 3)


@pytest.mark.parametrize(
    ("draft", "cause"),
    [("I cannot.", "no SELECT"), ("DELETE FROM orders", "no SELECT"), ("SELECT z FROM qqq", "qqq")],
)
def test_no_query_that_runs_is_a_failure(ask, draft, cause):
    error = ask(say(draft), **SQL).answer.error

    assert "no query that runs" in error
    assert cause in error


@pytest.mark.parametrize(
    "question",
    [
        "How much did last month's sales grow over the month before?",
        "Month-over-month change in sales?",
        "Compare sales in November with October",
        "上个月的销售额比上上个月增长了多少？",
    ],
)
def test_a_change_between_periods_is_worked_out_in_code(ask, question):
    answer = ask(say(f"{TOTAL} WHERE placed_on > '2020-01-01'"), question=question, **SQL).answer

    assert answer.text == "The change is 13.2%, from 3,950 in 2026-10 to 4,470 in 2026-11."


@pytest.mark.parametrize(
    ("question", "draft", "count"),
    [
        (
            "Which customers have no orders?",
            "SELECT name FROM customers WHERE name NOT IN (SELECT amount FROM orders)",
            0,
        ),
        (
            "Whose orders are both over 1500 and under 100?",
            "SELECT customer_id FROM orders WHERE amount > 1500 AND amount < 100",
            1,
        ),
    ],
)
def test_a_condition_that_cannot_be_meant_is_mended(ask, question, draft, count):
    assert ask(say(draft), question=question, **SQL).answer.rows.count == count


@pytest.mark.parametrize(
    ("question", "draft", "columns"),
    [
        (
            "What is the amount of the order with the most items?",
            "SELECT amount, items FROM orders ORDER BY items DESC LIMIT 1",
            ("amount",),
        ),
        (
            "List the names and countries of customers.",
            "SELECT id, name, country FROM customers",
            ("name", "country"),
        ),
        (
            "How many orders has each customer?",
            "SELECT name, count(*) AS n FROM customers GROUP BY name",
            ("name", "n"),
        ),
    ],
)
def test_only_the_columns_that_were_asked_for_are_kept(ask, question, draft, columns):
    assert ask(say(draft), question=question, **SQL).answer.rows.columns == columns


@pytest.mark.parametrize(
    ("question", "draft", "rows"),
    [
        (
            "How many orders are over 2000?",
            "SELECT count(*) FROM orders WHERE amount = 2000",
            [(1,)],
        ),
        ("How many different items are there?", "SELECT DISTINCT items FROM orders", [(5,)]),
        (
            "Name the customers with no order of 3 items.",
            "SELECT name FROM customers c JOIN orders o ON o.customer_id = c.id WHERE items <> 3",
            [("Ada Okafor",), ("7-Eleven",)],
        ),
        (
            "Name all customers except those with an order of 3 items.",
            "SELECT name FROM customers c JOIN orders o ON o.customer_id = c.id WHERE items = 3",
            [("Ada Okafor",), ("7-Eleven",)],
        ),
        ("What is the total amount?", f"{TOTAL} GROUP BY items", [(8420,)]),
        (
            "How many customers are there?",
            "SELECT count(*) FROM customers WHERE id IN (SELECT items FROM orders)",
            [(4,)],
        ),
        (
            "What is the lowest customer id of any order?",
            "SELECT customer_id FROM orders"
            " WHERE customer_id = (SELECT min(customer_id) FROM orders)",
            [(41,)],
        ),
    ],
)
def test_a_draft_gets_the_shape_that_the_wording_calls_for(ask, question, draft, rows):
    assert list(ask(say(draft), question=question, **SQL).answer.rows.values) == rows


def test_a_question_about_something_else_is_not_answered_with_confidence(ask):
    assert ask(say(TOTAL), question="Will it rain tomorrow?", **SQL).warnings == ["doubtful"]


def test_a_change_for_each_of_several_things_is_not_taken_for_the_whole(ask):
    asked = ask(say(TOTAL), question="Which customer's orders grew most last month?", **SQL)

    assert ("The change" in asked.answer.text, asked.warnings) == (False, ["doubtful"])


def test_one_period_is_put_into_the_query(ask):
    assert ask(say(TOTAL), question="Total amount last month?", **SQL).answer.text == "4,470"
