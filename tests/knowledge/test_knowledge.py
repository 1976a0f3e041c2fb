"""The user's own words, and the routes that they approve."""

import json
import shutil

import pytest
from support.data import FIXTURES, make_sqlite
from support.program import Terminal
from support.scripted import call, query, say

TOTAL = "SELECT sum(amount) AS total FROM orders"
POLICY = "# Returns\n\nThe refund window is 45 days.\n\n# Delivery\n\nParcels go by bicycle.\n"


def test_a_glossary_that_fits_is_sent_whole_and_only_what_the_sql_follows_is_named(
    asking, model, nlsql
):
    glossary = '"big spender" = "Has a GMV over 1000"\nGMV = "sum(orders.amount)"\nchurn = "Unused"'

    result = asking("Who are our Big Spenders?", {"glossary.toml": glossary})

    assert "- GMV: sum(orders.amount)\n- churn: Unused" in model.system_prompt
    assert result["knowledge"] == [{"kind": "definition", "name": "GMV"}]
    assert "The SQL follows the definition “GMV”." in nlsql("log", "last").stdout
    assert "search_knowledge" not in str(model.requests)


def test_a_long_glossary_is_searched_by_term_synonym_and_words(asking, model):
    glossary = "".join(f'term{n} = "Some filler about nothing much"\n' for n in range(500))
    glossary += 'whale = "Has a GMV over 1000"\nchurn = "Stopped buying"\nspoilage = "Waste"\n'
    glossary += (
        '[GMV]\ndefinition = "Gross value"\n[AOV]\ndefinition = "Mean"\nsynonyms = ["客单价"]'
    )
    replies = call("search_knowledge", query="waste"), query(TOTAL, "{r1}")

    asking("Which whales stopped? 客单价呢", {"glossary.toml": glossary}, *replies)

    assert all(f"- {term}" in model.system_prompt for term in ("whale", "GMV", "AOV", "churn"))
    assert "filler" not in model.system_prompt
    assert "definition: spoilage: Waste" in str(model.requests[1])


def test_a_chinese_term_is_found_inside_a_sentence(asking, model):
    asking("上个月的客单价是多少？", {"glossary.toml": '["销售"]\n"客单价" = "avg(amount)"'})

    assert "客单价: avg(amount)" in model.system_prompt


def test_notes_stand_beside_their_tables_and_columns(asking, model):
    notes = 'refunds = "Filled nightly"\n[Orders.columns]\nAmount = "Includes tax"'

    asking("Sales?", {"tables.toml": notes})

    assert "amount real /* Includes tax */" in model.system_prompt
    assert "/* Filled nightly */" in model.system_prompt


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glossary.toml", 'moisture = "The value in readings"'),
        ("tables.toml", 'readings = "Of moisture"'),
        ("domains.toml", 'moisture = ["read*"]'),
    ],
)
def test_knowledge_guides_the_search(nlsql, shop, name, content):
    (nlsql.folder / name).write_text(content)

    _, found = nlsql.json("schema", "moisture", "-d", shop, "--knowledge", ".")

    assert found["tables"][0]["name"] == "readings"


def test_documents_enter_the_prompt_and_can_be_searched(asking, model):
    result = asking(
        "How long is the refund window?",
        {
            "policies/shop.md": POLICY,
            "中文.txt": "包裹由自行车配送，偏远地区除外，周末不发货。".encode("gbk"),
        },
        call("search_knowledge", query="配送"),
        say("The refund window is 45 days."),
    )

    assert ("45 days" in model.system_prompt, "bicycle" in model.system_prompt) == (True, False)
    assert "自行车" in model.last_told
    assert result["answer"] == "The refund window is 45 days."
    assert [reference["name"] for reference in result["knowledge"]] == [
        "policies/shop.md",
        "中文.txt",
    ]


def test_a_figure_in_a_document_is_no_evidence_for_another(asking):
    result = asking("The refund window?", {"a.md": POLICY}, query(TOTAL), say("We had 45 orders."))

    assert result["status"] == "unverified"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_document_reads_the_same_however_it_is_saved(asking, model, encoding):
    text = "The café’s refund window is 45 days – no longer.\r\nAsk at the counter.\r\n"

    asking("The refund window?", {"A.TXT": text.encode(encoding)})

    assert "The café’s refund window is 45 days – no longer.\nAsk" in model.system_prompt


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "folder k does not exist"),
        ({"glossary.toml": 'big spender = "x"'}, 'needs "quotes"'),
        ({"glossary.toml": '客单价 = "x"'}, 'needs "quotes"'),
        ({"glossary.toml": 'term = ["x"]'}, 'write term as "term" = "definition"'),
        ({"tables.toml": 'orders.amount = "x"'}, "orders.amount: Unknown key"),
        ({"examples.toml": '[[examples]]\nquestion = "x"'}, "examples.1.sql: Field required"),
        ({"huge.md": b"x" * 21 * 2**20}, "more than 20 MB"),
    ],
    ids=range(7),
)
def test_a_bad_folder_names_the_cause(asking, files, message):
    assert message in asking("Sales?", files)["error"]


def test_a_link_out_of_the_folder_is_not_followed(asking, nlsql):
    (nlsql.folder / "private.txt").write_text("Sales secrets")
    (nlsql.folder / "k").mkdir()
    (nlsql.folder / "k/notes.md").symlink_to("../private.txt")

    assert "outside the knowledge folder" in asking("Sales?", {})["error"]


def test_a_database_brings_its_own_knowledge(nlsql, model, shop, shop_env):
    nlsql.configure(f'[databases.shop]\nurl = "{shop}"\nknowledge = "words"')
    (nlsql.home / "words").mkdir()
    (nlsql.home / "words/glossary.toml").write_text('takings = "sum(amount)"')
    model.script(query(TOTAL, "{r1}"))

    assert "follows the definition “takings”." in nlsql("Takings?", env=shop_env).stdout


def test_an_example_is_given_if_it_is_similar_and_still_fits(asking, model):
    pairs = [
        ("What are sales in Narnia?", f"{TOTAL} WHERE customer_id = 41"),
        ("What are sales in Gondor?", "SELECT sum(dropped) AS dropped FROM orders"),
        ("List the readings", "SELECT value FROM readings"),
    ]
    files = {
        "examples.toml": "".join(f'[[examples]]\nquestion = "{q}"\nsql = "{s}"\n' for q, s in pairs)
    }

    asking("What are sales in Oz?", files)
    assert [sql in model.system_prompt for _, sql in pairs] == [True, False, False]

    asking("What are sales in Oz?", files, options=["--private"])
    assert "WHERE customer_id = ?" in model.system_prompt
    assert "Narnia" not in model.system_prompt


def test_only_an_approved_run_is_learned_from_until_it_is_forgotten(nlsql, model, shop_env):
    sql = TOTAL + " WHERE placed_on >= {{start of month -1}} AND placed_on < {{start of month}}"

    def is_remembered():
        model.script(query(TOTAL, "{r1}"))
        nlsql("Tell me last month's sales", "--today", "2027-03-10", "--no-log", env=shop_env)
        return ">= '2027-02-01' AND placed_on < '2027-03-01'" in model.system_prompt

    model.script(query(sql, "{r1}"))
    _, result = nlsql.json("What were sales last month?", "--today", "2026-12-15", env=shop_env)
    assert not is_remembered()
    assert nlsql("approve", result["run"]).returncode == 0
    assert is_remembered()
    assert "What were sales last month?" in nlsql("memory").stdout
    assert nlsql("forget", nlsql.json("memory")[1]["id"]).returncode == 0
    assert not is_remembered()


def test_a_correction_is_kept_only_if_it_runs(nlsql, model, shop_env):
    model.script(say("It is 9,000."))
    nlsql("Sales?", env=shop_env)
    attempts = [
        (),
        ("--sql", "SELECT nope FROM orders"),
        ("--sql", "DROP TABLE orders"),
        ("--sql", TOTAL),
    ]

    assert [nlsql("approve", "last", *arguments).returncode for arguments in attempts] == [
        2,
        1,
        3,
        0,
    ]
    assert nlsql.json("memory")[1]["sql"] == [TOTAL]


def test_the_repl_approves_a_correction(nlsql, model, shop_env):
    model.script(query("SELECT count(*) FROM orders", "{r1}"))
    repl = Terminal(nlsql, shop_env)
    try:
        repl.enter("Sales?", "1 row")
        repl.enter(TOTAL, "8420")
        repl.enter(r"\good", "Approved")
    finally:
        repl.process.close(force=True)

    kept = json.loads(nlsql("memory", "-f", "json").stdout)
    assert (kept["question"], kept["sql"]) == ("Sales?", [TOTAL])


def test_an_example_of_format_1_is_used_while_it_fits(nlsql, model, shop, shop_env):
    (nlsql.home / "state/memory").mkdir(parents=True)
    shutil.copy(FIXTURES / "formats/memory.v1.toml", nlsql.home / "state/memory/0a1b2c3d.toml")
    changed = make_sqlite(shutil.copy(shop, nlsql.folder), "ALTER TABLE orders RENAME items TO n")
    model.script(say("Done."))

    used = [
        nlsql.json("Items sold?", "-d", database, env=shop_env)[1]["knowledge"]
        for database in (shop, changed)
    ]

    assert used == [[{"kind": "example", "name": "How many items were sold?"}], []]


def test_without_an_encoder_the_model_is_told_to_look_in_the_schemas_language(ask, model, tmp_path):
    names = [f"{first}{second}_{'x' * 90}" for first in "abcdefghij" for second in "klmnopqrst"]
    script = "".join(f"CREATE TABLE {name} (id INTEGER);" for name in [*names, "volcanoes"])
    replies = (
        call("lookup_schema", query="volcano"),
        query("SELECT count(*) FROM volcanoes", "{r1}"),
    )

    ask(*replies, question="有几座火山？", db=[str(make_sqlite(tmp_path / "many.db", script))])

    assert "translate the question's subjects" in model.system_prompt
    assert "CREATE TABLE volcanoes" not in model.system_prompt
    assert "CREATE TABLE volcanoes" in str(model.requests[1])
