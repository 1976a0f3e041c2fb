"""Reading tables, keys and comments through SQLAlchemy's inspector."""

from functools import partial

from sqlalchemy import Connection, Dialect, Inspector, inspect
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.types import NullType

from nlsql.database.schema import Column, ForeignKey, Table


def reflect(connection: Connection) -> list[Table]:
    inspector = inspect(connection)
    names = {"table": inspector.get_table_names(), "view": inspector.get_view_names()}
    tables = []
    for kind, of_kind in names.items():
        for name in of_kind:
            try:
                tables.append(_reflect_table(inspector, name, kind))
            except SQLAlchemyError:
                # A broken view cannot be queried either, and must not hide the other tables.
                continue
    return tables


def _reflect_table(inspector: Inspector, name: str, kind: str) -> Table:
    quote = partial(_quote, inspector.dialect)
    columns = tuple(
        Column(
            column["name"],
            quote(column["name"]),
            "" if isinstance(column["type"], NullType) else str(column["type"]),
        )
        for column in inspector.get_columns(name)
    )
    foreign_keys = tuple(
        ForeignKey(
            tuple(map(quote, key["constrained_columns"])),
            quote(key["referred_table"]),
            tuple(map(quote, key["referred_columns"])),
        )
        for key in inspector.get_foreign_keys(name)
    )
    primary_key = tuple(map(quote, inspector.get_pk_constraint(name)["constrained_columns"]))
    return Table(name, quote(name), columns, kind, primary_key, foreign_keys)


def _quote(dialect: Dialect, name: str) -> str:
    """SQLite ignores case, so capitals alone need no quotes, which would only cost tokens."""
    quote = dialect.identifier_preparer.quote
    return name if quote(name.lower()) == name.lower() else quote(name)
