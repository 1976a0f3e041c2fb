"""EXPLAIN, SHOW and DESCRIBE, and the labels of enums."""

import pytest
from support.data import make_sqlite
from support.engines import SERVERS, connect, on_each, rows, status
from support.scripted import query, say


@on_each("sqlite", "duckdb", *SERVERS, "clickhouse", "spark")
def test_a_query_is_explained_and_a_write_is_not(backend):
    before = backend.state()

    with connect(backend) as session:
        assert rows(session, "EXPLAIN SELECT sum(total) FROM orders;")
        for write in (
            "ANALYZE DELETE FROM orders",
            "(ANALYZE) INSERT INTO audit_log SELECT * FROM audit_log",
            "ANALYZE CREATE TABLE copy AS SELECT 1",
            "ANALYZE WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
            "EXPLAIN DELETE FROM orders",
            "SELECT 1; DELETE FROM orders",
        ):
            assert status(session, f"EXPLAIN {write}") == "refused", write

    assert backend.state() == before


@pytest.mark.parametrize(
    ("sql", "first"),
    [
        ("show tables like 'RE%';", ["readings", "refunds"]),
        ("SHOW SCHEMAS", ["main"]),
        ('DESC "customers"', ["id", "name", "country"]),
        ("SHOW COLUMNS FROM main.refunds", ["order_id", "amount"]),
        ("SHOW INDEX FROM orders", ["PRIMARY"]),
    ],
)
def test_show_and_describe_list_the_schema(nlsql, shop, sql, first):
    _, output = nlsql.json("sql", sql, "--db", shop)

    assert ([row[0] for row in output["rows"]], output["warnings"]) == (first, [])


def test_a_parameter_is_filled_in_after_explain(nlsql, shop):
    sql = "EXPLAIN QUERY PLAN SELECT * FROM orders WHERE id = {{id}} LIMIT 5"

    _, output = nlsql.json("sql", sql, "--set", "id=7", "--db", shop)

    assert output["sql"] == sql.replace("{{id}}", "7")


def test_the_model_is_not_shown_the_constants_of_an_index(ask, model, tmp_path):
    script = "CREATE TABLE t (n); CREATE INDEX few ON t (n) WHERE n = 987"

    ask(
        query("SHOW INDEXES FROM t"),
        say("One."),
        db=[str(make_sqlite(tmp_path / "t.db", script))],
        private=True,
    )

    assert ("few" in model.last_told, "987" in model.last_told) == (True, False)


def test_another_form_names_those_that_run(nlsql, shop):
    done = nlsql("sql", "SHOW GRANTS", "--db", shop)

    assert (done.returncode, "SHOW TABLES" in done.stderr) == (3, True)


def test_the_model_sees_a_plan_unless_it_could_quote_a_secret(ask, tmp_path):
    path = make_sqlite(tmp_path / "t.db", "CREATE TABLE users (id, password); CREATE TABLE t (n)")
    plans = [query(f"EXPLAIN QUERY PLAN SELECT * FROM {name}") for name in ("t", "users")]

    asked = ask(*plans, say("It scans."), db=[str(path)])

    assert ["SCAN" in own.text for own in asked.observations] == [True, False]


@on_each("duckdb", "postgresql", "mysql", "clickhouse")
@pytest.mark.parametrize("private", [False, True])
def test_the_model_is_shown_the_labels_of_an_enum(backend, ask, model, private):
    kind = "ENUM('Calm', 'it''s up')"
    if backend.engine == "postgresql":
        backend.run(f"DROP TYPE IF EXISTS mood;\nCREATE TYPE mood AS {kind}")
        kind = "mood"
    backend.run(f"CREATE TABLE moods (id int PRIMARY KEY, mood {kind})")
    try:
        ask(say("No."), db=[backend.url], private=private, question="Which moods?")
    finally:
        backend.run("DROP TABLE moods")

    assert [own in model.system_prompt for own in ("'Calm'", "'it''s up'")] == [not private] * 2
