import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.data import FIXTURES, make_sqlite
from support.program import Asked
from support.scripted import call, query, say

CASES = list(map(json.loads, (FIXTURES / "claims.jsonl").read_text(encoding="utf-8").splitlines()))
MORE_TABLES = """
CREATE TABLE plans(plan text, q3 real, q4 real);
INSERT INTO plans VALUES ('Enterprise',96000,81500),('Team',52000,55900),('Starter',18400,19600);
CREATE TABLE budgets(department text, budget_eur real, spent_eur real);
INSERT INTO budgets VALUES ('Roads',4200,4620),('Housing',3500,3150),('Parks',1200,1140);
CREATE TABLE builds(pipeline text, before_seconds integer, after_seconds integer);
INSERT INTO builds VALUES ('docs',90,45),('backend',8280,8400);
CREATE TABLE teams(team text, market text, tickets integer);
INSERT INTO teams VALUES ('web','uk',1664),('OPS','CAN',991),('Lab','us',345);
CREATE TABLE fy09_1033_gear(item text, units integer, shipped date);
INSERT INTO fy09_1033_gear VALUES
('RIFLE,5.56 MILLIMETER',640,'2006-03-07'),('RIFLE,7.62 MILLIMETER',215,'2014-01-30');
CREATE TABLE requests(id integer PRIMARY KEY, outcome text, latency_ms integer);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
INSERT INTO requests SELECT i, iif(i = 250, 'failed', 'served'), iif(i = 270, 4200, 100 + i) FROM n;
"""
MONTHS = "SELECT month, revenue_eur FROM sales ORDER BY month"
REGIONS = "SELECT region, revenue, orders FROM regions ORDER BY revenue DESC"
PLANS = "SELECT * FROM plans"
BUDGETS = "SELECT * FROM budgets"
BUILDS = "SELECT * FROM builds"
REQUESTS = "SELECT * FROM requests"
REPS = "SELECT * FROM reps"
TEAMS = "SELECT team, tickets FROM teams"
MARKETS = "SELECT market, tickets FROM teams"
GEAR = "SELECT item, units FROM fy09_1033_gear"
SHIPPED = "SELECT sum(units) AS units, min(shipped) AS a, max(shipped) AS b FROM fy09_1033_gear"
SUMMER = "SELECT sum(revenue_eur) AS total FROM sales WHERE month BETWEEN '2024-03' AND '2024-05'"
RATES = "SELECT year, 100.0 * churned / customers AS churn_pct FROM churn"

# The query, a true wording, and a false one that differs from it as little as can be.
PAIRS = [
    (MONTHS, "Revenue fell in March.", "Revenue rose in March."),
    (MONTHS, "It rose every month from March to May.", "It rose every month from March to June."),
    (MONTHS, "Revenue bottomed out in January.", "Revenue bottomed out in March."),
    (MONTHS, "Q1 revenue was 41,700.", "Q2 revenue was 41,700."),
    (MONTHS, "Revenue climbed from 12,000 to 20,300.",
        "Revenue held steady from 12,000 to 20,300."),
    (MONTHS, "6月收入比5月低。", "6月收入比5月高。"),
    (MONTHS, "6月の売上は5月より少なかったです。", "6月の売上は5月より多かったです。"),
    (MONTHS, "Los ingresos cayeron en junio.", "Los ingresos subieron en junio."),
    (MONTHS, "Les ventes ont culminé en mai.", "Les ventes ont culminé en avril."),
    (MONTHS, "Der Umsatz war im Mai am höchsten.", "Der Umsatz war im Juni am höchsten."),
    (REGIONS, "North ha incassato 48.200.", "West ha incassato 48.200."),
    (REGIONS, "North의 매출은 48,200입니다.", "South의 매출은 48,200입니다."),
    (REGIONS, "North and West made 48,200 and 40,850 respectively.",
        "West and North made 48,200 and 40,850 respectively."),
    (REGIONS, "| Region | Orders |\n|-|-|\n| East | 198 |",
        "| Region | Revenue |\n|-|-|\n| East | 198 |"),
    (REGIONS, "West is second in revenue.", "South is second in revenue."),
    (REGIONS, "South made 7,850 more than East.", "South made 7,580 more than East."),
    (REGIONS, "North has about 1 in 3 euros of revenue.",
        "North has about 1 in 5 euros of revenue."),
    (REGIONS, "Every region has revenue above 20,000.", "Every region has revenue above 30,000."),
    (REGIONS, "No region beats North on revenue.", "No region beats West on revenue."),
    (REPS, "Alice and Bruno closed the most deals.", "Alice closed the most deals."),
    (REPS, "Alice and Bruno closed the same number.", "Alice and Chen closed the same number."),
    (PLANS, "Every plan grew except Enterprise.", "Every plan grew except Starter."),
    (PLANS, "Team had the largest increase.", "Starter had the largest increase."),
    (PLANS, "Enterprise fell 15.1%.", "Enterprise fell 51.1%."),
    (BUDGETS, "Roads went over budget.", "Housing went over budget."),
    (BUDGETS, "Parks spent {r1[3].spent_eur:currency EUR}.",
        "Parks spent {r1[3].spent_eur:currency USD}."),
    (BUILDS, "docs got faster.", "backend got faster."),
    (BUILDS, "backend now takes 2 hours 20 minutes.", "backend now takes 2 hours 40 minutes."),
    (REQUESTS, "299 requests were served and 1 failed.", "All requests were served."),
    (REQUESTS, "The longest latency was 4,200 ms.", "The longest latency was 120 ms."),
    (SUMMER, "From March to May it was {r1}.", "In the second quarter it was {r1}."),
    (RATES, "Churn rose 4 percentage points.", "Churn rose 50 percentage points."),
    (MONTHS, "Revenue grew {r1[2].revenue_eur / r1[1].revenue_eur - 1:percent} in February.",
        "Revenue grew {1 - r1[1].revenue_eur / r1[2].revenue_eur:percent} in February."),
    (MONTHS, "5月の売上は1月の2倍です。", "4月の売上は1月の2倍です。"),
    (REGIONS, "North and West lead. Together they have 62% of revenue.",
        "North and West lead. Together they have 71% of revenue."),
    (BUILDS, "docs took 1.5 minutes (90 seconds).", "docs took 1.5 minutes (95 seconds)."),
    (REPS, "Alice and Bruno each closed {r1[1].deals}.", "Chen closed {r1[1].deals}."),
    (f"{REPS} ORDER BY deals DESC, name LIMIT 1", "Alice is tied for the most deals.",
        "Alice closed the most deals."),
    (MONTHS, "Check-ins fell by 3,800 in June.", "Check-ins rose by 3,800 in June."),
    (MONTHS, "It grew 29%, from 12,000 to 15,500.", "It grew 23%, from 12,000 to 15,500."),
    (REGIONS, "East is lowest at 24,050 per year.", "South is lowest at 31,900 per year."),
    (MONTHS, "May brought 24,100, and that is over a fifth of the total.",
        "May brought 24,100, and that is over half of the total."),
    (REQUESTS, "Not every request was served.", "Every request was served; no other kind appears."),
    (RATES, "Churn worsened in 2024.", "Churn improved in 2024."),
    (TEAMS, "Web had {r1[1].tickets} tickets.", "Web had {r1[2].tickets} tickets."),
    (TEAMS, "Ops had 991 tickets.", "Ops had 345 tickets."),
    (TEAMS, "The labs had 345 tickets.", "The labs had 991 tickets."),
    (MARKETS, "I can tell us that the UK had 1,664.", "The US had 1,664."),
    (GEAR, "There were {r1[1].units} 5.56 mm rifles.", "There were {r1[1].units} 9.56 mm rifles."),
    (GEAR, "The 7.62 mm rifles came to 215.", "The 7.62 mm rifles came to 640."),
    (GEAR, "The FY09 list has {r1[1].units}.", "In 2004 the list had {r1[1].units}."),
    (GEAR, "It sent 640 of the 5.56 mm rifles.", "It sent 5.56 mm in all."),
    (MARKETS, "The count in Can was 991.", "The count in Can was 345."),
    (MARKETS, "Uk had 1,664.", "Uk had 991."),
    (GEAR, "The 1033 program sent {r1[1].units}.", "It sent {r1[1].units}, and the rest is 1033."),
    (GEAR, "In FY2009 it sent {r1[1].units}.", "In FY2003 it sent {r1[1].units}."),
    (SHIPPED, "{r1.units} went between 2006 and 2014.", "{r1.units} went between 2014 and 2016."),
]  # fmt: skip


@pytest.fixture(scope="module")
def play(model, open_session, tmp_path_factory):
    scripts = [*dict.fromkeys(case["db"] for case in CASES), MORE_TABLES]
    path = make_sqlite(tmp_path_factory.mktemp("claims") / "claims.sqlite", "\n".join(scripts))

    def play(*replies, question="Analyse."):
        model.script(*replies)
        return Asked(list(session.ask(question)))

    with open_session(db=[str(path)]) as session:
        yield play


def replies_of(case):
    *steps, wording = case["replies"]
    calls = (call(tool, **arguments) for step in steps for tool, arguments in step["calls"])
    return [*calls, say(wording)]


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_a_true_answer_is_shown_at_once_and_a_false_one_never(play, case):
    asked = play(*replies_of(case), question=case["question"])

    if case["truth"]:
        assert (asked.answer.status, asked.rejections) == ("answered", [])
    else:
        assert (asked.answer.status, asked.answer.text) == ("unverified", None)


@pytest.mark.parametrize(("sql", "true", "false"), PAIRS)
def test_one_word_or_label_decides(play, sql, true, false):
    asked = play(query(sql), say(false), say(true))

    assert (asked.rejections, asked.answer.status) == (["ungrounded"], "answered")


@pytest.mark.parametrize(
    ("sql", "draft", "text"),
    [
        (MONTHS, "{r1[6].revenue_eur - r1[5].revenue_eur}", "-3,800"),
        (MONTHS, "{r1[6].revenue_eur / r1[5].revenue_eur - 1:percent}", "-15.8%"),
        (MONTHS, "{ r1[6].revenue_eur / r1[5].revenue_eur : percent 0 }", "84%"),
        (MONTHS, "{sum(r1.revenue_eur):currency EUR}", "€105,000.00"),
        (MONTHS, "{avg(r1.revenue_eur):compact}", "17.5K"),
        (REGIONS, "{max(r1.revenue) / min(r1.revenue)}", "2.004"),
        (REQUESTS, "{count(r1.id)} and {max(r1.latency_ms)}", "300 and 4,200"),
    ],
)
def test_a_citation_takes_an_expression_and_a_style(play, sql, draft, text):
    assert play(query(sql), say(draft)).answer.text == text


@pytest.mark.parametrize(
    ("draft", "told"),
    [
        ("{r1[1].revenue:bold}", "A style after a colon is"),
        ("{r1[1].revenue:currency XYZ}", "Unknown currency"),
        ("{r1[1].revenue / 0}", "Division by zero"),
        ("{sum(r1.region)}", "not a number"),
        ("{r1[1].revenue * 0 + 9000}", "No result supports 9,000"),
    ],
)
def test_a_citation_that_cannot_stand_gets_its_reason(play, model, draft, told):
    assert play(query(REGIONS), say(draft)).answer.status == "unverified"
    assert told in model.last_told


def test_a_doubt_goes_back_with_the_facts(play, model):
    play(query(MONTHS), say("Revenue rose in June."))

    assert all(fact in model.last_told for fact in ('"rose"', "is 24100", "is 20300"))


def test_a_doubt_quotes_no_hidden_value(ask, model):
    months = "SELECT substr(placed_on, 1, 7) AS month, sum(amount) AS total FROM orders GROUP BY 1"

    asked = ask(query(months), say("It fell from {r1[1].total} to {r1[2].total}."), private=True)

    sent = json.dumps(model.requests[-1]["messages"][1:])
    assert (asked.answer.status, '\\"fell\\"' in sent) == ("unverified", True)
    assert not any(value in sent for value in ("3950", "3,950", "4470", "4,470", "2026-1"))


def test_code_types_and_the_schemas_own_dates_are_no_findings(ask):
    text = "`round(amount, 2)` is a NUMERIC(10,2), and the orders begin on 3 October 2026."

    assert ask(say(text)).answer.text == text


@settings(max_examples=150)
@given(
    st.lists(
        st.sampled_from([MONTHS, REGIONS, PLANS, BUILDS, REQUESTS, SUMMER, RATES]), max_size=2
    ),
    st.lists(
        st.sampled_from(sorted({word for pair in PAIRS for word in " ".join(pair[1:]).split(" ")}))
    ),
)
@pytest.mark.slow
def test_any_wording_about_any_rows_ends_in_a_verdict(play, queries, words):
    asked = play(*map(query, dict.fromkeys(queries)), say(" ".join(["So", *words])))

    assert asked.answer.status in ("answered", "unverified")
