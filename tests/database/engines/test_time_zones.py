"""Today, and every engine's days, are those of the user's time zone."""

import json
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from support.engines import on_each, rows
from support.scripted import say, titled
from support.servers import BACKENDS, find, started

from nlsql.config import Settings
from nlsql.database.database import Database
from nlsql.database.sources.source import Limits, Source
from nlsql.errors import DatabaseError
from nlsql.session import Session

# In Berlin, these are the first minutes of February and of July.
WINTER, SUMMER = "2025-01-31 23:30:00", "2025-06-30 22:30:00"
IN_BERLIN = (("2025-02-01",), ("2025-07-01",))
DAYS = "SELECT CAST(at AS DATE) FROM visits ORDER BY at"
MYSQL_VISITS = f"""SET time_zone = '+00:00';
    CREATE TABLE IF NOT EXISTS visits (id INT PRIMARY KEY, at TIMESTAMP NULL);
    REPLACE INTO visits VALUES (1, '{WINTER}'), (2, '{SUMMER}')"""


def in_zone(url, zone):
    return Session(Settings(db=[str(url)], timezone=zone))


def warnings(session, sql):
    answer = session.sql(sql).answer
    assert answer.status == "answered", answer.error
    return [warning.kind for warning in answer.warnings]


@on_each("duckdb", "postgresql", "trino")
def test_a_moment_falls_on_the_users_day(backend):
    kind = "TIMESTAMP" if backend.engine == "trino" else "TIMESTAMPTZ"
    july = f"SELECT {kind} '{SUMMER} UTC' >= DATE '2025-07-01'"
    february = f"{kind} '{WINTER} UTC' >= DATE '2025-02-01'"
    expected = {"Europe/Berlin": True, "UTC": False, "Etc/GMT-2": True, "Etc/GMT+2": False}

    for zone, is_later in expected.items():
        with in_zone(backend.url, zone) as session:
            assert rows(session, f"{july}, {february}") == ((is_later, is_later),), zone


@on_each("duckdb", "postgresql")
def test_a_moment_is_shown_with_the_offset_of_its_season(backend):
    sql = f"SELECT TIMESTAMPTZ '{WINTER}Z', TIMESTAMPTZ '{SUMMER}Z'"

    with in_zone(backend.url, "Europe/Berlin") as session:
        assert rows(session, sql) == (("2025-02-01T00:30:00+01:00", "2025-07-01T00:30:00+02:00"),)


def test_sqlites_localtime_is_in_the_zone(shop):
    sql = f"SELECT date('{WINTER}', 'localtime') UNION SELECT date('{SUMMER}', 'localtime')"

    with in_zone(shop, "Europe/Berlin") as session:
        assert (rows(session, sql), warnings(session, sql)) == (IN_BERLIN, [])


@pytest.mark.slow
def test_a_cached_data_file_follows_each_zone(tmp_path):
    (file := tmp_path / "visits.csv").write_text(f"id,at\n1,{WINTER}Z\n2,{SUMMER}Z\n")
    sql = 'SELECT "at"::DATE FROM visits ORDER BY id'

    with in_zone(file, "UTC") as session:
        assert rows(session, sql) == (("2025-01-31",), ("2025-06-30",))
    with in_zone(file, "Europe/Berlin") as session:
        assert rows(session, sql) == IN_BERLIN


@on_each("mysql", "mariadb")
def test_mysql_without_zone_tables_is_exact_or_says_so(backend):
    backend.run(MYSQL_VISITS)

    with in_zone(backend.url, "Asia/Kolkata") as session:
        assert (rows(session, DAYS), warnings(session, DAYS)) == (IN_BERLIN, [])
    with in_zone(backend.url, "Australia/Adelaide") as session:
        for sql in (DAYS, "SELECT * FROM visits", "SELECT FROM_UNIXTIME(id) FROM visits"):
            assert warnings(session, sql) == ["timezone"]
        assert warnings(session, "SELECT count(*), max(id), now() FROM visits") == []
        ahead = "SELECT timestampdiff(MINUTE, utc_timestamp(), now())"
        assert rows(session, ahead) in (((570,),), ((630,),))


@on_each("mariadb")
def test_mysql_uses_its_own_zone_if_that_is_the_users_or_else_its_tables(engine, monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Berlin")
    hours = "SELECT hour(at) FROM visits ORDER BY at"
    with started(BACKENDS[engine]) as server:
        server.run(MYSQL_VISITS)
        with in_zone(server.url, "Europe/Berlin") as session:
            assert (rows(session, DAYS), warnings(session, DAYS)) == (IN_BERLIN, [])

        loader = find("mariadb-tzinfo-to-sql", "mariadb-server")
        script = subprocess.check_output(
            [loader, "/usr/share/zoneinfo/Europe/London", "Europe/London"]
        )
        client = [find("mariadb", "mariadb-client"), "--no-defaults", "-uroot", "-h127.0.0.1"]
        subprocess.run([*client, f"-P{server.port}", "mysql"], input=script, check=True)
        with in_zone(server.url, "Europe/London") as session:
            assert (rows(session, hours), warnings(session, hours)) == (((23,), (23,)), [])


@on_each("mariadb")
def test_a_zone_that_the_server_cannot_take_is_one_error(nlsql, backend):
    done = nlsql("sql", "SELECT 1", "-d", backend.url, "--timezone", "Pacific/Kiritimati")

    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "does not know the time zone Pacific/Kiritimati" in done.stderr


@on_each("duckdb", "postgresql", "trino")
def test_an_engine_that_is_older_than_the_zone_says_what_to_do(backend):
    # Trino's client checks the name too, so it gets a real one that the server lacks.
    zone = "EST" if backend.engine == "trino" else "Europe/Atlantis"
    source = Source("shop", backend.url, timezone=zone)

    with (
        closing(Database(source, Limits(seconds=30, rows=1))) as database,
        pytest.raises(DatabaseError, match=f"does not know the time zone {zone}. Give --timezone"),
    ):
        database.query("SELECT 1")


@pytest.mark.parametrize(("zone", "hours"), [("Pacific/Kiritimati", 14), ("Etc/GMT+12", -12)])
def test_today_is_the_date_in_the_zone(shop, zone, hours):
    def there():
        return (datetime.now(UTC) + timedelta(hours=hours)).date()

    with in_zone(shop, zone) as session:
        assert there() <= session.today <= there()
        assert session.timezone == session.workspace().timezone == zone


@pytest.mark.slow
def test_the_flag_beats_the_variable_the_file_and_the_system(nlsql, shop):
    def hour(*flags, **env):
        sql = "SELECT strftime('%H', '2025-01-01', 'localtime')"
        done = nlsql.process("sql", sql, "-d", shop, "-f", "csv", *flags, env=env)
        return done.stdout.split()[-1]

    assert (hour(TZ="Asia/Tokyo"), hour(TZ="JST-9"), hour(TZ="UTC+3")) == ("09", "09", "21")
    nlsql.configure('timezone = "Europe/Berlin"')
    assert hour(TZ="Asia/Tokyo") == "01"
    assert hour(NLSQL_TIMEZONE="asia/dubai") == "04"
    assert hour("--timezone", "UTC", NLSQL_TIMEZONE="Asia/Dubai") == "00"


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("Europe/Berln", "Try Europe/Berlin."),
        ("new york", "Try America/New_York."),
        ("GMT+2", "Try a name such as"),
        ("+02:00", "Try a name such as"),
        ("../passwd", "Try a name such as"),
        ("Europe", "Try a name such as"),
        ("localtime", "Try a name such as"),
    ],
)
def test_an_unknown_zone_gets_one_message(nlsql, shop, typed, advice):
    done = nlsql("sql", "SELECT 1", "-d", shop, "--timezone", typed)

    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert f"--timezone: {typed!r} is not a time zone. {advice}" in done.stderr


def test_a_misspelt_tz_is_not_taken_for_utc(nlsql, shop):
    done = nlsql("sql", "SELECT 1", "-d", shop, env={"TZ": "Asia/Tokio"})

    assert (done.returncode, "Try Asia/Tokyo" in done.stderr) == (2, True)


def test_a_replay_takes_the_zone_that_the_model_was_told(nlsql, model, on_shop, shop):
    model.script(titled("SELECT count(*) FROM orders"))
    nlsql("Orders in the time zone Asia/Dubai?", *on_shop, "--record", "run.jsonl")
    recording = nlsql.folder / "run.jsonl"
    heading, attempt = map(json.loads, recording.read_text().splitlines())

    def zone():
        with Session(Settings(db=[str(shop)], replay=recording)) as session:
            return session.timezone

    assert zone() != "Asia/Dubai"
    attempt["request"]["messages"][0]["content"] += " Days are in the time zone Asia/Tokyo."
    recording.write_text(f"{json.dumps(heading)}\n{json.dumps(attempt)}\n")
    assert zone() == "Asia/Tokyo"


def test_a_saved_question_keeps_the_zone_that_was_set(nlsql, model, on_shop):
    sql = f"SELECT date('{WINTER}', 'localtime') AS day FROM orders LIMIT 1"
    model.script(titled(sql), say('{"1": "fixed"}'))
    nlsql("Which day was it?", *on_shop, "--timezone", "Europe/Berlin", "--save", "day")

    assert nlsql("run", "day", "-f", "csv", env={"TZ": "UTC"}).stdout == "day\n2025-02-01\n"
    assert nlsql("run", "day", "-f", "csv", "--timezone", "UTC").stdout == "day\n2025-01-31\n"
