"""What a call gave, as JSON that is masked, exact in JavaScript, and sized for a context window."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from decimal import Decimal
from itertools import accumulate

from nlsql.agent.answer import rows_of, with_knowledge
from nlsql.core.exact import exact_text
from nlsql.core.results import Cell, Result, clipped
from nlsql.errors import (
    AmbiguityError,
    BudgetError,
    DatabaseError,
    LimitError,
    NlsqlError,
    QueryError,
    RefusedError,
    UsageError,
)
from nlsql.events import Answer, Observation, Status, resting_on
from nlsql.mcp import wording
from nlsql.mcp.check_answer import Checked
from nlsql.mcp.kept import ExpiredError
from nlsql.model.messages import Json
from nlsql.prompts import note
from nlsql.tools.observation import describe_result, describe_summary

_MAX_SAFE_INTEGER = 2**53 - 1
_ROW_CHARACTERS = 12_000
_TEXT_CHARACTERS = 40_000
_KINDS = {
    "query": QueryError,
    "refused": RefusedError,
    "limit": LimitError | BudgetError,
    "ambiguous": AmbiguityError,
    "expired": ExpiredError,
    "unavailable": DatabaseError | UsageError,
}


def error_reply(error: NlsqlError, message: str) -> Json:
    kind = next((name for name, own in _KINDS.items() if isinstance(error, own)), "arguments")
    remedy = wording(f"remedies.{kind}")
    return {"error": message.removeprefix("Error: "), "kind": kind, "remedy": remedy}


def reply_to(observation: Observation, results: Sequence[Result], *, is_private: bool) -> Json:
    """`results` are those that the call added. The last is its own, and the others led to it."""
    if isinstance(observation, Checked):
        return _verdict(observation)
    if not results:
        return {"text": clipped(observation.text, _TEXT_CHARACTERS)}
    *steps, reply = (_described(own, is_private) for own in results)
    described = "\n".join(describe_result(own, is_private=is_private) for own in results)
    remarks = [
        observation.repaired_sql and note("repaired", sql=observation.repaired_sql),
        observation.text.removeprefix(described).strip(),
    ]
    notes = [*filter(None, remarks), *reply.get("notes", ())]
    return reply | _present(notes=notes, steps=steps)


def answer_of(observation: Observation) -> Answer:
    """Return how the call ended, for the log."""
    if isinstance(observation, Checked):
        return observation.answer
    return _as_answer(observation.result) if observation.result else Answer(Status.ANSWERED)


def _as_answer(result: Result) -> Answer:
    """Return the result with its warnings, and the knowledge that it follows."""
    answer = rows_of(result) if result.query else resting_on([Cell(result, 0, 0)], "")
    return with_knowledge(answer, ())


def _verdict(checked: Checked) -> Json:
    if checked.problems:
        notes = [wording("notes.unsupported")]
        return {"supported": False, "problems": checked.problems, "notes": notes}
    answer = checked.answer
    is_masked = any(cell.is_hidden for cell in answer.cited)
    notes = [wording("notes.hidden")] * is_masked + [wording("notes.uncited")] * (not answer.cited)
    basis = [own.id for own in answer.basis]
    return {"supported": True, "answer": answer.text, "rests_on": basis} | _remarks(answer, notes)


def _described(result: Result, is_private: bool) -> Json:
    rows, preview, count = result.rows, result.preview(), _columns_that_fit(result)
    masked = [rows.redacted_row(row) for row in range(len(preview.values))]
    rounded = [at for at in range(count) if not all(_survives(row[at]) for row in masked)]
    values = [
        [_value(row[at], texts[at], is_text=at in rounded) for at in range(count)]
        for row, texts in zip(masked, preview.values, strict=True)
    ]
    names = list(map(clipped, preview.columns[:count]))
    is_hidden = any(cell.is_hidden for cell in result.previewed_cells())
    notes: dict[str, object] = {wording("notes.hidden"): is_hidden}
    if not result.query:
        reply = {"value": preview.values[0][0] if result.display else values[0][0]}
    elif len(rows.hidden) == len(rows.columns):
        reply = {"columns": names, "row_count": rows.count}
        notes[note("hidden_by_secret")] = not is_private
    else:
        summary = [clipped(describe_summary(result, at), 500) for at in result.summaries]
        reply = {"columns": names, "rows": values, "row_count": rows.count}
        reply |= {"truncated": preview.truncated} | _present(summary=summary)
        as_text = ", ".join(names[at] for at in rounded)
        notes |= {
            wording("notes.cut"): preview.truncated,
            wording("notes.long_cells"): "… [cut]" in str(values),
            wording("notes.as_text", columns=as_text): as_text,
            note("no_rows"): not values,
        }
    width = len(rows.columns)
    notes[wording("notes.narrowed", shown=count, count=width)] = count < width
    applying = [text for text, holds in notes.items() if holds]
    return {"id": result.id} | reply | _remarks(_as_answer(result), applying)


def _remarks(answer: Answer, notes: Sequence[str]) -> Json:
    # Without a trusted query's parameters, whose defaults the agent may not see.
    knowledge = [{"kind": own.kind, "name": own.name} for own in answer.knowledge]
    warnings = list(map(asdict, answer.warnings))
    return {"warnings": warnings} | _present(follows=knowledge, notes=notes)


def _present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}


def _columns_that_fit(result: Result) -> int:
    """A preview always has its first row, however wide that is."""
    preview = result.preview()
    cells = zip(preview.columns, *preview.values[:1], strict=True)
    sizes = accumulate(len(repr(own).encode()) for own in cells)
    return max(1, sum(size <= _ROW_CHARACTERS for size in sizes))


def _survives(value: object) -> bool:
    """Whether a reader that makes a double of each JSON number gets the same value."""
    if not isinstance(value, int | Decimal):
        return not isinstance(value, float) or math.isfinite(value)
    is_safe = Decimal(value).is_finite() and -_MAX_SAFE_INTEGER <= value <= _MAX_SAFE_INTEGER
    return is_safe and Decimal(repr(float(value))) == value


def _value(stored: object, shown: object, *, is_text: bool) -> object:
    """A column's numbers are all text if one must be, so that the column has one type."""
    if not isinstance(stored, int | float | Decimal):
        return None if stored is None else shown
    if is_text:
        return shown if str(shown).endswith("[cut]") else exact_text(stored)
    if isinstance(stored, Decimal):
        return int(stored) if stored == int(stored) else float(stored)
    return stored
