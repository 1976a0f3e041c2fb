"""Gets the rows of a combined query's inputs, within the limits, into files for its DuckDB."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from sqlglot import exp

from nlsql.core.budget import Budget
from nlsql.core.results import Caveat, Fetch, Result, Row, Rows
from nlsql.core.schema import Column
from nlsql.database.combined.filters import Filters
from nlsql.database.combined.inputs import Input, is_padded_type
from nlsql.database.combined.names import SourceTable
from nlsql.database.combined.pushdown import Lookup
from nlsql.database.combined.spool import Spool, SpooledColumn
from nlsql.database.sources.source import Limits, SpooledTable
from nlsql.errors import ActionError, AmbiguityError, DeclinedError, LimitError
from nlsql.privacy.gate import Policy, kind_in, policy_for, with_evidence
from nlsql.sql.dialects import facts_of
from nlsql.sql.parse import MAX_SQL_CHARACTERS

_SMALL_ROWS = 10_000
_REMEDY = (
    "Filter or aggregate it in its own database first, and join that result. "
    "To join at a larger scale, use Trino."
)
_LISTED_KEYS = 5
_KEYS_WITH_VARIANTS = 1000


class Fetcher:
    def __init__(
        self,
        sql: str,
        inputs: Sequence[Input],
        folder: Path,
        limits: Limits,
        on_fetch: Callable[[Fetch], None],
    ) -> None:
        self._sql, self._inputs, self._folder = sql, inputs, folder
        self._limits, self._on_fetch = limits, on_fetch
        self.tables: list[SpooledTable] = []
        self.caveats: list[Caveat] = []

    def run(self, budget: Budget) -> None:
        """Read the small tables first, since their keys can narrow the fetch of a large one."""
        sizes = {own: _size(own.origin) for own in self._inputs}
        for own in sorted(sizes, key=lambda own: _turn(own, sizes[own])):
            try:
                if isinstance(own.origin, Result):
                    self._copy(own, own.origin)
                else:
                    self._fetch(own, own.origin, sizes[own], budget)
            except OSError as error:
                raise LimitError(f"Cannot keep the rows of {own.name}: {error.strerror}.") from None

    def _copy(self, own: Input, result: Result) -> None:
        rows, max_rows = result.rows, self._limits.max_rows
        is_cut = rows.losses or (rows.truncated and not (rows.on_disk and rows.total))
        if is_cut or (max_rows and (rows.total or 0) > max_rows):
            cause = " (--max-rows)" if max_rows else ""
            raise LimitError(
                f"{result.id} was cut{cause}, so it cannot be used as a table. Aggregate in its "
                "own query, or name the table that it is from as NAME.table."
            )
        types = rows.types or [""] * len(rows.columns)
        columns = [SpooledColumn(declared, is_enforced=bool(declared)) for declared in types]
        batches = rows.on_disk if rows.truncated and rows.on_disk else [rows.values]
        self._spool(own, rows, rows.masking, columns, batches)

    def _fetch(self, own: Input, origin: SourceTable, size: float, budget: Budget) -> None:
        dialect = origin.database.schema.dialect
        names = ", ".join(_selected(origin.table.columns[at], dialect) for at in own.needed)
        whole = f"SELECT {names} FROM {origin.table.sql_name}"
        for with_keys in (True, False) if size > _SMALL_ROWS else (False,):
            condition = self._condition(own, origin, with_keys=with_keys)
            if condition is None or (with_keys and not own.is_looked_up):
                continue
            sql, shown = (
                f"{whole} WHERE {written.sql(dialect)}"
                for written in (condition, condition.transform(_abridged))
            )
            if len(sql) > MAX_SQL_CHARACTERS:
                continue
            try:
                return self._read(own, origin, sql, shown, budget)
            except (LimitError, DeclinedError, AmbiguityError):
                raise
            except ActionError:
                # As when a value is not one of an enum's, or not in the column's character set.
                continue
        own.is_filtered = own.is_looked_up = False
        # The size is an estimate.
        if 2 * self._limits.fetched_rows < size < math.inf:
            raise self._too_many(own)
        return self._read(own, origin, whole, whole, budget)

    def _condition(self, own: Input, origin: SourceTable, *, with_keys: bool) -> exp.Expr | None:
        """Return a condition that every row which the query can need passes."""
        names = (column.name.casefold() for column in own.columns)
        filters = Filters(
            dict(zip(names, origin.table.columns, strict=True)), origin.database.schema.dialect
        )
        own.is_filtered = own.is_looked_up = False
        options = []
        for use in own.uses:
            lists = filter(None, map(self._key_list, use.lookups if with_keys else ()))
            fixed, keyed = (
                [
                    translated
                    for test in tests
                    if (translated := filters.translate(test, may_be_padded=use.may_be_padded))
                ]
                for tests in (use.conditions, lists)
            )
            if not (fixed or keyed):
                return None
            own.is_filtered |= bool(fixed)
            own.is_looked_up |= bool(keyed)
            options.append(exp.and_(*fixed, *keyed, copy=False))
        return exp.or_(*options, copy=False)

    def _key_list(self, lookup: Lookup) -> exp.Expr | None:
        other = next(own for own in self._inputs if own.name == lookup.other_table)
        names = [other.columns[at].name.casefold() for at in other.needed]
        if not (other.spool and lookup.other_column in names):
            return None
        column = other.spool.columns[names.index(lookup.other_column)]
        if column.keys is None or column.type not in ("BIGINT", "VARCHAR", "DATE"):
            return None
        keys = column.keys - {None}
        if len(set(map(type, keys))) > 1:
            return None
        if not keys:
            return exp.false()
        if column.type == "VARCHAR" and len(keys) <= _KEYS_WITH_VARIANTS:
            # So that the check of the keys sees the rows that the join misses by case or padding.
            bare = [str(key).strip() for key in keys]
            keys |= {case(key) for key in bare for case in (str, str.lower, str.upper, str.title)}
        values: list[exp.Expr] = [exp.convert(key) for key in sorted(keys)]  # type: ignore[type-var]
        if column.type == "DATE":
            values = [exp.cast(value, "date") for value in values]
        return exp.In(this=exp.column(lookup.column), expressions=values)

    def _read(self, own: Input, origin: SourceTable, sql: str, shown: str, budget: Budget) -> None:
        database, theirs = origin.database, origin.table.columns
        is_enforced = facts_of(database.schema.dialect).enforces_types
        try:
            with database.fetch(sql, self._sql, budget) as stream:
                header = stream.header
                types = header.types or [""] * len(own.needed)
                columns = [
                    SpooledColumn(
                        "JSON"
                        if own.columns[at].type == "JSON"
                        else reported or own.columns[at].type,
                        is_enforced,
                        is_enforced and is_padded_type(theirs[at].type),
                    )
                    for at, reported in zip(own.needed, types, strict=True)
                ]
                spool = self._spool(own, header, header.policies, columns, stream)
        except LimitError as error:
            budget.check()
            if _REMEDY in str(error):
                raise
            raise LimitError(f"Fetching {own.name} failed. {error} {_REMEDY}") from None
        if losses := stream.summary.losses:
            raise LimitError(f"{database.name} left data out of {own.name}: {losses[0]} {_REMEDY}")
        self.caveats += header.caveats
        self._on_fetch(Fetch(database.name, origin.table.name, spool.rows, shown))

    def _spool(
        self,
        own: Input,
        header: Rows,
        policies: Sequence[Policy],
        columns: Sequence[SpooledColumn],
        batches: Iterable[Sequence[Row]],
    ) -> Spool:
        names = [own.columns[at].name for at in own.needed]
        self._ask_for_keys(own, header, columns)
        others = [other.spool for other in self._inputs if other.spool]
        spool = Spool(self._folder / str(len(self.tables)), columns)
        for batch in batches:
            spool.add(batch)
            if spool.rows + sum(other.rows for other in others) > self._limits.fetched_rows:
                raise self._too_many(own)
            if spool.bytes + sum(other.bytes for other in others) > self._limits.disk_bytes:
                raise LimitError(
                    f"{own.name} needs more than {self._limits.disk_bytes // 2**20:,} MB of disk "
                    f"(max_disk_mb). {_REMEDY}"
                )
        for at, column in enumerate(columns):
            policy = policies[at] if policies else policy_for(names[at])
            if column.keys and _are_masked(list(column.keys), policy):
                column.keys = None
            if column.is_rounded:
                message = (
                    f"{own.name}.{names[at]} has NaN or very long numbers, so it keeps 15 digits."
                )
                self.caveats.append(Caveat("incomplete", message))
        for at, column in zip(own.needed, columns, strict=True):
            own.set_type(at, column.type)
        own.spool = spool
        self.tables.append(
            SpooledTable(
                tuple(own.paths),
                tuple(own.columns),
                tuple(own.needed),
                header.hidden,
                tuple(policies),
                spool.folder,
                spool.largest_batch,
            )
        )
        return spool

    def _ask_for_keys(self, own: Input, header: Rows, columns: Sequence[SpooledColumn]) -> None:
        """What is hidden is never sent to another database, whose log would keep it."""
        lookups = (one for other in self._inputs for use in other.uses for one in use.lookups)
        wanted = {lookup.other_column for lookup in lookups if lookup.other_table == own.name}
        # With --private, every column of a fetch is hidden, and only the schema tells the secrets.
        is_private = isinstance(own.origin, SourceTable) and own.origin.database.source.is_private
        for place, (at, column) in enumerate(zip(own.needed, columns, strict=True)):
            is_secret = own.columns[at].is_secret or (place in header.hidden and not is_private)
            if own.columns[at].name.casefold() in wanted and not is_secret:
                column.keys = set()

    def _too_many(self, own: Input) -> LimitError:
        return LimitError(
            f"With {own.name}, the query needs more than {self._limits.fetched_rows:,} rows from "
            f"its sources (max_fetched_rows). {_REMEDY}"
        )


def _selected(column: Column, dialect: str) -> str:
    """PostgreSQL's driver would parse JSON, after which its null is the same as NULL."""
    is_parsed = dialect == "postgres" and column.type in ("json", "jsonb")
    return f"{column.sql_name}::text" if is_parsed else column.sql_name


def _size(origin: SourceTable | Result) -> float:
    """Estimate a table's rows. One of unknown size counts as large."""
    if isinstance(origin, Result):
        return 0
    rows = origin.database.statistics(origin.table).rows
    return math.inf if rows is None else rows


def _are_masked(keys: Sequence[object], policy: Policy) -> bool:
    policy = with_evidence(policy, keys)
    # The value of a key-value pair cannot be judged without its key.
    return policy.key is not None or any(kind_in(key, policy) for key in keys)


def _turn(own: Input, size: float) -> tuple[bool, bool, float, bool]:
    has_conditions = all(use.conditions for use in own.uses)
    is_file = isinstance(own.origin, SourceTable) and bool(own.origin.database.source.data_files)
    return size > _SMALL_ROWS, not has_conditions, size, not is_file


def _abridged(node: exp.Expr) -> exp.Expr:
    if isinstance(node, exp.In) and len(node.expressions) > _LISTED_KEYS:
        return exp.In(this=node.this, expressions=[exp.var(f"… {len(node.expressions):,} values")])
    return node
