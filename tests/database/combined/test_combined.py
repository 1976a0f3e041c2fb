"""Queries across a SQLite file, a DuckDB file, a spreadsheet and earlier results."""

from decimal import Decimal

import duckdb
import pytest
from support.data import make_sqlite
from support.files import write
from support.program import Asked, Terminal
from support.scripted import call, say

from nlsql.config import DatabaseSettings, Settings
from nlsql.history import History
from nlsql.session import Session

CRM = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, country TEXT, code TEXT, email TEXT,
                        password TEXT, salary INTEGER, since DATE);
INSERT INTO customers VALUES
    (1, 'Zoë', 'Germany', '001', 'zoe@example.com', 'hunter2-one', 91234, '2024-01-31'),
    (2, '李雷', 'China', '002', 'lei@example.com', 'hunter2-two', 81234, '2024-06-01'),
    (3, 'Ann', 'France', '003', 'ann@example.com', 'hunter2-three', 71234, NULL);
CREATE TABLE payroll (id INTEGER, amount INTEGER);
CREATE TABLE settings (id INTEGER, key TEXT, value TEXT);
INSERT INTO settings VALUES (1, 'smtp.password', 'hunter2-mail'), (2, 'theme', 'dark');
CREATE TABLE notes (id INTEGER);
"""
SALES = """
CREATE TABLE orders AS FROM (VALUES
    (1, 1, 10.25::DECIMAL(10, 2), DATE '2025-03-01', 'web'), (2, 1, 20.50, '2026-03-01', 'app'),
    (3, 2, 5.00, '2026-04-01', 'web'), (4, NULL, 1.00, '2026-05-01', NULL)
) v (id, customer_id, total, day, channel);
CREATE TABLE events AS SELECT range AS id, range % 5000 AS customer_id, range % 7 AS n,
    ['Germany', 'CHINA', 'Peru'][range % 3 + 1] AS tag
FROM range(30000);
CREATE TABLE notes (id INTEGER);
"""
TARGETS = "country,target,customer,label\nGermany,30,1,GERMANY\nChina,8.5,2,china\nPeru,1,9,peru\n"
JOINED = """SELECT country, target, sum(total) AS sold FROM targets
JOIN crm.customers c USING (country) JOIN sales.orders o ON o.customer_id = c.id
WHERE day >= '2026-01-01' GROUP BY ALL ORDER BY country"""


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    with duckdb.connect(folder / "sales.duckdb") as connection:
        connection.execute(SALES)
    crm = make_sqlite(folder / "crm.sqlite", CRM)
    return [str(crm), str(folder / "sales.duckdb"), write(folder / "targets.csv", TARGETS)]


@pytest.fixture(scope="module")
def opening(open_session, paths):
    crm = DatabaseSettings(url=paths[0], secret=["salary"], exclude=["payroll"])
    return lambda **changes: open_session(db=["crm", *paths[1:]], databases={"crm": crm}, **changes)


@pytest.fixture(scope="module")
def session(opening):
    with opening() as session:
        yield session


@pytest.fixture
def flags(paths):
    return [word for path in paths for word in ("-d", path)]


def run(sql, database="combined", **others):
    return call("run_sql", sql=sql, database=database, **others)


def observed(session, *steps):
    """Run each (database, sql) as the model would, and return the last observation."""
    workspace = session.workspace()
    return [workspace.call("run_sql", {"database": name, "sql": sql}) for name, sql in steps][-1]


def fetched(answer):
    return {fetch.table: (fetch.rows, fetch.sql) for fetch in answer.rows.fetches}


class TestOwnSql:
    def test_three_sources_are_joined_and_only_what_is_used_is_fetched(self, nlsql, flags):
        done = nlsql("sql", *flags, "-f", "csv", JOINED)

        assert done.stdout == "country,target,sold\nChina,8.5,5.00\nGermany,30.0,20.50\n"
        assert "3 rows from crm: SELECT id, country FROM customers\n" in done.stderr
        assert (
            "3 rows from sales: SELECT customer_id, total, day FROM orders "
            "WHERE day >= CAST('2026-01-01' AS DATE)\n"
        ) in done.stderr
        assert "Warning" not in done.stderr

    @pytest.mark.parametrize("table", ["customers", "crm.customers", "CRM.Customers"])
    def test_a_query_of_one_source_runs_there(self, session, table):
        (result,) = session.sql(f"SELECT count(*) / 2 FROM {table}").results

        assert (result.query.database, result.rows.values) == ("crm", ((1,),))

    @pytest.mark.parametrize(
        ("sql", "status", "cause"),
        [
            ("FROM notes, targets", "failed", "crm.notes or sales.notes"),
            ("FROM crm.custmers, targets", "failed", "Nearest tables: crm.customers"),
            ("FROM crm.payroll, targets", "failed", "no table crm.payroll"),
            ("FROM r1, targets", "failed", "no result r1"),
            ("DELETE FROM crm.customers USING targets", "refused", "Only SELECT"),
            ("FROM targets, crm.notes, read_csv('targets.csv')", "refused", "read_csv"),
            ("FROM targets, crm.notes, 'http://127.0.0.1:9/a.csv'", "failed", "no table"),
            ("SELECT c.rowid FROM targets, crm.customers c", "failed", "rowid"),
        ],
    )
    @pytest.mark.slow
    def test_what_cannot_run_says_why(self, session, sql, status, cause):
        answer = session.sql(sql).answer

        assert (answer.status, cause in answer.error) == (status, True), answer.error

    def test_a_small_tables_keys_narrow_a_large_one(self, session):
        answer = session.sql(
            "SELECT count(*) FROM targets t JOIN sales.events e ON e.customer_id = t.customer "
            "WHERE t.target > 5"
        ).answer

        assert (answer.rows.values, fetched(answer)["events"][0]) == (((12,),), 12)

    @pytest.mark.slow
    def test_a_source_may_have_a_name_that_duckdb_keeps(self, paths, tmp_path):
        main = make_sqlite(tmp_path / "main.db", CRM)
        other = make_sqlite(tmp_path / "combined.db", CRM)

        with Session(Settings(db=[str(main), str(other)])) as session:
            (result,) = session.sql(
                "SELECT max(main.customers.id) FROM main.customers, combined.settings"
            ).results

        assert (result.query.database, result.rows.values) == ("combined_2", ((3,),))

    @pytest.mark.slow
    def test_an_ambiguous_column_of_a_file_still_needs_the_user(self, nlsql, paths):
        write(nlsql.folder / "due.csv", "id,due\n1,01/02/2026\n2,03/04/2026\n")
        sql = "SELECT name FROM due JOIN crm.customers USING (id) ORDER BY due"

        done = nlsql("sql", "-d", paths[0], "-d", "due.csv", sql)

        assert (done.returncode, "--date-order" in done.stderr) == (6, True)


@pytest.mark.slow
class TestLimits:
    @pytest.mark.parametrize("where", ["", "WHERE n > 0"])
    def test_a_fetch_past_the_limit_gives_no_part(self, nlsql, flags, where):
        nlsql.configure("max_fetched_rows = 1000")

        done = nlsql("sql", *flags, "-f", "csv", f"SELECT n FROM sales.events, targets {where}")

        assert (done.returncode, done.stdout) == (4, "")
        assert all(word in done.stderr for word in ("1,000 rows", "aggregate", "Trino"))

    def test_a_long_result_is_a_table_of_every_row(self, session):
        steps = [("sales", "FROM events"), ("combined", "SELECT count(*), sum(id) FROM r1")]

        assert observed(session, *steps).result.rows.values == ((30_000, 449_985_000),)

    @pytest.mark.parametrize("limit", [{"max_rows": 2}, {"max_disk_mb": 0}])
    def test_a_cut_result_is_no_table(self, opening, limit):
        with opening(**limit) as session:
            seen = observed(session, ("sales", "FROM events"), ("combined", "FROM r1"))

        assert "r1 was cut" in seen.text

    def test_each_fetch_is_confirmed(self, paths):
        asked = []

        def approve(name, sql):
            asked.append(name)
            return name != "sales"

        with Session(Settings(db=paths), approve=approve) as session:
            assert session.sql(JOINED).answer.status == "cancelled"
        assert (asked[0], asked[-1]) == ("combined", "sales")


class TestResults:
    def test_they_keep_their_types(self, session):
        first = """SELECT 1.50::DECIMAL(9, 2) AS a, DATE '2026-01-31' AS b, '2026-01-31' AS c,
            TIMESTAMPTZ '2026-01-31 10:00:00+02' AS d, INTERVAL 1 MONTH AS e, [1, 2] AS f,
            {'x': 'é'} AS g, '\\xFF'::BLOB AS h, true AS i, NULL::DATE AS j, 2::HUGEINT ** 0 AS k,
            'inf'::DOUBLE AS l, 18446744073709551615 AS m"""
        workspace = session.workspace()
        steps = [("sales", first), ("combined", "FROM r1")]
        steps.append(("combined", "SELECT typeof(COLUMNS(*)) FROM r1"))

        one, two, types = (
            workspace.call("run_sql", {"database": name, "sql": sql}).result.rows.values
            for name, sql in steps
        )

        assert one == two
        assert types[0][:7] == (
            *("DECIMAL(38,2)", "DATE", "VARCHAR", "TIMESTAMP WITH TIME ZONE", "INTERVAL"),
            *("INTEGER[]", "STRUCT(x VARCHAR)"),
        )
        assert types[0][7:10] == ("BLOB", "BOOLEAN", "DATE")

    def test_a_name_that_two_columns_have_is_refused(self, session):
        seen = observed(
            session, ("crm", "SELECT 1 AS Id, 2 AS id"), ("combined", "SELECT id FROM r1")
        )

        assert "several columns called id" in seen.text

    @pytest.mark.slow
    def test_a_number_that_is_rounded_is_warned_of(self, session):
        first = ("crm", "SELECT 9007199254740993 AS n UNION ALL SELECT 0.5")

        assert "keeps 15 digits" in observed(session, first, ("combined", "FROM r1")).text

    def test_an_empty_one_is_an_empty_table(self, session):
        seen = observed(
            session,
            ("sales", "FROM orders WHERE id < 0"),
            ("combined", "SELECT count(*) FROM r1 WHERE day > DATE '2026-01-01' AND total > 1"),
        )

        assert seen.result.rows.values == ((0,),)

    @pytest.mark.parametrize(
        ("first", "second", "typed"),
        [
            ("SELECT 4242 AS n, id FROM orders", "SELECT max(n) AS a, max(id) AS b FROM r1", ["a"]),
            ("SELECT 4242 AS n, id FROM orders", "SELECT #1 AS a, #2 AS b FROM r1", ["a"]),
            (
                "SELECT id FROM orders",
                "SELECT #1 AS a, #2 AS b FROM (SELECT 42, id FROM r1)",
                ["a"],
            ),
            ("SELECT 4242 AS n, id FROM orders", "SELECT x AS a FROM r1 t (x, y)", ["a"]),
            (
                "SELECT 4242 AS n",
                "SELECT n + 1 AS a, count(*) OVER () + 6 AS b FROM r1",
                ["a", "b"],
            ),
        ],
    )
    @pytest.mark.slow
    def test_constants_do_not_become_evidence(self, session, first, second, typed):
        seen = observed(session, ("sales", first), ("combined", second))

        assert seen.result.typed_columns() == typed

    def test_with_one_source_a_query_of_a_result_needs_no_database(self, ask):
        asked = ask(
            call("run_sql", sql="SELECT id FROM orders LIMIT 3"),
            call("run_sql", sql="SELECT count(*) FROM r1", title="Orders"),
        )

        assert asked.answer.text == "Orders: 3"


@pytest.mark.slow
class TestPrivacy:
    @pytest.mark.parametrize(
        "steps",
        [
            ["SELECT password AS p, salary AS s, email AS e FROM crm.customers, targets"],
            ["SELECT upper(x), y + 0 FROM (SELECT password, salary FROM crm.customers) t (x, y)"],
            ["SELECT c FROM crm.customers c"],
            ["SELECT reverse(reverse(email)), replace(email, '@', ' ') FROM crm.customers"],
            ["SELECT password::INT FROM crm.customers"],
            ["SELECT email::INT FROM crm.customers"],
            ["SELECT value FROM crm.settings WHERE id = 1"],
            ["SELECT password AS a, salary AS b FROM customers", "SELECT a || '', b + 0 FROM r1"],
            ["SELECT email AS a FROM customers", "SELECT replace(a, '@', ' ') FROM r1"],
            ["SELECT key AS a, value AS b FROM settings", "SELECT b FROM r1"],
            [
                "SELECT json_object('x', substr(email, 1, 3)) AS a FROM customers",
                "SELECT a ->> 'x' FROM r1",
            ],
        ],
    )
    def test_the_model_is_told_no_hidden_value(self, session, steps):
        names = ["crm", "combined"][-len(steps) :]

        seen = observed(session, *zip(names, steps, strict=True))

        assert seen.result or "withheld" in seen.text
        assert not any(part in seen.text.lower() for part in ("hunter2", "1234", "zoe"))

    def test_other_columns_are_shown_and_the_user_sees_all(self, session):
        sql = "SELECT name, salary FROM crm.customers JOIN targets USING (country) ORDER BY id"

        seen = observed(session, ("combined", sql))

        assert ("李雷" in seen.text, "81234" in seen.text) == (True, False)
        assert seen.result.rows.values == (("Zoë", 91234), ("李雷", 81234))

    def test_a_typed_secret_is_neither_told_nor_stored(self, session, model, tmp_path, monkeypatch):
        monkeypatch.setenv("NLSQL_HOME", str(tmp_path))
        history = History()
        for sql in (
            "SELECT id, salary AS p FROM customers WHERE salary <> 71234",
            "SELECT id FROM r1 WHERE p = 91234",
        ):
            history = history.after(session.sql(sql, history=history))
        model.script(say("Nothing."))

        list(session.ask("What is in it?", history))
        session.remember(history)

        assert "1234" not in str(model.requests) + (tmp_path / "state/last-run.json").read_text()

    @pytest.mark.parametrize("key", ["e.id = salary", "e.tag = email"])
    def test_a_hidden_value_is_not_sent_to_another_source(self, session, key):
        sql = f"SELECT count(*) FROM crm.customers JOIN sales.events e ON {key}"

        assert "WHERE" not in fetched(session.sql(sql).answer)["events"][1]

    def test_private_shows_the_model_nothing(self, opening, model):
        model.script(
            run("FROM orders", "sales"), run(JOINED.replace("sales.orders", "r1")), say(".")
        )

        with opening(private=True) as session:
            asked = Asked(list(session.ask("How did we do?")))

        assert asked.observations[1].result.rows.values[0] == ("China", Decimal("8.5"), 5)
        assert not any(word in str(model.requests) for word in ("China", "20.5"))


@pytest.mark.slow
class TestChecks:
    @pytest.mark.parametrize(
        ("join", "cause"),
        [
            ("ON c.country = t.label", "only in case"),
            ("ON c.code = t.customer::VARCHAR", "leading zeros"),
            ("ON c.country || ' ' = t.country", "padding"),
            ("ON c.name = t.country", "do not match"),
            ("ON true WHERE c.country IN (SELECT label FROM targets)", "only in case"),
            ("USING (country)", None),
            ("ON c.code = t.customer", None),
            ("ON lower(c.country) = lower(t.label)", None),
        ],
    )
    def test_keys_that_fail_to_match(self, session, join, cause):
        answer = session.sql(f"SELECT name FROM crm.customers c JOIN targets t {join}").answer

        found = [own.message for own in answer.warnings if own.kind != "join_without_key"]
        assert [cause in message for message in found] == ([True] if cause else []), found

    @pytest.mark.parametrize(
        ("where", "kinds"),
        [
            ("c.country = 'Germny'", ["unknown_value"]),
            ("c.country = 'Germany' AND c.name = 'Ann'", []),
        ],
    )
    def test_a_value_is_looked_for_at_its_source(self, session, where, kinds):
        sql = f"FROM crm.customers c JOIN sales.orders o ON customer_id = c.id WHERE {where}"

        assert [warning.kind for warning in session.sql(sql).answer.warnings] == kinds

    def test_keys_that_differ_in_case_are_seen_in_a_narrowed_table(self, session):
        answer = session.sql(
            "SELECT count(*) FROM targets JOIN sales.events ON tag = country"
        ).answer

        assert "only in case" in answer.warnings[0].message

    def test_a_join_that_repeats_rows(self, session):
        sql = "SELECT sum(target) FROM targets JOIN sales.orders ON customer_id = customer"

        assert [warning.kind for warning in session.sql(sql).answer.warnings] == ["fan_out"]


class TestQuestions:
    STEPS = (
        run("SELECT customer_id, sum(total) AS sold FROM orders GROUP BY 1", "sales"),
        run(
            "SELECT sum(sold) - sum(target) FROM r1 JOIN targets ON customer = customer_id",
            title="Sales against the target",
        ),
    )

    @pytest.mark.slow
    def test_it_is_saved_logged_replayed_and_followed_up(self, nlsql, flags, model, shop_env):
        model.script(*self.STEPS)

        first = nlsql(
            "How far off?", *flags, "--save", "gap", "--record", "gap.jsonl", env=shop_env
        )
        prompt = model.system_prompt
        model.script(
            run("SELECT count(*) FROM r1, crm.customers WHERE id = customer_id", title="N")
        )
        later = nlsql("--continue", "How many customers is that?", env=shop_env)

        assert first.stdout.startswith("Sales against the target: -2.75")
        assert "Fetched 3 rows from targets: SELECT target, customer" in first.stderr
        assert ("-- r1, in sales\nSELECT" in first.stdout, "30.75" in first.stdout) == (True, False)
        assert "crm.TABLE or sales.TABLE" in prompt
        assert later.stdout.startswith("N: 2")
        assert "Fetched 3 rows from crm: customers" in nlsql("log", "last").stdout
        assert "-2.75" in nlsql("run", "gap").stdout
        assert nlsql("How far off?", *flags, "--replay", "gap.jsonl").stdout == first.stdout

    @pytest.mark.parametrize(("year", "rejections"), [(2026, []), (2025, ["premature"])])
    @pytest.mark.slow
    def test_a_title_is_held_to_the_period_of_the_result_that_is_read(
        self, session, model, year, rejections
    ):
        model.script(
            run(
                "SELECT customer_id, sum(total) AS sold FROM orders "
                "WHERE day >= '2026-01-01' AND day < '2027-01-01' GROUP BY 1",
                "sales",
            ),
            run(
                "SELECT sum(sold) FROM r1, crm.customers WHERE id = customer_id",
                title=f"Sales in {year}",
            ),
            say("{r2}"),
        )

        assert Asked(list(session.ask("Sales in 2025 or 2026?"))).rejections == rejections

    def test_a_source_points_to_combined_for_anothers_table(self, session):
        assert "set database to combined" in observed(session, ("sales", "FROM targets")).text

    @pytest.mark.slow
    def test_a_warning_about_a_result_stays_with_what_reads_it(self, session):
        first = session.sql(
            "SELECT id FROM crm.customers WHERE country = 'Chna'", history=History()
        )

        second = session.sql("SELECT count(*) FROM r1", history=History().after(first))

        assert [warning.kind for warning in second.answer.warnings] == ["unknown_value"]

    @pytest.mark.slow
    def test_typed_sql_reads_a_result_and_is_saved_with_it(self, nlsql, paths):
        terminal = Terminal(nlsql, {"NLSQL_DB": paths[1]})

        terminal.enter("SELECT channel, total FROM orders", "This is r1.")
        terminal.enter("select sum(total) from r1 where channel = 'web'", "15.25")
        terminal.enter(r"\save web", "Saved")
        terminal.process.close()

        assert "15.25" in nlsql("run", "web").stdout
