"""nlsql against llm with llm-tools-sqlite: whole processes, in turn, with an instant model.

    PYTHONPATH=tests python benchmarks/speed.py PATH_TO_LLM

Install llm in an environment of its own. Times are the median of 15. Linux only.
"""

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from support.scripted import ScriptedModel, call, say, titled

SQL = "SELECT sum(amount) AS total FROM orders WHERE status = 'paid'"
QUESTION = "What is the total of the paid orders?"
TABLES = "customers orders products invoices refunds stores staff suppliers shipments reviews"
ROUNDS, QUESTIONS = 15, 1000


def build(path):
    with closing(sqlite3.connect(path)) as connection:
        for name in TABLES.split():
            connection.execute(
                f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, name TEXT, status TEXT, "
                "amount REAL, made_on DATE, customer_id INTEGER REFERENCES customers (id))"
            )
            rows = [
                (n, f"Name {n}", ("paid", "open")[n % 2], n, "2026-01-01", n) for n in range(1000)
            ]
            connection.executemany(f"INSERT INTO {name} VALUES (?, ?, ?, ?, ?, ?)", rows)
        connection.commit()


def reply(request):
    """llm's model must first ask for the schema, which nlsql's is given."""
    if "run_sql" in str(request["tools"]):
        return titled(SQL, "Total of the paid orders")
    steps = [call("SQLite_schema"), call("SQLite_query", sql=SQL), say("It is 249,500.")]
    return steps[sum(message["role"] == "tool" for message in request["messages"])]


def run(command):
    started = time.monotonic()
    subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    return time.monotonic() - started


def compare(llm, model):
    commands = {
        "llm": [llm, "-m", "instant", "-T", 'SQLite("shop.db")', QUESTION],
        "a question": ["nlsql", QUESTION],
        "nlsql --help": ["nlsql", "--help"],
        "nlsql --version": ["nlsql", "--version"],
        "nlsql sql": ["nlsql", "sql", SQL],
        "nlsql run": ["nlsql", "run", "paid"],
    }
    run(["nlsql", QUESTION, "--save", "paid"])
    for name in ("llm", "a question"):
        model.script(reply)
        run(commands[name])
        sent = sum(len(json.dumps(request)) for request in model.requests)
        sys.stdout.write(f"{name}: {len(model.requests)} model calls, {sent:,} characters\n")
    rounds = [list(map(run, commands.values())) for _ in range(ROUNDS)]
    times = list(map(statistics.median, zip(*rounds, strict=True)))
    for name, seconds in zip(commands, times, strict=True):
        sys.stdout.write(f"{name}: {seconds:.3f} s, {seconds / times[0]:.2f} times\n")


def with_slow_model(llm, model):
    model.script(lambda request: time.sleep(1) or reply(request))
    commands = ([llm, "-m", "instant", "-T", 'SQLite("shop.db")', QUESTION], ["nlsql", QUESTION])
    theirs, ours = map(statistics.median, zip(*(map(run, commands) for _ in range(5)), strict=True))
    sys.stdout.write(
        f"at 1 s a call: {ours:.2f} s against {theirs:.2f} s, {ours / theirs:.2f} times\n"
    )
    model.script(reply)


def last_of_log():
    """Fill ten segments of 5 MB with copies of one run under other ids."""
    folder, command = Path("state/log"), ["nlsql", "log", "last"]
    before = statistics.median(run(command) for _ in range(7))
    lines = (folder / "runs-000001.jsonl").read_text().splitlines(keepends=True)
    own = json.loads(lines[0])["run"]
    text = "".join(line for line in lines if own in line)
    for segment in range(1, 11):
        numbers = range(segment * 10**6, segment * 10**6 + 5 * 2**20 // len(text))
        copies = (text.replace(own, f"{number:012x}") for number in numbers)
        (folder / f"runs-{segment:06}.jsonl").write_text("".join(copies))
    after = statistics.median(run(command) for _ in range(7))
    sys.stdout.write(f"nlsql log last: {before:.2f} s, and {after:.2f} s on 50 MB\n")


def megabytes(process):
    """Of it and its workers."""
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20 + sum(map(megabytes, children))


def batch():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["nlsql", "-f", "json"], text=True, **pipes) as process:
        process.stdin.write("".join(f"{QUESTION} ({number})\n" for number in range(QUESTIONS + 5)))
        process.stdin.close()
        times, memory = [], {}
        for number, line in enumerate(process.stdout, 1):
            assert json.loads(line)["status"] == "answered"
            times.append(time.monotonic())
            if number in (100, QUESTIONS):
                memory[number] = round(megabytes(process.pid))
    each = statistics.median(after - before for before, after in pairwise(times))
    sys.stdout.write(f"each further question: {each * 1000:.0f} ms; MB by question: {memory}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as server:
        other = str(Path(sys.argv[1]).absolute())
        os.chdir(folder)
        os.environ |= {"NLSQL_HOME": folder, "LLM_USER_PATH": folder, "NLSQL_DB": "shop.db"}
        os.environ |= {"NLSQL_MODEL": "instant", "NLSQL_BASE_URL": server.url}
        instant = {"model_id": "instant", "model_name": "instant", "api_base": server.url}
        Path("extra-openai-models.yaml").write_text(
            json.dumps([instant | {"supports_tools": True}])
        )
        build("shop.db")
        server.script(reply)
        compare(other, server)
        with_slow_model(other, server)
        last_of_log()
        batch()
