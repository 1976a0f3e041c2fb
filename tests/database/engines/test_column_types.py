"""Every type of column gives a value that is right, or a message that says what to do."""

import subprocess
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from support.engines import connect, on_each, rows
from support.scripted import call, query, say
from support.servers import BACKENDS, started

POINT = bytes.fromhex("000000000101000000000000000000f03f0000000000000040")
COMMON = [
    ("BIT(1)", "1", 1),
    ("BIT(8)", "49", 49),
    ("BIT(64)", str(2**64 - 1), 2**64 - 1),
    ("BIGINT UNSIGNED", str(2**64 - 1), 2**64 - 1),
    ("INT(5) ZEROFILL", "42", 42),
    ("DECIMAL(30, 2)", "1.10", Decimal("1.10")),
    ("FLOAT", "1.1", 1.1),
    ("YEAR", "2024", 2024),
    ("TIME(3)", "'-26:00:00.5'", "-26:00:00.500"),
    ("DATE", "'0000-00-00'", "0000-00-00"),
    ("DATETIME(6)", "'2024-02-29 10:30:00.000001'", "2024-02-29T10:30:00.000001"),
    ("ENUM('é', 'b')", "'é'", "é"),
    ("SET('a', 'b')", "'a,b'", "a,b"),
    ("TEXT CHARACTER SET latin1", "'é'", "é"),
    ("BINARY(2)", "x'ff00'", b"\xff\x00"),
    ("BLOB", "x'ff'", b"\xff"),
    ("JSON", """'["é"]'""", '["é"]'),
    ("GEOMETRY", "POINT(1, 2)", POINT),
]
UUID = "123e4567-e89b-12d3-a456-426614174000"
OWN = {
    "mysql": [("VECTOR(4)", "STRING_TO_VECTOR('[0.1, -2, 3e38, 0]')", [0.1, -2.0, 3e38, 0.0])],
    "mariadb": [("UUID", f"'{UUID}'", UUID), ("INET6", "'::1'", "::1")],
}


@on_each("mysql", "mariadb")
def test_each_type_of_column_arrives_exact(backend):
    types, literals, expected = zip(*COMMON, *OWN[backend.engine], strict=True)
    columns = ", ".join(f"c{index} {name}" for index, name in enumerate(types))
    backend.run(
        f"""SET sql_mode = '';
        CREATE TABLE every_type ({columns});
        INSERT INTO every_type VALUES ({", ".join(literals)});
        INSERT INTO every_type VALUES ()"""
    )

    with connect(backend) as session:
        assert rows(session, "SELECT * FROM every_type") == (expected, (None,) * len(expected))


@on_each("mysql", "mariadb")
def test_a_computed_bit_is_the_right_number_or_an_error(backend):
    backend.run(
        """CREATE TABLE flags (one BIT(1), wide BIT(12), byte BIT(8));
        INSERT INTO flags VALUES (1, 2748, 7)"""
    )
    forms = ["max({})", "coalesce({0}, {0})", "(SELECT {} FROM flags)", "if(1, {0}, {0})"]

    with connect(backend) as session:
        for form in forms:
            sql = f"SELECT {form.format('one')}, {form.format('wide')} FROM flags"
            assert rows(session, sql) == ((1, 2748),), sql
        twice = "SELECT one, wide FROM flags UNION ALL SELECT one, wide FROM flags"
        assert rows(session, twice) == ((1, 2748),) * 2
        answer = session.sql("SELECT coalesce(byte, byte) FROM flags").answer
        assert rows(session, "SELECT coalesce(byte, byte) + 0 FROM flags") == ((7,),)

    if backend.engine == "mysql":
        assert "Add + 0" in answer.error
    else:
        assert answer.rows.values == ((7,),)


@on_each("mysql", "mariadb")
def test_text_that_is_not_unicode_is_one_message(backend):
    with connect(backend) as session:
        assert "HEX()" in session.sql("SELECT CONVERT(x'd800' USING ucs2)").answer.error


@on_each("postgresql")
def test_a_postgresql_value_that_python_lacks_arrives_as_text(backend):
    texts = {"timetz": "24:00:00+01", "json": "[" * 3000 + "]" * 3000, "jsonb": "1" * 5000}
    casts = ", ".join(f"'{text}'::{name}" for name, text in texts.items())

    with connect(backend) as session:
        assert rows(session, f"SELECT {casts}") == (tuple(texts.values()),)


@on_each("trino")
def test_a_trino_value_that_python_lacks_is_one_message(backend):
    with connect(backend) as session:
        for value in ("TIMESTAMP '9999-12-31 23:59:59.9999999'", "DATE '0000-01-01'"):
            assert "Cast that column to varchar" in session.sql(f"SELECT {value}").answer.error


@on_each("postgresql")
def test_money_is_an_exact_number_in_every_locale(engine, monkeypatch):
    # Two decimals after a comma, none, three, and brackets for a debt.
    decimals = {"de_DE": 2, "ja_JP": 0, "ar_KW": 3, "en_HK": 2}
    if not Path("/usr/share/i18n/locales").is_dir():
        pytest.skip("Install the locales package to run this test.")
    sql = "SELECT sum(m), min(m), array_agg(m ORDER BY m), NULL::money FROM prices"
    with TemporaryDirectory() as folder:
        # The server runs as another user.
        Path(folder).chmod(0o755)
        for name in decimals:
            subprocess.check_call(["localedef", "-i", name, "-fUTF-8", f"{folder}/{name}.UTF-8"])
        monkeypatch.setenv("LOCPATH", folder)
        with started(BACKENDS[engine]) as server:
            server.run(
                "CREATE TABLE prices AS SELECT unnest('{-0.05, 12345678901234.56}'::money[]) m"
            )
            for name, places in decimals.items():
                server.run(f"ALTER DATABASE postgres SET lc_monetary = '{name}.UTF-8'")
                debt, price = (Decimal(units).scaleb(-places) for units in (-5, 1234567890123456))
                with connect(server) as session:
                    assert rows(session, sql) == ((debt + price, debt, [debt, price], None),), name


@on_each("postgresql")
def test_the_calculator_can_use_money(backend, ask):
    backend.run("CREATE TABLE fees AS SELECT 1203.50::money AS fee")
    half = call("calculate", expression="r1.fee / 2")

    asked = ask(query("SELECT fee FROM fees"), half, say("{r2}"), db=[backend.url])

    backend.run("DROP TABLE fees")
    assert asked.answer.text == "601.75"
