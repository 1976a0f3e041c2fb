"""What nlsql's own queries cost a database, and how long it holds one."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest
from support.data import make_sqlite
from support.engines import on_each
from support.relay import relayed
from support.scripted import query, say, titled
from support.servers import wait_until

ROWS = 400_000
NUMBERS = {
    "sqlite": "(WITH RECURSIVE t (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t "
    f"WHERE n < {ROWS}) SELECT n FROM t) t",
    "postgresql": f"generate_series(1, {ROWS}) n",
    "mariadb": f"(SELECT seq AS n FROM seq_1_to_{ROWS}) t",
}
TABLES = """
CREATE TABLE big_sales (id INTEGER PRIMARY KEY, status VARCHAR(9), total INTEGER NOT NULL,
    made TIMESTAMP NULL, ref INTEGER);
INSERT INTO big_sales SELECT n, CASE WHEN n = {rows} THEN 'rare' ELSE 'paid' END, n % 7,
    '2024-01-05 10:00:00', nullif(n, {rows}) FROM {numbers};
CREATE TABLE big_lines (sale_id INTEGER, qty INTEGER);
INSERT INTO big_lines SELECT n - n % 2, 1 FROM {numbers};
CREATE INDEX by_sale ON big_lines (sale_id);
CREATE TABLE big_codes (code INTEGER UNIQUE);
INSERT INTO big_codes VALUES (1), (2)
"""
WARNINGS = {
    # Settled by the query's own rows, or by keys.
    "SELECT count(*) FROM big_sales WHERE status = 'rare'": [],
    "SELECT sum(total) FROM big_sales JOIN big_codes ON code = total": [],
    "SELECT count(*) FROM big_codes WHERE code NOT IN (SELECT total FROM big_sales)": [],
    # Found in a sample.
    "SELECT count(*) FROM big_sales WHERE status = 'Payd' OR status = 'paidd'": ["unknown_value"],
    "SELECT sum(total) FROM big_sales WHERE status = 'settled'": ["unknown_value"],
    "SELECT sum(total) FROM big_sales LEFT JOIN big_lines ON sale_id = id": ["fan_out"],
    "SELECT count(*) FROM big_sales WHERE made <= '2024-03-31'": ["date_boundary"],
    "SELECT sum(total) FROM big_sales JOIN big_lines ON sale_id = id WHERE id > 9000": ["fan_out"],
    # Only the last row could tell.
    "SELECT count(*) FROM big_sales WHERE status IN ('paid', 'rare')": ["unchecked"],
}


@pytest.fixture
def large(engine, backend):
    backend.run(TABLES.format(rows=ROWS, numbers=NUMBERS[engine]))
    if engine != "sqlite":
        backend.run("ANALYZE TABLE big_sales, big_lines" if engine == "mariadb" else "ANALYZE")
    yield backend
    backend.run("DROP TABLE big_sales;\nDROP TABLE big_lines;\nDROP TABLE big_codes")


@on_each(*NUMBERS)
def test_checks_on_large_tables_use_keys_and_samples_and_say_what_is_open(large, open_session):
    with open_session(db=[large.url]) as session:
        answers = {sql: session.sql(sql).answer for sql in WARNINGS}

    assert [answer.error for answer in answers.values() if answer.error] == []
    kinds = {sql: [warning.kind for warning in answers[sql].warnings] for sql in WARNINGS}
    assert kinds == WARNINGS


@on_each("sqlite")
def test_a_check_that_is_open_warns_and_does_not_hold_the_answer_back(large, ask, model):
    asked = ask(titled(list(WARNINGS)[-1]), db=[large.url])

    assert (asked.answer.text, len(model.requests)) == ("Total: 400,000", 1)
    assert "could not rule this out: A filter on a value" in asked.answer.warnings[0].message


@on_each("sqlite")
def test_an_export_is_checked_by_its_own_rows(large, nlsql):
    code, output = nlsql.json("sql", next(iter(WARNINGS)), "-d", large.url)

    assert (code, output["rows"], output["warnings"]) == (0, [[1]], [])


@on_each("postgresql")
@pytest.mark.parametrize(
    ("column", "value"), [("orders.status", "Paid"), ("big_sales.status", "Payd")]
)
def test_probes_of_few_rows_outlast_a_busy_server(large, open_session, column, value):
    sql = f"SELECT count(*) FROM {column.partition('.')[0]} WHERE {column} = '{value}'"
    with relayed(large) as (relay, url), open_session(db=[url]) as session:
        relay.lag_at(b" LIMIT ", 0.11)
        (warning,) = session.sql(sql).answer.warnings

    assert "Nearest: 'paid'" in warning.message


@on_each("postgresql")
def test_stale_statistics_do_not_vouch_for_a_value(backend, nlsql):
    backend.run(
        "CREATE TABLE stale WITH (autovacuum_enabled = false) AS "
        "SELECT 'old' AS k FROM generate_series(1, 100);\nANALYZE stale;\n"
        "UPDATE stale SET k = 'new'"
    )

    _, output = nlsql.json("sql", "SELECT count(*) FROM stale WHERE k = 'old'", "-d", backend.url)

    assert [warning["kind"] for warning in output["warnings"]] == ["unknown_value"]


@on_each("postgresql", "mysql", "mariadb")
def test_a_first_question_opens_at_most_two_connections(engine, backend, ask):
    def opened():
        if engine != "postgresql":
            return int(backend.run("SHOW GLOBAL STATUS LIKE 'Connections'")[0][1])
        others = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'nlsql'"
        with closing(backend.connect()) as own:
            wait_until(lambda: not own.execute(others).fetchall())
            return own.execute("SELECT sum(sessions) FROM pg_stat_database").fetchone()[0]

    sql = "SELECT name FROM customers WHERE country IN ('XX')"
    before = opened()

    asked = ask(query(sql), say("Done."), db=[backend.url])

    assert asked.warnings == ["unknown_value"]
    # One is this test's own.
    assert 1 <= opened() - before - 1 <= 2


@on_each("mysql", "mariadb")
def test_nothing_that_one_query_sets_reaches_the_next(backend, open_session):
    with open_session(db=[backend.url]) as session:
        workspace = session.workspace()
        database = workspace.database(None)
        assert database.query("SELECT @left := 1").values == ((1,),)
        assert database.query("SELECT @left").values == ((None,),)


def test_an_unknown_engine_is_sent_no_sample_and_no_probe(nlsql, model, shop_env, monkeypatch):
    (nlsql.folder / "metered-1.dist-info").mkdir()
    (nlsql.folder / "metered-1.dist-info/METADATA").write_text("Name: metered\nVersion: 1")
    (nlsql.folder / "metered-1.dist-info/entry_points.txt").write_text(
        "[sqlalchemy.dialects]\nmetered = metered:Dialect"
    )
    (nlsql.folder / "metered.py").write_text(
        "from sqlalchemy.dialects.sqlite.pysqlite import dialect\n"
        "class Dialect(dialect):\n"
        "    def do_execute_no_params(self, cursor, sql, context=None):\n"
        f"        print(sql, file=open({str(nlsql.folder / 'sent')!r}, 'a'))\n"
        "        cursor.execute(sql)\n"
    )
    monkeypatch.syspath_prepend(nlsql.folder)
    path = make_sqlite(nlsql.folder / "m.db", "CREATE TABLE t AS SELECT 'Oslo' AS city")
    nlsql.configure(f'[databases.m]\nurl = "metered:///{path}"\nread_only_account = true')
    sql = "SELECT upper(city) FROM t WHERE city IN ('Oslo', 'Rio')"
    model.script(query(sql, "{r1}"))

    _, output = nlsql.json("Where?", env=shop_env | {"NLSQL_DB": "m"})

    sent = (nlsql.folder / "sent").read_text().splitlines()
    assert [line for line in sent if "FROM t" in line] == [sql]
    assert [warning["kind"] for warning in output["warnings"]] == ["unchecked"]


@on_each("sqlite", "postgresql", "mariadb")
@pytest.mark.parametrize("is_suspended", [False, True], ids=["stalled", "suspended"])
@pytest.mark.slow
def test_an_export_leaves_the_database_whatever_its_reader_does(
    nlsql, engine, backend, is_suspended
):
    wide = "printf('%.100c', 'x')" if engine == "sqlite" else "repeat('x', 100)"
    numbers = NUMBERS[engine].replace(str(ROWS), "100000")
    sql = f"SELECT {wide} AS exported FROM {numbers} CROSS JOIN customers"

    def is_free():
        if engine != "sqlite":
            return not backend.running("AS exported")
        with closing(sqlite3.connect(backend.url, timeout=0)) as writer:
            try:
                return writer.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError:
                return False

    with nlsql.start(
        "sql", sql, "-d", backend.url, "-f", "csv", stderr=subprocess.STDOUT
    ) as export:
        assert export.stdout.readline() == "exported\n"
        if is_suspended:
            export.send_signal(signal.SIGSTOP)
        try:
            wait_until(is_free)
        finally:
            export.send_signal(signal.SIGCONT)
        assert sum(1 for _ in export.stdout) == 300_000
    assert export.returncode == 0


@pytest.mark.parametrize("unbuffered", ["", "1"], ids=["buffered", "unbuffered"])
@pytest.mark.parametrize("format", ["csv", "json"])
@pytest.mark.slow
def test_an_export_suspended_in_the_middle_of_a_write_is_whole(nlsql, tmp_path, format, unbuffered):
    database = tmp_path / "empty.db"
    make_sqlite(database, "CREATE TABLE t (a)")
    # The cell is larger than a pipe, so its write cannot end until it is read.
    sql = "SELECT printf('%.500000c', '~') AS wide"
    env = {"PYTHONUNBUFFERED": unbuffered}
    with nlsql.start("sql", sql, "-d", database, "-f", format, env=env) as export:
        start = export.stdout.read(1000)
        export.send_signal(signal.SIGSTOP)
        os.waitpid(export.pid, os.WUNTRACED)
        export.send_signal(signal.SIGCONT)

        assert (start + export.stdout.read()).count("~" * 1000) == 500


@on_each("postgresql")
def test_an_endless_export_to_a_stalled_reader_ends_at_the_timeout(nlsql, backend):
    sql = "SELECT generate_series(1, 1e12) AS endless"
    with nlsql.start("sql", sql, "-d", backend.url, "-f", "csv", "--timeout", 1) as export:
        assert export.stdout.readline() == "endless\n"
        wait_until(lambda: not backend.running("AS endless"))
        _, messages = export.communicate()

    assert (export.returncode, "limit of 1 s" in messages) == (4, True)
