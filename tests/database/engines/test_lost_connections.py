"""A connection that is lost at any point gives one message, and no traceback."""

import pytest
from support.engines import SERVERS, cases, endless, on, on_each
from support.relay import relayed
from support.servers import wait_until

CATALOG_QUERIES = {
    "postgresql": [b"user", b"pg_catalog.version", b"pg_postmaster_start", b"oprnegate"],
    "mysql": [b"SET NAMES", b"information_schema.columns", b"mysql.func", b"user_defined"],
    "mariadb": [b"SET NAMES", b"information_schema.columns", b"mysql.func", b"user_defined"],
    "trino": [b"version()", b"system.jdbc.columns"],
}


def assert_one_message(done):
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert any(word in done.stderr for word in ("was lost", "Cannot")), done.stderr


@pytest.mark.parametrize(
    ("engine", "trigger"),
    [
        on(engine, trigger, id=f"{engine}-{trigger.decode()}")
        for engine, triggers in CATALOG_QUERIES.items()
        for trigger in triggers
    ],
)
def test_the_server_goes_while_the_catalog_is_read(nlsql, backend, trigger):
    with relayed(backend) as (relay, url):
        relay.hang_up_at(trigger, after_bytes=3)

        assert_one_message(nlsql.process("sql", "SELECT 1", "-d", url, "-q"))


@on_each(*SERVERS)
@pytest.mark.parametrize("after_bytes", [0, 300_000], ids=["before-rows", "amid-rows"])
def test_the_server_goes_during_a_query(nlsql, backend, after_bytes):
    flood = cases("limit-cases.jsonl", "truncate", engines=[backend.engine])[0].values[1]
    with relayed(backend) as (relay, url):
        relay.hang_up_at(b"doomed", after_bytes=after_bytes)
        done = nlsql.process(
            "sql", flood.replace(" ", " /* doomed */ ", 1), "-d", url, "-q", "-f", "jsonl"
        )

    assert_one_message(done)


@on_each("postgresql", "mysql", "mariadb")
def test_a_query_is_killed_on_the_server(nlsql, backend):
    sql = endless(backend)
    with nlsql.start("sql", sql, "-d", backend.url, "-q", "--timeout", 600) as process:
        wait_until(lambda: backend.running(sql), seconds=60)
        if backend.engine == "postgresql":
            for pid, text in backend.run("SELECT pid, query FROM pg_stat_activity"):
                if text == sql:
                    backend.run(f"SELECT pg_terminate_backend({pid})")
        else:
            for thread, text in backend.run("SELECT id, info FROM information_schema.processlist"):
                if text == sql:
                    backend.run(f"KILL {thread}")
        _, stderr = process.communicate()

    assert (process.returncode, stderr.count("\n")) == (1, 1), stderr
    assert "was lost" in stderr
