"""A question on a large CSV file, against DuckDB's own load of it. Whole processes, median of 3.

PYTHONPATH=tests python benchmarks/files.py
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from support.scripted import ScriptedModel, titled

ROWS_A_MEGABYTE = 13_500
TABLE = """SELECT i AS id, 'Customer ' || hash(i) % 99973 AS name,
    ['web', 'app', 'store'][1 + i % 3] AS channel,
    (hash(i + 1) % 10000000 / 100)::DECIMAL(12, 2) AS amount, hash(i + 2) % 20 AS quantity,
    DATE '2020-01-01' + (hash(i + 3) % 2000)::INT AS day,
    TIMESTAMP '2020-01-01' + to_seconds(hash(i + 4) % 100000000) AS updated,
    CASE i % 10 WHEN 0 THEN 'late, "again"' WHEN 1 THEN 'ok' END AS note
FROM range({}) t(i)"""
LOAD = "import duckdb, sys; duckdb.connect(sys.argv[1]).sql(\"CREATE TABLE t AS FROM 't.csv'\")"


def seconds(*command):
    started = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - started


def measure(megabytes, model):
    duckdb.sql(f"COPY ({TABLE.format(megabytes * ROWS_A_MEGABYTE)}) TO 't.csv'")
    ask = ("nlsql", "-d", "t.csv", "-m", "m", "--base-url", model.url, "What is the total?")
    rounds = []
    for _ in range(3):
        shutil.rmtree("home", ignore_errors=True)
        Path("own.duckdb").unlink(missing_ok=True)
        own = [seconds(sys.executable, "-c", LOAD, target) for target in ("own.duckdb", ":memory:")]
        rounds.append([*own, seconds(*ask), seconds(*ask)])
    to_file, to_memory, first, second = map(statistics.median, zip(*rounds, strict=True))
    sys.stdout.write(
        f"{Path('t.csv').stat().st_size / 1e6:,.0f} MB: DuckDB {to_file:.1f} s to a file and "
        f"{to_memory:.1f} s to memory; first question {first:.1f} s ({first / to_file:.2f} and "
        f"{first / to_memory:.2f} times), second {second:.1f} s\n"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        os.chdir(folder)
        os.environ["NLSQL_HOME"] = "home"
        model.script(titled("SELECT sum(amount) FROM t"))
        for size in (100, 300, 1000):
            measure(size, model)
