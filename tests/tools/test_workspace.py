"""A tool call with no agent and no model around it."""

import pytest
from support.data import make_sqlite

import nlsql

PEOPLE = """
CREATE TABLE teams (id INTEGER PRIMARY KEY, city TEXT);
CREATE TABLE people (email TEXT, team_id INTEGER REFERENCES teams (id));
INSERT INTO teams VALUES (1, 'Oslo');
INSERT INTO people VALUES ('ada@example.org', 1);
"""


@pytest.fixture
def workspace(tmp_path):
    with nlsql.connect(str(make_sqlite(tmp_path / "people.db", PEOPLE))) as session:
        yield session.workspace()


def test_a_call_is_run_repaired_and_redacted(workspace):
    seen = workspace.call("run_sql", {"sql": "SELECT email, city FROM people"})

    assert "JOIN teams" in seen.repaired_sql
    assert seen.result.rows.values == (("ada@example.org", "Oslo"),)
    assert "[hidden e-mail address] | Oslo" in seen.text


def test_a_call_is_checked_and_its_result_can_be_used_by_the_next(workspace):
    seen = workspace.call("run_sql", {"sql": "SELECT count(*) FROM teams WHERE city = 'Olso'"})

    assert "Nearest: 'Oslo'" in seen.text
    assert workspace.call("calculate", {"expression": "r1 + 1"}).text.startswith("r2 = 1")


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("run_sql", {"query": "SELECT 1"}, "Bad arguments"),
        ("run_sql", {"sql": "DELETE FROM people"}, "Only SELECT"),
        ("search_knowledge", {"query": "teams"}, "There is no tool"),
    ],
)
def test_a_mistake_is_an_observation(workspace, name, arguments, cause):
    seen = workspace.call(name, arguments)

    assert (seen.failed, cause in seen.text) == (True, True)
