"""MetricFlow's SQL gives the rows of SQL that was written apart from it, on each engine."""

import re
from decimal import Decimal

import duckdb
import pytest
from support.data import FIXTURES
from support.engines import on_each
from support.scripted import call, lines, titled

pytestmark = pytest.mark.slow
PAID = "sum(CASE WHEN state = 'paid' THEN gross END)"
JOINED = "FROM sales JOIN shops ON code = sold_at"
BY_DAY = "SELECT date_day, sum(gross) FROM days JOIN sales ON sold_on <= date_day"
SQLITE, MYSQL = {"sqlite"}, {"mysql", "mariadb"}
# The arguments, DuckDB's SQL for the same rows, and the engines that get definitions instead.
CASES = [
    ({"metrics": ["takings"]}, f"SELECT {PAID} FROM sales", set()),
    (
        {"metrics": ["buyers", "receipts"], "by": ["shop__region"]},
        f"SELECT region, count(DISTINCT buyer), count(*) {JOINED} GROUP BY 1 ORDER BY 1",
        set(),
    ),
    (
        {"metrics": ["takings"], "by": ["shop"], "order": ["takings desc"], "limit": 2},
        f"SELECT sold_at, {PAID} FROM sales GROUP BY 1 ORDER BY 2 DESC LIMIT 2",
        set(),
    ),
    (
        {"metrics": ["cost"], "where": "sale__sold_on__month = {{start of month -1}} -- note"},
        "SELECT sum(cost) FROM sales WHERE sold_on >= '2026-11-01'",
        SQLITE,
    ),
    (
        {"metrics": ["cost"], "by": ["metric_time__week"]},
        "SELECT date_trunc('week', sold_on), sum(cost) FROM sales GROUP BY 1 ORDER BY 1",
        SQLITE | MYSQL,
    ),
    (
        {"metrics": ["cost"], "by": ["metric_time__year", "metric_time__quarter"]},
        "SELECT '2026-10-01', '2026-01-01', sum(cost) FROM sales",
        SQLITE,
    ),
    (
        {"metrics": ["basket"], "where": "shop__region = 'north' AND shop NOT LIKE '{% x %}'"},
        f"SELECT {PAID} / count(*) {JOINED} WHERE region = 'north'",
        set(),
    ),
    (
        {"metrics": ["basket"], "by": ["shop__region"]},
        f"SELECT region, {PAID} / count(*) {JOINED} GROUP BY 1 ORDER BY 1",
        MYSQL,
    ),
    ({"metrics": ["margin"]}, f"SELECT {PAID} - 1.25 * sum(cost) FROM sales", set()),
    (
        {
            "metrics": ["takings_growth"],
            "by": ["metric_time__month"],
            "where": "metric_time__month = {{start of month -1}}",
        },
        "SELECT '2026-11-01', sum(gross * IF(month(sold_on) = 11, 1, -1)) "
        "FROM sales WHERE state = 'paid'",
        SQLITE | MYSQL,
    ),
    (
        {"metrics": ["gross_to_date"], "by": ["metric_time__day"]},
        f"{BY_DAY} GROUP BY 1 ORDER BY 1",
        SQLITE,
    ),
    (
        {
            "metrics": ["gross_7_days"],
            "by": ["metric_time__day"],
            "where": "metric_time__day >= {{start of month -1}}",
        },
        f"{BY_DAY} AND sold_on > date_day - 7 WHERE date_day >= '2026-11-01' GROUP BY 1 ORDER BY 1",
        SQLITE,
    ),
]


def comparable(rows):
    def cell(value):
        is_number = isinstance(value, int | float | Decimal)
        return round(float(value), 3) if is_number else re.sub(r"[ T]00:00.*", "", str(value))

    return [list(map(cell, row)) for row in rows]


@on_each()
def test_simple_ratio_derived_and_cumulative_metrics(backend, engine, open_session, bakery):
    script = (FIXTURES / "bakery.sql").read_text(encoding="utf-8")
    backend.run(script.replace("'2026-", "DATE '2026-") if engine == "trino" else script)
    try:
        with (
            open_session(db=[backend.url], knowledge=str(FIXTURES / "dbt")) as session,
            duckdb.connect(bakery, read_only=True) as reference,
        ):
            for arguments, sql, declining in CASES:
                observation = session.workspace().call("query_metrics", arguments)
                if engine in declining:
                    assert "Write it with run_sql, from these definitions" in observation.text
                    assert "sales." in observation.text
                    continue
                assert observation.result, (arguments, observation.text)
                rows = observation.result.rows
                assert comparable(rows.values) == comparable(reference.sql(sql).fetchall()), (
                    arguments
                )
                assert not rows.caveats, arguments
    finally:
        backend.run("DROP TABLE shops;\nDROP TABLE sales;\nDROP TABLE days")


@pytest.fixture
def on_bakery(bakery):
    return {"db": [str(bakery)], "knowledge": str(FIXTURES / "dbt")}


def test_a_metric_answers_in_one_call_and_its_constants_are_no_assumption(ask, model, on_bakery):
    asked = ask(call("query_metrics", metrics=["margin"], title="Margin"), **on_bakery)

    assert "- takings: Takings; What paid sales brought in" in model.system_prompt
    assert (
        "Dimensions: metric_time, sale__sold_on, sale__state, shop__region" in model.system_prompt
    )
    assert asked.answer.text.startswith("Margin: ")
    assert [(own.kind, own.name) for own in asked.answer.knowledge] == [("metric", "margin")]
    assert not asked.warnings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metrics": ["taking"]}, "takings"),
        ({"metrics": ["cost"], "by": ["region"]}, "shop__region"),
        ({"metrics": ["cost"], "where": "1 = 1; DROP TABLE sales"}, "one statement"),
        ({"metrics": ["cost"], "where": "1 = 1 UNION SELECT 1"}, "one condition"),
        ({"metrics": ["cost"], "where": "getenv('HOME') = shop"}, "getenv"),
        ({"metrics": ["cost"], "where": "cost > 5"}, "only dimensions"),
        ({"metrics": []}, "at least one"),
    ],
)
def test_a_wrong_metric_query_is_explained(open_session, on_bakery, arguments, message):
    with open_session(**on_bakery) as session:
        observation = session.workspace().call("query_metrics", arguments)

    assert observation.failed
    assert message in observation.text


def test_a_saved_metric_query_moves_with_the_calendar(nlsql, model, shop_env, bakery, project):
    where = "metric_time__month = {{start of month -1}}"
    model.script(call("query_metrics", metrics=["receipts"], where=where, title="Receipts"))
    with duckdb.connect(bakery, read_only=True) as reference:
        ((october,),) = reference.sql(
            "SELECT count(*) FROM sales WHERE month(sold_on) = 10"
        ).fetchall()

    asked = nlsql(
        "Last month?",
        "-d",
        bakery,
        "--knowledge",
        "k",
        "--today",
        "2026-12-05",
        "--save",
        "q",
        env=shop_env,
    )

    assert asked.returncode == 0, asked.stderr
    assert nlsql.json("run", "q", "--today", "2026-11-05")[1]["rows"] == [[october]]


@pytest.mark.parametrize("lacks", ["the extra", "tools"])
def test_a_model_that_cannot_have_them_compiled_gets_definitions(
    ask, model, on_bakery, monkeypatch, lacks
):
    if lacks == "tools":
        ask(lines("SELECT count(*) FROM sales"), protocol="lines", **on_bakery)
    else:
        monkeypatch.setattr("nlsql.tools.query_metrics.find_spec", lambda _: None)
        ask(titled("SELECT count(*) FROM sales"), **on_bakery)

    assert "numerator takings, denominator receipts" in str(model.requests)
    assert "query_metrics" not in str(model.requests)


def test_a_search_finds_a_metric_with_no_manifest_beside_compiled_ones(
    nlsql, model, shop_env, bakery, project
):
    other = nlsql.home / "other"
    nlsql.configure(f"[databases.bakery]\nurl = '{bakery}'\nknowledge = 'other'")
    (other / "models").mkdir(parents=True)
    for name, text in {
        "dbt_project.yml": "name: other",
        "models/waste.yml": "metrics: [{name: waste, description: Unsold loaves}]",
        "notes.md": "The ovens are lit at four.",
    }.items():
        (other / name).write_text(text, encoding="utf-8")
    model.script(call("search_knowledge", query="loaves"), titled("SELECT count(*) FROM sales"))

    nlsql("Sales?", "-d", "bakery", "--knowledge", "k", env=shop_env)

    assert "query_metrics" in str(model.requests)
    assert "definition: waste: Unsold loaves" in str(model.requests[-1])
