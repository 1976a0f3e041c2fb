"""The last conversation, kept on disk for `--continue`."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from nlsql.config import Settings
from nlsql.core.files import write_text
from nlsql.core.origin import Origin
from nlsql.core.paths import state_folder
from nlsql.core.queries import Filters, Query
from nlsql.core.results import PREVIEW_ROWS, Cell, Result, Verdict, breaches_in
from nlsql.database.sources.choice import location_of, name_of_choice
from nlsql.database.sources.identity import identity_of
from nlsql.database.sources.passwords import split_credentials
from nlsql.errors import UsageError
from nlsql.history import Exchange, History
from nlsql.privacy.gate import redact, redact_sql
from nlsql.store import codec

_MAX_RESULT_CHARACTERS = 100_000


class _StoredResult(BaseModel):
    id: str
    columns: tuple[str, ...]
    rows: list[list[codec.ExactValue]]
    total: int | None
    losses: tuple[str, ...]
    origins: tuple[Origin, ...]
    query: Query | None
    display: str | None
    arguments: dict[str, object]
    operands: list[tuple[str, int, int]]
    is_retyped: bool
    types: tuple[str, ...] = ()
    tables: list[str] = []
    verdicts: tuple[Verdict, ...] = ()


class _Exchange(BaseModel):
    question: str | None
    answer: str | None
    results: list[_StoredResult]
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


def resume(settings: Settings, *, has_db_flag: bool) -> tuple[Settings, History]:
    """Load the last conversation, with settings for the databases that it was about."""
    last = _load_last_run()
    settings = settings.model_copy(update=last.for_files | settings.for_files())
    if not has_db_flag:
        return settings.model_copy(update={"db": last.db}), last.history
    if _databases(settings.db, settings) != _databases(last.db, settings):
        # An earlier nlsql stored a URL's secret parameters.
        shown = ", ".join(split_credentials(choice)[0] for choice in last.db)
        raise UsageError(f"The last question was about {shown}, so --continue is too.")
    return settings, last.history


def _databases(choices: list[str], settings: Settings) -> list[tuple[str, str | None]]:
    """Each database's name and identity. Names count, since the queries refer to them."""
    return [
        (name_of_choice(choice, settings), identity_of(location_of(choice, settings)))
        for choice in dict.fromkeys(choices)
    ]


def _load_last_run() -> LastRun:
    try:
        return LastRun.model_validate_json(_path().read_bytes())
    except FileNotFoundError:
        raise UsageError("There is no earlier question to continue from.") from None
    except (OSError, ValidationError):
        raise UsageError(f"{_path()} cannot be read. Ask without --continue.") from None


def store_last_run(db: list[str], for_files: dict[str, str], history: History) -> None:
    exchanges = [
        _Exchange(
            question=exchange.question,
            answer=exchange.answer,
            results=[
                _store(result if exchange.question else _with_redacted_sql(result))
                for result in exchange.results
            ],
            is_private=exchange.is_private,
        )
        for exchange in history.exchanges
    ]
    last = LastRun(
        db=db,
        exchanges=exchanges,
        dropped=history.dropped,
        summary=history.summary,
        for_files=for_files,
    )
    write_text(_path(), last.model_dump_json(), is_private=True)


def _path() -> Path:
    return state_folder() / "last-run.json"


def _with_redacted_sql(result: Result) -> Result:
    """Redact the user's own SQL, which unlike a question was not written for the model to read."""
    if not result.query or (sql := redact_sql(result.query.sql)) == result.query.sql:
        return result
    return replace(result, query=replace(result.query, sql=sql, filters=Filters()))


def _store(result: Result) -> _StoredResult:
    # What is hidden from the model is kept off the disk too, and a marker must never be cited.
    kept = result.rows.values[:PREVIEW_ROWS]
    if result.rows.hidden or result.rows.redacted(PREVIEW_ROWS).values != kept:
        kept = ()
    rows = [list(map(codec.encode_exact, row)) for row in kept]
    sizes = accumulate(sum(len(text) for _, text in row) for row in rows)
    return _StoredResult(
        id=result.id,
        columns=result.rows.redacted_columns,
        rows=[row for row, size in zip(rows, sizes, strict=True) if size <= _MAX_RESULT_CHARACTERS],
        total=result.rows.count,
        losses=result.rows.losses,
        origins=result.origins,
        query=result.query and result.query.redacted(),
        display=codec.encode_display(result),
        arguments=dict(result.arguments),
        operands=[(cell.result.id, cell.row, cell.column) for cell in result.operands],
        is_retyped=result.is_retyped,
        types=result.rows.types,
        tables=[table.id for table in result.tables],
        verdicts=tuple(map(_redacted, result.verdicts)),
    )


def _redacted(verdict: Verdict) -> Verdict:
    values = tuple((name, redact(value)) for name, value in verdict.reference.parameters)
    return replace(verdict, reference=replace(verdict.reference, parameters=values))


def _restore(stored: _StoredResult, known: Mapping[str, Result]) -> Result:
    rows = codec.decode_rows(stored.columns, stored.rows, stored.total, stored.losses)
    operands = tuple(
        Cell(known[name], row, column)
        for name, row, column in stored.operands
        if name in known and row < len(known[name].rows.values)
    )
    # An operand that was not kept leaves its value in a calculation, as if it had been typed.
    is_retyped = stored.is_retyped or (not stored.query and len(operands) < len(stored.operands))
    return Result(
        stored.id,
        replace(rows, types=stored.types, caveats=breaches_in(stored.verdicts)),
        stored.origins,
        stored.query,
        stored.display,
        stored.arguments,
        operands,
        is_retyped,
        tuple(known[name] for name in stored.tables if name in known),
        stored.verdicts,
    )
