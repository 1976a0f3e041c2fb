"""The protocol for a small model: a thought and one action, each on a labelled line.

Unlike JSON, it spends few tokens on punctuation, and SQL needs no escaping in it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from nlsql.model.messages import (
    Call,
    CallOutput,
    Demonstration,
    Json,
    Reply,
    Request,
    ShortPrompt,
    ToolSpec,
    Turn,
)
from nlsql.model.protocols.conversation import alternating, earlier_questions, paragraphs
from nlsql.model.protocols.sql_grammar import FREE, one_of, sql_rules
from nlsql.model.transport import Token
from nlsql.prompts import note

_QUERY = "run_sql"
_LABELS = {"thought": "Thought", "database": "Database", "sql": "SQL", "title": "Title"}
_LABELLED = re.compile(
    r"^(Thought|Database|Tables|SQL|Title|Observation|Answer|[a-z]+_[a-z_]+)(?: in \w+)?: *",
    re.MULTILINE,
)
# It would use them on nothing: its query ends the run, and code cites and formats the cells.
_OUT_OF_REACH = ("calculate", "format_number")
VIEWS = 3
"""Samples that are each asked for in another way. They err less alike than random ones do."""
_WITH_TABLES, _WITHOUT_THOUGHT = 1, 2
_MAX_TOKENS = 280
_MAX_HELD_NAMES = 1500
_RULES = r"""
line ::= [^\n]{1,200}
title ::= [^\n{}:]{1,100}
"""


def write_request(request: Request, prompt: ShortPrompt, *, is_held: bool) -> Json:
    """With `is_held`, llama.cpp may decode only an action that can be taken at this step."""
    asked, *steps = request.turns
    earlier = earlier_questions(request.earlier)
    question = paragraphs(prompt.preface, f"{earlier}{_text(asked)}\n{prompt.hints}".strip())
    if request.sample == _WITH_TABLES:
        question = paragraphs(question, note("short_rules"))
    texts = [(isinstance(turn, Reply), _text(turn)) for turn in steps]
    body: Json = {"messages": opening(prompt, question, texts)}
    held = {"grammar": _grammar(request, prompt), "logprobs": True, "max_tokens": _MAX_TOKENS}
    return body | held if is_held else body


def opening(
    prompt: ShortPrompt, question: str, steps: Sequence[tuple[bool, str]] = ()
) -> list[Json]:
    """Write the messages, in which all that comes before `question` is the same each time."""
    shown = [text for example in prompt.examples for text in _demonstrate(example)]
    asked = paragraphs(note("another_database"), prompt.context, question)
    texts = [(False, prompt.example_schema), *shown, (False, asked), *steps]
    return [{"role": "system", "content": prompt.instructions}, *alternating(texts)]


def read(reply: Reply, request: Request, tokens: Sequence[Token]) -> Reply:
    """Find the action in a reply's text. Text with none is the answer."""
    fields, call_id = _fields(reply.text), f"call_{len(request.turns)}"
    if reply.is_cut_off:
        # It has run on in a query, nearly always. As a failed one, it is sampled again.
        return replace(reply, calls=(Call(call_id, _QUERY, {}, "The reply was cut off."),))
    if not fields:
        return reply
    thought = fields.pop("Thought", "")
    if "SQL" in fields:
        arguments = {name: fields[label] for name, label in _LABELS.items() if label in fields}
        call = Call(call_id, _QUERY, arguments)
        return replace(reply, text=thought, calls=(call,), confidence=_confidence(tokens))
    for tool in request.tools:
        if tool.name in fields:
            arguments = {next(iter(tool.parameters["properties"])): fields[tool.name]}
            if "Database" in fields and _names_a_database(tool):
                arguments["database"] = fields["Database"]
            return replace(reply, text=thought, calls=(Call(call_id, tool.name, arguments),))
    return replace(reply, text=fields.get("Answer", ""))


def _confidence(tokens: Sequence[Token]) -> float | None:
    """Return the log-probability of the query, with its end and without its label."""
    lines_so_far = (text.rpartition("\n")[2] for text in accumulate(text for text, _ in tokens))
    following = zip(lines_so_far, tokens[1:], strict=False)
    own = [value for line, (_, value) in following if line.startswith("SQL:")]
    return sum(own) if own else None


def _fields(text: str) -> dict[str, str]:
    _, *parts = _LABELLED.split(text)
    fields: dict[str, str] = {}
    for label, value in zip(parts[::2], parts[1::2], strict=True):
        has_acted = fields.keys() - {"Thought", "Database", "Tables"}
        # What follows an action is the model running ahead of results that it has not seen.
        if label in fields or (has_acted and label != "Title"):
            break
        fields[label] = value.strip()
    return fields


def _demonstrate(example: Demonstration) -> Iterator[tuple[bool, str]]:
    text = _text(Reply(example.thought, (Call("", example.tool, example.arguments),)))
    yield False, example.question
    yield True, text.replace("\nTitle: ", f"\n{_title_label(example.language)}: ")


def _title_label(language: str | None) -> str:
    return f"Title in {language}" if language else "Title"


def _text(turn: Turn) -> str:
    if isinstance(turn, CallOutput):
        return f"Observation: {turn.text}"
    if not isinstance(turn, Reply):
        return turn.text
    if not turn.calls:
        return f"Answer: {turn.text}"
    call = turn.calls[0]
    fields = {"thought": turn.text, "database": call.arguments.get("database"), **call.arguments}
    return "\n".join(
        f"{_LABELS.get(name, call.tool)}: {value}" for name, value in fields.items() if value
    )


def _names_a_database(tool: ToolSpec) -> bool:
    return "database" in tool.parameters["properties"]


def _grammar(request: Request, prompt: ShortPrompt) -> str:
    outputs = {turn.call.tool for turn in request.turns if isinstance(turn, CallOutput)}
    useful = (tool for tool in request.offered if tool.name not in (*request.idle, *_OUT_OF_REACH))
    actions = [_action(tool, request.sample, prompt.language) for tool in useful]
    thought = "" if request.sample == _WITHOUT_THOUGHT else r'"Thought: " line "\n" '
    choices = [f"{thought}({' | '.join(actions)})"] if actions else []
    # Otherwise it has nothing to answer from.
    if "search_knowledge" in outputs or not actions:
        choices.append('"Answer: " line')
    # Its example's moving dates draw it from named ones, so the further samples do without.
    may_move = not (prompt.names_a_year and request.sample)
    count = sum(map(len, prompt.names.values()))
    knows_every_name = "lookup_schema" not in outputs and 0 < count <= _MAX_HELD_NAMES
    return "\n".join(
        [
            f"root ::= {' | '.join(choices)}",
            _RULES.strip(),
            f"database ::= {one_of(prompt.databases)}",
            'tables ::= table (", " table){0,5}' if knows_every_name else "tables ::= line",
            sql_rules(prompt.names, has_placeholders=may_move) if knows_every_name else FREE,
        ]
    )


def _action(tool: ToolSpec, sample: int, language: str | None) -> str:
    database = '"Database: " database "\\n" ' if _names_a_database(tool) else ""
    if tool.name == _QUERY:
        tables = r'"Tables: " tables "\n" ' if sample == _WITH_TABLES else ""
        return rf'{database}{tables}"SQL: " sql "\n{_title_label(language)}: " title'
    return f'{database}"{tool.name}: " line'
