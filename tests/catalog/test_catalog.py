"""Large schemas, the cache, and what the model is told of the values."""

import json
import sqlite3
from contextlib import closing
from itertools import islice, product

import pytest
from support.data import make_sqlite
from support.engines import on, on_each
from support.scripted import call, query, say, titled

from nlsql.session import Session

CORE = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
INSERT INTO customers VALUES (1, 'Ada Okafor', 'São Paulo'),
    (2, 'Jo', 'Köln'), (3, '王芳', '乌鲁木齐');
CREATE TABLE products (id INTEGER PRIMARY KEY, title TEXT);
CREATE TABLE link (a INT REFERENCES customers, b INT REFERENCES Products (ID));
CREATE TABLE ShipmentLegs (carrierName TEXT);
CREATE TABLE txn_hdr (dscnt_amt REAL);
CREATE TABLE t17 /* 发票的开具记录 */ (c1 TEXT /* 税率 */);
CREATE TABLE x9 /* one row for each warranty claim */ (c1 TEXT, c2 TEXT);
INSERT INTO x9 VALUES ('Zanzibar', 'a');
CREATE TABLE dim_supplier (supplier_key INT, label TEXT);
CREATE TABLE fact_rebate (supplier_key INT, billing_cust_id INT, valid INT);
CREATE VIEW broken AS SELECT * FROM gone;
"""
EVENTS = "".join(f"CREATE TABLE events_2024_{n:02} (at TEXT, kind TEXT);" for n in range(1, 25))
SYLLABLES = ["ka", "lo", "mi", "zu", "fe", "wy", "qo", "ji", "xa", "vu"]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    names = map("".join, islice(product(SYLLABLES, repeat=3), 1000))
    # They have no text to sample, so that a search reaches every value however busy the machine.
    filler = "".join(f"CREATE TABLE {name} (id INT, {name}_rank INT, made INT);" for name in names)
    path = tmp_path_factory.mktemp("large") / "large.db"
    return str(make_sqlite(path, f"BEGIN; {filler} {CORE} {EVENTS} COMMIT;"))


@pytest.fixture(scope="module")
def on_large(open_session, large):
    with open_session(db=[large]) as session:
        yield session


def prompt_for(question, session, model, *replies):
    model.script(*replies, say("Done."))
    list(session.ask(question))
    return model.system_prompt


@pytest.mark.parametrize(
    ("question", "tables"),
    [
        ("Which customer likes each product?", {"customers", "products", "link"}),
        ("legs of a shipment, by carrier", {"ShipmentLegs"}),
        ("total discount on transactions", {"txn_hdr"}),
        ("How many warranty claims?", {"x9"}),
        ("平均税率是多少？", {"t17"}),
        ("有多少客户？", {"customers"}),
        ("What happened in Zanzibar?", {"x9"}),
    ],
)
def test_a_search_finds_the_tables(on_large, question, tables):
    found = on_large.workspace().catalog(None).search(question)

    assert {table.name for table in found[: len(tables)]} == tables


def test_a_large_schema_gives_a_small_prompt_with_its_joins(on_large, model):
    prompt = prompt_for("Which customer likes each product?", on_large, model)

    assert len(json.dumps(model.requests[0])) < 15_000
    assert "link (a int REFERENCES customers(id), b int REFERENCES products(id))" in prompt
    assert "There are 1,033 tables" in prompt
    assert "lookup_schema finds the rest" in prompt


def test_lookup_schema_finds_what_was_left_out(on_large, model):
    prompt = prompt_for("Customers?", on_large, model, call("lookup_schema", query="carrier"))

    assert "carrierName" not in prompt
    assert "carrierName" in model.last_told


def test_joins_are_inferred_where_none_are_declared(on_large, model):
    prompt = prompt_for("Rebates?", on_large, model)

    assert (
        "(supplier_key int /* likely joins dim_supplier(supplier_key) */, "
        "billing_cust_id int /* likely joins customers(id) */, valid int)"
    ) in prompt


def test_look_alikes_are_one_entry_and_each_can_be_queried(on_large, model):
    prompt = prompt_for("Events?", on_large, model, query("SELECT count(*) FROM events_2024_07"))

    assert prompt.count("CREATE TABLE events_") == 1
    assert "24 separate tables have these columns: events_2024_01," in prompt
    assert "r1: 1 row" in model.last_told


def test_a_follow_up_keeps_the_tables_of_the_question_before(nlsql, model, shop_env, large):
    model.script(titled("SELECT count(*) FROM txn_hdr"))
    nlsql("How many?", env=shop_env | {"NLSQL_DB": large})
    nlsql("And for customers?", "--continue", env=shop_env)

    assert "CREATE TABLE txn_hdr" in model.requests[1]["messages"][0]["content"]


def test_a_very_wide_table_keeps_the_columns_that_are_asked_about(ask, model, tmp_path):
    columns = ", ".join(f"measure_{number} REAL" for number in range(1500))
    path = make_sqlite(tmp_path / "w.db", f"CREATE TABLE wide ({columns}, rainfall REAL)")

    ask(say("Done."), question="Mean rainfall?", db=[str(path)])

    assert "rainfall real" in model.system_prompt
    assert "more columns" in model.system_prompt
    assert len(model.system_prompt) < 10_000


@pytest.mark.slow
def test_the_cache_follows_the_schema_and_can_be_lost(nlsql, large, tmp_path):
    path = tmp_path / "copy.db"
    with closing(sqlite3.connect(large)) as source, closing(sqlite3.connect(path)) as copy:
        source.backup(copy)

    def best(words, *options):
        done = nlsql("schema", words, "-d", path, "--limit", 1, "-f", "json", *options)
        return json.loads(done.stdout)["tables"][0]["name"], "Indexing 1,03" in done.stderr

    assert [best("zanzibar"), best("zanzibar")] == [("x9", True), ("x9", False)]
    assert best("zanzibar", "--refresh") == ("x9", True)
    cached = list((nlsql.home / "cache/catalogs").iterdir())
    assert {path.stat().st_mode & 0o777 for path in cached} == {0o600}
    for each_file in cached:
        content = each_file.read_bytes()
        each_file.write_bytes(content[:200] + bytes(5000) + content[5200:])
    assert best("zanzibar") == ("x9", True)
    make_sqlite(path, "DROP VIEW broken; ALTER TABLE x9 RENAME TO islands")
    assert best("zanzibar") == ("islands", True)


@on_each("sqlite", "duckdb", "postgresql")
def test_an_open_session_notices_a_change(backend, open_session, model):
    with open_session(db=[backend.url]) as session:
        before = prompt_for("Lately?", session, model)
        backend.run(
            "CREATE TABLE latecomer (password VARCHAR(9));\nINSERT INTO latecomer VALUES ('zzz')"
        )
        try:
            after = prompt_for("Lately?", session, model, query("SELECT * FROM latecomer"))
        finally:
            backend.run("DROP TABLE latecomer")

    assert ("latecomer" in before, "latecomer" in after) == (False, True)
    assert "[hidden]" in model.last_told


@pytest.mark.parametrize("engine", [on("postgresql")])
def test_a_cached_catalog_never_outlives_a_function_becoming_unsafe(backend, nlsql):
    backend.run("CREATE FUNCTION calm() RETURNS int STABLE LANGUAGE sql AS 'SELECT 1'")
    try:
        codes = [nlsql("sql", "SELECT calm()", "-d", backend.url).returncode for _ in range(2)]
        backend.run("ALTER FUNCTION calm() VOLATILE")
        codes.append(nlsql("sql", "SELECT calm()", "-d", backend.url).returncode)
    finally:
        backend.run("DROP FUNCTION calm")

    assert codes == [0, 0, 3]


@pytest.mark.parametrize("engine", [on("postgresql")])
def test_partitions_are_left_to_their_parent(backend, ask, model):
    backend.run(
        "CREATE TABLE visits (n int) PARTITION BY LIST (n);\n"
        "CREATE TABLE visits_early PARTITION OF visits DEFAULT"
    )
    try:
        ask(say("Done."), db=[backend.url])
    finally:
        backend.run("DROP TABLE visits")

    assert ("visits (" in model.system_prompt, "visits_early" in model.system_prompt) == (
        True,
        False,
    )


@on_each("postgresql")
@pytest.mark.parametrize("locks", [1, 2])
def test_a_table_that_could_not_be_sampled_is_tried_once_more(
    backend, open_session, model, monkeypatch, locks
):
    monkeypatch.setattr("nlsql.catalog.values._RETRY_SECONDS", 0)
    backend.run("CREATE TABLE gadgets AS SELECT 'widget' AS kind")

    def finds_it():
        with open_session(db=[backend.url]) as session:
            return bool(session.workspace().catalogs["postgres"].search("widget", is_thorough=True))

    try:
        with closing(backend.connect()) as holder:
            holder.execute("BEGIN; LOCK TABLE gadgets")
            assert not any(finds_it() for _ in range(locks))
        assert finds_it() == (locks == 1)
    finally:
        backend.run("DROP TABLE gadgets")


@on_each()
def test_the_model_sees_categories_dates_and_resembling_values(backend, ask, model):
    day = "'{}'" if backend.engine == "sqlite" else "DATE '{}'"
    backend.run(
        "CREATE TABLE trips (status VARCHAR(9), city VARCHAR(20), began DATE, token VARCHAR(9));\n"
        f"INSERT INTO trips VALUES ('Paid', 'São Paulo', {day.format('2024-01-05')}, 'zzz'),"
        f" ('Paid', 'Recife', {day.format('2025-03-01')}, 'zzz'), ('void', 'Natal', NULL, 'zzz')"
    )
    try:
        ask(say("Done."), question="Trips to sao paulo?", db=[backend.url])
    finally:
        backend.run("DROP TABLE trips")

    assert "trips.status: 'Paid', 'void'\n" in model.system_prompt
    assert "trips.began: '2024-01-05' to '2025-03-01'" in model.system_prompt
    assert "trips.city = 'São Paulo'" in model.system_prompt
    assert "zzz" not in model.system_prompt


@pytest.mark.parametrize(
    ("words", "value"),
    [
        ("koln", "Köln"),
        ("okafor", "Ada Okafor"),
        ("Ada Okaphor", "Ada Okafor"),
        ("住在乌鲁木齐的", "乌鲁木齐"),
    ],
)
def test_a_value_is_found_as_people_type_it(on_large, model, words, value):
    assert f"= '{value}'" in prompt_for(f"customers: {words}", on_large, model)


def test_a_large_table_is_sampled_at_both_ends_and_a_view_not_at_all(ask, model, tmp_path):
    path = make_sqlite(
        tmp_path / "big.db",
        """CREATE TABLE log AS
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 30000)
        SELECT iif(i = 15000, 'middle', iif(i = 30000, 'last', 'usual')) AS kind FROM n;
        CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 'a' UNION ALL SELECT i FROM n)
        SELECT max(i) AS m FROM n""",
    )

    ask(say("Done."), db=[str(path)])

    assert "log.kind: 'usual', 'last' and maybe others" in model.system_prompt


@pytest.mark.parametrize("engine", [on("postgresql")])
def test_a_locked_table_does_not_hold_up_the_question(backend, ask):
    with backend.connect() as other, other.transaction():
        other.execute("LOCK TABLE audit_log")
        answer = ask(query("SELECT count(*) FROM orders", "{r1}"), db=[backend.url]).answer

    assert answer.status == "answered"


def test_nothing_is_sampled_in_private_or_when_each_query_is_confirmed(open_session, model):
    with (
        open_session(private=True) as private,
        Session(
            private.settings.model_copy(update={"private": False}), approve=lambda *_: True
        ) as confirming,
    ):
        prompts = [prompt_for("ada okafor?", settings, model) for settings in (private, confirming)]

    assert ["Okafor" in prompt or "Values" in prompt for prompt in prompts] == [False, False]


def test_values_follow_the_data_and_stay_off_the_disk_if_asked(nlsql, model, shop_env, tmp_path):
    path = make_sqlite(tmp_path / "a.db", "CREATE TABLE t AS SELECT 'before' AS state")
    model.script(say("Done."))
    nlsql.configure("remember = false")
    nlsql("What?", "-d", path, env=shop_env)
    assert b"before" not in nlsql.stored()

    nlsql.configure("")
    nlsql("What?", "-d", path, env=shop_env)
    make_sqlite(path, "UPDATE t SET state = 'after'")
    nlsql("What?", "-d", path, env=shop_env)

    assert "t.state: 'after'" in model.requests[-1]["messages"][0]["content"]
