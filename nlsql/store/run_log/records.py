"""An event as a line of the log, and back. No hidden value gets into a line."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, TypeAdapter

from nlsql.core.queries import Query, SensitiveSql
from nlsql.core.results import Fetch, Result, Rows, clipped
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
from nlsql.privacy.gate import redact, redact_named, redact_sql
from nlsql.store import codec

VERSION = 1
Record = dict[str, Any]
_OBSERVED_ROWS, _ANSWER_ROWS = 5, 50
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


class _LoggedRows(BaseModel):
    columns: tuple[str, ...]
    values: list[list[codec.ReadableValue]]
    count: int | None

    def restore(self) -> Rows:
        return codec.decode_rows(self.columns, self.values, self.count)


class _LoggedQuery(BaseModel):
    id: str
    database: str
    sql: str
    written: str | None = None

    def restore(self) -> Query:
        return Query(self.database, self.sql, unfilled=self.written)


class _LoggedResult(BaseModel):
    id: str
    rows: _LoggedRows
    query: _LoggedQuery | None
    display: str | None
    fetches: tuple[Fetch, ...] = ()

    def restore(self) -> Result:
        query = self.query.restore() if self.query else None
        rows = replace(self.rows.restore(), fetches=self.fetches)
        return Result(self.id, rows, query=query, display=self.display)


class _LoggedObservation(BaseModel):
    text: str
    result: _LoggedResult | None
    failed: bool
    is_repeat: bool


class _LoggedFinished(BaseModel):
    run: str
    question: str | None
    status: Status
    answer: str | None
    error: str | None
    rows: _LoggedRows
    basis: list[_LoggedQuery]
    warnings: tuple[Caveat, ...]
    usage: Usage
    knowledge: tuple[Reference, ...] = ()


def to_record(run: str, event: Event) -> Record:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    kind = "observation" if isinstance(event, Observation) else type(event).__name__.lower()
    record = {"version": VERSION, "run": run, "time": time, "event": kind} | _fields(event)
    return {name: _redacted(name, value) for name, value in record.items()}


def _redacted(name: str, value: object) -> object:
    """Mask values in what the user or the model wrote. Rows have been masked already."""
    if name in _WRITTEN_BY_NLSQL:
        return value
    if name == "parameters" and isinstance(value, dict):
        return {key: redact_named(key, own) for key, own in value.items()}
    if name == "parameters" and isinstance(value, tuple):
        return [(key, redact_named(key, own)) for key, own in value]
    if isinstance(value, dict):
        return {key: _redacted(key, part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(name, part) for part in value]
    if isinstance(value, str):
        return redact_sql(value) if name in ("sql", "written") else redact(value)
    return value


def _fields(event: Event) -> Record:
    match event:
        case Observation(result=result):
            # Where there is a result, the text only repeats it.
            text = "" if result else event.text[:_TEXT_CHARACTERS]
            stored = _result(result) if result else None
            fields = {"text": text, "result": stored}
            return fields | {"failed": event.failed, "is_repeat": event.is_repeat}
        case Finished(answer=answer):
            return {
                "question": event.question,
                "status": answer.status.value,
                "answer": answer.redacted_text,
                "error": answer.error,
                "rows": _rows(answer.rows, _ANSWER_ROWS),
                "basis": list(map(_query, answer.basis)),
                "warnings": [vars(warning) for warning in answer.warnings],
                "knowledge": [_reference(reference) for reference in answer.knowledge],
                "usage": vars(event.usage),
            }
    return {name: _clipped(value) for name, value in vars(event).items()}


def _reference(reference: Reference) -> Record:
    return {name: value for name, value in vars(reference).items() if value}


def to_event(record: Record) -> Event | None:
    """Read a record: None if its kind is unknown, and a ValidationError if it is damaged."""
    if kind := _PLAIN.get(record["event"]):
        return TypeAdapter(kind).validate_python(record)
    if record["event"] == "observation":
        observation = _LoggedObservation.model_validate(record)
        result = observation.result.restore() if observation.result else None
        return Observation(observation.text, result, observation.failed, observation.is_repeat)
    if record["event"] == "finished":
        finished = _LoggedFinished.model_validate(record)
        basis = tuple(Result(query.id, Rows(), query=query.restore()) for query in finished.basis)
        rows = finished.rows.restore()
        answer = Answer(
            finished.status,
            finished.answer,
            finished.error,
            rows,
            basis,
            finished.warnings,
            knowledge=finished.knowledge,
        )
        return Finished(finished.run, finished.question, answer, usage=finished.usage)
    return None


def _clipped(value: object) -> object:
    if isinstance(value, dict):
        return {name: _clipped(item) for name, item in value.items()}
    if isinstance(value, SensitiveSql):
        value = value.masked
    is_long = isinstance(value, str | list) and len(str(value)) > _TEXT_CHARACTERS
    return clipped(str(value), _TEXT_CHARACTERS) if is_long else value


def _result(result: Result) -> Record:
    display = codec.encode_display(result)
    rows = _rows(result.rows, _OBSERVED_ROWS)
    record = {"id": result.id, "rows": rows, "query": _query(result), "display": display}
    fetches = [
        {"database": fetch.database, "table": fetch.table, "rows": fetch.rows}
        for fetch in result.rows.fetches
    ]
    return record | ({"fetches": fetches} if fetches else {})


def _query(result: Result) -> Record | None:
    if not (query := result.query):
        return None
    record = {"id": result.id, "database": query.database, "sql": _clipped(query.redacted().sql)}
    return record | ({"written": _clipped(query.unfilled)} if query.unfilled else {})


def _rows(rows: Rows, limit: int) -> Record:
    redacted = rows.redacted(limit)
    values = [list(map(codec.encode_readable, row)) for row in redacted.values]
    while len(values) > 1 and len(str(values)) > _ROW_CHARACTERS:
        del values[len(values) // 2 :]
    return {"columns": redacted.columns, "values": values, "count": rows.count}
