"""The REPL, through a real pseudo-terminal and a terminal emulator's screen."""

import threading

import pexpect
import pytest
from support.program import Terminal
from support.scripted import call, http_error, query, say

from nlsql.cli.repl.is_sql import is_sql

TOTAL = "SELECT sum(amount) AS total FROM orders"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


@pytest.fixture
def open_repl(nlsql, shop_env):
    opened = []

    def open_repl(**variables):
        opened.append(Terminal(nlsql, shop_env | variables))
        return opened[-1]

    yield open_repl
    for terminal in opened:
        terminal.process.close(force=True)


def test_a_conversation_with_a_question_back_and_failures_on_the_way(open_repl, model):
    model.script(
        call("ask_user", question="Gross or net?"),
        query(TOTAL, "Sales were {r1}."),
        http_error(400, "The endpoint broke."),
        query("SELECT count(*) FROM orders", "{r3} orders, {r1} in all, {r2} at most."),
        query(TOTAL, "Afresh: {r1}."),
    )
    repl = open_repl()
    repl.wait_for("shop · scripted · 0 tokens")

    repl.enter("What were sales?", "Gross or net?", "reply>")
    repl.enter("Gross", "Sales were 8,420.", "220 tokens")
    repl.enter("select max(amount) from orders", "3200")
    repl.enter("DELETE FROM orders", "Only SELECT")
    repl.enter(r"\nonsense", "no command")
    repl.enter("Select the best customer", "The endpoint broke.")
    repl.enter("With how many orders", "6 orders, 8,420 in all, 3,200 at most.")
    assert "Gross or net?" in str(model.requests[-1])
    repl.enter(r"\new", "new conversation")
    repl.enter("Sales?", "Afresh: 8,420.")
    repl.process.sendeof()
    repl.process.expect(pexpect.EOF)
    assert repl.process.wait() == 0


@pytest.mark.slow
def test_ctrl_c_cancels_the_model_or_the_query_and_keeps_the_session(open_repl, model):
    is_over = threading.Event()
    model.script(lambda _: is_over.wait(60) and say("Late."))
    repl = open_repl()

    repl.type("Sales?\r", "Thinking")
    repl.type("\x03", "Cancelled.", "for help")
    is_over.set()
    model.script(query(ENDLESS))
    repl.type("Count?\r", "Running")
    repl.type("\x03", "Cancelled.", "for help")

    repl.enter(TOTAL, "8420")


@pytest.mark.slow
def test_the_commands(open_repl, model, nlsql):
    model.script(query(TOTAL, "{r1}"))
    repl = open_repl(EDITOR="sed -i s/sum/min/", VISUAL="")

    repl.enter(r"\?", r"\chart", r"\export")
    for command in (r"\dt", ".tables", "/tables"):
        repl.enter(command, "big_orders", "one row for each paid order")
    repl.enter(r"\d orders", "customer_id", "→ customers")
    repl.enter("Sales?", "8,420")
    repl.enter(r"\save sales", "Saved")
    repl.enter(r"\p", TOTAL)
    repl.enter(r"\e", "min(amount)", "50.5")
    repl.enter(r"\export my least.csv", "Wrote")
    repl.enter("SELECT items, amount FROM orders", "(6 rows)")
    repl.enter(r"\chart", "█")
    repl.enter(r"\format jsonl", "jsonl")
    repl.enter(TOTAL, '{"total": 8420.0}')
    repl.enter(r"\c missing.db", "does not exist", "shop ·")
    repl.enter(r"\c demo", "demo ·")
    repl.enter("SELECT count(*) AS n FROM products", '{"n": 16}')

    assert (nlsql.folder / "my least.csv").read_text() == "total\n50.5\n"
    assert nlsql.json("run", "sales")[1]["rows"] == [[8420]]


@pytest.mark.slow
def test_completion_paste_history_and_the_pager(open_repl, nlsql):
    repl = open_repl(PAGER="sed s/^/paged:/", MANPAGER="")

    repl.type("\\desc\t", r"\describe")
    repl.type(" refu\t", "refunds")
    repl.enter("", "order_id")
    repl.enter("\x1b[200~SELECT max(items)\nFROM orders\x1b[201~", "(1 row)")
    repl.enter("SELECT a.id FROM orders a, orders b, orders c", "paged:(216 rows)")
    repl.enter(r"\c nosuch://app:s3cret@127.0.0.1/shop", "Error")

    again = open_repl()
    again.type("\x12max(it", "SELECT max(items)")
    again.type("\x03\x0cSELECT o.placed\t", "o.placed_on")
    assert "s3cret" not in (nlsql.home / "state/history-1").read_text()


@pytest.mark.slow
def test_sql_over_several_lines_sizes_keys_and_a_report(open_repl, model, nlsql):
    model.script(query(TOTAL, "Sales were {r1}."))
    repl = open_repl()

    repl.enter("What were <b>sales</b>?", "8,420")
    repl.enter("SELECT max(amount) AS most, ';\r' AS mark\rFROM orders\rWHERE items < 9;", "2000")
    repl.enter("SELECT count(*) * 11 AS n FROM orders", "66")
    repl.enter("WHERE items = 3;", "22")
    repl.enter("SELECT count(*) * 101 AS n FROM orders WHERE id > 0", "606")
    repl.enter("and amount is null;", "is null")
    repl.enter("SELECT 111 * 5", "555")
    repl.enter("union all\rselect 111 * 7;", "555", "777")
    repl.enter("\x1b[200~SELECT 111 * 3;\nSELECT 111 * 4;\x1b[201~", "333", "444")
    repl.enter(r"\dt cust", "Rows")
    assert ["customers", "table", "4", "3"] in map(str.split, repl.text.splitlines())
    repl.enter(r"\d customers", "Primary key: (id)", "Referenced by: orders (customer_id)")
    for name in ("all.html", "all.md"):
        repl.enter(rf"\report {name}", "Wrote")
        report = (nlsql.folder / name).read_text()
        assert all(own in report for own in ("8,420", "items = 3", "mark"))
        assert "<b>sales" not in report

    assert len(model.requests) == 2


def test_charts_line_up_with_negatives_nulls_and_wide_characters(open_repl):
    repl = open_repl()

    repl.enter("VALUES ('王芳芳', 30), ('b', 10), ('c', NULL), ('d', -20)", "(4 rows)")

    bars = [
        [x for x, cell in sorted(line.items()) if cell.data == "█"]
        for _, line in sorted(repl.screen.buffer.items())
    ]
    most, some, negative = filter(None, bars)
    assert most[0] == some[0] == negative[-1] + 1
    assert len(most) > len(negative) > len(some)
    repl.enter("VALUES ('2026-01', 1), ('2026-02', NULL), ('2026-03', 8)", "(3 rows)  ▁ █")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("select name from customers", True),
        ("select * from ordrs", True),
        ("select 1", True),
        ("SELECT nme FROM customers WHERE", True),
        ("with t as (select id from orders) select id from t", True),
        ("-- mine\nselect id from orders", True),
        ("delete from orders", True),
        ("Select customers from Germany", False),
        ("Select the top 5 customers by sales", False),
        ("select name from customers?", False),
        ("Select amount totals", False),
        ("With refunds (if any), what were sales", False),
        ("From March to May", False),
        ("Drop in sales last month", False),
        ("Update me on sales", False),
    ],
)
def test_sql_is_told_from_english(shop_schema, line, expected):
    assert is_sql(line, [shop_schema]) is expected


@pytest.fixture(scope="module")
def shop_schema(open_session):
    with open_session() as session:
        return session.databases["shop"].schema
