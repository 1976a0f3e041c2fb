"""The checks, the repairs, the tracing of figures and masking agree on what each name means."""

from contextlib import ExitStack
from functools import cache

import pytest
from support.engines import on
from support.program import Asked
from support.scripted import query, say
from support.servers import BACKENDS, started

from nlsql.events import Notice

TABLES = """
CREATE TABLE staff (id INTEGER PRIMARY KEY, town VARCHAR(20), email VARCHAR(40), tags VARCHAR(20));
INSERT INTO staff VALUES (1, 'Oslo', 'wvkp@example.org', '[7]'), (2, 'Rome', NULL, '[8]');
CREATE TABLE desks (staff_id INTEGER, floor INTEGER, note VARCHAR(20));
INSERT INTO desks VALUES (1, 3, 'window'), (1, 4, 'door');
"""
STRUCTS = """
CREATE TABLE cards (id INTEGER, info STRUCT(phone VARCHAR, town VARCHAR, age INTEGER));
INSERT INTO cards VALUES (1, {'phone': '5550731', 'town': 'Oslo', 'age': 37});
"""
CHAIN = ", ".join(f"c{step + 1} AS (SELECT n FROM c{step})" for step in range(300))
NOT_EVIDENCE = "written by you"
# sqlglot stops at an alias beside a source whose columns it does not know.
UNQUALIFIABLE = "SELECT {} AS x FROM staff, json_each(tags) WHERE x IS NOT NULL"


@pytest.fixture(scope="module")
def offices(open_session):
    """One session for each engine, since to open one takes longer than a test does."""
    with ExitStack() as resources:

        @cache
        def office(engine):
            backend = resources.enter_context(started(BACKENDS[engine]))
            backend.run(TABLES + STRUCTS if engine == "duckdb" else TABLES)
            return resources.enter_context(open_session(db=[backend.url]))

        yield office


@pytest.fixture
def observe(model, offices, engine):
    """Have the model run a query, which must succeed, and return the run."""

    def observe(sql):
        model.script(query(sql), say("Done."))
        asked = Asked(list(offices(engine).ask("What were sales?")))
        assert not asked.observations[-1].failed
        return asked

    return observe


@pytest.mark.parametrize(
    ("engine", "sql"),
    [
        on("duckdb", "SELECT info.phone FROM cards"),
        on("duckdb", "SELECT c.info.age FROM cards c"),
        on("duckdb", "SELECT (SELECT info.age) FROM cards"),
        on("duckdb", "SELECT c FROM cards c"),
        on("duckdb", "SELECT (SELECT c) FROM cards c"),
        on("duckdb", "SELECT d.note.length() FROM desks d"),
        on("sqlite", " UNION ".join(["SELECT floor FROM desks"] * 400)),
        on("duckdb", "WITH desks AS (SELECT floor FROM desks UNION SELECT 0) FROM desks"),
        on("duckdb", "WITH a AS (FROM desks), desks AS (SELECT 9 AS floor) SELECT floor FROM a"),
        on("duckdb", "SELECT n FROM desks, LATERAL (SELECT floor + 1 AS n)"),
        on("sqlite", 'SELECT "max(floor)" FROM (SELECT max(floor) FROM desks)'),
        on("sqlite", "SELECT j.floor FROM (staff JOIN desks ON id = staff_id) AS j"),
        on("sqlite", "SELECT name FROM sqlite_master"),
        on("sqlite", UNQUALIFIABLE.format("value")),
    ],
)
def test_a_stored_value_is_evidence(observe, model, sql):
    observe(sql)

    assert NOT_EVIDENCE not in model.last_told


@pytest.mark.parametrize(
    ("engine", "sql"),
    [
        on("sqlite", 'SELECT "max(42)" FROM (SELECT max(42) FROM desks)'),
        on("sqlite", "WITH a AS (SELECT * FROM desks), desks AS (SELECT 42) SELECT * FROM a"),
        on(
            "sqlite",
            "WITH n AS (SELECT 1 AS x UNION SELECT x + 1 FROM n WHERE x < 9) SELECT max(x) FROM n",
        ),
        on("sqlite", "WITH t (a, b) AS (VALUES (41, 42)) SELECT b FROM t, desks"),
        on("sqlite", UNQUALIFIABLE.format("42")),
        on("sqlite", f"WITH c0 AS (SELECT 42 AS n FROM desks), {CHAIN} SELECT n FROM c300"),
        on("duckdb", "SELECT s.n FROM (SELECT {'n': 42} AS s FROM desks)"),
    ],
)
def test_a_constant_is_not_evidence(observe, model, sql):
    observe(sql)

    assert NOT_EVIDENCE in model.last_told


@pytest.mark.parametrize(
    ("engine", "sql"),
    [
        on(
            "sqlite",
            "WITH a AS (SELECT note FROM desks), "
            "desks AS (SELECT substr(email, 1, 4) AS note FROM staff) SELECT * FROM a",
        ),
        on("sqlite", 'SELECT "substr(email, 1, 4)" FROM (SELECT substr(email, 1, 4) FROM staff)'),
        on("sqlite", "WITH c AS (SELECT substr(email, 1, 4)) SELECT (SELECT * FROM c) FROM staff"),
        on("sqlite", "SELECT (SELECT substr(email, 1, 4) FROM desks t) FROM staff t"),
        on("sqlite", UNQUALIFIABLE.format("substr(email, 1, 4)")),
        on("duckdb", "SELECT town_1 FROM (SELECT town, email[1:4] AS town FROM staff)"),
        on("duckdb", "SELECT email.substr(1, 4) FROM staff"),
        on("duckdb", "SELECT email.substr(1, 4), #1 FROM staff"),
        on("duckdb", "SELECT x FROM staff, LATERAL (SELECT email[1:4] AS x)"),
    ],
)
def test_a_masked_value_stays_masked(observe, model, sql):
    (observation,) = observe(sql).observations

    assert "wvkp" in str(observation.result.rows.values)
    assert "wvkp" not in str(model.requests)


@pytest.mark.parametrize(
    ("engine", "sql", "kinds"),
    [
        on(
            "sqlite",
            "WITH t (a) AS (SELECT town FROM staff) SELECT 1 FROM t WHERE a = 'Olso'",
            ["unknown_value"],
        ),
        on(
            "sqlite",
            "SELECT 1 FROM (SELECT * FROM staff) s, (SELECT * FROM desks) d "
            "WHERE id = staff_id AND town = 'Olso'",
            ["unknown_value"],
        ),
        on("sqlite", 'SELECT "twon" FROM (SELECT * FROM staff)', ["quoted_unknown_name"]),
        on("sqlite", UNQUALIFIABLE.format("value") + " AND town = 'Olso'", ["unknown_value"]),
        on(
            "sqlite",
            "SELECT sum(n) FROM (SELECT id AS n FROM staff) JOIN desks ON staff_id = n",
            ["fan_out"],
        ),
        on("duckdb", "SUMMARIZE SELECT id FROM staff WHERE town = 'Olso'", ["unknown_value"]),
        on("duckdb", "SELECT id FROM cards WHERE info.town = 'Oslo'", []),
    ],
)
def test_the_checks_follow_a_column_to_its_table(offices, engine, sql, kinds):
    answer = offices(engine).sql(sql).answer

    assert (answer.error, [warning.kind for warning in answer.warnings]) == (None, kinds)


@pytest.mark.parametrize("engine", [on("duckdb")])
def test_a_field_of_a_struct_does_not_stand_in_the_way_of_a_repair(observe):
    asked = observe("SELECT info.age, c.floor FROM cards c JOIN desks d ON d.staff_id = c.id")

    assert [notice.text for notice in asked.of(Notice)] == ["Repaired: floor is a column of desks."]


@pytest.mark.parametrize("engine", [on("sqlite")])
def test_a_quoted_name_that_is_read_as_text_is_not_from_the_data(observe):
    (observation,) = observe('SELECT "about 42", "floor" FROM desks').observations

    assert [origin.from_data for origin in observation.result.origins] == [False, True]
