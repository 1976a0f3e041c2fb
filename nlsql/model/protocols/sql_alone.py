"""The protocol for a model that is tuned to write only SQL: its reply becomes a run_sql action."""

import re
from collections.abc import Sequence
from dataclasses import replace

from nlsql.model.messages import Call, Json, Reply, Request, ShortPrompt, UserMessage
from nlsql.model.protocols.conversation import earlier_questions, paragraphs
from nlsql.model.transport import Token
from nlsql.prompts import note

_QUERY = re.compile(r"```.*?```|\b(?:SELECT|WITH)\b.*", re.DOTALL | re.IGNORECASE)


def write_request(request: Request, prompt: ShortPrompt, *, is_held: bool) -> Json:
    asked = request.turns[0]
    assert isinstance(asked, UserMessage)
    question = earlier_questions(request.earlier) + asked.text
    text = paragraphs(prompt.context, prompt.preface, prompt.hints, question)
    messages = [{"role": "system", "content": note("sql_alone")}, {"role": "user", "content": text}]
    return {"messages": messages} | ({"logprobs": True} if is_held else {})


def read(reply: Reply, request: Request, tokens: Sequence[Token]) -> Reply:
    found = _QUERY.search(reply.text)
    problem = None if found else "The model's reply has no SELECT."
    arguments = {"sql": found[0]} if found else {}
    call = Call(f"call_{len(request.turns)}", "run_sql", arguments, problem)
    confidence = sum(value for _, value in tokens) if tokens else None
    return replace(reply, text="", calls=(call,), confidence=confidence)
