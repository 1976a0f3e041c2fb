"""Guessing joins from names, for tables that declare none."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from os.path import commonprefix

from nlsql.catalog.lexicon import spelt_out
from nlsql.database.schema import Column, ForeignKey, Table
from nlsql.words import split_name, stem

_KEY = re.compile(r"(.+?) ?(?:id|key|code|no|number|sk|编号|编码)")
_MAX_NAMESAKES = 200
_Noun = tuple[str, ...]


def with_likely_joins(tables: Sequence[Table]) -> list[Table]:
    by_noun: dict[_Noun, list[Table]] = defaultdict(list)
    for table in tables:
        # dim_customer and tbl_customers are both of customers.
        for noun in _endings(_noun(table.path[-1].removesuffix("表"))):
            by_noun[noun].append(table)
    joined = []
    for table in tables:
        guesses = (_join(each, table, by_noun) for each in table.columns if not table.foreign_keys)
        keys = tuple(filter(None, guesses))
        joined.append(replace(table, foreign_keys=keys) if keys else table)
    return joined


def _join(column: Column, table: Table, by_noun: dict[_Noun, list[Table]]) -> ForeignKey | None:
    if not (named := _KEY.fullmatch(" ".join(split_name(column.name)))):
        return None
    # So are customer_id and billing_customer_id.
    noun = next((each for each in _endings(_noun(named[1])) if each in by_noun), ())
    namesakes = by_noun.get(noun, [])
    if len(namesakes) > _MAX_NAMESAKES or any(each is table for each in namesakes):
        return None
    ranked = sorted(
        (-len(commonprefix([_parts(each), _parts(table)])), len(_parts(each)), each.sql_name, key)  # noqa: RUF071
        for each in namesakes
        if (key := _key_of(each, column, noun))
    )
    if not ranked or (len(ranked) > 1 and ranked[0][:2] == ranked[1][:2]):
        return None
    *_, target, key = ranked[0]
    return ForeignKey((column.sql_name,), target, (key,), is_inferred=True)


def _key_of(target: Table, column: Column, noun: _Noun) -> str | None:
    ending = split_name(column.name)[-1]
    wanted = (_noun(column.name), (*noun, *_noun(ending)), _noun(ending))
    names = {_noun(each.name): each.sql_name for each in target.columns}
    return next((names[each] for each in wanted if each in names), None)


def _parts(table: Table) -> list[str]:
    return [*table.path[:-1], *split_name(table.path[-1])]


def _noun(name: str) -> _Noun:
    return tuple(stem(spelt_out(word)) for word in split_name(name))


def _endings(noun: _Noun) -> list[_Noun]:
    return [noun[start:] for start in range(len(noun))]
