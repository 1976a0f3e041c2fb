import csv
import io
import json
import sqlite3
import threading
from contextlib import closing
from decimal import Decimal

import openpyxl
import pytest
from support.engines import on_each
from support.scripted import call, http_error, query, say

NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n{}) SELECT i FROM n"
MANY, ENDLESS = NUMBERS.format(" WHERE i < 30000"), NUMBERS.format("")
TOTAL = "SELECT sum(amount) AS total FROM orders"
UUID = "123e4567-e89b-12d3-a456-426614174000"
LONG = "x" * 70_000
# SQL, then as CSV, then as JSON.
NULL_AND_TEXT = [
    ("NULL", "", None),
    ("''", '""', ""),
    ("""'a,"b" 王'""", '"a,""b"" 王"', 'a,"b" 王'),
    ("9223372036854775807", "9223372036854775807", 2**63 - 1),
]
DECIMAL = (
    "CAST('12345678901234567890.10' AS DECIMAL(22, 2))",
    "12345678901234567890.10",
    Decimal("12345678901234567890.10"),
)
DAY = ("DATE '2024-02-29'", "2024-02-29", "2024-02-29")
MOMENT = ("TIMESTAMP '2024-02-29 10:30:00'", "2024-02-29T10:30:00", "2024-02-29T10:30:00")
ZONED = ("2024-02-29T08:30:00+00:00",) * 2
AS_UUID = (f"CAST('{UUID}' AS UUID)", UUID, UUID)
LIST = ("ARRAY[1, 2]", '"[1, 2]"', [1, 2])
TRUE = ("1 = 1", "true", True)
VALUES = {
    "sqlite": [
        ("x'00ff'", "00ff", "00ff"),
        ("0.1 + 0.2", "0.30000000000000004", Decimal("0.30000000000000004")),
        ("-1e999", "-Infinity", "-Infinity"),
        ("printf('%.70000c', 'x')", LONG, LONG),
    ],
    "duckdb": [
        DECIMAL,
        DAY,
        MOMENT,
        AS_UUID,
        LIST,
        TRUE,
        ("TIMESTAMPTZ '2024-02-29 10:30:00+02'", *ZONED),
        ("unhex('00ff')", "00ff", "00ff"),
        ("'NaN'::DOUBLE", "NaN", "NaN"),
        ("{'a': 0.10}", '"{""a"": 0.10}"', {"a": Decimal("0.10")}),
        ("repeat('x', 70000)", LONG, LONG),
    ],
    "postgresql": [
        DECIMAL,
        DAY,
        MOMENT,
        AS_UUID,
        LIST,
        TRUE,
        ("TIMESTAMPTZ '2024-02-29 10:30:00+02'", *ZONED),
        ("decode('00ff', 'hex')", "00ff", "00ff"),
        ("'NaN'::float8", "NaN", "NaN"),
        ("""'{"a": 0.10}'::jsonb""", '"{""a"": 0.10}"', {"a": Decimal("0.10")}),
        ("repeat('x', 70000)", LONG, LONG),
    ],
    "mysql": [
        DECIMAL,
        DAY,
        MOMENT,
        ("unhex('00ff')", "00ff", "00ff"),
        ("TIME '26:00:00'", "26:00:00", "26:00:00"),
        ("json_array(1)", "[1]", "[1]"),
        ("repeat('x', 70000)", LONG, LONG),
    ],
    "trino": [
        DECIMAL,
        DAY,
        MOMENT,
        AS_UUID,
        LIST,
        TRUE,
        ("TIMESTAMP '2024-02-29 10:30:00 +02:00'", *("2024-02-29T10:30:00+02:00",) * 2),
        ("X'00ff'", "00ff", "00ff"),
        ("nan()", "NaN", "NaN"),
        ("json_parse('[1]')", "[1]", "[1]"),
        ("rpad('', 70000, 'x')", LONG, LONG),
    ],
}
VALUES["mariadb"] = [*VALUES["mysql"], AS_UUID]


@on_each()
def test_values_are_faithful_on_each_engine(nlsql, backend):
    sql, as_csv, as_json = zip(*NULL_AND_TEXT, *VALUES[backend.engine], strict=True)
    select = "SELECT " + ", ".join(f"{value} AS v" for value in sql)
    variables = {"NLSQL_DB": backend.url, "SQL": select, "TZ": "UTC", "PGTZ": "UTC"}

    done = nlsql.shell('for f in csv jsonl; do nlsql sql "$SQL" -f $f | cat; done', variables)

    header, row, line = done.stdout.splitlines()
    assert (header, row, done.stderr) == (",".join("v" * len(sql)), ",".join(as_csv), "")
    keys = ["v", *(f"v_{number}" for number in range(2, len(sql) + 1))]
    assert json.loads(line, parse_float=Decimal) == dict(zip(keys, as_json, strict=True))


@on_each("sqlite", "postgresql", "mysql", "mariadb")
@pytest.mark.slow
def test_a_slow_reader_does_not_trip_the_timeout(nlsql, backend):
    wide = {
        "sqlite": f"SELECT printf('%.1000c', 'x') FROM ({MANY})",
        "postgresql": "SELECT repeat('x', 1000) FROM generate_series(1, 30000)",
        "mysql": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)"
        " SELECT repeat('x', 1000) FROM n a, n b WHERE b.i <= 30",
        "mariadb": "SELECT repeat('x', 1000) FROM seq_1_to_30000",
    }[backend.engine]
    script = 'nlsql sql "$SQL" -f csv --timeout 2 | (read -r header; sleep 3; wc -l)'

    done = nlsql.shell(script, {"NLSQL_DB": backend.url, "SQL": wide})

    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, "30000", "")


def test_data_formats_write_every_row_of_an_answer_and_nothing_else(nlsql, model, on_shop):
    model.script(query(MANY, "Here they are."))

    as_csv = nlsql("All?", *on_shop, "-f", "csv")
    code, output = nlsql.json("All?", *on_shop)

    assert as_csv.stdout == "".join(f"{line}\n" for line in ["i", *range(1, 30001)])
    assert "Here they are." in as_csv.stderr
    assert (code, len(output["rows"]), output["truncated"]) == (0, 30000, False)
    assert output["queries"][0]["row_count"] == 30000


def test_the_text_format_shows_the_first_rows_and_counts_them(nlsql, shop):
    done = nlsql("sql", MANY, "-d", shop)

    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "(the first 50 of 30,000 rows)")


@pytest.mark.parametrize("format", ["csv", "text"])
def test_cut_rows_are_announced_and_exit_4(nlsql, shop, format):
    done = nlsql("sql", "SELECT id FROM orders", "-d", shop, "-f", format, "--max-rows", 5)

    assert (done.returncode, "105" in done.stdout, "106" in done.stdout) == (4, True, False)
    assert "--max-rows" in done.stderr


def test_head_ends_an_endless_export_quietly(nlsql, shop_env):
    done = nlsql.shell(f"nlsql sql '{ENDLESS}' -f csv | head -2", shop_env)

    assert (done.returncode, done.stdout, done.stderr) == (0, "i\n1\n", "")


def test_no_rows_still_have_a_header_and_a_failure_has_none(nlsql, shop):
    assert (
        nlsql("sql", "SELECT * FROM refunds", "-d", shop, "-f", "tsv").stdout
        == "order_id\tamount\n"
    )
    assert nlsql("sql", "SELECT nothing_here", "-d", shop, "-f", "tsv").stdout == ""


def test_json_that_breaks_off_is_still_one_object_and_says_so(nlsql, shop):
    code, output = nlsql.json("sql", ENDLESS, "-d", shop, "--timeout", 0.2)

    assert (code, output["status"], output["truncated"]) == (4, "partial", True)
    assert output["rows"][:2] == [[1], [2]]


FORMULAS = ["=1+1", " =A1", "+SUM(A1)", "-2+3+cmd|' /C calc'!A0", "@SUM(A1)", "\t=1"]
HARMLESS = [
    "+44 (20) 7946-0958",
    "+1-555-0100 ext. 2",
    "@ada_lovelace",
    "-12.5",
    "-1e-3",
    "-",
    "a=b",
]


@pytest.fixture
def awkward(tmp_path):
    with closing(sqlite3.connect(tmp_path / "awkward.db")) as connection, connection:
        connection.execute('CREATE TABLE t ("=head" TEXT, n INTEGER)')
        connection.executemany("INSERT INTO t VALUES (?, -5)", zip([*FORMULAS, *HARMLESS]))
    return ("sql", "SELECT * FROM t", "-d", "awkward.db")


def test_a_formula_in_csv_gets_an_apostrophe_unless_raw(nlsql, awkward):
    guarded, raw = nlsql(*awkward, "-f", "csv"), nlsql(*awkward, "-f", "csv", "--raw")

    def first_column(done):
        return [row[0] for row in csv.reader(io.StringIO(done.stdout))]

    assert first_column(guarded) == [f"'{text}" for text in ["=head", *FORMULAS]] + HARMLESS
    assert guarded.stdout.endswith(",-5\n")
    assert (guarded.returncode, guarded.stderr.count("apostrophe")) == (0, 1)
    assert (first_column(raw), raw.stderr) == (["=head", *FORMULAS, *HARMLESS], "")


def test_text_in_a_workbook_is_a_text_cell(nlsql, awkward):
    others = "VALUES ('<r>&</r>', 12345678901234567), ('007', NULL), ('http://a.example', 2.5)"

    assert (
        nlsql(
            "sql", f"SELECT * FROM t UNION ALL {others}", *awkward[2:], "-o", "out.XLSX"
        ).returncode
        == 0
    )

    sheet = openpyxl.load_workbook(nlsql.folder / "out.XLSX").active
    texts = ["=head", *FORMULAS, *HARMLESS, "<r>&</r>", "007", "http://a.example"]
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(text, "s") for text in texts]
    assert [cell.value for cell in sheet["B"]][-4:] == [-5, "12345678901234567", None, 2.5]


def test_markdown_cells_are_escaped(nlsql, shop):
    sql = "SELECT 'a|b' || char(10) || '<i>*c*[d](e)' AS snake_case, NULL AS \"x|y\""

    assert nlsql("sql", sql, "-d", shop, "-f", "markdown").stdout.splitlines() == [
        r"| snake_case | x\|y |",
        "| --- | --- |",
        r"| a\|b<br>\<i\>\*c\*\[d\](e) | *NULL* |",
    ]


@pytest.mark.parametrize(
    ("sql", "name", "code"),
    [
        (ENDLESS, "old.csv", 4),
        ("SELECT nothing_here", "old.csv", 1),
        (TOTAL, "link.csv", 2),
        (TOTAL, "new.pdf", 2),
        (TOTAL, "gone/new.csv", 2),
    ],
)
def test_an_export_that_fails_changes_no_file(nlsql, shop, sql, name, code):
    (nlsql.folder / "shop.db").write_bytes(shop.read_bytes())
    (nlsql.folder / "link.csv").symlink_to("shop.db")
    (nlsql.folder / "old.csv").write_text("yesterday's\n")
    before = {path: path.read_bytes() for path in nlsql.folder.iterdir()}

    done = nlsql("sql", sql, "-d", "shop.db", "-o", name, "--timeout", 0.3)

    assert done.returncode == code
    assert {path: path.read_bytes() for path in nlsql.folder.glob("*.*")} == before


def test_a_batch_overlaps_keeps_its_order_and_outlives_failures(nlsql, model, shop_env):
    together = threading.Barrier(4, timeout=30)
    replies = {
        "total": query(TOTAL, "{r1}"),
        "unclear": call("ask_user", question="Which?"),
        "broken": http_error(400, "No."),
        "数量": query("SELECT count(*) FROM orders", "{r1}"),
    }
    model.script(lambda request: [together.wait(), replies[request["messages"][1]["content"]]][1])
    (nlsql.folder / "questions").write_bytes(
        "\ufefftotal\r\n\r\nunclear\r\nbroken\r\n数量".encode()
    )

    done = nlsql.shell("nlsql -f json --jobs 4 < questions | cat", shop_env)

    outputs = [json.loads(line) for line in done.stdout.splitlines()]
    assert [output["question"] for output in outputs] == list(replies)
    assert [output["answer"] for output in outputs] == ["8,420", "Which?", None, "6"]
    assert (done.returncode, "\x1b" in done.stderr) == (6, False)


@pytest.mark.slow
def test_a_batch_writes_text_or_json_only(nlsql, model, shop_env):
    model.script(query(TOTAL), say("It is {r1}."))

    assert nlsql.shell("echo Sales? | nlsql -f csv", shop_env).returncode == 2
    assert nlsql.shell("echo Sales? | nlsql -o all.txt", shop_env).stdout == ""
    assert (nlsql.folder / "all.txt").read_text().startswith("> Sales?\nIt is 8,420.\n")
