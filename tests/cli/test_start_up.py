"""What a command loads, its help, and its completion. How long it takes is a benchmark's matter."""

import re
import shlex

import pytest
import typer
from support.scripted import query, titled
from support.servers import wait_until

from nlsql.cli.app import app, examples_for

TOTAL = "SELECT sum(amount) FROM orders"


def imported(nlsql, *arguments, env=None):
    done = nlsql.process(*arguments, env=(env or {}) | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0
    return set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE))


@pytest.mark.slow
def test_a_command_imports_only_what_it_needs(nlsql, model, shop_env):
    model.script(query(TOTAL, "{r1}"))
    heavy = {"openai", "httpx2", "sqlalchemy", "duckdb", "sqlglot", "pydantic"}

    def of(*arguments):
        return heavy & imported(nlsql, *arguments, env=shop_env)

    assert of("Sales?", "--save", "sales") == {"openai", "httpx2", "sqlglot", "pydantic"}
    assert of("sql", TOTAL) == of("run", "sales") == {"sqlglot", "pydantic"}
    assert heavy & imported(nlsql, "demo") == {"sqlglot", "pydantic"}
    assert of("--help") == of("--version") == set()


def test_help_is_grouped_and_its_examples_can_be_parsed(nlsql):
    shown, program = nlsql("--help").stdout, typer.main.get_command(app)
    assert [heading in shown for heading in ("Query", "Set up", "Examples:")] == [True] * 3

    for name in program.list_commands(None):
        for example in (examples_for(name) or "").split("\n\n")[1:]:
            words = shlex.split(example.partition("<")[0])[1:]
            program.get_command(None, name).make_context(name, words[name != "ask" :])


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("st", "stats"),
        ("--priv", "--private"),
        ("-d demo --vot", "--votes"),
        ("sql --format j", "jsonl"),
    ],
)
def test_the_shell_can_complete(nlsql, typed, offered):
    words = {"COMP_WORDS": f"nlsql {typed}", "COMP_CWORD": str(len(typed.split()))}

    done = nlsql.process(env={"_NLSQL_COMPLETE": "complete_bash", **words})

    assert offered in done.stdout.split()


def test_the_checks_on_wording_load_while_the_model_writes(nlsql, model, shop_env, tmp_path):
    imports = tmp_path / "imports.txt"

    def reply(request):
        wait_until(lambda: "nlsql.grounding.claims" in imports.read_text())
        return titled(TOTAL)

    model.script(reply)
    with imports.open("w") as stderr:
        env = shop_env | {"PYTHONPROFILEIMPORTTIME": "1"}
        assert nlsql.start("Sales?", env=env, stderr=stderr).wait() == 0

    listed = imports.read_text()
    assert listed.index("openai.resources.chat") < listed.index("nlsql.grounding")
