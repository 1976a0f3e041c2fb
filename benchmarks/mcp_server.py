"""nlsql mcp beside an empty server on the same SDK, and beside DBHub.

    PYTHONPATH=tests python benchmarks/mcp_server.py PATH_TO_DBHUB [URL]

Install npm's @bytebase/dbhub in a folder of its own. The database is SQLite, unless a URL is given.
The client is a few lines of JSON-RPC, so that only the servers are timed. Linux only.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from speed import SQL, build, megabytes

ROUNDS, WARM_CALLS, CALLS = 15, 500, 5000
EMPTY = "from mcp.server import MCPServer; MCPServer('empty').run()"
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "1"},
}


@contextmanager
def started(command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:

        def request(method, **params):
            message = {"jsonrpc": "2.0", "id": time.monotonic_ns() % 2**50, "method": method}
            process.stdin.write(json.dumps(message | {"params": params}) + "\n")
            result = json.loads(process.stdout.readline())["result"]
            assert not result.get("isError"), result
            return result

        request("initialize", **HELLO)
        process.stdin.write('{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        yield request, process.pid
        process.stdin.close()
        process.terminate()


def seconds_to_list(command):
    begun = time.monotonic()
    with started(command) as (request, _):
        request("tools/list")
        return time.monotonic() - begun


def milliseconds(request, tool, sql):
    begun = time.monotonic()
    request("tools/call", name=tool, arguments={"sql": sql})
    return 1000 * (time.monotonic() - begun)


def main(dbhub, url, queries):
    commands = {
        "empty": [sys.executable, "-c", EMPTY],
        "nlsql": ["nlsql", "mcp", "--db", url.replace("sqlite://", "sqlite:///")],
        "DBHub": [dbhub, "--transport", "stdio", "--dsn", url],
    }
    rounds = [list(map(seconds_to_list, commands.values())) for _ in range(ROUNDS)]
    times = list(map(statistics.median, zip(*rounds, strict=True)))
    for name, seconds in zip(commands, times, strict=True):
        sys.stdout.write(f"{name}: tool list in {seconds:.2f} s, {seconds / times[0]:.2f} times\n")
    for name, tool in (("nlsql", "run_sql"), ("DBHub", "execute_sql")):
        with started(commands[name]) as (request, _):
            for sql in queries:
                each = statistics.median(
                    milliseconds(request, tool, sql) for _ in range(WARM_CALLS)
                )
                sys.stdout.write(f"{name}: {each:.1f} ms for {sql}\n")
    with started(commands["nlsql"]) as (request, process):
        for number in range(1, CALLS + 1):
            milliseconds(request, "run_sql", f"SELECT *, {number} AS n FROM ({queries[-1]}) AS q")
            if number % 1000 == 0:
                sys.stdout.write(f"nlsql: {megabytes(process):.0f} MB after {number:,} calls\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NLSQL_HOME"] = folder
        build(path := Path(folder, "shop.db"))
        if sys.argv[2:]:
            main(sys.argv[1], sys.argv[2], ["SELECT 1"])
        else:
            main(sys.argv[1], f"sqlite://{path}", ["SELECT 1", SQL])
