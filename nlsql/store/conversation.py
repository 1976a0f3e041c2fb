"""The last conversation, kept on disk for `--continue`."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from itertools import accumulate
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from nlsql.core.origin import Origin
from nlsql.core.paths import replacing, state_folder
from nlsql.core.results import PREVIEW_ROWS, Cell, Filters, Query, Result, Rows, cell_text
from nlsql.errors import UsageError
from nlsql.history import Exchange, History
from nlsql.privacy.gate import redact_sql
from nlsql.privacy.kinds import HIDDEN

_CHARACTERS_A_RESULT = 100_000
_Value = tuple[Literal["null", "int", "float", "Decimal", "bytes", "str"], str]


class _Result(BaseModel):
    id: str
    columns: tuple[str, ...]
    rows: list[list[_Value]]
    total: int | None
    losses: tuple[str, ...]
    origins: tuple[Origin, ...]
    query: Query | None
    display: str | None
    arguments: dict[str, object]
    operands: list[tuple[str, int, int]]
    is_retyped: bool


class _Exchange(BaseModel):
    question: str | None
    answer: str | None
    results: list[_Result]
    is_private: bool = False


class LastRun(BaseModel):
    version: Literal[1] = 1
    db: list[str]
    """What to give `--db` to reach the same databases. It holds no password."""
    exchanges: list[_Exchange]
    dropped: tuple[str, ...] = ()
    summary: str = ""
    for_files: dict[str, str] = {}

    @property
    def history(self) -> History:
        known: dict[str, Result] = {}
        exchanges = []
        for exchange in self.exchanges:
            for stored in exchange.results:
                known[stored.id] = _restore(stored, known)
            results = tuple(known[stored.id] for stored in exchange.results)
            exchanges.append(
                Exchange(exchange.question, exchange.answer, results, exchange.is_private)
            )
        return History(tuple(exchanges), self.dropped, self.summary)


def load_last_run() -> LastRun:
    try:
        return LastRun.model_validate_json(_path().read_bytes())
    except FileNotFoundError:
        raise UsageError("There is no earlier question to continue from.") from None
    except (OSError, ValidationError):
        raise UsageError(f"{_path()} cannot be read. Ask without --continue.") from None


def store_last_run(db: list[str], for_files: dict[str, str], history: History) -> None:
    exchanges = [
        _Exchange(
            question=each.question,
            answer=each.answer,
            results=[_store(own if each.question else _as_typed(own)) for own in each.results],
            is_private=each.is_private,
        )
        for each in history.exchanges
    ]
    last = LastRun(
        db=db,
        exchanges=exchanges,
        dropped=history.dropped,
        summary=history.summary,
        for_files=for_files,
    )
    _path().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(_path(), is_private=True) as draft:
        draft.write_text(last.model_dump_json(), encoding="utf-8")


def _path() -> Path:
    return state_folder() / "last-run.json"


def _as_typed(result: Result) -> Result:
    """The user's own SQL, which unlike a question was not written for the model to read."""
    if not result.query or (sql := redact_sql(result.query.sql)) == result.query.sql:
        return result
    return replace(result, query=replace(result.query, sql=sql, filters=Filters()))


def _store(result: Result) -> _Result:
    # What is hidden from the model is kept off the disk too, and a marker must never be cited.
    kept = result.rows.values[:PREVIEW_ROWS]
    if result.rows.hidden or result.rows.redacted(PREVIEW_ROWS).values != kept:
        kept = ()
    rows = [list(map(_encode, row)) for row in kept]
    sizes = accumulate(sum(len(text) for _, text in row) for row in rows)
    return _Result(
        id=result.id,
        columns=result.rows.redacted_columns,
        rows=[row for row, size in zip(rows, sizes, strict=True) if size <= _CHARACTERS_A_RESULT],
        total=result.rows.count,
        losses=result.rows.losses,
        origins=result.origins,
        query=result.query,
        display=result.display and (HIDDEN if result.rows.hidden else result.display),
        arguments=dict(result.arguments),
        operands=[(cell.result.id, cell.row, cell.column) for cell in result.operands],
        is_retyped=result.is_retyped,
    )


def _restore(stored: _Result, known: Mapping[str, Result]) -> Result:
    values = tuple(tuple(map(_decode, row)) for row in stored.rows)
    rows = Rows(stored.columns, values, stored.total != len(values), stored.losses, stored.total)
    operands = tuple(
        Cell(known[name], row, column)
        for name, row, column in stored.operands
        if name in known and row < len(known[name].rows.values)
    )
    # An operand that was not kept leaves its value behind, as if it had been typed.
    is_retyped = stored.is_retyped or len(operands) < len(stored.operands)
    return Result(
        stored.id,
        rows,
        stored.origins,
        stored.query,
        stored.display,
        stored.arguments,
        operands,
        is_retyped,
    )


def _encode(value: object) -> _Value:
    match value:
        case None:
            return "null", ""
        case bytes():
            return "bytes", value.hex()
        case float():
            return "float", repr(value)
        case Decimal():
            return "Decimal", str(value)
        case int() if not isinstance(value, bool):
            return "int", str(value)
    return "str", cell_text(value)


def _decode(value: _Value) -> object:
    kind, text = value
    if kind == "bytes":
        return bytes.fromhex(text)
    return (
        None
        if kind == "null"
        else {"int": int, "float": float, "Decimal": Decimal}.get(kind, str)(text)
    )
