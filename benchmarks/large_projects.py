"""What a dbt project adds to a warm question, in whole processes against an instant model.

PYTHONPATH=tests python benchmarks/large_projects.py
"""

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from random import Random

import yaml
from large_schemas import QUESTION, WORDS, build
from support.scripted import ScriptedModel, titled

HEADER = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"}


def write_project(folder, database, *, has_target):
    """Each model has a SQL file, a YAML file, a description of each column, and three tests."""
    random, nodes, semantic_models, metrics = Random(2), {}, [], []
    with closing(sqlite3.connect(database)) as connection:
        query = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
        tables = {}
        for table, column in connection.execute(query):
            tables.setdefault(table, []).append(column)
    for number, (table, names) in enumerate(tables.items()):
        columns = [{"name": own, "description": " ".join(random.sample(WORDS, 9))} for own in names]
        model = {"name": table, "description": " ".join(random.sample(WORDS, 15))}
        nodes[table] = model | {"resource_type": "model", "raw_code": "select 1\n" * 200}
        nodes[table]["columns"] = {own["name"]: dict(own) for own in columns}
        tests = {
            "unique": {},
            "not_null": {},
            "relationships": {"to": "ref('orders')", "field": "id"},
        }
        for column, (kind, arguments) in zip(
            [columns[0], columns[0], columns[1]], tests.items(), strict=True
        ):
            column.setdefault("data_tests", []).append({kind: arguments})
            about = {"name": kind, "kwargs": arguments | {"column_name": column["name"]}}
            nodes[f"{table}.{kind}"] = {
                "resource_type": "test",
                "attached_node": table,
                "test_metadata": about,
            }
        (own := folder / "models" / str(number // 50)).mkdir(parents=True, exist_ok=True)
        (own / f"{table}.sql").write_text("select 1")
        (own / f"{table}.yml").write_text(
            yaml.safe_dump({"models": [model | {"columns": columns}]})
        )
        if number % 10 == 0:
            measure = {"name": f"{table}_rows", "agg": "count", "expr": "id"}
            semantic_models.append({"name": table, "measures": [measure]})
            metrics.append(model | {"type": "simple", "type_params": {"measure": measure}})
    (folder / "dbt_project.yml").write_text("name: large")
    if has_target:
        (target := folder / "target").mkdir()
        (target / "manifest.json").write_text(json.dumps({"metadata": HEADER, "nodes": nodes}))
        layer = {"semantic_models": semantic_models, "metrics": metrics}
        (target / "semantic_manifest.json").write_text(json.dumps(layer))
    return ["--knowledge", folder]


def seconds(database, options, model):
    model.script(titled("SELECT sum(amount) FROM orders"))
    command = ["nlsql", "-d", database, *options, "-m", "m", "--base-url", model.url, QUESTION]
    started = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - started


def main(folder, model):
    os.environ["NLSQL_HOME"] = str(folder)
    for count in (200, 2000):
        database = build(folder / f"{count}.db", count)
        ways = {
            "no project": [],
            "manifest": write_project(folder / f"built{count}", database, has_target=True),
            "YAML": write_project(folder / f"bare{count}", database, has_target=False),
        }
        first = {
            name: (seconds(database, own, model), len(json.dumps(model.requests[0])))
            for name, own in ways.items()
        }
        rounds = [[seconds(database, own, model) for own in ways.values()] for _ in range(15)]
        for name, times in zip(ways, zip(*rounds, strict=True), strict=True):
            sys.stdout.write(
                f"{count:,} models, {name}: first {first[name][0]:.2f} s, "
                f"warm {statistics.median(times):.2f} s, {first[name][1]:,} characters\n"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel() as endpoint:
        main(Path(scratch), endpoint)
