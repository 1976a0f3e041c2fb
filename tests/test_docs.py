"""The examples in the manual, run as they are written."""

import re
import runpy
from pathlib import Path

import pytest
from support.program import Terminal
from support.scripted import query

from nlsql.cli.repl.commands import COMMANDS

DOCS = Path(__file__).parent.parent / "docs"
COUNT = "SELECT count(*) AS orders FROM orders WHERE ordered_on >= '{}' AND ordered_on < '{}'"
REPLIES = {
    "What are the dearest products?": query(
        "SELECT name, price FROM products ORDER BY 2 DESC LIMIT 2", "These."
    ),
    "How many products?": query("SELECT count(*) FROM products", "There are {r1} products."),
    "How many customers?": query("SELECT count(*) FROM customers", "There are {r1} customers."),
    "How many orders came last month?": query(
        COUNT.format("{{start of month -1}}", "{{start of month +0}}"), "{r1}"
    ),
    "And the month before?": query(COUNT.format("2026-10-01", "2026-11-01"), "{r2}"),
}


def examples(page):
    return re.findall(r"```console\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def demo_env(model, shop_env):
    model.script(lambda request: REPLIES[request["messages"][-1]["content"]])
    return shop_env | {"NLSQL_DB": "demo"}


@pytest.mark.parametrize("example", examples("scripting.md"), ids=lambda text: text[2:40])
@pytest.mark.slow
def test_a_scripting_example_prints_what_it_shows(nlsql, demo_env, example):
    lines = example.splitlines()

    done = nlsql.shell("\n".join(line[2:] for line in lines if line.startswith("$ ")), demo_env)

    assert done.stdout.splitlines() == [line for line in lines if not line.startswith("$ ")]


@pytest.mark.slow
def test_the_repl_example_runs(nlsql, demo_env):
    (example,) = examples("reference.md")
    repl = Terminal(nlsql, demo_env)
    try:
        for line in example.splitlines():
            repl.enter(line.removeprefix("nlsql> "), "Wrote" if "export" in line else " row")
            assert "Error" not in repl.text
    finally:
        repl.process.close(force=True)


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(nlsql):
    lines = "".join(examples("tutorial.md")).splitlines()

    done = nlsql.shell("\n".join(["exec 2>&1", *(line[2:] for line in lines if line[:2] == "$ ")]))

    assert done.stdout.splitlines() == [line for line in lines if not line.startswith("$ ")]


def test_the_page_of_options_is_up_to_date():
    page = runpy.run_path(str(DOCS / "make_options.py"))["page"]()

    assert (DOCS / "options.md").read_text("utf-8") == page, "Run: python docs/make_options.py"


def test_every_repl_command_is_documented():
    page = (DOCS / "reference.md").read_text("utf-8")
    assert [command for command in COMMANDS if f"`\\{command.names[0]}" not in page] == []


def test_the_python_example_runs(demo_env, monkeypatch, capsys):
    (example,) = re.findall(
        r"```python\n(.*?)```", (DOCS / "scripting.md").read_text("utf-8"), re.S
    )
    for name, value in demo_env.items():
        monkeypatch.setenv(name, value)

    exec(example, {})

    assert capsys.readouterr().out == (
        "answered There are 16 products. ((16,),)\nRunning run_sql\nThere are 400 customers.\n"
    )


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [*DOCS.glob("*.md"), DOCS.parent / "README.md"]:
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = (page.parent / name if name else page).read_text("utf-8", "replace")
            headings = [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                for heading in re.findall(r"^#+ (.*)", target, re.M)
            ]
            assert not anchor or anchor in headings, (page.name, name, anchor)
