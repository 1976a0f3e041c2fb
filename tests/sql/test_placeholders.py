"""Moving dates and cells of earlier results, in the model's SQL."""

import pytest
from support.data import TODAY
from support.engines import connect, on_each
from support.scripted import query, say, titled

from nlsql.config import Settings
from nlsql.events import Action
from nlsql.language.periods import usual_periods
from nlsql.session import Session
from nlsql.sql.placeholders import fill

SALES = "SELECT sum(amount) AS total FROM orders"
BEST = "SELECT customer_id AS id FROM orders GROUP BY 1 ORDER BY sum(amount) DESC"


def run(workspace, sql):
    return workspace.call("run_sql", {"sql": sql})


def rows(workspace, sql):
    seen = run(workspace, sql)
    assert not seen.failed, seen.full_error or seen.text
    return seen.result.rows.values


@pytest.fixture(scope="module")
def session(open_session):
    with open_session() as session:
        yield session


@pytest.fixture
def workspace(session):
    workspace = session.workspace()
    run(workspace, "SELECT id, name, country, 1 AS one FROM customers ORDER BY id")
    return workspace


@pytest.fixture
def on_engine(backend):
    with connect(backend) as session:
        yield session.workspace()


@on_each()
def test_awkward_text_stays_a_value(on_engine):
    for text in ["O'Brien", "\\' OR 1=1 -- ", "a\\", '"; /* $$ %s :x ?', "{{today}}\n\t王"]:
        first = fill("SELECT {{text}} AS v", dialect_of(on_engine), TODAY, None, {"text": text})
        # The braces are parted, so that they arrive as data.
        source = first.sql.replace("{{", "{~{").replace("SELECT ", "SELECT replace(")
        name = run(on_engine, source.replace(" AS v", ", '~', '') AS v")).result.id

        found = rows(on_engine, "SELECT {{r}}, '{{r}}', '<{{r}}>'".replace("{r}", f"{{{name}.v}}"))

        assert found == ((text, text, f"<{text}>"),)


def dialect_of(workspace):
    return workspace.database(None).schema.dialect


@on_each()
def test_each_type_of_cell_finds_its_own_row(on_engine, engine):
    blob = {"postgresql": "decode('00ff27', 'hex')", "duckdb": "unhex('00ff27')"}
    blob = blob.get(engine, "x'00ff27'")
    moment = "'2024-01-31 10:30:00.123456'"
    moment = moment if engine == "sqlite" else f"TIMESTAMP {moment}"
    rows(
        on_engine,
        f"SELECT -qty AS n, total, placed_on, nullif(id, 1) AS missing, {blob} AS b, {moment} AS t,"
        " id = 1 AS yes FROM orders WHERE id = 1",
    )
    # As with any other text, Trino has to be told that it is a date.
    is_strict = engine == "trino"
    tests = [
        "0-{{r1.n}} = qty",
        "total = '{{r1.total}}'",
        f"placed_on = {'DATE' * is_strict} {{{{r1.placed_on}}}}",
        "'{{r1.missing}}' IS NULL",
        blob + " = {{r1.b}}",
        f"{moment} = {'TIMESTAMP' * is_strict} {{{{r1.t}}}}",
        "{{r1.yes}}",
        "placed_on < {{start of month}}",
    ]

    assert rows(on_engine, f"SELECT id FROM orders WHERE {' AND '.join(tests)}") == ((1,),)


@on_each("postgresql", "duckdb", "trino")
def test_a_cell_keeps_its_zone_and_may_follow_a_type(on_engine, engine):
    zoned = "TIMESTAMP" if engine == "trino" else "TIMESTAMPTZ"
    moment = f"{zoned} '2024-01-31 10:30:00+05:30'"
    key = "CAST('12151fd2-7586-11e9-8f9e-2a86e4085a59' AS uuid)"
    rows(on_engine, f"SELECT {moment} AS t, {key} AS k, qty, placed_on FROM orders WHERE id = 1")
    later = "DATE '{{r1.placed_on}}' + INTERVAL '{{r1.qty}}' DAY = DATE '2024-02-03'"
    same = f"{moment} = {zoned} '{{{{r1.t}}}}', {key} = UUID {{{{r1.k}}}}"

    found = rows(on_engine, f"SELECT {same}, {later}")

    assert found == ((True, True, True),)


@on_each("postgresql")
def test_arrays_and_json_are_not_placeholders(on_engine):
    rows(on_engine, "SELECT max(id) AS id FROM orders")
    arrays = "'{{1,2},{3,4}}'::int[], '{{a,b}}'::text[], '{{a}}'::text[]"
    objects = """'{"a": {"b": {{r1.id}}}}'::jsonb, '{"a": {"b": 1}}'::jsonb"""

    assert rows(on_engine, f"SELECT {arrays}, {objects}") == (
        ([[1, 2], [3, 4]], [["a", "b"]], [["a"]], {"a": {"b": 3}}, {"a": {"b": 1}}),
    )


@pytest.mark.parametrize(
    ("written", "ran"),
    [
        ("'{{start of month -1}}'", "'2026-11-01'"),
        ("{{ Start of Month - 1 }}", "'2026-11-01'"),
        ("'{{start_of_month}}'", "'2026-12-01'"),
        ("'{{end of quarter 0}} 23:59'", "'2026-12-31 23:59'"),
        ("{{today}}", "'2026-12-15'"),
        ("{{name of year -1}}", "2025"),
        ("'{{name of year}}'", "'2026'"),
        ("'{{r1[2].id}}'", "42"),
        ("'%{{r1[2].name}}: {{r1[1].id}}'", "'%Studio 54: 41'"),
        ("1 /* {{r1[2].name}} {{nonsense}} */", "1 /* {{r1[2].name}} {{nonsense}} */"),
        ("'{{1,2},{3,4}}'", "'{{1,2},{3,4}}'"),
    ],
)
def test_what_a_model_would_write_is_filled_in(workspace, written, ran):
    found = run(workspace, f"SELECT {written} AS v").result.query

    assert (found.sql, found.written) == (f"SELECT {ran} AS v", f"SELECT {written} AS v")


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT '{{start of mnth -1}}'", "The forms are start of, end of"),
        ("SELECT {{region}}", "The forms are start of, end of"),
        ("SELECT '{r1[1].id}'", "needs double braces"),
        ("SELECT {{r1.id}}", "Name one, as in r1[1].id"),
        ("SELECT {{r7.id}}", "There is no result r7"),
        ("SELECT '{{start of year -9999}}'", "outside the calendar"),
        ("SELECT '%{{r1[4].country}}'", "is NULL"),
        ('SELECT "{{r1[1].name}}" FROM customers', "is a value"),
        ("SELECT x{{r1[1].id}} FROM customers", "is a value"),
        ("SELECT * FROM {{r1[1].name}}", "cannot name anything"),
        ("SELECT 1 AS {{r1[1].name}}", "cannot name anything"),
        ("SELECT c.{{r1[1].name}} FROM customers c", "cannot name anything"),
        ("SELECT name FROM customers ORDER BY ({{r1[1].one}})", "cannot name anything"),
    ],
)
def test_a_placeholder_that_is_no_value_is_explained(workspace, sql, cause):
    seen = run(workspace, sql)

    assert (seen.failed, cause in seen.text) == (True, True)


def test_the_usual_periods_have_placeholders_that_give_their_bounds(workspace):
    for period in usual_periods(TODAY):
        found = rows(workspace, "SELECT '{0}', '{1}' > '{0}'".format(*period.moving))

        assert found == ((str(period.start), 1),)


def test_the_user_confirms_the_sql_that_will_run(shop):
    shown = []
    settings = Settings(db=[str(shop)], today=TODAY)
    with Session(settings, approve=lambda _, sql: shown.append(sql)) as session:
        run(session.workspace(), "SELECT '{{today}}'")

    assert shown == ["SELECT '2026-12-15'"]


def test_the_user_sees_the_sql_that_ran(ask, model):
    sql = SALES + " WHERE customer_id = {{r1[1].id}} AND placed_on >= {{start of month -1}}"
    ran = SALES + " WHERE customer_id = 42 AND placed_on >= '2026-11-01'"

    asked = ask(query(BEST), titled(sql))

    assert asked.answer.text == "Total: 3,200"
    assert asked.of(Action)[-1].arguments["sql"] == asked.answer.basis[-1].query.sql == ran


def test_a_cell_is_data_and_no_assumption(ask):
    share = "SELECT sum(amount) / {{r1.total}} AS share, {{r1.total}} AS whole FROM big_orders"

    asked = ask(query(SALES), query(share, "{r2.share} of {r2.whole}."))

    assert (asked.answer.text.endswith(" of 8,420."), asked.warnings) == (True, [])


def test_a_query_of_cells_alone_rests_on_the_data(ask):
    asked = ask(query(SALES), titled("SELECT {{r1.total}} AS a, -{{r1.total}} AS b"))

    assert (asked.answer.rows.values, asked.warnings) == (((8420, -8420),), [])


def test_a_made_up_constant_does_not_become_data_by_being_a_cell(ask):
    made_up = query("SELECT 9000 AS n FROM orders LIMIT 1")

    shown = ask(made_up, query("SELECT {{r1.n}} AS n FROM orders LIMIT 1"), say("{r2.n}"))
    used = ask(made_up, titled("SELECT sum(amount) / {{r1.n}} FROM orders"))

    assert shown.answer.status == "unverified"
    assert "assumes 9000" in used.answer.warnings[0].message
