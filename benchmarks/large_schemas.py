"""What the number of tables costs, in whole processes against an instant model on loopback.

PYTHONPATH=tests python benchmarks/large_schemas.py [mariadb | trino]
"""

import json
import os
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, nullcontext
from pathlib import Path
from random import Random

import psycopg
from support.scripted import ScriptedModel, titled
from support.servers import BACKENDS, Trino, started

WORDS = (
    "account asset batch branch budget campaign carrier claim contract coupon device driver event "
    "expense forecast invoice lead ledger license margin member parcel partner payment permit plan "
    "policy quota rebate region review route sensor session shift stock survey tariff ticket vendor"
).split()
SIZES = (10, 1000, 10_000)
QUESTION = "What is the total amount of the orders?"


def build(path, count):
    """Eleven columns each, with a key to an earlier table, and three rows."""
    random, names = Random(1), ["orders"]
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("BEGIN")
        connection.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, amount REAL)")
        connection.execute("INSERT INTO orders VALUES (1, 10)")
        while len(names) < count:
            if (name := "_".join(random.sample(WORDS, 3))) in names:
                continue
            columns = [f"{word}_name TEXT" for word in random.sample(WORDS, 4)]
            columns += [f"{word}_amount REAL" for word in random.sample(WORDS, 4)]
            key = f"parent_id INTEGER REFERENCES {random.choice(names)} (id)"
            listed = ", ".join(["id INTEGER PRIMARY KEY", key, "made_on DATE", *columns])
            connection.execute(f"CREATE TABLE {name} ({listed})")
            rows = [(at, 1, "2026-01-01", *random.sample(WORDS, 4), 1, 2, 3, 4) for at in range(3)]
            connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * 11)})", rows)
            names.append(name)
        connection.commit()
    return path


def on_server(server, path):
    """Copy the tables, without their rows, to a database of their own with its own account."""
    name = f"of_{path.stem}"
    with closing(sqlite3.connect(path)) as connection:
        tables = [sql for (sql,) in connection.execute("SELECT sql FROM sqlite_master")]
    if server.engine == "trino":
        return behind_trino(server, name, tables)
    statements = [
        f"CREATE DATABASE {name}",
        f"USE {name}",
        *(f"{own} ENGINE=MyISAM" for own in tables),
    ]
    statements += [
        "INSERT INTO orders VALUES (1, 10)",
        f"GRANT SELECT ON {name}.* TO {name}@localhost IDENTIFIED BY 'a'",
    ]
    server.run(";\n".join(statements))
    return f"mariadb://{name}:a@127.0.0.1:{server.port}/{name}"


def behind_trino(server, name, tables):
    """Trino reads a whole catalog, so each size has its own, which leads to PostgreSQL."""
    behind = server.behind
    behind.run(f"CREATE DATABASE {name}")
    with psycopg.connect(f"{behind.url.rpartition('/')[0]}/{name}", autocommit=True) as connection:
        for table in tables:
            connection.execute(re.sub(r" PRIMARY KEY| REFERENCES \w+ \(id\)", "", table))
        connection.execute("INSERT INTO orders VALUES (1, 10)")
    return server.url.replace("memory/default", f"{name}/public")


class TrinoOfSizes(Trino):
    def prepare(self):
        command, catalogs = super().prepare(), self.folder / "etc/catalog"
        usual = (catalogs / "pg.properties").read_text().rpartition("/")[0]
        for count in SIZES:
            (catalogs / f"of_{count}.properties").write_text(f"{usual}/of_{count}")
        return command


def seconds(path, model):
    model.script(titled("SELECT sum(amount) FROM orders"))
    command = ["nlsql", "-d", path, "-m", "m", "--base-url", model.url, QUESTION]
    start = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - start


def main(folder, model, server):
    os.environ["NLSQL_HOME"] = folder
    paths = {count: build(Path(folder, f"{count}.db"), count) for count in SIZES}
    if server:
        paths = {count: on_server(server, path) for count, path in paths.items()}
    for count, path in paths.items():
        cold, size = seconds(path, model), len(json.dumps(model.requests[0]))
        sys.stdout.write(f"{count:,} tables: first question {cold:.2f} s, {size:,} characters\n")
    rounds = [[seconds(path, model) for path in paths.values()] for _ in range(11)]
    warm = list(map(statistics.median, zip(*rounds, strict=True)))
    for count, median in zip(paths, warm, strict=True):
        sys.stdout.write(f"{count:,} tables: warm {median:.2f} s, {median / warm[0]:.2f} times\n")


if __name__ == "__main__":
    servers = BACKENDS | {"trino": TrinoOfSizes}
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel() as model,
        started(servers[sys.argv[1]]) if sys.argv[1:] else nullcontext() as server,
    ):
        main(folder, model, server)
