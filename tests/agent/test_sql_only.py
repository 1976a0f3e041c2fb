"""The protocol for a model that writes SQL alone."""

import pytest
from support.scripted import say

from nlsql.events import Action

SQL = {"protocol": "sql"}
TOTAL = "SELECT sum(amount) FROM orders"


def test_a_clean_draft_takes_one_call(ask, model):
    asked = ask(say(f"```sql\n{TOTAL};\n```"), question="What is the total amount?", **SQL)

    assert (asked.answer.text, asked.warnings, len(model.requests)) == ("8,420", [], 1)
    assert "tools" not in model.requests[0]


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


def test_a_question_about_something_else_is_not_answered_with_confidence(ask):
    assert ask(say(TOTAL), question="Will it rain tomorrow?", **SQL).warnings == ["doubtful"]


@pytest.mark.parametrize(
    ("question", "sql"),
    [
        ("Total amount before November?", f"{TOTAL} WHERE placed_on < '2026-11-01'"),
        ("Total amount last month?", f"{TOTAL} WHERE placed_on >= '2026-11-01' AND items > 1"),
        ("Which order has the most items?", "SELECT id, items FROM orders ORDER BY 2 DESC LIMIT 1"),
        ("How many orders are over 2000?", "SELECT count(*) FROM orders WHERE amount = 2000"),
        ("What is the total amount?", f"{TOTAL} GROUP BY items"),
    ],
)
def test_wording_never_edits_the_sql(ask, question, sql):
    asked = ask(say(sql), question=question, **SQL)

    assert {action.arguments["sql"] for action in asked.of(Action)} == {sql}
    assert asked.answer.basis[0].query.sql == sql


def test_a_right_date_is_not_doubted(ask):
    sql = f"{TOTAL} WHERE placed_on < '2026-11-01'"

    asked = ask(say(sql), question="Total amount before November?", **SQL)

    assert (asked.answer.text, asked.warnings) == ("3,950", [])


def test_the_bounds_of_a_period_are_given(ask, model):
    ask(say(TOTAL), question="Total amount last month?", **SQL)

    assert "last month is >= '2026-11-01'" in model.last_told
