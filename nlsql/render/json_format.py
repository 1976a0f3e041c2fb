"""The JSON format: one object on one line, with values as exact as the database gave them."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict
from decimal import Decimal

from nlsql.database.schema import Column, Table
from nlsql.events import Finished
from nlsql.render.terminal import UNPRINTABLE
from nlsql.results import cell_text


def json_line(finished: Finished) -> str:
    answer, usage = finished.answer, finished.usage
    last = answer.basis[-1].query if answer.basis else None
    queries = [
        {"id": result.id, "database": query.database, "sql": query.sql}
        | {"row_count": len(result.rows.values)}
        for result in finished.queries
        if (query := result.query)
    ]
    document = {
        "run": finished.run,
        "question": finished.question,
        "status": answer.status.value,
        "answer": answer.text,
        "error": answer.error,
        "sql": last.sql if last else None,
        "columns": answer.rows.columns,
        "rows": answer.rows.values,
        "truncated": answer.rows.truncated,
        "queries": queries,
        "warnings": [asdict(warning) for warning in answer.warnings],
        "usage": asdict(usage) | {"cost": None, "seconds": round(usage.seconds, 3)},
    }
    return _line(document)


def schema_line(tables: Iterable[tuple[str, Table]]) -> str:
    """Each table comes after the name of its database."""
    listed = [
        {"name": table.name, "database": database, "kind": table.kind, "comment": table.comment}
        | {"columns": [_column(column) for column in table.columns]}
        for database, table in tables
    ]
    return _line({"tables": listed})


def _column(column: Column) -> dict[str, object]:
    return {"name": column.name, "type": column.type, "comment": column.comment}


def _line(document: object) -> str:
    return UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", _encode(document))


def _encode(value: object) -> str:
    """Like json.dumps, which cannot write a Decimal as a number with all its digits."""
    if isinstance(value, dict):
        pairs = (f"{_encode(str(key))}: {_encode(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_encode, value))}]"
    if isinstance(value, Decimal):
        return str(value) if value.is_finite() else json.dumps(str(value))
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(json.dumps(value))
    if isinstance(value, bytes):
        return json.dumps(value.hex())
    return json.dumps(value, ensure_ascii=False, default=cell_text)
