"""How tables join: keys guessed from names where none are declared, and paths along keys."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from os.path import commonprefix

from sqlglot import exp

from nlsql.core.schema import Column, ForeignKey, Table
from nlsql.language.words import spelt_out, split_name, stem

_KEY = re.compile(r"(.+?) ?(?:id|key|code|no|number|sk|编号|编码)")
_MAX_NAMESAKES = 200
_MAX_JOINS = 4
_Noun = tuple[str, ...]


def with_likely_joins(tables: Sequence[Table]) -> list[Table]:
    by_noun: dict[_Noun, list[Table]] = defaultdict(list)
    for table in tables:
        # dim_customer and tbl_customers both hold customers.
        for noun in _endings(_noun(table.path[-1].removesuffix("表"))):
            by_noun[noun].append(table)

    def with_guesses(table: Table) -> Table:
        guesses = (_join(column, table, by_noun) for column in table.columns)
        return replace(table, foreign_keys=tuple(filter(None, guesses)))

    return [table if table.foreign_keys else with_guesses(table) for table in tables]


def _join(column: Column, table: Table, by_noun: dict[_Noun, list[Table]]) -> ForeignKey | None:
    if not (named := _KEY.fullmatch(" ".join(split_name(column.name)))):
        return None
    # customer_id and billing_customer_id both point to customers.
    noun = next((ending for ending in _endings(_noun(named[1])) if ending in by_noun), ())
    namesakes = by_noun.get(noun, [])
    if len(namesakes) > _MAX_NAMESAKES or any(namesake is table for namesake in namesakes):
        return None
    ranked = sorted(
        (-_shared_parts(namesake, table), len(_parts(namesake)), namesake.sql_name, key)
        for namesake in namesakes
        if (key := _key_of(namesake, column, noun))
    )
    if not ranked or (len(ranked) > 1 and ranked[0][:2] == ranked[1][:2]):
        return None
    *_, target, key = ranked[0]
    return ForeignKey((column.sql_name,), target, (key,), is_inferred=True)


def _key_of(target: Table, column: Column, noun: _Noun) -> str | None:
    ending = split_name(column.name)[-1]
    wanted = (_noun(column.name), (*noun, *_noun(ending)), _noun(ending))
    names = {_noun(column.name): column.sql_name for column in target.columns}
    return next((names[name] for name in wanted if name in names), None)


def _shared_parts(one: Table, other: Table) -> int:
    return len(commonprefix([_parts(one), _parts(other)]))  # noqa: RUF071


def _parts(table: Table) -> list[str]:
    return [*table.path[:-1], *split_name(table.path[-1])]


def _noun(name: str) -> _Noun:
    return tuple(stem(spelt_out(word)) for word in split_name(name))


def _endings(noun: _Noun) -> list[_Noun]:
    return [noun[start:] for start in range(len(noun))]


@dataclass(frozen=True)
class Hop:
    start: str
    start_columns: tuple[str, ...]
    end: Table
    end_columns: tuple[str, ...]
    adds_rows: bool

    def join(self, start_alias: str, end_alias: str | None, dialect: str) -> exp.Join:
        """Build the JOIN for this hop. The aliases must already be quoted for SQL."""
        pairs = zip(self.start_columns, self.end_columns, strict=True)
        end = end_alias or self.end.sql_name
        on = " AND ".join(f"{start_alias}.{near} = {end}.{far}" for near, far in pairs)
        table = end if end == self.end.sql_name else f"{self.end.sql_name} AS {end}"
        joined = exp.select("1").from_("t").join(table, on=on, dialect=dialect)
        return exp.Join(**joined.args["joins"][0].args)


class Paths:
    def __init__(self, tables: Sequence[Table]) -> None:
        by_name = {table.sql_name: table for table in tables}
        self._hops: dict[str, list[Hop]] = defaultdict(list)
        for table in tables:
            for key in table.foreign_keys:
                target = by_name.get(key.target_table)
                if target and target is not table and len(key.columns) == len(key.target_columns):
                    own, far = key.columns, key.target_columns
                    self._hops[table.sql_name].append(Hop(table.sql_name, own, target, far, False))
                    is_many = own != table.primary_key
                    self._hops[target.sql_name].append(
                        Hop(target.sql_name, far, table, own, is_many)
                    )

    def shortest(self, starts: Collection[str], end: str) -> list[list[Hop]]:
        """Return all the shortest paths from any of `starts` to `end`."""
        seen = set(starts)
        paths = [[hop] for start in starts for hop in self._hops[start]]
        for _ in range(_MAX_JOINS):
            paths = [path for path in paths if path[-1].end.sql_name not in seen]
            if arrived := [path for path in paths if path[-1].end.sql_name == end]:
                return arrived
            seen |= {path[-1].end.sql_name for path in paths}
            paths = [
                [*path, hop] for path in paths[:1000] for hop in self._hops[path[-1].end.sql_name]
            ]
        return []
