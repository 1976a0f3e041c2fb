"""Repairs that take the likeliest choice. They are for a small model, whose joins are guesses."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz
from sqlglot import exp

from nlsql.agent.sql_only.conditions import (
    as_intersection,
    drop_condition,
    mend_absences,
    mend_links,
    mend_values,
)
from nlsql.catalog.catalog import Catalog
from nlsql.catalog.joins import Hop, Paths
from nlsql.checks.mistakes.join_without_key import contradictions, islands
from nlsql.checks.repair import is_faulty
from nlsql.core.lookup import nearest_tables
from nlsql.core.schema import Column, Table
from nlsql.language.words import terms_of
from nlsql.sql.origins import cte_named
from nlsql.sql.parse import parse
from nlsql.sql.scope import Block, blocks_of

_SIMILAR_NAME = 82


def mend(sql: str, question: str, catalog: Catalog) -> str:
    """Keeps the columns, filters and groups, and works out the tables and joins from them."""
    dialect = catalog.database.schema.dialect
    _, statement = parse(sql, dialect)
    written = statement.copy()
    _mend_table_names(statement, catalog)
    _mend_joins(statement, question, catalog)
    mend_values(statement, catalog)
    # A value may have moved to a table that is not joined yet.
    _mend_joins(statement, question, catalog)
    mend_links(statement, catalog)
    mend_absences(statement, catalog)
    statement = as_intersection(statement)
    return sql if statement == written else statement.sql(dialect)


def _mend_table_names(statement: exp.Expr, catalog: Catalog) -> None:
    dialect = catalog.database.schema.dialect
    for node in statement.find_all(exp.Table):
        if node.name and not (node.db or cte_named(node) or catalog.find(node.name)):
            for name in nearest_tables(catalog.index.tables, node.name)[:1]:
                alias = node.args.get("alias") or exp.TableAlias(this=node.this)
                node.replace(
                    exp.Table(**exp.to_table(name, dialect=dialect).args | {"alias": alias})
                )


def _mend_joins(statement: exp.Expr, question: str, catalog: Catalog) -> None:
    asked = set(terms_of(question))
    paths = Paths(catalog.index.tables)
    for position in range(len(blocks_of(statement, catalog.find))):
        blocks = blocks_of(statement, catalog.find)
        if position < len(blocks) and _can_rejoin(blocks[position]):
            _Rejoining(blocks[position], asked, catalog, paths).run()


def _can_rejoin(block: Block) -> bool:
    tables = {each.table.sql_name for each in block.sources if each.table}
    is_inner = not any(each.side for each in block.own(exp.Join))
    return bool(tables) and len(tables) == len(block.sources) and is_inner


@dataclass
class _Rejoining:
    block: Block
    asked: Collection[str]
    catalog: Catalog
    paths: Paths

    def run(self) -> None:
        block = self.block
        columns = list(block.own(exp.Column))
        links = self._links()
        linking = {id(each) for link in links for each in link.find_all(exp.Column)}
        homes = {
            id(each): home
            for each in columns
            if id(each) not in linking and (home := self._home(each))
        }
        needed = list(dict.fromkeys(table for table, _ in homes.values()))
        written = [each.table for each in block.sources if each.table]
        # A table that gives no column may still choose the rows, or be what is counted.
        kept = [each for each in written if each in needed or self._is_mentioned(each)] + needed
        counted = self._counted_but_missing(written)
        kept = list(dict.fromkeys([*kept, *counted])) or written[:1]
        is_broken = (
            any(is_faulty(each, block) for each in columns)
            or any(contradictions(block, self.catalog))
            or len(islands(block)) > 1
        )
        hops = self._connect(kept)
        is_padded = (
            hops is not None and len(hops) + 1 < len(written) and self._may_drop(written, hops)
        )
        if hops is not None and (is_broken or is_padded or counted):
            self._rewrite(
                kept[0],
                hops,
                links,
                [(each, homes[id(each)]) for each in columns if id(each) in homes],
            )

    def _counted_but_missing(self, written: Sequence[Table]) -> list[Table]:
        """In "the shop with the most employees", a count over shops alone counts nothing."""
        select = self.block.select
        is_counting = (
            select.args.get("group") and any(self.block.own(exp.Count)) and not select.parent
        )
        present = [each.sql_name for each in written]
        elsewhere = {each.name.casefold() for each in select.find_all(exp.Table)}
        covered = {term for each in written for term in terms_of(each.path[-1])}
        return [
            table
            for table in (self.catalog.index.tables if is_counting else ())
            if self._is_mentioned(table) and table.name.casefold() not in elsewhere
            if not covered.issuperset(terms_of(table.path[-1]))
            if (paths := self.paths.shortest(present, table.sql_name)) and paths[0][-1].adds_rows
        ][:1]

    def _may_drop(self, written: Sequence[Table], hops: Sequence[Hop]) -> bool:
        """The table that a count is of may give no column, so any hint of it is enough."""
        kept = {name for hop in hops for name in (hop.start, hop.end.sql_name)}
        dropped = [each for each in written if each.sql_name not in kept]
        is_named = any(term in self.asked for each in dropped for term in terms_of(each.path[-1]))
        return not any(self.block.own(exp.Count)) or (bool(hops) and not is_named)

    def _links(self) -> list[exp.Expr]:
        """The conditions that were meant to join its sources."""
        aliases = {each.alias.casefold() for each in self.block.sources}
        return [
            test
            for test in self.block.own(exp.EQ)
            if all(isinstance(each, exp.Column) for each in test.iter_expressions())
            if test.find_ancestor(exp.Join, exp.Select) is not self.block.select
            or (
                len(aliases) > 1
                and {each.table.casefold() for each in test.find_all(exp.Column)} <= aliases
            )
        ]

    def _home(self, column: exp.Column) -> tuple[Table, Column | None] | None:
        """None for an alias, a column of an outer query, and a name that is like no column."""
        block = self.block
        own = [each for each in block.sources_for(column) if each in block.sources]
        if own and own[0].table:
            is_an_alias = block.projection_for(column) and column.find_ancestor(
                exp.Order, exp.Having
            )
            return None if is_an_alias else (own[0].table, own[0].column(column.name))
        if not block.is_unknown(column) or (
            block.outer
            and isinstance(column.parent, exp.EQ)
            and all(isinstance(each, exp.Column) for each in column.parent.iter_expressions())
        ):
            return None
        present = [each.table.sql_name for each in block.sources if each.table]

        def merit(choice: tuple[Table, Column]) -> tuple[float, bool, int, bool]:
            table, stored = choice
            joins = (
                [0]
                if table.sql_name in present
                else map(len, self.paths.shortest(present, table.sql_name))
            )
            is_named = table.name.casefold() == column.table.casefold()
            return (
                _likeness(column.name, table, stored),
                is_named,
                -min(joins, default=99),
                self._is_mentioned(table),
            )

        choices = [
            (table, each)
            for table in self.catalog.index.tables
            for each in table.columns
            if _likeness(column.name, table, each) >= _SIMILAR_NAME
        ]
        return max(choices, key=merit, default=None)

    def _is_mentioned(self, table: Table) -> bool:
        return all(term in self.asked for term in terms_of(table.path[-1]))

    def _connect(self, tables: Sequence[Table]) -> list[Hop] | None:
        reached, hops = [tables[0].sql_name], []
        while missing := [each for each in tables if each.sql_name not in reached]:
            found = [
                path for each in missing for path in self.paths.shortest(reached, each.sql_name)
            ]
            if not found:
                return None
            path = min(found, key=lambda path: (len(path), -self._interest(path)))
            hops += path
            reached += (hop.end.sql_name for hop in path)
        return hops

    def _interest(self, path: Sequence[Hop]) -> int:
        """Of two keys between the same tables, the one that the query or the question names."""
        named = {each.name.casefold() for each in self.block.own(exp.Column)}
        keys = [name for hop in path for name in (*hop.start_columns, *hop.end_columns)]
        return sum(
            (name.casefold() in named) + any(term in self.asked for term in terms_of(name))
            for name in keys
        )

    def _rewrite(
        self,
        first: Table,
        hops: Sequence[Hop],
        links: Sequence[exp.Expr],
        homes: Sequence[tuple[exp.Column, tuple[Table, Column | None]]],
    ) -> None:
        select, dialect = self.block.select, self.catalog.database.schema.dialect
        aliases = {
            each.table.sql_name: each.node.alias
            for each in self.block.sources
            if each.table and each.node.alias
        }
        for column, (table, stored) in homes:
            name = aliases.get(table.sql_name, table.sql_name)
            column.replace(
                exp.to_column(f"{name}.{stored.sql_name}", dialect=dialect) if stored else column
            )
        for link in links:
            drop_condition(link)
        filters = [on for join in select.args.get("joins") or () if (on := join.args.get("on"))]
        select.set(
            "joins",
            [
                hop.join(aliases.get(hop.start, hop.start), aliases.get(hop.end.sql_name), dialect)
                for hop in hops
            ],
        )
        select.from_(
            f"{first.sql_name} {aliases.get(first.sql_name, '')}", dialect=dialect, copy=False
        )
        select.where(*filters, copy=False)


def _likeness(name: str, table: Table, column: Column) -> float:
    written = _letters(name)
    spellings = (column.name, f"{table.path[-1].removesuffix('s')}{column.name}")
    return max(
        fuzz.ratio(written, _letters(spellings[0])), fuzz.ratio(written, _letters(spellings[1])) - 5
    )


def _letters(name: str) -> str:
    return name.casefold().replace("_", "").replace(" ", "")
