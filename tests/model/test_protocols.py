import json
import re
import time

import pytest
from support.scripted import action, call, http_error, query, say

from nlsql.model.reply import read_json_object

TOTAL = "SELECT sum(amount) AS total FROM orders"
ANSWERED = action("run_sql", sql=TOTAL, title="Sales")


def choices(request):
    schema = request["response_format"]["json_schema"]["schema"]
    return {
        choice["properties"]["tool"]["const"]: choice["properties"] for choice in schema["anyOf"]
    }


def test_json_actions_carry_a_whole_run(ask, model):
    asked = ask(
        action("run_sql", sql=TOTAL),
        action("calculate", expression="r1 - r1"),
        action("final_answer", answer="Sales were {r1}."),
        protocol="json",
    )

    assert asked.answer.text == "Sales were 8,420."
    assert all("tools" not in request for request in model.requests)
    roles = [message["role"] for message in model.requests[-1]["messages"]]
    assert roles == ["system", "user", "assistant", "user", "assistant", "user"]


def test_the_schema_allows_no_figures_until_a_query_succeeds(ask, model):
    ask(
        action("run_sql", sql="SELECT nothing_here FROM orders"),
        action("run_sql", sql=TOTAL),
        action("final_answer", answer="Done."),
        protocol="json",
    )

    patterns = [
        choices(request)["final_answer"]["answer"].get("pattern", "") for request in model.requests
    ]
    assert [bool(re.search(pattern, "Sales were 9,000.")) for pattern in patterns] == [
        False,
        False,
        True,
    ]
    assert re.search(patterns[0], "This is a shop.")
    assert ["calculate" in choices(request) for request in model.requests] == [False, False, True]


def test_an_endpoint_that_ignores_the_schema_still_cannot_invent_a_figure(ask):
    asked = ask(action("final_answer", answer="Sales were 9,000."), protocol="json")

    assert asked.answer.status == "unverified"


@pytest.mark.parametrize(
    "text",
    [
        '{"tool": "run_sql", "arguments": {"sql": "SQL", "title": "Sum"}}',
        'I will add them.\n```json\n{"tool": "run_sql", "sql": "SQL", "title": "Sum"}\n```',
        '<think>{"tool": "x"}</think>{"tool": "run_sql", "sql": "SQL", "title": "Sum",}',
        '<tool_call>{"name": "run_sql", "arguments": {"sql": "SQL", "title": "Sum"}}</tool_call>',
    ],
)
@pytest.mark.parametrize("protocol", ["auto", "json"])
def test_an_action_written_as_text_is_understood(ask, text, protocol):
    assert ask(say(text.replace("SQL", TOTAL)), protocol=protocol).answer.text == "Sum: 8,420"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"ok": true} That is all.', {"ok": True}),
        ('Here is my verdict:\n```json\n{"ok": true}\n```\nThat is all.', {"ok": True}),
        ('{r1:percent} is right. {"ok": true,}', {"ok": True}),
        ("The plan: {steps: ['a']}", {"steps": ["a"]}),
        ('Cut short: {"steps": [{"ask": "a"}, {"ask": "b', None),
        ("It is {r1}.", None),
    ],
)
def test_a_json_object_is_found_among_prose(text, expected):
    assert read_json_object(text) == expected


def test_a_repair_never_changes_the_sql(ask):
    sql = 'SELECT "amount", "id" FROM orders WHERE "id" = 101'

    asked = ask(call("run_sql", f'{{"sql": "{sql}"}}'), say("Done."))

    assert [result.query.sql for result in asked.events[-1].queries] in ([], [sql])


def test_auto_keeps_native_tools_where_they_work(ask, model):
    ask(query(TOTAL), say("Sales were {r1}."), protocol="auto")

    assert ["tools" in request for request in model.requests] == [True, True]


@pytest.mark.parametrize(
    "first",
    [
        http_error(400, "This model does not support tools"),
        say("I have no access to your database."),
        say("Sales were 9,000."),
        say(f"```sql\n{TOTAL} LIMIT 10\n```"),
    ],
)
def test_auto_moves_to_json_when_tools_are_rejected_or_ignored(ask, model, first):
    asked = ask(first, ANSWERED, protocol="auto")

    assert asked.answer.text == "Sales: 8,420"
    assert ["tools" in request for request in model.requests] == [True, False]


def test_auto_keeps_a_prose_answer_if_asking_again_fails(ask):
    asked = ask(say("It is a shop."), http_error(400, "No."), protocol="auto")

    assert (asked.answer.status, asked.answer.text) == ("answered", "It is a shop.")


def test_a_protocol_that_the_user_chose_is_kept(ask, model):
    asked = ask(http_error(400, "This model does not support tools"), ANSWERED, protocol="tools")

    assert asked.answer.status == "failed"
    assert "does not support tools" in asked.answer.error


def test_json_actions_work_without_response_format(ask, model):
    asked = ask(http_error(400, "response_format is unavailable"), ANSWERED, protocol="json")

    assert asked.answer.text == "Sales: 8,420"
    assert "response_format" not in model.requests[1]


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ({"body": "<html>Sign in</html>"}, "sent no chat reply, but: <html>Sign in"),
        ({"body": json.dumps({"error": {"message": "Overloaded"}})}, "Overloaded"),
        (http_error(404, "No such model"), "HTTP 404: No such model"),
        (say("Sal", finish="content_filter"), "content filter"),
        ({"message": {"refusal": "I cannot."}}, "refused: I cannot."),
        ({"message": {"tool_calls": ["run_sql"]}}, "sent no chat reply"),
    ],
)
def test_an_unusable_reply_is_a_failure_with_its_cause(ask, reply, error):
    answer = ask(reply).answer

    assert answer.status == "failed"
    assert error in answer.error


def test_a_reply_that_trickles_for_ever_is_given_up(ask):
    def blanks():
        while True:
            yield " "
            time.sleep(0.05)

    assert (
        "did not reply in time" in ask(lambda _: {"body": blanks()}, model_timeout=0.3).answer.error
    )


def test_a_connection_that_breaks_midway_is_a_failure(ask):
    reply = {"body": '{"choices": [', "length": 500}

    assert "Cannot reach the model" in ask(reply).answer.error
