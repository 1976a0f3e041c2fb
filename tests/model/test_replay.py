import json
import re
import shutil
import stat

import pytest
from support.data import FIXTURES, make_sqlite
from support.scripted import http_error, query, say

from nlsql.cli.commands import setup

TOTAL = "SELECT sum(amount) AS total FROM orders"
WITH_ANSWERS = [f"recording-{form}.v1" for form in ("chat", "json", "responses")]


@pytest.fixture
def recording(nlsql, model, on_shop):
    model.script(http_error(503, "Busy."), query(TOTAL), say("Sales were {r1}."))
    nlsql("Sales?", *on_shop, "--record", "run.jsonl", env={"NLSQL_API_KEY": "sk-private"})
    return nlsql.folder / "run.jsonl"


def test_a_recording_holds_each_request_and_no_key(recording, model):
    heading, *entries = map(json.loads, recording.read_text().splitlines())

    assert heading["version"] == 2
    assert [entry["request"] for entry in entries] == model.requests
    assert entries[0]["fault"]["kind"] == "passing"
    assert "sk-private" not in recording.read_text()
    assert stat.S_IMODE(recording.stat().st_mode) == 0o600


def test_a_replay_needs_no_model(nlsql, recording, model, shop):
    code, result = nlsql.json("Sales?", "--db", shop, "--replay", recording)

    assert (code, result["answer"], result["warnings"]) == (0, "Sales were 8,420.", [])
    assert len(model.requests) == 3


def test_a_replay_runs_the_tools_and_says_where_it_departs(nlsql, recording, shop):
    changed = make_sqlite(shutil.copy(shop, nlsql.folder), "DELETE FROM orders WHERE id = 105")

    _, result = nlsql.json("Sales?", "--db", changed, "--replay", recording)

    assert result["answer"] == "Sales were 5,220."
    said = result["warnings"][-1]["message"]
    assert said.startswith("Model call 3 departs from the recording in a tool's result")
    assert said.index("8420") < said.index("5220")


def test_replies_to_one_question_do_not_answer_another(nlsql, recording, shop):
    code, result = nlsql.json("Refunds?", "--db", shop, "--replay", recording)

    assert (code, result["answer"]) == (1, None)
    assert 'has replies for "Sales?"' in result["error"]


@pytest.mark.parametrize(
    ("change", "code", "message"),
    [
        (lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"), 0, ""),
        (lambda text: text[:-40], 2, "Line 4 of the recording"),
        (lambda text: "".join(text.splitlines(True)[:-1]), 1, "after the recording's last"),
        (lambda text: text.replace('"version":2', '"version":3'), 2, "a later nlsql"),
        (lambda text: "a,b", 2, "is not a recording"),
    ],
)
def test_a_changed_recording_plays_or_names_the_cause(
    nlsql, recording, shop, change, code, message
):
    recording.write_text(change(recording.read_text()))

    done = nlsql("Sales?", "--db", shop, "--replay", recording)

    assert (done.returncode, message in done.stderr) == (code, True)


def test_recording_does_not_replace_another_kind_of_file(nlsql, on_shop):
    (nlsql.folder / "notes.txt").write_text("Mine.")

    assert nlsql("Sales?", *on_shop, "--record", "notes.txt").returncode == 2
    assert (nlsql.folder / "notes.txt").read_text() == "Mine."


@pytest.mark.parametrize(
    ("name", "options", "answer"),
    [
        ("recording.v1", [], "Sales were 8,420."),
        ("recording-votes.v1", ["--votes", "2"], "Sales were 8,420."),
        # In each of these, the first query's answer was sent back, and the second's was taken.
        *((name, [], "Sales were 8,420 from 6 orders.") for name in WITH_ANSWERS),
    ],
)
def test_version_1_plays_to_the_same_answer_with_no_warning(nlsql, shop, name, options, answer):
    recording = FIXTURES / f"formats/{name}.jsonl"

    code, result = nlsql.json("Sales?", "-d", shop, "--replay", recording, *options)

    assert (code, result["answer"], result["warnings"]) == (0, answer, [])


@pytest.mark.parametrize("name", WITH_ANSWERS)
def test_version_1_says_when_the_data_has_changed(nlsql, shop, name):
    changed = make_sqlite(shutil.copy(shop, nlsql.folder), "DELETE FROM orders WHERE id = 105")

    _, result = nlsql.json("Sales?", "-d", changed, "--replay", FIXTURES / f"formats/{name}.jsonl")

    assert [warning["message"] for warning in result["warnings"]] == [
        """Model call 2 departs from the recording in a tool's result: "8420" is now "5220"."""
    ]


def test_the_sample_of_version_2_plays(nlsql, shop):
    recording = FIXTURES / "formats/recording.v2.jsonl"

    assert nlsql.json("Sales?", "-d", shop, "--replay", recording)[1]["answer"] == "Sales: 8,420"


def test_a_recording_plays_in_another_time_zone(nlsql, model, on_shop, shop):
    question = "Sales in the time zone Asia/Tokyo?"
    model.script(query(TOTAL, "{r1}"))
    nlsql(question, *on_shop, "--record", "run.jsonl")
    path = nlsql.folder / "run.jsonl"
    told = '"content":"Sales in the time zone '
    text, changes = re.subn(told + "Asia/Tokyo", told + "Etc/GMT+5", path.read_text())
    path.write_text(text)

    assert changes == 2
    assert nlsql.json(question, "-d", shop, "--replay", path)[1]["warnings"] == []


def test_a_calculated_answer_is_shown_with_the_rows_of_its_query(nlsql):
    assert nlsql("demo").stdout.splitlines()[2].split() == ["last_month", "month_before"]


def test_a_recording_plays_on_another_version_of_sqlite(nlsql):
    text, changes = re.subn(r"SQLite 3[.\d]+\d", "SQLite 3.9.100", setup.RECORDING.read_text())
    (nlsql.folder / "old.jsonl").write_text(text)

    code, result = nlsql.json(setup.QUESTION, "--db", "demo", "--replay", "old.jsonl")

    assert changes > 0
    assert (code, result["warnings"]) == (0, [])


def test_the_demo_replays_without_a_departure(nlsql):
    done = nlsql("demo", "--format", "json")

    result = json.loads(done.stdout)
    assert (result["status"], result["warnings"]) == ("answered", [])
    assert "%" in result["answer"]
    assert "This is a replay" in done.stderr
