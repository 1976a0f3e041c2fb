"""Exporting a SQLite table as CSV, against Python's sqlite3 with csv.writer. Linux only.

    PYTHONPATH=tests python benchmarks/export.py

It is exported by `nlsql sql`, and as the answer to a question, whose rows wait on disk.
Times are of whole processes, and the median of five.
"""

import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from limits import ask, nlsql, watch_memory
from support.scripted import ScriptedModel, titled

TABLE = """CREATE TABLE t AS
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})
SELECT i AS id, 'Customer ' || (i % 9973) AS name, (i * 37 % 100000) / 100.0 AS amount,
       date('2024-01-01', '+' || (i % 730) || ' days') AS day,
       CASE i % 10 WHEN 0 THEN 'late, "again"' WHEN 1 THEN 'ok' END AS note
FROM n"""
BASELINE = """import csv, sqlite3, sys
rows = sqlite3.connect(sys.argv[1]).execute("SELECT * FROM t")
csv.writer(open("/dev/null", "w")).writerows(rows)"""


def seconds(start):
    started = time.monotonic()
    assert start().wait() == 0
    return time.monotonic() - started


def measure(path, rows, model):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(TABLE.format(rows))

    def ours():
        return nlsql("sql", "--db", path, "SELECT * FROM t", "--format", "csv")

    def asked():
        return ask(model, path, "--format", "csv", "--timeout", "600")

    def theirs():
        return subprocess.Popen([sys.executable, "-c", BASELINE, path])

    for name, start in {"nlsql sql": ours, "a question": asked}.items():
        line = f"{rows:,} rows by {name}: {watch_memory(start()):.0f} MB"
        if rows <= 10**6:
            pairs = [(seconds(start), seconds(theirs)) for _ in range(5)]
            own, baseline = map(statistics.median, zip(*pairs, strict=True))
            line += f", {own:.2f} s against {baseline:.2f} s ({own / baseline:.2f} times)"
        sys.stdout.write(line + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        model.script(titled("SELECT * FROM t", "Every row"))
        for count in (10**6, 10**7):
            measure(Path(folder, f"{count}.db"), count, model)
        model.shutdown()
