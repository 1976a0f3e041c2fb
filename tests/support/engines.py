"""Running a test on several engines, and the guard's cases for each."""

import json

import pytest

from nlsql.config import DatabaseSettings, Settings
from nlsql.session import Session
from support.data import FIXTURES
from support.servers import BACKENDS, MYSQL_FAMILY, Server
from support.warehouses import WAREHOUSES


def on(engine, *values, id=None, is_guard_case=False):
    """A test's parameters for one engine. Its tests share a process, and so one server."""
    marks = [pytest.mark.xdist_group(engine)]
    # CI has time for only some of Trino's tests, and nothing but the guard protects that engine.
    if engine in ("spark", "snowflake") or (engine == "trino" and not is_guard_case):
        marks.append(pytest.mark.warehouse)
    elif issubclass((BACKENDS | WAREHOUSES)[engine], Server):
        marks.append(pytest.mark.server)
    return pytest.param(engine, *values, id=id or engine, marks=marks)


def on_each(*engines):
    return pytest.mark.parametrize("engine", [on(engine) for engine in engines or BACKENDS])


SERVERS = ("postgresql", "mysql", "mariadb", "trino")
EVERY_ENGINE = (*BACKENDS, *WAREHOUSES)


def read_cases(pattern):
    texts = (path.read_text("utf-8") for path in sorted((FIXTURES / "guard").glob(pattern)))
    return [json.loads(line) for text in texts for line in text.split("\n") if line]


def cases(pattern, *expected, engines=EVERY_ENGINE):
    return [
        on(engine, case["sql"], id=case["id"].replace(case["engine"], engine), is_guard_case=True)
        for case in read_cases(pattern)
        if case["expect"] in expected and case["kind"] != "parser-gap"
        for engine in engines_for(case)
        if engine in engines
    ]


def engines_for(case):
    """MySQL and MariaDB share the guard's cases, but reach their limits by different queries."""
    is_shared = case["engine"] == "mysql" and case["kind"] != "limit"
    return MYSQL_FAMILY if is_shared else [case["engine"]]


def connect(backend, *, timeout=30, **database):
    databases = {"shop": DatabaseSettings(url=backend.url, **database)}
    return Session(Settings(databases=databases, timeout=timeout, max_rows=100))


def status(session, sql):
    return session.sql(sql).answer.status


def rows(session, sql):
    answer = session.sql(sql).answer
    assert answer.status == "answered", answer.error
    return answer.rows.values


def endless(backend):
    return cases("limit-cases.jsonl", "timeout", engines=[backend.engine])[0].values[1]
