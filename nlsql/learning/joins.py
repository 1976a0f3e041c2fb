"""Joins that the schema does not declare, and the data bears out."""

import re
from contextlib import suppress

from nlsql.catalog.catalog import Catalog
from nlsql.core.schema import Column, Table
from nlsql.database.database import KEPT_ROWS
from nlsql.errors import LimitError, QueryError
from nlsql.knowledge.learned import LearnedJoin, TableProfile
from nlsql.language.words import terms_of

_MIN_MATCHED = 0.95
_MIN_UNNAMED_VALUES = 3
_TRIED = 6
_KEY_WORDS = frozenset(terms_of("id key code no number"))


class JoinFinder:
    def __init__(self, catalog: Catalog) -> None:
        self._database = catalog.database
        self._keys = [(table, key) for table in catalog.index.tables if (key := _key_of(table))]

    def from_table(self, table: Table, profile: TableProfile) -> list[LearnedJoin]:
        declared = {
            name for key in table.foreign_keys if not key.is_inferred for name in key.columns
        }
        first = f"(SELECT * FROM {table.sql_name} LIMIT {KEPT_ROWS}) s"
        source, found = table.sql_name if profile.is_whole else first, []
        for column in table.columns:
            own = profile.columns.get(column.name)
            if not own or own.null_share == 1 or column.sql_name in declared:
                continue
            # Single letters, too, match by chance.
            is_a_code = any(len(str(text)) > 1 for text in own.codes or own.formats or ())
            for target, key, is_named in self._candidates(table, column, is_a_code=is_a_code):
                if share := self._matched(source, column, target, key, is_named=is_named):
                    schema = target.path[-2] if len(target.path) > 1 else None
                    found.append(
                        LearnedJoin(
                            column=column.name,
                            to_table=target.path[-1],
                            to_schema=schema,
                            to_column=key.name,
                            matched_share=share,
                        )
                    )
                    break
        return found

    def _candidates(
        self, table: Table, column: Column, *, is_a_code: bool
    ) -> list[tuple[Table, Column, bool]]:
        """Small numbers match by chance, so they need a likeness of names too. Text does not."""
        guessed = {
            key.target_table for key in table.foreign_keys if key.columns == (column.sql_name,)
        }
        words, ranked = set(terms_of(column.name)), []
        family, is_key = _family(column), column is _key_of(table)
        for target, key in self._keys:
            if target is table or not family or _family(key) != family:
                continue
            subject = set(terms_of(target.path[-1])[-1:]) | set(terms_of(key.name)) - _KEY_WORDS
            is_like = bool(words & subject) and (
                words <= subject or not words.isdisjoint(_KEY_WORDS)
            )
            is_named = target.sql_name in guessed or (is_like and not is_key)
            if is_named or (is_a_code and family == "text" and not is_key):
                rank = (target.sql_name not in guessed, not is_named, len(target.name))
                ranked.append((rank, (target, key, is_named)))
        return [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[0])[:_TRIED]]

    def _matched(
        self, source: str, column: Column, target: Table, key: Column, *, is_named: bool
    ) -> float | None:
        """Return the share of the column's values that have exactly one row there, if most do."""
        own, far = column.sql_name, key.sql_name
        sql = (
            f"SELECT count(*), count(DISTINCT a.v), count(b.{far}) "
            f"FROM (SELECT DISTINCT {own} AS v FROM {source} WHERE {own} IS NOT NULL) a "
            f"LEFT JOIN {target.sql_name} b ON b.{far} = a.v"
        )
        with suppress(LimitError, QueryError):
            rows, values, matched = map(
                int, map(str, self._database.query(sql, is_screened=False).values[0])
            )
            is_enough = values >= (1 if is_named else _MIN_UNNAMED_VALUES)
            if is_enough and rows == values and matched >= _MIN_MATCHED * values:
                return round(matched / values, 2)
        return None


def _key_of(table: Table) -> Column | None:
    """With none declared, the first column is likeliest. A join tests that it is unique."""
    if table.kind == "view" or len(table.primary_key) > 1:
        return None
    found = (own for own in table.columns if table.primary_key in ((), (own.sql_name,)))
    key = next(found, None)
    return None if not key or key.is_secret else key


def _family(column: Column) -> str:
    if re.search(r"char|text|string|uuid", column.type, re.IGNORECASE):
        return "text"
    return "number" if re.search(r"int|numeric|number|decimal", column.type, re.IGNORECASE) else ""
