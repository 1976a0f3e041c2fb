"""Many files: a folder, a pattern, and what a shell makes of one."""

import duckdb
import openpyxl
import pytest
from support.data import make_sqlite
from support.files import read, write
from support.program import Terminal
from support.scripted import titled

from nlsql.config import DatabaseSettings, Settings
from nlsql.errors import UsageError
from nlsql.session import Session

pytestmark = pytest.mark.slow
MONTHS = {
    "sales/jan.csv": "day,Amount,note\n2026-01-05,10,\n2026-01-06,1.5,\n",
    "sales/feb.csv": "amount,day,note\n20,2026-02-05,late\n",
    "sales/old/dec.csv": "day;amount;note;coupon\n2025-12-24;3,25;x;7\n",
    "sales/people.csv": "id,name,card\n1,Ada,K77\n",
    "sales/report.pdf": "%PDF",
    "sales/empty.csv": "",
    "sales/.hidden.csv": "day,amount,note\n2026-01-01,999,\n",
    "sales/~$open.xlsx": "lock",
}


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write(folder / name, content)


def tables(*db, **settings):
    with Session(Settings(db=list(map(str, db)), **settings)) as session:
        (database,) = session.databases.values()
        return {table.name: table.columns for table in database.schema.tables}


def test_like_files_are_one_table_and_only_changed_ones_are_read_again(nlsql):
    lay_out(nlsql.folder, MONTHS)
    sql = "SELECT file_name, sum(amount), max(note), max(coupon) FROM sales, people"
    sql += " GROUP BY 1 ORDER BY 1"

    first = nlsql("sql", "-d", "sales", "-f", "csv", sql)
    write(nlsql.folder / "sales/feb.csv", "amount,day,note\n21,2026-02-05,late\n")
    second = nlsql("sql", "-d", "sales/", "-f", "csv", sql)

    rows = ["feb.csv,20.00,late,", "jan.csv,11.50,,", "old/dec.csv,3.25,x,7"]
    assert first.stdout.splitlines()[1:] == rows
    assert "Loaded sales from 3 files in sales: 4 rows" in first.stderr
    assert "not data: empty.csv, report.pdf, ~$open.xlsx" in first.stderr
    assert "Warning: In sales, coupon is missing from feb.csv and jan.csv" in first.stderr
    assert ("Unchanged" in first.stderr, "again: 3 of 4 files" in second.stderr) == (False, True)
    assert "feb.csv,21.00" in second.stdout


@pytest.mark.parametrize(
    ("pattern", "total"), [("sales/*.csv", 31.5), ("sales/**/*.csv", 34.75), ("*/[fj]*", 31.5)]
)
def test_a_pattern_is_a_folder_of_what_it_matches(tmp_path, pattern, total):
    lay_out(tmp_path / "in", MONTHS)
    name = "sales" if pattern.startswith("sales") else '"in"'

    answer = read(tmp_path / "in" / pattern, f"SELECT sum(amount) FROM {name}")

    assert answer.rows.values == ((total,),)


def test_several_groups_are_named_after_their_files_and_sheets(tmp_path):
    for year in (2025, 2026):
        lay_out(tmp_path, {f"orders_{year}.csv": f"id,total\n1,{year}\n"})
        duckdb.sql(f"COPY (SELECT {year} AS refund) TO '{tmp_path}/{year}-refunds.parquet'")
        book = openpyxl.Workbook()
        for sheet in (book.active, book.create_sheet("Actual")):
            sheet.append(["cost"])
            sheet.append([year])
        book.save(tmp_path / f"plan{year}.xlsx")
    lay_out(tmp_path, {"products.csv": "id,name,price\n1,a,2\n", "tags.csv": "id,name\n1,b\n"})

    assert set(tables(tmp_path)) == {"orders", "refunds", "Sheet", "Actual", "products", "tags"}


@pytest.mark.parametrize(
    ("one", "other", "doubt"),
    [
        ("n\n1\n2\n", "n\n2\n1\n", "a.csv and b.csv hold the same rows"),
        ("n\n1\n", "n\n2026-01-01\n", "n is text, since its type differs"),
        ("n\n1\n", "n\n1\n", "a.csv and b.csv hold the same rows"),
        ("n\n5%\n", "n\n0.05\n", "n is in percent in a.csv"),
        ("n,x,y\n1,2,3\n", "n,x,y,z\n2,3,4,5\n", "If they hold different things"),
        ("n\n€1\n", "n\n$2\n", "n is in € or in $"),
    ],
)
def test_what_does_not_fit_together_is_warned_of(tmp_path, one, other, doubt):
    lay_out(tmp_path, {"t/a.csv": one, "t/b.csv": other})

    (warning,) = read(tmp_path / "t", "SELECT n FROM t").warnings

    assert doubt in warning.message


def test_a_workbook_with_a_further_sheet_stays_in_its_series(tmp_path):
    (tmp_path / "t").mkdir()
    for number in (1, 2):
        book = openpyxl.Workbook()
        for sheet in [book.active, book.create_sheet("Pivot")][:number]:
            sheet.append(["n"])
            sheet.append([number])
        book.save(tmp_path / f"t/{number}.xlsx")

    assert read(tmp_path / "t", "SELECT sum(n) FROM t").rows.values == ((3,),)


def test_a_series_holds_together_though_its_files_drift(tmp_path):
    book = openpyxl.Workbook()
    for row in (["OrderId", "at", "day"], [8, "2025-03-01T10:00:00-05:00"]):
        book.active.append(row)
    files = {
        "t/sales_jan.csv": "Order ID,day,at\n1,25/01/2025,2025-01-01T10:00:00Z\n",
        "t/sales_feb.csv.1": "order_id,Day\n2,03/02/2025\n",
        "elsewhere/sales_4.csv": "order_id,day\n4,\n",
        "t/sales_5.csv": "Bestellung,Tag\n16,\n",
    }
    lay_out(tmp_path, files)
    book.save(tmp_path / "t/sales_3.xlsx")
    (tmp_path / "t/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "t")

    answer = read(tmp_path / "t", 'SELECT sum(order_id), max(day), max("at") - min("at") FROM t')

    warnings = " ".join(warning.message for warning in answer.warnings)
    assert answer.rows.values[0][:2] == (15, "2025-02-03")
    assert ("sales_5.csv are in another" in warnings, "offsets differ" in warnings) == (True, True)


def test_offsets_that_differ_by_column_are_warned_of_as_in_one_file(tmp_path):
    flight = "left_at,landed_at\n2024-01-0{0}T10:00:00-05:00,2024-01-0{0}T22:00:00Z\n".format
    lay_out(tmp_path, {"t/a.csv": flight(1), "t/b.csv": flight(2)})

    answer = read(tmp_path / "t", "SELECT landed_at - left_at FROM t")

    assert ["offsets differ" in warning.message for warning in answer.warnings] == [True]


@pytest.mark.parametrize(
    ("choice", "cause"),
    [("t/*.json", "matches no data file"), ("t", "b.csv is HTML.* give --db a pattern")],
)
def test_nothing_or_a_broken_file_is_an_error(tmp_path, choice, cause):
    lay_out(tmp_path, {"t/a.csv": "n\n1\n", "t/b.csv": "<html>Please log in</html>"})

    with pytest.raises(UsageError, match=cause):
        read(tmp_path / choice)


@pytest.mark.parametrize(
    ("entry", "choice", "table"),
    [
        ({"url": "t/a.csv", "secret": ["a.pay"]}, "t", "t"),
        ({"url": "t", "secret": ["t.pay"]}, "t/a.csv", "a"),
        ({"url": "t", "secret": ["t.pay"]}, "t/*.csv", "t"),
        ({"url": "t/*.csv", "secret": ["t.pay"]}, "t", "t"),
        ({"url": "t", "secret": ["a.pay"]}, "own", "t"),
    ],
)
def test_a_secret_holds_however_its_file_is_reached(tmp_path, monkeypatch, entry, choice, table):
    lay_out(tmp_path, {"t/a.csv": "who,pay\nAda,1\n", "t/0.csv": "who,pa_y\nBo,2\n"})
    monkeypatch.chdir(tmp_path)

    columns = tables(choice, databases={"own": DatabaseSettings(**entry)})[table]

    assert [column.name for column in columns if column.is_secret] in (["pay"], ["pa_y"])


def test_an_excluded_file_is_not_shown_among_others(tmp_path):
    lay_out(tmp_path, {"a.csv": "pay\n1\n", "b.csv": "pay\n2\n", "c.csv": "x,y\n1,2\n"})
    own = DatabaseSettings(url=str(tmp_path), exclude=["a"])

    assert set(tables("own", databases={"own": own})) == {"c"}


@pytest.mark.parametrize("others", [["pay_2.csv"], ["pay_2.csv", "x1.tsv", "x2.tsv"], []])
@pytest.mark.parametrize("name", ["hr", "pay"])
def test_other_files_do_not_undo_an_exclusion(tmp_path, others, name):
    lay_out(tmp_path / "hr", {own: f"{own[0]}\n1\n" for own in ["pay_1.csv", *others]})
    own = DatabaseSettings(url=str(tmp_path / "hr"), exclude=[name])

    assert set(tables("own", databases={"own": own})) <= {"x"}


def test_a_file_of_the_folder_is_not_written_over(nlsql):
    lay_out(nlsql.folder, MONTHS)

    done = nlsql("sql", "-d", "sales", "SELECT 1", "-o", "sales/jan.csv")

    assert (done.returncode, "is being read" in done.stderr) == (2, True)


def test_the_repl_notices_a_new_file(nlsql):
    lay_out(nlsql.folder, {"t/a.csv": "n\n100\n", "t/b.csv": "n\n20\n"})
    terminal = Terminal(nlsql, {"NLSQL_DB": "t"})

    write(nlsql.folder / "t/c.csv", "n\n3\n")
    terminal.enter("SELECT sum(n) FROM t", "123")
    terminal.process.close()

    assert "from 3 files" in terminal.text


@pytest.mark.parametrize("question", [["How many?"], ["sales", "in", "all?"]])
def test_every_file_that_the_shell_expanded_is_loaded(nlsql, model, shop_env, question):
    lay_out(nlsql.folder, {"a.csv": "n\n1\n", "b c.csv": "n\n2\n", "sales/x": ""})
    model.script(titled('SELECT a.n + b.n FROM a, "b c" b'))

    _, record = nlsql.json("-d", "a.csv", "b c.csv", *question, env=shop_env)

    assert (record["question"], record["rows"]) == (" ".join(question), [[3]])


def test_a_pattern_of_databases_opens_each(tmp_path):
    for name in "ab":
        make_sqlite(tmp_path / f"{name}.db", "CREATE TABLE t (n); INSERT INTO t VALUES (1)")

    assert read(tmp_path / "*.db", "SELECT * FROM a.t, b.t").rows.values == ((1, 1),)


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["2025/orders.csv", "2026/orders.csv"], {"orders_2025", "orders_2026"}),
        (["eu/raw/t.csv", "us/raw/t.csv", "t.tsv"], {"t_raw_eu", "t_raw_us", "t"}),
        (["t.csv", "t.tsv"], {"t_csv", "t_tsv"}),
    ],
)
def test_namesakes_are_named_by_what_differs(tmp_path, files, names):
    lay_out(tmp_path, dict.fromkeys(files, "n\n1\n"))

    assert set(tables(*(tmp_path / file for file in files))) == names


def test_saved_questions_keep_the_names_that_they_were_written_for(nlsql, model, shop_env):
    lay_out(nlsql.folder, {"eu/orders.csv": "n\n1\n", "us/orders.csv": "n\n22\n"})
    write(
        nlsql.folder / "old.toml",
        'version = 1\ndb = ["eu/orders.csv", "us/orders.csv"]\n'
        '[[steps]]\nid = "r1"\ntool = "run_sql"\nsql = "SELECT n FROM orders_2"\n',
    )
    model.script(titled("SELECT n FROM orders_us"))
    nlsql("-d", "eu/orders.csv", "us/orders.csv", "N?", "--save", "new.toml", env=shop_env)

    assert [nlsql.json("run", name)[1]["rows"] for name in ("old.toml", "new.toml")] == [[[22]]] * 2
