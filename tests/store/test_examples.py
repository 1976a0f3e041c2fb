"""An approved example stays with its own database."""

import json
import shutil
from datetime import date

import pytest
import tomli_w
from support.data import FIXTURES, TODAY, make_sqlite
from support.scripted import query, say

from nlsql.store.examples import approve, forget, recall

pytestmark = pytest.mark.slow
QUESTION = "What did Acme spend in total?"
SQL = "SELECT sum(amount) FROM data WHERE client = 'Acme'"
SHAPE = "WHERE client = ?"


@pytest.fixture
def clients(nlsql, model, shop_env):
    return Clients(nlsql, model, shop_env)


class Clients:
    """Two databases of the same name and shape."""

    def __init__(self, nlsql, model, env):
        self.nlsql, self.model, self.env = nlsql, model, env
        for client in "ab":
            (nlsql.folder / client).mkdir()
            make_sqlite(nlsql.folder / client / "data.db", "CREATE TABLE data (client, amount)")
            (nlsql.folder / client / "data.csv").write_text("client,amount\nOther,1\n")

    def ask(self, *databases, question=QUESTION, sql=SQL, options=()):
        self.model.script(query(sql, "Done."), say("Done."))
        chosen = [word for database in databases for word in ("-d", database)]
        self.nlsql(question, *chosen, "--today", TODAY, *options, env=self.env)

    def prompt(self, *databases):
        self.ask(*databases, question="What did Zed spend in total?", options=["--no-log"])
        return self.model.system_prompt

    def store_format_1(self, name="data"):
        example = {"question": QUESTION, "database": name, "sql": [SQL], "approved_on": TODAY}
        (folder := self.nlsql.home / "state/memory").mkdir(parents=True)
        (folder / "0a1b2c3d.toml").write_text(tomli_w.dumps({"version": 1} | example))

    def listed(self, *options):
        lines = self.nlsql("memory", "-f", "json", *options).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def path(self, client):
        return str(self.nlsql.folder.resolve() / client / "data.db")


def test_an_example_follows_its_file_and_not_its_name(nlsql, clients):
    clients.ask("a/data.db")
    nlsql("approve", "last")
    (nlsql.folder / "alias.db").hardlink_to(nlsql.folder / "a/data.db")

    assert SQL in clients.prompt("alias.db")
    assert "approved" not in clients.prompt("b/data.db")
    assert f"For {clients.path('a')}" in nlsql("memory").stdout

    clients.ask("b/data.db")
    nlsql("approve", "last")
    assert len(clients.listed()) == 2


def test_files_given_together_are_one_database_in_any_order(nlsql, clients):
    (nlsql.folder / "rates.csv").write_text("rate\n1\n")
    clients.ask("a/data.csv", "rates.csv")
    nlsql("approve", "last")

    assert SQL in clients.prompt("rates.csv", "a/data.csv")
    assert "Acme" not in clients.prompt("b/data.csv", "rates.csv")


def test_an_example_from_a_pipe_gives_only_its_shape(nlsql, model, shop_env):
    model.script(query(SQL.replace("data", "stdin"), "Done."), say("Done."))
    pipe = "printf 'client,amount\\nOther,1\\n' | nlsql"
    commands = [f"-d - '{QUESTION}'", "approve last", "-d - 'What did Zed spend in total?'"]

    done = nlsql.shell(" && ".join(f"{pipe} {command}" for command in commands), shop_env)

    prompt = model.requests[-1]["messages"][0]["content"]
    assert "only this SQL's shape" in done.stderr
    assert (SHAPE in prompt, "Acme" in prompt) == (True, False)


def test_format_1_is_placed_by_the_log_and_keeps_its_id(nlsql, clients):
    clients.ask("b/data.db", sql="SELECT sum(amount) FROM data")
    clients.ask("a/data.db")
    clients.store_format_1()

    assert "Acme" not in clients.prompt("b/data.db")
    assert SQL in clients.prompt("a/data.db")
    nlsql("approve", "last")
    (example,) = clients.listed()
    assert (example["id"], example["version"]) == ("0a1b2c3d", 2)
    assert example["sources"] == [clients.path("a")]
    assert (nlsql("forget", "0a1b").returncode, clients.listed()) == (0, [])


@pytest.mark.parametrize("asked_on", ["", "ab"], ids=["no evidence", "evidence for both"])
def test_format_1_that_cannot_be_placed_gives_only_its_shape(nlsql, clients, asked_on):
    for client in asked_on:
        clients.ask(f"{client}/data.db")
    clients.store_format_1()

    prompt = clients.prompt("b/data.db")

    assert (SHAPE in prompt, "Acme" in prompt) == (True, False)
    assert "For an unknown source" in nlsql("memory").stdout
    assert [(example["question"], example["sql"]) for example in clients.listed()] == [
        (QUESTION, [SQL])
    ]


@pytest.mark.parametrize("is_name_shared", [False, True])
def test_format_1_is_placed_by_a_configured_name_that_nothing_shared(
    nlsql, clients, is_name_shared
):
    nlsql.configure('[databases.data]\nurl = "../a/data.db"')
    if is_name_shared:
        clients.ask("b/data.db", question="Anything?")
    clients.store_format_1()

    assert clients.listed()[0]["sources"] == ([] if is_name_shared else [clients.path("a")])


def test_format_1_waits_for_the_configuration_that_has_its_name(nlsql, clients):
    (nlsql.folder / "work.toml").write_text('[databases.work]\nurl = "a/data.db"')
    config = ["--config", nlsql.folder / "work.toml"]
    clients.ask("work", options=config)
    clients.store_format_1("work")

    assert clients.listed()[0]["sources"] == []
    assert clients.listed(*config)[0]["sources"] == [clients.path("a")]


def test_the_sample_of_format_2_is_used_on_the_demo(nlsql, model, shop_env):
    (nlsql.home / "state/memory").mkdir(parents=True)
    shutil.copy(FIXTURES / "formats/memory.v2.toml", nlsql.home / "state/memory/0a1b2c3d.toml")
    model.script(say("Done."))

    nlsql("How many products cost more than 50?", "-d", "demo", env=shop_env)

    assert "WHERE price > 100" in model.system_prompt


def test_an_example_keeps_its_moving_dates_and_guesses_no_others(open_session):
    sql = "SELECT sum(amount) FROM orders WHERE placed_on BETWEEN '2026-11-01' AND "
    with open_session() as session:
        source = next(iter(session.databases.values())).source
    written = [sql + "{{ end of month - 1 }}"]
    example_id, _ = approve("What were sales last month?", source, written, "sqlite", TODAY)

    (example,) = recall(date(2027, 3, 10), [source])
    forget(example_id)

    assert example.queries == (sql + "'2027-02-28'",)
