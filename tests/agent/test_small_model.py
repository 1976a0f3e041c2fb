"""The loop with a small model: its protocols, its samples, and the answers that code words."""

import pytest
from support.program import Asked
from support.scripted import lines, say

from nlsql.events import Action, Notice, Status, Thought
from nlsql.history import History

TOTAL = "SELECT sum(amount) FROM orders"
NOTHING = f"{TOTAL} WHERE items > 100"
UNSURE = {"log_probability": -2.5}


def sales(start, end):
    return f"({TOTAL} WHERE placed_on >= '{start}' AND placed_on < '{end}')"


NOVEMBER = sales("{{start of month -1}}", "{{start of month +0}}")
OCTOBER = sales("{{start of month -2}}", "{{start of month -1}}")


@pytest.fixture(scope="module")
def small(model, open_session):
    def small(*replies, question="What were sales?", history=None):
        model.script(*replies)
        return Asked(list(session.ask(question, history)))

    with open_session(protocol="lines") as session:
        yield small


def queries(asked):
    return [action.arguments.get("sql") for action in asked.of(Action)]


class TestSampling:
    def test_a_sure_query_takes_one_call(self, small, model):
        asked = small(lines(TOTAL, "Sales"))

        assert (asked.answer.text, asked.warnings, len(model.requests)) == ("Sales: 8,420", [], 1)
        assert (asked.of(Thought), queries(asked)) == ([Thought("Next.")], [TOTAL])

    @pytest.mark.parametrize(
        "first",
        [
            lines("SELECT z FROM qqq"),
            lines(NOTHING),
            lines("SELECT sum(items) / count(*) FROM orders"),
            say("Thought: Next.\nSQL: SELECT 1 +", finish="length"),
        ],
    )
    def test_a_flawed_query_is_sampled_again_and_not_sent_back(self, small, model, first):
        asked = small(first, lines(TOTAL))

        assert (asked.answer.text, asked.warnings) == ("Total: 8,420", [])
        assert [result.id for result in asked.events[-1].results] == ["r1"]
        assert len({len(request["messages"]) for request in model.requests}) == 1
        assert ["seed" in request for request in model.requests] == [False, True]

    def test_a_query_without_the_questions_year_is_sampled_again(self, small):
        named = f"{TOTAL} WHERE placed_on > '2023-12-31'"

        asked = small(lines(f"SELECT {OCTOBER}"), lines(named), question="Sales since 2024?")

        assert (asked.answer.basis[0].query.sql, asked.warnings) == (named, [])

    def test_agreement_settles_a_doubt_and_a_repeat_is_not_run(self, small, model):
        asked = small(lines(TOTAL, **UNSURE))

        assert (asked.warnings, queries(asked)) == ([], [TOTAL])
        assert 1 < len(model.requests) < 4

    def test_the_most_common_rows_win_with_a_warning(self, small):
        others = [f"SELECT {function}(amount) FROM orders" for function in ("min", "max")]
        replies = [others[0], TOTAL, others[1], f"{TOTAL} WHERE id > 0"]

        asked = small(*(lines(sql, **UNSURE) for sql in replies))

        assert (asked.answer.text, asked.warnings) == ("Total: 8,420", ["doubtful"])
        assert "2 of the model's 4" in asked.answer.warnings[0].message

    def test_agreement_does_not_excuse_a_very_unlikely_query(self, small):
        assert small(lines(TOTAL, log_probability=-20)).warnings == ["doubtful"]

    def test_no_rows_are_shown_as_they_are_with_a_warning(self, small):
        asked = small(lines("SELECT id FROM orders WHERE items > 100", "Large orders"))

        assert (asked.answer.status, asked.answer.text) == (Status.ANSWERED, None)
        assert (asked.answer.rows.count, asked.warnings) == (0, ["doubtful"])

    def test_no_query_that_runs_is_a_failure(self, small, model):
        error = small(lines("SELECT z FROM qqq")).answer.error

        assert "no query that runs" in error
        assert ("qqq" in error, len(model.requests)) == (True, 4)

    def test_a_change_is_refused_at_once(self, small, model):
        asked = small(lines("DELETE FROM orders"), lines(TOTAL), question="Delete the orders")

        assert (asked.answer.status, len(model.requests)) == (Status.REFUSED, 1)

    def test_a_budget_that_ends_the_sampling_keeps_the_rows_and_the_doubt(self, ask):
        spent = lines(TOTAL, **UNSURE) | {"usage": {"prompt_tokens": 9000, "completion_tokens": 1}}

        asked = ask(spent, protocol="lines", max_tokens=9500)

        assert (asked.answer.text, asked.warnings) == ("Total: 8,420", ["doubtful"])


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        (
            "SELECT name FROM orders JOIN customers ON orders.id = customers.id WHERE items = 9",
            [("Studio 54",)],
        ),
        (
            "SELECT name FROM orders o JOIN customers c ON o.buyer = c.id WHERE items = 9",
            [("Studio 54",)],
        ),
        (
            "SELECT name FROM customers c JOIN orders o ON o.customer_id = c.id WHERE c.id = 41",
            [("Ada Okafor",)],
        ),
        ("SELECT customer_id FROM orders ORDER BY sum(amount) DESC LIMIT 1", [(42,)]),
        (
            "SELECT customer_id FROM orders GROUP BY customer_id "
            "HAVING sum(amount) = (SELECT min(sum(amount)) FROM orders)",
            [(43,)],
        ),
        (
            "SELECT sum(amount) FROM orders "
            "WHERE id IN (SELECT id FROM customers WHERE country = 'GB')",
            [(2050.5,)],
        ),
        ("SELECT avg(count(*)) FROM orders GROUP BY customer_id", [(1.5,)]),
    ],
)
def test_what_has_one_sensible_form_is_repaired_before_it_runs(small, sql, rows):
    asked = small(lines(sql))

    assert asked.of(Notice)[0].text.startswith("Repaired")
    assert (list(asked.answer.rows.values), len(queries(asked))) == (rows, 1)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM customers c JOIN orders o ON o.customer_id = c.id",
        "SELECT name, amount FROM customers c JOIN orders o ON o.customer_id = c.id",
        "SELECT amount FROM orders o JOIN customers c ON o.customer_id = c.id",
        "SELECT name FROM customers c LEFT JOIN orders o ON o.customer_id = c.id",
        "SELECT name, amount FROM orders o JOIN customers c ON o.items = c.id",
        f"{TOTAL} WHERE placed_on < '2026-11-01'",
    ],
)
def test_a_query_that_may_be_meant_runs_as_written(small, sql):
    assert queries(small(lines(sql), question="The most orders before November, each")) == [sql]


class TestAnswers:
    @pytest.mark.parametrize(
        ("question", "sentence"),
        [
            ("How much did sales fall?", "Up 520 (13.2%), from 3,950 to 4,470."),
            ("上个月销售额涨了多少", "从 3,950 增至 4,470，增加 520（13.2%）。"),
            ("Wie hat sich der Umsatz entwickelt?", "Ein Anstieg um 520 (13,2 %), von 3.950 auf"),
            ("¿Cuánto crecieron las ventas?", "Un aumento de 520 (13,2 %), de 3.950 a 4.470."),
            ("Quelle est la hausse des ventes ?", "Une hausse de 520 (13,2 %), de 3 950 à 4 470."),
            ("先月の売上はどれくらい増えましたか", "520（13.2%）増加しました。"),
        ],
    )
    def test_a_change_is_worded_in_the_questions_language(self, small, question, sentence):
        asked = small(lines(f"SELECT {NOVEMBER} AS a, {OCTOBER} AS b"), question=question)

        assert sentence in " ".join(asked.answer.text.split())
        assert asked.warnings == []

    def test_the_dates_say_which_side_is_earlier(self, small):
        late, early = sales("2026-11-15", "2026-11-20"), sales("2026-10-01", "2026-11-01")

        for sides in ((late, early), (early, late)):
            asked = small(lines("SELECT {} AS latest, {} AS previous".format(*sides), "Sales"))

            assert asked.answer.text == "Sales\nDown 750 (19.0%), from 3,950 to 3,200."
            assert "periods of different lengths" in asked.answer.warnings[0].message

    @pytest.mark.parametrize(
        "sql",
        [
            f"SELECT {NOVEMBER} AS latest, {OCTOBER.replace('sum', 'max')} AS previous",
            "SELECT max(amount) AS latest, min(amount) AS previous FROM orders",
        ],
    )
    def test_two_different_figures_are_no_change(self, small, sql):
        assert small(lines(sql, "Amounts")).answer.text == "Amounts"

    def test_a_private_change_tells_the_model_no_direction(self, ask):
        asked = ask(
            lines(f"SELECT {NOVEMBER} AS a, {OCTOBER} AS b"), protocol="lines", private=True
        )

        assert asked.answer.text == "Total\n3,950 → 4,470 (13.2%)"
        assert "3,950" not in asked.answer.redacted_text

    def test_a_title_that_claims_is_dropped(self, small):
        assert small(lines(TOTAL, "Sales doubled")).answer.text == "8,420"


class TestTheLoop:
    def test_it_asks_back_and_the_reply_follows_on(self, small, model):
        asked = small(say("Thought: Unclear.\nask_user: Which month?"))
        assert (asked.answer.status, asked.answer.text) == (Status.NEEDS_INPUT, "Which month?")

        small(lines(TOTAL), question="All of them", history=History().after(asked.events[-1]))

        assert model.last_told.endswith(
            "What were sales?\nYour reply: Which month?\nNext question: All of them"
        )

    def test_a_follow_up_gets_the_earlier_query_after_an_unchanged_start(self, small, model):
        history = History().after(small(lines(TOTAL)).events[-1])
        *examples, first = model.requests[0]["messages"]

        asked = small(lines(TOTAL), question="Only Ada Okafor", history=history)

        assert model.requests[0]["messages"][:-1] == examples
        assert model.last_told.startswith(first["content"].removesuffix("What were sales?"))
        assert f"Its SQL: {TOTAL}" in model.last_told
        assert "customers.name = 'Ada Okafor'" in model.last_told
        assert asked.answer.basis[0].id == "r2"

    def test_a_query_of_an_earlier_result_is_read_in_its_own_dialect(self, small):
        history = History().after(small(lines("SELECT id, items FROM orders")).events[-1])
        sql = "SELECT max(items) // 2 AS half, max(items) ** 2 AS square FROM r1"

        answer = small(lines(sql, "Items"), question="Half and square?", history=history).answer

        assert (answer.status, answer.rows.values) == (Status.ANSWERED, ((4, 81),))

    def test_it_looks_up_the_schema_and_goes_on(self, small, model):
        asked = small(say("Thought: Look.\nlookup_schema: refunds"), lines(TOTAL))

        assert "Observation: CREATE TABLE refunds" in model.last_told
        assert asked.answer.text == "Total: 8,420"

    def test_what_it_writes_past_its_action_is_ignored(self, small):
        text = f"Thought: Sum.\nSQL: {TOTAL}\nObservation: 5\nAnswer: It is 5.\nSQL: SELECT 5"

        assert small(say(text)).answer.text == "8,420"

    def test_it_names_one_of_several_databases(self, ask, shop):
        text = (
            "Thought: Count.\nDatabase: demo\nSQL: SELECT count(*) FROM products\nTitle: Products"
        )

        answer = ask(say(text), protocol="lines", db=[str(shop), "demo"]).answer

        assert answer.text == "Products: 16"
        assert "reads only demo" in answer.warnings[0].message


@pytest.mark.parametrize(("question", "code"), [("Sales in 2026?", 0), ("Sales this year?", 2)])
def test_saving_asks_it_nothing_and_keeps_only_a_named_date(nlsql, model, on_shop, question, code):
    model.script(lines(f"SELECT {sales('2026-01-01', '2027-01-01')} AS total"))

    done = nlsql(question, *on_shop, "--protocol", "lines", "--save", "sales")

    assert (done.returncode, len(model.requests)) == (code, 1)
    assert ("8,420" in nlsql("run", "sales").stdout) == (code == 0)


class TestSqlAlone:
    def test_the_reply_becomes_the_action(self, ask, model):
        asked = ask(say(f"Here:\n```sql\n{TOTAL};\n```"), protocol="sql")

        assert (asked.answer.text, asked.warnings, len(model.requests)) == ("8,420", [], 1)
        assert "tools" not in model.requests[0]
        assert "CREATE TABLE orders" in model.last_told

    @pytest.mark.parametrize("reply", ["I cannot.", "DELETE FROM orders"])
    def test_a_reply_with_no_query_is_a_failure(self, ask, reply):
        assert "no SELECT" in ask(say(reply), protocol="sql").answer.error
