"""What the worker needs from an engine. Each states only where it differs from this."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from sqlglot import exp

from nlsql.core.schema import Account, Table
from nlsql.database.guard.policy import Survey
from nlsql.database.guard.rules import Rules
from nlsql.errors import QueryError, UnknownNameError


@dataclass(frozen=True)
class Cursor:
    columns: Sequence[str]
    rows: Iterable[Sequence[object]]
    started: float
    """By the monotonic clock, when the engine began to work, as against connecting."""
    losses: Callable[[], Sequence[str]] = tuple
    """Once every row is read: the engine's warnings that it dropped rows or cut values."""


class Engine(ABC):
    rules: Rules
    advice = ""
    probe_seconds = 0.1
    """The least time for a query's probes. With 0, nlsql sends no query of its own."""

    @abstractmethod
    def survey(self) -> Survey: ...

    @abstractmethod
    def execute(self, sql: str, backstop: float) -> AbstractContextManager[Cursor]:
        """Run `sql` as written, read-only, and stream its rows.

        An engine that can is told to end the query by itself after `backstop` seconds.
        """

    def fingerprint(self) -> object:
        """Quick to get, and sure to change if `survey` would. None if there is no such thing."""
        return None

    def one_connection(self) -> AbstractContextManager[object]:
        """Within it, queries may share a connection."""
        return nullcontext()

    def reset_session(self) -> None:  # noqa: B027
        """Before the user's or the model's query: nothing that the last one set may affect it."""

    def disconnect(self) -> None:  # noqa: B027
        """Close any connection that was kept for the next query."""

    def indexed_key(self, table: Table) -> str | None:
        """A column by which the table's last rows can be read without reading the rest."""
        return table.primary_key[0] if table.primary_key else None

    def doubts(self, statement: exp.Expr) -> tuple[str, ...]:
        """What its user should know of the data that a query reads."""
        return ()

    def cancel(self) -> None:  # noqa: B027
        """Stop the running query on the server. Called from another thread, before exiting."""

    def account(self) -> Account:
        return Account()


def query_error(message: str, unknown: Mapping[str, str]) -> QueryError:
    """`unknown` has a pattern for "column" and one for "table", whose group is the name."""
    for kind, pattern in unknown.items():
        if match := re.search(pattern, message):
            return UnknownNameError(message, kind, match[1])
    return QueryError(message)
