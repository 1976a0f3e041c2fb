"""A query that has run, and the means for a check to ask the data about it."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from sqlglot import exp
from sqlglot.errors import SqlglotError

from nlsql.catalog.catalog import Catalog
from nlsql.checks.probes import SAMPLED_ROWS, Probes
from nlsql.core.results import Rows
from nlsql.core.schema import Column
from nlsql.sql.origins import definition_of
from nlsql.sql.scope import Block, Place, Relation, blocks_of

_Query = TypeVar("_Query", bound=exp.Query)


class Inspection:
    def __init__(
        self, statement: exp.Expr, rows: Rows | None, catalog: Catalog, sql: str = ""
    ) -> None:
        """`sql` is the text that the statement was parsed from, if it was."""
        self._sql, self.statement, self.catalog = sql, statement, catalog
        self.rows = rows
        """None if they have not been read yet."""
        self.dialect = catalog.database.schema.dialect
        self.blocks = blocks_of(statement, catalog.find)
        self.probes = Probes(catalog, rows.seconds if rows else None)
        self.is_inconclusive = False
        """Whether something could not be learned, so that finding nothing proves nothing."""

    def probe(self, query: exp.Expr, smaller: exp.Expr | None = None) -> Rows | None:
        """From all the data if that is cheap, and else from samples if there is a `smaller` query.

        What the samples show is there, and what they lack may be there too.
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
        """Whether it is seen to give any row."""
        rows = self.probe(query.limit(1), (smaller or query).limit(1))
        return bool(rows and rows.values)

    def holds(self, place: Place, *tests: tuple[str, exp.Expr]) -> bool | None:
        """Whether the column has a value that passes each comparison, if that can be learned."""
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

    def stored_place(self, node: exp.Expr | None, block: Block) -> Place | None:
        """Also through the subqueries and CTEs that pass a stored column on as it is."""
        if (place := block.place(node)) or not isinstance(node, exp.Column):
            return place
        sources = block.sources_for(node)
        query = definition_of(sources[0].node) if len(sources) == 1 else exp.Null()
        inner = next((other for other in self.blocks if other.select is query.this), None)
        if not inner or inner is block or query.alias_column_names:
            return None
        named = inner.projection_for(exp.column(node.name))
        is_passed = inner.select.is_star or node.name.casefold() in map(
            str.casefold, inner.select.named_selects
        )
        own = named.unalias() if named else exp.column(node.name) if is_passed else None
        return self.stored_place(own, inner)

    def _found_rows(self) -> bool | None:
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
        return True if True in signs else False if False in signs else None

    def text(self, node: exp.Expr) -> str:
        return node.sql(self.dialect, comments=False)

    def string_in(self, node: exp.Expr, block: Block) -> str | None:
        """SQLite reads a name in double quotes as a string, if there is no such column."""
        if node.is_string or (isinstance(node, exp.Column) and self.is_read_as_text(node, block)):
            return node.name
        return None

    def is_read_as_text(self, column: exp.Column, block: Block) -> bool:
        opening = self._sql[column.this.meta.get("start", len(self._sql)) :][:1]
        is_quoted = (
            column.this.args.get("quoted") and opening not in ("[", "`") and not column.table
        )
        return self.dialect == "sqlite" and bool(is_quoted) and block.is_unknown(column)


def _shows_a_match(projection: exp.Expr, value: object) -> bool | None:
    """Of no rows, a count is 0 and a sum is NULL."""
    node = projection.unalias()
    while isinstance(node, exp.Round | exp.Cast | exp.Paren):
        node = node.this
    if isinstance(node, exp.Count):
        return bool(value)
    return value is not None if isinstance(node, exp.Sum | exp.Avg | exp.Min | exp.Max) else None


def conditions_of(select: exp.Expr) -> list[exp.Expr]:
    """Those in its WHERE that every row must pass."""
    if not (where := select.args.get("where")):
        return []
    return list(where.this.flatten()) if isinstance(where.this, exp.And) else [where.this.unnest()]


def sample_of(place: Place) -> str:
    """SQL for a table with the first values of the column."""
    name, table = place.column.sql_name, place.table.sql_name
    return f"(SELECT {name} FROM {table} LIMIT {SAMPLED_ROWS}) AS sample"


def alone(query: _Query) -> _Query:
    """A copy that runs by itself, with the CTEs that it may use."""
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
    """A query of the rows that a block works on, before it groups or sorts them."""
    select = alone(block.select)
    for clause in ("distinct", "group", "having", "qualify", "order", "limit", "offset"):
        select.set(clause, None)
    select.set("expressions", [exp.Literal.number(1)])
    return select.group_by(*(each.copy() for each in groups)) if groups else select
