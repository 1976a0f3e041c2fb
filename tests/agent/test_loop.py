import re
from datetime import date

import pytest
from support.data import make_sqlite
from support.scripted import call, http_error, query, say, titled

from nlsql.events import Action, Draft, Finished, Observation, Started, Thought

TOTAL = "SELECT sum(amount) AS total FROM orders"
DONE = say("Sales were {r1.total}.")


def offered(request):
    return [tool["function"]["name"] for tool in request.get("tools", ())]


def test_a_simple_question_takes_one_model_call(ask, model):
    asked = ask(call("run_sql", thought="Add them up.", sql=TOTAL, title="Sales"))

    assert list(map(type, asked.events)) == [Started, Draft, Thought, Action, Observation, Finished]
    assert asked.answer.text == "Sales: 8,420"
    assert asked.events[-1].usage.model_calls == len(model.requests) == 1


def test_the_first_prompt_holds_the_dialect_schema_and_tools(ask, model):
    ask(say("It is a shop."), question="¿Qué es esto?")

    for expected in (
        "SQLite",
        "id integer PRIMARY KEY",
        "customer_id integer REFERENCES customers(id)",
        "country text /* ISO code */",
        "one row for each paid order",
        "VIEW big_orders (id integer, amount real)",
        "language of the question",
    ):
        assert expected in model.system_prompt
    assert model.last_told == "¿Qué es esto?"
    tools = ["run_sql", "lookup_schema", "calculate", "format_number", "ask_user"]
    assert offered(model.requests[0]) == tools


def test_the_periods_in_the_prompt_cross_a_years_end(ask, model):
    ask(say("Hello."), today=date(2027, 1, 31))

    for expected in (
        "Today is 2027-01-31",
        "last month, from 2026-12-01: >= '{{start of month -1}}' and < '{{start of month +0}}'",
        "the month before last, from 2026-11-01: ",
        "last quarter, from 2026-10-01: ",
        "'{{name of month -1}}' is '2026-12'",
    ):
        assert expected in model.system_prompt


def test_the_placeholders_that_the_prompt_teaches_give_their_periods(open_session, model):
    expected = {
        "last month": ("2026-12-01", "2027-01-01"),
        "the month before last": ("2026-11-01", "2026-12-01"),
        "last 30 days": ("2027-01-02", "2027-02-01"),
        "last quarter": ("2026-10-01", "2027-01-01"),
        "this year": ("2027-01-01", "2028-01-01"),
    }

    def as_taught(_):
        taught = re.findall(r"(?m)^(.+), from \S+: >= (.+) and < (.+)$", model.system_prompt)
        rows = ", ".join(f"('{name}', {start}, {end})" for name, start, end in taught)
        return query(f"VALUES {rows}")

    model.script(as_taught, say("Done."))
    with open_session(today=date(2027, 1, 31)) as session:
        *_, finished = session.ask("Which periods are there?")

    assert {name: (start, end) for name, start, end in finished.answer.rows.values} == expected


@pytest.mark.parametrize(("suffix", "zone"), [("Z", " in the time zone Asia/Tokyo,"), ("", ". ")])
def test_the_prompt_names_the_zone_only_for_a_column_that_has_one(
    ask, model, tmp_path, suffix, zone
):
    (path := tmp_path / "visits.csv").write_text(f"id,seen\n1,2025-01-31 23:30:00{suffix}\n")

    ask(say("Hello."), db=[str(path)], timezone="Asia/Tokyo")

    assert f"Today is 2026-12-15{zone}" in model.system_prompt
    assert ("Tokyo" in model.system_prompt) == bool(suffix)


def test_a_schema_too_large_for_the_prompt_is_listed_and_can_be_looked_up(ask, model, tmp_path):
    tables = (f"CREATE TABLE t{n} (some_long_column_{n} TEXT, other INT);" for n in range(300))
    path = make_sqlite(tmp_path / "wide.db", f"BEGIN; {''.join(tables)} COMMIT;")

    ask(call("lookup_schema", tables=["t299"]), say("Found."), db=[str(path)])

    assert "There are 300 tables" in model.system_prompt
    assert "some_long_column_299" not in model.system_prompt
    assert "some_long_column_299" in model.last_told


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (call("show_tables"), "Tools: run_sql, lookup_schema, calculate, format_number, ask_user"),
        (call("run_sql"), "sql: Field required"),
        (call("run_sql", sql=5), "sql: Input should be a valid string"),
        (call("run_sql", sql=TOTAL, limit=5), "limit: Extra inputs"),
        (call("run_sql", sql=TOTAL, answer="Sales were {r1}."), "answer: Extra inputs"),
        (call("run_sql", sql=TOTAL, database="other"), "one of: shop"),
        (call("format_number", value="r1", decimals="2"), "decimals: Input should be a valid int"),
        (call("run_sql", "[1, 2]"), "not valid JSON"),
        (call("run_sql", '{"sql": "SELECT * FROM orders WHERE id = 10'), "not valid JSON"),
        (query("SELECT amont FROM orders"), "Nearest columns: orders.amount"),
        (query("SELECT r.country FROM readings r"), "In other tables: customers.country"),
        (query("SELECT * FROM customer"), "Nearest tables: customers"),
        (query("SELECT FROM WHERE"), "syntax error"),
        (query("DELETE FROM orders"), "Only SELECT"),
        (call("lookup_schema", tables=["order"]), "Nearest tables: orders"),
    ],
)
def test_a_mistake_becomes_an_observation(ask, model, mistake, told):
    asked = ask(mistake, titled(TOTAL))

    assert told in model.last_told
    assert [observation.failed for observation in asked.observations] == [True, False]
    assert asked.answer.text == "Total: 8,420"


@pytest.mark.parametrize(
    "written",
    [
        f'{{"sql": "{TOTAL}",}}',
        f"{{'sql': '{TOTAL}'}}",
        f'{{sql: "{TOTAL}"}}',
        f'{{"sql": "{TOTAL}"',
        f'```json\n{{"sql": "{TOTAL}"}}\n```',
        f'{{"sql": "```sql\n{TOTAL}\n```"}}',
        f'{{"sql": "```{TOTAL}```"}}',
    ],
)
def test_broken_json_and_fences_are_mended_where_no_guess_is_needed(ask, written):
    answer = ask(call("run_sql", written), DONE).answer

    assert (answer.text, answer.basis[0].query.sql) == ("Sales were 8,420.", TOTAL)


def test_sql_runs_exactly_as_written(ask):
    sql = "WITH a AS (SELECT `name` FROM customers) SELECT ':b ```' FROM a WHERE name LIKE '%54%'"

    answer = ask(query(sql, "Found.")).answer

    assert (answer.basis[0].query.sql, answer.rows.values) == (sql, ((":b ```",),))


def test_a_reply_cut_off_by_length_is_never_executed(ask, model):
    cut_call = call("run_sql", sql="SELECT sum(amount) FROM refunds", finish="length")

    asked = ask(cut_call, say("Sales were", finish="length"), say("I do not know."))

    assert (asked.rejections, asked.observations) == (["cut_off", "cut_off"], [])
    assert asked.answer.text == "I do not know."


def test_prose_is_an_answer_and_never_sql(ask):
    asked = ask(say("Select any table: this is a shop."))

    assert (asked.answer.status, asked.observations) == ("answered", [])
    assert asked.warnings == ["no_data"]


@pytest.mark.parametrize(
    ("sql", "draft", "told"),
    [
        ("SELECT sum(amount) AS total FROM refunds", "Refunds were {r1}.", "r1.total is NULL"),
        (TOTAL, "Sales were {r1.sales}.", "no column sales"),
    ],
)
def test_a_citation_that_cannot_be_filled_goes_back(ask, model, sql, draft, told):
    asked = ask(query(sql, draft), say("Second thoughts."))

    assert told in model.last_told
    assert asked.answer.text == "Second thoughts."


def test_a_repeated_action_is_not_run_again(ask, model):
    asked = ask(query(TOTAL), query(f"```sql\n{TOTAL}\n```"), DONE)

    assert "not run again" in model.last_told
    assert [result.id for result in asked.events[-1].queries] == ["r1"]


def test_after_two_queries_the_model_is_asked_whether_it_can_answer(ask, model):
    ask(query(TOTAL), query("SELECT count(*) FROM orders"), DONE)

    assert ["answer now" in str(request["messages"]) for request in model.requests] == [
        False,
        False,
        True,
    ]


def test_the_query_tool_is_withdrawn_when_steps_find_nothing_new(ask, model):
    same_rows = [query(f"{TOTAL} WHERE id > {bound}") for bound in range(4)]

    asked = ask(*same_rows, DONE)

    assert ["run_sql" in offered(request) for request in model.requests[:4]] == [True] * 3 + [False]
    assert len(asked.events[-1].queries) == 3
    assert asked.answer.text == "Sales were 8,420."


def test_a_model_stuck_on_a_tool_that_does_not_exist_is_stopped(ask, model):
    assert ask(call("show_tables")).answer.status == "partial"
    assert len(model.requests) == 5


def test_the_step_limit_gives_what_was_found(ask, model):
    asked = ask(
        query("SELECT count(*) FROM orders"), query(TOTAL), say("So far {r2}."), max_steps=2
    )

    assert (asked.answer.status, asked.answer.text) == ("partial", "So far 8,420.")
    assert "--max-steps" in asked.answer.warnings[0].message
    assert offered(model.requests[2]) == []


@pytest.mark.parametrize("last", [say("It is 9,000."), query("SELECT 1"), http_error(400, "No.")])
def test_the_rows_survive_a_bad_wrap_up(ask, last):
    answer = ask(query(TOTAL), last, max_steps=1).answer

    assert (answer.status, answer.text, answer.rows.values) == ("partial", None, ((8420,),))


def test_an_empty_reply_is_an_error(ask):
    answer = ask(say("")).answer

    assert (answer.status, answer.error) == ("failed", "The model sent an empty reply, twice.")


def test_every_one_of_several_calls_gets_its_output(ask, model):
    both = query(TOTAL)
    second = query("SELECT count(*) FROM orders")["message"]["tool_calls"][0]
    both["message"]["tool_calls"].append(second | {"id": "call_2"})

    answer = ask(both, say("{r2} orders made {r1}.")).answer

    messages = model.requests[1]["messages"]
    assert [message["tool_call_id"] for message in messages if message["role"] == "tool"] == [
        "call_1",
        "call_2",
    ]
    assert answer.text == "6 orders made 8,420."
    assert [result.rows.values for result in answer.basis] == [((8420,),), ((6,),)]
    assert (answer.rows.columns, answer.rows.values) == (("count(*)",), ((6,),))


def test_the_preview_is_bounded_and_marks_its_cuts(ask, model):
    joins = "JOIN orders b ON a.id + b.id > 0 JOIN orders c ON b.id + c.id > 0"
    ask(query(f"SELECT a.id FROM orders a {joins}"), say("Done."))
    assert "216 rows, of which the first 20" in model.last_told
    assert len(model.last_told.splitlines()) == 25

    ask(query("SELECT printf('%.5000000c', name), zeroblob(5000000) FROM customers"), say("Done."))
    assert "[cut]" in model.last_told
    assert len(model.last_told) < 5000
