"""A placeholder gives SQL a hidden cell, and gives the model and the disk none of it."""

import json

import pytest
from support.data import make_sqlite
from support.engines import connect, on_each
from support.scripted import query, say, titled

from nlsql.events import Action

PEOPLE = """
CREATE TABLE teams (id INTEGER PRIMARY KEY, city TEXT);
CREATE TABLE people (id INTEGER PRIMARY KEY, email TEXT, password TEXT, pay INTEGER,
    team_id INTEGER REFERENCES teams (id));
INSERT INTO teams VALUES (1, 'Oslo');
INSERT INTO people VALUES (1, 'quokka@example.org', 'wombat-77', 731942, 1),
    (2, 'bob@example.org', 'other', 5, 1);
"""
FIRST = query("SELECT email, password, pay FROM people ORDER BY id LIMIT 1")
BY_EMAIL = "SELECT id, team_id FROM people WHERE email = {{r1.email}}"


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    return make_sqlite(tmp_path_factory.mktemp("people") / "people.db", PEOPLE)


@pytest.fixture
def on_people(people, shop_env):
    return shop_env | {"NLSQL_DB": str(people)}


@pytest.mark.parametrize("options", [[], ["--private"]], ids=["masked", "private"])
@pytest.mark.slow
def test_no_use_of_a_hidden_cell_reaches_the_model_or_the_disk(nlsql, model, on_people, options):
    uses = [
        "SELECT {{r1.email}}, upper('{{r1.password}}'), substr({{r1.email}}, 1, 6)",
        "SELECT * FROM (SELECT replace({{r1.email}}, '@', ' ')) WHERE 1",
        "SELECT count(*) FILTER (WHERE email = {{r1.email}}), 1 FROM people",
        "SELECT word FROM (SELECT 'wom' || 'bat-77' AS word) WHERE word = {{r1.password}}",
        "SELECT w FROM (SELECT 'quo' || 'kka' || '@example.org' AS w) WHERE w = {{r1.email}}",
        "SELECT count(*) FROM teams WHERE city = {{r1.email}}",
        "SELECT json_extract('{}', {{r1.password}})",
        "SELECT id {{r1.password}} {{r1.password}} {{r1.email}} FROM people",
        "SELECT city FROM people WHERE email = {{r1.email}}",
        "SELECT sum(id) * {{r1.pay}} FROM teams WHERE id < {{r1.pay}}",
    ]
    secrets = ["quokka", "wombat", *(["731942"] if options else [])]
    for use in uses:
        model.script(FIRST, query(use), titled(BY_EMAIL), say('{"ok": true}'))
        asking = ["Who?", "--check", "--record", "home/run.jsonl", "--save", "who", *options]
        nlsql.home.mkdir(exist_ok=True)

        done = nlsql(*asking, env=on_people)
        nlsql("approve", "last", env=on_people)

        kept = (json.dumps(model.requests) + nlsql.stored().decode(errors="replace")).lower()
        assert [secret for secret in secrets if secret in kept] == [], use
        assert (done.returncode, "'quokka@example.org'" in done.stdout) == (0, True), use
    assert len(list((nlsql.home / "state/memory").glob("*.toml"))) == 1
    assert "'quokka@example.org'" in nlsql("run", "who").stdout


def test_a_filter_on_a_hidden_cell_leaves_the_rows_readable(ask, model, people):
    asked = ask(FIRST, query(BY_EMAIL, "Found."), db=[str(people)])

    assert "id | team_id\n1 | 1" in model.requests[-1]["messages"][-2]["content"]
    assert asked.of(Action)[-1].arguments["sql"].endswith("'quokka@example.org'")


def test_a_selected_hidden_cell_is_shown_to_the_user_alone(ask, people):
    answer = ask(FIRST, titled("SELECT {{r1.password}}", "It"), db=[str(people)]).answer

    assert (answer.text, "wombat" in answer.redacted_text) == ("It: wombat-77", False)


def test_a_repair_keeps_the_placeholder(ask, model, people):
    sql = "SELECT city FROM people WHERE email = {{r1.email}}"

    asked = ask(FIRST, query(sql, "Found."), db=[str(people)])

    assert asked.answer.rows.values == (("Oslo",),)
    assert "email = '{{r1.email}}'" in json.dumps(model.requests)


def test_a_continued_conversation_has_the_placeholder_and_can_be_saved(nlsql, model, on_people):
    model.script(FIRST, titled(BY_EMAIL))
    nlsql("Who?", env=on_people)
    model.script(titled("SELECT city FROM teams WHERE id = {{r2.team_id}}", "City"))

    nlsql("--continue", "Where?", "--save", "where", env=on_people)

    told = json.dumps(model.requests)
    assert ("{{r1.email}}" in told, "quokka" in told) == (True, False)
    assert "city: Oslo" in nlsql("run", "where").stdout


@on_each()
def test_no_engine_names_a_column_or_an_error_after_a_hidden_cell(backend):
    with connect(backend, secret=["customers.name"]) as session:
        workspace = session.workspace()
        told = [
            workspace.call("run_sql", {"sql": sql}).text
            for sql in (
                "SELECT name FROM customers WHERE id = 2",
                "SELECT {{r1.name}}, lower({{r1.name}})",
                "SELECT CAST({{r1.name}} AS decimal)",
            )
        ]

    assert "all [hidden]" in told[1]
    assert "brien" not in " ".join(told).lower()
