import sqlite3
from contextlib import closing

from support.data import make_sqlite
from support.scripted import query, say

from nlsql.database.database import Database
from nlsql.database.sources.source import Limits, Source

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


def connect(path):
    return closing(Database(Source("test", str(path)), Limits(seconds=30, rows=100)))


def test_a_run_that_only_timed_out_is_partial(ask):
    answer = ask(query(ENDLESS), say("I could not count them."), timeout=0.3).answer

    assert answer.status == "partial"
    assert "--timeout" in answer.warnings[0].message


def test_odd_names_text_and_broken_views_do_not_get_in_the_way(tmp_path):
    path = make_sqlite(
        tmp_path / "50% #1 销售?.db",
        """CREATE TABLE "order" ("unit price", note); CREATE VIEW broken AS SELECT * FROM gone;
        INSERT INTO "order" VALUES (5, CAST(x'61ff' AS TEXT))""",
    )

    with connect(path) as database:
        (table,) = database.schema.tables
        rows = database.query(f"SELECT {table.columns[0].sql_name}, note FROM {table.sql_name}")

    assert rows.values == ((5, "a\ufffd"),)
    assert list(tmp_path.iterdir()) == [path]


def test_a_wal_database_is_read_whole_and_left_as_it_was(tmp_path):
    path = make_sqlite(tmp_path / "wal.db", "PRAGMA journal_mode = WAL; CREATE TABLE t (x)")

    with connect(path) as database:
        assert database.query("SELECT count(*) FROM t").values == ((0,),)
        assert list(tmp_path.iterdir()) == [path]
        with closing(sqlite3.connect(path, isolation_level=None)) as writer:
            writer.execute("INSERT INTO t VALUES (1)")
            assert database.query("SELECT count(*) FROM t").values == ((1,),)
