"""A database keeps its restrictions however it is spelt, and its permissions to itself."""

import pytest
from support.data import make_sqlite
from support.engines import on_each
from support.scripted import query, say

from nlsql.config import DatabaseSettings, Settings
from nlsql.database.sources.choice import entry_for

REFUSED = 3
PEOPLE = "name,salary,token\nAda,91234,abcdef\n"


def entry(choice, **databases):
    """Settled without connecting, so that default ports and other hosts can be tried."""
    configured = {name: DatabaseSettings(**own) for name, own in databases.items()}
    return entry_for(choice, Settings(databases=configured))


def hidden_by(found):
    return {*found.settings.exclude, *(name for rule in found.inherited for name in rule.exclude)}


@pytest.mark.parametrize(
    ("configured", "typed", "is_restricted", "is_trusted"),
    [
        ("postgresql://app@db/shop", "postgres://app@DB.:5432/sh%6Fp/", True, True),
        (
            "postgresql://app@db/shop",
            "postgresql+psycopg:///?host=db&dbname=shop&user=app",
            True,
            True,
        ),
        ("postgresql://app@db/shop", "postgresql://app@db/shop?application_name=x", True, True),
        ("postgresql://app@localhost/shop", "postgresql://app@[::1]/shop", True, True),
        ("postgresql://shop@db", "postgresql://shop@db/shop", True, True),
        ("postgresql://app@db/shop", "postgresql://other@db/shop", True, False),
        ("postgresql://app@db/shop", "postgresql://app@db/shop?user=other", True, False),
        ("postgresql://app@db/shop", "postgresql://app@db/shop?sslmode=disable", True, False),
        ("postgresql://app@db/shop", "postgresql://app@db/shop?hostaddr=192.0.2.1", True, False),
        ("postgresql://app@db/shop", "postgresql://app@/shop?host=spare,db", True, False),
        ("postgresql://app@localhost/shop", "postgresql://app@/shop?host=/tmp", True, False),
        ("postgresql://app@db/shop", "postgresql://app@db/shop?host=elsewhere", False, False),
        ("postgresql://app@db/shop", "postgresql://elsewhere/x@db/shop?user=app", False, False),
        ("postgresql://app@db/shop", "postgresql://app@db:5433/shop", False, False),
        ("postgresql://app@db/shop", "postgresql://app@db/other", False, False),
        ("mysql://app@db/shop", "mariadb+pymysql://app@db:3306/shop", True, True),
        ("mysql://app@db/shop", "mysql://app@db", True, False),
        ("mysql://app@localhost:3307/shop", "mysql://app@/shop?unix_socket=/s", True, False),
        ("trino://app@db/hive/shop", "trino://app@db:8080/HIVE/shop", True, True),
        ("trino://app@db/hive/shop", "trino://app@db/tpch", True, False),
        ("trino://app@db/hive", "trino://app@elsewhere/hive?host=db", False, False),
        ("otherdb://app@db/shop?token=a", "otherdb://app@db/shop?token=b", True, False),
        (
            "mssql:///?odbc_connect=SERVER=a;PWD=x",
            "mssql:///?odbc_connect=SERVER=b;PWD=x",
            False,
            False,
        ),
    ],
)
def test_what_follows_a_url_to_another_spelling(
    monkeypatch, configured, typed, is_restricted, is_trusted
):
    monkeypatch.setenv("MINE", "hunter2")
    granted = {"read_only_account": True, "allow_functions": ["f"], "not_secret": ["token"]}

    found = entry(
        typed, shop={"url": configured, "exclude": "pay", "password_env": "MINE"} | granted
    )

    assert hidden_by(found) == ({"pay"} if is_restricted else set())
    permissions = [getattr(found.settings, name) for name in granted]
    assert [bool(value) for value in (*permissions, found.credentials.password)] == [is_trusted] * 4


def test_entries_for_one_account_pool_restrictions_and_share_only_what_all_grant():
    url = "otherdb://app@db/shop"

    found = entry(
        url,
        one={"url": url, "exclude": "a", "allow_functions": ["f", "g"], "read_only_account": True},
        two={"url": url, "exclude": "b", "allow_functions": "g"},
    )

    assert hidden_by(found) == {"a", "b"}
    assert (found.settings.allow_functions, found.settings.read_only_account) == (["g"], False)


@pytest.fixture
def seen(nlsql, model, shop_env):
    """What the model is told of a query's rows."""

    def seen(sql, *databases, env=None):
        model.script(query(sql), say("Done."))
        options = [word for database in databases for word in ("-d", database)]
        nlsql("Who?", *options, env=shop_env | (env or {}))
        return model.last_told

    return seen


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
@pytest.mark.slow
def test_a_link_to_a_file_keeps_its_restrictions(nlsql, seen, link):
    folder = nlsql.folder
    make_sqlite(folder / "staff.db", "CREATE TABLE pay (n); CREATE TABLE teams (n)")
    (folder / "people.csv").write_text(PEOPLE)
    nlsql.configure(
        '[databases.staff]\nurl = "../staff.db"\nexclude = "pay"\n'
        '[databases.people]\nurl = "../people.csv"\nsecret = "people.salary"'
    )
    getattr(folder / "alias.db", link)(folder / "staff.db")
    getattr(folder / "alias.csv", link)(folder / "people.csv")

    assert nlsql("sql", "SELECT * FROM pay", "-d", "sqlite:///alias.db").returncode == REFUSED
    told = seen("SELECT name, salary FROM alias", "alias.csv")
    assert ("Ada" in told, "91234" in told) == (True, False)


@pytest.mark.slow
def test_files_given_together_keep_their_own_settings(nlsql, seen):
    for client in "ab":
        (nlsql.folder / client).mkdir()
        (nlsql.folder / client / "data.csv").write_text(PEOPLE)
    nlsql.configure(
        '[databases.a]\nurl = "../a/data.csv"\nnot_secret = "token"\n'
        '[databases.b]\nurl = "../b/data.csv"\nsecret = "data.salary"'
    )

    told = seen("SELECT * FROM data_b", "a", "b")

    assert ["Ada" in told, "91234" in told, "abcdef" in told] == [True, False, False]
    assert "abcdef" in seen("SELECT token FROM data_a", "a", "b")


def test_a_path_gets_the_restrictions_of_every_entry_and_a_name_its_own(nlsql, seen):
    path = make_sqlite(
        nlsql.folder / "staff.db",
        "CREATE TABLE pay (n); CREATE TABLE teams (n); CREATE VIEW totals AS SELECT n FROM pay;"
        "CREATE TABLE people AS SELECT 'Ada' AS name, 91234 AS salary",
    )
    nlsql.configure(
        f'[databases.one]\nurl = "{path}"\nexclude = "pay"\nnot_secret = "salary"\n'
        f'[databases.two]\nurl = "{path}"\ninclude = ["p*", "totals"]\nsecret = "salary"'
    )

    def tables(database):
        return {table["name"] for table in nlsql.json("schema", "-d", database)[1]["tables"]}

    assert tables(path) == {"people"}
    assert tables("two") == {"pay", "people", "totals"}
    told = seen("SELECT * FROM people", path)
    assert ("Ada" in told, "91234" in told) == (True, False)


@on_each("postgresql")
def test_postgresql_keeps_its_restrictions_under_any_spelling(nlsql, seen, backend):
    port = backend.port
    backend.run("CREATE USER clerk PASSWORD 'hunter2';\nGRANT SELECT ON audit_log, orders TO clerk")
    nlsql.configure(
        f'[databases.shop]\nurl = "{backend.url}"\nexclude = "audit_log"\nsecret = "customers.name"'
    )
    services = nlsql.folder / "services"
    services.write_text(f"[shop]\nhost=localhost\nport={port}\nuser=postgres\n")
    variables = {"PGHOST": "127.0.0.1", "PGPORT": str(port), "PGUSER": "postgres"}
    spellings = [
        (f"postgresql+psycopg://postgres@LOCALHOST:{port}/p%6Fstgres?sslmode=disable", {}),
        (f"postgresql://clerk:hunter2@/?host=127.0.0.1&port={port}&dbname=postgres", {}),
        ("postgresql://", variables),
        ("postgresql://?service=shop", {"PGSERVICEFILE": str(services)}),
    ]

    for url, env in spellings:
        assert nlsql("sql", "SELECT * FROM audit_log", "-d", url, env=env).returncode == REFUSED
        assert nlsql("sql", "SELECT * FROM orders", "-d", url, env=env).returncode == 0
    assert "[hidden]" in seen("SELECT name FROM customers", spellings[0][0])


@on_each("postgresql")
def test_the_cache_tells_users_and_their_options_apart(nlsql, model, shop_env, backend):
    backend.run(
        """CREATE TABLE clients (owner text, city text);
        INSERT INTO clients VALUES ('east', 'Zanzibar'), ('west', 'Timbuktu');
        INSERT INTO clients SELECT * FROM clients;
        ALTER TABLE clients ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON clients
            USING (owner = coalesce(current_setting('app.owner', true), current_user));
        CREATE USER east PASSWORD 'hunter2';
        CREATE USER west PASSWORD 'hunter2';
        GRANT SELECT ON clients TO east, west"""
    )

    def cities(user, options=""):
        url = backend.url.replace("postgres@", f"{user}:hunter2@")
        model.script(say("Done."))
        nlsql("Clients?", "-d", url, env=shop_env | {"PGOPTIONS": options})
        return [city for city in ("Zanzibar", "Timbuktu") if city in model.system_prompt]

    try:
        assert cities("east") == ["Zanzibar"]
        assert cities("west") == cities("east", "-c app.owner=west") == ["Timbuktu"]
    finally:
        backend.run("DROP TABLE clients")


@on_each("mysql")
def test_mysql_keeps_its_restrictions_under_another_default_database(nlsql, seen, backend):
    backend.run("CREATE DATABASE crm;\nCREATE TABLE crm.leads (n int)")
    server = f"mariadb://root@localhost:{backend.port}"
    shop = f'[databases.shop]\nurl = "{backend.url}"\ninclude = "customers"\nsecret = "name"\n'

    def code(table, url):
        return nlsql("sql", f"SELECT * FROM {table}", "-d", url).returncode

    try:
        nlsql.configure(shop)
        assert code("shop.orders", server) == code("shop.orders", f"{server}/crm") == REFUSED
        assert "[hidden]" in seen("SELECT name FROM shop.customers", f"{server}/crm")
        nlsql.configure(f'{shop}[databases.crm]\nurl = "{server}/crm"\ninclude = "leads"')
        assert (code("leads", f"{server}/crm"), code("shop.orders", f"{server}/crm")) == (
            0,
            REFUSED,
        )
    finally:
        backend.run("DROP DATABASE crm")


@on_each("trino")
def test_trino_keeps_its_restrictions_under_another_catalog(nlsql, seen, backend):
    other = backend.url.replace("memory/default", "tpch/tiny")

    def code(table, url):
        return nlsql("sql", f"SELECT * FROM {table}", "-d", url).returncode

    for setting in ('exclude = "customers"', 'secret = "customers.name"'):
        nlsql.configure(f'[databases.shop]\nurl = "{backend.url}"\n{setting}')
        assert (code("memory.default.customers", other), code("region", other)) == (REFUSED, 0)
    everything = backend.url.removesuffix("/memory/default")
    assert "[hidden]" in seen("SELECT name FROM memory.default.customers", everything)
