"""The query behind a result."""

from dataclasses import dataclass, field
from decimal import Decimal


@dataclass(frozen=True)
class Filters:
    """The constants with which a query chooses its rows."""

    numbers: frozenset[Decimal] = frozenset()
    texts: frozenset[str] = frozenset()
    equalities: frozenset[tuple[str, Decimal]] = frozenset()
    """Each column that must equal a number, with that number."""


@dataclass(frozen=True)
class Query:
    database: str
    sql: str
    """As it ran."""
    filters: Filters = field(default_factory=Filters)
    reads_data: bool = True

    @property
    def written(self) -> str:
        """The SQL as the model knows it."""
        return self.sql
