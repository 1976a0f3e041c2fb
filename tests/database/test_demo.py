import re
import sqlite3
from contextlib import closing
from datetime import date
from decimal import ROUND_HALF_UP, Decimal

import pytest
from support.scripted import call, query, say

from nlsql.database.demo import build_demo


def read(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def compare_months(request):
    """As a model would, take the bounds from the prompt."""
    prompt = request["messages"][0]["content"]

    def sales(period):
        start, end = re.search(
            rf"^{period}, .*: >= ('.+') and < ('.+')$", prompt, re.MULTILINE
        ).groups()
        return f"sum(total) FILTER (WHERE ordered_on >= {start} AND ordered_on < {end})"

    return query(
        f"SELECT {sales('last month')} AS new, {sales('the month before last')} AS old FROM orders"
    )


@pytest.mark.parametrize(
    ("today", "last_month", "month_before"),
    [
        ("2026-08-14", "2026-07", "2026-06"),
        ("2027-01-01", "2026-12", "2026-11"),
        ("2027-02-28", "2027-01", "2026-12"),
    ],
)
@pytest.mark.parametrize(
    ("question", "wording"),
    [
        ("How much did last month's sales grow over the month before?", "Sales changed by {r3}."),
        ("上个月销售额比前个月涨了多少", "上个月销售额比前个月变化了{r3}。"),
    ],
)
def test_growth_is_queried_calculated_and_formatted(
    nlsql, model, tmp_path, today, last_month, month_before, question, wording
):
    shop = build_demo(tmp_path / "copy.sqlite", date.fromisoformat(today))
    orders = read(shop, "SELECT ordered_on, total FROM orders")
    new, old = (
        sum(Decimal(str(total)) for day, total in orders if day.startswith(month))
        for month in (last_month, month_before)
    )
    percent = ((new - old) / old * 100).quantize(Decimal("0.1"), ROUND_HALF_UP)
    model.script(
        compare_months,
        call("calculate", expression="r1.new / r1.old - 1"),
        call("format_number", value="r2", style="percent", decimals=1),
        say(wording),
    )

    code, output = nlsql.json(
        question, "-d", "demo", "--today", today, "-m", "scripted", "--base-url", model.url
    )

    assert (code, output["warnings"]) == (0, [])
    assert output["answer"] == wording.replace("{r3}", f"{percent}%")
    assert output["rows"] == [[pytest.approx(float(new)), pytest.approx(float(old))]]
    assert output["values"] == [{"expression": "r2", "value": pytest.approx(float(new / old - 1))}]


def test_the_shop_is_seeded_consistent_and_ends_today(tmp_path):
    one, other = (build_demo(tmp_path / name, date(2026, 3, 1)) for name in "ab")

    assert one.read_bytes() == other.read_bytes()
    span = read(one, "SELECT min(ordered_on), max(ordered_on) FROM orders")
    assert span == [("2024-03-01", "2026-03-01")]
    for violation in (
        "PRAGMA foreign_key_check",
        "SELECT id FROM refunds WHERE refunded_on > '2026-03-01'",
        "SELECT 1 FROM orders JOIN customers c ON c.id = customer_id"
        " WHERE ordered_on < signed_up_on",
        "SELECT 1 FROM orders o JOIN order_items ON order_id = o.id GROUP BY o.id"
        " HAVING abs(total - sum(quantity * unit_price)) > 0.001",
    ):
        assert read(one, violation) == []
