"""An answer's rows are one real query's, whatever it calculates from them."""

import openpyxl
import pytest
from support.scripted import call, query, say

BY_MONTH = (
    "SELECT substr(placed_on, 1, 7) AS month, sum(amount) AS total FROM orders "
    "GROUP BY 1 ORDER BY 1"
)
COLUMNS, ROWS = ["month", "total"], [["2026-10", 3950], ["2026-11", 4470]]
CHANGE = "r1[2].total - r1[1].total"
CALCULATED = {
    "citation": [query(BY_MONTH), say(f"Sales rose by {{{CHANGE}}} to {{r1[2].total}}.")],
    "tool": [
        query(BY_MONTH),
        call("calculate", expression=CHANGE),
        say("Sales rose by {r2} to {r1[2].total}."),
    ],
}


@pytest.fixture(params=CALCULATED)
def asking(request, model, on_shop):
    model.script(*CALCULATED[request.param])
    return ("How did sales change?", *on_shop)


def test_json_has_the_querys_rows_and_the_cited_values(nlsql, asking):
    code, output = nlsql.json(*asking)

    assert (code, output["answer"]) == (0, "Sales rose by 520 to 4,470.")
    assert (output["sql"], output["columns"], output["rows"]) == (BY_MONTH, COLUMNS, ROWS)
    assert output["values"] == [
        {"expression": CHANGE, "value": 520},
        {"expression": "r1[2].total", "value": 4470},
    ]
    assert [(own["columns"], own["rows"]) for own in output["queries"]] == [(COLUMNS, ROWS)]


def test_csv_has_the_querys_rows(nlsql, asking):
    done = nlsql(*asking, "-f", "csv")

    assert (done.returncode, done.stdout) == (0, "month,total\n2026-10,3950.0\n2026-11,4470.0\n")


def test_a_workbook_has_the_querys_rows(nlsql, asking):
    assert nlsql(*asking, "-o", "out.xlsx").returncode == 0

    sheet = openpyxl.load_workbook(nlsql.folder / "out.xlsx").active
    assert list(map(list, sheet.values)) == [COLUMNS, *ROWS]


def test_a_calculation_over_two_queries_has_the_rows_of_the_last(nlsql, model, on_shop):
    total, count = "SELECT sum(amount) AS total FROM orders", "SELECT count(*) AS n FROM customers"
    model.script(query(total), query(count, "Each customer spent {r1.total / r2.n} on average."))

    code, output = nlsql.json("Average sales for a customer?", *on_shop)

    assert (code, output["sql"], output["columns"], output["rows"]) == (0, count, ["n"], [[4]])
    assert output["values"] == [{"expression": "r1.total / r2.n", "value": 2105}]
    assert [(own["sql"], own["columns"], own["rows"]) for own in output["queries"]] == [
        (total, ["total"], [[8420]]),
        (count, ["n"], [[4]]),
    ]
