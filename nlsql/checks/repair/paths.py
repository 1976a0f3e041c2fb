"""The ways to get from table to table along keys."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlglot import exp

from nlsql.database.schema import Table

_MAX_JOINS = 4


@dataclass(frozen=True)
class Hop:
    start: str
    start_columns: tuple[str, ...]
    end: Table
    end_columns: tuple[str, ...]
    adds_rows: bool

    def join(self, start_alias: str, end_alias: str | None, dialect: str) -> exp.Join:
        """The aliases are as SQL writes them."""
        pairs = zip(self.start_columns, self.end_columns, strict=True)
        end = end_alias or self.end.sql_name
        on = " AND ".join(f"{start_alias}.{near} = {end}.{far}" for near, far in pairs)
        table = self.end.sql_name + f" AS {end}" * (end != self.end.sql_name)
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
        """Every path of the least length from any of `starts`."""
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
