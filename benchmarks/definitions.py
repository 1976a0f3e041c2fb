"""How many planted breaches of rules and definitions are caught, and how many right queries pass.

    python benchmarks/definitions.py [FOLDER] [-v]

The folder has a schema, the team's files and the cases. With -v, each miss is listed.
"""

import json
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import duckdb

from nlsql.config import Settings
from nlsql.session import Session


def outcomes(folder, engine, scratch):
    """Yield each of the engine's cases, with what it is said to break, and the time."""
    path, schema = Path(scratch, f"team.{engine}"), (folder / "schema.sql").read_text()
    with closing((sqlite3 if engine == "sqlite" else duckdb).connect(path)) as connection:
        (connection.executescript if engine == "sqlite" else connection.execute)(schema)
    with Session(Settings(db=[str(path)], knowledge=str(folder))) as session:
        for case in map(json.loads, (folder / "cases.jsonl").read_bytes().splitlines()):
            if case["engine"] == engine:
                workspace, started = session.workspace(case["question"]), time.monotonic()
                observation = workspace.call("run_sql", {"sql": case["sql"]})
                assert observation.result, (case, observation.text)
                broken = {own.reference.name for own in observation.result.verdicts if own.breach}
                yield case, broken, time.monotonic() - started


def main(folder, is_verbose):
    counts, seconds = Counter(), []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NLSQL_HOME"] = scratch
        for engine in ("sqlite", "duckdb"):
            for case, broken, taken in outcomes(folder, engine, scratch):
                planted = set(case["breaks"])
                is_right = planted <= broken if planted else not broken
                counts[bool(planted), is_right] += 1
                seconds.append(taken)
                if is_verbose and not is_right:
                    sys.stdout.write(f"{json.dumps(case)}\n    found: {sorted(broken)}\n")
    planted, right = (counts[own, True] + counts[own, False] for own in (True, False))
    sys.stdout.write(
        f"Caught {counts[True, True]} of {planted} breaches. "
        f"False alarms: {counts[False, False]} in {right} right queries. "
        f"Median time with every check: {statistics.median(seconds) * 1000:.0f} ms\n"
    )


if __name__ == "__main__":
    folders = [Path(own) for own in sys.argv[1:] if own != "-v"]
    main(*folders or [Path(__file__).with_suffix("")], "-v" in sys.argv)
