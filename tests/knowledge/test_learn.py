"""`nlsql learn`: what it finds, what it keeps out, and what it leaves alone."""

import shutil
import tomllib

import pytest
from support.data import FIXTURES, make_sqlite
from support.engines import on_each
from support.scripted import http_error, query, say

pytestmark = pytest.mark.slow
SCRIPT = """
CREATE TABLE depots (tag TEXT, town TEXT);
INSERT INTO depots VALUES ('AB', 'Leeds'), ('CD', 'York'), ('EF', 'Hull');
CREATE TABLE routes (id INTEGER PRIMARY KEY);
INSERT INTO routes VALUES (1), (2), (3);
CREATE TABLE parcels (
    id INTEGER PRIMARY KEY, origin TEXT, route_id INTEGER, size INTEGER, grams REAL, label TEXT,
    sent_on DATE, email TEXT, api_token TEXT, remark TEXT, litres TEXT
);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000)
INSERT INTO parcels SELECT
    i, substr('ABCDEF', i % 3 * 2 + 1, 2), i % 3 + 1, i % 2 + 1, iif(i % 4, i / 2.0, NULL),
    printf('PX-%05d', i), date('2026-01-01', (i / 100) || ' days'),
    'canary' || (i % 3) || '@example.com', 'CANARY', 'Canary left it by the back door.',
    iif(i % 9, i, 'n/a')
FROM n;
"""


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    return make_sqlite(tmp_path_factory.mktemp("post") / "post.db", SCRIPT)


@pytest.fixture
def learn(nlsql, post):
    return lambda *options: nlsql("learn", "-d", post, "--knowledge", "k", *options)


@pytest.fixture
def file(nlsql):
    return nlsql.folder / "k/learned/post/parcels.toml"


def test_ranges_formats_nulls_codes_and_joins_are_of_the_whole_table(learn, file):
    done = learn()

    found = tomllib.loads(file.read_text())
    assert "3 written" in done.stdout
    assert "Learning post" in done.stderr
    assert found["columns"]["grams"] == {
        "null_share": 0.25,
        "is_unique": True,
        "range": [0.5, 5999.5],
    }
    assert found["columns"]["sent_on"]["range"] == ["2026-01-01", "2026-05-01"]
    assert found["columns"]["label"] == {
        "is_unique": True,
        "formats": ["AA-99999"],
        "is_of_first_rows": True,
    }
    assert found["columns"]["litres"]["numbers_as_text_except"] == ["n/a"]
    assert found["columns"]["size"]["codes"] == [1, 2]
    # The sizes are all ids of routes too, by chance.
    joins = [(own["column"], own["to_table"], own["to_column"]) for own in found["joins"]]
    assert joins == [("origin", "depots", "tag"), ("route_id", "routes", "id")]
    assert "canary" not in file.read_text().lower()


def test_private_keeps_values_out_of_the_files_and_out_of_the_prompt(
    learn, file, asking, model, post
):
    learn("parcels", "--private")
    assert "5999" not in file.read_text()
    learn("parcels", "--refresh")
    count = query("SELECT count(*) FROM parcels", "{r1}")

    asking("Parcels?", {}, count, options=["-d", post])
    assert "parcels.grams: 25% NULL; 0.5 to 5999.5" in model.system_prompt
    asking("Parcels?", {}, count, options=["-d", post, "--private"])
    assert "5999" not in str(model.requests)
    assert "origin text /* likely joins depots(tag) */" in model.system_prompt


def test_version_1_of_a_profile_opens(nlsql, shop, shop_env, model):
    (folder := nlsql.folder / "k/learned/shop").mkdir(parents=True)
    shutil.copy(FIXTURES / "formats/profile.v1.toml", folder / "orders.toml")
    model.script(say("No."))

    nlsql("Orders?", "-d", shutil.copy(shop, nlsql.folder), "--knowledge", "k", env=shop_env)

    assert "50.5 to 3200" in model.system_prompt


def test_a_profiles_figure_is_no_evidence(learn, asking, post):
    learn("parcels")
    claim = say("The grams go from 0.5 to 5999.5.")

    assert asking("Grams?", {}, claim, claim, claim, options=["-d", post])["status"] == "unverified"


def test_notes_are_marked_and_a_run_resumes_after_the_model_fails(learn, file, model, asking, post):
    with_model = ("parcels", "-m", "scripted", "--base-url", model.url)
    model.script(http_error(401, "No"))
    assert learn(*with_model).returncode == 1
    assert "grams" in file.read_text()

    model.script(say("each row: A parcel\n- **size**: 1 is small\nnope: Invented"))
    assert "1 written" in learn(*with_model).stdout
    assert "canary" not in str(model.requests).lower()
    assert "1 done before" in learn(*with_model).stdout

    found = tomllib.loads(file.read_text())
    assert (found["model"], found["model_written_note"]) == ("scripted", "A parcel")
    assert "nope" not in found["columns"]
    asking("Parcels?", {}, query("SELECT count(*) FROM parcels", "{r1}"), options=["-d", post])
    assert "parcels.size: a model's guess: 1 is small; values 1, 2" in model.system_prompt


@pytest.mark.parametrize("change", ["# Checked\n", "broken ["])
def test_a_file_that_a_person_changed_is_never_replaced(learn, file, change):
    learn("parcels")
    file.write_text(edited := file.read_text() + change)

    assert "1 left as you changed" in learn("parcels", "--refresh").stdout
    assert file.read_text() == edited


def test_what_lies_past_the_sample_neither_leaks_nor_passes_for_a_join(nlsql):
    late = "UPDATE parcels SET sent_on = 'Canary rang', origin = 'Z' || id WHERE id > 11000;"
    path = make_sqlite(nlsql.folder / "post.db", SCRIPT + late)

    nlsql("learn", "parcels", "-d", path, "--knowledge", "k")

    text = (nlsql.folder / "k/learned/post/parcels.toml").read_text()
    assert "Canary" not in text
    assert "depots" not in text


def test_a_column_that_has_become_secret_gives_no_earlier_value(nlsql, learn, post, model, asking):
    learn("parcels")
    nlsql.configure(f'[databases.post]\nurl = "{post}"\nsecret = ["grams"]')

    asking("Parcels?", {}, query("SELECT count(*) FROM parcels", "{r1}"), options=["-d", "post"])
    assert "5999" not in str(model.requests)
    model.script(say("each row: A parcel"))
    assert "1 written" in learn("parcels", "-m", "m", "--base-url", model.url).stdout
    assert "5999" not in str(model.requests)


def test_a_profile_is_not_used_for_another_database_of_its_name(nlsql, learn, asking, model):
    learn("parcels")
    other = make_sqlite(nlsql.folder / "post.db", SCRIPT)

    asking("Parcels?", {}, query("SELECT count(*) FROM parcels", "{r1}"), options=["-d", other])

    assert "5999" not in model.system_prompt
    assert "another database" in nlsql("learn", "parcels", "-d", other, "--knowledge", "k").stderr


def test_a_missing_folder_or_table_is_named(nlsql, learn, post):
    assert "--knowledge DIR" in nlsql("learn", "-d", post).stderr
    assert "There is no table parcel." in learn("parcel").stderr


@on_each()
def test_each_engine_is_profiled(backend, nlsql):
    done = nlsql("learn", "orders", "customers", "-d", backend.url, "--knowledge", "k")

    assert done.returncode == 0, done.stderr
    (path,) = nlsql.folder.glob("k/learned/*/*orders*.toml")
    assert any("range" in own for own in tomllib.loads(path.read_text())["columns"].values())
