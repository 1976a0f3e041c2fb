"""Data files, as people save them."""

import bz2
import gzip
import json
import lzma
import shutil
from datetime import date, datetime
from decimal import Decimal

import duckdb
import openpyxl
import pytest
from support.data import FIXTURES
from support.files import opened, read, workbook, write, zipped
from support.scripted import query, say

from nlsql.config import Settings
from nlsql.errors import UsageError
from nlsql.session import Session

CLEAN = """zip,name,amount,qty,day
01234,Zoë Müller,1234.50,1200,2024-01-31
90210,"Bob, ""B"" Jr",20.25,3,2024-02-05
00501,Cy,-3000.00,,2024-03-01
"""
COLUMNS = ("zip", "name", "amount", "qty", "day")
ROWS = (
    ("01234", "Zoë Müller", Decimal("1234.5"), 1200, "2024-01-31"),
    ("90210", 'Bob, "B" Jr', Decimal("20.25"), 3, "2024-02-05"),
    ("00501", "Cy", -3000, None, "2024-03-01"),
)
HEADER, *BODY = CLEAN.splitlines(keepends=True)


def respelt(*pairs):
    text = CLEAN
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def amounts(*new):
    return respelt(
        *(part for pair in zip(("1234.50", "20.25", "-3000.00"), new, strict=True) for part in pair)
    )


def days(*new):
    old = ("2024-01-31", "2024-02-05", "2024-03-01")
    return respelt(*(part for pair in zip(old, new, strict=True) for part in pair))


SAVED = {
    "clean.csv": CLEAN,
    "UPPER.CSV": CLEAN,
    "a[1]*'s.csv": CLEAN,
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "mixed.csv": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "utf16.txt": respelt(",", "\t", "Bob\t", "Bob,").encode("utf-16"),
    "decomposed.csv": respelt("ë", "e\u0308"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "bzipped.csv.bz2": bz2.compress(CLEAN.encode()),
    "xzipped.csv.xz": lzma.compress(CLEAN.encode()),
    "archive.zip": zipped({"data/orders.csv": CLEAN, "README.txt": "Orders", "__MACOSX/._a": ""}),
    "inside.zip": zipped({"orders.xlsx": workbook(COLUMNS, *ROWS)}),
    "old.xls": (FIXTURES / "files/old.xls").read_bytes(),
    "tabs.xls": respelt(",", "\t", '"Bob\t ""B"" Jr"', 'Bob, "B" Jr'),
    "bars.txt": respelt(",", "|", "Bob|", "Bob,"),
    "backslashes.csv": respelt('""B""', '\\"B\\"'),
    "formulas.csv": respelt("01234", '="01234"', "00501", '"=""00501"""'),
    "tab_padded.csv": "".join(
        [HEADER, *(row.replace(",", "\t,").replace("Bob\t", "Bob") for row in BODY)]
    ),
    "coloured.csv": respelt("Cy", "\x1b[1;31mCy\x1b[0m"),
    "wide_digits.csv": amounts("１２３４．５０", "２０．２５", "－３０００．００").replace(
        "1200", "１２００"
    ),
    "dots.csv": respelt(",,", ",..,"),
    "footnoted.csv": amounts("1234.50", "20.25 (1)", "-3000.00"),
    "fixed_width.csv": amounts("001234.50", "000020.25", "-03000.00"),
    "german.csv": respelt(",", ";", "Bob;", "Bob,", ".", ",", "1234,", "1.234,", "1200", "1.200"),
    "padded.csv": respelt(",", " , ", "Bob , ", "Bob,"),
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "gaps.csv": CLEAN.replace("\n", "\n\n") + ",,,,\n",
    "titled.csv": f"sep=,\nOrders, 2024\n\nExported:,2024-04-01\nRows:,3\n\n{CLEAN}",
    "grouped.csv": f"Customer,,Order,,\n{CLEAN}",
    "units.csv": "".join([HEADER, ",,USD,pcs,\n", *BODY]),
    "paged.csv": "".join([HEADER, BODY[0], HEADER, *BODY[1:]]),
    "noted.csv": f"{CLEAN}\nSource: the till, as of 2024\nAll amounts include tax\n",
    "totalled.csv": f"{CLEAN}Total,,-1745.25,1203,\n",
    "subtotalled.csv": "".join(
        [HEADER, *BODY[:2], ",Subtotal,1254.75,1203,\n", BODY[2], ",合计,-1745.2,1203,\n"]
    ).replace("-1745.2,", "-1745.26,"),
    "dollars.csv": amounts('"$1,234.50"', "$20.25", '"($3,000.00)"'),
    "euros.csv": amounts('"1\u00a0234,50 €"', '"20,25 €"', '"−3 000,00 €"'),
    "percent.csv": amounts("1234.5%", "20.25 %", "-3000%"),
    "exponent.csv": amounts("1.2345E+03", "2.025E+01", "-3e+03"),
    "missing.csv": respelt(",,", ",N/A,"),
    "british.csv": days("31/01/2024", "05/02/2024", "1/3/2024"),
    "american.csv": days("1/31/24", "2/5/24", "3/1/24"),
    "dotted.csv": days("31.01.2024 00:00", "05.02.2024 00:00", "01.03.2024 00:00"),
    "named.csv": days("31-Jan-24", '"February 5th, 2024"', "Fri 1 March 2024"),
    "chinese.csv": days("2024年1月31日", "2024/2/5", "2024.03.01"),
}
RECORDS = [
    dict(zip(COLUMNS, row, strict=True)) for row in json.loads(json.dumps(ROWS, default=float))
]
SAVED |= {
    "array.json": json.dumps(RECORDS, indent=1).encode("utf-8-sig"),
    "wrapped.json": json.dumps({"count": 3, "data": RECORDS}),
    "lists.json": json.dumps([COLUMNS, *ROWS], default=float),
    "split.json": json.dumps({"columns": COLUMNS, "index": [0, 1, 2], "data": ROWS}, default=float),
    "pandas.json": json.dumps(
        {key: {at: record[key] for at, record in enumerate(RECORDS)} for key in COLUMNS}
    ),
    "lines.jsonl.gz": gzip.compress("\n".join(map(json.dumps, RECORDS)).encode()),
}
ODD = {
    "late_word": ("n,m\n1,2\n2,3\n3,soon\n", [(1, "2"), (2, "3"), (3, "soon")]),
    "two_currencies": ("m\n$1\n$2\n€3\n", [("$1",), ("$2",), ("€3",)]),
    "two_marks": ("n;m\n1;1.5\n2;2.5\n3;3,5\n", [(1, "1.5"), (2, "2.5"), (3, "3,5")]),
    "no_such_day": (
        "d\n2024-01-31\n2024-02-29\n2024-02-30\n",
        [("2024-01-31",), ("2024-02-29",), ("2024-02-30",)],
    ),
    "false_total": ("k,n\na,10\nb,20\nTotal,99\n", [("a", 10), ("b", 20), ("Total", 99)]),
}
KEPT = {
    "long_ids": ("k\n12345678901234567890\n5\n", [("12345678901234567890",), ("5",)]),
    "phones": ("k\n+4915112345678\n", [("+4915112345678",)]),
    "versions": ("version\n1.10\n1.1\n", [("1.10",), ("1.1",)]),
    "sparse_end": ("k,n,m\na,1,2\nZed Smith,,\n", [("a", 1, 2), ("Zed Smith", None, None)]),
    "short_end": ("k,n,m\na,1,2\nb,3\n", [("a", 1, 2), ("b", 3, None)]),
    "headless": ("a,10\nb,20\n", [("a", 10), ("b", 20)]),
    "a_film": ("k,n\na,10\nTotal Recall,7\n", [("a", 10), ("Total Recall", 7)]),
    "namibia": ("country,n\nNA,1\nUS,2\n", [("NA", 1), ("US", 2)]),
    "only_words": ("k,,m\na,b,c\nd,e,f\n", [("a", "b", "c"), ("d", "e", "f")]),
    "indexed": (",k\n0,a\n1,b\n", [(0, "a"), (1, "b")]),
    "years": ("k,2023,2024\na,5,6\n", [("a", 5, 6)]),
    "first_is_odd": (
        "k,d\nbob,soon\na,2024-01-01\nb,2024-01-02\n",
        [("bob", "soon"), ("a", "2024-01-01"), ("b", "2024-01-02")],
    ),
    "one_column": ("n\n1,5\n2,25\n", [(Decimal("1.5"),), (Decimal("2.25"),)]),
    "three_decimals": ("k,n\na,1.234\n", [("a", Decimal("1.234"))]),
    "thousands": ('k,n\na,"1,230"\nb,7\n', [("a", 1230), ("b", 7)]),
    "times": (
        "t\n1/31/2024 1:05 PM\n2024-02-01T08:00:00.5\n",
        [("2024-01-31T13:05:00",), ("2024-02-01T08:00:00.5",)],
    ),
    "line_break": ('k,n\r\n"a\r\nb",1\r\n', [("a\nb", 1)]),
    "pandas_ids": ("id,k\n1.0,a\n,b\n", [(1, "a"), (None, "b")]),
    "a_firm": (
        "d,k,n\n2024-01-15,Shell,50\n2024-01-16,Total Energies,50\n",
        [("2024-01-15", "Shell", 50), ("2024-01-16", "Total Energies", 50)],
    ),
    "a_product": ("k,n\nCrest,4\nColgate Total,4\n", [("Crest", 4), ("Colgate Total", 4)]),
    "prose": ("comment\nGreat, thanks\nFine\n", [("Great, thanks",), ("Fine",)]),
    "jottings": (
        "k,m,,\na,b,c,d\ne,f,,\ng,h,,\n",
        [tuple("abcd"), ("e", "f", None, None), ("g", "h", None, None)],
    ),
    "odd_id": ("id\n1\n10\n2.5\n", [(1,), (10,), (Decimal("2.5"),)]),
    "sqlcmd": ("id,k\n--,----\n1,a\n\n(1 rows affected)\n", [(1, "a")]),
    "mysql": (
        "+----+---+\n| id | k |\n+----+---+\n|  1 | a |\n+----+---+\n1 row in set\n",
        [(1, "a")],
    ),
    "inches": (
        'k\tm\tn\n"Heroes\ta\t1\nThe 12"\t"b"\t2\ne\t"c\nd"\t3\n',
        [('"Heroes', "a", 1), ('The 12"', "b", 2), ("e", "c\nd", 3)],
    ),
    "a_folder": ('k,n\n"C:\\a\\",1\n', [("C:\\a\\", 1)]),
    "escaped": ("k,n\na\\,b,1\n", [("a,b", 1)]),
    "spaces": ("k   n  m\na   1  2\nb  10 20\n", [("a", 1, 2), ("b", 10, 20)]),
    "eurostat": ("k\tn\na\t12 b\nb\t: c\nc\t:\n", [("a", 12), ("b", None), ("c", None)]),
    "houses": ("k,n\na,12 b\nb,3\nc,4\n", [("a", "12 b"), ("b", "3"), ("c", "4")]),
    "hotels": ("k,n\na,4*\nb,5*\n", [("a", "4*"), ("b", "5*")]),
    "all_null": ("k,n,m\na,NA,NA\nb,1,NA\n", [("a", None, None), ("b", 1, None)]),
    "durations": (
        'k,t\na,8:00:00\nb,"1 day, 1:30:00"\nc,PT2H\nd,1h 30m\n',
        [("a", "08:00:00"), ("b", "25:30:00"), ("c", "02:00:00"), ("d", "01:30:00")],
    ),
    "times_of_day": ("k,t\na,08:00\nb,17:30\n", [("a", "08:00"), ("b", "17:30")]),
    "born": ("dob,due\n25/03/65,25/03/65\n", [("1965-03-25", "2065-03-25")]),
    "serial_dates": (
        "k,order_date\na,45306\nb,45342\n",
        [("a", "2024-01-15"), ("b", "2024-02-20")],
    ),
    "offsets": (
        "t\n2024-01-31 20:15:00 -0500\n2024-07-31T23:00:00-04:00\n",
        [("2024-01-31T20:15:00",), ("2024-07-31T23:00:00",)],
    ),
    "sept": ("d\nSept 5 2024\nTues 1 October 2024\n", [("2024-09-05",), ("2024-10-01",)]),
    "did_not_finish": (
        "k,n,m\na,DNF,DNF\nb,2,311\nc,3,340\n",
        [("a", "DNF", "DNF"), ("b", "2", "311"), ("c", "3", "340")],
    ),
    "sparse_start": ("Ann,,\nBo,1,2\nCy,3,5\n", [("Ann", None, None), ("Bo", 1, 2), ("Cy", 3, 5)]),
    "minutes": ("k,length (mm:ss)\na,3:45\n", [("a", "00:03:45")]),
    "verses": ("k,ref\na,3:16\nb,24:36\n", [("a", "3:16"), ("b", "24:36")]),
    "of_a_year": ("k,Up to 1 year\na,0.5\n", [("a", Decimal("0.5"))]),
    "called_x": ("x\n1\n2\n", [(1,), (2,)]),
    "no_rows": ("k,n\n", []),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Every sample, in one session."""
    folder = tmp_path_factory.mktemp("saved")
    files = SAVED | {f"{name}.csv": text for name, (text, _) in (ODD | KEPT).items()}
    paths = [write(folder / name, content) for name, content in files.items()]
    duckdb.sql(f"COPY (FROM '{folder}/clean.csv') TO '{folder}/columns.parquet'")
    book = openpyxl.Workbook()
    for row in (["Orders"], [], COLUMNS, *((*row[:4], date.fromisoformat(row[4])) for row in ROWS)):
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(folder / "book.xlsx")
    with Session(
        Settings(db=[*paths, f"{folder}/columns.parquet", f"{folder}/book.xlsx"])
    ) as session:
        yield lambda name, values="*": session.sql(f'SELECT {values} FROM "{name}"').answer


@pytest.mark.xdist_group("saved")
class TestSamples:
    @pytest.mark.parametrize("name", [*SAVED, "columns.parquet", "book.xlsx"])
    def test_the_same_table_gives_the_same_rows(self, saved, name):
        answer = saved(name.partition(".")[0])

        assert (answer.rows.columns, answer.rows.values, answer.warnings) == (COLUMNS, ROWS, ())

    @pytest.mark.parametrize("name", ODD)
    def test_what_is_odd_is_kept_and_warned_of(self, saved, name):
        answer = saved(name)

        assert list(answer.rows.values) == ODD[name][1]
        assert "row 4" in answer.warnings[0].message

    def test_a_query_that_fails_on_such_a_column_is_told_why(self, saved):
        assert "first in row 4" in saved("late_word", "sum(m)").error

    @pytest.mark.parametrize("name", KEPT)
    def test_no_row_is_dropped_and_no_cell_misread(self, saved, name):
        assert list(saved(name).rows.values) == KEPT[name][1]


def test_files_are_joined_and_the_trace_says_what_was_loaded(nlsql, model, shop_env):
    write(nlsql.folder / "orders.csv", "Sales\n\nwho,amount,amount\n1,5,0\n2,9,0\nTotal,14,0\n")
    book = openpyxl.Workbook()
    book.active.title = "people"
    for row in (["id", "team", "rate", "at"], [1, "Red", 1.234, datetime(2024, 1, 2, 3)], [2]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.create_sheet("orders").append(["other"])
    book.save(nlsql.folder / "staff.xlsx")
    sql = "SELECT team, sum(amount + amount_2) + max(rate) AS n FROM orders"
    sql += " JOIN people ON id = who GROUP BY 1"
    model.script(query(sql, "{r1.team}: {r1.n}"))

    done = nlsql("Who?", "-d", "orders.csv", "-d", "staff.xlsx", "--decimal", ",", env=shop_env)

    assert done.stdout.startswith("Red: 15.234")
    for said in (
        "orders from orders.csv: 2 rows",
        "total in row 6",
        "“Sales”",
        "orders_staff from staff",
    ):
        assert said in done.stderr


def test_cells_that_a_workbook_has_no_value_for_are_warned_of(tmp_path):
    book = openpyxl.Workbook()
    for row in (["n", "ordered"], [1, 45322], ["#DIV/0!", 45323], ["=A2*2", 45324]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")

    days, errors = (warning.message for warning in read(tmp_path / "t.xlsx").warnings)

    assert ("count of days" in days, errors[-16:]) == (True, "read as NULL: 2.")


@pytest.mark.slow
def test_a_file_larger_than_memory_is_sorted_on_disk(tmp_path):
    path = tmp_path / "t.parquet"
    duckdb.sql(f"COPY (SELECT i, repeat('x', 200) || i AS s FROM range(1500000) t(i)) TO '{path}'")

    answer = read(path, "SELECT count(DISTINCT s) FROM t", max_memory_mb=400)

    assert answer.rows.values == ((1_500_000,),)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Region,2023,,2024,\n,Q1,Q2,Q1,Q2", "Region|2023 Q1|2023 Q2|2024 Q1|2024 Q2"),
        (",a,a,b,b\n,sum,max,sum,max\nregion,,,,", "region|a sum|a max|b sum|b max"),
    ],
)
@pytest.mark.slow
def test_a_header_of_several_rows_keeps_its_meaning(tmp_path, header, names):
    rows = read(write(tmp_path / "t.csv", f"{header}\nN,1,2,3,4\nS,5,6,7,8\n")).rows

    assert ("|".join(rows.columns), len(rows.values)) == (names, 2)


@pytest.mark.slow
def test_a_pipe_is_the_table_stdin(nlsql):
    done = nlsql.shell(
        "printf 'n\\n1\\n2\\n' | nlsql sql -d - -f csv 'SELECT sum(n) AS s FROM stdin'"
    )

    assert done.stdout.split() == ["s", "3"]
    assert nlsql.stored() == b""
    assert "Give the question" in nlsql("-d", "-").stderr


@pytest.mark.parametrize(
    ("cells", "option", "values"),
    [
        (("01/02/2024", "03/04/2024"), "date_order", {"dmy": "2024-04-03", "mdy": "2024-03-04"}),
        (("1,234", "2,345"), "decimal", {"comma": Decimal("2.345"), "point": 2345}),
        (("1.234", "2.345"), "decimal", {"comma": 2345}),
    ],
)
@pytest.mark.slow
def test_an_ambiguous_column_blocks_only_itself(tmp_path, cells, option, values):
    path = write(tmp_path / "t.csv", "n;unsure\n1;{}\n2;{}\n".format(*cells))
    with Session(Settings(db=[path])) as session:
        other, used, shown = (
            session.sql(f"SELECT {selected} FROM t").answer
            for selected in ("sum(n)", "max(unsure)", "*")
        )

    assert (other.rows.values, other.warnings) == (((3,),), ())
    assert (used.status, shown.rows.values[0]) == ("needs_input", (1, cells[0]))
    for message in (used.error, shown.warnings[0].message):
        assert "unsure" in message
        assert f"--{option.replace('_', '-')}" in message
    for choice, value in values.items():
        assert read(path, "SELECT max(unsure) FROM t", **{option: choice}).rows.values == (
            (value,),
        )


@pytest.mark.slow
def test_a_model_cannot_settle_an_ambiguity_and_a_saved_question_keeps_the_users_choice(
    nlsql, model, shop_env
):
    env = shop_env | {"NLSQL_DB": write(nlsql.folder / "t.csv", "d\n01/02/2024\n")}
    model.script(query("SELECT max(month(strptime(d, '%m/%d/%Y'))) FROM t"), say("{r1}"))
    assert nlsql("Month?", env=env).returncode == 6

    model.script(query("SELECT max(month(d)) FROM t", "{r1}"))
    nlsql("Which?", "--date-order", "dmy", "--save", "m", env=env)

    assert nlsql.json("run", "m")[1]["rows"] == [[2]]


@pytest.mark.slow
def test_a_late_surprise_in_a_large_file_is_read_like_an_early_one(tmp_path):
    cases = [
        ("7,x,2.50,2024-01-01,", "sum(amount)", Decimal("30002.5")),
        ("7,x,2.505,2024-01-01,", "sum(amount)", Decimal("30002.505")),
        ("7,x,N/A,2024-01-01,", "max(amount)", "N/A"),
        ("007,x,1,2024-01-01,", "min(n)", "007"),
        ("7,\tz ,1,2024-01-01 10:30:00,", "max(name || day)", "z2024-01-01 10:30:00"),
        ("7,x,1,2024-01-01,5", "sum(rare)", 5),
        ("7.5,x,1,2024-01-01,", "max(n)", Decimal("7.5")),
        ("7,x,1,31/01/2024,", "max(day)", "2024-01-31"),
        (",,,,", "count(*)", 20_000),
        ("7,x,1", "count(*)", 20_001),
    ]
    half = "1,some name or other,1.50,2024-01-01,\n"
    files = {
        f"t{at}.csv": f"n,name,amount,day,rare\n{half * 15_000}{late}\n{half * 5000}"
        for at, (late, _, _) in enumerate(cases)
    }

    with opened(tmp_path, files) as sql:
        for at, (late, value, expected) in enumerate(cases):
            assert (late, sql(f"SELECT {value} FROM t{at}").rows.values) == (late, ((expected,),))


def test_a_short_row_in_a_large_file_is_reported(nlsql):
    write(nlsql.folder / "t.csv", "k,m,n\n" + ("a,b,1\n" * 3000 + "a,b\n") * 2 + "a,b,1\n" * 99)

    assert "filled with NULL: 2" in nlsql("sql", "SELECT 1", "-d", "t.csv").stderr


@pytest.mark.slow
def test_a_file_is_loaded_again_only_if_it_changed_or_its_copy_is_damaged(nlsql):
    path = nlsql.folder / "t.csv"
    write(path, "n\n" + "1\n" * 40_000)

    def total():
        rows = nlsql.json("sql", "SELECT sum(n) FROM t", "-d", path)[1]["rows"]
        (copy,) = (nlsql.home / "cache/files").iterdir()
        return rows[0][0], copy, copy.stat().st_ino, copy.stat().st_mode & 0o777

    first = total()
    assert (total(), first[-1]) == (first, 0o600)
    first[1].write_bytes(b"damaged")
    assert total()[0] == 40_000
    write(path, "n\n" + "2\n" * 40_000)
    assert total()[0] == 80_000
    assert list((nlsql.home / "cache/working").iterdir()) == []


def test_a_query_can_touch_no_file_and_no_copy(tmp_path):
    path, other = (
        write(tmp_path / "t.csv", CLEAN),
        shutil.copy(tmp_path / "t.csv", tmp_path / "o.csv"),
    )
    attempts = [
        f"SELECT * FROM '{other}'",
        f"SELECT * FROM read_csv('{path}')",
        f"WITH c AS (COPY (SELECT 1) TO '{path}') SELECT 1",
        "DROP VIEW t",
        "SELECT * FROM nlsql_small.nlsql_stored_0_0",
        "SELECT * FROM nlsql_1.nlsql_stored_0",
    ]

    large = write(tmp_path / "large.csv", "n\n" + "1\n" * 40_000)

    with Session(Settings(db=[path, large])) as session:
        assert {session.sql(sql).answer.status for sql in attempts} == {"refused"}
    assert (tmp_path / "t.csv").read_text() == CLEAN


@pytest.mark.slow
def test_an_encoding_can_be_given(tmp_path):
    path = write(tmp_path / "t.csv", "k\nŁódź\n".encode("cp1250"))

    assert read(path, encoding="cp1250").rows.values == (("Łódź",),)
    with pytest.raises(UsageError, match="--encoding"):
        read(path, encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "t.csv is empty"),
        ("t.csv", "k,n\na,1\nSmith, J,2\nb,3\n", "Row 3 of t.csv has 3 cells"),
        ("t.csv", 'k,n\n"a,1\nb,2\n"c",3\n', "Row 2 of t.csv has a quote"),
        ("t.csv", "k," * 3000, "more than 2,000 columns"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-20], "damaged gzip"),
        ("t.xlsx", b"PK\3\4broken", "not a workbook"),
        ("t.jsonl", '{"a": 1}\n{"a": \n', "Cannot read t.jsonl: Malformed JSON"),
        ("t.sql", "-- dump\n/*!40101 SET NAMES utf8 */;\nDROP TABLE IF EXISTS `a`;\n", "SQL dump"),
        ("t.xls", "<html><table><tr><td>1</td></tr></table>", "HTML or XML"),
        ("t.zip", zipped({"a.pdf": "", "b.png": ""}), "holds no data file"),
        ("t.zip", zipped({"a.zip": zipped({"a.csv": CLEAN})}), "inside an archive"),
        ("t.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a database, a workbook"),
    ],
    ids=range(12),
)
@pytest.mark.slow
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(UsageError, match=message):
        read(write(tmp_path / name, content))


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(51 * 2**30)

    with pytest.raises(UsageError, match="larger than 50 GB"):
        read(tmp_path / "t.csv")


@pytest.mark.slow
def test_each_known_fault_is_read_right_or_named():
    cases = list(map(json.loads, (FIXTURES / "files.jsonl").read_text().splitlines()))
    # Where a file leaves room for doubt, these words must name it.
    doubts = {"outline.xlsx": "blank cells", "allna.csv": "only NA", "serial.csv": "count of days"}
    cases = [case for case in cases if case["file"] not in ("dump.sql", "pay.sqlite")]

    with Session(Settings(db=[str(FIXTURES / "files" / c["file"]) for c in cases])) as session:
        for case in cases:
            answer, file = session.sql(case["sql"]).answer, case["file"]
            if file in doubts:
                assert doubts[file] in answer.warnings[0].message
            else:
                assert (file, list(map(list, answer.rows.values))) == (file, case["rows"])
                assert case["message_is_enough"] or not answer.warnings
        names = " ".join(session.sql("FROM threehead").answer.rows.columns)
    assert ("Holiday" in names, "Business" in names) == (True, True)
    with pytest.raises(UsageError, match="is a SQL dump"):
        read(FIXTURES / "files/dump.sql")
    for sql in ("count(*) FROM pay WHERE made >= '2023-01-01'", "max(amount) FROM pay"):
        assert read(FIXTURES / "files/pay.sqlite", f"SELECT {sql}").warnings


@pytest.mark.slow
def test_times_with_offsets_stay_as_written_unless_a_zone_is_given(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    path = write(tmp_path / "t.csv", "a,b\n2024-01-31T20:00:00-05:00,2024-01-31T22:00:00Z\n")
    sql = "SELECT day(a), day(b), epoch(a - b) / 3600 FROM t"

    written, zoned = read(path, sql), read(path, sql, timezone="UTC")

    assert (written.rows.values, zoned.rows.values) == (((31, 31, -2),), ((1, 31, 3),))
    assert ("--timezone" in written.warnings[0].message, zoned.warnings) == (True, ())


@pytest.mark.slow
def test_a_parquet_folder_is_one_table_and_follows_its_files(nlsql):
    def add(partition, sql):
        (folder := nlsql.folder / "t" / partition).mkdir(parents=True)
        duckdb.sql(f"COPY ({sql}) TO '{folder}/part[0].parquet'")

    add("zip=01234/year=2023", "SELECT hash(i) AS h, 1 AS n FROM range(20000) t(i)")
    add("_temporary", "SELECT 5 AS n")
    sql = "SELECT zip, year, sum(n) FROM t GROUP BY ALL ORDER BY 2"
    assert nlsql.json("sql", sql, "-d", "t/")[1]["rows"] == [["01234", 2023, 20000]]

    add("zip=90210/year=2024", "SELECT 7 AS n")
    assert nlsql.json("sql", sql, "-d", "t")[1]["rows"][1] == ["90210", 2024, 7]
    (nlsql.folder / "t/_delta_log").mkdir()
    add("zip=90210/year=2025", "SELECT 7 AS n")
    assert "Delta Lake" in nlsql("sql", sql, "-d", "t").stderr


def test_parts_with_different_columns_are_not_made_one_table(tmp_path):
    for name, columns in (("part-0", "1 AS id, 2 AS n"), ("part-1", "1 AS id, 'a' AS name")):
        duckdb.sql(f"COPY (SELECT {columns}) TO '{tmp_path}/{name}.parquet'")

    with pytest.raises(UsageError, match="different columns"):
        read(tmp_path)


def test_an_archive_gives_a_table_for_each_file(tmp_path):
    path = write(tmp_path / "t.zip", zipped({"a.csv": "n\n1\n", "../b.json": '[{"n": 2}]'}))

    assert read(path, "SELECT a.n + b.n FROM a, b").rows.values == ((3,),)


@pytest.mark.slow
def test_json_keys_that_differ_only_in_case_lose_nothing(tmp_path):
    files = {
        "nested.json": '[{"m": {"Size": 1}}, {"m": {"size": 2}}]',
        "top.json": '[{"n": 1}, {"N": 2}]',
        "together.json": '[{"id": 1, "m": {"Size": 1, "size": 2}}]',
    }

    with opened(tmp_path, files) as sql:
        assert sql("SELECT sum(m.size) FROM nested").rows.values == ((3,),)
        assert sql("SELECT sum(n) FROM top").rows.values == ((3,),)
        assert sql("SELECT m ->> 'Size', m ->> 'size' FROM together").rows.values == (("1", "2"),)


@pytest.mark.slow
def test_a_large_json_array_fits_in_the_default_memory(tmp_path):
    record = '{"id":1,"n":"n1","v":2,"a":1.5,"b":true}'
    path = write(tmp_path / "t.json", f"[{','.join([record] * 1_100_000)}]")

    assert read(path, "SELECT sum(v) FROM t").rows.values == ((2_200_000,),)


@pytest.mark.slow
def test_stray_quotes_late_in_a_long_tsv_swallow_no_rows(tmp_path):
    half = "a\tb\t1\n" * 6000
    path = write(tmp_path / "t.tsv", f'k\tm\tn\n{half}a\t"b\t1\na\tb\t1\na\t12"\t1\n{half}')

    assert read(path, "SELECT sum(n) FROM t").rows.values == ((12_003,),)
