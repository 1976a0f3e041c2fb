"""Combined queries on real engines, against the same rows held whole in one DuckDB."""

import random
import re
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pytest
from support.engines import on_each
from support.files import workbook, write
from support.scripted import call

from nlsql.config import DatabaseSettings, Settings
from nlsql.history import History
from nlsql.session import Session


@pytest.mark.server
@pytest.mark.xdist_group("postgresql")
def test_postgresql_mysql_and_a_spreadsheet_give_one_answer(
    backends, open_session, model, tmp_path
):
    sales = [
        (1, Decimal("12345678901234567.89"), datetime(2026, 3, 28, 23, 30, 0, 250, UTC)),
        (1, Decimal("0.10"), datetime(2026, 3, 29, 1, 30, tzinfo=UTC)),
        (2, None, datetime(2026, 7, 1, 12, tzinfo=UTC)),
        (3, Decimal("0.20"), None),
    ]
    shops = {1: ("北京店", Decimal("0.125")), 2: ("Ελλάδα 🛒", None), 3: (None, Decimal("1.000"))}
    targets = {1: ("Zoë", 10.5), 2: ("أحمد", None), 3: ("", 3)}
    postgresql, mysql = backends("postgresql"), backends("mysql")
    with postgresql.connect() as connection:
        connection.execute("CREATE DATABASE tills")
    postgresql_url = postgresql.url.rpartition("/")[0] + "/tills"
    with type(connection).connect(postgresql_url) as connection:
        connection.execute("CREATE TABLE sales (shop int, amount numeric, at timestamptz)")
        connection.cursor().executemany("INSERT INTO sales VALUES (%s, %s, %s)", sales)
    with mysql.connect() as connection, connection.cursor() as cursor:
        cursor.execute("CREATE DATABASE estate")
        cursor.execute("SET time_zone = '+00:00'")
        cursor.execute(
            "CREATE TABLE estate.shops (id int, name text, rate decimal(6, 3), opened timestamp)"
        )
        cursor.executemany(
            "INSERT INTO estate.shops VALUES (%s, %s, %s, '2026-01-01 00:00:00')",
            [(key, *rest) for key, rest in shops.items()],
        )
    sheet = workbook(["shop", "owner", "target"], *([key, *own] for key, own in targets.items()))
    db = [postgresql_url, mysql.url.replace("/shop", "/estate"), write(tmp_path / "t.xlsx", sheet)]
    sql = """SELECT name, owner, sum(amount * rate) AS fee, sum(amount) - target AS gap,
                    max(s.at) AS last, opened
             FROM tills.sales s JOIN estate.shops ON id = s.shop JOIN t ON t.shop = id
             GROUP BY id, name, owner, target, opened ORDER BY id"""
    model.script(call("run_sql", database="combined", sql=sql, title="Shops"))

    try:
        with open_session(db=db, timezone="Asia/Tokyo") as session:
            *_, finished = session.ask("How is each shop doing?")
    finally:
        mysql.run("DROP DATABASE estate")

    expected = []
    for key, (name, rate) in shops.items():
        amounts = [amount for shop, amount, _ in sales if shop == key and amount]
        last = max((at for shop, _, at in sales if shop == key and at), default=None)
        owner, target = targets[key]
        fee = sum(amounts) * rate if amounts else None
        gap = sum(amounts) - Decimal(str(target)) if amounts else None
        expected.append((name, owner or None, fee, gap, last, datetime(2026, 1, 1, tzinfo=UTC)))
    rows = finished.answer.rows.values
    assert (finished.answer.text, finished.answer.warnings) == ("Shops", ())
    assert [
        (*row[:4], *(text and datetime.fromisoformat(text) for text in row[4:])) for row in rows
    ] == expected


TYPES = "id integer, n integer, amount decimal(6, 2), word varchar(9), day date, seen timestamp"
CONDITIONS = """
    X.n = 2; X.n <> 1; X.n > -1; 2 >= X.n; X.n IN (0, 3); X.n NOT IN (1, 2); X.n IS NULL;
    X.n IS NOT NULL; X.n BETWEEN 1 AND 2; X.n / 2 = 1; X.n = 1.5; X.amount >= 0.1; X.amount = 2.50;
    X.word = 'a'; X.word <> 'a'; X.word < 'a'; X.word IN ('A', 'é'); X.word NOT IN ('a');
    X.word = 'a '; X.word LIKE 'a%'; X.word NOT LIKE 'a%'; X.word = 'b\\'; X.word IS NULL;
    X.word = ''; coalesce(X.n, 0) = 0; X.n IS DISTINCT FROM 1; X.day >= '2026-01-01';
    X.day = DATE '2025-12-31'; year(X.day) = 2025; extract(year FROM X.seen) > 2025;
    X.seen <= '2026-01-01'; X.seen::DATE = '2026-01-01'; X.seen > TIMESTAMP '2026-01-01 08:00:00';
    date_trunc('month', X.day) = DATE '2026-01-01'""".split(";")
SHAPES = re.split(
    r"\n    (?! )",
    """SELECT a.id, b.id FROM {a} a {join} {b} b ON {key} AND {on} WHERE {where}
    SELECT a.id, b.id, c.id FROM {a} a {join} {b} b ON {key} {join} {a} c
        ON c.id = b.id AND {on} WHERE {where}
    SELECT a.id, b.word FROM {a} a {join} {b} b USING (n) WHERE {where}
    SELECT a.id FROM {a} a {semi} JOIN {b} b ON {key} AND {on} WHERE {own}
    SELECT a.id FROM {a} a WHERE {no} EXISTS (SELECT * FROM {b} b WHERE {key} AND {where})
    SELECT a.id FROM {a} a WHERE a.n {no} IN (SELECT n FROM {b} a WHERE {own}) AND {own}
    WITH a AS (SELECT * FROM {a})
        SELECT a.id, b.id FROM a {join} (FROM {b}) b ON {key} WHERE {where}
    WITH a AS (FROM {a} ORDER BY id LIMIT 9)
        SELECT a.id, b.id FROM a {join} {b} b ON {key} WHERE {where}
    SELECT a.r, b.id FROM (SELECT *, rank() OVER (ORDER BY id) r FROM {a}) a, {b} b
        WHERE {key} AND {where}
    SELECT a.id FROM (SELECT id, n FROM {a} UNION ALL BY NAME SELECT n, id FROM {b}) a
    SELECT a.n FROM (SELECT n, id FROM {a} ORDER BY ALL LIMIT 5) a, {b} b WHERE a.n = b.n
    SELECT a.id FROM (FROM {a} UNION FROM {b}) a WHERE {own}
    SELECT a.c, b.id FROM (SELECT n, count(*) c FROM {a} GROUP BY n) a {join} {b} b ON a.n = b.n
    SELECT a.id, (SELECT count(*) FROM {b} b WHERE {key} AND {on}) FROM {a} a WHERE {own}
    SELECT a.id, b.id FROM {a} a ASOF JOIN {b} b ON a.id >= b.id WHERE {where}""",
)


def random_rows(rng, count):
    choices = [
        ("0", "1", "2", "3", "-1"),
        ("0.10", "2.50", "0.00"),
        ("'a'", "'A'", "'a '", "'é'", "'e'", "'ab'", "''", "'Z'"),
        ("DATE '2025-12-31'", "DATE '2026-01-01'", "DATE '2026-02-01'"),
        tuple(
            f"TIMESTAMP '{at}:00:00'" for at in ("2025-12-31 23", "2026-01-01 00", "2026-01-01 09")
        ),
    ]
    return ", ".join(
        f"({number}, {', '.join(rng.choice((*own, 'NULL')) for own in choices)})"
        for number in range(count)
    )


def random_query(rng):
    def condition(aliases):
        one, two = (rng.choice(CONDITIONS).replace("X.", f"{rng.choice(aliases)}.") for _ in "12")
        forms = (one, one, f"{one} AND {two}", f"({one} OR {two})", f"NOT ({one} AND {two})")
        return rng.choice(forms)

    shape, tables = rng.choice(SHAPES), rng.sample(["far.mixed", "near.mixed"], 2)
    while "{join}" in shape:
        shape = shape.replace("{join}", rng.choice(("", "", "LEFT", "RIGHT", "FULL")) + " JOIN", 1)
    return shape.format(
        a=tables[0],
        b=tables[1],
        key="a.{0} = b.{0}".format(rng.choice(("id", "id", "n", "word", "day"))),
        on=condition("ab"),
        where=condition("ab"),
        own=condition("a"),
        semi=rng.choice(("SEMI", "ANTI")),
        no=rng.choice(("", "NOT")),
    )


def check_random_queries(backend, folder, seed, count):
    rng = random.Random(seed)
    far, near = random_rows(rng, 40), random_rows(rng, 12)
    whole = duckdb.connect()
    whole.execute(f"ATTACH ':memory:' AS far; ATTACH '{folder / 'near.duckdb'}' AS near")
    whole.execute(f"CREATE TABLE near.mixed ({TYPES}); INSERT INTO near.mixed VALUES {near}")
    whole.execute(f"CREATE TABLE far.mixed ({TYPES}); INSERT INTO far.mixed VALUES {far}")
    queries = [random_query(rng) for _ in range(count)]
    expected = [Counter(whole.execute(sql).fetchall()) for sql in queries]
    whole.close()
    if backend.engine == "sqlite":
        far = far.replace("DATE ", "").replace("TIMESTAMP ", "")
    backend.run(f"CREATE TABLE mixed ({TYPES});\nINSERT INTO mixed VALUES {far}")
    settings = Settings(
        db=["far", str(folder / "near.duckdb")],
        databases={"far": DatabaseSettings(url=backend.url)},
    )
    reports = []
    try:
        with Session(settings, on_progress=reports.append) as session:
            for sql, rows in zip(queries, expected, strict=True):
                with session.export(session.sql(sql, deferred=True), is_checked=False) as export:
                    found = Counter(row for batch in export for row in batch)
                assert (found, export.finished.answer.error) == (rows, None), sql
    finally:
        backend.run("DROP TABLE mixed")
    fetches = [line for report in reports for line in report.outcome if "from far" in line]
    assert sum("WHERE" in line for line in fetches) > count / 8


@pytest.mark.slow
@on_each()
def test_pushed_filters_and_keys_lose_no_row(backend, tmp_path, monkeypatch):
    monkeypatch.setattr("nlsql.database.combined.fetching._SMALL_ROWS", -1)

    check_random_queries(backend, tmp_path, backend.engine, 25)


@pytest.mark.parametrize("rows", ["", "INSERT INTO odd VALUES ('a', 'paid', 0.1)"])
@on_each("postgresql")
def test_types_that_compare_otherwise_at_their_source(backend, tmp_path, rows):
    backend.run(
        "CREATE TYPE state AS ENUM ('paid');\nCREATE TABLE odd (c char(4), s state, r real);\n"
        + (rows or "SELECT 1")
    )
    db = [backend.url, write(tmp_path / "one.csv", "n\n1\n")]

    try:
        with Session(Settings(db=db)) as session:
            answer = session.sql(
                "SELECT count(*) FROM odd, one WHERE c = 'a' AND s IN ('paid', 'lost') AND r = 0.1"
            ).answer
    finally:
        backend.run("DROP TABLE odd;\nDROP TYPE state")

    assert answer.rows.values == ((int(bool(rows)),),)


@pytest.mark.parametrize("table", ["documents", "r1"])
@on_each("postgresql")
def test_json_and_arrays_keep_their_values(backend, tmp_path, table):
    backend.run(
        """CREATE TABLE documents AS SELECT '{"price": 9.5}'::jsonb AS a, '"hi"'::json AS b,
           '{1.50, NULL}'::numeric[] AS c, 'null'::jsonb AS d"""
    )
    sql = f"SELECT json_type(a, 'price'), b ->> '$', c[1] + 1, d IS NULL FROM {table}, one"

    try:
        with Session(Settings(db=[backend.url, write(tmp_path / "one.csv", "n\n1\n")])) as session:
            history = History().after(session.sql("SELECT * FROM documents", history=History()))
            answer = session.sql(sql, history=history).answer
    finally:
        backend.run("DROP TABLE documents")

    # A result shows JSON's null as NULL.
    assert answer.rows.values == (("DOUBLE", "hi", Decimal("2.50"), table == "r1"),)
