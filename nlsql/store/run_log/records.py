"""An event as a line of the log, and back. No hidden value gets into a line."""

import math
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter

from nlsql.core.results import Query, Result, Rows, cell_text
from nlsql.events import (
    Action,
    Answer,
    Caveat,
    Event,
    Finished,
    Notice,
    Observation,
    Reference,
    Rejected,
    Retrying,
    Started,
    Status,
    Thought,
    Usage,
)
from nlsql.privacy.gate import redact, redact_sql
from nlsql.privacy.kinds import HIDDEN

VERSION = 1
Record = dict[str, Any]
_OBSERVED_ROWS, _ANSWER_ROWS = 5, 50
_CELL_CHARACTERS = 301
_ROW_CHARACTERS = 20_000
_TEXT_CHARACTERS = 20_000
_WRITTEN_BY_NLSQL = {
    "run",
    "time",
    "rows",
    "db",
    "databases",
    "database",
    "model",
    "prompt_version",
}
_PLAIN: dict[str, type[Event]] = {
    kind.__name__.lower(): kind for kind in (Started, Thought, Action, Rejected, Notice, Retrying)
}


class _Rows(BaseModel):
    columns: tuple[str, ...]
    values: list[list[bool | int | float | str | dict[Literal["decimal"], Decimal] | None]]
    count: int | None


class _Query(BaseModel):
    id: str
    database: str
    sql: str


class _Result(BaseModel):
    id: str
    rows: _Rows
    query: _Query | None
    display: str | None


class _Observation(BaseModel):
    text: str
    result: _Result | None
    failed: bool
    is_repeat: bool


class _Finished(BaseModel):
    run: str
    question: str | None
    status: Status
    answer: str | None
    error: str | None
    rows: _Rows
    basis: list[_Query]
    warnings: tuple[Caveat, ...]
    usage: Usage
    knowledge: tuple[Reference, ...] = ()


def to_record(run: str, event: Event) -> Record:
    return {name: _redacted(name, value) for name, value in _record(run, event).items()}


def _redacted(name: str, value: object) -> object:
    """What the user or the model wrote may hold a value too. Rows have been masked already."""
    if name in _WRITTEN_BY_NLSQL:
        return value
    if isinstance(value, dict):
        return {key: _redacted(key, part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(name, part) for part in value]
    if isinstance(value, str):
        return redact_sql(value) if name == "sql" else redact(value)
    return value


def _record(run: str, event: Event) -> Record:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    opening = {"version": VERSION, "run": run, "time": time, "event": type(event).__name__.lower()}
    match event:
        case Observation(result=result):
            # Where there is a result, the text only repeats it.
            text = "" if result else event.text[:_TEXT_CHARACTERS]
            stored = _result(result) if result else None
            fields = {"text": text, "result": stored}
            return opening | fields | {"failed": event.failed, "is_repeat": event.is_repeat}
        case Finished(answer=answer):
            return opening | {
                "question": event.question,
                "status": answer.status.value,
                "answer": answer.redacted_text,
                "error": answer.error,
                "rows": _rows(answer.rows, _ANSWER_ROWS),
                "basis": list(map(_query, answer.basis)),
                "warnings": [vars(each) for each in answer.warnings],
                "knowledge": [vars(each) for each in answer.knowledge],
                "usage": vars(event.usage),
            }
    return opening | {name: _clipped(value) for name, value in vars(event).items()}


def to_event(record: Record) -> Event | None:
    """None for a kind that this nlsql does not know. Raises ValidationError for a damaged one."""
    if kind := _PLAIN.get(record["event"]):
        return TypeAdapter(kind).validate_python(record)
    if record["event"] == "observation":
        seen = _Observation.model_validate(record)
        result = _restore_result(seen.result) if seen.result else None
        return Observation(seen.text, result, seen.failed, seen.is_repeat)
    if record["event"] == "finished":
        end = _Finished.model_validate(record)
        basis = tuple(Result(each.id, Rows(), query=_restore_query(each)) for each in end.basis)
        rows = _restore_rows(end.rows)
        answer = Answer(
            end.status, end.answer, end.error, rows, basis, end.warnings, knowledge=end.knowledge
        )
        return Finished(end.run, end.question, answer, usage=end.usage)
    return None


def _clipped(value: object) -> object:
    if isinstance(value, dict):
        return {name: _clipped(each) for name, each in value.items()}
    is_long = isinstance(value, str | list) and len(str(value)) > _TEXT_CHARACTERS
    return f"{str(value)[:_TEXT_CHARACTERS]}… [cut]" if is_long else value


def _result(result: Result) -> Record:
    display = result.display and (HIDDEN if result.rows.hidden else result.display)
    rows = _rows(result.rows, _OBSERVED_ROWS)
    return {"id": result.id, "rows": rows, "query": _query(result), "display": display}


def _query(result: Result) -> Record | None:
    if not (query := result.query):
        return None
    return {"id": result.id, "database": query.database, "sql": _clipped(query.sql)}


def _rows(rows: Rows, limit: int) -> Record:
    redacted = rows.redacted(limit)
    values = [list(map(_value, row)) for row in redacted.values]
    while len(values) > 1 and len(str(values)) > _ROW_CHARACTERS:
        del values[len(values) // 2 :]
    return {"columns": redacted.columns, "values": values, "count": rows.count}


def _value(value: object) -> object:
    if isinstance(value, Decimal) and value.is_finite():
        return {"decimal": str(value)}
    is_finite = isinstance(value, float) and math.isfinite(value)
    if value is None or isinstance(value, int) or is_finite:
        return value
    return cell_text(value)[:_CELL_CHARACTERS]


def _restore_result(stored: _Result) -> Result:
    result = Result(stored.id, _restore_rows(stored.rows), display=stored.display)
    return replace(result, query=_restore_query(stored.query) if stored.query else None)


def _restore_query(stored: _Query) -> Query:
    return Query(stored.database, stored.sql)


def _restore_rows(stored: _Rows) -> Rows:
    values = tuple(
        tuple(each["decimal"] if isinstance(each, dict) else each for each in row)
        for row in stored.values
    )
    return Rows(stored.columns, values, stored.count != len(values), total=stored.count)
