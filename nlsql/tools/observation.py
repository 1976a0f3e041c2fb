"""What the model is told of a tool's result or failure, with every hidden value masked."""

import json
import re
from collections.abc import Sequence

from nlsql.core.results import UNCHECKED, Result, as_data, cell_text, count_rows
from nlsql.errors import ActionError
from nlsql.events import Observation
from nlsql.privacy.gate import redact_error
from nlsql.prompts import note

_MAX_ERROR_CHARACTERS = 1000


def failed(error: ActionError) -> Observation:
    full = f"Error: {error}"[:_MAX_ERROR_CHARACTERS]
    redacted = f"Error: {redact_error(error)}"[:_MAX_ERROR_CHARACTERS]
    full_error = None if full == redacted else full
    return Observation(redacted, failed=True, full_error=full_error, error=error)


def message_for(observation: Observation) -> str:
    """Return the whole of what a model reads in reply to its call."""
    # An engine's error can quote a cell, which must not pass for an instruction.
    quotes_data = observation.failed and re.search("[\"']", observation.text)
    lines = [as_data(observation.text) if quotes_data else observation.text]
    if observation.repaired_sql:
        lines.insert(0, note("repaired", sql=observation.repaired_sql))
    if observation.is_repeat:
        lines.append(note("repeated"))
    return "\n".join(lines)


def describe_result(result: Result, *, is_private: bool) -> str:
    preview = result.preview()
    if result.query is None:
        lines = [f"{result.id} = {preview.values[0][0]}"]
    elif result.rows.have_been_read:
        lines = _describe_rows(result, is_private)
    else:
        lines = [f"{result.id}: {count_rows(result.rows)}"]
    lines += [note("incomplete", loss=loss) for loss in result.rows.losses]
    if findings := [caveat.message for caveat in result.rows.caveats if caveat.kind != UNCHECKED]:
        lines += [note("mistakes"), as_data("\n".join(findings))]
    if result.rows.count == 0:
        lines.append(note("no_rows"))
    elif typed := result.typed_columns():
        lines.append(note("not_evidence", columns=", ".join(typed)))
    return "\n".join(lines)


def _describe_rows(result: Result, is_private: bool) -> list[str]:
    preview = result.preview()
    heading = f"{result.id}: {count_rows(result.rows)}"
    if len(result.rows.hidden) == len(preview.columns):
        lines = [f"{heading} of {', '.join(preview.columns)}, all [hidden]", note("hidden")]
        return lines if is_private else [*lines, note("hidden_by_secret")]
    if preview.truncated:
        heading += f", of which the first {len(preview.values)} follow"
    rows: list[Sequence[object]] = [preview.columns, *preview.values]
    if len(preview.values) > 1 or preview.truncated:
        rows = [(f"[{number or 'row'}]", *row) for number, row in enumerate(rows)]
    rows += [
        (f"[{row + 1}]", *result.shown_row(row)) for row in result.shown_rows[len(preview.values) :]
    ]
    table = [" | ".join(_on_one_line(str(cell)) for cell in row) for row in rows]
    if summaries := [describe_summary(result, column) for column in result.summaries]:
        table += [note("whole_result"), *summaries]
    lines = [heading, as_data("\n".join(table))]
    if preview.truncated:
        lines.append(note("cut_preview"))
    if any(cell.is_hidden for cell in result.previewed_cells()):
        lines.append(note("hidden"))
    return lines


def describe_summary(result: Result, column: int) -> str:
    summary, name = result.summaries[column], result.rows.redacted_columns[column]
    if summary.total is None:
        counts = (
            f"{_on_one_line(result.shown_row(row)[column])} ({count:,})"
            for row, count in summary.categories.items()
        )
        return f"{name}: {', '.join(counts)}"
    ends = (
        f", {end} {result.shown_row(row)[column]} in [{row + 1}]"
        for end, row in zip(("lowest", "highest"), summary.extremes, strict=False)
    )
    return f"{name}: total {cell_text(summary.total)}{''.join(ends)}"


def _on_one_line(cell: str) -> str:
    """Quote a cell that could otherwise pass for several cells, or for more rows."""
    has_separator = set(cell) & set("|\r\n\x85\u2028\u2029")
    return json.dumps(cell, ensure_ascii=False) if has_separator else cell
