"""What is cached does not outlive its source, and can be listed and cleared."""

import json
import shutil

import pytest
from support.data import FIXTURES
from support.scripted import say

ROWS = "city,n\n" + "Zanzibar,1\n" * 8000
NAME = f"{'a' * 24}-{'b' * 24}"


def listed(nlsql, *options):
    lines = nlsql("cache", "-f", "json", *options).stdout.splitlines()
    return [json.loads(line) for line in lines]


def put(nlsql, name, content="theirs"):
    path = nlsql.home / "cache" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


@pytest.mark.parametrize("fate", ["removed", "changed"])
@pytest.mark.slow
def test_any_later_run_removes_what_was_kept_of_a_file(nlsql, model, shop, shop_env, fate):
    path = nlsql.folder.resolve() / "trips.csv"
    path.write_text(ROWS)
    model.script(say("Done."))
    nlsql("Trips by city?", "-d", path, env=shop_env)
    entries = listed(nlsql)
    assert {"copy", "values"} <= {entry["kind"] for entry in entries}
    assert all(entry["sources"] == [str(path)] and entry["bytes"] for entry in entries)
    assert str(path) in nlsql("cache").stdout

    if fate == "removed":
        path.unlink()
    else:
        path.write_text("city,n\n")
    nlsql("sql", "SELECT 1", "-d", shop)

    cached = [file.read_bytes() for file in nlsql.home.glob("cache/*/*")]
    assert not any(b"Zanzibar" in content for content in cached)
    assert list(nlsql.home.glob("cache/files/*")) == []
    assert (str(path).encode() in b"".join(cached)) <= (fate == "changed")


def test_entries_with_no_record_and_abandoned_folders_go(nlsql, shop):
    left = [f"files/{NAME}", f"catalogs/{NAME}", "working/999999999-abcd1234/copy"]
    paths = [put(nlsql, name) for name in left]

    nlsql("sql", "SELECT 1", "-d", shop)

    assert [path for path in paths if path.exists()] == []


def test_the_sample_of_a_record_is_read(nlsql):
    put(nlsql, f"catalogs/{NAME}")
    shutil.copy(FIXTURES / "formats/cache-record.v1.json", put(nlsql, f"sources/{NAME}.json"))

    source = "postgresql://db.example.com:5432/warehouse"
    assert listed(nlsql) == [{"kind": "schema", "sources": [source], "bytes": 6}]


def test_clearing_spares_a_run_in_progress_and_what_is_not_ours(
    nlsql, model, open_session, monkeypatch
):
    monkeypatch.setenv("NLSQL_HOME", str(nlsql.home))
    (nlsql.folder / "trips.csv").write_text(ROWS)
    names = ["models/v1/small.gguf", "files/notes.txt", "catalogs/mine", "working/999999999-mine/x"]
    theirs = [put(nlsql, name) for name in names]
    model.script(say("Done."))

    with open_session(db=[str(nlsql.folder / "trips.csv")]) as session:
        list(session.ask("Trips by city?"))
        assert listed(nlsql) == listed(nlsql, "--clear") != []
        assert listed(nlsql) == []
        model.script(say("Done."))
        list(session.ask("Trips to Zanzibar?"))
        assert session.sql("SELECT sum(n) FROM trips").answer.rows.values == ((8000,),)

    assert "'Zanzibar'" in model.system_prompt
    assert [path.read_text() for path in theirs] == ["theirs"] * 4
