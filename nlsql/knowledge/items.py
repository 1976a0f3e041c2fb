"""The kinds of knowledge. Each holds for one `database`, or with None for any."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Definition:
    term: str
    text: str
    database: str | None = None


@dataclass(frozen=True)
class TableNote:
    table: str
    text: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    database: str | None = None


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
