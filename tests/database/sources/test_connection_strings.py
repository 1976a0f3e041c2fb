"""The strings that hosts hand out, and servers that only imitate PostgreSQL."""

import pytest
from support.engines import on_each

from nlsql.database.sources.passwords import hide_passwords, split_credentials

PASSWORD = "p;w d'1@x"


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (r"host=db port=1 dbname=shop user=me password='p;w d\'1@x'", "postgresql://me@db:1/shop"),
        (
            r"password='p;w d\'1@x' host=a,b dbname=shop sslmode=require",
            "postgresql://@/shop?host=a,b&sslmode=require",
        ),
        (
            "postgres://me:p;w d'1@x@a:1,[::1]/shop?pgbouncer=true&schema=s",
            "postgres://me@/shop?host=a,::1&port=1,5432&schema=s",
        ),
        (
            "jdbc:postgresql://db/shop?user=me&password=p%3Bw+d%271%40x&currentSchema=s&ssl=true",
            "postgresql://me@db/shop?schema=s&ssl=true&sslmode=verify-full",
        ),
        (
            "jdbc:mysql://db:1/shop?user=me&password=p;w d'1@x&useUnicode=true&useSSL=true",
            "mysql://me@db:1/shop?useSSL=true",
        ),
        (
            "jdbc:sqlserver://db:1;databaseName=shop;user=me;password={p;w d'1@x};encrypt=true",
            "mssql+mssqlpython://me@db:1/shop?encrypt=yes",
        ),
        (
            'Server=tcp:db,1;Initial Catalog=shop;User ID=me;Password="p;w d\'1@x";',
            "mssql+mssqlpython://me@db:1/shop",
        ),
        ("jdbc:redshift://db/shop;UID=me;PWD={p;w d'1@x}", "postgresql://me@db:5439/shop"),
        ('DATABASE_URL="postgres://me:p;w d\'1@x@db/shop"', "postgres://me@db/shop"),
        ('Host=db;Database=shop;Username=me;Password="p;w d\'1@x"', "postgresql://me@db/shop"),
        (
            "jdbc:databricks://db:443/s;httpPath=/sql/1;AuthMech=3;UID=token;PWD={p;w d'1@x}",
            "databricks://token@db:443/?http_path=/sql/1&schema=s",
        ),
    ],
)
def test_a_string_becomes_a_url_without_its_password(typed, url):
    location, credentials = split_credentials(typed)

    assert (location, credentials.password) == (url, PASSWORD)
    assert split_credentials(location)[0] == location
    assert "1@x" not in hide_passwords(f"\\c {typed}").replace("1%40x", "1@x")


@pytest.mark.parametrize("path", ["user=7/a.csv", "host=*/*.csv", "sqlite:///C:/me@corp/x.db"])
def test_a_path_that_looks_like_one_is_left_alone(path):
    assert split_credentials(path)[0] == path


@pytest.mark.parametrize("typed", ["mysql -u me -pZq7 shop", "Host=db;Password=a;Zq7=1"])
def test_what_may_be_a_password_is_not_quoted(nlsql, typed):
    done = nlsql("sql", "SELECT 1", "--db", typed)

    assert (done.returncode, "zq7" in done.stderr.lower()) == (2, False)


@pytest.mark.parametrize("scheme", ["bigquery", "databricks", "redshift", "mssql"])
@pytest.mark.slow
def test_a_missing_driver_names_its_extra(nlsql, scheme):
    nlsql.configure(f'[databases.w]\nurl = "{scheme}://127.0.0.1/shop"\nread_only_account = true')
    for module in ("sqlalchemy_bigquery", "databricks", "sqlalchemy_redshift", "mssql_python"):
        (nlsql.folder / f"{module}.py").write_text("raise ModuleNotFoundError")

    done = nlsql.process("sql", "SELECT 1", env={"PYTHONPATH": str(nlsql.folder)})

    assert (done.returncode, f"{scheme} extra" in done.stderr) == (2, True)


@on_each("postgresql")
def test_each_form_reaches_the_server(nlsql, backend):
    backend.run('CREATE SCHEMA IF NOT EXISTS "Far";\nCREATE TABLE "Far".visits AS SELECT 7 AS n')
    port, far = backend.port, 'options=-csearch_path="Far"'
    (nlsql.folder / "services").write_text(
        f"[shop]\nhost=127.0.0.1\nport={port}\nuser=postgres\n{far}\n"
    )
    try:
        for typed in (
            f"host=127.0.0.1 port={port} user=postgres {far}",
            "service=shop",
            f"host=127.0.0.1,127.0.0.1 port={port} user=postgres {far}",
            f"jdbc:postgresql://127.0.0.1:{port}/postgres?user=postgres&currentSchema=Far",
            f"postgres://postgres@127.0.0.1:{port},127.0.0.1:{port}/?schema=Far&pgbouncer=true",
        ):
            variables = {"PGSERVICEFILE": str(nlsql.folder / "services")}
            done = nlsql.process(
                "sql", "SELECT n FROM visits", "-d", typed, "-f", "csv", env=variables
            )
            assert done.stdout == "n\n7\n", (typed, done.stderr)
    finally:
        backend.run('DROP SCHEMA "Far" CASCADE')


@on_each("postgresql")
@pytest.mark.parametrize(
    ("product", "version"),
    [
        ("CockroachDB", "CockroachDB CCL v25.1.0 (x86_64)"),
        ("Redshift", "PostgreSQL 8.0.2, Redshift 1"),
    ],
)
def test_a_server_with_only_the_protocol_works_with_a_read_only_account(
    nlsql, backend, product, version
):
    import psycopg

    backend.run(f"CREATE DATABASE {product}")
    url = backend.url.removesuffix("postgres") + product.lower()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            f"""CREATE OR REPLACE FUNCTION pg_catalog.version() RETURNS text RETURN '{version}';
            ALTER FUNCTION pg_postmaster_start_time RENAME TO missing;
            CREATE TABLE t AS SELECT 7 AS n;
            CREATE FUNCTION purge() RETURNS int LANGUAGE sql AS 'DELETE FROM t RETURNING n'"""
        )

    refused = nlsql("sql", "SELECT n FROM t", "-d", url)
    nlsql.configure(f'[databases.w]\nurl = "{url}"\nread_only_account = true')

    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert product in refused.stderr
    assert "read-only transaction" in nlsql("sql", "SELECT purge()").stderr
    assert nlsql.json("sql", "SELECT n FROM t")[1]["rows"] == [[7]]
    assert nlsql("sql", "SELECT pg_sleep(0)").returncode == 3
    assert "CREATE TABLE t (n integer)" in nlsql("schema").stdout
