import pytest
from support.data import FIXTURES
from support.scripted import call, query, say, titled

from nlsql.history import History

OCTOBER = "SELECT sum(amount) AS total FROM orders WHERE placed_on LIKE '2026-10%'"
NOVEMBER = OCTOBER.replace("-10", "-11")


@pytest.fixture
def converse(model, open_session):
    """Ask one question after another."""
    history = History()

    def converse(question, *replies):
        nonlocal history
        model.script(*replies)
        *_, finished = session.ask(question, history)
        history = history.after(finished)
        return finished.answer

    with open_session() as session:
        yield converse


def test_a_follow_up_sees_earlier_questions_and_sql_and_can_cite_their_results(converse, model):
    converse("Who is there?", query("SELECT name FROM customers", "They are listed."))
    converse("Sales in October?", query(OCTOBER, "{r2}"))

    answer = converse("And in November?", query(NOVEMBER, "{r3}, up from {r2} or 3,950."))

    sent = str(model.requests[0]["messages"][1:])
    assert answer.text == "4,470, up from 3,950 or 3,950."
    assert [result.id for result in answer.basis] == ["r2", "r3"]
    assert all(text in sent for text in ("Sales in October?", "2026-10%", "3,950"))
    assert "Ada Okafor" not in sent


def test_an_earlier_figure_cannot_answer_a_new_question_without_a_query(converse):
    converse("Sales in October?", query(OCTOBER, "{r1}"))

    assert converse("And in November?", say("Sales were 3,950.")).status == "unverified"


@pytest.mark.parametrize(
    ("question", "status"),
    [
        ("Only for Germany", "unverified"),
        ("only germany", "unverified"),
        ("and in June?", "unverified"),
        ("How much was it last year?", "unverified"),
        ("那德国呢？", "unverified"),
        ("And for Ada?", "answered"),
        ("What was the first one again?", "answered"),
    ],
)
def test_an_earlier_result_cannot_be_cited_for_another_subject(converse, question, status):
    by_name = "SELECT name, amount FROM orders JOIN customers c ON c.id = customer_id"
    converse("Who bought what?", query(by_name, "They are listed."))

    answer = converse(question, say("It is {r1[1].amount}."))

    assert answer.status == status
    assert answer.warnings[0].kind == ("earlier" if status == "answered" else "unverified")


def test_a_long_conversation_stays_within_its_budget(converse, model):
    for number in range(1, 61):
        answer = converse(f"Question {number}?", titled(OCTOBER))

    sent = str(model.requests[0]["messages"][1:])
    assert answer.text == "Total: 3,950"
    assert ("Question 59?" in sent, "Question 1?" in sent, len(sent) < 10_000) == (
        True,
        False,
        True,
    )


def test_continue_follows_up_from_the_shell(nlsql, model, on_shop):
    assert "no earlier question" in nlsql("--continue", "And?", *on_shop).stderr
    model.script(query(OCTOBER), call("calculate", expression="r1 / 2"), say("Half is {r2}."))
    nlsql("Half of October's sales?", *on_shop)
    model.script(query(NOVEMBER), call("calculate", expression="r3 - r1"), say("{r4}; {r2}"))

    code, output = nlsql.json("--continue", "How much more in November?", *on_shop[2:])

    assert (code, output["answer"]) == (0, "520; 1,975")
    assert (nlsql.home / "state/last-run.json").stat().st_mode & 0o777 == 0o600
    assert nlsql("--continue", "And?", "-d", "demo", *on_shop[2:]).returncode == 2


def test_version_1_of_the_last_run_opens(nlsql, model, on_shop):
    (nlsql.home / "state").mkdir(parents=True)
    stored = (FIXTURES / "formats/last-run.v1.json").read_bytes()
    (nlsql.home / "state/last-run.json").write_bytes(stored)
    model.script(say("It was {r1.total}, and half is {r2}."))

    _, output = nlsql.json("--continue", "Again?", *on_shop[2:], "--protocol", "tools")

    assert output["answer"] == "It was 3,950, and half is 1,975."
