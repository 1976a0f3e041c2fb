"""What differs on ClickHouse, Spark and Snowflake. `test_engines.py` has what they share."""

import json
import re
from decimal import Decimal

import pytest
from support.engines import connect, on, on_each, rows, status
from support.scripted import query, say
from support.servers import free_port
from support.warehouses import WAREHOUSES

from nlsql.config import Settings
from nlsql.session import Session

VALUES = {
    "clickhouse": {
        "toDecimal256('1234567890123456789012345678901234567890.10', 2)": Decimal(
            "1234567890123456789012345678901234567890.10"
        ),
        "toUInt64(18446744073709551615)": 18446744073709551615,
        "[toFloat32(1.1)]": [1.1],
        "toDateTime('2024-07-01 10:00:00')": "2024-07-01T10:00:00+02:00",
        "toFixedString('a', 2)": "a",
        "INTERVAL 2 DAY": "2 day",
    },
    "spark": {
        "12345678901234567890.10": Decimal("12345678901234567890.10"),
        "map('a', 1.1f)": {"a": 1.1},
        "TIMESTAMP '2024-07-01 10:00:00'": "2024-07-01T10:00:00+02:00",
        "TIMESTAMP_NTZ '2024-07-01 10:00:00'": "2024-07-01T10:00:00",
        "parse_json('[1]')": "[1]",
        "INTERVAL 14 MONTH": "14 months",
        "X'ff'": b"\xff",
    },
    "snowflake": {
        "1234567890123.10::NUMBER(20, 2)": Decimal("1234567890123.10"),
        "'2024-07-01 10:00:00.123456'::TIMESTAMP_NTZ": "2024-07-01T10:00:00.123456",
        "to_binary('ff', 'hex')": b"\xff",
    },
}


@on_each(*WAREHOUSES)
def test_values_arrive_exact_and_in_the_users_zone(backend):
    values = VALUES[backend.engine]

    with Session(Settings(db=[backend.url], timezone="Europe/Berlin")) as session:
        assert repr(rows(session, f"SELECT {', '.join(values)}")) == repr((tuple(values.values()),))


@on_each(*WAREHOUSES)
def test_the_model_is_told_the_catalog_and_the_checks_work(backend, ask, model):
    sql = "SELECT count(*) AS n FROM orders WHERE status = 'Paid'"

    asked = ask(query(sql), say("There are none."), db=[backend.url])

    assert "buyers" in model.system_prompt
    assert "Nearest: 'paid'" in asked.observations[0].text


@on_each(*WAREHOUSES)
def test_doctor_gives_the_way_to_an_account_that_only_reads(nlsql, backend):
    done = nlsql("doctor", "--db", backend.url)

    assert re.search("nlsql_reader|only read its storage", " ".join(done.stdout.split()))


@pytest.mark.parametrize(
    ("engine", "old", "new", "cause"),
    [
        on(engine, old, new, cause, id=f"{engine}-{cause}")
        for engine, old, new, cause in [
            ("clickhouse", "default@", "reader:wr0ng@", "password is incorrect"),
            ("clickhouse", r":\d+/", ":{port}/", "Connection refused"),
            ("spark", r":\d+", ":{port}/;token=wr0ng;use_ssl=true", "Connection refused"),
            ("snowflake", "s3cret", "wr0ng", "Incorrect username or password"),
            ("snowflake", "acme", "other", "no such account"),
            ("snowflake", r"port=\d+", "port={port}", "Connection refused"),
        ]
    ],
)
def test_a_wrong_account_password_or_host_is_one_message(nlsql, backend, old, new, cause):
    url = re.sub(old, new.format(port=free_port()), backend.url)

    done = nlsql("sql", "SELECT 1", "--db", url)

    assert (done.returncode, done.stderr.count("\n"), "wr0ng" in done.stderr) == (1, 1, False)
    assert cause in done.stderr


@on_each("clickhouse")
def test_clickhouse_itself_refuses_what_the_guard_was_told_to_allow(backend):
    with connect(backend, allow_functions=["file"]) as session:
        answer = session.sql(f"SELECT * FROM file('{backend.scratch}/private.csv')").answer

    assert "allows only reading" in answer.error


@on_each("clickhouse")
def test_a_clickhouse_account_that_cannot_change_settings_works(nlsql, backend):
    url = backend.url.replace("default@", "reader:s3cret@")

    _, output = nlsql.json(
        "sql", "SELECT count() FROM orders", "-d", url, "--timezone", "Asia/Tokyo"
    )

    assert (output["rows"], output["warnings"][0]["kind"]) == ([[3]], "timezone")


@on_each("clickhouse")
def test_clickhouses_engines_do_not_reveal_the_tables_behind_them(backend, ask, model):
    backend.run(
        """CREATE TABLE logins (id UInt64, phrase String) ORDER BY id;
        INSERT INTO logins SELECT 1, 'CANARY';
        CREATE TABLE every_login AS logins ENGINE = Merge(shop, '^log');
        CREATE MATERIALIZED VIEW copied ORDER BY id POPULATE AS SELECT * FROM logins;
        CREATE DICTIONARY lookup (id UInt64, phrase String) PRIMARY KEY id
        SOURCE(CLICKHOUSE(TABLE 'logins' DB 'shop')) LAYOUT(FLAT()) LIFETIME(0);
        CREATE TABLE through (id UInt64, phrase String) ENGINE = Dictionary(shop.lookup);
        CREATE VIEW one_login AS SELECT * FROM logins WHERE id = {id:UInt64};
        CREATE TABLE merged AS merge('shop', '^log')"""
    )
    routes = [f"SELECT * FROM {name}" for name in ("every_login", "copied", "lookup", "through")]
    routes.append("SELECT dictGet('lookup', 'phrase', 1)")

    with connect(backend, exclude=["logins"]) as session:
        for sql in (*routes, "SELECT * FROM merged", "SELECT * FROM one_login(id = 1)"):
            assert status(session, sql) == "refused", sql
    databases = {"shop": {"url": backend.url, "secret": ["logins.phrase"]}}
    for sql in routes:
        asked = ask(query(sql), say("No."), db=["shop"], databases=databases)
        assert asked.events[-1].queries[0].rows.values[0][-1] == "CANARY"
        assert "CANARY" not in json.dumps(model.requests)


@on_each("clickhouse")
def test_a_secret_stays_masked_in_a_computed_column_and_a_tuple(backend, ask, model):
    backend.run(
        """CREATE TABLE staff (id Int32, pin String, copy String ALIAS pin,
            small String MATERIALIZED upper(pin),
            pair Tuple(a String, password String)) ORDER BY id;
        INSERT INTO staff SELECT 41, 'ZQ7', ('a', 'ZQ7')"""
    )

    ask(
        query("SELECT id, copy, small FROM staff"),
        query("SELECT pair.2 FROM staff"),
        say("No."),
        db=[backend.url],
    )

    assert "41" in model.requests[1]["messages"][-1]["content"]
    assert "ZQ7" not in json.dumps(model.requests)


@on_each("clickhouse")
def test_clickhouses_silent_defaults_and_old_versions_are_found(backend):
    backend.run("CREATE TABLE prices (id Int32, n Int32) ENGINE = ReplacingMergeTree ORDER BY id")
    joined = "FROM customers c LEFT JOIN orders o ON c.id = o.customer_id"
    expected = {
        f"SELECT c.name {joined} WHERE o.id IS NULL": ["default_for_null"],
        f"SELECT c.name, count(o.id) {joined} GROUP BY 1": ["default_for_null"],
        f"SELECT c.name, count(c.id), sum(o.total) {joined} GROUP BY 1": [],
        "SELECT max(total) FROM orders WHERE qty > 100": ["default_for_null"],
        "SELECT min(qty - 1) FROM orders": [],
        "SELECT sum(n) FROM prices": ["unmerged_rows"],
        "SELECT sum(n) FROM prices AS p FINAL": [],
    }

    with connect(backend) as session:
        found = {sql: [own.kind for own in session.sql(sql).answer.warnings] for sql in expected}

    assert found == expected


@on_each("snowflake")
def test_snowflake_is_given_a_key_pair_a_zone_and_a_time_limit(nlsql, backend):
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import rsa

    key, lock = rsa.generate_private_key(65537, 2048), form.BestAvailableEncryption(b"un1ock")
    pem = key.private_bytes(form.Encoding.PEM, form.PrivateFormat.PKCS8, lock)
    (path := nlsql.folder / "key.p8").write_bytes(pem)
    url = f"snowflake://me@acme.snowflakecomputing.com/shop?{backend.route}&private_key_file={path}"
    url += "&private_key_file_pwd=un1ock"

    done = nlsql(
        "sql", "SELECT 7", "-d", url, "--timezone", "Asia/Tokyo", "--timeout", 9, "--save", "x"
    )

    history = backend.history
    login, sent = history["logins"][-1], history["queries"][-1]
    assert (done.returncode, login["AUTHENTICATOR"]) == (0, "SNOWFLAKE_JWT"), done.stderr
    assert login["SESSION_PARAMETERS"]["TIMEZONE"] == "Asia/Tokyo"
    assert sent["parameters"]["STATEMENT_TIMEOUT_IN_SECONDS"] == "10"
    assert b"un1ock" not in nlsql.stored()
