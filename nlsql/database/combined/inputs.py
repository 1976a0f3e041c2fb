"""The tables that a combined query reads, under the names that it gives them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from nlsql.core.results import Result
from nlsql.core.schema import Column, ForeignKey, Table
from nlsql.database.combined.names import Databases, SourceTable, look_up
from nlsql.database.combined.pushdown import Need, Use, needs_of
from nlsql.database.combined.spool import Spool
from nlsql.database.engines.tables import Naming
from nlsql.database.guard.rules import Path
from nlsql.database.sources.source import SpooledTable
from nlsql.errors import QueryError
from nlsql.language.words import unique
from nlsql.privacy.gate import Policy
from nlsql.sql.qualified import table_paths
from nlsql.sql.types import duckdb_type

NAMING = Naming("duckdb", (), ())


@dataclass(eq=False)
class Input:
    origin: SourceTable | Result
    paths: list[Path]
    """Each way in which the query spells its name."""
    columns: list[Column] = field(init=False)
    """As the query sees them, in the order of the origin's own."""
    needed: Sequence[int] = field(init=False)
    uses: Sequence[Use] = (Use(),)
    spool: Spool | None = None
    policies: Sequence[Policy] = ()
    is_filtered: bool = False
    """Whether a condition of the query kept rows of it at the source."""
    is_looked_up: bool = False
    """Whether only the rows with another table's keys were fetched."""

    def __post_init__(self) -> None:
        own = self._own_columns
        distinct = unique([column.name or "column" for column in own], str.casefold)
        self.columns = [
            replace(column, name=name, sql_name=NAMING.quote(name), type=duckdb_type(column.type))
            for column, name in zip(own, distinct, strict=True)
        ]
        self.needed = range(len(self.columns))

    @property
    def name(self) -> str:
        return ".".join(self.paths[0])

    @property
    def databases(self) -> set[str]:
        """The names of those that its rows are from."""
        if isinstance(self.origin, SourceTable):
            return {self.origin.database.name}
        return {result.query.database for result in self.origin.queries() if result.query}

    def check_names(self, used: Collection[str]) -> None:
        """DuckDB ignores case, so of Id and id it would take the first."""
        for theirs, ours in zip(self._own_columns, self.columns, strict=True):
            if theirs.name != ours.name and theirs.name.casefold() in used:
                raise QueryError(
                    f"{self.name} has several columns called {theirs.name}. Give each an alias "
                    "in its own database, and join that result."
                )

    @property
    def _own_columns(self) -> Sequence[Column]:
        origin = self.origin
        return (origin.as_table() if isinstance(origin, Result) else origin.table).columns

    def narrow_to(self, need: Need) -> None:
        names = [column.name.casefold() for column in self.columns]
        # With no column there would be no rows to count.
        plain = [at for at, column in enumerate(self.columns) if not column.is_secret]
        self.needed = [at for at, name in enumerate(names) if name in need.columns] or (
            plain[:1] or [0]
        )
        self.uses = need.uses

    @property
    def fetched(self) -> list[Column]:
        return [self.columns[at] for at in self.needed]

    def filled(
        self, spool: Spool, hidden: frozenset[int], policies: tuple[Policy, ...]
    ) -> SpooledTable:
        """Take the rows that were read, with the types that they turned out to have."""
        self.spool, self.policies = spool, policies
        for at, column in zip(self.needed, spool.columns, strict=True):
            self.columns[at] = replace(self.columns[at], type=column.type)
        layout = tuple(self.paths), tuple(self.columns), tuple(self.needed)
        return SpooledTable(*layout, hidden, policies, spool.folder, spool.largest_batch)

    def table(self, path: Path, others: Sequence["Input"] = ()) -> Table:
        """Describe it under one of its names, with the keys that lead to `others`."""
        table = Table(path, ".".join(path), _sql_name(path), tuple(self.columns))
        if isinstance(self.origin, Result):
            return table
        own = self.origin.table
        targets = {
            other.origin.table.sql_name: other
            for other in others
            if isinstance(other.origin, SourceTable)
            and other.origin.database is self.origin.database
        }
        keys = (
            ForeignKey(
                self._renamed(key.columns),
                _sql_name(target.paths[0]),
                target._renamed(key.target_columns),
            )
            for key in own.foreign_keys
            if (target := targets.get(key.target_table))
        )
        primary_key = self._renamed(own.primary_key)
        is_fetched = set(primary_key) <= {column.sql_name for column in self.fetched}
        return replace(table, primary_key=primary_key * is_fetched, foreign_keys=tuple(keys))

    def _renamed(self, sql_names: Iterable[str]) -> tuple[str, ...]:
        pairs = zip(self._own_columns, self.columns, strict=True)
        renamed = {theirs.sql_name: ours.sql_name for theirs, ours in pairs}
        return tuple(renamed.get(name, name) for name in sql_names)


def inputs_of(statement: exp.Expr, databases: Databases, results: Sequence[Result]) -> list[Input]:
    """Find each table that the query names, and the part of it that the query needs."""
    inputs: list[Input] = []
    by_path: dict[Path, Input] = {}
    for path in table_paths(statement):
        origin = look_up(path, databases, results)
        own = next((own for own in inputs if _is_same(own.origin, origin)), None)
        if own is None:
            inputs.append(own := Input(origin, []))
        if (folded := _folded(path)) not in by_path:
            own.paths.append(path)
        if by_path.setdefault(folded, own) is not own:
            raise QueryError(
                f"Here, {'.'.join(path)} and {by_path[folded].name} are the same name. "
                "Query one in its own database first, and join that result."
            )

    def find(path: Sequence[str]) -> Table | None:
        own = by_path.get(_folded(path))
        return own.table(own.paths[0]) if own else None

    needs = needs_of(statement, find)
    written = {column.name.casefold() for column in statement.find_all(exp.Column)}
    for own in inputs:
        own.check_names(written & needs[own.name].columns if own.name in needs else written)
        if isinstance(own.origin, SourceTable) and own.name in needs:
            own.narrow_to(needs[own.name])
    return inputs


def _is_same(one: SourceTable | Result, other: SourceTable | Result) -> bool:
    return one is other or (isinstance(one, SourceTable) and one == other)


def _sql_name(path: Path) -> str:
    return ".".join(map(NAMING.quote, path))


def _folded(path: Sequence[str]) -> Path:
    return tuple(part.casefold() for part in path)
