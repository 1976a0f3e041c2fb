"""Where a model's context window comes from."""

import json

import pytest
from support.data import TODAY
from support.scripted import query, say

from nlsql.config import Settings
from nlsql.model.connect import open_models

ASSUMED_ROOM = 32_768 - 4096


def listing(**fields):
    models = [{"id": "another", "context_length": 9000}, {"id": "scripted", **fields}]
    return {"body": json.dumps({"data": models})}


def opened(server, **changes):
    settings = Settings(**{"model": "scripted", "base_url": server.url} | changes)
    return open_models(settings, TODAY, print, lambda: None)


@pytest.mark.parametrize(
    ("changes", "window"),
    [
        ({"model": "gpt-6-luna"}, 272_000),
        ({"model": "deepseek-flash"}, 1_000_000),
        ({"model": "gpt-6-luna", "context_tokens": 20_000}, 20_000),
    ],
)
def test_a_known_window_is_not_asked_for(model, changes, window):
    model.script()

    with opened(model, **changes) as models:
        assert models.main.room_for(10**6) == window - 4096

    assert model.paths == []


@pytest.mark.parametrize(
    ("reply", "room"),
    [
        (listing(context_length=200_000), 200_000 - 4096),
        (listing(max_model_len=16_384), 16_384 - 4096),
        (listing(context_length="long"), ASSUMED_ROOM),
        (listing(), ASSUMED_ROOM),
        ({"body": "[1]"}, ASSUMED_ROOM),
        ({"body": "<html>", "type": "text/html"}, ASSUMED_ROOM),
        (None, ASSUMED_ROOM),
    ],
)
def test_the_endpoint_is_asked_once_when_a_request_is_long(model, reply, room):
    model.script(listing=reply)

    with opened(model) as models:
        rooms = [models.main.room_for(tokens) for tokens in (3000, 20_000, 30_000)]

    assert rooms == [ASSUMED_ROOM, room, room]
    assert model.paths == ["/v1/models"]


def test_a_short_question_makes_no_other_request(ask, model):
    ask(query("SELECT count(*) FROM orders"), say("{r1}"), max_steps=5)

    assert model.paths == ["/v1/chat/completions"] * 2


def test_a_long_run_gets_the_reported_window_and_so_does_its_replay(nlsql, model, shop, on_shop):
    steps = [query(f"SELECT {number}") for number in range(3)]
    for step in steps:
        step["message"]["reasoning_content"] = "think " * 15_000
    model.script(*steps, say("Done."), listing=listing(context_length=200_000))

    nlsql("Sales?", *on_shop, "--record", "long.jsonl")
    code, result = nlsql.json("Sales?", "--db", shop, "--replay", "long.jsonl")

    assert str(model.requests[-1]).count("think ") >= 45_000
    assert model.paths.count("/v1/models") == 1
    assert code == 0
    assert "replay" not in [warning["kind"] for warning in result["warnings"]]
