"""How soon an endless query ends, and how much memory a flood of rows takes. Linux only.

    PYTHONPATH=tests python benchmarks/limits.py [ENGINE ...]

Each delay is the worst of five, and runs until nlsql has given up and the server has too.
"""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from support.engines import read_cases
from support.scripted import ScriptedModel, titled
from support.servers import BACKENDS, Server, started
from support.warehouses import WAREHOUSES

from nlsql.config import Settings
from nlsql.session import Session

TIMEOUT = 2
RECURSION = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n{}) SELECT {} FROM n"
# MySQL stops a recursion after a thousand steps.
THOUSAND = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)"
ENDLESS = {
    "sqlite": RECURSION.format("", "count(*)"),
    "duckdb": RECURSION.format("", "count(*)"),
    "postgresql": "SELECT count(*) FROM generate_series(1, 1e5) a, generate_series(1, 1e5) b",
    "mysql": f"{THOUSAND} SELECT sum(a.i * b.i * c.i * d.i) FROM n a, n b, n c, n d",
    "mariadb": "SELECT sum(a.seq * b.seq) FROM seq_1_to_100000 a, seq_1_to_100000 b",
    "trino": "SELECT sum(a.orderkey * 1e0 * b.orderkey)"
    " FROM tpch.sf100.orders a, tpch.tiny.orders b",
    **{
        case["engine"]: case["sql"]
        for case in read_cases("limit-cases.jsonl")
        if case["engine"] in WAREHOUSES and case["expect"] == "timeout"
    },
}
TEN_MILLION = {
    "sqlite": RECURSION.format(" WHERE i < 1e7", "i, printf('%050d', i)"),
    "duckdb": "SELECT range, lpad(range::varchar, 50, '0') FROM range(10000000)",
    "postgresql": "SELECT i, lpad(i::text, 50, '0') FROM (SELECT generate_series(1, 10000000) i) s",
    "mysql": f"{THOUSAND} SELECT a.i, lpad(b.i, 50, '0') FROM n a, n b, n c WHERE c.i <= 10",
    "mariadb": "SELECT seq, lpad(seq, 50, '0') FROM seq_1_to_10000000",
    "trino": "SELECT orderkey, comment FROM tpch.sf10.orders LIMIT 10000000",
    "clickhouse": "SELECT number, leftPad(toString(number), 50, '0') FROM numbers(10000000)",
    "spark": "SELECT id, lpad(id, 50, '0') FROM range(0, 10000000, 1, 100)",
}


def nlsql(*arguments):
    command = [sys.executable, "-m", "nlsql", *arguments]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def ask(model, db, *options):
    return nlsql("All?", "--db", db, "--model", "m", "--base-url", model.url, *options)


def seconds_until_gone(backend, since):
    while isinstance(backend, Server) and backend.running(ENDLESS[backend.engine]):
        time.sleep(0.01)
    return time.monotonic() - since


def after_limit(backend):
    with Session(Settings(db=[backend.url], timeout=TIMEOUT)) as session:
        session.sql("SELECT 1")
        limit = time.monotonic() + TIMEOUT
        assert session.sql(ENDLESS[backend.engine]).answer.status == "partial"
        return seconds_until_gone(backend, limit)


def after_ctrl_c(backend):
    process = nlsql("sql", "--db", backend.url, ENDLESS[backend.engine])
    time.sleep(4)
    assert not isinstance(backend, Server) or backend.running(ENDLESS[backend.engine])
    process.send_signal(signal.SIGINT)
    pressed = time.monotonic()
    assert process.wait() == 130
    return seconds_until_gone(backend, pressed)


def peak_megabytes(backend, *options):
    with ScriptedModel() as model:
        model.script(titled(TEN_MILLION[backend.engine], "Rows"))
        peak = watch_memory(ask(model, backend.url, *options))
        model.shutdown()
    return peak


def watch_memory(process):
    """The peak resident sizes of nlsql and its worker, added together."""
    peaks = {}
    while process.poll() is None:
        with suppress(OSError, TypeError):
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
            for pid in [str(process.pid), *children.split()]:
                status = Path(f"/proc/{pid}/status").read_text()
                peaks[pid] = int(re.search(r"VmHWM:\s+(\d+)", status)[1])
        time.sleep(0.005)
    assert process.returncode == os.EX_OK
    assert len(peaks) >= 2
    return sum(peaks.values()) / 1024


if __name__ == "__main__":
    for name in sys.argv[1:] or BACKENDS:
        with started((BACKENDS | WAREHOUSES)[name]) as backend:
            limit, ctrl_c = (
                max(delays(backend) for _ in range(5)) for delays in (after_limit, after_ctrl_c)
            )
            line = f"{name}: ends {limit:.2f} s after its limit and {ctrl_c:.2f} s after Ctrl-C"
            # The emulator of Snowflake sends a result in one piece.
            if name in TEN_MILLION:
                exporting = peak_megabytes(backend, "--format", "csv", "--timeout", "600")
                line += f"; {peak_megabytes(backend):.0f} MB for ten million rows, "
                line += f"and {exporting:.0f} MB to export them"
            sys.stdout.write(line + "\n")
