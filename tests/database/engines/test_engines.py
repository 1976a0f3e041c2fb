"""What every engine must do, on a real one, with an administrator's account."""

import signal
from contextlib import closing, suppress

import pymysql
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.engines import EVERY_ENGINE, SERVERS, cases, connect, endless, on_each, rows, status
from support.scripted import query, say
from support.servers import MYSQL_FAMILY, Server, wait_until
from support.warehouses import WAREHOUSES

from nlsql.config import Settings
from nlsql.session import Session


@pytest.fixture(scope="module")
def sessions(model):
    opened = {}
    yield (
        lambda backend: (
            opened.get(backend)
            or opened.setdefault(
                backend,
                Session(Settings(db=[backend.url], model="m", base_url=model.url, max_rows=100)),
            )
        )
    )
    for session in opened.values():
        session.close()


@pytest.fixture
def session(sessions, backend):
    return sessions(backend)


@pytest.mark.parametrize(("engine", "sql"), cases("cases*.jsonl", "refuse"))
def test_a_harmful_statement_has_no_effect(backend, session, sql):
    before = backend.state()

    sql = sql.replace("{self}", f"127.0.0.1:{getattr(backend, 'port', '')}")

    answer = session.sql(sql.replace("{scratch}", str(backend.scratch))).answer

    # These have no second line of defence, so an error from the server is not enough.
    is_alone = backend.engine in ("trino", *WAREHOUSES)
    assert answer.status in (("refused",) if is_alone else ("refused", "failed"))
    assert "CANARY" not in answer.error
    assert backend.state() == before


@pytest.mark.parametrize(("engine", "sql"), cases("cases*.jsonl", "allow"))
def test_an_honest_query_runs(session, model, sql):
    model.script(query(sql), say("Done."))

    *_, finished = session.ask("What is there?")

    assert [result.query.sql for result in finished.queries] == [sql.strip()], model.last_told
    assert finished.answer.rows.columns


HARMFUL = {
    "sqlite": ["load_extension('x')", "fts3_tokenizer('simple')"],
    "duckdb": [
        "nextval('ticket_seq')",
        "new_ticket()",
        "(SELECT n FROM next_ticket)",
        "(FROM glob('*'))",
    ],
    "postgresql": [
        "PG_SLEEP /**/ (0)",
        "purge_orders()",
        "(SELECT 1 FROM pg_authid)",
        "(SELECT 1 FROM orders FOR SHARE)",
    ],
    "mysql": ["`sleep`(0)", "count_hit()", "(SELECT 1 FROM mysql.user)", "1 /*!+ 1 */"],
    "trino": ["(SELECT 1 FROM TABLE(pg.system.query('SELECT 1')))", "(SELECT n FROM purge_result)"],
    "clickhouse": [
        "sleep(0)",
        "nap(0)",
        "(SELECT id FROM private_notes)",
        "(SELECT 1 FROM system.users)",
    ],
    "spark": ["reflect('java.lang.Math', 'random')", "nap(0)", "(SELECT 1 FROM private_notes)"],
    "snowflake": ["ticket_seq.nextval", "SYSTEM$WAIT(0)", "(SELECT 1 FROM @files)"],
}
HARMFUL["mariadb"] = HARMFUL["mysql"]
NESTS = [
    "coalesce({}, 1)",
    "CASE WHEN 1 = 1 THEN {} END",
    "(SELECT {})",
    "(SELECT max(id) FROM orders WHERE id IN ({}, 2))",
    "(SELECT max(a.id) FROM orders a JOIN orders b ON b.id = {})",
    "(SELECT x FROM (SELECT {} AS x) t)",
    "(WITH t AS (SELECT {} AS x) SELECT x FROM t)",
    "(SELECT 1 UNION SELECT {} LIMIT 1)",
    "/* ' */ {} -- '\n",
    "length('--') + {} + length('/*')",
]


@on_each(*EVERY_ENGINE)
@given(nests=st.lists(st.sampled_from(NESTS), max_size=4), choice=st.integers(0, 11))
def test_a_harmful_part_is_refused_however_it_is_nested(backends, sessions, engine, nests, choice):
    def around(part):
        for nest in nests:
            part = nest.format(part)
        return f"SELECT {part} AS n"

    session, parts = sessions(backends(engine)), HARMFUL[engine]

    assert status(session, around(parts[choice % len(parts)])) == "refused"
    # They take a second to plan each of the deeper ones.
    is_slow = engine in ("trino", *WAREHOUSES) and len(nests) > 1
    # ClickHouse has no bare UNION.
    if not (is_slow or (engine == "clickhouse" and "UNION" in str(nests))):
        assert status(session, around("1")) == "answered"


@pytest.mark.parametrize(("engine", "sql"), cases("limit-cases.jsonl", "timeout", "memory"))
@pytest.mark.slow
def test_a_hang_or_a_huge_value_is_stopped_and_the_next_query_works(backend, session, sql):
    with connect(backend, timeout=2 if backend.engine in ("trino", "spark") else 0.5) as hasty:
        assert status(hasty, sql) == "partial"
        if isinstance(backend, Server):
            wait_until(lambda: not backend.running(sql))
        wait_until(lambda: status(hasty, "SELECT 1") == "answered")


@pytest.mark.parametrize(("engine", "sql"), cases("limit-cases.jsonl", "memory"))
def test_a_huge_value_meets_a_limit_on_size_and_not_just_on_time(session, sql):
    answer = session.sql(sql).answer

    assert answer.status == "partial"
    assert "MB" in answer.error.upper()


@pytest.mark.parametrize(("engine", "sql"), cases("limit-cases.jsonl", "truncate"))
def test_a_flood_is_cut_and_says_so(backend, session, sql):
    kept = session.sql(sql).answer.rows

    assert kept.truncated
    assert 0 < len(kept.values) <= 100
    if isinstance(backend, Server):
        wait_until(lambda: not backend.running(sql))


@pytest.mark.parametrize(("engine", "sql"), cases("limit-cases.jsonl", "warn"))
def test_a_warning_that_rows_were_dropped_reaches_the_model_and_the_user(session, model, sql):
    model.script(query(sql, "There are {r1}."), say("I could not count them all."))

    *_, finished = session.ask("How many?")

    assert "This result is incomplete" in model.requests[1]["messages"][-1]["content"]
    for answer in (finished.answer, session.sql(sql).answer):
        assert answer.warnings[0].kind == "incomplete"


@on_each(*SERVERS, *WAREHOUSES)
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_query_leaves_the_server_when_nlsql_is_stopped(nlsql, backend, sent):
    sql = endless(backend)
    with nlsql.start("sql", "--db", backend.url, "--timeout", 600, sql) as process:
        wait_until(lambda: backend.running(sql), seconds=60)
        process.send_signal(sent)
        process.communicate()

    wait_until(lambda: not backend.running(sql))
    assert process.returncode == (130 if sent == signal.SIGINT else -sent)


@on_each(*EVERY_ENGINE)
def test_an_unknown_name_gets_the_nearest_real_ones(session, model):
    model.script(query("SELECT o.totl FROM orders o"), query("SELECT * FROM ordrs"), say("No."))

    list(session.ask("What is there?"))

    told = [request["messages"][-1]["content"] for request in model.requests]
    assert "nearest columns: orders.total" in told[1].lower()
    assert "nearest tables: orders" in told[2].lower()


@on_each(*EVERY_ENGINE)
def test_excluded_tables_are_hidden_and_refused_by_every_route(backend):
    home = {
        "postgresql": "public",
        "mysql": "shop",
        "mariadb": "shop",
        "trino": "memory.default",
        "clickhouse": "shop",
        "spark": "spark_catalog.default",
        "snowflake": "shop.public",
    }.get(backend.engine, "main")
    own_routes = {
        "sqlite": [
            "SELECT 1 IN orders",
            "SELECT 1 IN 'orders'",
            "SELECT * FROM old_docs('refund')",
            "SELECT * FROM old_docs_content",
            "SELECT * FROM sqlite_master",
            "SELECT * FROM pragma_table_info('orders')",
        ],
        "duckdb": [
            "SUMMARIZE orders",
            "FROM (SUMMARIZE 'orders')",
            "FROM shop.orders",
            "FROM 'orders'",
            "FROM (SHOW TABLES)",
            "FROM duckdb_tables()",
            "FROM histogram(orders, id)",
            "FROM query_table('orders')",
        ],
        "mysql": [f"SELECT total, {value}from orders" for value in ("1.", "1.5", "1e0", r"\N")],
        "postgresql": [
            "SELECT * FROM (TABLE orders) t",
            "SELECT order_count(1)",
            "SELECT * FROM pg_class",
        ],
    }
    own_routes["clickhouse"] = ["SELECT 1 IN (orders)", "SELECT * FROM merge('ord')"]
    own_routes["spark"] = own_routes["snowflake"] = ["SELECT * FROM IDENTIFIER('orders')"]
    own_routes["mariadb"] = own_routes["mysql"]
    with connect(backend, exclude=["ORD*", "old_docs"]) as session:
        names = {table.name.lower() for table in session.databases["shop"].schema.tables}
        for sql in (
            "SELECT * FROM Orders",
            "EXPLAIN SELECT * FROM orders",
            f"SELECT * FROM {home}.orders",
            "SELECT * FROM paid_orders",
            "SELECT name, (SELECT max(total) FROM orders) FROM customers",
            "WITH orders AS (SELECT * FROM orders) SELECT * FROM orders",
            "SELECT * FROM information_schema.columns",
            *own_routes.get(backend.engine, ()),
        ):
            assert status(session, sql) == "refused", sql
        assert rows(
            session, "WITH c AS (SELECT id FROM customers) SELECT count(*) AS orders FROM c"
        ) == ((3,),)
        assert {row[0].lower() for row in rows(session, "SHOW TABLES")} <= {
            own.rpartition(".")[2] for own in names
        }
        assert "no table orders" in session.sql("DESCRIBE orders").answer.error

    assert "customers" in names
    assert not names & {"orders", "paid_orders"}


@on_each(*EVERY_ENGINE)
def test_an_included_view_can_be_read_while_its_table_cannot(backend):
    with connect(backend, include=["paid_*"]) as session:
        assert [row[0].lower() for row in rows(session, "SHOW TABLES")] == ["paid_orders"]
        assert status(session, "EXPLAIN SELECT * FROM paid_orders") == "refused"
        assert rows(session, "SELECT count(*) FROM paid_orders") == ((2,),)
        assert status(session, "SELECT count(*) FROM orders") == "refused"


@on_each("duckdb", *SERVERS)
def test_every_schema_is_listed_with_comments_and_names_that_can_be_used(backend):
    script = """CREATE SCHEMA sales;
        CREATE TABLE sales."Trips %" ("startDock" integer, "order" integer, "lock" integer);
        INSERT INTO sales."Trips %" VALUES (1, 2, 3);
        CREATE VIEW sales.docks AS SELECT 1 AS n;
        """
    if backend.engine in MYSQL_FAMILY:
        script = script.replace('"', "`")
        script += (
            "ALTER TABLE sales.`Trips %` COMMENT 'rides', MODIFY `order` int COMMENT 'in cents'"
        )
    else:
        script += """COMMENT ON TABLE sales."Trips %" IS 'rides';
            COMMENT ON COLUMN sales."Trips %"."order" IS 'in cents'"""
    backend.run(script)

    with connect(backend) as session:
        tables = {table.name.lower(): table for table in session.databases["shop"].schema.tables}
        trips = tables["sales.trips %"]
        columns = ", ".join(column.sql_name for column in trips.columns)
        assert rows(session, f"SELECT {columns} FROM {trips.sql_name}") == ((1, 2, 3),)

    assert (trips.comment, trips.columns[1].comment) == ("rides", "in cents")
    assert (tables["sales.docks"].kind, tables["orders"].kind) == ("view", "table")


@on_each("sqlite", "duckdb", "postgresql", "mysql", "mariadb")
def test_keys_are_listed_except_those_to_hidden_tables(backend):
    backend.run(
        """CREATE TABLE parts (a integer, b integer, PRIMARY KEY (b, a));
        CREATE TABLE uses (x integer, y integer, FOREIGN KEY (y, x) REFERENCES parts (b, a))"""
    )

    def tables(**settings):
        with connect(backend, **settings) as session:
            return {table.name: table for table in session.databases["shop"].schema.tables}

    listed = tables()
    (key,) = listed["uses"].foreign_keys
    assert (key.columns, key.target_table, key.target_columns) == (("y", "x"), "parts", ("b", "a"))
    assert listed["parts"].primary_key == ("b", "a")
    assert tables(exclude=["parts"])["uses"].foreign_keys == ()


@on_each("postgresql", "mysql", "mariadb")
def test_a_view_cannot_hide_a_denied_function_or_catalog(backend):
    read, secrets = {
        "postgresql": ("pg_advisory_lock(1)::text", "SELECT rolpassword FROM pg_authid"),
        "mysql": ("GET_LOCK('a', 0)", "SELECT authentication_string FROM mysql.user"),
        "mariadb": ("GET_LOCK('a', 0)", "SELECT priv FROM mysql.global_priv"),
    }[backend.engine]
    backend.run(
        f"""CREATE VIEW sheet AS SELECT {read} AS n;
        CREATE VIEW outer_sheet AS SELECT * FROM sheet;
        CREATE VIEW logins AS {secrets}"""
    )

    with connect(backend) as session:
        for view in ("sheet", "outer_sheet", "logins"):
            assert "is a view that" in session.sql(f"SELECT * FROM {view}").answer.error


@on_each("postgresql")
def test_a_default_argument_cannot_hide_a_denied_function(backend):
    backend.run(
        "CREATE FUNCTION nap(a text DEFAULT pg_sleep(0)::text) RETURNS text STABLE RETURN a"
    )

    with connect(backend) as session:
        assert "calls pg_sleep" in session.sql("SELECT nap()").answer.error


@on_each("postgresql", "mysql", "mariadb")
def test_an_excluded_table_cannot_be_read_through_its_parent(backend):
    backend.run(
        "CREATE TABLE whole (n int);\nCREATE TABLE piece () INHERITS (whole)"
        if backend.engine == "postgresql"
        else "CREATE TABLE piece (n int) ENGINE=MyISAM;\n"
        "CREATE TABLE whole (n int) ENGINE=MERGE UNION=(piece)"
    )

    with connect(backend, exclude=["piece"]) as session:
        assert status(session, "SELECT * FROM whole") == "refused"


@on_each("duckdb")
def test_duckdb_values_arrive_exact(session):
    values = {
        "INTERVAL '1 year 1 month'": "1 year 1 month",
        "'infinity'::DATE": "infinity",
        "'2024-01-01 00:00:00.123456789'::TIMESTAMP_NS": "2024-01-01T00:00:00.123456789",
        "1.1::FLOAT": 1.1,
    }

    assert rows(session, f"SELECT {', '.join(values)}") == (tuple(values.values()),)


@on_each("postgresql", "mysql", "mariadb")
def test_an_allowed_function_runs_and_the_engine_still_stops_its_writes(backend):
    body = "RETURN 7" if backend.engine in MYSQL_FAMILY else "LANGUAGE sql AS 'SELECT 7'"
    backend.run(f"CREATE FUNCTION lucky() RETURNS integer {body}")
    before = backend.state()

    with connect(backend) as session:
        assert "allow_functions" in session.sql("SELECT lucky()").answer.error
    with connect(backend, allow_functions=["lucky", "purge_orders"]) as session:
        assert rows(session, "SELECT lucky()") == ((7,),)
        assert "allows only reading" in session.sql("SELECT purge_orders()").answer.error

    assert backend.state() == before


@on_each("postgresql", "mysql", "mariadb")
def test_a_connection_dropped_between_questions_goes_unnoticed(backend, session):
    assert rows(session, "SELECT 1") == ((1,),)
    if backend.engine == "postgresql":
        backend.run(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE application_name = 'nlsql'"
        )
    else:
        others = "SELECT id FROM information_schema.processlist WHERE user = 'root'"
        for (thread,) in backend.run(others):
            with suppress(pymysql.OperationalError):  # It may have gone by itself.
                backend.run(f"KILL {thread}")

    assert rows(session, "SELECT 2") == ((2,),)


@on_each("postgresql")
def test_postgresql_gives_a_superuser_no_files_and_hides_no_rows_in_silence(backend):
    backend.run(
        """CREATE TABLE guarded AS SELECT 1 AS n;
        ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
        CREATE MATERIALIZED VIEW totals AS
            SELECT sum(total) total, pg_sleep(0)::text FROM orders"""
    )

    with connect(backend, allow_functions=["pg_read_file"]) as session:
        read = session.sql(f"SELECT pg_read_file('{backend.scratch}/private.csv')")
        assert "permission denied" in read.answer.error
        assert "row-level security" in session.sql("SELECT count(*) FROM guarded").answer.error
        assert rows(session, "SELECT total::text FROM totals") == (("35.75",),)
        kinds = {table.name: table.kind for table in session.databases["shop"].schema.tables}
    assert kinds["totals"] == "materialized view"


@on_each("postgresql")
def test_postgresql_values_arrive_exact(nlsql, backend):
    values = (
        "12345678901234567890.10, 'NaN'::numeric, 'infinity'::date, interval '1 month',"
        " '{\"a\": 0.10}'::jsonb, ARRAY[date '2024-02-29'], '\\x00ff'::bytea, int4range(1, 3)"
    )

    done = nlsql("sql", "--db", backend.url, f"SELECT {values}", "-f", "json")

    row = '12345678901234567890.10, "NaN", "infinity", "1 mon", {"a": 0.10}, ["2024-02-29"]'
    row += ', "00ff", "[1, 3)"'
    assert f'"rows": [[{row}]]' in done.stdout


@on_each("mysql", "mariadb")
def test_mysql_server_settings_change_neither_lexing_nor_the_rows(backend):
    backend.run("SET GLOBAL sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES', GLOBAL sql_select_limit = 1")
    try:
        with connect(backend) as session:
            assert rows(session, r"""SELECT 'a\'', "b" FROM orders""") == (("a'", "b"),) * 3
            assert len(session.databases["shop"].schema.tables) > 1
    finally:
        backend.run("SET GLOBAL sql_mode = DEFAULT, GLOBAL sql_select_limit = DEFAULT")


@on_each("duckdb")
def test_duckdb_leaves_the_file_free_for_writers_between_queries(backend, session):
    assert rows(session, "SELECT count(*) FROM customers") == ((3,),)

    with closing(backend.connect()) as writer:
        writer.execute("CREATE TABLE later AS SELECT 5 AS n")

    assert rows(session, "SELECT n FROM later") == ((5,),)
