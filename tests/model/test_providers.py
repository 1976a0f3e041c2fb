"""What providers are known to do, each played by a server on loopback."""

import json
from socketserver import BaseRequestHandler, TCPServer
from threading import Thread

import httpx2
import pytest
from support.scripted import (
    as_items,
    call,
    chunk,
    http_error,
    on_the_wire,
    output,
    query,
    say,
    stream,
    titled,
)

from nlsql.config import ModelSettings
from nlsql.events import Draft, Notice, Retrying, Thought

TOTAL = "SELECT sum(amount) AS total FROM orders"
COUNT = "SELECT count(*) AS n FROM orders"
ANSWERED = titled(TOTAL, "Sales")
DONE = say("Sales: {r1}")
ELSEWHERE = ("--model", "m", "--base-url", "https://llm.example/v1")
RESPONSES = {"models": {"scripted": ModelSettings(api="responses")}}


def function(sql, **fields):
    return {"function": {"name": "run_sql", "arguments": json.dumps({"sql": sql})}} | fields


class Outbox(list):
    """The requests that would have gone out, and the reply that they all get."""

    reply = ANSWERED


@pytest.fixture
def hosted(monkeypatch):
    """Stands in for the network."""
    sent = Outbox()

    def reply(_, request):
        sent.append(request)
        wire = on_the_wire(sent.reply, json.loads(request.content))
        return httpx2.Response(
            200, headers={"content-type": wire["type"]}, content="".join(wire["body"])
        )

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", reply)
    return sent


def test_an_openai_key_alone_is_enough(nlsql, shop, hosted):
    env = {"OPENAI_API_KEY": "key", "OPENAI_ORG_ID": "org"}

    code, result = nlsql.json("Sales?", "--db", shop, env=env)

    assert (code, result["answer"]) == (0, "Sales: 8,420")
    assert result["usage"]["cost"] == pytest.approx((100 * 0.10 + 10 * 0.50) / 1e6)
    (request,) = hosted
    assert str(request.url) == "https://api.openai.com/v1/responses"
    assert request.headers["authorization"] == "Bearer key"
    assert request.headers["openai-organization"] == "org"
    body = json.loads(request.content)
    assert (body["model"], body["store"]) == ("gpt-6-luna", False)
    assert set(body) == {"model", "input", "tools", "stream", "store", "include"}
    assert {tool["strict"] for tool in body["tools"]} == {False}


@pytest.mark.parametrize(
    ("base_url", "path"),
    [
        ("https://mine.openai.azure.com/openai/v1/", "/openai/v1/responses"),
        ("https://mine.openai.azure.com/openai/v1?api-version=preview", "/openai/v1/responses"),
        ("https://api.deepseek.com", "/chat/completions"),
        ("https://api.openai.com.example/v1", "/v1/chat/completions"),
    ],
)
def test_the_api_goes_by_the_host(nlsql, shop, hosted, base_url, path):
    env = {"NLSQL_API_KEY": "own", "OPENAI_API_KEY": "other"}

    done = nlsql("Sales?", "--db", shop, "--model", "m", "--base-url", base_url, env=env)

    assert done.returncode == 0
    assert (hosted[0].url.path, hosted[0].headers["authorization"]) == (path, "Bearer own")


def test_azures_dated_api_gets_its_version_and_its_header(nlsql, shop, hosted):
    deployment = "https://mine.openai.azure.com/openai/deployments/d"
    options = ("--model", "d", "--base-url", f"{deployment}?api-version=2024-10-21")

    assert nlsql("Sales?", "-d", shop, *options, env={"NLSQL_API_KEY": "own"}).returncode == 0

    assert str(hosted[0].url) == f"{deployment}/chat/completions?api-version=2024-10-21"
    assert hosted[0].headers["api-key"] == "own"


def test_openais_variables_reach_openai_alone(nlsql, shop, hosted):
    names = ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID")
    env = {f"OPENAI_{name}": "secret" for name in names}
    env["OPENAI_CUSTOM_HEADERS"] = "X-Team: secret\nUser-Agent: secret\nAuthorization: secret"

    nlsql("Sales?", "-d", shop, env=env)
    nlsql("Sales?", "-d", shop, *ELSEWHERE, env=env)

    own, other = hosted
    assert own.headers["x-team"] == own.headers["openai-project"] == "secret"
    assert "secret" not in str(other.headers.raw)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("all_proxy", "socks4://me:secret@127.0.0.1"),
        ("https_proxy", "http://me:secret@127.0.0.1:port"),
        ("SSL_CERT_FILE", "missing.pem"),
        ("SSL_CERT_FILE", __file__),
    ],
)
def test_a_bad_proxy_or_certificate_file_is_named(nlsql, shop, hosted, name, value):
    done = nlsql("Sales?", "-d", shop, *ELSEWHERE, env={name: value})

    assert (done.returncode, hosted) == (2, [])
    assert name.upper() in done.stderr
    assert "secret" not in done.stderr


def test_a_socks_proxy_that_hangs_up_is_a_failure_with_its_cause(nlsql, model, shop):
    pytest.importorskip("socksio")

    class HangUp(BaseRequestHandler):
        def handle(self):
            self.request.recv(100)

    with TCPServer(("127.0.0.1", 0), HangUp) as proxy:
        Thread(target=proxy.serve_forever, args=(0.01,)).start()
        env = {"https_proxy": f"socks5://127.0.0.1:{proxy.server_address[1]}", "no_proxy": "none"}
        options = ("--model", "m", "--base-url", model.url.replace("http:", "https:"))
        try:
            code, result = nlsql.json("Sales?", "-d", shop, *options, env=env)
        finally:
            proxy.shutdown()

    assert (code, "Cannot reach the model" in result["error"]) == (1, True)


def test_a_model_on_this_machine_is_reached_without_the_proxy(nlsql, model, on_shop):
    model.script(ANSWERED)

    done = nlsql("Sales?", *on_shop, env={"all_proxy": "socks4://127.0.0.1", "no_proxy": "none"})

    assert done.returncode == 0


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_an_endpoint_may_ignore_the_request_to_stream(ask, api):
    whole = {
        "chat": {"choices": [ANSWERED]},
        "responses": {"status": "completed", "output": list(as_items(ANSWERED))},
    }

    asked = ask({"body": json.dumps(whole[api])}, models={"scripted": ModelSettings(api=api)})

    assert asked.answer.text == "Sales: 8,420"


def test_a_profile_brings_its_own_endpoint_key_and_parameters(nlsql, shop, model):
    nlsql.configure(
        f'[models.qwen]\nmodel = "qwen-plus"\nbase_url = "{model.url}"\napi_key_env = "QWEN"\n'
        f'parameters = {{enable_thinking = false}}\n[models.open]\nbase_url = "{model.url}"'
    )
    env = {"QWEN": "its-own", "NLSQL_API_KEY": "another", "OPENAI_API_KEY": "another"}
    model.script(ANSWERED)

    codes = [
        nlsql("Sales?", "-d", shop, "-m", name, env=env).returncode for name in ("qwen", "open")
    ]

    assert codes == [0, 0]
    assert (model.requests[0]["model"], model.requests[0]["enable_thinking"]) == (
        "qwen-plus",
        False,
    )
    assert [headers["Authorization"] for headers in model.headers] == [
        "Bearer its-own",
        "Bearer none",
    ]


def test_a_redirect_to_another_host_is_not_followed(ask, model):
    elsewhere = model.url.replace("127.0.0.1", "localhost")

    answer = ask({"status": 307, "body": "", "headers": {"Location": elsewhere}}).answer

    assert "redirects to http://localhost" in answer.error
    assert len(model.requests) == 1


def test_few_parameters_are_sent_and_one_system_message(ask, model):
    ask(query(TOTAL), query(COUNT), say("It is 9,000."), DONE)

    for request in model.requests:
        assert set(request) == {"model", "messages", "tools", "stream", "stream_options"}
        assert [message["role"] for message in request["messages"]][1:].count("system") == 0
        assert "strict" not in str(request["tools"])


def test_each_request_begins_with_the_one_before(ask, model):
    ask(query(TOTAL), query(COUNT), DONE)

    first, second, third = (request["messages"] for request in model.requests)
    assert (second[: len(first)], third[: len(second)]) == (first, second)


def test_responses_items_go_back_unchanged(ask, model):
    items = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
        {**next(as_items(say("Adding up."))), "phase": "commentary"},
        {**next(as_items(call("run_sql", sql=TOTAL))), "id": "fc_1"},
    ]

    asked = ask(output(*items), DONE, **RESPONSES)

    assert asked.answer.text == "Sales: 8,420"
    *_, first, second, third, result = model.requests[1]["input"]
    assert [first, second, third] == items
    assert (result["type"], result["call_id"]) == ("function_call_output", "call_1")


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (output(ending="failed", error={"message": "Broke."}), "Broke."),
        (output(ending="failed"), "failed"),
        (stream({"type": "error", "message": "Lost."}), "Lost."),
        (stream({"type": "response.output_text.delta", "delta": "Sa"}), "ended early"),
        (output({"type": "message", "content": [{"refusal": "No."}]}), "refused: No."),
        (output(ending="incomplete", incomplete_details={"reason": "content_filter"}), "filter"),
    ],
)
def test_a_response_that_fails_says_so(ask, reply, error):
    assert error in ask(reply, **RESPONSES).answer.error


def test_a_response_that_fails_on_policy_is_not_retried(ask):
    error = {"code": "misalignment_policy_violation", "message": "Blocked."}

    asked = ask(output(ending="failed", error=error), **RESPONSES)

    assert "under its policy: Blocked." in asked.answer.error
    assert asked.of(Retrying) == []


def test_an_incomplete_response_is_not_executed(ask):
    cut = output(*as_items(ANSWERED), ending="incomplete", incomplete_details={"reason": "max"})

    asked = ask(cut, say("I do not know."), **RESPONSES)

    assert (asked.rejections, asked.observations) == (["cut_off"], [])


def test_a_gateway_that_wants_responses_for_tools_gets_them(ask, model):
    refusal = http_error(400, "Function tools are not supported here. Please use /v1/responses.")

    asked = ask(refusal, ANSWERED, protocol="auto")

    assert asked.answer.text == "Sales: 8,420"
    assert model.paths == ["/v1/chat/completions", "/v1/responses"]


def test_a_gateway_without_responses_gets_chat(nlsql, shop, model):
    model.script(http_error(404, "Not found"), ANSWERED)

    done = nlsql("Sales?", "-d", shop, env={"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": model.url})

    assert done.returncode == 0
    assert model.paths == ["/v1/responses", "/v1/chat/completions"]


@pytest.mark.parametrize("name", ["stream_options", "stream"])
def test_an_option_that_the_endpoint_refuses_is_left_out(ask, model, name):
    asked = ask(http_error(400, f"Unknown parameter: {name}"), ANSWERED, max_steps=2)

    assert asked.answer.text == "Sales: 8,420"
    assert name not in model.requests[1]
    assert name in asked.of(Notice)[0].text


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_content": "Add them."},
        {"reasoning_content": ""},
        {"reasoning": "Add them."},
        {"reasoning_details": [{"type": "b", "index": 0}, {"type": "a", "index": 1}]},
    ],
)
def test_a_providers_own_fields_go_back_unchanged(ask, model, fields):
    def reply(message):
        return stream(chunk(**fields), chunk("stop", **message))

    ask(reply({"tool_calls": [function(TOTAL)]}), reply({"content": "9,000"}), DONE, max_steps=4)

    own = [message for message in model.requests[2]["messages"] if message["role"] == "assistant"]
    assert [{name: message[name] for name in fields} for message in own] == [fields, fields]


def test_openrouters_reasoning_goes_back_in_whole_blocks(ask, model):
    text = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    summary = {"type": "reasoning.summary", "index": 1}
    sealed = [{"type": "reasoning.encrypted", "index": 1, "data": data} for data in "ab"]
    fragments = [
        text | {"text": "Add ", "signature": ""},
        text | {"text": "them."},
        text | {"signature": "first"},
        text | {"text": "Then answer."},
        text | {"signature": "second"},
        summary | {"summary": "Sum"},
        summary | {"summary": "ming."},
        *sealed,
    ]
    chunks = (chunk(reasoning_details=[fragment]) for fragment in fragments)

    ask(stream(*chunks, chunk("stop", tool_calls=[function(TOTAL)])), DONE)

    assert model.requests[1]["messages"][-2]["reasoning_details"] == [
        text | {"text": "Add them.", "signature": "first"},
        text | {"text": "Then answer.", "signature": "second"},
        summary | {"summary": "Summing."},
        *sealed,
    ]


def test_geminis_signature_goes_back_with_its_call(ask, model):
    signature = {"google": {"thought_signature": "sealed"}}

    ask(stream(chunk("stop", tool_calls=[function(TOTAL, extra_content=signature)])), DONE)

    assert model.requests[1]["messages"][-2]["tool_calls"][0]["extra_content"] == signature


def test_a_follow_up_has_no_turn_that_a_signing_provider_would_refuse(nlsql, model, on_shop):
    def deepseek(request):
        own = [message for message in request["messages"] if message["role"] == "assistant"]
        if any("reasoning_content" not in message for message in own):
            return http_error(400, "The reasoning_content must be passed back to the API.")
        return query(COUNT, "{r2}") if "Earlier" in str(request) else ANSWERED

    model.script(deepseek)
    nlsql("Sales?", *on_shop)

    assert nlsql.json("And orders?", "--continue", *on_shop)[1]["answer"] == "6"


@pytest.mark.parametrize(
    "fields",
    [
        [{}, {}],
        [{"id": ""}, {"id": ""}],
        [{"index": 0}, {"index": 0}],
        [{"id": "a", "index": 0}, {"id": "b", "index": 0}],
        [{"id": "a", "index": 0}, {"id": "a", "index": 1}],
    ],
)
def test_parallel_calls_need_no_index_or_id(ask, model, fields):
    calls = (
        chunk(tool_calls=[function(sql, **labels)])
        for sql, labels in zip((TOTAL, COUNT), fields, strict=True)
    )

    asked = ask(stream(*calls, chunk("stop")), say("{r2} orders made {r1}."))

    assert asked.answer.text == "6 orders made 8,420."
    own, first, second = model.requests[1]["messages"][2:5]
    ids = [tool_call["id"] for tool_call in own["tool_calls"]]
    assert ids == [first["tool_call_id"], second["tool_call_id"]]
    assert len(set(filter(None, ids))) == 2


def test_the_pieces_of_two_calls_may_alternate(ask):
    texts = [json.dumps({"sql": sql}) for sql in (TOTAL, COUNT)]
    parts = [{"index": at, "id": f"c{at}", "function": {"name": "run_sql"}} for at in (0, 1)]
    parts += [
        {"index": at, "function": {"arguments": text[start : start + 7]}}
        for start in range(0, 70, 7)
        for at, text in enumerate(texts)
    ]
    chunks = ({"choices": []}, *(chunk(tool_calls=[part]) for part in parts), chunk("tool_calls"))

    assert ask(stream(*chunks), say("{r2}, {r1}")).answer.text == "6, 8,420"


def test_thoughts_stream_but_unchecked_figures_do_not(ask):
    thinking = [chunk(reasoning_content=piece) for piece in ("Maybe ", "9,000?")]

    asked = ask(stream(*thinking, chunk("stop", tool_calls=[function(TOTAL)])), DONE)

    assert [draft.text for draft in asked.of(Draft)[:2]] == ["Maybe ", "Maybe ·,···?"]
    assert len(asked.of(Thought)) == 1


def test_tokens_are_counted_when_the_usage_is_lost(ask):
    usage = ask(stream(chunk("stop", content="It is a shop."))).events[-1].usage

    assert 500 < usage.input_tokens < 3000
    assert usage.output_tokens > 0


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({}, 3.0),
        ({"prompt_tokens_details": {"cached_tokens": 500_000}}, 2.1),
        ({"cost": 0.25}, 0.25),
        ({"cost": 0}, 0),
        ({"cost": {"total": 1}}, 3.0),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
    ],
)
def test_the_cost_follows_the_price_or_the_providers_own_figure(ask, usage, cost):
    priced = ModelSettings(input_price=2, cached_input_price=0.2, output_price=10)
    reply = ANSWERED | {"usage": {"prompt_tokens": 10**6, "completion_tokens": 10**5} | usage}

    assert ask(reply, models={"scripted": priced}).events[-1].usage.cost == pytest.approx(cost)


def test_list_prices_cover_the_cache(ask):
    cache = {"cached_tokens": 6000, "cache_write_tokens": 3000}
    usage = {"input_tokens": 10_000, "output_tokens": 100, "input_tokens_details": cache}
    profile = {"scripted": ModelSettings(model="gpt-6-luna", api="responses")}

    asked = ask(output(*as_items(ANSWERED), usage=usage), models=profile)

    dollars = (1000 * 0.10 + 6000 * 0.01 + 3000 * 0.125 + 100 * 0.50) / 1e6
    assert asked.events[-1].usage.cost == pytest.approx(dollars)


def test_a_cost_limit_on_openrouter_goes_by_its_own_figure(nlsql, shop, hosted):
    hosted.reply = query(TOTAL) | {"usage": {"cost": 0.02}}
    options = ("--model", "a/b", "--base-url", "https://openrouter.ai/api/v1")

    code, result = nlsql.json("Sales?", "-d", shop, *options, "--max-cost", "0.01")

    assert (code, result["usage"]["cost"], len(hosted)) == (4, 0.02, 1)


def test_the_trace_ends_with_tokens_and_money(nlsql, model, on_shop):
    nlsql.configure("[models.scripted]\ninput_price = 2\noutput_price = 10")
    model.script(ANSWERED)

    assert "1 model call · 110 tokens · $0.00030" in nlsql("Sales?", *on_shop).stderr
