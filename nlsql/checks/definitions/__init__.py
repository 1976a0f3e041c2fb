"""Holding a query to the team's rules and definitions, by its syntax tree."""

import re
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date
from functools import partial

from sqlglot import exp

from nlsql.catalog.catalog import Catalog
from nlsql.checks.definitions.expansion import VALUES, Expansion, TooComplexError
from nlsql.checks.definitions.portable import by_row, portable
from nlsql.checks.definitions.rules import obeys
from nlsql.checks.definitions.statements import (
    definition_statement,
    is_about,
    names_one_table,
    rule_statement,
)
from nlsql.checks.definitions.usage import Asked, Usage
from nlsql.checks.probes import Probes
from nlsql.core.results import UNCHECKED, Caveat, Reference, Result, Verdict
from nlsql.core.schema import Table
from nlsql.database.combined import as_combined
from nlsql.errors import ActionError, QueryError
from nlsql.knowledge.entries import Definition, Rule
from nlsql.knowledge.knowledge import Knowledge
from nlsql.knowledge.terms import phrase_of
from nlsql.language.vocabulary import language_of, vocabulary_of
from nlsql.sql.qualified import FAILURES
from nlsql.sql.scope import resolve, tables_if_it_fits

_FAILURES = (ActionError, TooComplexError, sqlite3.Error, OverflowError, *FAILURES)
_QUALIFIED = re.compile(r"[^\W\d]\.\W?(\w+)")
_MAX_VALUES = 50
_NEGATING = {"not", "none", "except"}
_EXTREMES = {"highest", "lowest", "most", "extreme", "peak"}


def judged(
    result: Result, catalog: Catalog, knowledge: Knowledge, question: str | None, today: date
) -> Result:
    """Add a verdict on each entry that concerns the query, and a caveat for each breach.

    With no `question`, the SQL is the team's own, and is held only to the rules.
    """
    assert result.query
    judge = _Judge(result.query.sql, result.rows.seconds, catalog, today)
    for rule in knowledge.rules:
        judge.try_rule(rule)
    if question is not None:
        inputs = (
            own for used in result.inputs for query in used.queries() for own in query.verdicts
        )
        followed = {own.reference.name for own in inputs if not own.breach}
        for definition, asked in judge.concerned(knowledge, question):
            if definition.term not in followed:
                judge.try_definition(definition, asked)
    verdicts = tuple(dict.fromkeys(judge.verdicts))
    breaches = (Caveat(own.reference.kind, own.breach) for own in verdicts if own.breach)
    caveats = tuple(dict.fromkeys((*result.rows.caveats, *breaches, *judge.unchecked)))
    return replace(result, rows=replace(result.rows, caveats=caveats), verdicts=verdicts)


class _Judge:
    def __init__(self, sql: str, seconds: float | None, catalog: Catalog, today: date) -> None:
        self._catalog, self._seconds = catalog, seconds
        self._sql, self._today, self._database = sql, today, catalog.database
        self._schema = catalog.database.schema
        self._resolution = resolve(sql, self._schema)
        self._sources = [
            (block, source, source.table)
            for block in self._resolution.blocks
            for source in block.sources
            if source.table
        ]
        self._obeyed: list[exp.Expr] = []
        self.verdicts: list[Verdict] = []
        self.unchecked: list[Caveat] = []

    def try_rule(self, rule: Rule) -> None:
        reference = Reference("rule", rule.text)
        for block, source, table in self._sources if rule.where else ():
            if not (is_about(rule, table) and rule.database in self._databases_of([table])):
                continue
            try:
                sql = rule_statement(rule, table, self._schema, self._today)
                if not (names_one_table(rule) or tables_if_it_fits(sql, self._schema)):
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

    def concerned(self, knowledge: Knowledge, question: str) -> Iterator[tuple[Definition, Asked]]:
        """Yield those that the question or an alias names, and those that the query may follow."""
        aliases = [own.alias for own in self._resolution.query.statement.find_all(exp.Alias)]
        named = {one for text in (question, *aliases) for one in knowledge.terms.named_in(text)}
        vocabularies = [vocabulary_of(own) for own in {language_of(question), None}]
        kinds = {term.kind for own in vocabularies for term in own.find(question)}
        is_averaged = any(own.names_an_average(question) for own in vocabularies)
        is_extreme = kinds & _EXTREMES and not self._resolution.query.statement.find(exp.Group)
        aggregates = (exp.Avg, exp.Median) * is_averaged + (exp.Max, exp.Min) * bool(is_extreme)
        may_negate, databases = bool(kinds & _NEGATING), self._databases_of(self._tables)
        words = set(re.findall(r"\w+", self._sql.casefold()))
        for own in knowledge.definitions:
            columns = set(_QUALIFIED.findall((own.sql or own.text).casefold()))
            if own.database in databases and (own in named or set() < columns <= words):
                names = frozenset(map(phrase_of, own.names))
                yield (
                    own,
                    Asked(names, own in named, may_negate, question, self._obeyed, aggregates),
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
                    node.meta[VALUES], is_known = (
                        [value for (value,) in rows.values if isinstance(value, str)],
                        True,
                    )
        return is_known

    def try_definition(self, definition: Definition, asked: Asked) -> None:
        reference = Reference("definition", definition.term)
        try:
            sql = definition_statement(definition, self._schema, self._today, self._tables)
            if not (sql and self._tables):
                return
            usage = Usage(Expansion(self._resolution), self._expansion_of(sql), asked, self._today)
            is_followed = usage.follows()
        except _FAILURES:
            if asked.is_named:
                self._give_up(reference)
            return
        breach = (
            f"The query does not follow the definition of “{definition.term}”: "
            f"{' '.join((definition.sql or definition.text).split()).removesuffix('.')}."
        )
        if is_followed or asked.is_named:
            self.verdicts.append(Verdict(reference, None if is_followed else breach))

    @property
    def _tables(self) -> list[Table]:
        return [table for *_, table in self._sources]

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
