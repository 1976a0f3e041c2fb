"""Turns as plain chat messages, for the protocols that have no tool calls."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from nlsql.model.messages import Json, Reply, Turn, UserMessage
from nlsql.prompts import note

_EARLIER_QUESTIONS = 2


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def alternating(texts: Iterable[tuple[bool, str]]) -> list[Json]:
    """Join the texts of one speaker, as some chat templates insist. True marks the model's."""
    return [
        {
            "role": "assistant" if is_reply else "user",
            "content": "\n\n".join(text for _, text in own),
        }
        for is_reply, own in groupby(texts, lambda pair: pair[0])
    ]


def earlier_questions(turns: Sequence[Turn]) -> str:
    """Retell the last exchanges in two lines each. A small model copies whole turns too closely."""
    exchanges: list[list[str]] = []
    for turn in turns:
        if isinstance(turn, UserMessage):
            exchanges.append([note("asked_earlier", question=turn.text)])
        elif isinstance(turn, Reply) and turn.calls and (sql := turn.calls[0].arguments.get("sql")):
            exchanges[-1][1:] = [note("earlier_sql", sql=sql)]
        elif isinstance(turn, Reply) and not turn.calls and not exchanges[-1][1:]:
            exchanges[-1].append(note("earlier_reply", reply=turn.text))
    lines = [line for exchange in exchanges[-_EARLIER_QUESTIONS:] for line in exchange]
    return "\n".join([*lines, note("asked_now")]) if lines else ""
