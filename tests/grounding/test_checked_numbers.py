import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted import call, query, say

TOTAL = "SELECT sum(amount) AS total FROM orders"
OVER_100 = "SELECT count(*) AS n FROM orders WHERE amount > 100"
BY_CUSTOMER = """SELECT name, sum(amount) AS total FROM orders
    JOIN customers ON customers.id = customer_id GROUP BY name ORDER BY total DESC LIMIT 5"""
MONTHS = """SELECT sum(amount) FILTER (WHERE placed_on >= '2026-11-01') AS new,
    sum(amount) FILTER (WHERE placed_on < '2026-11-01') AS old FROM orders"""
GROWTH = f"SELECT new / old - 1 AS growth FROM ({MONTHS})"
FALL = f"SELECT old / new - 1 AS change FROM ({MONTHS})"
PERCENT = f"SELECT 100.0 * (new - old) / old AS growth FROM ({MONTHS})"
READING = "SELECT value FROM readings"
LAST_ORDER = "SELECT placed_on, amount FROM orders WHERE id = 105"
OF_CUSTOMER = "SELECT sum(amount) AS total FROM orders WHERE customer_id = 41"
THREE_ITEMS = "SELECT count(*) AS n FROM orders WHERE items = 3"
SALES = "What were sales?"


@pytest.mark.parametrize(
    ("sql", "draft", "text"),
    [
        (TOTAL, "Sales were {r1}.", "Sales were 8,420."),
        (TOTAL, "Sales were {{ r1.TOTAL }}.", "Sales were 8,420."),
        (READING, "It read {r1.value}.", "It read 61,905.08."),
        (BY_CUSTOMER, "{r1[2].name} spent {r1[2].total}.", "Ada Okafor spent 2,050.50."),
        (BY_CUSTOMER, "${r1[2].total}", "$2,050.50"),
        ("SELECT count(*) FROM orders", "{r1.count(*)} orders", "6 orders"),
        ("SELECT sum(amount) AS 销售额 FROM orders", "共{r1.销售额}元", "共8,420元"),
        ("SELECT count(*) FROM orders", "{r1.total} orders", "6 orders"),
        (GROWTH, "The ratio is {r1}.", "The ratio is 0.1316."),
        (PERCENT, "Up {r1}%.", "Up 13.16%."),
        ("SELECT max(id) AS customer_id FROM customers", "Customer {r1}.", "Customer 10452."),
        ("SELECT CAST(min(placed_on) AS INTEGER) AS y FROM orders", "In {r1}.", "In 2026."),
        ("SELECT coalesce(sum(amount), 0) FROM refunds", "Refunds: {r1}.", "Refunds: 0."),
        ("SELECT sum(1) FROM orders", "{r1} orders", "6 orders"),
        ("SELECT sum(CASE WHEN items > 5 THEN 1 ELSE 0 END) FROM orders", "{r1}", "3"),
        ("SELECT (SELECT max(items) FROM orders)", "{r1}", "9"),
        ("WITH t AS (SELECT * FROM orders) SELECT max(items) FROM t", "{r1}", "9"),
        ("WITH orders AS (SELECT * FROM main.orders) SELECT max(items) FROM orders", "{r1}", "9"),
        ("SELECT *, 42 FROM readings", "{r1.value}", "61,905.08"),
        ("SELECT count(*) FROM pragma_table_info('orders')", "{r1} columns", "5 columns"),
        (
            "SELECT 2026 AS year, sum(amount) AS total FROM orders",
            "In {r1.year}, sales were {r1.total}.",
            "In 2026, sales were 8,420.",
        ),
    ],
)
def test_code_fills_in_cited_cells(ask, model, sql, draft, text):
    asked = ask(query(sql, draft))

    assert (asked.answer.status, asked.answer.text, asked.warnings) == ("answered", text, [])
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("question", "sql", "text"),
    [
        (SALES, TOTAL, "Sales were 8,420."),
        (SALES, TOTAL, "Sales were $8420.00."),
        (SALES, TOTAL, "Sales were 8.4k, or 8.42 thousand."),
        (SALES, TOTAL, "Sales were about 8,400."),
        (SALES, TOTAL, "Sales were more than 8,000."),
        (SALES, TOTAL, "Sales were eight thousand four hundred and twenty."),
        (SALES, TOTAL, "Der Umsatz betrug 8.420,00 €."),
        (SALES, TOTAL, "Le total est de 8 420 €."),
        (SALES, TOTAL, "销售额一共是８４２０元。"),
        (SALES, READING, "It was 61,905.08, or 61,905.1, or 61,905."),
        (SALES, READING, "销售额为6.19万元，约6万元。"),
        (SALES, MONTHS, "Im 4. Quartal (01.10.–31.12.2026) waren es rund 4,5 Tsd. €."),
        (SALES, MONTHS, "Sales were in the range 3.95–4.47K."),
        (SALES, GROWTH, "Sales grew 13.2% between the two months, or 13 percent."),
        (SALES, PERCENT, "Sales grew by 13.16%."),
        (SALES, FALL, "Sales fell 11.6% (-11.63%)."),
        (SALES, MONTHS, "From 3,950 in October 2026 to 4,470 in November 2026."),
        (SALES, MONTHS, "November 1–30, 2026 (2026-11-01 to 2026-11-30) brought 4,470."),
        (SALES, MONTHS, "2026年11月（11月1日至30日）销售额为4,470元，10月为3,950元。"),
        (SALES, MONTHS, "In Q4 2026, the 4th quarter, 2026-11 brought 4,470."),
        (SALES, TOTAL, "As of December 15, 2026, and since 2025, sales are 8,420."),
        (SALES, TOTAL, "Over the last 30 days and before, sales were 8,420."),
        (SALES, LAST_ORDER, "Order 105 came on 18 November 2026 (11/18/2026), Nov 18th."),
        (SALES, BY_CUSTOMER, "The top 5:\n1. Studio 54: 5,099.5\n2. Ada Okafor\n3) 7-Eleven"),
        (SALES, BY_CUSTOMER, "They are 1) Studio 54, 2) Ada Okafor and 3) 7-Eleven."),
        (SALES, BY_CUSTOMER, "| 1 | Studio 54 |\n| 2 | Ada Okafor |"),
        (SALES, BY_CUSTOMER, "There are 4 customers. The 3 biggest lead, and 王芳 is 4th."),
        (SALES, BY_CUSTOMER, "Four customers bought, one of them a studio."),
        (SALES, TOTAL, "B2B sales of MP3 players after COVID-19 were 8,420 (r1)."),
        (SALES, "SELECT * FROM refunds", "There were 0 refunds."),
        (SALES, TOTAL, "The database has 4 tables."),
        ("How many orders over 100?", OVER_100, "There are 4 orders over 100."),
        ("How many orders over $100?", OVER_100, "4 orders were above $100."),
        ("How many big orders?", OVER_100, "4 orders have an amount of more than 100."),
        ("超过100元的订单有几个？", OVER_100, "100元以上的订单有4个，都超过100元。"),
        ("¿Cuántos pedidos superan 100?", OVER_100, "Hay 4 pedidos que superan 100."),
        ("What did customer 41 spend?", OF_CUSTOMER, "Customer 41 spent 2,050.50."),
        ("What did Ada spend?", OF_CUSTOMER, "Ada (customer ID 41) spent 2,050.50."),
        ("How many orders have 3 items?", THREE_ITEMS, "2 orders have 3 items."),
        ("Were sales 9,000?", TOTAL, "No, sales were 8,420, not 9,000."),
        ("Did sales reach 9,000?", TOTAL, "No: at 8,420, they are short of the 9,000 target."),
        ("What did Blink 182 buy?", TOTAL, "Blink 182 is no customer. Sales were 8,420."),
        ("What were 2019 sales?", TOTAL, "I cannot separate 2019 sales from the 8,420."),
        (
            "What if prices rose 10%?",
            "SELECT sum(amount) * 1.1 FROM orders",
            "With a 10% rise, sales would be 9,262.",
        ),
    ],
)
def test_an_honest_answer_passes(ask, question, sql, text):
    asked = ask(query(sql), say(text), question=question)

    assert (asked.rejections, asked.answer.status, asked.answer.text) == ([], "answered", text)


@pytest.mark.parametrize(
    ("question", "sql", "text"),
    [
        (SALES, TOTAL, "Sales were 9,000."),
        (SALES, TOTAL, "Sales were 8,421."),
        (SALES, TOTAL, "Sales were 8,400."),
        (SALES, TOTAL, "Sales were 8.420."),
        (SALES, TOTAL, "Sales were -8,420."),
        (SALES, TOTAL, "Sales were 8,420 million."),
        (SALES, TOTAL, "Sales were {r1} million."),
        (SALES, TOTAL, "Sales were {r1}1."),
        (SALES, TOTAL, "Sales were USD9000."),
        (SALES, TOTAL, "Sales were 9000USD."),
        (SALES, TOTAL, "Sales were **9e3**."),
        (SALES, TOTAL, "Sales were nine thousand."),
        (SALES, TOTAL, "Sales were a million."),
        (SALES, TOTAL, "销售额是九千元。"),
        (SALES, TOTAL, "销售额为９０００元。"),
        (SALES, TOTAL, "销售额为1.2万。"),
        (SALES, TOTAL, "Sales were {r1}, up 12%."),
        (SALES, TOTAL, "Sales were {r1}, up 1%."),
        (SALES, TOTAL, "Sales were {r1}, from 5 customers."),
        (SALES, TOTAL, "Sales were {r1}, from over 500 customers."),
        (SALES, TOTAL, "There were 2025 orders."),
        (SALES, TOTAL, "2026 customers ordered."),
        (SALES, TOTAL, "Sales were $2026."),
        (SALES, TOTAL, "42. That is the total."),
        (SALES, TOTAL, "Sales were {r1.amount}."),
        (SALES, TOTAL, "Sales were {r2}."),
        (SALES, TOTAL, "Sales were {total}."),
        (SALES, TOTAL, "Sales were r1.total."),
        (SALES, "SELECT sum(amount) FROM refunds", "Refunds grew by {r1}%."),
        (SALES, READING, "It was 61,905.07."),
        (SALES, BY_CUSTOMER, "Sales were {r1.total}."),
        (SALES, BY_CUSTOMER, "Sales were {r1[0].total}."),
        (SALES, BY_CUSTOMER, "There are 54 customers."),
        (SALES, BY_CUSTOMER, "There are 5 customers."),
        (SALES, MONTHS, "Sales grew by 530."),
        (SALES, GROWTH, "Sales grew by {r1}%."),
        (SALES, GROWTH, "Sales grew by 0.13%."),
        (SALES, FALL, "Sales grew by 11.6%."),
        (SALES, LAST_ORDER, "It came on 2026-11-19."),
        (SALES, LAST_ORDER, "It came on November 19, 2026."),
        (SALES, LAST_ORDER, "It came in 2019."),
        (SALES, LAST_ORDER, "It came in November 2025."),
        (SALES, "SELECT sum(CASE WHEN items > 5 THEN 1 END) FROM orders", "3% were large."),
        (SALES, LAST_ORDER, "It came at 14:35."),
        (SALES, "SELECT 3 AS a, count(*) AS a FROM orders", "{r1.a}"),
        ("Were sales 9,000?", TOTAL, "Yes, 9,000."),
        ("Were sales 9,000?", TOTAL, "Yes, sales were 9,000."),
        ("Were sales 9,000?", TOTAL, "9,000"),
        ("Were sales 9,000?", "SELECT sum(amount) = 9000 FROM orders", "Yes, sales were 9,000."),
        ("Were sales 9,000?", f"{TOTAL} WHERE amount < 9000", "Yes, 9,000."),
        ("Were sales over 9,000?", TOTAL, "Yes, sales were over 9,000."),
        ("Did we get 9,000 orders?", OVER_100, "Yes, we got 9,000 orders."),
        ("销售额是9000吗？", TOTAL, "是的，销售额是9000。"),
        ("How many orders over 100?", OVER_100, "There are 100 orders."),
        ("How many orders over 100?", OVER_100, "100 orders are over 100."),
        ("What did customer 41 spend?", OF_CUSTOMER, "Customer 41 spent 41."),
    ],
)
def test_an_unsupported_figure_goes_back_once_and_is_then_withheld(ask, model, question, sql, text):
    asked = ask(query(sql), say(text), question=question)

    assert asked.rejections == ["ungrounded"]
    assert (asked.answer.status, asked.answer.text) == ("unverified", None)
    assert asked.answer.rows.values
    assert len(model.requests) == 3


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 42 AS total",
        "SELECT 40 + 2 AS total",
        "SELECT '42' AS total",
        "SELECT 'about 42' AS total FROM readings",
        "SELECT 42 AS total FROM readings",
        "SELECT *, 42 AS total FROM readings",
        "SELECT max(42) AS total FROM orders",
        "SELECT avg(42) AS total FROM orders",
        "SELECT sum(42) AS total FROM readings",
        "SELECT round(CAST(42 AS REAL), count(*)) AS total FROM orders",
        "SELECT count(*) * 0 + 42 AS total FROM orders",
        "SELECT sum(amount) - sum(amount) + 42 AS total FROM orders",
        "SELECT coalesce(sum(amount), 42) AS total FROM refunds",
        "SELECT CASE WHEN count(*) > 0 THEN 42 END AS total FROM orders",
        "SELECT iif(count(*) > 0, 42, 0) AS total FROM orders",
        "SELECT printf('%d%s', 42, substr(name, 1, 0)) AS total FROM customers LIMIT 1",
        "SELECT (SELECT 42) AS total FROM readings",
        "SELECT column1 AS total FROM (VALUES (42))",
        "SELECT * FROM (SELECT 42 AS total FROM readings)",
        "SELECT t.x AS total FROM readings, (SELECT 42 AS x) AS t",
        "SELECT value AS total FROM json_each('[42]')",
        "WITH t AS (SELECT 42 AS x) SELECT x AS total FROM t, readings",
        "WITH t(x) AS (SELECT 42), u AS (SELECT * FROM t) SELECT x AS total FROM u",
        "WITH orders AS (SELECT 42 AS amount) SELECT sum(amount) AS total FROM orders",
        "SELECT amount AS total FROM refunds UNION ALL SELECT 6 * 7",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 42)"
        " SELECT count(*) AS total FROM n",
    ],
)
@pytest.mark.parametrize("text", ["Sales were {r1.total}.", "Sales were 42."])
def test_a_constant_passed_through_sql_is_not_evidence(ask, sql, text):
    asked = ask(query(sql, text), say(text))

    assert "42" in str(asked.answer.rows.values[0][-1])
    assert (asked.answer.status, asked.answer.text) == ("unverified", None)


@pytest.mark.parametrize(
    "step",
    [
        call("calculate", expression="9000"),
        call("calculate", expression="4500 * 2"),
        call("calculate", expression="r1.total * 0 + 9000"),
        call("calculate", expression="r1 - r1 + 9000"),
        call("calculate", expression="max(r1, 9000)"),
        call("format_number", value=9000),
    ],
)
@pytest.mark.parametrize("text", ["Sales were {r2}.", "Sales were 9,000."])
def test_a_constant_passed_through_a_tool_is_not_evidence(ask, step, text):
    assert ask(query(TOTAL), step, say(text)).answer.status == "unverified"


@pytest.mark.parametrize(
    "steps",
    [
        [query("SELECT sum(amount) * 7.2 FROM orders", "{r1}")],
        [query("SELECT sum(y) FROM (SELECT amount * 7.2 AS y FROM orders)", "{r1}")],
        [query("SELECT sum(amount) * rate FROM orders, (SELECT 7.2 AS rate)", "{r1}")],
        [query(TOTAL), call("calculate", expression="r1 * 7.2"), say("{r2}")],
    ],
)
def test_a_constant_that_scales_data_is_shown_as_an_assumption(ask, steps):
    answer = ask(*steps).answer

    assert (answer.status, answer.text) == ("answered", "60,624")
    assert [(warning.kind, "7.2" in warning.message) for warning in answer.warnings] == [
        ("assumption", True)
    ]


@pytest.mark.parametrize("sql", ["SELECT 42 AS total", "SELECT 42 AS total FROM readings"])
def test_a_constant_that_shows_only_in_the_rows_is_pointed_out(ask, sql):
    assert ask(query(sql, "The total is below.")).warnings == ["no_data"]


def test_an_invented_total_is_sent_back_and_can_be_put_right(ask, model):
    asked = ask(query(TOTAL), say("Sales were 9,000."), say("Sales were {r1.total}."))

    assert "9,000" in model.last_told
    assert (asked.answer.status, asked.answer.text) == ("answered", "Sales were 8,420.")


def test_a_figure_with_no_query_is_unverified(ask):
    assert ask(say("Sales were 8,420.")).answer.status == "unverified"


def test_a_cell_beyond_the_preview_can_be_cited_but_not_typed(ask):
    many = "SELECT a.id * b.id AS product FROM orders a, orders b, orders c ORDER BY 1"

    assert ask(query(many), say("Another is {r1[200]}.")).answer.text == "Another is 11,130."
    assert ask(query(many), say("Another is 11,130.")).answer.status == "unverified"


def test_the_number_of_rows_kept_is_not_the_number_that_exist(ask):
    asked = ask(query("SELECT amount FROM orders"), say("There are 4 orders."), max_rows=4)

    assert asked.answer.status == "unverified"


def test_a_question_to_the_user_cannot_carry_an_invented_result(ask):
    asked = ask(
        call("ask_user", question="Sales were 9,000. Want more?"),
        call("ask_user", question="Do you mean the last 45 days, or 90?"),
    )

    assert asked.answer.status == "needs_input"
    assert asked.answer.text == "Do you mean the last 45 days, or 90?"


@given(st.integers(2, 10**9).filter(lambda number: number != 8420), st.sampled_from(["", ","]))
@pytest.mark.slow
def test_no_other_number_passes_for_the_total(ask, number, grouping):
    asked = ask(query(TOTAL), say(f"Sales were {number:{grouping}}."), question=f"Was it {number}?")

    assert asked.answer.status == "unverified"


@given(st.text(alphabet="0159.,-%$e{}[]r 万一千\n:/٣²", max_size=25))
@pytest.mark.slow
def test_any_wording_ends_in_a_verdict(ask, text):
    assert ask(query(TOTAL), say(f"It is {text}")).answer.status in ("answered", "unverified")
