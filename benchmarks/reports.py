"""What an HTML report adds to a command, and Parquet against CSV for a million rows.

    PYTHONPATH=tests python benchmarks/reports.py

Times are of whole processes, in turns, and the median of seven.
"""

import sqlite3
import statistics
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb
from export import TABLE, seconds
from limits import nlsql, watch_memory

REPORTS = {
    "one value": "SELECT sum(amount) AS total FROM t WHERE id < 999",
    "a line": "SELECT substr(day, 1, 7) AS month, sum(amount) AS sales FROM t GROUP BY 1",
    "9,973 categories": "SELECT name, sum(amount) AS sales FROM t GROUP BY 1 ORDER BY 2 DESC",
}


def compare(name, database, sql, ours, baseline):
    starts = [
        partial(nlsql, "sql", "--db", database, sql, "-o", database.with_name(f"out.{extension}"))
        for extension in (ours, baseline)
    ]
    turns = [list(map(seconds, starts)) for _ in range(7)]
    own, other = map(statistics.median, zip(*turns, strict=True))
    sys.stdout.write(
        f"{name}: .{ours} {own:.2f} s and {watch_memory(starts[0]()):.0f} MB, "
        f".{baseline} {other:.2f} s ({own - other:+.2f} s, {own / other:.2f} times)\n"
    )


def table(path, rows):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(TABLE.format(rows))
    return path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        small, large = (table(Path(folder, f"{rows}.db"), rows) for rows in (10**4, 10**6))
        for name, sql in REPORTS.items():
            compare(name, small, sql, "html", "txt")
        compare("a million rows of SQLite", large, "SELECT * FROM t", "parquet", "csv")
        columnar = large.with_suffix(".parquet")
        assert nlsql("sql", "--db", large, "SELECT * FROM t", "-o", columnar).wait() == 0
        with duckdb.connect(database := large.with_suffix(".duckdb")) as connection:
            connection.execute("CREATE TABLE t AS FROM read_parquet(?)", [str(columnar)])
        compare("a million rows of DuckDB", database, "SELECT * FROM t", "parquet", "csv")
