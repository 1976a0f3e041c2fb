"""Retries, timeouts, budgets and the context window."""

import json
import time
from collections import Counter
from itertools import repeat
from random import Random

import pytest
from support.program import Asked
from support.scripted import (
    action,
    call,
    chunk,
    http_error,
    on_the_wire,
    query,
    say,
    stream,
    titled,
)

from nlsql.config import ModelSettings
from nlsql.errors import UsageError
from nlsql.events import Notice, Retrying, Status
from nlsql.history import History
from nlsql.language.tokens import count_tokens

TOTAL = "SELECT sum(amount) AS total FROM orders"
ANSWERED = titled(TOTAL, "Sales")
OVERFLOW = http_error(400, "Too long.", code="context_length_exceeded")


def wide(number):
    return query(f"SELECT printf('%.190c', a.id + {number}) FROM orders a, orders b")


def stalled(_):
    time.sleep(0.6)
    return ANSWERED


def endless(_):
    def pieces():
        while True:
            yield f"data: {json.dumps(chunk(content='and so on '))}\n\n"

    return {"body": pieces(), "type": "text/event-stream"}


@pytest.mark.parametrize(
    "fault",
    [
        *(http_error(status, "Busy.") for status in (408, 409, 429, 500, 502, 503, 529)),
        {"status": 429, "body": '[{"error": {"message": "Quota for this minute exceeded."}}]'},
        {"body": "<html>Gateway</html>"},
        {"body": ""},
        http_error(400, "Try again.") | {"headers": {"x-should-retry": "true"}},
        stream("{not JSON"),
        stream(chunk("stop", content="Half a character: \ud800")),
        stream(chunk("stop", content="Sales", extra=float("nan"))),
        stream(chunk("stop", tool_calls=[{"id": ["a"], "function": {"name": "run_sql"}}])),
        stream(chunk("stop", content="Sales") | {"usage": {"prompt_tokens": -1}}),
        stream(chunk(content="Sales")),
        stream(chunk(tool_calls=titled("SELECT 1")["message"]["tool_calls"]), "[DONE]"),
        stream(chunk(content="Sales"), {"error": {"code": 502, "message": "Provider down."}}),
    ],
)
def test_a_transient_fault_is_retried_in_view(ask, fault):
    asked = ask(fault, ANSWERED)

    assert asked.answer.text == "Sales: 8,420"
    assert (len(asked.of(Retrying)), len(asked.observations)) == (1, 1)


def test_retries_back_off_and_end(ask):
    asked = ask(http_error(503, "Busy.") | {"headers": {}})

    first, second, third = (retry.seconds for retry in asked.of(Retrying))
    assert first < second < third
    assert (second / first, third / second) != (2, 2)
    assert "HTTP 503: Busy." in asked.answer.error


def test_retry_after_is_honoured_unless_it_is_too_long(ask, model):
    asked = ask(http_error(429, "Slow.") | {"headers": {"Retry-After": "0.1"}}, ANSWERED)
    assert 0.1 <= asked.of(Retrying)[0].seconds <= 0.125

    asked = ask(http_error(429, "Slow.") | {"headers": {"Retry-After": "3600"}}, ANSWERED)
    assert "a wait of 3,600 s" in asked.answer.error


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (http_error(401, "Wrong key."), "API key"),
        (http_error(401, "Your address is not allowed."), "It says: Your address is not allowed."),
        (http_error(503, "Gone.") | {"headers": {"x-should-retry": "false"}}, "503: Gone."),
        (stream({"error": {"code": "bio_policy", "message": "No."}}), "under its policy: No."),
        (http_error(400, "A tool was flagged.", code="content_filter"), "under its policy"),
        (http_error(403, "Not for you."), "Not for you."),
        (http_error(402, "Top up."), "out of credit"),
        (http_error(429, "Pay.", type="insufficient_quota"), "out of credit"),
        (http_error(429, "Pay.", code="project_spend_limit_exceeded"), "out of credit"),
        ({"status": 400, "body": '[{"error": {"message": "In a list."}}]'}, "400: In a list."),
        (stream(chunk(refusal="I "), chunk("stop", refusal="cannot.")), "refused: I cannot."),
    ],
)
def test_a_permanent_fault_is_not_retried(ask, model, fault, error):
    assert error in ask(fault).answer.error
    assert len(model.requests) == 1


def test_an_error_that_quotes_the_key_does_not_show_it(nlsql, model, on_shop):
    model.script(http_error(400, "Bad header: sk-private"))

    done = nlsql("Sales?", *on_shop, "--record", "r.jsonl", env={"NLSQL_API_KEY": "sk-private"})

    assert "Bad header: ***" in done.stderr
    assert b"sk-private" not in nlsql.stored() + (nlsql.folder / "r.jsonl").read_bytes()


@pytest.mark.parametrize("quoted", ["sk-private-1234", "sk-priv****1234", "sk-priv...1234"])
def test_a_rejected_key_is_not_shown_even_in_part(nlsql, model, on_shop, quoted):
    model.script(http_error(401, f"Expired key: {quoted}."))

    done = nlsql("Sales?", *on_shop, env={"NLSQL_API_KEY": "sk-private-1234"})

    assert "NLSQL_API_KEY. It says: Expired key: ***." in " ".join(done.stderr.split())


@pytest.mark.parametrize(
    "fields", [{"type": "text/event-stream"}, {"type": "application/json"}, {"status": 500}]
)
def test_a_reply_too_large_to_hold_is_cut_off(ask, fields):
    assert "more than 32 MB" in ask({"body": repeat("x" * 2**20)} | fields).answer.error


def test_a_call_that_times_out_is_tried_once_more(ask, model):
    assert "--model-timeout" in ask(stalled, model_timeout=0.2).answer.error
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    "slow",
    [
        stalled,
        query("WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x FROM n) SELECT max(x) FROM n"),
    ],
)
def test_the_run_timeout_gives_what_was_found(ask, slow):
    answer = ask(query(TOTAL), slow, run_timeout=0.5).answer

    assert (answer.status, answer.rows.values) == ("partial", ((8420,),))
    assert "--run-timeout" in answer.warnings[0].message


def test_a_call_that_would_pass_a_budget_is_not_made(ask, model):
    costly = query(TOTAL) | {"usage": {"prompt_tokens": 9500, "completion_tokens": 10}}
    priced = {"scripted": ModelSettings(input_price=1, output_price=1)}

    for limit in ({"max_tokens": 10_000}, {"max_cost": 0.01}):
        answer = ask(costly, models=priced, **limit).answer
        assert (answer.status, answer.rows.values) == ("partial", ((8420,),))
        assert next(iter(limit)).replace("_", "-") in answer.warnings[0].message
        assert len(model.requests) == 1


def test_a_reply_without_end_is_cut_at_the_budget(ask):
    asked = ask(endless, max_tokens=2500)

    assert asked.answer.status == "partial"
    assert 2500 <= (usage := asked.events[-1].usage).input_tokens + usage.output_tokens < 2600


def test_a_cost_limit_needs_a_price(ask):
    with pytest.raises(UsageError, match="needs the price of scripted"):
        ask(ANSWERED, max_cost=1.0)


def test_a_long_run_stays_in_the_window_and_keeps_its_question(ask, model):
    asked = ask(*(wide(number * 100) for number in range(1, 6)), say("Done."), context_tokens=4096)

    assert asked.answer.text == "Done."
    assert max(map(count_tokens, model.requests)) <= 3072
    assert {request["messages"][1]["content"] for request in model.requests} == {"What were sales?"}
    assert len({request["messages"][0]["content"] for request in model.requests}) == 1


def test_old_observations_shrink_before_new_ones(ask, model):
    ask(wide(0), wide(100), say("Done."), context_tokens=6144)

    old, new = (
        message["content"] for message in model.requests[2]["messages"] if message["role"] == "tool"
    )
    assert ["left out to save room" in text for text in (old, new)] == [True, False]


def test_ollama_is_held_to_its_small_window(ask, model):
    ollama = stream(*(chunk("stop", **wide(0)["message"]) | {"system_fingerprint": "fp_ollama"},))

    ask(ollama, wide(100), say("Done."), max_steps=5)

    assert max(map(count_tokens, model.requests)) <= 3072


def test_a_question_that_cannot_fit_is_not_sent(ask, model):
    answer = ask(ANSWERED, question="word " * 1900, context_tokens=2048).answer

    assert "--context-tokens" in answer.error
    assert model.requests == []


@pytest.mark.parametrize(
    "overflow",
    [
        OVERFLOW,
        http_error(400, "This model's maximum context length is 4096 tokens."),
        http_error(400, "prompt is too long: 9000 tokens > 4000 maximum"),
        http_error(500, "the request exceeds the available context size"),
        http_error(400, "The input token count exceeds the maximum"),
        say(""),
    ],
)
def test_an_overflow_is_met_with_a_shorter_request(ask, model, overflow):
    asked = ask(wide(0), wide(100), overflow, say("Done."), max_steps=5)

    assert asked.answer.text == "Done."
    assert len(str(model.requests[3])) < len(str(model.requests[2]))
    assert "shorter request" in asked.of(Notice)[0].text


def test_a_second_overflow_ends_the_run(ask, model):
    assert "did not fit either" in ask(wide(0), OVERFLOW, max_steps=5).answer.error
    assert len(model.requests) == 3


def test_the_side_model_sums_up_questions_that_no_longer_fit(open_session, model):
    def reply(request):
        return say("Sales exclude tax." if request["model"] == "cheap" else "Yes. " * 190)

    model.script(reply)
    history = History()
    with open_session(side_model="cheap") as session:
        for question in ["Leave tax out of sales.", *["And so?"] * 6]:
            history = history.after(list(session.ask(question, history))[-1])

    first = next(request for request in model.requests if request["model"] == "cheap")
    assert "Leave tax out" in str(first)
    assert "Sales exclude tax." in str(model.requests[-1])
    assert "Leave tax out" not in str(model.requests[-1])


def spoil(value, random):
    if random.random() < 0.12:
        return random.choice([None, 7, -1, "x", "\ud800", [], [None], {}, {"type": 3}, 1e999, True])
    if isinstance(value, dict):
        return {key: spoil(item, random) for key, item in value.items()}
    return [spoil(item, random) for item in value] if isinstance(value, list) else value


@pytest.mark.slow
def test_500_questions_end_well_against_a_server_that_misbehaves(open_session, model):
    random = Random(5)
    honest = [
        ANSWERED,
        query(TOTAL),
        say("It is {r1}."),
        action("run_sql", sql=TOTAL, title="Sales"),
    ]
    silly = [
        say(""),
        say("It is 9,000."),
        say("{"),
        call("nothing"),
        call("run_sql", "{"),
        OVERFLOW,
    ]

    def misbehave(request):
        wire = on_the_wire(random.choice(honest), request)
        text, roll = "".join(wire["body"]), random.random()
        if roll < 0.01:
            time.sleep(0.3)
        elif roll < 0.2:
            return http_error(random.choice([400, 401, 404, 413, 429, 500, 503]), "Trouble.")
        elif roll < 0.3:
            return wire | {"body": text[: random.randrange(len(text))]}
        elif roll < 0.35:
            return wire | {"body": text[:50], "length": len(text)}
        elif roll < 0.4:
            return wire | {"body": [random.randbytes(200)]}
        elif roll < 0.65:
            return stream(
                *(spoil(json.loads(event[6:]), random) for event in wire["body"] if "{" in event)
            )
        return random.choice(silly) if roll > 0.85 else wire

    model.script(misbehave)
    statuses = Counter()
    for api in ("chat", "responses"):
        profile = {"scripted": ModelSettings(api=api, context_tokens=8192)}
        with open_session(models=profile, protocol="auto", model_timeout=0.2) as session:
            for _ in range(250):
                answer = Asked(list(session.ask("What were sales?"))).answer
                statuses[answer.status] += 1
                assert "9,000" not in (answer.text or "")
                assert bool(answer.error) == (answer.status is Status.FAILED)

    assert statuses.total() == 500
    assert min(statuses[Status.ANSWERED], statuses[Status.FAILED]) > 50
