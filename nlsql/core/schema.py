"""What a database holds. Each `sql_name` is the name as a query must write it."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import starmap
from typing import TYPE_CHECKING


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

    def __getstate__(self) -> dict[str, object]:
        """Pickle its columns apart. Of thousands of tables, a question reads those of a few."""
        state = dict(vars(self))
        if "columns" in state:
            state["_pickled_columns"] = pickle.dumps(
                [tuple(vars(own).values()) for own in state.pop("columns")]
            )
        return state

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            if name != "columns":
                raise AttributeError(name)
            vars(self)[name] = tuple(starmap(Column, pickle.loads(self._pickled_columns)))
            return self.columns

    def keys_of(self, column: Column) -> str:
        """Say whether a column is in the primary key, and which tables it refers to."""
        keys = [
            f"→ {key.target_table}" for key in self.foreign_keys if column.sql_name in key.columns
        ]
        return ", ".join(["primary", *keys] if column.sql_name in self.primary_key else keys)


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
    probe_seconds: float = 0
    """The least time for nlsql's own queries. With none, the engine is sent no such query."""

    @cached_property
    def types(self) -> frozenset[str]:
        return frozenset(own.type for table in self.tables for own in table.columns)

    @cached_property
    def secret_names(self) -> frozenset[str]:
        """Those of its secret columns, without case."""
        columns = (own for table in self.tables for own in table.columns)
        return frozenset(own.name.casefold() for own in columns if own.is_secret)

    @cached_property
    def widths(self) -> frozenset[int]:
        """Each number of columns that a table has."""
        return frozenset(len(table.columns) for table in self.tables)

    def __getstate__(self) -> dict[str, object]:
        """Pickle what it takes every column to work out, so that they can stay pickled."""
        return vars(self) | {own: getattr(self, own) for own in ("types", "secret_names", "widths")}


@dataclass(frozen=True)
class Statistics:
    """What an engine knows of a table without reading it. Columns are by their plain names."""

    rows: int | None = None
    """An estimate."""
    unique: tuple[frozenset[str], ...] = ()
    not_null: frozenset[str] = frozenset()
    indexed: frozenset[str] = frozenset()
    """The columns in which a value can be found quickly."""
    common: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Values that a column has been seen to hold."""


@dataclass(frozen=True)
class Index:
    name: str
    is_unique: bool
    definition: str
    """Its columns in brackets, with any method or condition."""


@dataclass(frozen=True)
class Account:
    warning: str | None = None
    """How the account can write, or that this cannot be told."""
    remedy: str = ""
    """How to make one that can only read."""
