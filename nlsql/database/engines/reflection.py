"""Reading a catalog through SQLAlchemy's inspector, for engines with no query of their own."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from sqlalchemy import Inspector
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.types import NullType

from nlsql.core.schema import Table
from nlsql.database.engines.tables import ColumnRow, KeyRow, Naming, build_tables

Found = TypeVar("Found")


def reflect(inspector: Inspector, schemas: Iterable[str], naming: Naming) -> list[Table]:
    listings: dict[str, Callable[..., list[str]]] = {
        "table": inspector.get_table_names,
        "view": inspector.get_view_names,
        "materialized view": inspector.get_materialized_view_names,
    }
    columns: list[ColumnRow] = []
    keys: list[KeyRow] = []
    for schema in schemas:
        for kind, list_names in listings.items():
            for name in _attempt(list_names, schema) or ():
                columns += _columns(inspector, schema, name, kind)
                keys += _keys(inspector, schema, name)
    return build_tables(columns, keys, naming)


def _columns(inspector: Inspector, schema: str, name: str, kind: str) -> list[ColumnRow]:
    comment = _attempt(inspector.get_table_comment, name, schema)
    return [
        ColumnRow(
            (schema, name),
            kind,
            comment["text"] if comment else None,
            column["name"],
            "" if isinstance(column["type"], NullType) else str(column["type"]),
            column.get("comment"),
        )
        for column in _attempt(inspector.get_columns, name, schema) or ()
    ]


def _keys(inspector: Inspector, schema: str, name: str) -> list[KeyRow]:
    primary = _attempt(inspector.get_pk_constraint, name, schema)
    return [
        KeyRow((schema, name), primary["constrained_columns"] if primary else ()),
        *(
            KeyRow(
                (schema, name),
                key["constrained_columns"],
                (key["referred_schema"] or schema, key["referred_table"]),
                key["referred_columns"],
            )
            for key in _attempt(inspector.get_foreign_keys, name, schema) or ()
        ),
    ]


def _attempt(read: Callable[..., Found], *arguments: Any) -> Found | None:
    """A broken view, or a feature that the engine lacks, must not hide the other tables."""
    try:
        return read(*arguments)
    except (SQLAlchemyError, NotImplementedError):
        return None
