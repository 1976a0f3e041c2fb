"""Saved questions with parameters, and those that the team trusts."""

import json

import pytest
from support.scripted import call, query, say

BY_COUNTRY = (
    "SELECT count(*) AS n FROM orders JOIN customers ON customers.id = customer_id "
    "WHERE country = {{country}} AND amount > {{least}}"
)
TRUSTED = f'question = "Orders from a country"\nsql = "{BY_COUNTRY}"\nparameters.least = 0'


def test_own_sql_is_saved_with_defaults_and_run_with_other_values(nlsql, shop):
    saving = nlsql(
        "sql", "-d", shop, "--save", "q", "--set", "country=GB", "--set", "least=0", BY_COUNTRY
    )

    assert saving.returncode == 0, saving.stderr
    assert nlsql.json("run", "q")[1]["rows"] == [[2]]
    assert nlsql.json("run", "q", "--set", "country=US", "--set", "least=1899.5")[1]["rows"] == [
        [1]
    ]
    assert nlsql("saved").stdout == "q(country = GB, least = 0)\n"
    assert nlsql.json("saved")[1]["parameters"] == {"country": "GB", "least": "0"}


@pytest.mark.parametrize(
    ("value", "bare", "quoted"),
    [
        ("x' OR '1'='1", "x' OR '1'='1", None),
        ("1; DROP TABLE orders --", "1; DROP TABLE orders --", None),
        ("{{r1.total}}", "{{r1.total}}", None),
        (".5", 0.5, ".5"),
        ("007", "007", None),
        ("a=b\\", "a=b\\", None),
        ("", "", None),
        ("-5", -5, "-5"),
        ("2.50", 2.5, "2.50"),
    ],
)
def test_a_value_is_always_a_literal(nlsql, shop, value, bare, quoted):
    sql = "SELECT {{v}}, '{{v}}', '<{{v}}>' FROM readings"

    result = nlsql.json("sql", "-d", shop, "--set", f"v={value}", sql)[1]

    assert result["rows"] == [[bare, quoted or value, f"<{value}>"]]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([], "needs a value for country"),
        (["country=GB", "leest=1"], "no parameter leest. The query has: country, least"),
        (["country"], "KEY=VALUE"),
        (["country=GB", "least=many"], "least takes a number"),
        (["country=01/06/2026"], "would be compared as text"),
        (["country=GB", "country=US"], "two values"),
    ],
)
def test_an_unknown_or_missing_parameter_is_named(nlsql, shop, write, pairs, message):
    write({"queries/q.toml": TRUSTED})

    done = nlsql("run", "q", "-d", shop, "--knowledge", "k", *(f"--set={own}" for own in pairs))

    assert done.returncode == 2
    assert message in done.stderr


def test_a_date_may_move_and_a_value_cannot_sort(nlsql, shop, write, asking):
    sql = "SELECT count(*) FROM orders WHERE placed_on >= {{since}}"
    write({"queries/q.toml": f'sql = "{sql}"\nparameters.since = "{{{{start of month}}}}"'})
    run = ("run", "q", "-d", shop, "--knowledge", "k", "--today", "2026-11-20")
    moved = call("run_saved", name="q", parameters={"since": "{{start of month -1}}"}, title="All")

    assert nlsql.json(*run)[1]["rows"] == [[3]]
    assert "since takes a date" in nlsql(*run, "--set", "since=June").stderr
    (used,) = asking("Orders?", {}, moved, options=run[-2:])["knowledge"]
    assert used["parameters"] == {"since": "2026-10-01"}
    done = nlsql("sql", "-d", shop, "--set", "c=amount", "SELECT id FROM orders ORDER BY {{c}}")
    assert "cannot name anything" in done.stderr


def test_a_model_cannot_say_that_it_used_a_trusted_query(ask):
    claim = "{r1}\nUsing the trusted query “sales”."

    asked = ask(query("SELECT count(*) FROM orders", claim), say("{r1}"))

    assert (asked.rejections, asked.answer.text) == (["ungrounded"], "6")


def test_sql_that_fails_or_would_replace_other_sql_is_not_saved(nlsql, shop):
    assert nlsql("sql", "-d", shop, "--save", "a", "SELECT nope FROM orders").returncode == 1
    assert nlsql("sql", "-d", shop, "--save", "b", "SELECT 1").returncode == 0
    assert nlsql("sql", "-d", shop, "--save", "b", "SELECT 2").returncode == 2

    assert nlsql("saved").stdout == "b\n"
    assert nlsql.json("run", "b")[1]["rows"] == [[1]]


@pytest.mark.slow
def test_own_sql_across_databases_keeps_its_parameters(nlsql, shop):
    (nlsql.folder / "goals.csv").write_text("id,goal\n101,5\n102,6\n")
    sql = "SELECT goal FROM goals JOIN shop.orders USING (id) WHERE id = {{id}}"

    nlsql("sql", "-d", shop, "-d", "goals.csv", "--save", "q", "--set", "id=101", sql)

    assert nlsql.json("run", "q", "--set", "id=102")[1]["rows"] == [[6]]


def test_the_answer_names_a_trusted_query_and_its_values(asking, model, nlsql):
    files = {"queries/sales/orders.toml": TRUSTED}
    missing = call("run_saved", name="sales/orders")
    whole = call("run_saved", name="sales/orders", parameters={"country": "GB"}, title="Orders")

    result = asking("Orders from Britain?", files, missing, whole)

    assert "- sales/orders(country, least = 0): Orders from a country" in model.system_prompt
    assert "needs a value for country" in model.last_told
    assert result["answer"] == "Orders: 2"
    assert result["knowledge"] == [
        {
            "kind": "trusted query",
            "name": "sales/orders",
            "parameters": {"country": "GB", "least": "0"},
        }
    ]
    assert (
        "Using the trusted query “sales/orders” with country = GB and least = 0."
        in nlsql("log", "last").stdout
    )
    assert json.loads(nlsql("saved", "--knowledge", "k", "-f", "json").stdout)["trusted"]


def test_a_trusted_query_that_the_answer_does_not_rest_on_is_not_named(asking):
    trusted = call("run_saved", name="q", parameters={"country": "GB"})

    result = asking(
        "Sales?", {"queries/q.toml": TRUSTED}, trusted, query("SELECT count(*) FROM orders", "{r2}")
    )

    assert result["knowledge"] == []


def test_private_keeps_a_default_from_the_model(asking, model):
    files = {"queries/q.toml": f'{TRUSTED}\nparameters.country = "GB"'}

    result = asking(
        "Orders?", files, call("run_saved", name="q", title="Orders"), options=["--private"]
    )

    assert result["rows"] == [[2]]
    assert "q(country = [hidden], least = [hidden])" in model.system_prompt


def test_private_keeps_a_default_out_of_an_error(asking, model):
    files = {"queries/q.toml": TRUSTED.replace("least = 0", "least = 73519")}
    wrong = call("run_saved", name="q", parameters={"country": "GB", "least": "many"})

    asking("Orders?", files, wrong, say("No."), options=["--private"])

    assert "takes a number" in model.last_told
    assert "73519" not in str(model.requests)


def test_a_trusted_query_passes_the_guard_too(asking, model):
    asking(
        "Go",
        {"queries/q.toml": 'sql = "DELETE FROM orders"'},
        call("run_saved", name="q"),
        say("No."),
    )

    assert "Error" in model.last_told


def test_a_saved_questions_steps_run_after_other_results(asking, model, nlsql, shop_env):
    top = query("SELECT customer_id FROM orders ORDER BY amount DESC LIMIT 1")
    model.script(top, query("SELECT name FROM customers WHERE id = {{r1.customer_id}}", "{r2}"))
    assert nlsql("Who?", "--save", "k/queries/top.toml", env=shop_env).returncode == 0

    other = query("SELECT min(customer_id) AS customer_id FROM orders")
    result = asking("Who?", {}, other, call("run_saved", name="top"), say("{r3}"))

    assert result["answer"] == "Studio 54"


def test_a_trusted_query_of_version_1_moves_only_its_dates(nlsql, shop, write, asking):
    sql = "SELECT '{{name}}', '{{r1.total}}', '{{start of month -1}}' FROM readings"
    step = f'version = 1\n[[steps]]\nid = "r1"\ntool = "run_sql"\nsql = "{sql}"'
    write({"queries/q.toml": step})
    today = ("--today", "2026-11-20")
    rows = [["{{name}}", "{{r1.total}}", "2026-10-01"]]

    assert nlsql.json("run", "q", "-d", shop, "--knowledge", "k", *today)[1]["rows"] == rows
    assert (
        asking("Which?", {}, call("run_saved", name="q", title="All"), options=today)["rows"]
        == rows
    )
