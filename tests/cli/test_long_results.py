"""An export of more rows than fit in memory gives the rows that the answer rests on."""

import os
import sys
from contextlib import suppress
from itertools import chain
from pathlib import Path

import pytest
from support.data import make_sqlite
from support.program import Terminal
from support.scripted import query, say, titled

COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n{}) SELECT {} FROM n"
# No two runs of it give the rows in the same order.
RANDOM = "SELECT i, draw FROM draws ORDER BY random()"
ENDLESS = COUNTING.format("", "i")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")


@pytest.fixture(scope="module")
def draws(tmp_path_factory):
    rows = COUNTING.format(" WHERE i < 30000", "i, 'lot' || i AS draw")
    folder = tmp_path_factory.mktemp("draws")
    return str(make_sqlite(folder / "draws.sqlite", f"CREATE TABLE draws AS {rows}"))


@pytest.fixture
def env(shop_env, draws):
    return shop_env | {"NLSQL_DB": draws}


def exported(session, finished):
    with session.export(finished) as export:
        rows = list(chain.from_iterable(export))
    return rows, [warning.kind for warning in export.finished.answer.warnings]


def unnamed_files(folder, pid="self"):
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            if (target := str(link.readlink())).startswith(str(folder)) and "(deleted)" in target:
                found.append(link.stat())
    return found


def test_a_question_exports_the_rows_that_it_cites(nlsql, model, env):
    model.script(query(RANDOM, "The first is {r1[1].draw}."))

    code, output = nlsql.json("Draws?", env=env)

    assert output["answer"] == f"The first is {output['rows'][0][1]}."
    assert sorted(row[0] for row in output["rows"]) == list(range(1, 30001))
    assert (code, output["queries"][0]["row_count"], output["truncated"]) == (0, 30000, False)
    assert "rerun" not in str(output["warnings"])


@pytest.mark.slow
def test_a_saved_question_and_a_batch_run_their_query_once(nlsql, model, env):
    model.script(titled(RANDOM, "Draws"))
    assert nlsql("Draws?", "--save", "draws", env=env).returncode == 0

    saved = nlsql("run", "draws", "-f", "csv", env=env)
    batch = nlsql.shell("printf 'A?\nB?' | nlsql -f json --jobs 2", env)

    assert (saved.stdout.count("\n"), batch.stdout.count("[30000, ")) == (30001, 2)
    assert "ran again" not in saved.stderr + batch.stderr


def test_an_earlier_result_exports_the_same_rows_each_time(open_session, model, draws):
    model.script(query(RANDOM), query(RANDOM + " LIMIT 20000"), say("It is {r1[1].draw}."))
    with open_session(db=[draws]) as session:
        *_, finished = session.ask("Draws?")

        (rows, warnings), (again, _) = exported(session, finished), exported(session, finished)

    assert (len(rows), rows[:10_000]) == (30000, list(finished.answer.rows.values))
    assert rows == again
    assert "rerun" not in warnings


def test_an_export_waits_for_rows_that_a_count_would_not(nlsql, model, env):
    model.script(titled(ENDLESS, "Numbers"))

    # With --max-rows, counting stops after a tenth of a second.
    done = nlsql("All?", "-f", "csv", "--max-rows", 400_000, env=env)

    assert (done.returncode, done.stdout.split()[-1]) == (4, "400000")
    assert ("--max-rows" in done.stderr, "ran again" in done.stderr) == (True, False)


@pytest.mark.slow
def test_rows_that_break_off_at_the_time_limit_are_given_and_announced(nlsql, model, env):
    model.script(titled(ENDLESS, "Numbers"))

    code, output = nlsql.json("All?", "--timeout", 0.5, env=env)
    to_file = nlsql("All?", "--timeout", 0.5, "-o", "all.csv", env=env)

    assert (code, output["truncated"], "--timeout" in output["error"]) == (4, True, True)
    assert output["rows"][-1] == [output["queries"][0]["row_count"]]
    assert (to_file.returncode, (nlsql.folder / "all.csv").exists()) == (4, False)


@pytest.mark.parametrize("megabytes", [0, 1])
def test_rows_past_the_disk_limit_are_read_again_with_a_warning(open_session, megabytes):
    wide = COUNTING.format(" WHERE i < 30000", "i, printf('%0200d', i)")
    with open_session(max_disk_mb=megabytes) as session:
        finished = session.sql(wide)
        rows, warnings = exported(session, finished)

    assert (finished.answer.rows.count, len(rows), warnings) == (30000, 30000, ["rerun"])


@on_linux
@pytest.mark.slow
def test_a_disk_that_takes_no_more_costs_a_warning_and_no_row(nlsql, model, env):
    model.script(titled(RANDOM, "Draws"))

    done = nlsql.shell("ulimit -f 100; nlsql Draws? -f csv | wc -l", env)

    assert (done.returncode, done.stdout.strip()) == (0, "30001")
    assert "ran again" in done.stderr


@on_linux
def test_kept_rows_are_private_have_no_name_and_go_with_their_result(open_session, draws):
    home = Path(os.environ["NLSQL_HOME"])
    with open_session(db=[draws]) as session:
        before = {file.st_ino for file in unnamed_files(home)}
        finished = session.sql(RANDOM)
        (kept,) = (file for file in unnamed_files(home) if file.st_ino not in before)
        assert (kept.st_nlink, kept.st_mode & 0o077) == (0, 0)

        del finished

        assert kept.st_ino not in [file.st_ino for file in unnamed_files(home)]


@on_linux
@pytest.mark.slow
def test_a_question_shown_as_text_writes_no_rows(nlsql, model, env):
    seen = []
    model.script(
        query(RANDOM), lambda _: seen.append(unnamed_files(nlsql.home, process.pid)) or say("Here.")
    )

    with nlsql.start("Draws?", env=env) as process:
        stdout, _ = process.communicate(timeout=60)

    assert (seen, "of 30,000 rows" in stdout) == ([[]], True)


@pytest.mark.slow
def test_the_repl_exports_what_it_showed_as_text(nlsql, model, env):
    model.script(query(RANDOM, "The first is {r1[1].draw}."))
    repl = Terminal(nlsql, env | {"PAGER": "head -3"})
    try:
        repl.enter("Draws?", "The first is")
        shown = repl.text
        repl.enter(r"\export draws.csv", "Wrote")
        assert "ran again" not in repl.text
    finally:
        repl.process.close(force=True)

    _, first, *rest = (nlsql.folder / "draws.csv").read_text().split()
    assert (f"The first is {first.partition(',')[2]}." in shown, len(rest)) == (True, 29999)
