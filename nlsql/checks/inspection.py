"""A query that has run, and the means for a check to ask the data about it."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from sqlglot import exp
from sqlglot.errors import SqlglotError

from nlsql.catalog.catalog import Catalog
from nlsql.checks.probes import SAMPLED_ROWS, Probes
from nlsql.core.results import Result, Rows
from nlsql.core.schema import Column
from nlsql.database.combined import as_combined
from nlsql.sql.nodes import conditions_of
from nlsql.sql.scope import Block, Place, Relation, resolve

_AnyQuery = TypeVar("_AnyQuery", bound=exp.Query)
_LOOKED_AT = 200


class Inspection:
    def __init__(self, sql: str, rows: Rows | None, catalog: Catalog) -> None:
        schema = catalog.database.schema
        self.catalog, self.dialect = catalog, schema.dialect
        self.resolution = resolve(sql, schema, catalog.find)
        self.statement, self.facts = self.resolution.query.statement, self.resolution.query.facts
        self.rows = rows
        """None if they have not been read yet."""
        self.probes = Probes(catalog, rows.seconds if rows else None)
        self.is_inconclusive = False
        """Whether something could not be learned, so that finding nothing proves nothing."""
        self.combined = as_combined(catalog.database)
        self._at_sources: dict[str, Inspection] = {}
        self._first_values: dict[tuple[str, str], list[object] | None] = {}

    def probe(self, query: exp.Expr, smaller: exp.Expr | None = None) -> Rows | None:
        """Run the query on all the data if that is cheap, or else run `smaller` on samples.

        A sample can show a mistake but cannot rule one out, so the check is left inconclusive.
        """
        try:
            rows = self.probes.run(self.text(query)) if self.probes.can_repeat(query) else None
            self.is_inconclusive |= rows is None or rows.truncated
            if rows is None and smaller:
                return self.probes.run(self.text(self.probes.on_samples(smaller)))
        except SqlglotError:
            self.is_inconclusive = True
            return None
        return rows

    def finds(self, query: exp.Select, smaller: exp.Select | None = None) -> bool:
        """Whether a probe of the query returns any row."""
        rows = self.probe(query.limit(1), (smaller or query).limit(1))
        return bool(rows and rows.values)

    def holds(self, place: Place, *tests: tuple[str, exp.Expr]) -> bool | None:
        """Whether the column has a value that passes each comparison, if that can be learned."""
        there, place = self.where_whole(place, tests[0][1].name)
        if there is not self:
            verdict = there.holds(place, *tests)
            self.is_inconclusive |= verdict is None
            return verdict
        name, table = place.column.sql_name, place.table.sql_name
        common = self.probes.statistics(place.table).common.get(place.column.name, ())
        is_common = all(operator == "=" and value.name in common for operator, value in tests)
        # Statistics can be stale, and a query that found nothing says that they may be.
        if is_common and self._found_rows() is not False:
            return True
        where = " AND ".join(f"{name} {operator} {self.text(value)}" for operator, value in tests)
        if self.probes.can_search(place):
            rows = self.probes.run(f"SELECT 1 FROM {table} WHERE {where} LIMIT 1")
            if rows is not None:
                return bool(rows.values)
        counts = f"count(CASE WHEN {where} THEN 1 END), count(*) = {SAMPLED_ROWS}"
        if rows := self.probes.run(f"SELECT {counts} FROM {sample_of(place)}"):
            ((matches, has_more),) = rows.values
            if matches or not has_more:
                return bool(matches)
        self.is_inconclusive = True
        return None

    def where_whole(self, place: Place, value: str) -> tuple["Inspection", Place]:
        """Return where to search a column for a value: at its source, if rows were left there.

        A value that was fetched in another case is judged here, since only its source ignores case.
        """
        own = self.combined.input_for(place.table) if self.combined else None
        if not own or isinstance(own.origin, Result) or not (own.is_filtered or own.is_looked_up):
            return self, place
        text, name = self.text(exp.Literal.string(value)), place.column.sql_name
        test = f"strip_accents(lower(trim({name}::VARCHAR))) = strip_accents(lower(trim({text})))"
        if place.column.type == "VARCHAR":
            rows = self.probes.run(f"SELECT 1 FROM {place.table.sql_name} WHERE {test} LIMIT 1")
            if rows and rows.values:
                return self, place
        database, table = own.origin.database, own.origin.table
        if database.name not in self._at_sources:
            self._at_sources[database.name] = Inspection("SELECT 1", None, Catalog(database))
        column = table.columns[own.columns.index(place.column)]
        return self._at_sources[database.name], Place(place.source, table, column)

    def first_values(self, place: Place) -> list[object] | None:
        """Read a few of the column's values that are not NULL, to learn what form they take."""
        name = place.column.sql_name
        if (key := (place.table.sql_name, name)) not in self._first_values:
            rows = self.probes.run(
                f"SELECT {name} FROM {sample_of(place)} WHERE {name} IS NOT NULL LIMIT {_LOOKED_AT}"
            )
            self._first_values[key] = None if rows is None else [cell for (cell,) in rows.values]
        return self._first_values[key]

    def is_unique(self, source: Relation, columns: Collection[Column]) -> bool:
        """Whether a key says that no two rows of the source agree in all of these."""
        if not (table := source.table):
            return False
        if table.primary_key and {column.sql_name for column in columns} >= set(table.primary_key):
            return True
        names = {column.name for column in columns}
        return bool(names) and any(key <= names for key in self.probes.statistics(table).unique)

    def was_passed(self, test: exp.Expr) -> bool | None:
        """Whether any row passed the WHERE that requires this test, if the result shows that."""
        is_required = any(test is part for part in conditions_of(self.statement))
        return self._found_rows() if is_required else None

    def _found_rows(self) -> bool | None:
        """Whether any row passed the query's WHERE, or None if its result does not show that."""
        select, rows = self.statement, self.rows
        if not (rows and isinstance(select, exp.Select)):
            return None
        if not rows.values:
            is_cut = any(map(select.args.get, ("having", "qualify", "offset")))
            return None if is_cut or rows.truncated else False
        if select.find(exp.Rollup, exp.Cube, exp.GroupingSets, exp.Anonymous):
            return None
        if select.args.get("group") or not any(part.find(exp.AggFunc) for part in select.selects):
            return True
        signs = set(map(_shows_a_match, select.selects, rows.values[0]))
        return None if signs == {None} else True in signs

    def editable_copy(self) -> tuple[exp.Expr, dict[int, exp.Expr]]:
        """Return a copy of the statement, and the copy of each of its nodes by the node's id."""
        copy = self.statement.copy()
        return copy, dict(zip(map(id, self.statement.walk()), copy.walk(), strict=True))

    def text(self, node: exp.Expr) -> str:
        return node.sql(self.dialect, comments=False)


def string_in(node: exp.Expr, block: Block) -> str | None:
    """Return the text of a string, or of a quoted name that the engine reads as one."""
    is_text = node.is_string or (isinstance(node, exp.Column) and block.is_read_as_text(node))
    return node.name if is_text else None


def compared(test: exp.Expr) -> list[tuple[exp.Expr, exp.Expr]]:
    """List the pairs that a comparison, BETWEEN or IN compares, each in both orders."""
    others = [*map(test.args.get, ("expression", "low", "high")), *test.expressions]
    pairs = [(test.this, other) for other in others if other]
    return pairs + [(other, subject) for subject, other in pairs]


def _shows_a_match(projection: exp.Expr, value: object) -> bool | None:
    """Whether an aggregate saw any row. Over none, a count is 0 and a sum is NULL."""
    node = projection.unalias()
    while isinstance(node, exp.Round | exp.Cast | exp.Paren):
        node = node.this
    if isinstance(node, exp.Count):
        return bool(value)
    return value is not None if isinstance(node, exp.Sum | exp.Avg | exp.Min | exp.Max) else None


def sample_of(place: Place) -> str:
    """Return SQL for a table with the first values of the column."""
    name, table = place.column.sql_name, place.table.sql_name
    return f"(SELECT {name} FROM {table} LIMIT {SAMPLED_ROWS}) AS sample"


def alone(query: _AnyQuery) -> _AnyQuery:
    """Return a copy that runs by itself, with the CTEs that it may use."""
    copy, ctes, is_recursive = query.copy(), list(query.ctes), False
    inner: exp.Expr = query
    while outer := inner.parent:
        if isinstance(outer, exp.With):
            ctes = outer.expressions[: (inner.index or 0) + outer.recursive] + ctes
            is_recursive |= outer.recursive
        elif (clause := outer.args.get("with_")) and clause is not inner:
            ctes = clause.expressions + ctes
            is_recursive |= clause.recursive
        inner = outer
    if len(ctes) > len(query.ctes):
        copy.set(
            "with_", exp.With(expressions=[cte.copy() for cte in ctes], recursive=is_recursive)
        )
    return copy


def joined_rows(block: Block, groups: Sequence[exp.Expr] = ()) -> exp.Select:
    """Return a query of the rows that a block works on, before it groups or sorts them."""
    select = alone(block.select)
    for clause in ("distinct", "group", "having", "qualify", "order", "limit", "offset"):
        select.set(clause, None)
    select.set("expressions", [exp.Literal.number(1)])
    return select.group_by(*(key.copy() for key in groups)) if groups else select
