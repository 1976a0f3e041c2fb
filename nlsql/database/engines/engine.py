"""The interface between the worker and an engine, with defaults that an engine may override."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from sqlglot import exp

from nlsql.core.schema import Account, Index, Statistics, Table
from nlsql.database.guard.policy import Survey
from nlsql.database.guard.rules import Path, Rules
from nlsql.database.sources.source import Limits, Source
from nlsql.errors import (
    ActionError,
    DatabaseError,
    LimitError,
    QueryError,
    UnknownNameError,
    UsageError,
)
from nlsql.events import OnProgress
from nlsql.privacy.gate import Policy

_FACTS_SECONDS = 1
# A warehouse takes a good part of a second to plan the simplest query.
WAREHOUSE_PROBE_SECONDS = 4


@dataclass(frozen=True)
class Cursor:
    columns: Sequence[str]
    rows: Iterable[Sequence[object]]
    started: float
    """By the monotonic clock, when the engine began to work, as against connecting."""
    losses: Callable[[], Sequence[str]] = tuple
    """Once every row is read: the engine's warnings that it dropped rows or cut values."""
    types: Sequence[str] = ()
    """As `sql.types.sized_type` names them, if the engine knows them."""


class Engine(ABC):
    rules: Rules
    advice = ""
    probe_seconds = 0.1
    """The least time for a query's probes. With 0, nlsql sends no query of its own."""
    fingerprints_columns = True
    """False where columns are slow to list. Then each query's tables are checked as it runs."""
    timezone = "UTC"
    """The IANA name of the zone in which every query is to run. It is set after construction."""

    @classmethod
    @abstractmethod
    def from_source(cls, source: Source, limits: Limits, on_progress: OnProgress) -> "Engine": ...

    @abstractmethod
    def survey(self) -> Survey: ...

    @abstractmethod
    def execute(self, sql: str, backstop: float) -> AbstractContextManager[Cursor]:
        """Run `sql` as written, read-only, and stream its rows.

        An engine that can is told to end the query by itself after `backstop` seconds.
        """

    def validate(self, sql: str, backstop: float) -> bool:
        """Raise what the engine has against `sql`, without running it. False if it cannot tell."""
        self.fetch(f"EXPLAIN {sql}", backstop)
        return True

    def fingerprint(self) -> object:
        """Return a cheap value that changes whenever `survey` would, or None if there is none."""
        return None

    def column_names(self, table: Table) -> list[str]:
        """Name a table's columns as they are now. Needed only without `fingerprints_columns`."""
        raise NotImplementedError

    def one_connection(self) -> AbstractContextManager[object]:
        """Return a context in which queries may share a connection."""
        return nullcontext()

    def reset_session(self) -> None:  # noqa: B027
        """Before a user's or model's query, drop any state that the previous one set."""

    def disconnect(self) -> None:  # noqa: B027
        """Close any connection that was kept for the next query."""

    def indexed_key(self, table: Table) -> str | None:
        """Return a column by which the table's last rows can be read without a full scan."""
        return table.primary_key[0] if table.primary_key else None

    def doubts(self, statement: exp.Expr) -> tuple[str, ...]:
        """Return warnings about the data that the statement reads."""
        return ()

    def known_policies(self) -> Mapping[tuple[str, str], Policy]:
        """Return how columns were masked where they came from, by table's `sql_name` and name."""
        return {}

    def zone_doubt(self, statement: exp.Expr, tables: Sequence[Table]) -> str | None:
        """Return a warning if the running statement's times may not be those of `timezone`."""
        return None

    def cancel(self) -> None:  # noqa: B027
        """Stop the running query on the server. Called from another thread, before exiting."""

    def account(self) -> Account:
        return Account()

    def fetch(self, sql: str, backstop: float) -> list[Sequence[object]]:
        with self.execute(sql, backstop) as cursor:
            return list(cursor.rows)

    def statistics(self, table: Table) -> Statistics:
        """Read a table's size, indexes and constraints without reading its rows."""
        if table.kind == "view":
            return Statistics()
        facts: dict[object, dict[object, list[str]]] = defaultdict(lambda: defaultdict(list))
        rows = self._facts(self.rules.dialect, table.path, table.sql_name) or ()
        for fact, subject, value in rows:
            if value is not None:
                facts[fact][subject].append(str(value))
        return Statistics(
            rows=next(map(int, facts["rows"][""]), None),
            unique=tuple(map(frozenset, facts["unique"].values())),
            not_null=frozenset(facts["not_null"][""]),
            indexed=frozenset(facts["indexed"][""]),
            common={str(column): values for column, values in facts["common"].items()},
        )

    def indexes(self, table: Table) -> list[Index]:
        rows = self._facts(f"{self.rules.dialect}_indexes", table.path) or ()
        return [Index(str(name), bool(unique), str(text)) for name, unique, text in rows]

    def view_definition(self, view: Path, seconds: float | None = None) -> str | None:
        """Read a view's SQL: empty if the account may not see it, and None if time ran out."""
        if (rows := self._facts(f"{self.rules.dialect}_view", view, seconds=seconds)) is None:
            return None
        return str(rows[0][0] or "") if rows else ""

    def _facts(
        self, query: str, path: Path, sql_name: str = "", seconds: float | None = None
    ) -> list[Sequence[object]] | None:
        """Run a query of `table_facts.sql`. None if time ran out, and no rows if it fails."""
        if not (template := catalog_queries("table_facts").get(query)):
            return []
        dialect = self.rules.dialect
        schema, name = (exp.Literal.string(part).sql(dialect) for part in path[-2:])
        catalog = exp.to_identifier(path[0], quoted=True).sql(dialect)
        sql = template.format(catalog=catalog, schema=schema, name=name, table=sql_name)
        try:
            return self.fetch(sql, seconds or max(_FACTS_SECONDS, self.probe_seconds))
        except LimitError:
            return None
        except ActionError:
            return []


def query_error(message: str, unknown: Mapping[str, str]) -> QueryError:
    """Build an UnknownNameError if the message names a missing column or table.

    `unknown` maps "column" and "table" to patterns whose first group is the name.
    """
    for kind, pattern in unknown.items():
        if match := re.search(pattern, message):
            return UnknownNameError(message, kind, match[1])
    return QueryError(message)


def not_read_only(product: str) -> UsageError:
    return UsageError(
        f"nlsql cannot make {product} read-only. Use an account that can only read, and set "
        "read_only_account = true for the database in the configuration."
    )


def unknown_zone(database: str, zone: str) -> DatabaseError:
    return DatabaseError(
        f"{database} does not know the time zone {zone}. Give --timezone another name for it, "
        "or update the server's time zones."
    )


@cache
def catalog_queries(engine: str) -> Mapping[str, str]:
    """Load the statements of `<engine>.sql`, keyed by the `-- name:` line above each."""
    text = files(__package__).joinpath(f"{engine}.sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return {
        name: sql.strip().rstrip(";") for name, sql in zip(parts[::2], parts[1::2], strict=True)
    }
