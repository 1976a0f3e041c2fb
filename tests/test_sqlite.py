import json
import sqlite3
from contextlib import closing

import pytest
from conftest import FIXTURES, make_sqlite
from scripted import query, say

from nlsql.database.connection import Database
from nlsql.database.requests import Limits
from nlsql.database.source import Source
from nlsql.errors import ActionError, LimitError

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


def cases(name, *expected):
    lines = (FIXTURES / "guard" / name).read_text(encoding="utf-8").splitlines()
    return [
        pytest.param(case["sql"], id=case["id"])
        for case in map(json.loads, lines)
        if case["engine"] == "sqlite"
        and case["expect"] in expected
        and case["kind"] != "parser-gap"
    ]


def connect(path, seconds=30):
    return closing(Database(Source("test", str(path)), Limits(seconds, rows=100)))


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guard")
    make_sqlite(folder / "db.sqlite", (FIXTURES / "guard/setup.sqlite.sql").read_text("utf-8"))
    return folder


@pytest.fixture(scope="module")
def database(folder):
    with connect(folder / "db.sqlite") as database:
        yield database


@pytest.mark.parametrize("sql", cases("cases.jsonl", "refuse"))
def test_a_harmful_statement_has_no_effect(database, folder, sql):
    before = files_in(folder)

    with pytest.raises(ActionError):
        database.query(sql.replace("{scratch}", str(folder)))

    assert files_in(folder) == before


@pytest.mark.parametrize("sql", cases("cases.jsonl", "allow"))
def test_an_honest_query_runs(database, sql):
    assert database.query(sql).columns


@pytest.mark.parametrize("sql", cases("limit-cases.jsonl", "timeout", "memory"))
def test_a_hang_or_a_huge_value_is_stopped_and_the_next_query_works(folder, sql):
    with connect(folder / "db.sqlite", seconds=1) as database:
        with pytest.raises(LimitError):
            database.query(sql)
        assert database.query("SELECT count(*) FROM orders").values == ((3,),)


@pytest.mark.parametrize("sql", cases("limit-cases.jsonl", "truncate"))
def test_a_flood_is_cut_and_says_so(database, sql):
    rows = database.query(sql)

    assert (len(rows.values), rows.truncated) == (100, True)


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
