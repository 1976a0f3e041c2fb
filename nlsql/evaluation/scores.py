"""Asking one case's question, and judging the rows that come back."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from pydantic import BaseModel

from nlsql.core.compare import same_rows
from nlsql.core.results import UNCHECKED, Row
from nlsql.database.export import query_of
from nlsql.errors import UsageError
from nlsql.evaluation.cases import Case
from nlsql.events import Action, Event, Finished, Observation, Rejected, Status, Usage
from nlsql.knowledge.entries import Example
from nlsql.session import Session
from nlsql.sql.parse import parse

_MAX_ROWS = 1_000_000


class Trial(BaseModel):
    """One asking of one case. The stored file lists these under `attempts`."""

    case: str
    repeat: int
    question: str
    is_right: bool
    is_first_try: bool
    status: Status
    sql: str | None
    error: str | None
    warnings: list[str]
    calls: dict[str, int]
    valid_calls: dict[str, int]
    used_calls: dict[str, int]
    usage: Usage


def run_trial(case: Case, repeat: int, session: Session) -> Trial:
    """Ask a case's question and score the answer. Raises UsageError if its own SQL fails."""
    expected = list(_expected(case, session))
    case_texts = {_normalised(text) for text in (case.question, *case.answers)}

    def is_unrelated(example: Example) -> bool:
        return case_texts.isdisjoint(map(_normalised, [example.question, *example.queries]))

    events = list(session.ask(case.asked, example_filter=is_unrelated))
    finished = events[-1]
    assert isinstance(finished, Finished)
    answer, steps = finished.answer, list(_steps(events))
    if answer.status is Status.CANCELLED:
        raise KeyboardInterrupt
    rows = _all_rows(finished, session)[0] if answer.basis and not answer.error else None
    is_right = rows is not None and any(
        same_rows(expected_rows, rows, is_ordered=is_sorted)
        for expected_rows, is_sorted in expected
    )
    had_trouble = any(isinstance(event, Rejected) for event in events) or any(
        observation.failed for _, observation in steps
    )
    last = query_of(answer)
    return Trial(
        case=case.id,
        repeat=repeat,
        question=case.question,
        is_right=is_right,
        is_first_try=is_right and not had_trouble,
        status=answer.status,
        sql=last.redacted().sql if last else None,
        error=answer.error,
        warnings=[warning.kind for warning in answer.warnings if warning.kind != UNCHECKED],
        calls=Counter(tool for tool, _ in steps),
        valid_calls=Counter(tool for tool, observation in steps if not observation.failed),
        used_calls=Counter(
            tool for tool, observation in steps if _was_used(tool, observation, finished)
        ),
        usage=finished.usage,
    )


def _expected(case: Case, session: Session) -> Iterator[tuple[list[Row], bool]]:
    """The rows of each accepted query, and whether it sorts them."""
    for sql in case.answers:
        finished = session.sql(sql, deferred=True)
        rows, error = _all_rows(finished, session)
        if not error and (query := query_of(finished.answer)):
            yield rows, bool(parse(sql, query.dialect)[1].args.get("order"))
        elif sql == case.sql:
            raise UsageError(f"The SQL of case {case.id} fails: {error}")


def _all_rows(finished: Finished, session: Session) -> tuple[list[Row], str | None]:
    """Fetch an answer's rows, with the error that cut them short if one did."""
    with session.export(finished, is_checked=False) as export:
        rows = list(islice(chain.from_iterable(export), _MAX_ROWS))
    return rows, export.finished.answer.error


def _steps(events: Sequence[Event]) -> Iterator[tuple[str, Observation]]:
    tool = ""
    for event in events:
        if isinstance(event, Action):
            tool = event.tool
        elif isinstance(event, Observation):
            yield tool, event


def _was_used(tool: str, observation: Observation, finished: Finished) -> bool:
    """Whether the answer rests on a call's result, or reads a table that it looked up."""
    answer = finished.answer
    if observation.failed or observation.is_repeat:
        return False
    if observation.result:
        used = (*answer.basis, *(cell.result for cell in answer.cited))
        ids = {own.id for result in used for own in (result, *result.ancestors)}
        return observation.result.id in ids
    if tool == "lookup_schema":
        queries = " ".join(result.query.sql for result in answer.basis if result.query)
        return any(
            name in queries for name in re.findall(r"CREATE [A-Z ]+ (\S+)", observation.text)
        )
    return answer.status is Status.ANSWERED and "<data>" in observation.text


def _normalised(text: str) -> str:
    return "".join(text.casefold().split()).rstrip(";?")
