"""The query behind a result."""

from dataclasses import dataclass, field, replace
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
    """As it ran. Like `filters`, it may hold a hidden cell's value."""
    filters: Filters = field(default_factory=Filters)
    reads_data: bool = True
    unfilled: str | None = None
    """The SQL with its placeholders, if it had any."""
    masked: str | None = None
    """The SQL with a marker for each hidden cell, if it had any."""

    dialect: str = field(default="", compare=False)
    """Not known for one that was stored."""

    @property
    def written(self) -> str:
        """The SQL as the model knows it."""
        return self.unfilled or self.sql

    def redacted(self) -> "Query":
        """Return the query without the value of any hidden cell, for the disk."""
        return replace(self, sql=self.masked, filters=Filters()) if self.masked else self


class SensitiveSql(str):
    """An action's SQL that holds a hidden cell's value. The log keeps `masked` in its place."""

    masked: str
