"""Loading data files, against DuckDB's own load of them. Whole processes, cold, median of 5.

PYTHONPATH=tests python benchmarks/files.py [small] [large] [memory]
"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from support.scripted import ScriptedModel, titled

ROUNDS = 5
ROWS_A_MEGABYTE = 13_500
TABLE = """SELECT i AS id, 'Customer ' || hash(i) % 99973 AS name,
    ['web', 'app', 'store'][1 + i % 3] AS channel,
    (hash(i + 1) % 10000000 / 100)::DECIMAL(12, 2) AS amount, hash(i + 2) % 20 AS quantity,
    DATE '2020-01-01' + (hash(i + 3) % 2000)::INT AS day,
    TIMESTAMP '2020-01-01' + to_seconds(hash(i + 4) % 100000000) AS updated,
    CASE i % 10 WHEN 0 THEN 'late, "again"' WHEN 1 THEN 'ok' END AS note
FROM range({}, {}) t(i)"""
WIDE = (
    "(hash(i, {}) % 100000 / 100)::DECIMAL(12, 2)",
    "hash(i, {}) % 1000",
    "'word ' || hash(i, {}) % 50",
    "DATE '2020-01-01' + (hash(i, {}) % 2000)::INT",
)
OWN_LOAD = """import duckdb, sys
connection = duckdb.connect(sys.argv[1])
for number, file in enumerate(sys.argv[2:]):
    connection.execute(f"CREATE TABLE t{number} AS FROM '{file}'")"""
SQL = "SELECT sum(amount) FROM t"


def seconds(command, *, is_cold=True):
    if is_cold:
        shutil.rmtree("home", ignore_errors=True)
        Path("own.duckdb").unlink(missing_ok=True)
        os.sync()
    started = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - started


def medians(*commands):
    """They take turns, so that a slow spell of the machine falls on all."""
    rounds = [[seconds(command) for command in commands] for _ in range(ROUNDS)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def query(files):
    return ["nlsql", "sql", SQL, *(f"--db={file}" for file in files)]


def compare(title, files, target, model):
    ask = ["nlsql", "-m", "m", "--base-url", model.url, *query(files)[3:], "What is the total?"]
    own, sql, asked = medians([sys.executable, "-c", OWN_LOAD, target, *files], query(files), ask)
    again = seconds(ask, is_cold=False)
    sys.stdout.write(
        f"{title}: DuckDB {own:.2f} s; nlsql sql {sql:.2f} s ({sql / own:.2f} times); a question "
        f"{asked:.2f} s ({asked / own:.2f} times), and the next {again:.2f} s\n"
    )


def small(model):
    files = ["t.csv", *(f"t{number}.csv" for number in range(1, 200))]
    for number, file in enumerate(files):
        duckdb.sql(f"COPY ({TABLE.format(20 * number, 20 * number + 20)}) TO '{file}'")
    compare("20 files of 20 rows", files[:20], ":memory:", model)
    compare("200 files of 20 rows", files, ":memory:", model)
    columns = (f"{WIDE[at % 4].format(at)} AS {f'c{at}' if at else 'amount'}" for at in range(500))
    duckdb.sql(f"COPY (SELECT {', '.join(columns)} FROM range(1000) t(i)) TO 't.csv'")
    compare("500 columns, 1,000 rows", ["t.csv"], ":memory:", model)


def large(model):
    for megabytes in (100, 1000):
        write(megabytes)
        compare(f"{Path('t.csv').stat().st_size / 1e6:,.0f} MB", ["t.csv"], "own.duckdb", model)
    ((total,),) = duckdb.sql("SELECT sum(amount::DECIMAL(18, 2)) FROM 't.csv'").fetchall()
    endings = {"total": f"Total,,,{total},,,,\n", "footnote": "\nSource: the till\n"}
    for name, ending in endings.items():
        Path(name).mkdir()
        with Path(shutil.copy("t.csv", name)).open("a") as file:
            file.write(ending)
    clean, *others = medians(query(["t.csv"]), *(query([f"{name}/t.csv"]) for name in endings))
    for name, taken in zip(endings, others, strict=True):
        sys.stdout.write(f"With a {name}: {taken:.2f} s ({taken / clean:.2f} times a clean one)\n")
        shutil.rmtree(name)


def memory(_):
    """The peak is that of the largest process that has ended, so this runs best alone."""
    write(10_000)
    taken = seconds(query(["t.csv"]))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    size = Path("t.csv").stat().st_size / 1e9
    sys.stdout.write(f"{size:.1f} GB: {taken:.0f} s, and {peak:.0f} MB at the peak\n")


def write(megabytes):
    duckdb.sql(f"COPY ({TABLE.format(0, megabytes * ROWS_A_MEGABYTE)}) TO 't.csv'")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        os.chdir(folder)
        os.environ["NLSQL_HOME"] = "home"
        model.script(titled(SQL))
        for part in sys.argv[1:] or ("small", "large"):
            {"small": small, "large": large, "memory": memory}[part](model)
