"""What a view cuts out of a masked value stays masked, wherever the view is read."""

import pytest
from support.engines import on_each
from support.scripted import call, query, say

from nlsql.config import DatabaseSettings

MEMBERS = """
CREATE TABLE members (id INTEGER, plan VARCHAR(9), email VARCHAR(40), mobile VARCHAR(20));
INSERT INTO members VALUES (1, 'gold', 'qxjz@example.org', '5550731'),
    (2, 'gold', 'qxjz@example.org', '5550731');
CREATE TABLE tiers (plan VARCHAR(9), perk VARCHAR(9));
INSERT INTO tiers VALUES ('gold', 'lounge');
CREATE TABLE attrs (member_id INTEGER, name VARCHAR(9), value VARCHAR(40));
INSERT INTO attrs VALUES (1, 'phone', '5550731'), (1, 'address', '1 Qxjz Lane'),
    (1, 'tier', 'gold');
CREATE TABLE cards (plan VARCHAR(9), address VARCHAR(20), prefs VARCHAR(99));
INSERT INTO cards VALUES ('gold', '1 Qxjz Lane',
    '{"tier": "gold", "contact": {"phone": "5550731", "email": "qxjz@example.org"}}')
"""
DEFINITIONS = {
    "v_cut": "SELECT id, plan, substr(email, 1, 4) AS handle FROM members",
    "v_star": "SELECT m.*, substr(email, 1, 4) AS handle FROM members m",
    "v_steps": "WITH source AS (SELECT * FROM members), renamed AS "
    "(SELECT plan, substr(email, 1, 4) AS handle FROM source) SELECT * FROM renamed",
    "v_union": "SELECT plan, perk AS handle FROM tiers "
    "UNION ALL SELECT plan, substr(email, 1, 4) FROM members",
    "v_joined": "SELECT plan, perk, substr(email, 1, 4) AS handle "
    "FROM members JOIN tiers USING (plan)",
    "v_namesake": "SELECT plan, substr(email.email, 1, 4) AS handle FROM members email",
    "v_renamed": "SELECT plan, mobile AS handle FROM members",
    "v_whole": "SELECT * FROM members m JOIN tiers t USING (plan)",
    "v_nested": "SELECT plan, upper(handle) AS loud FROM v_cut",
    "v_pairs": "SELECT max(CASE WHEN name = 'tier' THEN value END) AS a, "
    "max(CASE WHEN name = 'address' THEN value END) AS b FROM attrs GROUP BY member_id",
    "v_filtered": "SELECT 'gold' AS a, value AS b FROM attrs WHERE name IN ('phone', 'fax')",
}
OWN_DEFINITIONS = {
    "postgresql": {
        "v_json": "SELECT prefs::jsonb ->> 'tier' AS a, "
        "prefs::jsonb -> 'contact' ->> 'phone' AS b, "
        "split_part(prefs::jsonb #>> '{contact,email}', '@', 1) AS c FROM cards",
        "v_row": "SELECT plan, to_jsonb(c) ->> 'address' AS place FROM cards c",
    },
    "duckdb": {
        "v_reused": "SELECT plan, lower(email) AS e, e[1:4] AS handle FROM members",
        "v_moved": "SELECT * EXCLUDE (prefs) RENAME (address AS place) FROM cards",
        "v_replaced": "SELECT * REPLACE (substr(email, 1, 4) AS id) FROM members",
    },
}


def definitions(backend):
    return DEFINITIONS | OWN_DEFINITIONS.get(backend.engine, {})


@pytest.fixture
def members(backend):
    backend.run(MEMBERS)
    for name, sql in definitions(backend).items():
        backend.run(f"CREATE VIEW {name} AS {sql}")
    yield backend
    for name in reversed(definitions(backend)):
        backend.run(f"DROP VIEW {name}")
    for name in ("members", "tiers", "attrs", "cards"):
        backend.run(f"DROP TABLE {name}")


def assert_only_the_pieces_are_masked(backend, session, model):
    for name in definitions(backend):
        model.script(query(f"SELECT * FROM {name}"), say("Done."))
        list(session.ask("Who is there?"))

        assert "qxjz" not in str(model.requests).lower(), name
        assert "5550731" not in str(model.requests), name
        assert "gold" in model.last_told, name
        assert "[hidden" in model.last_told, name


@on_each()
@pytest.mark.parametrize("include", ["*", "v_*"])
def test_a_view_is_masked_with_or_without_its_table(members, open_session, model, include):
    databases = {"own": DatabaseSettings(url=members.url, include=[include])}

    with open_session(db=["own"], databases=databases) as session:
        assert_only_the_pieces_are_masked(members, session, model)


@on_each("postgresql")
def test_a_view_is_masked_for_an_account_that_cannot_read_its_table(members, open_session, model):
    members.run("CREATE ROLE viewer LOGIN PASSWORD 'sesame'")
    members.run(f"GRANT SELECT ON {', '.join(definitions(members))} TO viewer")
    try:
        with open_session(db=[members.url.replace("postgres@", "viewer:sesame@")]) as session:
            assert_only_the_pieces_are_masked(members, session, model)
            assert "members" not in model.system_prompt
    finally:
        members.run("DROP OWNED BY viewer;\nDROP ROLE viewer")


@on_each("duckdb", "postgresql")
def test_a_view_is_masked_in_a_query_that_cannot_be_traced(members, ask, model):
    ask(query("SELECT c FROM v_cut AS v (a, b, c)"), say("Done."), db=[members.url])

    assert "[hidden" in model.last_told
    assert "qxjz" not in str(model.requests)


@on_each("postgresql")
def test_a_materialized_view_is_sampled_without_the_pieces(members, nlsql, model, shop_env):
    members.run(f"CREATE MATERIALIZED VIEW handles AS {DEFINITIONS['v_cut']};\nANALYZE handles")
    env = shop_env | {"NLSQL_DB": members.url}
    misspelt = query("SELECT count(*) FROM handles WHERE handle = 'qxjy'")
    model.script(call("lookup_schema", tables=["handles"]), misspelt, say("Done."))
    try:
        nlsql("Who has handles?", env=env)
        learned = nlsql("learn", "handles", "--no-notes", "--knowledge", "known", env=env)
    finally:
        members.run("DROP MATERIALIZED VIEW handles")

    assert "handles.plan: 'gold'" in model.system_prompt
    assert "qxjz" not in str(model.requests)
    assert b"qxjz" not in nlsql.stored()
    (profile,) = (nlsql.folder / "known").rglob("handles.toml")
    assert (learned.returncode, "qxjz" in profile.read_text()) == (0, False)
