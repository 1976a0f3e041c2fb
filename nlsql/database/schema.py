"""What a database holds. Each `sql_name` is the name as a query must write it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    name: str
    sql_name: str
    type: str
    comment: str | None = None
    is_secret: bool = False


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    target_table: str
    target_columns: tuple[str, ...]
    is_inferred: bool = False


@dataclass(frozen=True)
class Table:
    path: tuple[str, ...]
    """Its catalog where the engine has them, its schema and its own name."""
    name: str
    """With only as much of the path as a query needs."""
    sql_name: str
    columns: tuple[Column, ...]
    kind: str = "table"
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    comment: str | None = None
    parent: str | None = None
    """The `sql_name` of the table that it is a partition of."""
    look_alikes: tuple[str, ...] = ()
    """The `sql_name` of each table that it stands for, its own included."""


@dataclass(frozen=True, eq=False)
class Schema:
    product: str
    """The engine and its version, as the model is told them."""
    dialect: str
    """sqlglot's name for the engine's SQL."""
    tables: tuple[Table, ...]
    advice: str = ""
    """What models most often get wrong in this dialect."""
    version: str = ""
    """Changes whenever the tables do."""


@dataclass(frozen=True)
class Account:
    warning: str | None = None
    """How the account can write, or that this cannot be told."""
    remedy: str = ""
    """How to make one that can only read."""
