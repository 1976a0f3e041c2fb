from datetime import date

import pytest
from support.data import FIXTURES, TODAY, make_sqlite
from support.scripted import call, query, say

from nlsql.errors import UsageError
from nlsql.history import History
from nlsql.store.saved.capture import capture

SALES = "SELECT sum(amount) AS total FROM orders WHERE "
GROWTH = """SELECT sum(amount) FILTER (WHERE placed_on >= '2026-11-01') AS new,
sum(amount) FILTER (WHERE placed_on < '2026-11-01') AS old
FROM orders WHERE placed_on >= '2026-10-01' AND placed_on < '2026-12-01'"""
TOP = "SELECT customer_id, sum(amount) AS total FROM orders GROUP BY 1 ORDER BY 2 DESC"
BY_MONTH = "SELECT substr(placed_on, 1, 7) AS month, sum(amount) AS total FROM orders GROUP BY 1"


@pytest.fixture(scope="module")
def later(open_session):
    with open_session(today=date(2027, 3, 10)) as session:
        yield session


@pytest.fixture
def save(ask):
    def save(question, *replies, today=TODAY):
        finished = ask(*replies, question=question).events[-1]
        return capture(finished, History(), ["shop"], {"shop": "sqlite"}, today)

    return save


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
    assert "grew" not in done.stdout
    assert "customers" not in (nlsql.home / "saved/growth.toml").read_text()


def test_version_1_of_a_saved_question_runs(nlsql, shop):
    code, output = nlsql.json(
        "run", FIXTURES / "formats/saved.v1.toml", "-d", shop, "--today", TODAY
    )

    assert (code, output["answer"].splitlines()[0]) == (0, "r1.new / r1.old - 1: 13.2%")


@pytest.mark.parametrize(
    ("question", "condition", "in_march"),
    [
        (
            "Sales last month?",
            "placed_on BETWEEN '2026-11-01' AND '2026-11-30 23:59'",
            "'2027-02-01' AND '2027-02-28 23:59'",
        ),
        ("上个月的销售额", "substr(placed_on, 1, 7) = '2026-11'", "= '2027-02'"),
        ("Sales last month?", "placed_on LIKE '2026-11-%'", "LIKE '2027-02-%'"),
        (
            "Sales this quarter?",
            "placed_on >= '2026-10-01' AND placed_on < '2027-01-01'",
            "'2027-01-01' AND placed_on < '2027-04-01'",
        ),
        ("Monthly sales this year?", "strftime('%Y', placed_on) = '2026'", "= '2027'"),
        (
            "Sales this year so far?",
            "placed_on >= '2026-01-01' AND placed_on <= '2026-12-15'",
            "'2027-01-01' AND placed_on <= '2027-03-10'",
        ),
        ("Sales in the last 30 days?", "placed_on >= '2026-11-16'", "'2027-02-09'"),
        ("Sales in the past 3 months?", "placed_on >= '2026-09-15'", "'2026-12-10'"),
        ("Sales before last week?", "placed_on < '2026-12-07'", "'2027-03-01'"),
        (
            "Sales in November 2026?",
            "placed_on >= '2026-11-01' AND placed_on < '2026-12-01'",
            "'2026-11-01' AND placed_on < '2026-12-01'",
        ),
        ("Sales of orders over 2000?", "amount > 2000", "> 2000"),
    ],
)
def test_each_date_moves_or_stays_as_the_question_meant(save, later, question, condition, in_march):
    saved = save(question, query(SALES + condition, "{r1}"))

    assert later.rerun(saved).answer.basis[0].query.sql.endswith(in_march)


@pytest.mark.parametrize(
    ("question", "replies", "reason"),
    [
        ("Recent sales?", [query(SALES + "placed_on >= '2026-11-01'", "{r1}")], "fixed or moves"),
        ("Last month against October 2026?", [query(GROWTH, "{r1.new}")], "both names a date"),
        (
            "Sales last month?",
            [query(SALES + "strftime('%m', placed_on) = '11'", "{r1}")],
            "fixes part",
        ),
        (
            "Sales last month?",
            [query(SALES + "unixepoch(placed_on) >= 1793491200", "{r1}")],
            "cannot be moved",
        ),
        ("Sales last month?", [query(SALES + "id > 103", "{r1}")], "no date that can move"),
        (
            "Last month and this year?",
            [query(SALES + "placed_on >= '2026-01-01'", "{r1}")],
            "could be counted",
        ),
        (
            "The best customer's sales?",
            [query(TOP), query(SALES + "customer_id = 42", "{r2}")],
            "copied from r1",
        ),
        (
            "Half?",
            [query(SALES + "1"), call("calculate", expression="8420 / 2"), say("{r2}")],
            "typed in",
        ),
        (
            "Change?",
            [
                query(BY_MONTH),
                call("calculate", expression="r1[2].total - r1[1].total"),
                say("{r2}"),
            ],
            "by position",
        ),
        ("What is this?", [say("A shop.")], "does not rest on the data"),
        ("Sales?", [query(SALES + "1"), say("9,000")], "ended as unverified"),
    ],
)
def test_what_cannot_be_rerun_truthfully_is_refused(save, question, replies, reason):
    with pytest.raises(UsageError, match=reason):
        save(question, *replies)


@pytest.mark.parametrize(
    ("question", "asked_on", "bounds", "on_10_march"),
    [
        ("Sales this month?", "2026-12-01", "2026-12-01 2026-12-01", "2027-03-01 2027-03-10"),
        ("Sales this week?", "2026-06-01", "2026-06-01 2026-06-01", "2027-03-08 2027-03-10"),
        ("Sales last month?", "2026-12-01", "2026-11-01 2026-11-30", "2027-02-01 2027-02-28"),
        ("Sales year to date?", "2026-12-31", "2026-01-01 2026-12-31", "2027-01-01 2027-03-10"),
        ("In the past month?", "2026-12-01", "2026-11-01 2026-12-01", "2027-02-10 2027-03-10"),
        ("The last 12 months?", "2024-02-29", "2023-02-28 2024-02-29", "2026-03-10 2027-03-10"),
        ("近半年的销售额", "2026-07-01", "2026-01-01 2026-07-01", "2026-09-10 2027-03-10"),
        ("今年上半年的销售额", "2026-06-30", "2026-01-01 2026-06-30", "2027-01-01 2027-06-30"),
        ("Q1 of last year?", "2026-01-15", "2025-01-01 2025-03-31", "2026-01-01 2026-03-31"),
        ("Same month last year?", "2026-01-15", "2025-01-01 2025-01-31", "2026-03-01 2026-03-31"),
        ("Over 2000 last month?", "2026-06-15", "2026-05-01 2026-05-31", "2027-02-01 2027-02-28"),
        ("None in 90 days?", "2026-06-15", "2026-03-17 2026-06-15", "2026-12-10 2027-03-10"),
        ("In the past year?", "2026-12-31", "2026-01-01 2026-12-31", None),
        ("去年双十一的销售额", "2026-11-11", "2025-11-11 2025-11-11", None),
        ("On this day last year?", "2024-02-29", "2023-02-28 2023-02-28", None),
        ("Sales last December?", "2026-01-15", "2025-12-01 2025-12-31", None),
    ],
)
def test_a_coincidence_on_the_day_of_saving_does_not_change_the_meaning(
    save, later, question, asked_on, bounds, on_10_march
):
    between = "SELECT count(*) FROM orders WHERE placed_on BETWEEN '{}' AND '{}'"
    reply, today = query(between.format(*bounds.split()), "{r1}"), date.fromisoformat(asked_on)

    if on_10_march is None:
        with pytest.raises(UsageError, match="not saved"):
            save(question, reply, today=today)
    else:
        answer = later.rerun(save(question, reply, today=today)).answer
        assert answer.basis[0].query.sql == between.format(*on_10_march.split())


def test_a_count_of_days_is_not_frozen(save):
    daily = "SELECT count(*) / 30.0 FROM orders WHERE placed_on LIKE '2026-11%'"

    with pytest.raises(UsageError, match="length of the period"):
        save("Orders a day last month?", query(daily, "{r1}"))


def test_a_ranking_is_rerun_as_rows_without_its_old_leader(save, later):
    answer = later.rerun(save("Who leads?", query(TOP, "{r1[1].customer_id} leads."))).answer

    assert (answer.text, len(answer.rows.values)) == (None, 4)


def test_a_rerun_fails_if_rows_picked_by_position_have_shifted(save, later):
    sql = BY_MONTH.replace("GROUP", "WHERE placed_on >= '2026-10-01' GROUP") + " ORDER BY 1"
    change = call("calculate", expression="r1[2].total - r1[1].total")

    answer = later.rerun(save("Last month's change?", query(sql), change, say("{r2}"))).answer

    assert (answer.status, "0 rows instead of 2" in answer.error) == ("failed", True)


def test_saving_never_replaces_another_question_and_a_refusal_keeps_the_answer(
    nlsql, model, on_shop
):
    model.script(query(SALES + "placed_on >= '2026-11-01'", "{r1}"))
    nlsql("Sales since November?", *on_shop, "--save", "mine.toml")

    assert "another question" in nlsql("Other?", *on_shop, "--save", "mine.toml").stderr
    code, output = nlsql.json("Recent sales?", *on_shop, "--save", "recent")
    assert (code, output["answer"], (nlsql.home / "saved").exists()) == (2, "4,470", False)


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
