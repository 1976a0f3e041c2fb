import json
from datetime import date

import pytest
from support.data import FIXTURES, TODAY, make_sqlite
from support.scripted import call, http_error, query, say, titled

from nlsql.errors import UsageError
from nlsql.history import History
from nlsql.knowledge.saved import read_saved

SALES = "SELECT sum(amount) AS total FROM orders WHERE "
GROWTH = """SELECT sum(amount) FILTER (WHERE placed_on >= '{{start of month -1}}') AS new,
sum(amount) FILTER (WHERE placed_on < '{{start of month -1}}') AS old
FROM orders WHERE placed_on >= '{{start of month -2}}' AND placed_on < {{ start of month }}"""
TOP = "SELECT customer_id, sum(amount) AS total FROM orders GROUP BY 1 ORDER BY 2 DESC"
BY_MONTH = "SELECT substr(placed_on, 1, 7) AS month, sum(amount) AS total FROM orders GROUP BY 1"


@pytest.fixture(scope="module")
def later(open_session):
    with open_session(today=date(2027, 3, 10)) as session:
        yield session


@pytest.fixture(scope="module")
def usual(open_session):
    with open_session() as session:
        yield session


@pytest.fixture
def save(usual, model, tmp_path):
    def save(question, *replies, session=usual):
        model.script(*replies)
        *_, finished = session.ask(question)
        session.save(tmp_path / "saved.toml", finished, History())
        return read_saved(tmp_path / "saved.toml")

    return save


def declare(*declarations):
    return say(json.dumps(dict(enumerate(declarations, 1))))


def sql_of(finished):
    assert finished.answer.error is None
    return finished.answer.basis[-1].query.sql


def test_a_saved_question_moves_with_the_calendar_and_drops_its_wording(
    nlsql, model, on_shop, shop
):
    copy = nlsql.folder / "shop.db"
    copy.write_bytes(shop.read_bytes())
    model.script(
        query("SELECT count(*) FROM customers"),
        query(GROWTH),
        call("calculate", expression="r2.new / r2.old - 1"),
        call("format_number", value="r3", style="percent"),
        say("Sales grew by {r4}."),
    )
    question = "How much did last month's sales grow over the month before?"
    nlsql(question, "-d", "shop.db", *on_shop[2:], "--today", TODAY, "--save", "growth")
    make_sqlite(copy, "INSERT INTO orders VALUES (107, 41, 2235, 1, '2026-12-31')")

    done = nlsql.process(
        "run", "growth", "--today", "2027-01-02", env={"PYTHONPROFILEIMPORTTIME": "1"}
    )

    assert (done.returncode, "openai" in done.stderr) == (0, False)
    assert done.stdout.startswith("r2.new / r2.old - 1: -50.0%\nPeriod: ")
    assert "from 2026-11-01 to before 2027-01-01" in done.stdout
    assert ("grew" in done.stdout, len(model.requests)) == (False, 5)
    assert "customers" not in (nlsql.home / "saved/growth.toml").read_text()


@pytest.mark.parametrize(
    ("version", "answer"),
    [
        (
            1,
            "r1.new / r1.old - 1: 13.2%\nPeriod: from 2026-11-01 to before 2026-11-01, "
            "from 2026-10-01 to before 2026-12-01",
        ),
        (2, "total: 3,200\nPeriod: from 2026-11-01 to before 2026-12-01"),
    ],
)
def test_the_sample_of_each_version_runs(nlsql, shop, version, answer):
    sample = FIXTURES / f"formats/saved.v{version}.toml"

    code, output = nlsql.json("run", sample, "-d", shop, "--today", TODAY)

    assert (code, output["answer"]) == (0, answer)


@pytest.mark.parametrize(
    ("condition", "declarations", "in_march"),
    [
        (
            "placed_on BETWEEN '2026-11-01' AND '2026-11-30 23:59'",
            ["'{{start of month -1}}'", "{{end of month -1}}"],
            "'2027-02-01' AND '2027-02-28 23:59'",
        ),
        ("placed_on LIKE '2026-11-%'", ["{{name of month -1}}-%"], "LIKE '2027-02-%'"),
        ("strftime('%Y', placed_on) + 0 = 2026", ["{{name of year}}"], "= 2027"),
        ("placed_on > '2025-03-01'", ["{{name of year -1}}-03-01"], "> '2026-03-01'"),
        ("placed_on >= '2026-09-15'", ["{{same day of month -3}}"], "'2026-12-10'"),
        ("placed_on >= '2026-11-01' AND amount > 2000", ["fixed"] * 2, "1-01' AND amount > 2000"),
    ],
)
def test_each_constant_moves_or_stays_as_it_is_declared(
    save, later, model, condition, declarations, in_march
):
    saved = save("Sales?", titled(SALES + condition), declare(*declarations))

    assert sql_of(later.rerun(saved)).endswith(in_march)
    assert len(model.requests) == 2


def test_placeholders_and_harmless_constants_need_no_further_call(save, later, model):
    sql = (
        "SELECT substr(placed_on, 1, 7), round(100.0 * sum(CASE WHEN amount > 0.5 THEN 1 END)"
        " / count(1), 2) FROM orders WHERE placed_on <= '{{today}} 23:59:59'"
        " GROUP BY 1 ORDER BY 2 LIMIT 12"
    )

    saved = save("Share?", titled(sql))

    assert (saved.steps[0].sql, len(model.requests)) == (sql, 1)
    assert later.rerun(saved).answer.text == "Period: to 2027-03-10"


def test_days_in_a_question_saved_on_the_first_do_not_make_a_rolling_window(
    save, later, open_session
):
    sql = (
        "SELECT avg(items) FROM orders WHERE placed_on >= '2026-11-01' AND placed_on < '2026-12-01'"
    )
    replies = titled(sql), declare("{{start of month -1}}", "{{start of month 0}}")

    with open_session(today=date(2026, 12, 1)) as session:
        saved = save("Average days to ship last month", *replies, session=session)

    assert sql_of(later.rerun(saved)).endswith("'2027-02-01' AND placed_on < '2027-03-01'")


def test_a_fixed_date_beside_last_month_stays(save, later):
    sql = SALES + "placed_on >= '2025-01-01' AND placed_on < '{{start of month}}'"

    saved = save("Sales from the launch up to last month?", titled(sql), declare("fixed"))

    assert sql_of(later.rerun(saved)).endswith("'2025-01-01' AND placed_on < '2027-03-01'")


def test_a_german_question_is_saved(save, later, model):
    question, sql = "Umsatz im letzten Monat?", SALES + "substr(placed_on, 1, 7) = '2026-11'"

    saved = save(question, titled(sql, "Umsatz"), declare("{{name of month -1}}"))

    assert sql_of(later.rerun(saved)).endswith("= '2027-02'")
    assert (question in model.last_told, "1. '2026-11' in r1" in model.last_told) == (True, True)


SINCE = titled(SALES + "placed_on >= '2026-11-01'")


@pytest.mark.parametrize(
    ("replies", "reason"),
    [
        ([SINCE, declare("unclear")], "whether '2026-11-01' is fixed or moves"),
        ([SINCE, say("It moves, I think.")], "is fixed or moves"),
        ([SINCE, declare("{{last month}}")], "is fixed or moves"),
        ([SINCE, declare("{{start of month -2}}")], "which gives 2026-10-01"),
        ([SINCE, declare("{{name of year}}")], "which gives 2026"),
        ([SINCE, declare("{{start of month -1}}' OR '1")], "which gives"),
        ([SINCE, http_error(401, "No key.")], "the model could not say"),
        ([titled(SALES + "strftime('%m', placed_on) = '11'"), declare("moves")], "'11' moves"),
        ([titled(SALES + "unixepoch(placed_on) > 1793491200"), declare("moves")], "200 moves"),
        (
            [titled(SALES + "lower(placed_on) <> 'noviembre'"), declare("moves")],
            "'noviembre' moves",
        ),
        ([titled("SELECT count(*) / 30.0 FROM orders"), declare("moves")], "30.0 moves"),
        (
            [
                query(SALES + "1"),
                call("calculate", expression="r1 / 30"),
                say("{r2}"),
                declare("moves"),
            ],
            "30 moves",
        ),
        ([query(TOP), titled(SALES + "customer_id = 42")], "copied from r1"),
        ([query(SALES + "1"), call("calculate", expression="8420 / 2"), say("{r2}")], "typed in"),
        (
            [
                query(BY_MONTH),
                call("calculate", expression="r1[2].total - r1[1].total"),
                say("{r2}"),
            ],
            "by position",
        ),
        ([query(BY_MONTH), titled(SALES + "amount < {{r1[1].total}}")], "by position"),
        ([say("A shop.")], "does not rest on the data"),
        ([query(SALES + "1"), say("9,000")], "ended as unverified"),
    ],
)
def test_what_cannot_be_rerun_truthfully_is_refused(save, replies, reason):
    with pytest.raises(UsageError, match=reason):
        save("Sales?", *replies)


@pytest.mark.parametrize(
    ("sql", "wording", "before", "after"),
    [
        (
            GROWTH,
            "Sales grew by {r1.new / r1.old - 1:percent}.",
            "Sales grew by 13.2%.",
            "r1.new / r1.old - 1: -50.0%",
        ),
        (BY_MONTH, "Sales were {sum(r1.total)}.", "Sales were 8,420.", "sum(r1.total): 10,655"),
    ],
    ids=["cells", "a whole column"],
)
def test_a_cited_expression_is_worked_out_again_on_each_run(
    nlsql, model, on_shop, shop, sql, wording, before, after
):
    copy = nlsql.folder / "shop.db"
    copy.write_bytes(shop.read_bytes())
    model.script(query(sql, wording))
    options = ("-d", "shop.db", *on_shop[2:], "--today", TODAY, "--save", "sales")
    code, first = nlsql.json("How were sales?", *options)
    assert (code, first["answer"]) == (0, before)
    make_sqlite(copy, "INSERT INTO orders VALUES (107, 41, 2235, 1, '2026-12-31')")

    code, again = nlsql.json("run", "sales", "--today", "2027-01-02")

    assert (code, again["answer"].splitlines()[0], len(model.requests)) == (0, after, 2)
    assert (again["columns"], again["rows"] == first["rows"]) == (first["columns"], False)


@pytest.mark.parametrize(
    ("version", "machine", "shown"),
    [(1, "en_US", "61,905.08"), (1, "fr_FR", "61\u202f905,08"), (2, "en_US", "61.905,08")],
)
def test_a_german_question_of_version_1_keeps_the_machines_separators(
    nlsql, shop, version, machine, shown
):
    (nlsql.folder / "messwert.toml").write_text(
        f'version = {version}\nquestion = "Wie hoch ist der Messwert?"\ndb = ["shop"]\n'
        'show = ["r1.value"]\n[[steps]]\nid = "r1"\ntool = "run_sql"\n'
        'sql = "SELECT value FROM readings"\n'
    )

    code, output = nlsql.json("run", "messwert.toml", "-d", shop, env={"LC_NUMERIC": machine})

    assert (code, output["answer"]) == (0, f"value: {shown}")


def test_a_cell_in_sql_is_found_again_on_each_run(nlsql, model, shop, on_shop):
    copy = nlsql.folder / "shop.db"
    copy.write_bytes(shop.read_bytes())
    name = "SELECT name FROM customers WHERE id = {{r1.customer_id}}"
    model.script(query(TOP + " LIMIT 1"), titled(name, "Best customer"))
    nlsql("Who is the best customer?", "-d", "shop.db", *on_shop[2:], "--save", "best")
    make_sqlite(copy, "INSERT INTO orders VALUES (107, 41, 9000, 1, '2026-12-31')")

    assert nlsql("run", "best").stdout.startswith("name: Ada Okafor\n")


def test_ones_own_sql_is_saved_as_typed_with_no_model(usual, later, model, tmp_path):
    sql = SALES + "placed_on >= '2026-11-01' AND placed_on <> '{{name}}'"
    model.script(say("Unused."))

    usual.save(tmp_path / "own.toml", usual.sql(sql), History())

    assert (sql_of(later.rerun(read_saved(tmp_path / "own.toml"))), model.requests) == (sql, [])


def test_a_ranking_is_rerun_as_rows_without_its_old_leader(save, later):
    answer = later.rerun(save("Who leads?", query(TOP, "{r1[1].customer_id} leads."))).answer

    assert (answer.text, len(answer.rows.values)) == (None, 4)


def test_a_rerun_fails_if_rows_picked_by_position_have_shifted(save, later):
    sql = (
        BY_MONTH.replace("GROUP", "WHERE placed_on >= '{{start of month -2}}' GROUP")
        + " ORDER BY 1"
    )
    change = call("calculate", expression="r1[2].total - r1[1].total")

    answer = later.rerun(save("Last month's change?", query(sql), change, say("{r2}"))).answer

    assert (answer.status, "0 rows instead of 2" in answer.error) == ("failed", True)


def test_a_rerun_names_the_leaders_of_a_ranking_that_grew_and_keeps_their_sign(
    save, open_session, shop, tmp_path
):
    sql = """SELECT name, sum(-amount) AS change FROM orders
    JOIN customers ON customers.id = customer_id GROUP BY 1 ORDER BY change"""
    saved = save("Who lost most?", query(sql), say("{abs(r1[1].change)} and {-r1[2].change}"))
    (copy := tmp_path / "shop.db").write_bytes(shop.read_bytes())
    make_sqlite(
        copy,
        """INSERT INTO customers (id, name) VALUES (98, 'Zed'), (99, 'Yan');
        INSERT INTO orders VALUES
        (107, 98, 9000, 1, '2026-12-01'), (108, 99, 8000, 1, '2026-12-01')""",
    )

    with open_session(db=[str(copy)]) as session:
        text = session.rerun(saved).answer.text

    assert text == "change (Zed): -9,000\n-r1[2].change (Yan): 8,000"


def test_a_row_that_the_question_names_is_not_saved_as_a_rank(save):
    sql = "SELECT name, 'Europe' AS area, count(*) AS n FROM customers GROUP BY 1 ORDER BY 3, 1"
    replies = query(sql), say("{r1[1].n - r1[2].n}")

    with pytest.raises(UsageError, match="picks Ada Okafor by its rank"):
        save("How far behind is Ada Okafor?", *replies)
    assert save("How close is the race in Europe?", *replies).steps[0].rows is None


def test_saving_never_replaces_another_question_and_a_refusal_keeps_the_answer(
    nlsql, model, on_shop
):
    model.script(SINCE, declare("fixed"), SINCE, declare("unclear"))
    nlsql("Sales since November?", *on_shop, "--save", "mine.toml")

    assert "another question" in nlsql("Other?", *on_shop, "--save", "mine.toml").stderr
    code, output = nlsql.json("Recent sales?", *on_shop, "--save", "recent")
    assert (code, output["answer"], (nlsql.home / "saved").exists()) == (2, "Total: 4,470", False)


@pytest.mark.slow
def test_a_question_is_saved_though_its_reader_leaves(nlsql, model, shop_env):
    model.script(query("SELECT sum(amount) FROM orders", "{r1}"))

    nlsql.shell("nlsql -q --save sales 'Sales?' | true", shop_env)

    assert (nlsql.home / "saved/sales.toml").exists()


def test_a_session_saves_approves_and_remembers_without_the_cli(
    nlsql, open_session, model, monkeypatch
):
    monkeypatch.setenv("NLSQL_HOME", str(nlsql.home))
    model.script(query("SELECT sum(amount) AS total FROM orders", "{r1}"))

    with open_session() as session:
        *_, finished = session.ask("What were sales?")
        session.save(nlsql.folder / "sales.toml", finished, History())
        example_id, _ = session.approve_example("What were sales?", finished.answer)
        session.remember(History().after(finished))

    assert "total: 8,420" in nlsql("run", nlsql.folder / "sales.toml").stdout
    assert example_id in nlsql("memory").stdout
    assert "What were sales?" in (nlsql.home / "state/last-run.json").read_text()


@pytest.mark.parametrize(
    "start",
    ["date('{{start of month}}', '-1 month')", "date('{{today}}', '-300 days')"],
)
def test_a_date_that_the_query_shifts_is_not_given_as_a_bound(save, later, start):
    sql = f"SELECT count(*) AS orders FROM orders WHERE placed_on >= {start}"
    saved = save("Recent orders?", query(sql), say("{r1}"), declare("fixed"))

    assert "Period: computed by the query from 2027-03-" in later.rerun(saved).answer.text


def test_a_calculation_by_position_names_its_rows(save, later):
    saved = save("Change?", query(f"{BY_MONTH} ORDER BY 1"), say("{r1[2].total - r1[1].total}"))

    assert later.rerun(saved).answer.text.startswith(
        "r1[2].total - r1[1].total (2026-11, 2026-10): "
    )


def test_a_quarter_has_no_name_to_stand_for_it(usual, model):
    model.script(query(SALES + "placed_on LIKE '{{name of quarter -1}}%'"), say("I cannot tell."))
    list(usual.ask("Sales last quarter?"))

    assert "A quarter has no name." in model.last_told
