"""The pieces of knowledge, whichever kind of file they come from.

An entry's `database` is the name of the one that it is about, or None for every one.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from nlsql.core.cache import digest
from nlsql.core.schema import Table
from nlsql.database.guard.policy import matches

_SUMMARY_CHARACTERS = 300
_LISTED_DIMENSIONS = 25
MAX_CATEGORIES = 12
"""A prompt lists the texts of a column that has no more than these."""
LIKE_SQL = re.compile(r"\w\(|\w\.\w|[=<>]")


@dataclass(frozen=True)
class Definition:
    term: str
    text: str
    database: str | None = None
    sql: str | None = None
    """An expression, a condition or a SELECT, to which queries are held."""
    synonyms: tuple[str, ...] = ()
    dialect: str | None = None
    """Of its SQL, if that is not the database's."""
    kind: ClassVar = "definition"

    def __str__(self) -> str:
        also = f" (also: {', '.join(self.synonyms)})" if self.synonyms else ""
        return f"{self.term}{also}: {self.meaning}"

    @property
    def names(self) -> tuple[str, ...]:
        return self.term, *self.synonyms

    @property
    def meaning(self) -> str:
        return f"{self.text} (SQL: {self.sql})".strip() if self.sql else self.text


@dataclass(frozen=True)
class Rule:
    text: str
    table: str | None = None
    """A pattern."""
    where: str | None = None
    database: str | None = None

    @property
    def names_one_table(self) -> bool:
        """A rule with a pattern, or with no table, is for the tables that have its columns."""
        return bool(self.table) and set(self.table or "").isdisjoint("*?[")

    def is_about(self, table: Table) -> bool:
        return matches(table.path, [self.table or "*"])


class TableName(NamedTuple):
    """A table as another tool knows it. Its schema may be that of another environment."""

    name: str
    schema: str | None = None


class Join(NamedTuple):
    columns: tuple[str, ...]
    target: TableName
    target_columns: tuple[str, ...]


@dataclass(frozen=True)
class TableNote:
    table: str | TableName
    """A text is a pattern."""
    text: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    database: str | None = None
    primary_key: tuple[str, ...] = ()
    joins: tuple[Join, ...] = ()
    dbt_kind: Literal["model", "source"] | None = None
    learned_from: "LearnedFrom | None" = None
    """Set if its texts were made from the data, and so may hold values."""


class LearnedFrom(NamedTuple):
    folder: Path
    source: str

    @classmethod
    def of(cls, identities: Sequence[str], folder: Path) -> "LearnedFrom":
        """A file counts by its path from the folder, which is the same in every clone."""
        root = folder.resolve()
        # No relative path leads to another drive, or from a file to a server.
        names = [
            Path(os.path.relpath(own, root)).as_posix() if Path(own).anchor == root.anchor else own
            for own in identities
        ]
        return cls(root, digest(names))


@dataclass(frozen=True)
class Domain:
    name: str
    tables: tuple[str, ...]
    """Patterns."""
    description: str = ""
    database: str | None = None


@dataclass(frozen=True)
class Example:
    question: str
    queries: tuple[str, ...]
    database: str | None = None
    shape_only: bool = False
    """It may be another database's, so the model gets neither its question nor its values."""


@dataclass(frozen=True)
class Passage:
    document: str
    text: str


@dataclass(frozen=True)
class Metric:
    """One of dbt's metrics."""

    name: str
    definition: Definition
    """What a model needs to write the SQL itself."""
    summary: str
    dimensions: tuple[str, ...]
    manifest: Path | None
    """The file that MetricFlow compiles it from, if dbt has written one."""
    kind: ClassVar = "metric"

    def __str__(self) -> str:
        return f"{self.name}: {self.summary[:_SUMMARY_CHARACTERS]}".removesuffix(": ")

    @property
    def listed_dimensions(self) -> str:
        return ", ".join(["metric_time", *self.dimensions[:_LISTED_DIMENSIONS]])


@dataclass(frozen=True)
class TrustedQuery:
    name: str
    path: Path
    question: str
    parameters: Mapping[str, str | None]
    """Each with its default, if it has one."""
    database: str | None = None
    kind: ClassVar = "trusted query"

    def __str__(self) -> str:
        listed = (
            name if own is None else f"{name} = {own}" for name, own in self.parameters.items()
        )
        call = f"{self.name}({', '.join(listed)})" if self.parameters else self.name
        return f"{call}: {self.question[:_SUMMARY_CHARACTERS]}".removesuffix(": ")
