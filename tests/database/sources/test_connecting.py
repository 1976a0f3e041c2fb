"""URLs, passwords, drivers and accounts."""

from urllib.parse import quote

import pytest
from support.data import make_sqlite
from support.engines import on_each
from support.scripted import call, query, say

PASSWORD = "p@ss#w/örd:7x"
PIECES = ("ss#w", "örd", "%23w", "7x")


@pytest.fixture
def address(backend):
    """Where an account with an awkward password, which may read the orders, can connect."""
    if backend.engine == "postgresql":
        if not backend.run("SELECT 1 FROM pg_roles WHERE rolname = 'app'"):
            backend.run(f"CREATE USER app PASSWORD '{PASSWORD}';\nGRANT SELECT ON orders TO app")
    else:
        backend.run(
            f"""CREATE USER IF NOT EXISTS app@localhost IDENTIFIED BY '{PASSWORD}';
            GRANT SELECT ON orders TO app@localhost"""
        )
    return backend.url.partition("@")[2]


def shows_password(*texts):
    return any(piece in str(text) for piece in PIECES for text in texts)


@on_each("postgresql", "mysql", "mariadb")
def test_a_password_works_as_typed_and_reaches_no_output_or_model(nlsql, model, backend, address):
    model.script(query("SELECT nothing FROM orders"), query("SELECT count(*) FROM orders", "{r1}"))
    url = f"{backend.engine}://app:{PASSWORD}@{address}"

    done = nlsql("How many?", "-d", url, "-m", "m", "--base-url", model.url, "-f", "json")

    assert '"answer": "3"' in done.stdout
    assert not shows_password(done.stdout, done.stderr, model.requests)
    assert "customers" not in model.system_prompt


@on_each("postgresql", "mysql", "mariadb")
def test_a_password_can_be_encoded_or_kept_in_the_environment(nlsql, backend, address):
    nlsql.home.mkdir()
    (nlsql.home / "config.toml").write_text(
        f'[databases.shop]\nurl = "{backend.engine}://app@{address}"\npassword_env = "MINE"'
    )
    encoded = f"{backend.engine}://app:{quote(PASSWORD, safe='')}@{address}"

    assert nlsql("sql", "SELECT 1", "-d", encoded).returncode == 0
    assert nlsql("sql", "SELECT 1", env={"MINE": PASSWORD}).returncode == 0
    assert "password_env" in nlsql("sql", "SELECT 1").stderr


@on_each("postgresql")
def test_pgpass_and_the_pg_variables_work(nlsql, backend, address):
    pgpass = nlsql.folder / ".pgpass"
    pgpass.write_text("*:*:*:app:" + PASSWORD.replace(":", r"\:"), encoding="utf-8")
    pgpass.chmod(0o600)
    variables = {"PGHOST": "127.0.0.1", "PGPORT": str(backend.port), "PGUSER": "app"}
    variables |= {"PGDATABASE": "postgres", "HOME": str(nlsql.folder)}

    _, output = nlsql.json("sql", "SELECT current_user", "-d", "postgresql://", env=variables)

    assert output["rows"] == [["app"]]


@on_each("postgresql", "mysql", "mariadb")
def test_a_wrong_password_is_one_message_without_the_password(nlsql, backend, address):
    done = nlsql("sql", "SELECT 1", "-d", f"{backend.engine}://app:not{PASSWORD}@{address}")

    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "password" in done.stderr
    assert not shows_password(done.stderr)


@pytest.mark.parametrize(
    "arguments",
    [
        ["sql", "SELECT 1", "-d", f"postgres:/app:{PASSWORD}@127.0.0.1/shop"],
        ["sql", "SELECT 1", "-d", f"app:{PASSWORD}@127.0.0.1/shop"],
        ["sql", "SELECT 1", "-d", f"host=127.0.0.1 password=a {PASSWORD}"],
        ["sql", "SELECT 1", "-d", "postgres://app:7x/shop"],
        ["sql", "SELECT 1", "-d", f"postgres://127.0.0.1/shop?password={PASSWORD}"],
        ["sql", "SELECT 1", "-d", f"oracle://app:{PASSWORD}@127.0.0.1/shop"],
        ["sql", "SELECT 1", "-d", f"postgre://app:{PASSWORD}@127.0.0.1/shop"],
        ["sql", "SELECT 1", "-d", f"mysql://app:{PASSWORD}@127.0.0.1:1/shop?ssl-mode=REQUIRD"],
        ["sql", "SELECT 1", "-d", f"mysql://app:{PASSWORD}@127.0.0.1:1/shop?connect_timeout=x"],
        ["doctor", f"postgres://app:{PASSWORD}@127.0.0.1/shop"],
        [f"postgres://app:{PASSWORD}@127.0.0.1/shop", "How many?", "-d", "demo", "-f", "json"],
    ],
)
def test_a_misplaced_or_malformed_url_does_not_show_its_password(nlsql, arguments):
    done = nlsql(*arguments)

    assert done.returncode == 2
    assert not shows_password(done.stdout, done.stderr)


def test_a_missing_driver_gives_the_install_command(nlsql):
    (nlsql.folder / "psycopg.py").write_text("raise ImportError")
    without_driver = {"PYTHONPATH": str(nlsql.folder)}

    done = nlsql.process("sql", "SELECT 1", "-d", "postgres://127.0.0.1:1/shop", env=without_driver)

    assert (done.returncode, 'pip install "psycopg[binary]"' in done.stderr) == (2, True)


@pytest.mark.slow
def test_another_dialect_runs_only_once_its_account_is_declared_read_only(nlsql, shop, monkeypatch):
    monkeypatch.syspath_prepend(nlsql.folder)
    package = nlsql.folder / "otherdb-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: otherdb\nVersion: 1")
    (package / "entry_points.txt").write_text(
        "[sqlalchemy.dialects]\notherdb = sqlalchemy.dialects.sqlite.pysqlite:dialect"
    )
    config = nlsql.folder / "config.toml"
    config.write_text(f'[databases.other]\nurl = "otherdb:///{shop}"\n')

    def sql(text):
        return nlsql.json("sql", text, "--config", config)

    code, output = sql("SELECT count(*) FROM orders")
    assert (code, "read_only_account" in output["error"]) == (2, True)
    config.write_text(config.read_text() + "read_only_account = true")
    assert sql("SELECT count(*) FROM orders")[1]["rows"] == [[6]]
    assert sql("DELETE FROM orders")[0] == 3


def test_one_question_can_use_several_databases(ask, model, shop, tmp_path):
    other = make_sqlite(tmp_path / "shop.db", "CREATE TABLE costs AS SELECT 420 AS amount")

    asked = ask(
        query("SELECT 1"),
        call("run_sql", sql="SELECT sum(amount) FROM orders", database="shop"),
        call("run_sql", sql="SELECT sum(amount) FROM costs", database="shop_2"),
        call("calculate", expression="r1 - r2"),
        say("Profit was {r3}."),
        db=[str(shop), str(other)],
    )

    assert "one of: shop, shop_2" in asked.observations[0].text
    assert "Database shop_2" in model.system_prompt
    assert asked.answer.text == "Profit was 8,000."
    assert [result.query.database for result in asked.answer.basis] == ["shop", "shop_2"]


@on_each("postgresql", "mysql", "mariadb")
def test_doctor_prints_statements_that_make_an_account_it_then_finds_read_only(nlsql, backend):
    done = nlsql("doctor", "-d", backend.url)
    assert (done.returncode, "The account can write" in done.stdout) == (0, True)

    backend.run("\n".join(line for line in done.stdout.splitlines() if line.endswith(";")))

    reader = f"{backend.engine}://nlsql_reader:CHANGE_ME@{backend.url.partition('@')[2]}"
    assert ": read-only" in nlsql("doctor", "-d", reader).stdout
    assert nlsql.json("sql", "SELECT count(*) FROM paid_orders", "-d", reader)[1]["rows"] == [[2]]


@on_each("postgresql", "mariadb")
def test_a_trailing_slash_makes_no_difference(nlsql, backend):
    assert nlsql.json("sql", "SELECT count(*) FROM orders", "-d", f"{backend.url}/")[0] == 0
