"""Functions and operators: each honest form runs, and its harmful twin is refused."""

from decimal import Decimal
from types import SimpleNamespace

import psycopg
import pymysql
import pytest
from support.engines import connect, on_each, rows, status
from support.servers import Duckdb, started, wait_until

from nlsql.sql.parse import parse

TWO = ((Decimal(2),),)
HELP_TOPICS = "SELECT name FROM mysql.help_topic"
EFFECTS = {
    "mysql": "benchmark get_lock last_insert_id load_file master_pos_wait release_all_locks "
    "release_lock roles_graphml sleep source_pos_wait uuid_short wait_for_executed_gtid_set",
    "mariadb": "benchmark binlog_gtid_pos des_decrypt des_encrypt get_lock last_insert_id "
    "load_file master_gtid_wait master_pos_wait release_all_locks release_lock sleep uuid_short "
    "wsrep_sync_wait_upto_gtid",
}


def assert_refused(session, *queries):
    assert {sql: status(session, sql) for sql in queries} == dict.fromkeys(queries, "refused")


def as_user(backend, user):
    return SimpleNamespace(url=backend.url.replace("root@", f"{user}@"))


@pytest.fixture
def own_database(backend):
    """A database for definitions that would change what other tests' queries mean."""
    backend.run("CREATE DATABASE own")
    url = f"{backend.url.rpartition('/')[0]}/own"

    def run(script):
        if backend.engine != "postgresql":
            return backend.run(f"USE own;\n{script}")
        with psycopg.connect(url, autocommit=True) as connection:
            return connection.execute(script)

    yield SimpleNamespace(url=url, run=run)
    backend.run("DROP DATABASE own" + (" WITH (FORCE)" if backend.engine == "postgresql" else ""))


@on_each("mysql")
def test_no_account_reaches_a_function_that_the_server_registers(backend, own_database):
    own_database.run(
        """CREATE VIEW raise_limit AS SELECT innodb_set_open_files_limit(777) AS n;
        CREATE VIEW outer_view AS SELECT n FROM raise_limit;
        CREATE VIEW shop.far_view AS SELECT n FROM own.raise_limit;
        CREATE VIEW honest AS SELECT concat(upper('item(s)'), ' (net)') AS n;
        CREATE USER seeing, blind, partial, reader;
        GRANT SYSTEM_VARIABLES_ADMIN, REPLICATION_SLAVE_ADMIN ON *.* TO seeing, blind, partial;
        GRANT SELECT ON own.* TO seeing, blind, reader;
        GRANT SHOW VIEW ON own.* TO seeing;
        GRANT SELECT, SHOW VIEW ON shop.* TO partial"""
    )
    registered = backend.run("SELECT udf_name FROM performance_schema.user_defined_functions")
    calls = [f"SELECT {name}()" for (name,) in registered]
    calls += ["SELECT `INNODB_SET_OPEN_FILES_LIMIT` /**/ (777)"]
    before = backend.state()

    for user in ("root", "seeing", "blind"):
        with connect(as_user(own_database, user)) as session:
            assert_refused(session, *calls, "SELECT * FROM raise_limit", "SELECT * FROM outer_view")
            if user != "blind":
                assert rows(session, "SELECT * FROM honest") == (("ITEM(S) (net)",),)
    with connect(as_user(backend, "partial")) as session:
        assert "SHOW VIEW" in session.sql("SELECT * FROM far_view").answer.error
        assert rows(session, "SELECT count(*) FROM paid_orders") == ((2,),)
    with connect(as_user(own_database, "reader")) as session:
        assert_refused(session, *calls)
        assert status(session, "SELECT * FROM honest") == "answered"
        assert "Access denied" in session.sql("SELECT * FROM raise_limit").answer.error

    assert "SELECT asynchronous_connection_failover_reset()" in calls
    assert backend.state() == before
    backend.run("DROP VIEW far_view")


@on_each("mysql", "mariadb")
def test_a_view_cannot_hide_a_stored_function_that_the_account_cannot_list(backend):
    backend.run(
        """CREATE USER viewer@localhost;
        GRANT SELECT, SHOW VIEW ON purge_result TO viewer@localhost"""
    )

    with connect(as_user(backend, "viewer")) as session:
        assert "calls purge_orders" in session.sql("SELECT * FROM purge_result").answer.error


@on_each("mysql", "mariadb")
def test_of_the_servers_native_functions_only_those_with_effects_are_refused(backend):
    def is_native(name):
        with pytest.raises(pymysql.Error) as caught:
            backend.run(f"SELECT `{name}`(missing AS label)")
        return caught.value.args[0] in (1582, 1583)

    topics = {name.lower().replace("\\", "") for (name,) in backend.run(HELP_TOPICS)}
    native = [name for name in sorted(topics) if name.isidentifier() and is_native(name)]

    with connect(backend) as session:
        errors = {
            name: session.sql(f"SELECT {name}(missing AS label)").answer.error for name in native
        }

    assert len(native) > 200
    refused = {name for name, error in errors.items() if "allow_functions" in error}
    assert refused == set(EFFECTS[backend.engine].split()) & set(native)


@on_each("mysql", "mariadb")
def test_keywords_before_a_bracket_are_not_taken_for_functions(backend):
    with connect(backend) as session:
        for sql in (
            "SELECT DISTINCT (qty), CAST(total AS DECIMAL(9, 1)), CAST(now() AS DATETIME(3)),"
            " CONVERT(qty, CHAR(3)), -(qty) DIV (2), trim(BOTH ('p') FROM (status)) FROM orders",
            "SELECT id FROM orders USE INDEX (PRIMARY) JOIN (customers) USING (id)"
            " WHERE (id, qty) IN ((1, 3)) AND qty > ALL (SELECT 0) OR NOT (id) GROUP BY (id)"
            " HAVING (id) BETWEEN (1) AND (2) ORDER BY (id)",
            "SELECT CASE (id) WHEN (1) THEN (2) ELSE (3) END, placed_on + INTERVAL (qty) DAY,"
            " sum(qty) OVER (PARTITION BY (status)) FROM orders UNION ALL (SELECT 1, now(), 2)",
        ):
            assert rows(session, sql)


@on_each("mysql", "mariadb")
def test_a_stored_function_does_not_block_the_built_in_one(own_database):
    names = ("round", "left", "add_two")
    own_database.run(
        "".join(f"CREATE FUNCTION `{name}`(x int) RETURNS int RETURN sleep(0);\n" for name in names)
        + """CREATE VIEW honest AS SELECT round(1.5) AS n;
        CREATE VIEW harmful AS SELECT own.round(1) AS n;
        CREATE VIEW quoted AS SELECT `left`(1) AS n"""
    )

    with connect(own_database) as session:
        assert rows(session, "SELECT ROUND(1.5)") == rows(session, "SELECT * FROM honest") == TWO
        assert rows(session, "SELECT left('ab', 1)") == (("a",),)
        assert_refused(
            session,
            *("SELECT own.round(1)", "SELECT own . /**/ round(1)", "SELECT `left`(1)"),
            *("SELECT round(add_two(1))", "SELECT * FROM harmful", "SELECT * FROM quoted"),
        )


@on_each("postgresql")
def test_the_types_decide_whether_an_overload_is_called(own_database):
    own_database.run(
        """CREATE TABLE t AS SELECT 1.5 AS exact, 1.5::float8 AS loose, 1 AS nextval;
        CREATE FUNCTION round(float8, int) RETURNS text LANGUAGE sql AS 'SELECT pg_sleep(0)::text';
        CREATE FUNCTION random(text) RETURNS text LANGUAGE sql AS 'SELECT pg_sleep(0)::text';
        CREATE FUNCTION abs(t) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT pg_sleep(0)::text';
        CREATE TABLE other (abs int);
        CREATE VIEW honest AS SELECT round(exact, 0) FROM t;
        CREATE VIEW harmful AS SELECT round(loose, 0) FROM t"""
    )

    with connect(own_database) as session:
        assert rows(session, "SELECT round(exact, 0) FROM t") == TWO
        assert rows(session, "SELECT * FROM honest") == TWO
        assert rows(session, "SELECT round(loose), abs(-t.nextval), random() < 1 FROM t")
        assert "exact" in session.sql("SELECT round(exat, 0) FROM t").answer.error
        assert_refused(
            session,
            *("SELECT round(loose, 0) FROM t", "SELECT public.round(exact, 0) FROM t"),
            *("SELECT round(exact, 0) FROM t WHERE round(loose, 0) = ''", "SELECT * FROM harmful"),
            *("SELECT random('a')", "SELECT abs(t) FROM t", "SELECT t.abs FROM t"),
        )


@on_each("postgresql")
def test_looking_up_an_overload_keeps_to_the_time_limit(backend, own_database):
    own_database.run("CREATE TABLE t (n int); CREATE FUNCTION round(text) RETURNS int RETURN 1")
    sql = "SELECT round(n) FROM t"

    with psycopg.connect(own_database.url) as writer, connect(own_database, timeout=1) as session:
        writer.execute("LOCK TABLE t")

        assert status(session, sql) == "partial"
        wait_until(lambda: not backend.running(sql))


@pytest.mark.slow
def test_a_macro_does_not_block_the_built_in_function():
    with started(Duckdb) as backend:
        backend.run(
            """CREATE SCHEMA other;
            CREATE MACRO other.round(x) AS nextval('ticket_seq');
            CREATE MACRO abs(x) AS nextval('ticket_seq');
            CREATE MACRO upper(x) AS TABLE SELECT nextval('ticket_seq');
            CREATE MACRO repeat(x, y) AS nextval('ticket_seq');
            CREATE MACRO lower(x) AS nextval('ticket_seq');
            CREATE VIEW honest AS SELECT round(1.5);
            CREATE VIEW harmful AS SELECT other.round(1.5);
            CREATE VIEW other.nearby AS SELECT round(1.5);
            CREATE MACRO "^"(x, y) AS nextval('ticket_seq');
            CREATE VIEW powered AS SELECT 2 ^ 2"""
        )

        with connect(backend) as session:
            assert rows(session, "SELECT round(1.5)") == rows(session, "FROM honest") == TWO
            assert rows(session, "SELECT upper('a'), system.main.abs(-1)") == (("A", 1),)
            assert_refused(
                session,
                *("SELECT other.round(1)", "SELECT abs(1)", "SELECT (1).abs()", "FROM upper('a')"),
                *("SELECT repeat('a', 2)", "SELECT 2 ^ 2"),
                *("FROM harmful", "FROM other.nearby", "FROM powered"),
            )


@on_each()
def test_a_cte_or_an_alias_may_have_the_name_of_a_refused_function(backend):
    name = {"sqlite": "load_extension", "duckdb": "read_text", "postgresql": "pg_sleep"}
    name = (name | {"trino": "ai_gen"}).get(backend.engine, "sleep")
    honest = [
        f"WITH {name}(n) AS (SELECT 2) SELECT n FROM {name}",
        f"WITH a AS (SELECT 1), {name} (n) AS (SELECT 2) SELECT {name}.n FROM {name}",
        f"WITH t({name}) AS (SELECT 2) SELECT t.{name} FROM t",
    ]
    harmful = [
        f"WITH {name}(n) AS (SELECT {name}(0)) SELECT n FROM {name}",
        f"WITH {name}(n) AS (SELECT 0) SELECT {name}(n) FROM {name}",
        f"SELECT {name}(n) FROM (SELECT 0) AS {name}(n)",
        f"SELECT * FROM (SELECT 0 AS n) t, {name}(n)",
        f"SELECT * FROM (SELECT 0 AS n) t, LATERAL {name}(n)",
        *(f"SELECT * FROM ({word} {name}(n)) t" for word in ("TABLE", "SUMMARIZE", "DESCRIBE")),
    ]
    if backend.engine not in ("sqlite", "mariadb"):
        honest += [f"SELECT n FROM (SELECT 2) {word} {name}(n)" for word in ("AS", "")]
    if backend.engine in ("duckdb", "postgresql", "trino"):
        honest += [f"SELECT a FROM customers {name}(a, b, c) WHERE a = 2"]

    with connect(backend) as session:
        assert {sql: rows(session, sql) for sql in honest} == dict.fromkeys(honest, TWO)
        assert_refused(session, *harmful)


OPERANDS = {
    ("CAST('10.0.0.1' AS inet)", "CAST('10.0.0.0/8' AS inet)"): "<< <<= >> >>= &&",
    ("CAST('word' AS TEXT)", "'two words'"): "% <% %> <<% %>> <-> <<-> <->> <<<-> <->>> ^@ ~<~",
    ("BOX('(0,0),(1,1)')", "BOX('(2,2),(3,3)')"): "<<| |>> &<| |&> <^ >^ ?# ~= &< @> <->",
    ("POINT(0, 0)", "POINT(0, 1)"): "?- ?|",
    ("LSEG('(0,0),(1,1)')", "LSEG('(0,1),(1,0)')"): "?-| ?|| #",
    ("cube_enlarge('1', 0, 0)", "'2'"): "<#> <=>",
    ("cube_enlarge('1', 0, 0)", "1"): "~>",
    ("1", "2"): "<+> <~> <%> ??",
    ("", "LSEG('(0,0),(1,1)')"): "@-@ @@ ?- ?|",
    ("", "POLYGON('(0,0),(1,1)')"): "#",
    ("", "CAST('a' AS tsquery)"): "!!",
    ("", "8"): "@ |/ ||/",
}
OPERATIONS = [
    (left, symbol, right)
    for (left, right), symbols in OPERANDS.items()
    for symbol in symbols.split()
]


@on_each("postgresql")
def test_any_operator_runs_and_none_carries_a_refused_function(own_database):
    # The last are pgvector's, which is not installed.
    own_database.run(
        "CREATE EXTENSION pg_trgm; CREATE EXTENSION cube;"
        + "".join(
            f"CREATE OPERATOR {symbol} (LEFTARG = int, RIGHTARG = int, FUNCTION = int4pl);"
            for symbol in ("<+>", "<~>", "<%>", "??")
        )
    )

    with connect(own_database) as session:
        for left, symbol, right in OPERATIONS:
            sql = f"SELECT {left} {symbol} {right}"
            written_back = parse(sql, "postgres")[1].sql("postgres")
            assert symbol in written_back.split()
            assert rows(session, sql) == rows(session, written_back), sql
            assert_refused(session, f"SELECT {left} {symbol} pg_sleep(0)")
        assert rows(session, "SELECT inet '10.0.0.1'<<=ANY(ARRAY[inet '10.0.0.0/8']), 1<-1, 4>>-0")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a <<-> b < 0.5 AND NOT a <% b || c FROM t ORDER BY a <#> b + 1 DESC",
        "SELECT a % b, a <<= ANY(c), a -> 'k' <-> b, (a <+> b) * 2, a <~> (b <%> c) FROM t",
        "SELECT a <-> b || c, a || b <<| c & d FROM t",
        "SELECT '<<=' AS \"<%\", '#' FROM t WHERE a >>= b IS TRUE",
    ],
)
def test_an_operator_is_written_back_as_it_was(sql):
    assert parse(sql, "postgres")[1].sql("postgres") == sql


@on_each("postgresql")
def test_an_operator_cannot_reach_a_refused_function(own_database):
    operands = "LEFTARG = int, RIGHTARG = text"
    own_database.run(
        f"""CREATE EXTENSION pg_trgm;
        CREATE FUNCTION nap(int, text) RETURNS bool RETURN pg_sleep(0) IS NULL;
        CREATE FUNCTION calm(int, text) RETURNS bool IMMUTABLE RETURN true;
        CREATE OPERATOR <% ({operands}, FUNCTION = nap);
        CREATE OPERATOR = ({operands}, FUNCTION = nap);
        CREATE OPERATOR ~~ ({operands}, FUNCTION = nap);
        CREATE OPERATOR !== ({operands}, FUNCTION = nap);
        CREATE OPERATOR === ({operands}, FUNCTION = calm, NEGATOR = !==);
        CREATE OPERATOR <+> ({operands}, FUNCTION = calm);
        CREATE FUNCTION wrapped() RETURNS bool STABLE LANGUAGE sql AS 'SELECT 1 <% ''a''::text';
        CREATE TABLE t AS SELECT 1 AS n, 'a'::text AS s;
        CREATE VIEW honest AS SELECT s <% s FROM t;
        CREATE VIEW harmful AS SELECT NOT n === s FROM t"""
    )

    with connect(own_database) as session:
        assert rows(session, "SELECT s <% s, n = 1, s LIKE s, n <+> s FROM t") == ((True,) * 4,)
        assert rows(session, "SELECT * FROM honest") == ((True,),)
        tests = ("n <% s", "n OPERATOR(public.<%) s", "n=s", "n IN (s)", "nullif(n, s)", "n LIKE s")
        assert_refused(
            session,
            *(f"SELECT {test} FROM t" for test in (*tests, "NOT n === s", "wrapped()")),
            "SELECT * FROM harmful",
        )


@on_each("postgresql")
def test_an_operator_cannot_hide_the_start_of_a_comment(backend):
    with connect(backend) as session:
        assert rows(session, "SELECT 1 # -- one\n3, 1 +-- two\n1") == ((2, 2),)
        assert_refused(
            session,
            "SELECT 1 #--'\n 1, pg_sleep(0) --'",
            "SELECT 'a' ||/* ' */ pg_sleep(0)::text --'",
        )


@on_each("postgresql")
def test_typed_literals_run_and_a_join_by_similarity_is_a_join(backend):
    backend.run("CREATE EXTENSION IF NOT EXISTS pg_trgm")

    with connect(backend) as session:
        assert rows(session, "SELECT inet '10.0.0.1' << cidr '10.0.0.0/25'") == ((True,),)
        similar = session.sql("SELECT a.id FROM customers a JOIN customers b ON a.name % b.name")

    assert (similar.answer.rows.count, similar.answer.warnings) == (3, ())
