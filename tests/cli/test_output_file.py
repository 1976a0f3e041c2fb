"""The file that -o names is this run's whole result, or else as it was."""

import os
import signal
import threading

import pytest
from support.program import Terminal
from support.scripted import query, say
from support.servers import wait_until

from nlsql.output.formats import EXTENSIONS

TOTAL = "SELECT sum(amount) AS total FROM orders"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"


@pytest.fixture
def env(nlsql, shop_env):
    (nlsql.folder / "tmp").mkdir()
    return shop_env | {"TMPDIR": str(nlsql.folder / "tmp")}


def old_file(nlsql, name):
    (path := nlsql.folder / name).write_text("old")
    return path


def leftovers(nlsql):
    patterns = (".nlsql-*", "tmp/*", "home/cache/working/*")
    return [path for pattern in patterns for path in nlsql.folder.glob(pattern)]


def wait_for_draft(nlsql):
    wait_until(lambda: list(nlsql.folder.glob(".nlsql-*.part")))


@pytest.mark.parametrize(("name", "database"), [("out.csv", "data.csv"), ("out.xlsx", "demo")])
def test_a_hangup_leaves_nothing_behind(nlsql, env, name, database):
    output = old_file(nlsql, name)
    (nlsql.folder / "data.csv").write_text("n\n1\n")

    with nlsql.start("sql", ENDLESS, "-d", database, "-o", name, env=env) as process:
        wait_for_draft(nlsql)
        if name == "out.xlsx":
            wait_until(lambda: list(nlsql.folder.glob("home/cache/working/*/tmp*")))
        process.send_signal(signal.SIGHUP)
        process.communicate()

    assert (process.returncode, output.read_text(), leftovers(nlsql)) == (130, "old", [])


def test_closing_the_terminal_of_the_repl_leaves_nothing_behind(nlsql, env):
    (nlsql.folder / "data.csv").write_text("n\n1\n")
    repl = Terminal(nlsql, env | {"NLSQL_DB": "data.csv"})
    try:
        assert leftovers(nlsql)
        repl.process.ptyproc.fileobj.close()
        wait_until(lambda: not repl.process.isalive())
    finally:
        repl.process.close(force=True)

    assert (repl.process.signalstatus, leftovers(nlsql)) == (None, [])


@pytest.mark.parametrize("is_ignored", [False, True], ids=["hangup", "nohup"])
@pytest.mark.slow
def test_a_batch_is_whole_or_leaves_the_old_file(nlsql, model, env, is_ignored):
    output, is_waiting, is_sent = old_file(nlsql, "out.json"), threading.Event(), threading.Event()
    answer = query(TOTAL, "{r1}")
    model.script(answer, lambda _: is_waiting.set() or (is_sent.wait(60) and answer))
    (nlsql.folder / "questions").write_text("One?\nTwo?\n")
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN if is_ignored else signal.SIG_DFL)

    with (
        (nlsql.folder / "questions").open() as questions,
        nlsql.start("-o", output, env=env, stdin=questions) as process,
    ):
        signal.signal(signal.SIGHUP, usual)
        assert is_waiting.wait(60)
        process.send_signal(signal.SIGHUP)
        if is_ignored:
            is_sent.set()
        process.communicate()
    is_sent.set()

    outcome = (process.returncode, output.read_text().count("8,420"), output.read_text() == "old")
    assert outcome == ((0, 2, False) if is_ignored else (130, 0, True))
    assert leftovers(nlsql) == []


@pytest.mark.parametrize("extension", ["csv", "tsv", "jsonl", "xlsx", "json", "md", "txt"])
@pytest.mark.slow
def test_an_answer_with_no_query_is_written_or_fails(nlsql, model, shop_env, extension):
    output = old_file(nlsql, f"out.{extension}")
    model.script(say("Orders are in the orders table."))

    done = nlsql("Where are orders?", "-q", "-o", output, env=shop_env)

    if extension in ("json", "md", "txt"):
        assert (done.returncode, "in the orders table" in output.read_text()) == (0, True)
    else:
        assert (done.returncode, output.read_text()) == (1, "old")
        assert "in the orders table" in done.stderr
        assert f"{output} was not written" in done.stderr


def test_losing_the_reader_of_the_trace_is_no_success(nlsql, model, shop_env):
    output = old_file(nlsql, "out.csv")
    model.script(query(TOTAL, "{r1}"))
    reader, writer = os.pipe()
    os.close(reader)

    with nlsql.start("Sales?", "-o", output, env=shop_env, stderr=writer) as process:
        os.close(writer)
        process.communicate()

    assert (process.returncode, output.read_text()) == (1, "old")


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.slow
def test_every_format_in_the_table_has_a_writer(nlsql, shop, extension):
    done = nlsql("sql", TOTAL, "-d", shop, "-o", path := nlsql.folder / f"total{extension}")

    assert done.returncode == 0
    assert path.stat().st_size > 0
