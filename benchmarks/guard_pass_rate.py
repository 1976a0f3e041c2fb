"""How many honest queries the guard lets through.

    PYTHONPATH=tests python benchmarks/guard_pass_rate.py FOLDER

Reads every JSON Lines file under FOLDER that has `sql` and, optionally, `dialect`.
The deny-lists come from real engines, which it starts.
"""

import json
import logging
import sys
from collections import Counter
from pathlib import Path

import sqlglot
from sqlglot.tokenizer_core import TokenType
from support.servers import BACKENDS, started

from nlsql.core.schema import Schema
from nlsql.database import guard
from nlsql.database.engines import open_engine
from nlsql.database.guard.policy import decide
from nlsql.database.guard.rules import Access, Rules
from nlsql.database.guard.warehouses import RULES
from nlsql.database.sources.source import Limits, Source
from nlsql.errors import RefusedError
from nlsql.sql.origins import trace_columns
from nlsql.sql.scope import resolve

ENGINES = ("sqlite", "postgresql", "mysql")


def guard_of(name: str) -> tuple[Rules, Access]:
    with started(BACKENDS[name]) as backend:
        source = Source(name, backend.url)
        engine = open_engine(source, Limits(seconds=30, rows=1))
        return engine.rules, decide(engine.survey(), source, engine.rules)[1]


def is_one_statement(sql: str, dialect: str) -> bool:
    try:
        kinds = [token.token_type for token in sqlglot.tokenize(sql, read=dialect)]
    except sqlglot.errors.TokenError:
        return True
    return TokenType.SEMICOLON not in kinds[:-1]


def main(folder: Path) -> None:
    tried: Counter[str] = Counter()
    passed: Counter[str] = Counter()
    guards = {rules.dialect: (rules, access) for rules, access in map(guard_of, ENGINES)}
    for path in sorted(folder.rglob("*.jsonl")):
        for case in map(json.loads, path.read_bytes().splitlines()):
            dialect = case.get("dialect") or ("postgres" if "postgres" in path.name else "sqlite")
            if "sql" not in case or not is_one_statement(case["sql"], dialect):
                continue
            tried[dialect] += 1
            try:
                guard.check(case["sql"], *(guards.get(dialect) or (RULES[dialect], Access())))
            except RefusedError as error:
                sys.stdout.write(f"{case.get('id')}: {error}\n")
                continue
            # Whatever passes is traced next, which must not fail either.
            resolution = resolve(case["sql"], Schema(dialect, dialect, ()))
            trace_columns(resolution, getattr(resolution.query.statement, "named_selects", []))
            passed[dialect] += 1
    for dialect in tried:
        sys.stdout.write(f"{dialect}: {passed[dialect]} of {tried[dialect]}\n")
    share = passed.total() / tried.total()
    sys.stdout.write(f"all: {passed.total()} of {tried.total()} ({share:.2%})\n")


if __name__ == "__main__":
    logging.disable()
    main(Path(sys.argv[1]))
