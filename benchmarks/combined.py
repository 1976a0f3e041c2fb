"""Queries across databases: what a fetch costs, and what a filter leaves behind. Linux only.

    PYTHONPATH=tests python benchmarks/combined.py [sqlite] [postgresql] [mysql]

It starts each server itself. Times are of whole processes, and the median of five.
"""

import re
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from limits import nlsql, watch_memory
from support.servers import BACKENDS, started

DIGITS = "CREATE TABLE digits AS " + " UNION ALL ".join(f"SELECT {n} AS d" for n in range(10))
DAYS = {
    "sqlite": "date('2024-01-01', '+' || (i % 730) || ' days')",
    "postgresql": "DATE '2024-01-01' + i % 730",
    "mysql": "DATE '2024-01-01' + INTERVAL i % 730 DAY",
}
# Every column is used, so every column is fetched.
ALL_COLUMNS = """SELECT count(DISTINCT name), sum(amount), max(day), count(note), max(label)
FROM shop.million LEFT JOIN picks USING (id)"""
JOINS = {
    "a filter of its own": "JOIN shop.large l ON l.id % 2 = p.id WHERE l.id < 10000",
    "a filter on the file": "JOIN shop.large l ON l.id = p.id WHERE p.label = 'odd'",
}


def fill(backend, name, digits):
    number = " + ".join(f"d{at}.d * {10**at}" for at in range(digits))
    tables = ", ".join(f"digits d{at}" for at in range(digits))
    text = "'Customer ' || (i % 9973)"
    if backend.engine == "mysql":
        text = "concat('Customer ', i % 9973)"
    backend.run(
        f"""CREATE TABLE {name} (id integer PRIMARY KEY, name varchar(20), amount decimal(8, 2),
                                 day date, note varchar(20));
        INSERT INTO {name} SELECT i, {text}, (i * 37 % 100000) / 100.0, {DAYS[backend.engine]},
            CASE i % 10 WHEN 0 THEN 'late, "again"' WHEN 1 THEN 'ok' END
        FROM (SELECT {number} AS i FROM {tables}) n ORDER BY i;
        ANALYZE {"TABLE" * (backend.engine == "mysql")} {name}"""
    )


def seconds(start):
    began = time.monotonic()
    assert start().wait() == 0
    return time.monotonic() - began


def shared_megabytes(process):
    """The peak of the processes' memory together, with a library that they share counted once."""
    peak = 0
    while process.poll() is None:
        with suppress(OSError, TypeError):
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
            texts = (
                Path(f"/proc/{pid}/smaps_rollup").read_text()
                for pid in [process.pid, *children.split()]
            )
            peak = max(peak, sum(int(re.search(r"Pss:\s+(\d+)", text)[1]) for text in texts))
        time.sleep(0.005)
    return peak / 1024


def measure(backend):
    backend.run(DIGITS)
    fill(backend, "million", 6)
    fill(backend, "large", 7)
    picks, config = backend.folder / "picks.csv", backend.folder / "config.toml"
    lines = (f"{n * 9973},{'odd' if n % 2 else 'even'}\n" for n in range(1000))
    picks.write_text("id,label\n" + "".join(lines))
    config.write_text(f'[databases.shop]\nurl = "{backend.url}"\n')
    one = ("sql", "--config", config, "-f", "csv", "-d", "shop")

    def export():
        return nlsql(*one, "SELECT * FROM million")

    def fetch():
        return nlsql(*one, "-d", picks, ALL_COLUMNS)

    pairs = [(seconds(fetch), seconds(export)) for _ in range(5)]
    own, baseline = map(statistics.median, zip(*pairs, strict=True))
    report = [
        f"a million rows: {own:.2f} s against {baseline:.2f} s for their export "
        f"({own / baseline:.2f} times), {shared_megabytes(fetch()):.0f} MB at once, "
        f"and {watch_memory(fetch()):.0f} MB as the sum of each process's peak"
    ]
    for name, join in JOINS.items():
        arguments = (*one, "-d", picks, f"SELECT sum(amount) FROM picks p {join}")
        taken = statistics.median(seconds(lambda own=arguments: nlsql(*own)) for _ in range(5))
        command = [sys.executable, "-m", "nlsql", *arguments]
        trace = subprocess.run(command, capture_output=True, text=True, check=True)
        (rows,) = re.findall(r"Fetched ([\d,]+) rows? from shop", trace.stderr)
        report.append(f"ten million rows, with {name}: {rows} fetched, {taken:.2f} s")
    sys.stdout.write("".join(f"{backend.engine}, {line}\n" for line in report))


if __name__ == "__main__":
    for engine in sys.argv[1:] or DAYS:
        with started(BACKENDS[engine]) as running:
            measure(running)
