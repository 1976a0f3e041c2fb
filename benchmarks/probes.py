"""What one question costs a PostgreSQL server with five million rows, from the server's own log.

PYTHONPATH=tests python benchmarks/probes.py
"""

import os
import re
import subprocess
import sys
import tempfile
import time

import psycopg
from support.scripted import ScriptedModel, query, say
from support.servers import Postgresql, started

SETUP = """
CREATE DATABASE large;
ALTER DATABASE large SET log_min_duration_statement = 0;
ALTER SYSTEM SET log_connections = on;
SELECT pg_reload_conf()
"""
TABLES = """
CREATE TABLE buyers AS SELECT n AS id, 'city ' || n % 50 AS city,
    'b' || n || '@example.org' AS email
    FROM generate_series(1, 100000) n;
CREATE TABLE sales AS SELECT n AS id, 1 + n % 100000 AS buyer_id, n % 997 AS total,
    (ARRAY['paid', 'open', 'sent'])[1 + n % 3] AS status,
    timestamp '2024-01-01' + n * interval '13 seconds' AS sold_at
    FROM generate_series(1, 5000000) n;
CREATE TABLE lines AS SELECT n AS id, 1 + n / 2 AS sale_id, 1 + n % 5 AS quantity
    FROM generate_series(1, 5000000) n;
ALTER TABLE buyers ADD PRIMARY KEY (id);
ALTER TABLE sales ADD PRIMARY KEY (id);
ALTER TABLE lines ADD PRIMARY KEY (id);
CREATE VIEW spending AS SELECT buyer_id, status, sum(total) AS total FROM sales GROUP BY 1, 2;
VACUUM ANALYZE
"""
QUERIES = {
    "A filter": "SELECT sum(total) FROM sales WHERE status = 'paid'",
    "A misspelt filter": "SELECT sum(total) FROM sales WHERE status = 'Payed'",
    "A last day cut short": "SELECT count(*) FROM sales WHERE sold_at <= '2025-06-30'",
    "A join that repeats rows": "SELECT sum(total) FROM sales s JOIN lines l ON l.sale_id = s.id",
    "A top five": "SELECT city, sum(total) AS t FROM sales s JOIN buyers b ON b.id = s.buyer_id "
    "GROUP BY city ORDER BY t DESC LIMIT 5",
    "A view": "SELECT status, sum(total) FROM spending WHERE status IN ('paid', 'lost') GROUP BY 1",
    "One row by its key": "SELECT total FROM sales WHERE id = 7 AND status = 'lost'",
}
DURATION = re.compile(
    r"\[(\d+)\] .*?duration: ([\d.]+) ms +(statement|execute|parse|bind)[^:]*: (.*)"
)
TIMEOUT = re.compile(r"statement_timeout\W+(\d+)")


def costs(log, sql):
    """Connections, statements, and the milliseconds of the query and of all that follows it."""
    statements, own, after, limit = [], None, 0, 0
    for line in log.splitlines():
        limit = int(found[1]) if (found := TIMEOUT.search(line)) else limit
        if "canceling statement" in line:
            statements.append("")
            after += limit * (own is not None)
        elif entry := DURATION.search(line):
            statements += [entry[4]] if entry[3] in ("statement", "execute") else []
            if entry[4] == sql:
                own = (own or 0) + float(entry[2])
            elif own is not None:
                after += float(entry[2])
    reading = [text for text in statements if not text.startswith(("BEGIN", "SET", "ROLLBACK"))]
    return log.count("connection authorized"), f"{len(statements)} ({len(reading)})", own, after


def slowly(reply):
    """As a hosted model does, so that an idle connection is closed meanwhile."""
    return lambda _: time.sleep(3) or reply


def main():
    with started(Postgresql) as server, ScriptedModel() as model:
        server.run(SETUP)
        url = server.url.removesuffix("postgres") + "large"
        with psycopg.connect(url, autocommit=True) as connection:
            for statement in TABLES.split(";\n"):
                connection.execute(statement)
        log = server.folder / "server.log"
        sys.stdout.write(
            "| Query | Connections | Statements (that read) | Query | Probes | Warnings |\n"
        )
        for name, sql in QUERIES.items():
            model.script(slowly(query(sql)), say("Done."))
            seen = len(log.read_text())
            with tempfile.TemporaryDirectory() as home:
                done = subprocess.run(
                    [
                        sys.executable,
                        "-P",
                        "-m",
                        "nlsql",
                        "How are sales?",
                        "-d",
                        url,
                        "-f",
                        "json",
                    ],
                    env=os.environ
                    | {"NLSQL_HOME": home, "NLSQL_MODEL": "m", "NLSQL_BASE_URL": model.url},
                    capture_output=True,
                    text=True,
                    check=True,
                )
            connections, statements, own, after = costs(log.read_text()[seen:], sql)
            kinds = ", ".join(re.findall(r'"kind": "(\w+)"', done.stdout))
            sys.stdout.write(
                f"| {name} | {connections} | {statements} | {own:,.0f} ms | {after:,.0f} ms "
                f"| {kinds} |\n"
            )


if __name__ == "__main__":
    main()
