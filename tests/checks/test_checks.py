"""SQL that runs but is wrong, each beside an honest query like it."""

import pytest
from support.engines import on, on_each
from support.scripted import query, say, titled

from nlsql.events import Action, Notice

TABLES = """
CREATE TABLE buyers (id INTEGER PRIMARY KEY, name VARCHAR(20), city VARCHAR(20), boss INTEGER);
INSERT INTO buyers VALUES (1, 'Ada', 'São Paulo', NULL),
    (2, 'Bob', 'Oslo', 1), (3, 'Cy', 'Oslo', 1);
CREATE TABLE sales (id INTEGER PRIMARY KEY, buyer_id INTEGER, total INTEGER, made TIMESTAMP NULL,
    FOREIGN KEY (buyer_id) REFERENCES buyers (id));
INSERT INTO sales VALUES (1, 1, 10, '2024-01-05 00:00:00'), (2, 1, 30, '2024-01-31 15:00:00'),
    (3, 2, 30, '2024-02-02 09:00:00');
CREATE TABLE parts (sale_id INTEGER, qty INTEGER, FOREIGN KEY (sale_id) REFERENCES sales (id));
INSERT INTO parts VALUES (1, 1), (1, 2), (2, 4);
"""
JOINED = "FROM sales s JOIN parts p ON p.sale_id = s.id"
WRONG = [
    ("fan_out", f"SELECT sum(s.total) {JOINED}"),
    ("fan_out", f"SELECT s.buyer_id, avg(total) {JOINED} GROUP BY 1"),
    ("fan_out", "SELECT sum(p.qty) FROM parts p JOIN parts q ON q.sale_id = p.sale_id"),
    (
        "fan_out",
        "WITH t AS (SELECT * FROM sales) SELECT sum(total) FROM t JOIN parts ON sale_id = id",
    ),
    ("unknown_value", "SELECT count(*) FROM buyers WHERE city = 'Sao Paolo'"),
    ("unknown_value", "SELECT name FROM buyers b WHERE b.city NOT IN ('Olso', 'São Paulo')"),
    ("unknown_value", "WITH t AS (SELECT * FROM buyers) SELECT name FROM t WHERE city = 'Olso'"),
    ("unknown_value", "SELECT 1 FROM (SELECT city AS c FROM buyers) t WHERE c = 'Olso'"),
    ("integer_division", "SELECT sum(total) / count(*) FROM sales"),
    ("integer_division", "SELECT id FROM sales WHERE total / 20 > 1"),
    ("null_in_not_in", "SELECT name FROM buyers WHERE id NOT IN (SELECT boss FROM buyers)"),
    ("null_in_not_in", "SELECT name FROM buyers WHERE NOT ((id IN (SELECT boss FROM buyers)))"),
    ("tie_at_limit", "SELECT id FROM sales ORDER BY total DESC LIMIT 1"),
    ("tie_at_limit", "SELECT name, count(*) AS n FROM buyers GROUP BY name ORDER BY n LIMIT 2"),
    ("tie_at_limit", "SELECT id, total AS t FROM sales ORDER BY total IS NULL, t DESC LIMIT 1"),
    (
        "date_boundary",
        "SELECT count(*) FROM sales WHERE made BETWEEN '2024-01-01' AND '2024-01-31'",
    ),
    ("date_boundary", "SELECT count(*) FROM sales WHERE made <= '2024-01-31'"),
    ("ungrouped_column", "SELECT name, count(*) FROM buyers GROUP BY city"),
    ("ungrouped_column", "SELECT name, count(*) FROM buyers"),
    ("join_without_key", "SELECT count(*) FROM buyers, parts"),
    ("join_without_key", "SELECT total FROM buyers, sales WHERE name = 'Ada'"),
    ("join_without_key", "SELECT count(*) FROM buyers b JOIN sales s ON s.id = b.id"),
    ("join_without_key", "SELECT count(*) FROM buyers b JOIN parts p ON p.sale_id = b.id"),
    ("quoted_unknown_name", 'SELECT "nmae" FROM buyers'),
    ("quoted_unknown_name", 'SELECT count(*) FROM sales WHERE "totl" > 5'),
]
ONLY_ON = {
    "integer_division": ("sqlite", "postgresql"),
    "ungrouped_column": ("sqlite", "mariadb"),
    "quoted_unknown_name": ("sqlite",),
}
HONEST = [
    f"SELECT sum(p.qty), sum(p.qty * s.total), count(DISTINCT s.id) {JOINED}",
    f"SELECT sum(s.total) {JOINED} WHERE p.qty > 1",
    "SELECT name, sum(total) FROM buyers b JOIN sales s ON s.buyer_id = b.id GROUP BY b.id, name",
    "SELECT count(*) FROM buyers WHERE city IN ('Oslo', 'São Paulo') AND name <> ''",
    "SELECT 1.0 * sum(total) / count(*), sum(total) / 10, min(total / 20 * 20) FROM sales",
    "SELECT name FROM buyers WHERE id NOT IN (SELECT boss FROM buyers WHERE boss IS NOT NULL)",
    "SELECT total FROM sales ORDER BY total DESC LIMIT 1",
    "SELECT id FROM sales ORDER BY total DESC LIMIT 2",
    "SELECT count(*) FROM sales WHERE made < '2024-02-01' OR made <= '2024-01-06'",
    "SELECT count(*) FROM buyers b, sales s WHERE s.buyer_id = b.id",
    "SELECT id FROM sales, (SELECT avg(total) AS a FROM sales) m WHERE total > 5",
    "SELECT count(*) FROM (SELECT upper(city) AS city FROM buyers) t WHERE city = 'OSLO'",
    "SELECT a.name FROM buyers a JOIN buyers b ON a.boss = b.id",
    "SELECT count(*) FROM buyers b, parts p WHERE b.id = 1",
    "SELECT count(*) FROM buyers b, parts p WHERE (b.id = 1 AND p.qty > 0)",
    "SELECT count(*) FROM buyers b, parts p WHERE (b.id = 1 AND p.qty > 0) AND p.qty < 9",
    "SELECT ((total / 20)) * 20 FROM sales",
]
HONEST_IN_SQLITE = [
    "SELECT name, max(id) FROM buyers",
    "SELECT id FROM sales ORDER BY total DESC LIMIT - -2",
    "SELECT id, total FROM sales ORDER BY - -2",
    "SELECT city, count(*) FROM buyers GROUP BY name",
    'SELECT "name" FROM buyers WHERE city = "Oslo"',
]


@pytest.fixture
def shop_url(backend):
    backend.run(TABLES)
    yield backend.url
    backend.run("DROP TABLE parts;\nDROP TABLE sales;\nDROP TABLE buyers")


@on_each("sqlite", "duckdb", "postgresql", "mysql", "mariadb")
def test_each_mistake_is_found_and_no_honest_query_is_flagged(engine, shop_url, open_session):
    expected = {sql: {kind} for kind, sql in WRONG if engine in ONLY_ON.get(kind, [engine])}
    honest = HONEST + HONEST_IN_SQLITE if engine == "sqlite" else HONEST
    expected |= {sql: set() for sql in honest}

    with open_session(db=[shop_url]) as session:
        answers = {sql: session.sql(sql).answer for sql in expected}

    assert [answer.error for answer in answers.values() if answer.error] == []
    assert {
        sql: {warning.kind for warning in answers[sql].warnings} for sql in expected
    } == expected


@pytest.mark.parametrize("engine", [on("sqlite")])
class TestOnSqlite:
    def test_a_tie_is_found_where_an_alias_is_inside_the_order(self, nlsql, shop_url):
        sql = "SELECT id, total + 0 AS t FROM sales ORDER BY t IS NULL, t DESC LIMIT 1"

        warnings = nlsql.json("sql", sql, "-d", shop_url)[1]["warnings"]

        assert [warning["kind"] for warning in warnings] == ["tie_at_limit"]

    def test_nlsql_sql_warns_in_every_format(self, nlsql, shop_url):
        sql = "SELECT count(*) FROM buyers WHERE city = 'sao paulo'"

        code, result = nlsql.json("sql", sql, "-d", shop_url)

        assert (code, result["warnings"][0]["kind"]) == (0, "unknown_value")
        assert "Nearest: 'São Paulo'" in nlsql("sql", "-q", sql, "-d", shop_url).stderr

    def test_a_finding_goes_to_the_model_which_can_fix_it(self, ask, model, shop_url):
        fixed = titled("SELECT sum(total) FROM sales")

        asked = ask(titled(WRONG[0][1]), fixed, db=[shop_url])

        assert "more than once" in model.last_told
        assert (asked.answer.text, asked.warnings) == ("Total: 70", [])

    @pytest.mark.parametrize("second", [say("Total: {r1}"), titled(WRONG[0][1])])
    def test_a_finding_that_stands_is_shown_beside_the_answer(self, ask, model, shop_url, second):
        asked = ask(titled(WRONG[0][1]), second, db=[shop_url])

        assert (asked.answer.text, asked.warnings) == ("Total: 50", ["fan_out"])
        assert len(model.requests) == 2

    def test_a_private_finding_quotes_no_value(self, ask, model, shop_url):
        asked = ask(query(WRONG[4][1]), say("{r1}"), db=[shop_url], private=True)

        assert asked.warnings == ["unknown_value"]
        assert "São" not in str(model.requests)

    @pytest.mark.parametrize(
        ("sql", "rows"),
        [
            (
                "SELECT s.name FROM sales s JOIN buyers b ON b.id = s.buyer_id WHERE s.id = 3",
                [("Bob",)],
            ),
            ("SELECT name, id FROM sales WHERE id = 3", [("Bob", 3)]),
            ("SELECT sum(qty) FROM parts WHERE city = 'São Paulo'", [(7,)]),
        ],
    )
    def test_the_only_sensible_repair_is_made_in_view(self, ask, model, shop_url, sql, rows):
        asked = ask(titled(sql, "Found"), db=[shop_url])

        assert (list(asked.answer.rows.values), len(model.requests)) == (rows, 1)
        assert asked.of(Notice)[0].text.startswith("Repaired")
        assert asked.answer.basis[0].query.sql == asked.of(Action)[1].arguments["sql"] != sql

    @pytest.mark.parametrize(
        "sql",
        [
            "SELECT id FROM sales s JOIN buyers b ON b.id = s.buyer_id",
            "SELECT count(*) FROM buyers WHERE total > 5",
            "SELECT name FROM sales s JOIN buyers b ON b.id = s.boss",
        ],
    )
    def test_a_query_with_no_single_repair_goes_back_to_the_model(self, ask, shop_url, sql):
        asked = ask(query(sql), say("I do not know."), db=[shop_url])

        assert [observation.failed for observation in asked.observations] == [True]
