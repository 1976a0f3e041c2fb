"""Files to send on: reports, workbooks, pictures and Parquet."""

import datetime
import re
import sys
from base64 import b64decode
from decimal import Decimal
from xml.etree import ElementTree

import openpyxl
import pyarrow.parquet
import pytest
from markdown_it import MarkdownIt
from support.scripted import query, say
from support.servers import find

from nlsql.core.results import Rows
from nlsql.output.charts.choice import choose_chart

BY_CUSTOMER = """SELECT c.name, sum(o.amount) AS sales
FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY 1 ORDER BY 2 DESC"""
COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})"
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script></td>{{ 7 * 7 }}'


def labels(svg):
    return [own.text for own in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find("chromium", "chromium"))
        yield browser.new_context(offline=True, bypass_csp=True).new_page()


@pytest.mark.slow
def test_in_a_browser_a_figure_leads_to_its_cell_and_markup_stays_text(
    nlsql, shop_env, model, page
):
    sql = f"""{COUNTING.format(150)} SELECT CASE i WHEN 1 THEN '{MARKUP}' ELSE 'shop ' || i END
        AS "<b>name", sum(amount) + i AS sales FROM n, orders GROUP BY i ORDER BY i"""
    wording = "**That shop** sold {r1[140].sales}, or {r1[140].sales - r1[2].sales} more than "
    wording += "shop 2. <i>So</i> [see](http://localhost/)"
    model.script(query(sql), say(wording))
    done = nlsql(f"Sales of {MARKUP}?", "-o", "r.html", "--chart", "bar", env=shop_env)
    assert done.returncode == 0, done.stderr
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    page.goto(address := (nlsql.folder / "r.html").as_uri())
    assert not page.locator("pre").is_visible()
    page.get_by_role("link", name="8,560").first.click()

    cell = page.locator(":target")
    assert cell.locator("..").locator("td").all_inner_texts() == ["shop 140", "8,560"]
    assert 0 <= cell.bounding_box()["y"] < page.viewport_size["height"]
    assert page.locator("pre").is_visible()
    assert "sum(amount) + i" in page.locator("pre").inner_text()
    page.get_by_role("link", name="138").click()
    assert "8,422" in page.locator(":target").inner_text()
    assert page.title().startswith("Sales of <img")
    assert page.locator("td").first.inner_text() == MARKUP
    assert page.locator("script, i, th b, td *, a[href^=http]").count() == 0
    assert page.locator(".answer strong").inner_text() == "That shop"
    assert "The first 100 of 150 rows" in page.inner_text("body")
    assert page.locator("figure img").evaluate("own => own.naturalWidth") > 0
    assert [own for own in requests if not own.startswith("data:")] == [address]


def test_a_saved_question_makes_every_file_with_no_model(nlsql, shop):
    nlsql("sql", BY_CUSTOMER, "--db", shop, "--save", "sales")

    for extension in ("html", "svg", "png", "xlsx", "parquet"):
        assert nlsql("run", "sales", "-o", f"out.{extension}").returncode == 0

    report = (nlsql.folder / "out.html").read_text()
    assert all(own in report for own in ("5,099.50", "<title>sales</title>"))
    assert str(shop.parent) not in report
    embedded = b64decode(re.search('src="data:image/svg.xml;base64,(.*?)"', report)[1])
    for picture in (embedded, (nlsql.folder / "out.svg").read_bytes()):
        assert {"Studio 54", "王芳", "5,099.50"} <= set(labels(picture))
    assert (nlsql.folder / "out.png").read_bytes().startswith(b"\x89PNG")
    sheet = openpyxl.load_workbook(nlsql.folder / "out.xlsx").active
    assert (sheet["B2"].value, sheet._charts[0].y_axis.scaling.min) == (5099.5, 0)
    assert pyarrow.parquet.read_table(nlsql.folder / "out.parquet")["sales"][0].as_py() == 5099.5


def test_a_second_output_is_refused(nlsql, shop_env):
    done = nlsql("sql", BY_CUSTOMER, "-o", "a.html", "--output=a.xlsx", env=shop_env)

    assert (done.returncode, list(nlsql.folder.glob("a.*"))) == (2, [])


def test_a_picture_of_nothing_is_refused_and_leaves_the_old_file(nlsql, shop_env):
    (old := nlsql.folder / "out.svg").write_text("old")

    done = nlsql("sql", "SELECT name FROM customers", "-o", old, env=shop_env)

    assert (done.returncode, old.read_text()) == (1, "old")
    assert "a column of amounts" in done.stderr


def test_a_picture_says_when_no_font_has_its_letters(nlsql, shop_env):
    tangut = "\U00017000"

    lacking = nlsql("sql", f"VALUES ('{tangut}', 2), ('b', 1)", "-o", "a.png", env=shop_env)
    latin = nlsql("sql", "VALUES ('é', 2), ('b', 1)", "-o", "b.png", env=shop_env)

    assert ("No font" in lacking.stderr, latin.stderr) == (True, "")


def test_without_the_extra_a_report_has_no_chart_and_a_picture_is_refused(
    nlsql, shop_env, monkeypatch
):
    monkeypatch.setitem(sys.modules, "vl_convert", None)

    report = nlsql("sql", BY_CUSTOMER, "-o", "r.html", env=shop_env)
    picture = nlsql("sql", BY_CUSTOMER, "-o", "r.png", env=shop_env)

    assert (report.returncode, picture.returncode) == (0, 2)
    assert all("charts extra" in own.stderr for own in (report, picture))
    assert "<figure" not in (nlsql.folder / "r.html").read_text()


def test_a_workbook_has_each_result_real_dates_a_chart_and_the_answer(nlsql, shop_env, model):
    days = "SELECT placed_on, amount FROM orders ORDER BY 1"
    model.script(
        query("SELECT count(*) AS orders FROM orders"),
        query(days),
        say("There were {r1} orders. On {r2[1].placed_on} the amount was {r2[1].amount}."),
    )

    done = nlsql("=What were the orders?", "-o", "out.xlsx", env=shop_env)

    book = openpyxl.load_workbook(nlsql.folder / "out.xlsx")
    main, about = book.worksheets[0], dict(book["About"].values)
    assert (done.returncode, book.sheetnames) == (0, ["Result", "r1", "About"])
    assert [own.value for own in main[2]] == [datetime.datetime(2026, 10, 3), 50.5]
    assert [own.number_format for own in main[2]] == ["yyyy-mm-dd", "#,##0.00"]
    assert (main.freeze_panes, main.column_dimensions["A"].width > 10) == ("A2", True)
    assert [own.series[0].val.numRef.f for own in main._charts] == ["Result!$B$2:$B$7"]
    assert main._charts[0].x_axis.number_format.formatCode == "yyyy-mm-dd"
    assert book["r1"]["A2"].value == 6
    assert (about["SQL of Result"], book["About"]["B1"].data_type) == (days, "s")
    assert about["Answer"].startswith("There were 6 orders")


def test_parquet_keeps_exact_types(nlsql):
    (nlsql.folder / "t.csv").write_text("n\n1\n")
    sql = """SELECT 12345678901234567.891::DECIMAL(20, 3) AS exact, 9007199254740993 AS id,
        DATE '2026-01-31' AS day, TIMESTAMPTZ '2026-01-31 12:00+00' AS moment, '007' AS code,
        NULL::DOUBLE AS missing, '\\xFF'::BLOB AS raw, [1, 2] AS list FROM t"""

    nlsql("sql", sql, "--db", "t.csv", "-o", "out.parquet")

    table = pyarrow.parquet.read_table(nlsql.folder / "out.parquet")
    assert list(table.to_pylist()[0].values()) == [
        Decimal("12345678901234567.891"),
        9007199254740993,
        datetime.date(2026, 1, 31),
        datetime.datetime(2026, 1, 31, 12, tzinfo=datetime.UTC),
        "007",
        None,
        b"\xff",
        [1, 2],
    ]
    assert [str(table[name].type) for name in ("exact", "missing")] == [
        "decimal128(20, 3)",
        "double",
    ]


@pytest.mark.parametrize(
    ("columns", "rows", "expected"),
    [
        ("month sales", [("2026-10", 3), ("2026-9", 1), ("2026-11", 2)], "line 1 3 2"),
        ("city sales", [("a", 1), ("b", None), ("c", -2), ("d", 5)], "bar 5 1 -2 None"),
        ("size orders", [("1-9", 1), ("10-99", 5), ("100+", 2)], "bar 1 5 2"),
        (
            "year city sales",
            [
                (year, city, year % 10 * n)
                for year in (2021, 2022, 2023)
                for n, city in enumerate("ab")
            ],
            "line 0 0 0 | 1 2 3",
        ),
        ("weight price", [(1.5, 9), (0.5, 4), (2.5, 7)], "scatter 9 4 7"),
        ("day n", [("Tuesday", 2), ("Sunday", 3), ("Monday", 1)], "bar 1 2 3"),
        (
            "city profit",
            [(f"c{n}", -99 if n == 5 else n % 2) for n in range(30)],
            f"bar {'1 ' * 14}{'0 ' * 10}-99",
        ),
        (
            "y m sales",
            [(y, m, m + y % 5) for y in (2025, 2026) for m in (1, 2, 3)],
            "line 1 2 3 | 2 3 4",
        ),
        ("month n", [("Jan", 1), ("Feb", 5), ("Mar", 2)], "bar 1 5 2"),
        ("quarter n", [("Q1", 1), ("Q2", 5), ("Q3", 2)], "bar 1 5 2"),
        ("day n", [("2026-01", 5), ("2026-02", 7), ("2026-06", 1), (None, 100)], "line 5 7 1"),
        ("total", [(5,)], None),
        ("name customer_id", [("a", 2), ("b", 1)], None),
        ("city sales", [], None),
    ],
)
def test_the_chart_follows_the_shape_of_the_rows(columns, rows, expected):
    chart = choose_chart(Rows(tuple(columns.split()), tuple(rows)))

    drawn = chart and " | ".join(" ".join(map(str, values)) for _, values in chart.series)
    assert (chart and f"{chart.kind} {drawn}") == expected


def test_a_line_keeps_the_order_of_the_rows(nlsql, shop_env):
    sql = "VALUES ('seen', 1), ('tried', 5), ('paid', 2)"

    nlsql("sql", sql, "--chart", "line", "-o", "out.svg", env=shop_env)

    assert labels((nlsql.folder / "out.svg").read_text())[:3] == ["seen", "tried", "paid"]


def test_float_noise_does_not_set_a_columns_decimals(nlsql, shop_env):
    nlsql("sql", "VALUES ('a', -16.83), ('b', 0.1 + 0.2 - 0.3)", "-o", "r.html", env=shop_env)

    assert all(own in (nlsql.folder / "r.html").read_text() for own in (">-16.83<", ">0.00<"))


def test_a_chart_of_many_categories_says_what_it_leaves_out(nlsql, shop_env):
    sql = f"{COUNTING.format(500)} SELECT 'shop ' || char(65 + i % 26) || i, i * 7 % 501 FROM n"

    nlsql("sql", sql, "-o", "out.svg", env=shop_env)

    assert {"The 25 highest of 500.", "500"} <= set(labels((nlsql.folder / "out.svg").read_text()))


def test_people_read_short_floats_and_programs_get_every_digit(nlsql, shop_env):
    shown = {
        format: nlsql("sql", "SELECT value FROM readings", "-f", format, env=shop_env).stdout
        for format in ("text", "markdown", "html", "csv", "json")
    }

    assert [name for name, own in shown.items() if "61905.07999999994" in own] == ["csv", "json"]
    assert all("905.08" in shown[name] for name in ("text", "markdown", "html"))


@pytest.mark.parametrize("text", ["# a", "- a", "+ a", "_a_", "a`b"])
def test_a_cited_cell_is_no_markup_in_markdown(nlsql, shop_env, model, text):
    sql = (
        f"SELECT min('{text}', name || '') AS x FROM (SELECT '王芳' AS name FROM customers) LIMIT 1"
    )
    model.script(query(sql, "{r1.x} is there, as `{r1.x}`."))

    done = nlsql("What is there?", "-f", "markdown", env=shop_env)

    assert MarkdownIt().render(done.stdout).startswith(f"<p>{text} is there, as {text}.</p>")


def test_at_80_columns_words_and_numbers_stay_whole(nlsql, shop_env, model):
    columns = ", ".join(f"sum(amount) * items + {n} AS measure_number_{n}" for n in range(9))
    wording = "**Here** is the `whole` breakdown " + "accompanied by explanations " * 8
    model.script(query(f"SELECT items, {columns} FROM orders GROUP BY 1"), say(wording))

    done = nlsql("Sales?", "-q", env=shop_env | {"COLUMNS": "80", "FORCE_COLOR": "1"})

    text = re.sub(r"\x1b\[[\d;]*m", "", done.stdout)
    assert max(map(len, text.splitlines())) <= 80
    assert text.startswith("Here is the whole breakdown")
    assert text.split().count("explanations") == 8
    assert {"28808.00", *(f"measure_number_{n}" for n in range(9))} <= set(text.split())
    assert "\nFROM orders" in text


def test_help_has_groups_with_the_common_options_first(nlsql):
    text = nlsql("ask", "--help").stdout

    assert text.index("--db") < text.index("--output") < text.index("--protocol")
    assert "<bool>" not in text
