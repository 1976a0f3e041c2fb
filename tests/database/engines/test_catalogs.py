"""What an engine says of its indexes, and of changes to its catalog."""

import json

from support.engines import connect, on_each
from support.scripted import query, say

_LISTINGS = "SELECT query_id FROM system.runtime.queries WHERE query LIKE 'SELECT c.table_schem%'"


@on_each("sqlite", "duckdb", "postgresql", "mysql", "mariadb")
def test_indexes_are_listed_without_the_primary_key(backend):
    backend.run("""CREATE TABLE indexed (id int PRIMARY KEY, a int, b int);
        CREATE INDEX by_both ON indexed (b, a);
        CREATE UNIQUE INDEX one_each ON indexed (a);\n""")
    try:
        with connect(backend) as session:
            database = session.databases["shop"]
            (table,) = (own for own in database.schema.tables if own.name == "indexed")
            found = [(own.name, own.is_unique, own.definition) for own in database.indexes(table)]
    finally:
        backend.run("DROP TABLE indexed")

    assert found == [("by_both", False, "(b, a)"), ("one_each", True, "(a)")]


@on_each("mysql", "mariadb")
def test_a_cached_catalog_is_kept_until_a_table_changes(backend):
    def version():
        with connect(backend) as session:
            return session.databases["shop"].schema.version

    # The cache also expires by the clock, which may pass between two of these.
    before = [version() for _ in range(3)]
    backend.run("ALTER TABLE audit_log COMMENT 'changed'")

    assert len(set(before)) < 3
    assert version() not in before


@on_each("trino")
def test_a_large_catalog_is_cached_and_a_new_secret_column_stays_masked(backend, ask, model):
    def asked(sql):
        """Return the warnings of a query in a new session, and all that the model was sent."""
        url = backend.url.replace("memory/default", "pg/many")
        finished = ask(query(sql), say("No."), question="Which logins?", db=[url]).events[-1]
        return [own.kind for own in finished.queries[0].rows.caveats], json.dumps(model.requests)

    tables = "".join(f"CREATE TABLE many.t{number} (n int);\n" for number in range(101))
    backend.behind.run(f"CREATE SCHEMA many;\n{tables}CREATE TABLE many.logins AS SELECT 1 AS id")
    try:
        assert asked("SELECT id FROM logins")[0] == []
        backend.behind.run("""ALTER TABLE many.logins
            ADD password text DEFAULT 'CANARY', ADD desk_number int""")

        warnings, sent = asked("SELECT upper(password) AS loud FROM logins")
        # The cache also expires by the clock, which may have passed.
        assert warnings == ([] if "desk_number" in sent else ["unchecked"])
        assert "CANARY" not in sent

        warnings, sent = asked("SELECT upper(password) AS loud FROM logins")
        assert (warnings, "desk_number" in sent, "CANARY" in sent) == ([], True, False)

        backend.behind.run("CREATE TABLE many.later_logins (brand_new int)")
        assert "brand_new" in asked("SELECT id FROM logins")[1]
        before = set(backend.run(_LISTINGS))
        for _ in range(2):
            asked("SELECT id FROM logins")
        assert len(set(backend.run(_LISTINGS)) - before) < 2
    finally:
        backend.behind.run("DROP SCHEMA many CASCADE")
