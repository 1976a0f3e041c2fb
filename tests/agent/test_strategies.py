import json

from support.scripted import http_error, query, say, titled

from nlsql.events import Started, Thought

TOTAL = "SELECT sum(amount) AS total FROM orders"
COUNT = "SELECT count(*) AS n FROM orders"


def reply(**fields):
    return say(f"```json\n{json.dumps(fields)}\n```")


def test_a_plan_is_answered_in_steps_and_composed_with_citations(ask, model):
    asked = ask(
        reply(kind="parts", steps=["What were sales?", "How many orders?"]),
        titled(TOTAL),
        titled(COUNT, "Orders"),
        say("It is 9,000."),
        say("{r2} orders made {r1}."),
        plan=True,
    )

    assert (asked.answer.text, asked.rejections) == ("6 orders made 8,420.", ["ungrounded"])
    assert (len(asked.of(Started)), asked.events[-1].usage.model_calls) == (1, 5)
    assert [result.id for result in asked.answer.basis] == ["r1", "r2"]
    assert model.requests[2]["messages"][-1]["content"] == "How many orders?"


def test_a_why_question_gets_hypotheses_first_and_a_query_for_each(ask):
    hypotheses = [
        {"claim": claim, "question": f"{claim}?"} for claim in ("More orders", "Dearer ones")
    ]

    asked = ask(
        reply(kind="why", hypotheses=hypotheses),
        query(COUNT, "{r1}"),
        http_error(400, "No."),
        say("There were {r1} orders."),
        plan=True,
    )

    assert [thought.text for thought in asked.of(Thought)] == [
        f"Hypothesis: {hypothesis['claim']}" for hypothesis in hypotheses
    ]
    assert (asked.answer.text, asked.warnings) == ("There were 6 orders.", ["plan"])


def test_a_simple_question_or_an_unreadable_plan_is_taken_whole(ask):
    for first in (reply(kind="simple"), say("Hm.")):
        assert ask(first, query(TOTAL, "{r1}"), plan=True).answer.text == "8,420"


def test_the_checker_gets_one_correction(ask, model):
    objection = reply(ok=False, problem="It counts 9,000 orders instead of adding them.")
    start = (titled(COUNT), objection, titled(TOTAL))

    asked = ask(*start, reply(ok=True), check=True)
    assert (asked.answer.text, asked.warnings) == ("Total: 8,420", [])
    assert COUNT in model.requests[1]["messages"][0]["content"]
    assert "instead of adding" in model.requests[2]["messages"][-1]["content"]

    asked = ask(*start, objection, check=True)
    assert (asked.warnings, len(model.requests)) == (["check"], 4)
    assert "9,000" not in asked.answer.warnings[0].message


def test_a_checker_that_fails_is_not_taken_for_approval(ask):
    assert ask(query(TOTAL, "{r1}"), say("Fine!"), check=True).warnings == ["check"]


def test_no_role_sees_a_value_in_private(ask, model):
    steps = reply(kind="parts", steps=["Sales?"])

    asked = ask(
        steps,
        query(TOTAL, "{r1}"),
        say("{r1}"),
        reply(ok=True),
        plan=True,
        check=True,
        private=True,
    )

    assert (asked.answer.text, asked.warnings) == ("8,420", [])
    assert "420" not in str(model.requests)


def test_votes_take_the_rows_that_most_agree_on_and_own_up(ask, model):
    asked = ask(titled(COUNT), titled(TOTAL), titled(f"{TOTAL} WHERE id > 0"), votes=3)

    assert asked.answer.text == "Total: 8,420"
    assert asked.answer.warnings[0].message == "Only 2 of 3 tries gave these rows."
    assert len({str(request["messages"]) for request in model.requests}) == 1


def test_each_vote_can_cite_its_own_first_result_as_r1(ask):
    asked = ask(query(TOTAL, "{r1}"), votes=3)

    assert (asked.answer.text, asked.warnings, asked.events[-1].usage.model_calls) == (
        "8,420",
        [],
        6,
    )


def test_children_share_one_budget(ask, model):
    costly = titled(TOTAL) | {"usage": {"prompt_tokens": 9500, "completion_tokens": 10}}

    asked = ask(costly, votes=5, max_tokens=10_000)

    assert (asked.answer.text, asked.answer.status) == ("Total: 8,420", "partial")
    assert len(model.requests) == 1
