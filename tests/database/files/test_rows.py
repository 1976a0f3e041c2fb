"""Which rows of a file are data: totals, headers, outlines and tables that share a sheet."""

import io
import random

import pytest
import xlsxwriter
from support.files import opened, read, workbook, write
from support.scripted import query, say, titled

ITEMS = "k,n\na,10\nb,25\nc,40\n"
PAID = "day,text,n\n2024-03-01,lunch,30\n2024-03-02,fare,120\n2024-03-05,rent,850\n"


def lines(text):
    """A table on one line, with / between its rows."""
    return text.replace(" / ", "\n").replace(" // ", "\n\n") + "\n"


def with_formulas(*rows):
    """A workbook in which a pair is a formula and its saved result."""
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            for column, cell in enumerate(row):
                if isinstance(cell, tuple):
                    sheet.write_formula(at, column, cell[0], None, cell[1])
                else:
                    sheet.write(at, column, cell)
    return content.getvalue()


# Each has the count of its rows, and the sum of its column n.
CLEAR = {
    "longer_label": (ITEMS + "Total for the first quarter,75\n", 3, 75),
    "no_label": (ITEMS + ",75\n", 3, 75),
    "finnish": (ITEMS + "Yhteensä,75\n", 3, 75),
    "no_known_word": (
        lines("k,n,m / a,1043,911 / b,2571,80 / c,409,7013 / Cymru,4023,8004"),
        3,
        4023,
    ),
    "on_top": (lines("k,n,m / Wales,4023,8004 / a,1043,911 / b,2571,80 / c,409,7013"), 3, 4023),
    "statistics": (lines("k,n / a,81 / b,66 / c,93 / d,70 / Mean,77.5 / Min,66 / Max,93"), 4, 310),
    "months": (
        lines("k,n,m / id,0105, / Updated,05/04/2023, / 2023-02,94,A / 2023-01,95,A"),
        2,
        189,
    ),
    "quoted_note": (ITEMS + '\n"The yearbook" has more of this.\n', 3, 75),
    "codes": (lines("id,k,n / 01,, / 0101,a,1 / 0102,b,2 / 02,, / 0201,c,4 / 0202,d,8"), 4, 15),
    "phrases": (lines("k,n / a,1 / b,Not available / c,2 / d,unknown"), 4, 3),
    "paired_quotes": (lines('k,n / "Al" Y,1 / b,2'), 2, 3),
    "table_without_a_gap": (ITEMS + "Returns\nitem,units\nDesk,4\nLamp,2\n", 3, 75),
    "equal_groups": (
        lines(
            "r,k,n / A,a,12.3 / A,b,87.7 / A,Total,100 / "
            + " / ".join(f"B,k{at},{n}" for at, n in enumerate([10.1, 20.2, 30.3, 5.4, 11.5, 22.5]))
            + " / B,Total,100"
        ),
        8,
        200,
    ),
    "staggered": (lines(",n,m / Region,, / N,11,25 / S,52,16"), 2, 63),
    "tabs_that_align": ("k\t\tn\tm\nAl\t\t3\t1\nChristopher\t4\t2\n", 2, 7),
    "conditional_sum": (
        with_formulas(
            ["k", "m", "n"],
            ["a", "p", 1],
            ["b", "q", 2],
            ["c", "p", ('=SUMIF(B2:B3,"p",C2:C3)', 1)],
        ),
        2,
        3,
    ),
    "in_the_date_column": (PAID + "Kaikki kulut,,1000\n", 3, 1000),
    "rounded": (lines("k,n,rate / a,10.4,2 / b,25.4,4 / c,40.4,9 / Total,76.3,5"), 3, 76.2),
    "german": (lines("k;n / a;1.200,50 / b;3 / c;10 / Summe;1.213,50"), 3, 1213.5),
    "average_first": (ITEMS + "Average,25\nTotal,75\n", 3, 75),
    "average_alone": (ITEMS + "Mittelwert,25.0\n", 3, 75),
    "extremes": (ITEMS + "Total,75\nMax,40\nMin,10\nCount,3\n", 3, 75),
    "subtotals": (
        lines("r,k,n / N,a,1 / N,b,2 / N Total,,3 / S,c,4 / S Total,,4 / Grand Total,,7"),
        3,
        7,
    ),
    "unlabelled_subtotals": (lines("r,k,n / N,a,1 / N,b,5 / ,,6 / S,c,4 / S,d,9 / ,,13"), 4, 19),
    "subtotals_above": (
        lines("k,n / North,63 / a,11 / b,22 / c,30 / South,124 / d,57 / e,67 / Grand Total,187"),
        5,
        187,
    ),
    "dated_subtotals": (
        lines(
            "day,k,n / 2024-01-01,a,5 / 2024-01-01,b,7 / 2024-01-01,Total,12 / "
            "2024-01-02,a,1 / 2024-01-02,b,3 / 2024-01-02,Total,4"
        ),
        4,
        16,
    ),
    "group_label_alone": (
        lines("r,k,n / N,a,11 / N,b,23 / N,,34 / S,c,41 / S,d,17 / S,,58"),
        4,
        92,
    ),
    "quarters": (
        lines("k,n / Jan,100 / Feb,130 / Mar,170 / Q1,400 / Apr,210 / May,220 / Jun,260 / Q2,690"),
        6,
        1090,
    ),
    "to_date": (ITEMS + "YTD,75\n", 3, 75),
    "balanced": (lines("k,n / a,10 / b,-10 / Total,0"), 2, 0),
    "durations": (lines("k,t,n / a,8:00,1 / b,7:30,1 / c,9:15,1 / Total,24:45,"), 3, 3),
    "a_category": (
        lines("sex,y,n / Total,2023,9 / Total,2024,14 / M,2023,4 / M,2024,6 / F,2023,5 / F,2024,8"),
        4,
        23,
    ),
    "two_breakdowns": (
        lines(
            "k,n / Country,28329 / East,10007 / West,18322 / a,1201 / b,7303 / c,4405 / d,5507 / "
            "e,6609 / f,3304"
        ),
        6,
        28329,
    ),
    "formulas": (
        with_formulas(["k", "n"], ["a", 10], ["b", 20], ["Zgjedhje", ("=MAX(B2:B3)", 20)]),
        2,
        30,
    ),
    "formulas_without_results": (workbook(["k", "n"], ["a", 1], ["b", 2], ["x", "=B2+B3"]), 2, 3),
    "metadata": (
        lines("day,n,m / Unit,t,kg / Count,2,2 / Code,A1,B2 / 2024-01-01,5,6 / 2024-02-01,7,8"),
        2,
        12,
    ),
    "three_header_rows": (lines(",2024,, / ,Sales,,Costs / k,n,m,m / a,1,2,3 / b,4,5,6"), 2, 5),
    "details_above": (
        lines("Name:,Ann / Balance:,12 // day,n / 2024-01-01,5 / 2024-01-02,7"),
        2,
        12,
    ),
    "headings": (lines("k,n / MEN, / young,1 / old,2 / WOMEN, / young,3 / old,4"), 4, 10),
    "wide_colons_above": (
        lines("账号：,123 / 期初：,50 / 期末：,70 / 笔数：,3 // k,n / a,10 / b,25 / c,40"),
        3,
        75,
    ),
    "wide_colons_in_headings": (lines("k,n / 男：, / a,1 / b,2 / 女：, / c,4 / d,8"), 4, 15),
    "wide_colon_below": (ITEMS + "\n制表人：张三,\n", 3, 75),
    "titles_and_headers_again": (
        lines("North / k,n / a,1 / b,2 // South / k,n / c,4 / d,8"),
        4,
        15,
    ),
    "second_lines": (
        lines(
            "day,text,n / 2024-01-01,a,1 / ,more, / 2024-01-02,b,2 / ,more, / "
            "2024-01-03,c,4 / ,more,"
        ),
        3,
        7,
    ),
    "side_by_side": (lines("k,n,,who,pay / a,1,,Ann,30 / b,2,,Bo,40 / c,4,,,"), 3, 7),
}
ORDINARY = {
    "a_firm": (lines("k,n / BP,200 / Total,180 / Shell,300"), 3, 680),
    "the_last_firm": (lines("k,n / BP,200 / Shell,300 / Total,180"), 3, 680),
    "the_largest_firm": (lines("k,n / Total,310 / BP,200 / Shell,300 / Eni,90"), 4, 900),
    "a_fuel_station": (PAID + "2024-03-06,Total,60\n", 4, 1060),
    "a_transfer": (PAID + "2024-03-06,transfer,1000\n", 4, 2000),
    "a_ministry": (lines("k,n / Health,10 / Law,30 / Culture and Media,20 / Work,5"), 4, 65),
    "one_two_three": (lines("k,n / a,10 / b,20 / c,30"), 3, 60),
    "fibonacci": (lines("k,n / a,1 / b,1 / c,2 / d,3 / e,5 / f,8 / g,13"), 7, 33),
    "flags": (lines("k,n / a,1 / b,0 / c,1 / d,0 / e,1 / f,0 / g,1"), 7, 4),
    "a_running_total": (
        with_formulas(["n", "m"], [1, 1], [2, ("=SUM(A2:A3)", 3)], [4, ("=B3+A4", 7)]),
        3,
        7,
    ),
    "a_filled_gap": (
        with_formulas(["y", "n", "m"], [1, 2, 1], [2, ("=AVERAGE(B2,B4)", 3), 1], [3, 4, 1]),
        3,
        9,
    ),
    "a_tax": (with_formulas("kn", ["a", 40], ["b", 60], ["tax", ("=SUM(B2:B3)*0.1", 10)]), 3, 110),
    "a_forecast": (
        with_formulas(
            "kn", ["a", 2], ["b", 6], ["c", ("=AVERAGE(B2:B3)", 4)], ["d", ("=AVERAGE(B3:B4)", 5)]
        ),
        4,
        17,
    ),
    "absent": (lines("k,n,m,l / Ann,,, / Bo,4,5,6 / Cy,2,7,9 / Di,,, / Ed,8,1,1"), 5, 14),
    "a_brand": (lines("k,n / Nike,90 / Puma,70 / New Balance,80"), 3, 240),
    "notes": (lines("note,k,n / Audit,Day,1 / ,Night,2 / Storm,Day,4 / ,Night,8"), 4, 15),
    "missing_labels": (lines("r,k,n / N,a,1 / ,b,2 / N,c,4 / S,d,8 / ,e,16"), 5, 31),
    "missing_first": (lines("k,n,m / a,, / b,1, / c,, / d,2,3"), 4, 3),
    "pending": (lines("day,k,n / Pending,a,1 / 2024-01-01,b,2 / 2024-01-02,c,4"), 3, 7),
    "like_sql": (lines("use case,n / a,2 / b,4"), 2, 6),
    "a_gap": (lines("k,n / a,1 / b,2 // c,4 / d,8"), 4, 15),
    "years_as_values": (lines("k,n,m / a,2001,2005 / b,17,3 / c,1,2"), 3, 2019),
}
# Then the same for --layout plain and for --layout report.
DOUBTFUL = {
    "wrong_total": (PAID + "\nGBP total,,1400\n", 1000, 2400, 1000),
    "year_to_date": (ITEMS + "\nYear to date,65\n% change,5\n", 75, 145, 75),
    "balance": (PAID + "2024-03-31,Closing balance,4000\n", 5000, 5000, 1000),
    "coincidence": (lines("k,n / a,10 / b,20 / c,30 / d,60"), 120, 120, 60),
    "balanced_budget": (
        lines("k,n / rent,1043 / food,2571 / car,409 / salary,4023"),
        4023,
        8046,
        4023,
    ),
    "weighted_mean": (ITEMS + "National average,31\n", 106, 106, 75),
    "stray": (PAID + ",,4000\n", 1000, 5000, 1000),
    "amount_due": (PAID + "\n,Zu zahlen,1200\n", 1000, 2200, 1000),
    "undated": (PAID + ",Zu zahlen,1200\n", 2200, 2200, 1000),
    "tax_below": (ITEMS + "Subtotal,75\nTax,15\n", 90, 165, 75),
}


def named(cases):
    return {
        f"{name}.{'xlsx' if isinstance(content, bytes) else 'csv'}": content
        for name, (content, *_) in cases.items()
    }


@pytest.fixture(scope="module")
def sql(tmp_path_factory):
    with opened(tmp_path_factory.mktemp("rows"), named(CLEAR | ORDINARY | DOUBTFUL)) as run:
        yield run


@pytest.mark.xdist_group("rows")
class TestSamples:
    @pytest.mark.parametrize("name", CLEAR | ORDINARY)
    def test_all_the_data_counts_and_nothing_else(self, sql, name):
        answer = sql(f"SELECT count(*), sum(n)::DOUBLE FROM {name}")

        assert (answer.rows.values, answer.warnings) == (((CLEAR | ORDINARY)[name][1:],), ())

    @pytest.mark.parametrize("name", DOUBTFUL)
    def test_a_doubt_names_its_row_and_the_option(self, sql, name):
        answer = sql(f"SELECT sum(n) FROM {name}")

        assert answer.rows.values == ((DOUBTFUL[name][1],),)
        assert all(word in answer.warnings[0].message for word in (" row", "--layout"))

    @pytest.mark.parametrize(
        ("text", "rows"),
        [
            ("FROM extremes_totals", [("Total", 75), ("Max", 40), ("Min", 10), ("Count", 3)]),
            (
                "SELECT section, sum(n) FROM headings GROUP BY 1 ORDER BY 1",
                [("MEN", 3), ("WOMEN", 7)],
            ),
            ("SELECT sum(n) FROM titles_and_headers_again WHERE section = 'North'", [(3,)]),
            ("SELECT text FROM second_lines LIMIT 1", [("a more",)]),
            ("FROM side_by_side_2", [("Ann", 30), ("Bo", 40)]),
            ("SELECT count(r) FROM missing_labels", [(3,)]),
            ('SELECT "2024 Sales m", "2024 Costs m" FROM three_header_rows LIMIT 1', [(2, 3)]),
        ],
    )
    def test_what_is_no_row_of_data_keeps_its_meaning(self, sql, text, rows):
        assert list(sql(text).rows.values) == rows


@pytest.mark.parametrize(("layout", "at"), [("plain", 2), ("report", 3)])
@pytest.mark.slow
def test_the_layout_option_settles_each_doubt(tmp_path, layout, at):
    with opened(tmp_path, named(DOUBTFUL), layout=layout) as sql:
        for name, case in DOUBTFUL.items():
            answer = sql(f"SELECT sum(n) FROM {name}")
            assert (name, answer.rows.values, answer.warnings) == (name, ((case[at],),), ())


@pytest.mark.slow
def test_a_label_is_filled_in_only_where_more_than_blanks_says_so(tmp_path):
    outlines = {
        "repeats": "y,k,n / 2023,Jan,1 / ,Feb,2 / 2024,Jan,4 / ,Feb,8",
        "subtotals": "y,k,n / 2023,a,1 / ,b,2 / ,Total,3 / 2024,c,4 / ,d,8 / ,Total,12",
        "own_rows": "y,k,n / 2023,, / ,a,1 / ,b,2 / 2024,, / ,c,4 / ,d,8",
        "apart": "y,k,n / 2023,a,1 / ,b,2 // 2024,c,4 / ,d,8",
        "two_levels": "y,q,k,n / 2023,H1,a,1 / ,,b,0 / ,H2,a,2 / ,,b,0 / 2024,H1,a,4 / ,,b,0 / "
        ",H2,a,8 / ,,b,0",
        "unsure": "y,k,n / 2023,a,1 / ,b,2 / 2024,c,4 / ,d,8",
    }
    of_2024 = "SELECT sum(n) FROM {} WHERE y = 2024".format
    with opened(tmp_path, {f"{name}.csv": lines(text) for name, text in outlines.items()}) as sql:
        *sure, unsure = (sql(of_2024(name)) for name in outlines)
    settled = read(tmp_path / "unsure.csv", of_2024("unsure"), layout="report")

    assert {(answer.rows.values, answer.warnings) for answer in [*sure, settled]} == {
        (((12,),), ())
    }
    assert unsure.rows.values == ((4,),)
    assert "--layout report" in unsure.warnings[0].message


def test_versions_of_one_table_are_told_apart_and_warned_of(tmp_path):
    text = lines("Dollars / k,n / a,1 / b,2 // Euros / k,n / a,4 / b,8")

    answer = read(write(tmp_path / "t.csv", text), "SELECT sum(n) FROM t WHERE section = 'Euros'")

    assert answer.rows.values == ((12,),)
    assert "Filter on section" in answer.warnings[0].message


@pytest.mark.slow
def test_a_file_of_words_may_have_no_header(tmp_path):
    path = write(tmp_path / "t.csv", "Ann,Leeds\nBo,York\n")

    named = write(tmp_path / "named.csv", "Name,City\nBo,York\n")

    assert "--layout no-header" in read(path).warnings[0].message
    assert len(read(path, layout="no-header").rows.values) == 2
    assert read(named, "FROM named").warnings == ()


@pytest.mark.slow
def test_ordinary_tables_of_small_numbers_lose_no_row(tmp_path):
    chance, files = random.Random(1), {}
    for number in range(150):
        most, width = chance.choice([1, 3, 10, 100]), chance.randint(1, 4)
        rows = [
            [f"item {at}", *(str(chance.randint(0, most)) for _ in range(width))]
            for at in range(chance.choice([3, 5, 8, 30]))
        ]
        files[f"t{number}.csv"] = "\n".join(map(",".join, ["kabcd"[: width + 1], *rows]))

    with opened(tmp_path, files) as sql:
        counts = sql(" UNION ALL ".join(f"SELECT count(*) FROM {name[:-4]}" for name in files))

    assert [n for (n,) in counts.rows.values] == [text.count("\n") for text in files.values()]


LONG = "".join(f"{'NS'[at // 4000]},shop {at},{at % 7}\n" for at in range(8000)).splitlines(True)
HALF, WHOLE = sum(at % 7 for at in range(4000)), sum(at % 7 for at in range(8000))
NORTH, SOUTH = "".join(LONG[:4000]), "".join(LONG[4000:])
ENDINGS = {
    "total": f"{NORTH}{SOUTH}Total,,{WHOLE}\nAverage,,3.00\n",
    "plain_total": f"{NORTH}{SOUTH}UK,Britain,{WHOLE}\n",
    "footnote": f'{NORTH}{SOUTH}\n"Source: the till,\nas of today"\n',
    "subtotals": f"{NORTH}N total,,{HALF}\n{SOUTH}S total,,{WHOLE - HALF}\n",
    "header_again": f"{NORTH}r,k,n\n{SOUTH}",
    "second_table": f"{NORTH}{SOUTH}\nwho,pay\nAnn,5\nBo,7\n",
    "blank_rows": f"{NORTH},,\n\n{SOUTH},,\n",
    "headings": f"North:,,\n{NORTH}\nSouth:,,\n{SOUTH}",
}


@pytest.mark.slow
def test_a_long_table_is_read_like_a_short_one(tmp_path):
    files = {f"{name}.csv": f"Sales\n\nr,k,n\n{rows}" for name, rows in ENDINGS.items()}
    rows = [row.split(",") for row in ENDINGS["subtotals"].splitlines()]
    once = ENDINGS["subtotals"].replace("\nN,", "\n,").replace("\nS,", "\n,")
    files["outline.csv"] = "r,k,n\n" + once.replace(",shop 4000", "S,shop 4000")
    files["sheet.xlsx"] = with_formulas("rkn", *([r, k, int(n)] for r, k, n in rows))

    with opened(tmp_path, files) as sql:
        for name in [*ENDINGS, "sheet", "outline"]:
            answer = sql(f"SELECT count(*), sum(n) FROM {name}")
            assert (name, answer.rows.values, answer.warnings) == (name, ((8000, WHOLE),), ())
        assert sql("SELECT count(*) FROM outline WHERE r = 'S'").rows.values == ((4000,),)
        assert sql("SELECT sum(pay) FROM second_table_2").rows.values == ((12,),)


@pytest.mark.slow
def test_too_many_totals_to_check_are_all_kept_and_warned_of(tmp_path):
    rows = (f"{at},M,{at % 9 + 1}\n{at},F,3\n{at},Total,{at % 9 + 4}\n" for at in range(51_000))
    path = write(tmp_path / "t.csv", "area_id,sex,n\n" + "".join(rows))

    answer = read(path, "SELECT count(*) FROM t WHERE sex = 'Total'")

    assert answer.rows.values == ((51_000,),)
    assert "too many to check" in answer.warnings[0].message


@pytest.mark.slow
def test_any_jumble_of_cells_is_loaded(tmp_path):
    chance = random.Random(2)
    cells = ",,a,Total,Average,x,..,1,2,0,-5,2024,1.5,1e+999,12%,5 (1),31/01/24,2024-02,8:00,Unit"
    cells = [*cells.split(","), "Source: a b c", "2024-01-31T10:00Z", "dob", "１２"]
    files = {}
    for number in range(120):
        columns = [chance.sample(cells, 3) for _ in range(chance.randint(2, 5))]
        rows = ([chance.choice(own) for own in columns] for _ in range(chance.randint(1, 9)))
        files[f"t{number}.csv"] = "\n".join(map(";".join, ["kabcd"[: len(columns)], *rows]))

    with opened(tmp_path, files) as sql:
        counts = sql(" UNION ALL ".join(f"SELECT count(*) FROM {name[:-4]}" for name in files))

    assert len(counts.rows.values) == len(files)


def test_the_model_is_told_what_was_left_out_and_none_of_its_text(nlsql, model, shop_env):
    write(nlsql.folder / "t.csv", f"Statement of Ann Lee\n\n{ITEMS}Total,75\n")
    model.script(titled("SELECT sum(n) FROM t"))

    nlsql("How many?", "-d", "t.csv", env=shop_env)

    told = str(model.requests)
    assert ("now in t_totals" in told, "row 1" in told, "Ann Lee" in told) == (True, True, False)


@pytest.mark.slow
def test_what_is_split_from_a_table_shares_its_settings(nlsql, model, shop_env):
    path = write(nlsql.folder / "t.csv", f"{ITEMS}Total,75\n\nwho,n\nAnn,4321\nBo,7\n")
    both = "SELECT n FROM t_totals UNION ALL SELECT n FROM t_2"
    model.script(query(both), say("They are hidden."))

    nlsql.configure(f'[databases.d]\nurl = "{path}"\nsecret = ["t.n"]\n')
    nlsql("Which?", "-d", "d", env=shop_env)
    assert (len(model.requests), "4321" in str(model.requests)) == (2, False)
    for setting, status in (("exclude", "refused"), ("include", "answered")):
        nlsql.configure(f'[databases.d]\nurl = "{path}"\n{setting} = ["t"]\n')
        assert nlsql.json("sql", both)[1]["status"] == status
