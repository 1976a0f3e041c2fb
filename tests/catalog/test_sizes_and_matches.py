"""The row counts that come with the schema, and the stored values that are worth showing."""

import re

import pytest
from support.data import make_sqlite
from support.engines import on_each
from support.scripted import call, say

from nlsql.session import Session

NUMBERS = {
    "sqlite": "(WITH RECURSIVE t (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t LIMIT 251234) "
    "SELECT n FROM t) t",
    "duckdb": "range(1, 251235) t (n)",
    "postgresql": "generate_series(1, 251234) n",
}


def sizes(text):
    return dict(re.findall(r"CREATE \w+ (\S+) .*/\* ([^*]* rows?) \*/$", text, re.MULTILINE))


@on_each()
@pytest.mark.parametrize("private", [False, True])
def test_a_small_table_is_counted_even_in_private(engine, backend, ask, model, private):
    backend.run("CREATE TABLE tallies (n INTEGER);\nINSERT INTO tallies VALUES (1), (2)")
    try:
        ask(say("Done."), db=[backend.url], private=private)
    finally:
        backend.run("DROP TABLE tallies")

    shown = {name.rpartition(".")[2]: size for name, size in sizes(model.system_prompt).items()}
    about = "" if engine in ("sqlite", "duckdb") else "about "
    assert (shown["tallies"], shown["customers"]) == (f"{about}2 rows", f"{about}3 rows")


@on_each(*NUMBERS)
def test_a_large_table_is_estimated_whatever_its_keys(engine, backend, open_session, model):
    backend.run(
        "CREATE TABLE crowd (id INTEGER PRIMARY KEY, kind VARCHAR(9));\n"
        f"INSERT INTO crowd SELECT 1000000 + 7 * n, 'a' FROM {NUMBERS[engine]};\nANALYZE crowd"
    )
    try:
        with open_session(db=[backend.url]) as session:
            model.script(say("Done."))
            list(session.ask("How large?"))
            counts = session.workspace().catalog(None).row_counts()
    finally:
        backend.run("DROP TABLE crowd")

    expected = ("251,234 rows", 251_234) if engine == "duckdb" else ("about 250,000 rows", 250_000)
    assert (sizes(model.system_prompt)["crowd"], counts["crowd"]) == expected


def test_counts_follow_the_data_and_skip_views_and_look_alikes(open_session, model, tmp_path):
    shards = "".join(f"CREATE TABLE log_{number} (n INT);" for number in range(3))
    path = make_sqlite(
        tmp_path / "a.db", f"CREATE TABLE t (n INT); CREATE VIEW v AS SELECT * FROM t; {shards}"
    )
    with open_session(db=[str(path)]) as session:
        model.script(say("Done."))
        list(session.ask("What?"))
        before = sizes(model.system_prompt)
        make_sqlite(path, "INSERT INTO t VALUES (1)")
        model.script(call("lookup_schema", tables=["t"]), say("Done."))
        list(session.ask("And now?"))

        assert (before, sizes(model.last_told)) == ({"t": "0 rows"}, {"t": "1 row"})
        assert session.workspace().catalog(None).row_counts() == {"t": 1}


def test_nothing_is_counted_when_each_query_is_confirmed(open_session, model):
    with open_session() as plain, Session(plain.settings, approve=lambda *_: True) as session:
        model.script(say("Done."))
        list(session.ask("How many customers?"))

        assert "CREATE TABLE customers" in model.system_prompt
        assert sizes(model.system_prompt) == session.workspace().catalog(None).row_counts() == {}


@pytest.fixture(scope="module")
def songs(open_session, tmp_path_factory):
    titles = ["Time", "Best Thing", "Compadre", "Blue Moon", "Blue", "New Moon", "Take 1"]
    titles += [f"Opus {number}" for number in range(60)]
    rows = ", ".join(f"('{title}', 'High')" for title in titles)
    path = make_sqlite(
        tmp_path_factory.mktemp("songs") / "songs.db",
        f"CREATE TABLE takes (title TEXT, rank TEXT); INSERT INTO takes VALUES {rows}",
    )
    with open_session(db=[str(path)]) as session:
        yield session


@pytest.mark.parametrize(
    ("question", "values"),
    [
        ("Compare the best takes over time", []),
        ("Who sang Blue Moon?", ["Blue Moon"]),
        ("Who sang Blue Moon, and who sang Blue?", ["Blue Moon", "Blue"]),
        ("Who sang Time?", ["Time"]),
        ("who sang new moon", ["New Moon"]),
        ("Which are ranked high?", ["High"]),
    ],
)
def test_a_value_is_offered_only_if_the_question_may_mean_it(songs, model, question, values):
    model.script(say("Done."))
    list(songs.ask(question))

    assert re.findall(r"takes\.\w+ = '(.*)'", model.system_prompt) == values
