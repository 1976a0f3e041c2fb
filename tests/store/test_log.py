import json
import os
import shutil
import stat
import subprocess
import sys
import time

import pytest
from support.data import FIXTURES
from support.scripted import call, http_error, query, say
from support.servers import wait_until

TOTAL = "SELECT sum(amount) AS total FROM orders"
ANSWERED = call("run_sql", thought="Add them up.", sql=TOTAL, title="Sales")
FAILING = http_error(401, "No.")
# What the log gets from a run, without the start-up of twenty whole programs.
WRITER = """
import os, sys
from nlsql.events import *
from nlsql.store.run_log.files import logged
for number in range(int(sys.argv[1])):
    run = f"{os.getpid()}-{number}"
    ending = Finished(run, "q", Answer(Status.ANSWERED))
    list(logged([Started(run, "q", (), "m"), Thought("x" * 15_000), ending], int(sys.argv[2])))
"""


def segments(nlsql):
    return sorted((nlsql.home / "state/log").glob("*"))


def listed(nlsql, *options):
    return [json.loads(line) for line in nlsql("log", "-f", "json", *options).stdout.splitlines()]


def write_at_once(nlsql, processes, runs, max_bytes):
    command = [sys.executable, "-c", WRITER, str(runs), str(max_bytes)]
    env = os.environ | {"NLSQL_HOME": str(nlsql.home)}
    writers = [subprocess.Popen(command, env=env) for _ in range(processes)]
    assert {writer.wait() for writer in writers} == {0}


def test_every_event_is_a_line_of_a_private_file(nlsql, model, on_shop):
    model.script(http_error(503, "Busy."), ANSWERED)

    _, result = nlsql.json("Sales?", *on_shop)

    (segment,) = segments(nlsql)
    records = [json.loads(line) for line in segment.read_text().splitlines()]
    kinds = ["started", "retrying", "thought", "action", "observation", "finished"]
    assert [record["event"] for record in records] == kinds
    assert {(record["version"], record["run"]) for record in records} == {(1, result["run"])}
    assert (records[0]["model"], len(records[0]["prompt_version"])) == ("scripted", 8)
    assert stat.S_IMODE(segment.stat().st_mode) == 0o600


def test_a_run_is_shown_as_it_looked(nlsql, model, on_shop):
    model.script(query("SELECT nope FROM orders"), query("SELECT * FROM orders"), say("{r1[1].id}"))
    live = nlsql("Which?", *on_shop)
    (run,) = listed(nlsql)

    shown = nlsql("log", run["run"][:6]).stdout

    assert shown == f"> Which?\n{live.stderr}{live.stdout}"
    assert "answered" in nlsql("log").stdout
    assert nlsql("log", "nothing").returncode == 2


@pytest.mark.parametrize(
    ("config", "flags"), [("log = false", ()), ("remember = false", ()), ("", ("--no-log",))]
)
def test_the_log_can_be_switched_off(nlsql, model, on_shop, config, flags):
    nlsql.configure(config)
    model.script(ANSWERED)

    assert nlsql("Sales?", *on_shop, *flags).returncode == 0
    assert segments(nlsql) == []


@pytest.mark.slow
def test_twenty_processes_can_write_at_once(nlsql):
    write_at_once(nlsql, processes=20, runs=10, max_bytes=5 * 2**20)

    lines = [line for segment in segments(nlsql) for line in segment.read_text().splitlines()]
    assert len(list(map(json.loads, lines))) == 600
    assert [run["status"] for run in listed(nlsql, "-n", 1000)] == ["answered"] * 200


@pytest.mark.slow
def test_the_oldest_runs_go_when_the_log_is_full(nlsql):
    write_at_once(nlsql, processes=1, runs=200, max_bytes=2**20)

    assert 0.8 < sum(segment.stat().st_size for segment in segments(nlsql)) / 2**20 < 1.02
    assert listed(nlsql)[-1]["run"].endswith("-199")


@pytest.mark.slow
def test_a_killed_run_and_a_torn_line_leave_the_log_readable(nlsql, model, on_shop):
    model.script(query(TOTAL), lambda _: time.sleep(20))
    with nlsql.start("Killed?", *on_shop) as process:
        wait_until(lambda: len(model.requests) == 2)
        process.kill()
    with segments(nlsql)[0].open("a") as file:
        file.write('{"version": 1, "run": "torn", "ti')
    model.script(ANSWERED)
    nlsql("Sales?", *on_shop)

    killed, later = listed(nlsql)

    assert (killed["question"], later["status"]) == ("Killed?", "answered")
    assert TOTAL in nlsql("log", killed["run"]).stdout


@pytest.mark.slow
def test_a_full_disk_does_not_cost_the_answer(nlsql, model, on_shop):
    model.script(ANSWERED)

    done = nlsql.shell(f"ulimit -f 0; nlsql -f json Sales? {' '.join(map(str, on_shop))}")

    result = json.loads(done.stdout)
    assert (done.returncode, result["answer"]) == (0, "Sales: 8,420")
    assert [warning["kind"] for warning in result["warnings"]] == ["log"]


def test_a_log_of_format_1_opens(nlsql):
    (nlsql.home / "state/log").mkdir(parents=True)
    shutil.copy(FIXTURES / "formats/log.v1.jsonl", nlsql.home / "state/log/runs-000001.jsonl")

    assert "Sales were 8,420." in nlsql("log", "last").stdout
    assert nlsql.json("stats")[1]["success_rate"] == 1


@pytest.mark.slow
def test_stats_total_the_runs_and_alert_past_thresholds(nlsql, model, on_shop):
    nlsql.configure("[models.scripted]\ninput_price = 1000\noutput_price = 0")
    for replies in ([query("SELECT nope"), ANSWERED], [ANSWERED], [FAILING]):
        model.script(*replies)
        nlsql("Sales?", *on_shop)
    nlsql("Sales?", *on_shop, "--model", "other")

    code, stats = nlsql.json("stats", "--since", "1h")

    assert (code, stats["runs"], stats["success_rate"]) == (0, 4, 0.5)
    assert (stats["input_tokens"], stats["cost"], stats["mean_steps"]) == (300, 0.3, 0.75)
    assert stats["tools"]["run_sql"] == {"calls": 3, "failures": 1, "failure_rate": 1 / 3}
    assert [(group["model"], group["runs"]) for group in stats["groups"]] == [
        ("scripted", 3),
        ("other", 1),
    ]
    assert "50.0%" in nlsql("stats").stdout
    for option, within, past in [
        ("--min-runs", 4, 5),
        ("--min-success", 0.5, 0.6),
        ("--max-consecutive-failures", 2, 1),
        ("--max-tool-failures", 0.4, 0.3),
        ("--max-cost", 0.3, 0.2),
        ("--max-latency", 1000, 0),
    ]:
        quiet, loud = (nlsql("stats", "-q", option, limit) for limit in (within, past))
        assert (quiet.returncode, quiet.stdout + quiet.stderr) == (0, "")
        assert (loud.returncode, option in loud.stderr) == (1, True)
    assert nlsql("stats", "--since", "2999-01-01", "--min-success", 1).returncode == 0
    assert nlsql("stats", "--since", "lately").returncode == 2
