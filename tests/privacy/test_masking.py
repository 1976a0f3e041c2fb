"""Personal identifiers and secrets under ordinary names reach neither the model nor the disk."""

import json
import random
import re
import shutil
import sqlite3
import string
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from stdnum import iban, luhn
from support.data import make_sqlite
from support.engines import on_each
from support.program import Asked
from support.scripted import call, query, say, titled

from nlsql.config import DatabaseSettings
from nlsql.history import History


def letters(dice, count, alphabet=string.ascii_letters + string.digits):
    return "".join(dice.choices(alphabet, k=count))


def digits(dice, count):
    return letters(dice, count, "23456789")


def card(dice):
    start = "4" + digits(dice, 14)
    return start + luhn.calc_check_digit(start)


def bank_account(dice):
    account = digits(dice, 18)
    return f"DE{iban.calc_check_digits(f'DE00{account}')}{account}"


def around(form, secret):
    """A value, and the part of it that must not get out."""
    return form.replace("§", secret), secret


PLANTS = {
    "e-mail": lambda dice: around("§@example.org", letters(dice, 10).lower()),
    "phone": lambda dice: around("+44 20 79§", digits(dice, 6)),
    "US phone": lambda dice: around("(415) §", f"{digits(dice, 3)}-{digits(dice, 4)}"),
    "IBAN": lambda dice: around("§", bank_account(dice)),
    "card": lambda dice: around("§", card(dice)),
    "SSN": lambda dice: around("4§", f"{digits(dice, 2)}-{digits(dice, 2)}-{digits(dice, 4)}"),
    "API key": lambda dice: around("sk_" + "live_§", letters(dice, 24)),
    "JWT": lambda dice: around("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOjF9.§", letters(dice, 20)),
    "private key": lambda dice: around("-----BEGIN " + "PRIVATE KEY-----\n§\n", letters(dice, 20)),
    "hash": lambda dice: around("$2b$12$§", letters(dice, 53)),
    "URL": lambda dice: around("postgres://app:§@db/app", letters(dice, 9)),
    "ODBC": lambda dice: around("Server=db;Pwd=§;Uid=app", letters(dice, 9)),
    "JSON": lambda dice: around('{"smtp": {"password": "§"}}', letters(dice, 9)),
}
ROUTES = [
    "SELECT * FROM things",
    "SELECT plan, {c}, count(*) FROM things GROUP BY plan, {c}",
    "SELECT upper({c}), hex({c}) FROM things",
    "SELECT substr({c}, 4, 70) FROM things",
    "SELECT group_concat(replace({c}, '@', ' ')) FROM things",
    "WITH t (a) AS (SELECT {c} FROM things) SELECT 'x' UNION ALL SELECT a || 'x' FROM t",
    "SELECT json_extract('{{}}', {c}) FROM things",
    "SELECT count(*) FROM things WHERE {c} = 'misspelt@example.org'",
    "SELECT * FROM settings",
    "SELECT value FROM settings",
    "SELECT value AS v2 FROM settings WHERE name = 'mail.password'",
]


def stored_and_sent(nlsql, requests):
    files = [path.read_bytes() for path in nlsql.folder.glob("*.jsonl")]
    return b"".join([nlsql.stored(), *files, json.dumps(requests).encode()]).lower()


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 2**32),
    column=st.sampled_from(["detail", "label", "ref", "contact", "extra"]),
    is_in_a_sentence=st.booleans(),
)
@pytest.mark.slow
def test_no_planted_value_is_sent_or_stored(nlsql, model, shop_env, seed, column, is_in_a_sentence):
    dice = random.Random(seed)
    kinds = dice.sample(sorted(PLANTS), dice.choice([1, 3, len(PLANTS)]))
    planted = [PLANTS[kind](dice) for kind in kinds for _ in range(2)]
    form = "ask {} today" if is_in_a_sentence else "{}"
    rows = [("gold", form.format(value)) for value, _ in planted] * 2 + [("basic", "none")]
    password = letters(dice, 9)
    shutil.rmtree(nlsql.home, ignore_errors=True)
    path = nlsql.folder / f"{seed}.db"
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"CREATE TABLE things (plan TEXT, {column} TEXT)")
        connection.executemany("INSERT INTO things VALUES (?, ?)", rows)
        connection.execute("CREATE TABLE settings (name TEXT, value TEXT)")
        pairs = [("mail.password", password), ("mail.host", "relay"), ("backup.host", "relay")]
        connection.executemany("INSERT INTO settings VALUES (?, ?)", pairs)
    env = shop_env | {"NLSQL_DB": str(path)}
    routes = [query(sql.format(c=column)) for sql in ROUTES]
    lookup = call("lookup_schema", query="example org ask today password")
    model.script(*routes, lookup, say(f"It is {{r1[1].{column}}}."))

    first = nlsql("Gold things at example.org?", "--max-steps", 20, "--record", "r.jsonl", env=env)
    requests = model.requests
    model.script(say("Nothing more."))
    nlsql("approve", "last", env=env)
    nlsql("Gold things at example.org, again?", "--continue", env=env)

    assert len(requests) == len(ROUTES) + 2
    assert rows[0][1].split("\n")[0] in " ".join(first.stdout.split())
    everything = stored_and_sent(nlsql, requests + model.requests)
    for secret in [password, *(secret for _, secret in planted)]:
        for spelling in (secret[-8:], secret[-8:].encode().hex()):
            assert spelling.lower().encode() not in everything, secret
    assert b"gold" in everything
    assert b"relay" in everything


@pytest.fixture(scope="module")
def told(model, open_session, tmp_path_factory):
    """What the model is told of a query's result. The query makes its own rows."""

    def told(sql):
        model.script(query(sql), say("Done."))
        list(session.ask("What is there?"))
        return model.last_told

    with open_session() as session:
        yield told


def listing(*values, column="detail"):
    rows = ", ".join("('{}')".format(value.replace("'", "''")) for value in values)
    return f"SELECT column1 AS {column} FROM (VALUES {rows})"


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("Write to ada.l+x@example.co.uk.", "Write to [hidden e-mail address]."),
        ("https://example.org/?to=ada%40example.org", "[hidden e-mail address]"),
        ("+55 (12) 3923-5555", "[hidden phone number]"),
        ("+4915112345678", "[hidden phone number]"),
        ("call 020 7946 0958 or 555.123.4567", "call [hidden phone number] or [hidden phone"),
        ("请联系13812345678", "请联系[hidden phone number]"),
        ("DE89 3704 0044 0532 0130 00 EUR", "[hidden bank account] EUR"),
        ("paid by 4111 1111 1111 1111 12/30", "paid by [hidden card number] 12/30"),
        ("11010519491231002X", "[hidden national ID]"),
        ("AB 12 34 56 C", "[hidden national ID]"),
        ("AKIA" + "IOSFODNN7EXAMPLE", "[hidden key or token]"),
        ("q8Zr1LmX0pVt7KcY3nHs9WdB2fGj5TuA", "[hidden key or token]"),
        ("Authorization: Bearer abc.def123456", "Bearer [hidden key or token]"),
        ("pbkdf2_sha256$260000$abc$Zm9vYmFyZm9vYmFyZm9v=", "[hidden password hash]"),
        ("5f4dcc3b5aa765d61d8327deb882cf99", "[hidden secret]"),
        ("mysql://app:p@ss!@db:3306/app", "mysql://app:[hidden password]@db:3306/app"),
        ("Uid=sa;Password=my pass;Encrypt=true", "Password=[hidden password];Encrypt=true"),
        ('{"a": {"apiKey": "x\\"y"}, "plan": "pro"}', '"[hidden key or token]"}, "plan": "pro"}'),
        ('{"credentials": {"a": "}"}, "n": 1}', '{"credentials": [hidden secret], "n": 1}'),
        ('[{"name": "DB_PASSWORD", "value": "abc"}]', '"value": "[hidden password]"'),
        ('{"\\u5bc6\\u7801": "abc"}', '"[hidden password]"'),
        ('{"phone": "5551234567"}', '{"phone": "[hidden phone number]"}'),
        ("<password>abc</password>", "<password>[hidden password]</password>"),
        ("wx2kz37p5r566w33w935oukr4tt69760tn56xeva", "[hidden key or token]"),
        ("user[password]=abc&x=1", "user[password]=[hidden password]&x=1"),
        ("curl -u admin:abc example.org", "admin:[hidden password] example.org"),
        ('{"mailserver_pass": "abc", "boarding_pass": "A1"}', 'token]", "boarding_pass": "A1"'),
        ("The password is hunter2 now", "The password is [hidden password] now"),
    ],
)
def test_the_model_is_told_the_kind_of_a_value(told, value, shown):
    assert shown in told(listing(value))


def test_ordinary_values_reach_the_model(told):
    values = [
        *("Enterprise", "São Paulo", "Top Secret: The Movie", "password is expired"),
        *("2024-01-02 10:30:00+01:00", "01.02.2024 10:30", "+1234567.89", "1 234 567 890"),
        *("123-1234567-1234567", "1Z999AA10123456784", "978-0-306-40615-7", "02134-1234"),
        *("550e8400-e29b-41d4-a716-446655440000", "https://example.org:8080/logo@2x.png"),
        *("Address: cannot change it", "Password: reset requested", "+12.3456789 -45.678"),
        '{"tokens": 5, "has_password": true, "email": "yes"}',
    ]

    shown = told(listing(*values))

    assert [value for value in values if value not in shown] == []


PEOPLE = """
CREATE TABLE people (id INTEGER, plan VARCHAR(9), email VARCHAR(40), mobile VARCHAR(20),
    reach VARCHAR(40), prefs VARCHAR(99));
INSERT INTO people VALUES
    (1, 'gold', 'qxjz@example.org', '5550731', 'qxjz@example.net',
        '{"tier": "b", "token": "qxjz"}'),
    (2, 'gold', 'qxjz@example.org', NULL, 'by post', '{"tier": "silver"}');
CREATE TABLE app_options (id INTEGER, option_name VARCHAR(20), option_value VARCHAR(20));
INSERT INTO app_options VALUES (1, 'mail.password', 'qxjz'), (2, 'site.title', 'Beans');
CREATE TABLE pairs (a VARCHAR(20), b VARCHAR(20));
INSERT INTO pairs VALUES ('SMTP_PASS', 'qxjz'), ('TZ', 'UTC');
CREATE TABLE fields (id INTEGER, name VARCHAR(20));
INSERT INTO fields VALUES (1, 'Password'), (2, 'Colour');
CREATE TABLE answers (field_id INTEGER, value VARCHAR(20));
INSERT INTO answers VALUES (1, 'qxjz'), (1, 'qxjz'), (2, 'teal');
CREATE VIEW mail AS SELECT option_value AS x FROM app_options WHERE option_name = 'mail.password';
CREATE VIEW reachable AS SELECT id, email AS e FROM people;
"""
LEAKS = [
    "SELECT * FROM people",
    "SELECT mobile AS m FROM people",
    "SELECT substr(email, 1, 4), substr(reach, 1, 4) FROM people",
    "SELECT substr(e, 1, 4) FROM reachable",
    "SELECT coalesce(mobile, email) FROM people",
    "SELECT (SELECT upper(substr(max(p.email), 1, 4)) FROM people p)",
    "SELECT substr(x, 1, 4) FROM (SELECT plan AS x FROM people UNION SELECT email FROM people) t",
    "WITH people AS (SELECT reach AS r FROM people) SELECT replace(r, '@', ' ') FROM people",
    "SELECT substr(prefs, 20) FROM people",
    "SELECT CAST(substr(email, 1, 4) AS INTEGER) FROM people",
    "SELECT option_value FROM app_options WHERE id = 1",
    "SELECT option_value AS x, option_name AS y FROM app_options",
    "SELECT a.option_name, b.option_value FROM app_options a, app_options b",
    "SELECT max(CASE WHEN option_name = 'mail.password' THEN option_value END) FROM app_options",
    "SELECT CAST(option_value AS INTEGER) FROM app_options",
    "SELECT option_value FROM app_options WHERE option_name IN ('address', 'mail.password')",
    "SELECT x FROM mail",
    "SELECT value FROM answers",
    "SELECT a.value FROM answers a JOIN fields f ON f.id = a.field_id WHERE f.name = 'Password'",
    "SELECT b FROM pairs",
    "SELECT * FROM pairs",
]
JSON_PART = {
    "postgresql": "CAST(prefs AS json) ->> '{}'",
    "trino": "json_extract_scalar(prefs, '$.{}')",
}
OWN_LEAKS = {
    "sqlite": ["SELECT value FROM people, json_each(prefs)"],
    "duckdb": [
        "SELECT p::text[1:40] FROM people p",
        "SELECT email[1:4] FROM people",
        "SELECT substr(COLUMNS('e.*'), 1, 4) FROM people",
        "PIVOT people ON substr(email, 1, 4) USING count(*)",
        "SUMMARIZE app_options",
    ],
    "postgresql": [
        "SELECT CAST(p AS text) FROM people p",
        "SELECT split_part(z, '@', 1) FROM people AS p (x, y, z)",
        "SELECT part FROM people, unnest(string_to_array(email, '@')) part",
        "SELECT t.value FROM people, json_each_text(CAST(prefs AS json)) t",
    ],
}
ORDINARY = {
    "SELECT count(DISTINCT email) + 40 FROM people": "41",
    "SELECT email, count(*) FROM people GROUP BY email": "[hidden e-mail address] | 2",
    "SELECT max(plan) FROM people WHERE email LIKE '%.org'": "gold",
    "WITH t AS (SELECT * FROM people) SELECT * FROM t": "gold | [hidden e-mail address] | NULL",
    "SELECT reach FROM people": "by post",
    "SELECT * FROM app_options": "site.title | Beans",
    "SELECT option_value FROM app_options WHERE option_name = 'site.title'": "Beans",
    "WITH t AS (SELECT * FROM app_options) SELECT option_value FROM t "
    "WHERE option_name = 'site.title'": "Beans",
    "SELECT a.value FROM answers a JOIN fields f ON f.id = a.field_id "
    "WHERE f.name = 'Colour'": "teal",
    "SELECT upper(reach) FROM people": "BY POST",
    "SELECT CAST(substr(mobile, 1, 3) AS DECIMAL(9)) FROM people": "[hidden phone number]",
    "SELECT max(length(mobile)) + count(mobile) + 40 FROM people": "48",
    "SELECT a, b FROM pairs": "TZ | UTC",
    "SELECT emial FROM people": "Nearest columns: people.email",
}


@pytest.fixture
def people(backend):
    backend.run(PEOPLE)
    yield backend.url
    backend.run("DROP VIEW reachable;\nDROP VIEW mail")
    for table in ("people", "app_options", "pairs", "fields", "answers"):
        backend.run(f"DROP TABLE {table}")


@on_each()
def test_no_route_leads_a_value_to_the_model(engine, people, open_session, model):
    part = f"SELECT {JSON_PART.get(engine, 'json_extract(prefs, {0!r})')} FROM people ORDER BY id"
    tier, token = (
        part.format(key if engine in JSON_PART else f"$.{key}") for key in ("tier", "token")
    )
    seen_by_user = 0
    with open_session(db=[people]) as session:
        for sql in [*LEAKS, token, *OWN_LEAKS.get(engine, ())]:
            model.script(query(sql), say("Done."))
            (seen,) = Asked(list(session.ask("Show them."))).observations
            seen_by_user += bool(re.search("(?i)qxjz|5550731", f"{seen.result} {seen.full_error}"))
            assert not re.search("(?i)qxjz|5550731", str(model.requests)), sql
        for sql, expected in (ORDINARY | {tier: "silver"}).items():
            model.script(query(sql), say("Done."))
            list(session.ask("Show them."))
            assert expected in model.last_told.partition("\n")[2], sql

    assert seen_by_user >= len(LEAKS) - 3
    assert "people.email: [hidden e-mail address]" in model.system_prompt


@on_each("postgresql")
def test_a_table_too_slow_to_look_at_leaks_nothing(backend, people, open_session, model):
    expected = {
        "SELECT plan AS held, substr(reach, 1, 4) FROM people": "gold | [hidden text]",
        "SELECT b AS held FROM pairs": "[hidden text]",
        "SELECT a AS held, b FROM pairs": "TZ | UTC",
        "SELECT x AS held FROM mail": "[hidden text]",
    }
    with open_session(db=[people]) as session:
        model.script(say("Done."))
        list(session.ask("Who is there?"))
        for sql, shown in expected.items():
            model.script(query(sql), say("Done."))
            with backend.locking("people, pairs, app_options", until="AS held"):
                list(session.ask("Show them."))

            assert "qxjz" not in str(model.requests)
            assert shown in model.last_told


@on_each("duckdb")
def test_a_count_or_a_length_of_phone_numbers_is_readable(people, ask, model):
    sql = "SELECT approx_count_distinct(mobile) + 40, max(strlen(mobile)) FROM people"

    ask(query(sql), say("Done."), db=[people])

    assert "41 | 7" in model.last_told


@pytest.fixture
def people_file(tmp_path):
    return str(make_sqlite(tmp_path / "people.db", PEOPLE))


@on_each("sqlite", "duckdb")
def test_a_value_is_masked_far_from_the_first_rows(engine, backend, open_session, model):
    rows = ["""('{"page": "home"}', 'fine')"""] * 600
    rows.append("""('{"password": "qxjz"}', 'write to qxjz@example.org')""")
    backend.run(f"CREATE TABLE hits (p TEXT, body TEXT);\nINSERT INTO hits VALUES {','.join(rows)}")
    last = "FROM (SELECT * FROM hits ORDER BY body DESC LIMIT 1) hits"
    expected = {
        f"SELECT p ->> 'password' {last}": "[hidden password]",
        f"SELECT substr(body, 1, 16) {last}": "write to [hidden text]",
        f"SELECT j.value {last}, json_each(p) j": "[hidden text]",
        f"SELECT j.key AS a, j.value AS b {last}, json_each(p) j": "password | [hidden password]",
        "SELECT p ->> 'page', count(*) FROM hits GROUP BY 1": "home | 600",
    }
    with open_session(db=[backend.url]) as session:
        for sql, shown in expected.items():
            model.script(query(sql), say("Done."))
            list(session.ask("What is there?"))
            assert shown in model.last_told
            assert "qxjz" not in str(model.requests)
    backend.run("DROP TABLE hits")


def test_the_harmless_fields_of_a_struct_pass(ask, model, tmp_path):
    path = tmp_path / "logins.jsonl"
    path.write_text('{"auth": {"provider": "google", "access_token": "qxjz"}}')

    ask(
        query("SELECT auth.provider, auth.access_token, auth FROM logins"), say("."), db=[str(path)]
    )

    assert "google | [hidden key or token] | " in model.last_told
    assert "qxjz" not in str(model.requests)


def test_a_masked_cell_is_cited_for_the_user(ask, people_file):
    sql = "SELECT email, mobile FROM people WHERE id = 1"

    asked = ask(
        query(sql),
        say("It is [hidden e-mail address]."),
        say("It is {r1.email}, or {r1.mobile}."),
        db=[people_file],
    )

    assert asked.rejections == ["ungrounded"]
    assert asked.answer.text == "It is qxjz@example.org, or 5550731."


def test_a_marker_is_no_value_to_filter_by(ask, people_file):
    sql = "SELECT count(*) FROM people WHERE email = '[hidden e-mail address]'"

    (seen,) = ask(query(sql), say("Done."), db=[people_file]).observations

    assert seen.failed
    assert "subquery" in seen.text


def test_not_secret_opts_a_column_out(ask, model, people_file):
    own = {"a": DatabaseSettings(url=people_file, not_secret=["people.email"])}
    sql = "SELECT upper(e), reach FROM people JOIN reachable USING (id)"

    ask(query(sql), say("Done."), db=["a"], databases=own)

    assert "QXJZ@EXAMPLE.ORG | [hidden e-mail address]" in model.last_told
    assert "people.email: 'qxjz@example.org'" in model.system_prompt


def test_an_address_in_a_question_reaches_the_model_and_not_the_log(
    nlsql, model, shop_env, people_file
):
    sql = "SELECT count(*) FROM people WHERE email = 'qxjz@example.org'"
    model.script(titled(sql, "People"))

    done = nlsql("How many has qxjz@example.org?", env=shop_env | {"NLSQL_DB": people_file})

    assert "People: 2" in done.stdout
    assert "qxjz@example.org" in model.last_told
    assert "How many has [hidden e-mail address]?" in nlsql("log").stdout
    assert "qxjz" not in nlsql("log", "last", "--format", "json").stdout


def test_an_example_carries_no_value_into_another_prompt(nlsql, model, shop_env, people_file):
    env = shop_env | {"NLSQL_DB": people_file}
    sql = "SELECT plan FROM people WHERE email = 'qxjz@example.org' OR mobile = '5550731'"
    model.script(query(sql, "These."))
    nlsql("Which plan has this member?", env=env)
    nlsql("approve", "last", "--sql", sql, "--question", "Plan of qxjz@example.org?", env=env)
    (nlsql.folder / "examples.toml").write_text(
        f'[[examples]]\nquestion = "Plan of the member?"\nsql = "{sql}"'
    )
    model.script(say("Done."))

    nlsql("Plan of this member, by e-mail address?", "--knowledge", ".", env=env)

    assert model.system_prompt.count("SQL: SELECT plan FROM people WHERE email = '[hidden") == 2
    assert not re.search(b"qxjz|5550731", stored_and_sent(nlsql, model.requests))


def test_a_value_in_typed_sql_is_not_told_to_the_model(open_session, model, people_file):
    model.script(say("Done."))
    with open_session(db=[people_file]) as session:
        sql = (
            "SELECT id FROM people WHERE mobile IN ('5550731') AND plan = 'gold' OR id IN ("
            "SELECT id FROM app_options WHERE option_name = 'pwd' AND option_value = 'qxjz')"
        )
        list(session.ask("Who?", History().after(session.sql(sql, history=History()))))

    assert "mobile IN ('[hidden phone number]') AND plan = 'gold'" in json.dumps(model.requests)
    assert "qxjz" not in json.dumps(model.requests)


def test_a_comment_in_the_schema_is_masked(ask, model, tmp_path):
    script = "CREATE TABLE t (n INT -- ask qxjz@example.org\n)"

    ask(say("Done."), db=[str(make_sqlite(tmp_path / "t.db", script))])

    assert "ask [hidden e-mail address]" in model.system_prompt


def test_order_numbers_with_a_cards_check_digit_are_no_cards(ask, model, tmp_path):
    lucky = "4111111111111111"
    rows = ", ".join(f"('{int(lucky) + n}', '{card(random.Random(n))}')" for n in range(20))
    script = f"CREATE TABLE t (ref TEXT, other BIGINT); INSERT INTO t VALUES {rows}"
    path = make_sqlite(tmp_path / "t.db", script)

    ask(query("SELECT * FROM t LIMIT 1"), say("Done."), db=[str(path)])

    assert f"{lucky} | [hidden card number]" in model.last_told


def test_categories_are_sampled_and_free_text_is_not(nlsql, model, shop_env):
    rows = "('open', 'Oslo', 'Ada', 'rang twice', 'She is off sick with the flu.')"
    script = "CREATE TABLE t (status TEXT, city TEXT, first_name TEXT, note TEXT, why TEXT);"
    path = make_sqlite(nlsql.folder / "t.db", f"{script} INSERT INTO t VALUES {rows}, {rows}")
    model.script(query("SELECT count(*) FROM t WHERE why = 'Sick' OR note = 'rang'"), say("None."))

    nlsql("Who is off Sick?", env=shop_env | {"NLSQL_DB": str(path)})

    assert "t.status: 'open'\nt.city: 'Oslo'\n</data>" in model.system_prompt
    assert not re.search(rb"the flu|rang twice", stored_and_sent(nlsql, model.requests))


@pytest.mark.parametrize("condition", ["id > 0 AND (id < 9 AND (name = '{}'))", "(name) = ('{}')"])
def test_a_setting_is_masked_by_its_name_through_brackets(nlsql, model, shop_env, condition):
    path = nlsql.folder / "app.db"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE settings (id INTEGER, name TEXT, value TEXT)")
        rows = [(1, "mail.password", "swordfish"), (2, "mail.host", "relay")]
        connection.executemany("INSERT INTO settings VALUES (?, ?, ?)", rows)
    reads = [f"SELECT value FROM settings WHERE {condition.format(row[1])}" for row in rows]
    model.script(*map(query, reads), say("Found it."))

    nlsql("How is mail set up?", env=shop_env | {"NLSQL_DB": str(path)})

    messages = model.requests[-1]["messages"]
    password, host = (message["content"] for message in messages if message["role"] == "tool")
    assert "swordfish" not in password
    assert "relay" in host
