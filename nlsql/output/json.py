"""The JSON formats, with values as exact as the database gave them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import TextIO

from nlsql.core.exact import to_json
from nlsql.core.results import Row
from nlsql.core.schema import Column, Table
from nlsql.database.export import Export, query_of
from nlsql.language.words import unique
from nlsql.output.console import UNPRINTABLE
from nlsql.output.presentation import Presentation

_ROWS_OF_A_QUERY = 100


def write_json(export: Export, out: TextIO, _: Presentation) -> None:
    """One object on one line. How it ended comes after the rows, since it is not known before."""
    finished = export.finished
    last = query_of(finished.answer)
    opening = {"run": finished.run, "question": finished.question, "answer": finished.answer.text}
    out.write(
        json_line(opening | {"sql": last.sql if last else None, "columns": export.columns})[:-1]
    )
    out.write(', "rows": [')
    for number, batch in enumerate(export):
        if number:
            out.write(", ")
        out.write(json_line(batch)[1:-1])
    finished = export.finished
    answer, usage = finished.answer, finished.usage
    values = {cell.expression: cell.value for cell in answer.cited}
    closing = {
        "truncated": answer.rows.truncated,
        "values": [{"expression": name, "value": value} for name, value in values.items()],
        "status": answer.status.value,
        "error": answer.error,
        "queries": [
            {"id": result.id, "database": query.database, "sql": query.sql}
            | {"row_count": result.rows.count or len(result.rows.values)}
            | {"columns": result.rows.columns, "rows": result.rows.values[:_ROWS_OF_A_QUERY]}
            for result in finished.results
            if (query := result.query)
        ],
        "warnings": [asdict(warning) for warning in answer.warnings],
        "knowledge": [reference.as_json() for reference in answer.knowledge],
        "usage": asdict(usage) | {"seconds": round(usage.seconds, 3)},
    }
    out.write(f"], {json_line(closing)[1:]}\n")


def write_jsonl(export: Export, out: TextIO, _: Presentation) -> None:
    keys = unique(export.columns)
    for batch in export:
        out.write("".join(f"{json_line(dict(zip(keys, row, strict=True)))}\n" for row in batch))


def schema_line(tables: Iterable[tuple[str, Table]]) -> str:
    """The JSON of `nlsql schema`, from pairs of a database's name and a table."""
    listed = [
        {"name": table.name, "database": database, "kind": table.kind, "comment": table.comment}
        | {"columns": [_column(column) for column in table.columns]}
        | ({"look_alikes": table.look_alikes} if table.look_alikes else {})
        for database, table in tables
    ]
    return json_line({"tables": listed})


def _column(column: Column) -> dict[str, object]:
    return {"name": column.name, "type": column.type, "comment": column.comment}


def json_line(value: Mapping[str, object] | Sequence[Row]) -> str:
    return UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", to_json(value))
