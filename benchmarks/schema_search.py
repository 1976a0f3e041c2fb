"""How often a search finds every table that a question's gold SQL reads.

    python benchmarks/schema_search.py DATA

DATA has schemas/spider-tables.json, schemas/bird-dev.json, schemas/defog, and the questions. Each
set's tables go into one SQLite file with Spider's 876, with no rows.

Then, on DATA's real databases: how many of the stored values offered for a question its gold SQL
uses, and how many of those that it uses are offered. With -v, the others are listed.
"""

import json
import os
import re
import sqlite3
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import sqlglot
from sqlglot import exp

from nlsql.agent.context import brief
from nlsql.config import Settings
from nlsql.history import History
from nlsql.model.encoder import DEFAULT
from nlsql.model.local.weights import find_weights
from nlsql.session import Session


def spider(data):
    """Each table as its database, its name, and its columns: name, target and comment."""
    for schema in json.loads((data / "schemas/spider-tables.json").read_bytes()):
        tables, columns = schema["table_names_original"], schema["column_names_original"]
        targets = {own: columns[other] for own, other in schema["foreign_keys"]}
        targets = {own: (tables[table], name) for own, (table, name) in targets.items()}
        for number, table in enumerate(tables):
            own = [(at, name) for at, (owner, name) in enumerate(columns) if owner == number]
            yield schema["db_id"], table, [(name, targets.get(at), "") for at, name in own]


def bird(data):
    def target(column):
        for target in column["references"][:1]:
            return target.split(".")[:2] if isinstance(target, str) else list(target.values())[:2]
        return None

    for schema in json.loads((data / "schemas/bird-dev.json").read_bytes()):
        for table in schema["tables"]:
            columns = [
                (column["name"], target(column), column["description"])
                for column in table["columns"]
            ]
            yield f"bird_{schema['database']}", table["name"], columns


def defog(data):
    for path in sorted((data / "schemas/defog").glob("*.json")):
        for table, columns in json.loads(path.read_bytes())["table_metadata"].items():
            own = [
                (column["column_name"], None, column["column_description"]) for column in columns
            ]
            yield f"defog_{path.stem}", table, own


def build(path, tables, name_of):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("BEGIN")
        for database, table, columns in tables:
            parts = [
                f'"{name}" TEXT'
                + (f' REFERENCES "{name_of(database, key[0])}"("{key[1]}")' if key else "")
                + (f" /* {comment.replace('*/', '')} */" if comment else "")
                for name, key, comment in columns
            ]
            connection.execute(f'CREATE TABLE "{name_of(database, table)}" ({", ".join(parts)})')
        connection.commit()


def measure(label, tables, cases, prefix, *, shows_database=True, encoder="none"):
    numbers = {database: at for at, (database, _, _) in enumerate(tables)}

    def name_of(database, table):
        # Letters, since tables that differ only in a number are folded.
        code = "".join("qxzjkvwbfg"[int(digit)] for digit in str(numbers[database]))
        return f"{database.removeprefix(prefix) if shows_database else code}__{table}"

    with tempfile.TemporaryDirectory() as folder:
        os.environ["NLSQL_HOME"] = folder
        unique = {name_of(*table[:2]).lower(): table for table in tables}
        build(path := Path(folder, "all.db"), unique.values(), name_of)
        with Session(Settings(db=[str(path)], embedding_model=encoder)) as session:
            catalog, depths, foreign = session.workspace().catalog(None), [], 0
            for case in cases:
                statement = sqlglot.parse_one(case["sql"], read="sqlite")
                named = {node.name for node in statement.find_all(exp.Table)}
                gold = {name_of(prefix + case["database"], name).lower() for name in named}
                found = [table.name.lower() for table in catalog.search(case["question"])[:20]]
                places = (found.index(name) if name in found else 20 for name in gold & set(unique))
                foreign += catalog.words_find_little(case["question"])
                depths.append(max(places, default=0))
    shares = (
        f"{sum(depth < top for depth in depths) / len(depths):.1%} in {top}" for top in (10, 20)
    )
    sys.stdout.write(
        f"{label}, {len(depths)} questions, {len(unique)} tables: {', '.join(shares)}; "
        f"words found little for {foreign}\n"
    )


def texts_in(sql):
    """Spider writes strings in double quotes, too."""
    quoted = re.findall(r"""'((?:[^']|'')*)'|"([^"]*)\"""", sql)
    return {"".join(parts).strip("% ").lower() for parts in quoted} - {""}


def measure_values(label, cases, data):
    counts = Counter()
    for database in sorted({case["database"] for case in cases}):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["NLSQL_HOME"] = folder
            with Session(Settings(db=[str(data / f"databases/{database}.sqlite")])) as session:
                for case in (case for case in cases if case["database"] == database):
                    workspace, question = session.workspace(), case["question"]
                    told = brief(question, History(), workspace, 8000).text(question, workspace)
                    matches = told.partition("Stored values like")[2]
                    lines = [line for line in matches.splitlines() if " = '" in line]
                    offered = [texts_in(line.partition(" = ")[2]) for line in lines]
                    used = texts_in(case["sql"])
                    usable = used | set(re.findall(r"\b\d+\b", case["sql"]))
                    noise = [
                        line for line, own in zip(lines, offered, strict=True) if not own & usable
                    ]
                    counts.update(offered=len(lines), noise=len(noise), noisy=bool(noise))
                    counts.update(used=len(used), found=len(used & set().union(*offered)))
                    if noise and "-v" in sys.argv:
                        sys.stdout.write(f"{case['question']}\n    {'; '.join(noise)}\n")
    sys.stdout.write(
        f"{label}, {len(cases)} questions: {counts['found']} of {counts['used']} gold texts "
        f"offered; {counts['noise']} of {counts['offered']} offers unused, "
        f"in {counts['noisy']} questions\n"
    )


def main(data):
    def cases(*names):
        return [
            json.loads(line) for name in names for line in (data / name).read_bytes().splitlines()
        ]

    others = list(spider(data))
    english = cases("questions/spider-dev.jsonl")
    # Into the user's own cache, before the measurements move it.
    encoder = str(find_weights(DEFAULT, lambda text: sys.stderr.write(f"{text}\n")))
    measure("Spider", others, english, "", encoder=encoder)
    measure("Spider, databases unnamed", others, english, "", shows_database=False, encoder=encoder)
    chinese = cases("questions/cspider-dev.jsonl")
    measure("CSpider", others, chinese, "", encoder=encoder)
    measure(
        "CSpider, databases unnamed", others, chinese, "", shows_database=False, encoder=encoder
    )
    measure("CSpider, by words alone", others, chinese, "")
    held_out = cases("questions/bird-dev.jsonl", "queries/bird-dev.jsonl")
    measure("BIRD", [*others, *bird(data)], held_out, "bird_", encoder=encoder)
    measure(
        "defog",
        [*others, *defog(data)],
        cases("questions/defog-sqlite.jsonl"),
        "defog_",
        encoder=encoder,
    )
    for name in ("spider-dev", "bird-dev", "defog-sqlite"):
        measure_values(f"Values, {name}", cases(f"questions/{name}.jsonl"), data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
