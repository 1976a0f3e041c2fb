"""--sql-only prints SQL that the guard and the engine accept, and runs nothing."""

import json

import pytest
from support.engines import cases, connect, endless, on_each
from support.scripted import call, lines, query, say, titled

from nlsql.config import Settings
from nlsql.session import Session

TOTAL = "select sum(amount) total from orders where items>1"
LAID_OUT = "select sum(amount) total\nfrom orders\nwhere items>1;\n"


@pytest.fixture
def sql_only(nlsql, shop_env):
    return lambda *arguments: nlsql(*arguments, "--sql-only", env=shop_env)


def test_a_question_gives_the_first_query_that_is_accepted(sql_only, model):
    model.script(query("SELECT nope FROM orders"), query("DELETE FROM orders"), titled(TOTAL))

    done = sql_only("What were sales?")

    assert (done.returncode, done.stdout) == (0, LAID_OUT)
    assert "Studio 54" not in json.dumps(model.requests)


def test_a_mistake_goes_back_to_the_model_first(sql_only, model):
    model.script(query("SELECT sum(items) / count(*) FROM orders"), query(TOTAL))

    assert sql_only("Items for each order?").stdout == LAID_OUT


def test_a_small_models_query_is_taken_without_doubt(sql_only, model):
    model.script(lines(TOTAL))

    done = sql_only("What were sales?", "--protocol", "lines")

    assert (done.stdout, len(model.requests), "Warning" in done.stderr) == (LAID_OUT, 1, False)


@pytest.mark.parametrize(
    ("reply", "code"), [(call("ask_user", question="Which shop?"), 6), (say("Which shop."), 1)]
)
def test_with_no_query_stdout_is_empty(sql_only, model, reply, code):
    model.script(reply, reply)

    done = sql_only("What were sales?")

    assert (done.returncode, done.stdout, "Which shop" in done.stderr) == (code, "", True)


def test_own_sql_goes_to_a_file_or_to_json(sql_only, nlsql):
    assert sql_only("sql", TOTAL, "-o", "total.sql").returncode == 0
    assert (nlsql.folder / "total.sql").read_text() == LAID_OUT
    record = json.loads(sql_only("sql", TOTAL, "-f", "json").stdout)
    assert (f"{record['sql']};\n", record["rows"]) == (LAID_OUT, [])


@pytest.mark.parametrize("extra", [("-f", "csv"), ("--save", "total"), ("-o", "total.xlsx")])
def test_what_needs_rows_is_refused(sql_only, extra):
    done = sql_only("sql", TOTAL, *extra)

    assert (done.returncode, "--sql-only" in done.stderr) == (2, True)


def test_a_column_that_is_named_by_its_text_keeps_its_name(sql_only):
    sql = 'select "(select max(id) from orders)" from (select (select max(id) from orders))'

    assert sql_only("sql", sql).stdout == f"{sql};\n"


@pytest.mark.slow
def test_a_query_across_sources_is_checked(sql_only, nlsql, shop):
    (nlsql.folder / "tiers.csv").write_text("id,tier\n41,gold\n")
    sql = "SELECT {} FROM shop.orders JOIN tiers ON tiers.id = customer_id"

    codes = [
        sql_only("sql", "-d", shop, "-d", "tiers.csv", sql.format(column)).returncode
        for column in ("tier", "rank")
    ]

    assert codes == [0, 1]


@on_each()
@pytest.mark.slow
def test_the_engine_judges_and_layout_changes_no_result(backend):
    honest = [case.values[1] for case in cases("cases.jsonl", "allow", engines=[backend.engine])]
    assert len(honest) > 10
    with Session(Settings(db=[backend.url], sql_only=True)) as dry, connect(backend) as real:
        assert dry.sql(endless(backend)).answer.status == "answered"
        assert dry.sql("SELECT nope FROM orders").answer.status == "failed"
        assert dry.sql("DELETE FROM orders").answer.status == "refused"
        for sql in honest:
            answer, rows = dry.sql(sql).answer, real.sql(sql).answer.rows
            assert answer.status == "answered", (sql, answer.error)
            text = answer.basis[0].query.sql
            assert "".join(text.split()) == "".join(sql.split())
            if rows == real.sql(sql).answer.rows and text != sql:
                again = real.sql(text).answer.rows
                assert (again.columns, again.count) == (rows.columns, rows.count), text
