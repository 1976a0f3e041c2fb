"""The edges of each kind of mistake: what is one, and what only resembles one."""

import pytest
from support.engines import on_each

from nlsql.session import Session

TABLES = """
CREATE TABLE teams (id INTEGER PRIMARY KEY, name VARCHAR(20), land VARCHAR(20));
INSERT INTO teams VALUES (1, 'Reds', 'USA'), (2, 'Blues', 'Australia'), (3, 'Greens', 'USA');
CREATE TABLE players (id INTEGER PRIMARY KEY, team_id INTEGER REFERENCES teams (id),
    surname VARCHAR(20), forename VARCHAR(20), goals INTEGER, born DATE);
INSERT INTO players VALUES (1, 1, 'Lee', 'Ann', 7, '1990-01-02'),
    (2, 2, 'Lee', 'Bo', 7, '1990-01-02'), (3, 1, 'Roy', 'Cy', 2, '1995-03-04'),
    (4, 2, 'Sen', 'Di', 1, '1995-08-04');
CREATE TABLE fees (id INTEGER PRIMARY KEY, player_id INTEGER REFERENCES players (id),
    state VARCHAR(20), amount VARCHAR(9), zip VARCHAR(5), made INTEGER, sent VARCHAR(20));
INSERT INTO fees VALUES (1, 1, 'cancelled', '9', '01067', 1700000000, '1700000000'),
    (2, 1, 'active', '100', '10115', 1700000500, '1700000500'),
    (3, 2, 'active', '25', '80331', 1710000000, '1710000000')
"""
FEES = "SELECT count(*) FROM fees WHERE"
BY_TEAM = "SELECT t.name, count(*) AS n FROM teams t JOIN players p ON p.team_id = t.id"
EVERYWHERE = {
    f"{FEES} state IN ('active', 'refunded')": None,
    f"{FEES} state IN ('cancelled', 'canceled')": None,
    f"{FEES} state = 'active' OR state = 'refunded'": None,
    f"{FEES} state NOT IN ('cancelled', 'refunded')": None,
    f"{FEES} state <> 'refunded'": None,
    f"{FEES} state <> 'inactive'": None,
    f"{FEES} state NOT IN ('refunded')": None,
    f"{FEES} zip IN ('01067', '10116')": None,
    "SELECT id FROM teams WHERE land IN ('USA', 'Austria')": None,
    f"{FEES} state IN ('active', 'canceled')": "unknown_value",
    f"{FEES} state IN ('paid', 'refunded')": "unknown_value",
    f"{FEES} state IN ('refunded')": "unknown_value",
    f"{FEES} state <> 'canceled'": "unknown_value",
    f"{FEES} state <> 'Canceled'": "unknown_value",
    "SELECT id FROM teams WHERE land IN ('Australia', 'United States')": "unknown_value",
    "SELECT forename FROM players ORDER BY goals DESC, forename LIMIT 1": "tie_at_limit",
    "SELECT forename FROM players ORDER BY goals IS NULL, goals DESC, id LIMIT 1": "tie_at_limit",
    "SELECT forename FROM players ORDER BY goals DESC, lower(forename) LIMIT 1": "tie_at_limit",
    "SELECT forename FROM players ORDER BY born, forename LIMIT 1": "tie_at_limit",
    f"{BY_TEAM} GROUP BY t.name ORDER BY n DESC, t.name LIMIT 1": "tie_at_limit",
    f"{BY_TEAM} GROUP BY t.name ORDER BY n DESC, min(t.id) LIMIT 1": "tie_at_limit",
    f"WITH c AS ({BY_TEAM} GROUP BY t.name) SELECT name FROM c ORDER BY n DESC, name LIMIT 1": (
        "tie_at_limit"
    ),
    f"{BY_TEAM} GROUP BY t.name ORDER BY n DESC, sum(goals) DESC, t.name LIMIT 1": None,
    "SELECT forename FROM players ORDER BY goals DESC, forename LIMIT 2": None,
    "SELECT goals FROM players ORDER BY goals DESC, forename LIMIT 1": None,
    "SELECT * FROM players ORDER BY surname, forename LIMIT 1": None,
    "SELECT * FROM players ORDER BY surname IS NULL, lower(surname), forename LIMIT 1": None,
    "SELECT * FROM players ORDER BY team_id, forename LIMIT 1": None,
    "SELECT * FROM players ORDER BY born, id LIMIT 1": None,
    "SELECT max(amount) FROM fees": "number_as_text",
    "SELECT player_id, min(amount) FROM fees GROUP BY player_id": "number_as_text",
    "SELECT id, amount AS a FROM fees ORDER BY a DESC": "number_as_text",
    "WITH f AS (SELECT * FROM fees) SELECT amount FROM f ORDER BY 1": "number_as_text",
    "SELECT id, rank() OVER (ORDER BY amount) FROM fees": "number_as_text",
    f"{FEES} amount BETWEEN '10' AND '50'": "number_as_text",
    "SELECT max(CAST(amount AS DECIMAL(9, 2))), max(zip), min(state) FROM fees": None,
    "SELECT id FROM fees WHERE zip >= '10000' AND amount <> '9' ORDER BY zip": None,
    f"{FEES} zip = (SELECT max(zip) FROM fees)": None,
    "SELECT id FROM fees WHERE amount = (SELECT max(amount) FROM fees)": "number_as_text",
    f"{FEES} sent >= '2023-01-01'": "number_as_date",
    f"{FEES} made >= 1672531200": None,
    "SELECT count(*) FROM players WHERE born >= '1995-01-01' AND born < CURRENT_DATE": None,
}
# The other engines refuse these.
LENIENT = {
    f"{FEES} made >= '2023-01-01'": "number_as_date",
    f"{FEES} made BETWEEN '2023-01-01' AND '2023-12-31'": "number_as_date",
    f"{FEES} CURRENT_DATE > made": "number_as_date",
    "SELECT date(made) FROM fees": "number_as_date",
    "SELECT count(*) FROM players WHERE born > 700000000": "number_as_date",
}
SQLITE = {
    f"{FEES} amount > 5": "number_as_text",
    f"{FEES} made > date('now', '-1 month')": "number_as_date",
    f"{FEES} made > datetime('now', '-1 month')": "number_as_date",
    f"{FEES} strftime('%Y', made) = '2023'": "number_as_date",
    f"{FEES} strftime('%Y', made, 'unixepoch') = '2023'": None,
    f"{FEES} date(made, 'unixepoch') >= '2023-01-01'": None,
    f"{FEES} made >= strftime('%s', '2023-01-01')": None,
    "SELECT strftime('%Y', born), count(*) FROM players GROUP BY substr(born, 1, 4)": None,
    "SELECT team_id, total(goals), count(*) FROM players GROUP BY team_id": None,
    "SELECT upper(forename), count(*) FROM players GROUP BY team_id": "ungrouped_column",
}
MYSQL = {
    f"{FEES} amount > 5": None,
    f"{FEES} made > NOW() - INTERVAL 1 MONTH": "number_as_date",
    f"{FEES} YEAR(made) = 2023": "number_as_date",
    f"{FEES} YEAR(FROM_UNIXTIME(made)) = 2023 AND made > UNIX_TIMESTAMP('2023-01-01')": None,
}
OWN = {"sqlite": LENIENT | SQLITE, "mysql": LENIENT | MYSQL, "mariadb": LENIENT | MYSQL}
CHAIN = "fees f {0} players p ON p.id = f.player_id {0} teams t ON t.id = p.team_id"
DETERMINED = [
    f"SELECT t.name, count(*) FROM {CHAIN.format('JOIN')} GROUP BY f.player_id",
    f"SELECT t.name, count(*) FROM {CHAIN.format('LEFT JOIN')} GROUP BY f.player_id",
    f"{BY_TEAM} WHERE goals = 1 OR goals = 7 GROUP BY p.team_id",
    f"{BY_TEAM} WHERE t.id = 1",
    "SELECT name, count(*) FROM teams JOIN (SELECT team_id AS id FROM players) p USING (id) "
    "GROUP BY id",
    "WITH t AS (SELECT * FROM teams) SELECT name, count(*) FROM t GROUP BY id",
    "WITH g AS (SELECT team_id, sum(goals) AS s FROM players GROUP BY 1) "
    "SELECT s, count(*) FROM g JOIN teams t ON t.id = g.team_id GROUP BY t.id",
    "SELECT team_id, 1.0 * count(*) / n FROM players, (SELECT count(*) AS n FROM players) a "
    "GROUP BY team_id",
    "SELECT upper(substr(p.born, 1, 4)), count(*) FROM players p GROUP BY substr(born, 1, 4)",
    "SELECT (SELECT count(*) + t.id FROM players) FROM teams t",
]
UNDETERMINED = [
    "SELECT forename, count(*) FROM players p LEFT JOIN fees f ON f.player_id = p.id "
    "GROUP BY f.player_id",
    "SELECT t.name, count(*) FROM players p LEFT JOIN teams t ON t.id = p.team_id AND goals > 5 "
    "GROUP BY p.team_id",
    "WITH g AS (SELECT team_id, surname, count(*) AS n FROM players GROUP BY 1, 2) "
    "SELECT surname, sum(n) FROM g GROUP BY team_id",
    f"{BY_TEAM} WHERE t.id = 1 OR t.id = 2",
    "SELECT born, count(*) FROM players GROUP BY substr(born, 1, 4)",
]


@pytest.fixture
def league(backend):
    backend.run(TABLES)
    yield backend.url
    backend.run("DROP TABLE fees;\nDROP TABLE players;\nDROP TABLE teams")


def kinds(session, queries):
    answers = {sql: session.sql(sql).answer for sql in queries}
    assert [answer.error for answer in answers.values() if answer.error] == []
    return {sql: {warning.kind for warning in answers[sql].warnings} for sql in queries}


@on_each("sqlite", "duckdb", "postgresql", "mysql", "mariadb")
@pytest.mark.slow
def test_a_mistake_is_told_from_what_resembles_it(engine, league, open_session):
    expected = EVERYWHERE | OWN.get(engine, {})

    with open_session(db=[league]) as session:
        found = kinds(session, expected)

    assert found == {sql: {kind} - {None} for sql, kind in expected.items()}


@on_each("sqlite")
def test_keys_alone_show_which_columns_a_group_determines(league, open_session):
    with (
        open_session(db=[league]) as probing,
        Session(probing.settings, approve=lambda *_: True) as confirming,
    ):
        by_keys = kinds(confirming, DETERMINED + UNDETERMINED)
        by_data = kinds(probing, UNDETERMINED[:1] + UNDETERMINED[2:])

    assert [sql for sql, found in by_keys.items() if found] == UNDETERMINED
    assert list(by_data.values()) == [{"ungrouped_column"}] * 4


@on_each("sqlite")
@pytest.mark.parametrize("private", ["false", "true"])
def test_nlsql_sql_warns_of_values_in_the_wrong_form(nlsql, league, private):
    nlsql.configure(f"private = {private}")
    sql = "SELECT max(amount) FROM fees WHERE made < '2023-12-01'"

    _, output = nlsql.json("sql", sql, "-d", league)

    assert [warning["kind"] for warning in output["warnings"]] == [
        "number_as_date",
        "number_as_text",
    ]
