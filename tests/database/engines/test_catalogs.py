"""What an engine says of its indexes, and of changes to its catalog."""

from support.engines import connect, on_each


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
