"""What an agent gets from each tool. One server answers them all."""

import json

import pytest
from mcp import MCPError
from support.agent import kinds, served
from support.data import FIXTURES, make_sqlite

from nlsql.language.tokens import count_tokens

pytestmark = pytest.mark.xdist_group("mcp")
EMAIL, PASSWORD = "ada.okafor@example.org", "hunter2-CANARY"
PEOPLE = f"""
CREATE TABLE people (id INTEGER, name TEXT, email TEXT, password TEXT, note TEXT);
INSERT INTO people VALUES (2033735037361704962, 'Ada', '{EMAIL}', '{PASSWORD}', 'Mail {EMAIL}');
"""
SERIES = "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {})"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("mcp")


@pytest.fixture(scope="module")
def agent(home):
    shop = make_sqlite(home / "shop.db", (FIXTURES / "shop.sql").read_text("utf-8") + PEOPLE)
    (knowledge := home / "knowledge" / "queries").mkdir(parents=True)
    (knowledge.parent / "rules.toml").write_text(
        '[[rules]]\ntext = "Tiny refunds are tests"\ntable = "refunds"\nwhere = "amount > 1"'
    )
    (knowledge.parent / "glossary.toml").write_text(
        '[takings]\ndefinition = "After a fee"\nsql = "sum(orders.amount - orders.items)"'
    )
    (knowledge.parent / "policy.md").write_text("Returns are accepted for 45 days.")
    (knowledge / "spent.toml").write_text(
        'question = "What one customer spent"\n'
        'sql = "SELECT sum(amount) AS spent FROM orders WHERE customer_id = {{customer}}"'
    )
    (knowledge / "login.toml").write_text(
        'sql = "SELECT name FROM people WHERE password = {{password}}"\n'
        f'parameters.password = "{PASSWORD}"'
    )
    with served(home / "home", "--db", shop, "--knowledge", knowledge.parent) as agent:
        yield agent


def test_the_tools_are_the_loops_and_only_read(agent):
    tools = agent.request("list_tools").tools

    assert [tool.name for tool in tools] == [
        *("run_sql", "lookup_schema", "calculate", "format_number"),
        *("search_knowledge", "run_saved", "check_answer"),
    ]
    assert all(tool.annotations.read_only_hint and tool.output_schema for tool in tools)
    assert "title" not in str([(tool.description, tool.input_schema) for tool in tools])


def test_the_instructions_and_resources_hold_the_schema_and_the_knowledge(agent):
    for text in ("sqlite", "2026-12-15", "Tiny refunds are tests", "takings"):
        assert text in agent.client.instructions
    schema, knowledge = (agent.read(own.uri) for own in agent.request("list_resources").resources)
    assert "CREATE TABLE orders" in schema
    assert schema == agent("lookup_schema")["text"]
    assert all(text in knowledge for text in ("amount > 1", "spent(customer)", "policy.md"))
    with pytest.raises(MCPError, match="nlsql://schema"):
        agent.read("nlsql://nothing")
    assert agent.request("list_resource_templates").resource_templates == []


def test_a_draft_comes_back_with_its_citations_filled_in(agent):
    months = agent.sql(
        "SELECT sum(amount) FILTER (WHERE placed_on < '2026-11-01') AS october,"
        " sum(amount) FILTER (WHERE placed_on >= '2026-11-01') AS november FROM orders"
    )
    assert (months["rows"], months["row_count"], months["warnings"]) == ([[3950, 4470]], 1, [])
    r = months["id"]
    change = agent("calculate", expression=f"{r}.november - {r}.october")
    assert change["value"] == 520
    assert agent("format_number", value=change["id"], currency="EUR")["value"] == "€520.00"

    draft = f"Sales rose {{{r}.november / {r}.october - 1:percent}}, to {{{r}.november}}."
    checked = agent("check_answer", draft=draft)
    assert (checked["answer"], checked["rests_on"]) == ("Sales rose 13.2%, to 4,470.", [r])
    for false in (draft.replace("rose", "fell"), "Sales were 9,127."):
        checked = agent("check_answer", draft=false)
        assert (checked["supported"], "answer" in checked) == (False, False)
        assert checked["problems"]


def test_a_draft_is_held_to_its_own_results_alone(agent):
    orders = agent.sql("SELECT sum(items) AS items FROM orders")["id"]
    agent.sql("SELECT max(amount) AS most FROM orders")

    assert not agent("check_answer", draft="We sold 31 items.")["supported"]
    assert agent("check_answer", draft="We sold 31 items.", results=[orders])["rests_on"] == [
        orders
    ]
    assert not agent("check_answer", draft=f"We sold {{{orders}}} items for 3,200.")["supported"]


def test_the_length_of_a_preview_is_not_the_count(agent):
    agent.sql(f"{SERIES.format(200)} SELECT n AS id, amount FROM s, orders WHERE orders.id = 101")

    drafts = (f"There are {count} orders." for count in (20, 21, 200))
    assert [agent("check_answer", draft=own)["supported"] for own in drafts] == [False, False, True]


def test_a_problem_names_the_cell_that_the_agent_cited(agent):
    r = agent.sql(
        "SELECT name, sum(amount) AS spent FROM orders JOIN customers ON customers.id = customer_id"
        " GROUP BY 1 ORDER BY 2 DESC"
    )["id"]

    checked = agent("check_answer", draft=f"Ada Okafor spent {{{r}[1].spent:currency USD}}.")

    assert f"{r}[1].spent is 5099.5 (Studio 54)" in checked["problems"][0]


def test_no_reply_and_no_log_holds_a_masked_value(agent, home):
    r = (first := agent.sql("SELECT name, email, password, note FROM people"))["id"]
    replies = [
        first,
        agent.client.instructions,
        agent("run_saved", name="login"),
        agent("run_saved", name="login", parameters={"password": PASSWORD}),
        agent.sql(f"SELECT {{{{{r}.password}}}} AS copy"),
        agent.sql("SELECT json(password) FROM people"),
        agent("calculate", expression=f"{r}.password + 1"),
        agent("lookup_schema", query="ada okafor"),
        agent("check_answer", draft=f"{{{r}.password}} is the highest, at 77."),
        checked := agent("check_answer", draft=f"{{{r}.name}}: {{{r}.password}}. {{{r}.note}}"),
    ]

    assert checked["answer"] == "Ada: [hidden password]. Mail [hidden e-mail address]"
    logged = b"".join(path.read_bytes() for path in (home / "home").rglob("*.jsonl")).decode()
    assert "FROM people" in logged
    assert [own for own in (EMAIL, PASSWORD) if own in f"{replies}{logged}"] == []


def test_a_number_that_javascript_would_round_is_text(agent):
    reply = agent.sql("SELECT id, 0.1 + 0.2, 1e999, x'00ff' FROM people UNION SELECT 7, 1, 2, NULL")

    assert reply["rows"] == [
        ["7", 1, "2", None],
        ["2033735037361704962", 0.30000000000000004, "Infinity", "0x00ff"],
    ]


@pytest.mark.parametrize(
    "sql",
    [
        f"{SERIES.format(20_000)} SELECT n, 'row ' || n FROM s",
        f"{SERIES.format(50)} SELECT printf('%.9000c', 'z') FROM s",
        "SELECT " + ", ".join(f"printf('%.300c', '語') AS c{at}" for at in range(300)),
        f"{SERIES.format(50)} SELECT {', '.join(f'n / 7.0 + {at}' for at in range(900))} FROM s",
    ],
    ids=["long", "large cells", "wide", "many numbers"],
)
@pytest.mark.slow
def test_a_large_result_is_cut_and_says_so(agent, sql):
    reply = agent.sql(sql)

    assert len(json.dumps(reply, ensure_ascii=False).encode()) < 20_000
    assert reply["notes"]
    assert reply["row_count"] in (20_000, 50, 1)


@pytest.mark.parametrize(
    ("tool", "arguments", "kind", "hint"),
    [
        ("run_sql", {"sql": "DELETE FROM orders"}, "refused", "Only SELECT"),
        ("run_sql", {"sql": "SELECT amont FROM orders"}, "query", "orders.amount"),
        ("run_sql", {"query": "SELECT 1"}, "arguments", "sql"),
        ("ask_user", {"question": "Which?"}, "arguments", "no tool"),
        ("check_answer", {"draft": "It is {r99999}."}, "arguments", "no result r99999"),
    ],
)
def test_a_failure_says_what_to_do(agent, tool, arguments, kind, hint):
    reply = agent(tool, **arguments)

    assert (reply["kind"], hint in reply["error"], bool(reply["remedy"])) == (kind, True, True)


def test_checks_rules_and_definitions_hold(agent):
    assert kinds(agent.sql("SELECT sum(items) / count(*) FROM orders")) == ["integer_division"]
    assert kinds(agent.sql("SELECT count(*) FROM refunds")) == ["rule"]
    for sql, found in (("sum(amount - items)", []), ("sum(amount)", ["definition"])):
        reply = agent.sql(f"SELECT {sql} AS total FROM orders")
        assert kinds(reply) == []
        draft = f"They were {{{reply['id']}.total}}."
        assert kinds(agent("check_answer", draft=draft, question="What were takings?")) == found


def test_trusted_queries_and_documents_are_served(agent):
    reply = agent("run_saved", name="spent", parameters={"customer": 41})

    assert reply["rows"] == [[2050.5]]
    assert reply["follows"] == [{"kind": "trusted query", "name": "spent"}]
    assert "45 days" in agent("search_knowledge", query="returns")["text"]
    assert agent("check_answer", draft="Returns are accepted for 45 days.")["supported"]


@pytest.mark.slow
def test_the_whole_tool_list_is_short(tmp_path, shop):
    (knowledge := tmp_path / "knowledge" / "queries").mkdir(parents=True)
    (knowledge / "all.toml").write_text('sql = "SELECT 1"')
    (knowledge.parent / "notes.md").write_text("A note.")
    (tmp_path / "config.toml").write_text(
        f"[databases.shop]\nurl = '{shop}'\nknowledge = '{FIXTURES / 'dbt'}'"
    )
    with served(tmp_path, "-d", "shop", "-d", "demo", "--knowledge", knowledge.parent) as agent:
        tools = [
            own.model_dump_json(by_alias=True, exclude_none=True)
            for own in agent.request("list_tools").tools
        ]

    assert len(tools) == 8
    assert count_tokens(",".join(tools)) < 1500


def test_the_agent_is_told_when_its_sql_ran_in_duckdb(agent):
    first = agent.sql("SELECT id FROM orders")

    assert "DuckDB" not in str(first)
    assert "runs in DuckDB" in str(agent.sql(f"SELECT max(id) / 2 FROM {first['id']}")["notes"])
    assert "runs in DuckDB" in agent.sql(f"SELECT nope(id) FROM {first['id']}")["error"]
