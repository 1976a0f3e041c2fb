"""Holding a query to the team's rules and definitions, by its syntax tree."""

import sqlite3
from collections.abc import Collection
from dataclasses import replace
from datetime import date
from functools import cached_property, partial

from sqlglot import exp

from nlsql.catalog.catalog import Catalog
from nlsql.checks.definitions.asked import Asked, concerned
from nlsql.checks.definitions.expansion import VALUES, Expansion, TooComplexError
from nlsql.checks.definitions.portable import by_row, portable
from nlsql.checks.definitions.rules import obeys
from nlsql.checks.definitions.statements import definition_statement, rule_statement
from nlsql.checks.definitions.usage import Usage
from nlsql.checks.probes import Probes
from nlsql.core.lookup import nearest_tables
from nlsql.core.results import UNCHECKED, Caveat, Reference, Result, Verdict, breaches_in
from nlsql.core.schema import Table
from nlsql.database.combined import as_combined
from nlsql.errors import ActionError, QueryError
from nlsql.knowledge.entries import Definition, Rule
from nlsql.knowledge.knowledge import Knowledge
from nlsql.sql.qualified import FAILURES
from nlsql.sql.scope import resolve, tables_if_it_fits

_FAILURES = (ActionError, TooComplexError, sqlite3.Error, OverflowError, *FAILURES)
_MAX_VALUES = 50


def judged(
    result: Result,
    catalog: Catalog,
    knowledge: Knowledge,
    question: str | None,
    earlier: Collection[str],
    today: date,
) -> Result:
    """Add a verdict on each entry that concerns the query, and a caveat for each breach.

    With no `question`, the SQL is the team's own, and is held only to the rules. `earlier` are the
    terms of the last question.
    """
    assert result.query
    judge = _Judge(result.query.sql, result.rows.seconds, catalog, today)
    for rule in knowledge.rules:
        judge.try_rule(rule)
    if question is not None:
        inputs = (query for used in result.inputs for query in used.queries())
        followed = {own.reference.name for one in inputs for own in one.verdicts if not own.breach}
        for definition, asked in concerned(judge.statement, question, earlier, knowledge):
            if definition.term not in followed:
                judge.try_definition(definition, asked)
    verdicts = tuple(dict.fromkeys(judge.verdicts))
    caveats = tuple(dict.fromkeys((*result.rows.caveats, *breaches_in(verdicts), *judge.unchecked)))
    return replace(result, rows=replace(result.rows, caveats=caveats), verdicts=verdicts)


class _Judge:
    def __init__(self, sql: str, seconds: float | None, catalog: Catalog, today: date) -> None:
        self._catalog, self._seconds = catalog, seconds
        self._today, self._database = today, catalog.database
        self._schema = catalog.database.schema
        self._resolution = resolve(sql, self._schema)
        self.statement = self._resolution.query.statement
        self._sources = [
            (block, source, source.table)
            for block in self._resolution.blocks
            for source in block.sources
            if source.table
        ]
        self._tables = [table for *_, table in self._sources]
        self._obeyed: list[exp.Expr] = []
        self.verdicts: list[Verdict] = []
        self.unchecked: list[Caveat] = []

    def try_rule(self, rule: Rule) -> None:
        if not rule.where:
            return
        reference = Reference("rule", rule.text)
        is_out_of_sight = rule.names_one_table and any(rule.is_about(own) for own in self._unseen)
        if is_out_of_sight or self._is_misspelt(rule):
            self._give_up(reference)
            return
        for block, source, table in self._sources:
            if not (rule.is_about(table) and rule.database in self._databases_of([table])):
                continue
            try:
                sql = rule_statement(rule, table, self._schema, self._today)
                if not (rule.names_one_table or tables_if_it_fits(sql, self._schema)):
                    continue
                own = self._expansion_of(sql)
                condition = own.expand(own.conditions(own.blocks[0])[0], own.blocks[0])
                wanted = by_row(portable(condition, self._today))
                obeys_it = partial(
                    obeys, Expansion(self._resolution), ((block, source),), wanted, self._today
                )
                is_obeyed = obeys_it() or (self._add_values(wanted, table) and obeys_it())
            except _FAILURES:
                self._give_up(reference)
                continue
            self._obeyed += [wanted] * is_obeyed
            how = f"it reads {table.name} without {rule.where}"
            breach = f"The query breaks the rule “{rule.text}”: {how}."
            self.verdicts.append(Verdict(reference, None if is_obeyed else breach))

    def _is_misspelt(self, rule: Rule) -> bool:
        """Whether no table has the rule's name, and the query reads one that nearly has it."""
        is_near = rule.names_one_table and nearest_tables(self._tables, rule.table or "", 85)
        is_open = rule.database in (None, self._database.name)
        return bool(is_near and is_open) and not any(
            rule.is_about(own) for own in self._schema.tables
        )

    def _add_values(self, wanted: exp.Expr, table: Table) -> bool:
        """Look up the values of a column for which a rule lists some. A query may list the rest."""
        listed = {
            own.this.name: own.this
            for own in wanted.find_all(exp.In, exp.EQ)
            if any(one.is_string for one in own.iter_expressions())
            and not own.find_ancestor(exp.Not)
        }
        probes, is_known = Probes(self._catalog, self._seconds), False
        for column in table.columns:
            node = listed.get(f"{table.path[-1]}.{column.name}".casefold())
            if node and probes.can_scan(table):
                rows = probes.run(
                    f"SELECT DISTINCT {column.sql_name} FROM {table.sql_name} LIMIT {_MAX_VALUES}"
                )
                if rows and 0 < len(rows.values) < _MAX_VALUES:
                    node.meta[VALUES] = [own for (own,) in rows.values if isinstance(own, str)]
                    is_known = True
        return is_known

    def try_definition(self, definition: Definition, asked: Asked) -> None:
        if definition.database not in self._databases_of(self._tables):
            return
        reference = Reference("definition", definition.term)
        try:
            sql = definition_statement(definition, self._schema, self._today, self._tables)
            if not (sql and self._tables):
                return
            own = self._expansion_of(sql)
            usage = Usage(Expansion(self._resolution), own, asked, self._obeyed, self._today)
            is_followed = usage.follows()
        except _FAILURES:
            if asked.is_named:
                self._give_up(reference)
            return
        breach = (
            f"The query does not follow the definition of “{definition.term}”: "
            f"{' '.join((definition.sql or definition.text).split()).removesuffix('.')}."
        )
        if is_followed or (asked.is_named and usage.applies):
            self.verdicts.append(Verdict(reference, None if is_followed else breach))

    @cached_property
    def _unseen(self) -> list[Table]:
        """The tables that are read in a way that is not followed, as under PIVOT."""
        query = self._resolution.query
        seen = {id(source.qualified) for _, source, _ in self._sources}
        nodes = (node for node in query.tree.find_all(exp.Table) if id(node) not in seen)
        return list(filter(None, map(query.table_of, nodes)))

    def _databases_of(self, tables: Collection[Table]) -> set[str | None]:
        """The values of an entry's `database` for which it concerns these tables."""
        if not (combined := as_combined(self._database)):
            return {None, self._database.name}
        origins = (combined.input_for(table).origin for table in tables)
        sources = [own.database.name for own in origins if not isinstance(own, Result)]
        return {None, *sources} if sources else set()

    def _expansion_of(self, sql: str) -> Expansion:
        if not tables_if_it_fits(sql, self._schema):
            raise QueryError("It does not fit the schema.")
        return Expansion(resolve(sql, self._schema))

    def _give_up(self, reference: Reference) -> None:
        text = f"The query could not be checked against the {reference.kind} “{reference.name}”."
        self.unchecked.append(Caveat(UNCHECKED, f"{text} nlsql doctor tests its SQL."))
