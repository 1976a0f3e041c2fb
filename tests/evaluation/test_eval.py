import json
import shutil
from decimal import Decimal

import pytest
from support.data import FIXTURES
from support.scripted import call, http_error, query, say, titled

from nlsql.core.compare import same_rows

IDS = "SELECT id, name FROM customers"
CASES = [
    {"question": "Total?", "sql": "SELECT sum(amount) FROM orders", "evidence": "Of amount"},
    {"question": "Names?", "sql": f"{IDS} WHERE id > 0", "database": "shop"},
    {"question": "Sorted?", "sql": f"{IDS} ORDER BY id DESC"},
    {"question": "Either?", "sql": "SELECT 1", "also_accepted": ["SELECT count(*) FROM orders"]},
]
REPLIES = {
    "Total?\nOf amount": titled("SELECT sum(amount) + 0.000001 * 0 AS t FROM orders", "Rows"),
    "Names?": titled("SELECT name, id FROM customers ORDER BY name", "Rows"),
    "Sorted?": titled(IDS, "Rows"),
    "Either?": query("SELECT nope FROM orders"),
}


@pytest.fixture
def evaluate(nlsql, model, shop, shop_env):
    (nlsql.folder / "cases.jsonl").write_text("\n".join(map(json.dumps, CASES)))
    mended = titled("SELECT count(*) FROM orders")
    model.script(lambda request: REPLIES.get(request["messages"][-1]["content"], mended))
    return lambda *options: nlsql(
        "eval", "cases.jsonl", "--databases", shop.parent, *options, env=shop_env
    )


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ([(1, "a"), (2, "b")], [("b", 2), ("a", 1.0)], True),
        ([(1, 2), (2, 3), (3, 1)], [(1, 1), (2, 2), (3, 3)], False),
        ([(1,), (1,), (2,)], [(1,), (2,), (2,)], False),
        ([(0.1 + 0.2, None)], [(None, Decimal("0.3"))], True),
        ([(10_000_001,)], [(10_000_002,)], False),
        ([(1, 2)], [(1,)], False),
        ([(None,)], [(0,)], False),
    ],
)
def test_rows_are_compared_and_not_their_layout(one, other, is_same):
    assert same_rows(one, other, is_ordered=False) is is_same


def test_an_evaluation_reports_its_figures_and_keeps_the_gold_sql_to_itself(evaluate, model, nlsql):
    (nlsql.folder / "examples.toml").write_text(
        f'[[examples]]\nquestion = "Names?"\nsql = "{CASES[1]["sql"]}"'
    )

    done = evaluate("-f", "json", "--knowledge", ".")

    summary = json.loads(done.stdout)
    assert (summary["right"], summary["first_try_rate"], summary["wrong_without_warning"]) == (
        3,
        0.5,
        1,
    )
    assert summary["interval"] == pytest.approx([0.301, 0.954], abs=0.001)
    assert summary["tools"] == {"run_sql": {"calls": 5, "valid_rate": 0.8, "used_rate": 0.8}}
    assert (summary["model_calls"], summary["input_tokens"]) == (5, 500)
    assert "4/4" in done.stderr
    assert "id > 0" not in str(model.requests)


def test_an_evaluation_resumes_repeats_compares_and_can_fail(evaluate, model):
    evaluate("-o", "a.json", "--limit", 2)
    assert evaluate("-o", "a.json", "--min-accuracy", 0.75).returncode == 0
    assert len(model.requests) == 5
    assert "other model" in evaluate("-o", "a.json", "--model", "other").stderr

    model.script(say("No idea."))
    done = evaluate("--compare", "a.json", "--repeat", 2, "--min-accuracy", 0.5, "-f", "json")

    summary = json.loads(done.stdout)
    assert (done.returncode, summary["attempts"], summary["stability"]) == (1, 8, 1)
    assert (sorted(summary["comparison"]["lost"]), summary["comparison"]["p_value"]) == (
        ["1", "2", "4"],
        0.25,
    )


@pytest.mark.slow
def test_a_case_may_be_on_several_sources(nlsql, model, shop, shop_env):
    (nlsql.folder / "vip.csv").write_text("id,tier\n1,gold\n2,silver\n")
    joined = "SELECT tier, (SELECT count(*) FROM customers) AS n FROM vip ORDER BY id"
    cases = [{"question": "Tiers?", "sql": joined + order} for order in ("", " DESC")]
    (nlsql.folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    model.script(lambda _: call("run_sql", sql=joined, title="Tiers", database="combined"))

    done = nlsql("eval", "cases.jsonl", "-d", shop, "-d", "vip.csv", "-f", "json", env=shop_env)

    assert (done.returncode, json.loads(done.stdout)["accuracy"]) == (0, 0.5)


def test_a_model_that_is_down_gives_no_verdicts(evaluate, model, nlsql):
    model.script(http_error(401, "No."))

    done = evaluate("-o", "a.json")

    assert (done.returncode, done.stdout) == (1, "")
    assert json.loads((nlsql.folder / "a.json").read_text())["attempts"] == []


def test_an_output_of_format_1_can_be_compared_with(evaluate, nlsql):
    shutil.copy(FIXTURES / "formats/eval.v1.json", nlsql.folder / "old.json")

    assert "On 1 shared cases" in evaluate("--compare", "old.json").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"question": "Q"}', "Line 1 of cases.jsonl is not a case. sql: Field required"),
        ("question,sql", "Invalid JSON"),
        ('{"question": "Q", "sql": "SELECT nope"}', "The SQL of case 1 fails"),
        ('{"question": "Q", "sql": "SELECT 1", "database": "gone"}', "has no database gone"),
    ],
)
def test_a_bad_case_names_the_cause(evaluate, nlsql, line, message):
    (nlsql.folder / "cases.jsonl").write_text(line)

    done = evaluate()

    assert (done.returncode, message in done.stderr) == (2, True)
