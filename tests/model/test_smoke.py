"""The smallest real model, through the real loop. Its query must run, but need not be right."""

import json
import shutil
import time

import pexpect
import pytest
from support.data import make_sqlite
from support.program import Program, Terminal

pytestmark = pytest.mark.smoke
MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
READING = "Reading the prompt"


@pytest.fixture(scope="module")
def downloaded(tmp_path_factory):
    first = Program(tmp_path_factory.mktemp("first"))
    first.process("Products?", "-d", "demo", "-m", MODEL, "--max-tokens", "1", timeout=600)
    return first.home / "cache/models"


@pytest.fixture
def nlsql(nlsql, downloaded):
    shutil.copytree(downloaded, nlsql.home / "cache/models")
    return nlsql


def ask(nlsql, question, *options):
    done = nlsql.process(question, "-m", MODEL, "-f", "json", *options, timeout=600)
    return json.loads(done.stdout), done.stderr


def prompts(nlsql):
    return list(nlsql.home.glob("cache/prompts/*"))


@pytest.mark.parametrize("protocol", ["auto", "json"])
def test_a_real_model_thinks_and_its_query_succeeds(nlsql, protocol):
    question = "List the names of the products."

    output, trace = ask(nlsql, question, "-d", "demo", "--protocol", protocol)

    assert output["status"] != "failed", output["error"]
    assert output["queries"], trace
    assert all(label in trace for label in ("Thought", "Action      run_sql", "Observation r1"))


def test_the_prompt_is_read_once_and_a_damaged_copy_again(nlsql, shop):
    first, trace = ask(nlsql, "How many orders are there?", "-d", shop)
    assert READING in trace
    kept = prompts(nlsql)
    assert [path.stat().st_mode & 0o077 for path in kept] == [0, 0]

    second, trace = ask(nlsql, "How many orders are there?", "-d", shop)
    assert (READING in trace, second["sql"]) == (False, first["sql"])

    for path in kept:
        with path.open("r+b") as file:
            file.seek(2**20)
            file.write(b"damage")
    third, trace = ask(nlsql, "How many orders are there?", "-d", shop)
    assert (READING in trace, third["sql"]) == (True, first["sql"])

    assert str(shop) in nlsql("cache").stdout
    nlsql("cache", "--clear")
    assert prompts(nlsql) == []


def test_no_schema_is_kept_if_nothing_is_to_be_remembered(nlsql, shop):
    nlsql.configure("remember = false")

    ask(nlsql, "How many orders are there?", "-d", shop)

    assert (len(prompts(nlsql)), str(shop) in nlsql("cache").stdout) == (1, False)


def test_the_repl_reads_the_prompt_before_any_question(nlsql, shop):
    terminal = Terminal(nlsql, {"NLSQL_DB": str(shop), "NLSQL_MODEL": MODEL})
    terminal.enter("SELECT 40 + 2 AS n;", "42")

    deadline = time.monotonic() + 120
    while len([path for path in prompts(nlsql) if not path.name.startswith(".")]) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.1)

    terminal.process.sendline(r"\q")
    terminal.process.expect(pexpect.EOF)
    assert terminal.process.wait() == 0


def test_a_question_in_any_language_finds_its_table_and_english_loads_nothing(nlsql):
    names = "singers airports volcanoes recipes teachers bicycles museums rivers hospitals planets"
    script = "".join(
        f"CREATE TABLE {name}{suffix} (title TEXT, {name[:3]}{suffix} INTEGER);"
        for name in names.split()
        for suffix in ("", "_old")
    )
    path, env = make_sqlite(nlsql.folder / "many.db", script), {"NLSQL_EMBEDDING_MODEL": ""}

    def first(question):
        done = nlsql.process("schema", question, "-d", path, "--limit", "1", env=env, timeout=600)
        return done.stdout.split()[2].removesuffix("_old"), done.stderr

    assert first("How many volcanoes are there?") == ("volcanoes", "")
    assert first("一共有多少个机场？")[0] == "airports"
    assert first("Сколько у нас учителей?")[0] == "teachers"
    assert first("Wie viele Fahrräder gibt es?")[0] == "bicycles"
