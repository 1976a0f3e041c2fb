"""Whether two spellings mean the same, found by trying both on made-up rows.

The rows hold each constant that either is compared with, and the values on both sides of it.
"""

import math
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import date, timedelta
from itertools import product
from random import Random

from sqlglot import exp

from nlsql.checks.definitions.expansion import IS_KEY, TYPE, VALUES, columns_in
from nlsql.checks.definitions.portable import relaxed
from nlsql.sql.nodes import conjuncts

_Row = Sequence[object]
_MAX_COMBINATIONS = 5000
_ROWS = 300
_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE)
_TESTING = (exp.If, exp.Where, exp.Not, exp.Connector)
_OTHER_NUMBER = 7919.0


def implies(premises: Sequence[exp.Expr], conclusion: exp.Expr) -> bool:
    """Whether no row passes the premises and makes the conclusion false, as for a CHECK."""
    for part in conjuncts(conclusion):
        given = _all_of(premises, columns_in(part))
        pools = {name: [*own, None] for name, own in _pools([part, given]).items()}
        if math.prod(map(len, pools.values())) <= _MAX_COMBINATIONS:
            rows: Sequence[_Row] = list(product(*pools.values()))
        else:
            rows = _drawn(pools, _MAX_COMBINATIONS)
        failing = exp.and_(given, exp.Not(this=exp.Paren(this=part.copy())))
        if _run([exp.true()], failing, list(pools), rows):
            return False
    return True


def ratio_of(found: exp.Expr, wanted: exp.Expr, filters: Sequence[exp.Expr]) -> float | None:
    """Return what one value is times the other on the rows that pass, if that is a constant."""
    condition = _all_of(filters, columns_in(wanted))
    pools = _pools([wanted, found, condition], for_amounts=True)
    for column in wanted.find_all(exp.Column):
        # Only where the definition says what a NULL means must the query treat it the same.
        is_counted = isinstance(column.parent, exp.Count) and not column.meta.get(IS_KEY)
        if is_counted or isinstance(column.parent, exp.Coalesce | exp.Is):
            pools[column.name] += [None] * (1 + len(pools[column.name]) // 5)
    for filled in found.find_all(exp.Coalesce):
        # A NULL made 0 drags an average down.
        if isinstance(filled.parent, exp.Avg) and isinstance(filled.this, exp.Column):
            pools[filled.this.name] += [None] * _ROWS
    pairs = _run([found, wanted], condition, list(pools), _drawn(pools, _ROWS))
    ratios = [_ratio(*pair) for pair in pairs if any(pair)]
    return ratios[0] if ratios and len(set(ratios)) == 1 else None


def _ratio(one: object, other: object) -> float | None:
    if isinstance(one, int | float) and isinstance(other, int | float) and other:
        return round(one / other, 9)
    return 1 if one == other else None


def _all_of(conditions: Sequence[exp.Expr], columns: set[str]) -> exp.Expr:
    parts = (part for own in conditions for part in conjuncts(own) if columns_in(part) & columns)
    return exp.and_(exp.true(), *(relaxed(part, columns) for part in parts))


def _run(
    values: Sequence[exp.Expr], condition: exp.Expr, names: Sequence[str], rows: Sequence[_Row]
) -> list[_Row]:
    columns = [exp.to_identifier(name, quoted=True).sql("sqlite") for name in ("", *names)]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE t ({', '.join(columns)})")
        connection.executemany(f"INSERT INTO t VALUES (0{', ?' * len(names)})", rows)
        query = exp.select(*values).from_("t").where(condition)
        return connection.execute(query.sql("sqlite")).fetchall()


def _drawn(pools: Mapping[str, list[object]], count: int) -> list[_Row]:
    def column(name: str, pool: list[object]) -> list[object]:
        return pool[:count] if len(pool) >= count else Random(name).choices(pool, k=count)

    columns = [column(name, pool) for name, pool in pools.items()]
    return list(zip(*columns, strict=True)) if columns else [()] * count


def _pools(nodes: Sequence[exp.Expr], *, for_amounts: bool = False) -> dict[str, list[object]]:
    """Choose the values to try for each column."""
    uses: dict[str, list[exp.Column]] = {}
    for column in (column for node in nodes for column in node.find_all(exp.Column)):
        uses.setdefault(column.name, []).append(column)
    return {name: _pool(own, for_amounts=for_amounts) for name, own in uses.items()}


def _pool(uses: Sequence[exp.Column], *, for_amounts: bool) -> list[object]:
    pool: list[object] = []
    tests = [(column, test) for column in uses if (test := column.find_ancestor(exp.Predicate))]
    for column, test in tests:
        is_folded = column.find_ancestor(exp.Lower, exp.Upper, exp.ILike)
        for value in _values_for(column, test):
            # With upper(status) = 'PAID', it is still stored as the definition spells it.
            known = [str(own).lower() for own in pool] if is_folded else pool
            pool += [value] * ((str(value).lower() if is_folded else value) not in known)
    type_name = uses[0].meta.get(TYPE, "")
    is_bare = any(own.arg_key == "this" and isinstance(own.parent, _TESTING) for own in uses)
    is_ordered = any(isinstance(test, _ORDERINGS) for _, test in tests)
    if is_bare or type_name.startswith("bool") or (set() < set(pool) <= {0, 1} and not is_ordered):
        return list({0, 1, *pool})
    if any(isinstance(value, str) for value in pool):
        is_tested_by_both = uses[0].root() is not uses[-1].root()
        return [*pool, *uses[0].meta.get(VALUES, ["~"])] if is_tested_by_both else [*pool, "~"]
    if not for_amounts:
        return [*pool, _OTHER_NUMBER] if pool else [0, 1, 2]
    random = Random(uses[0].name)
    count = _ROWS if uses[0].meta.get(IS_KEY) else random.randrange(15, 90)
    # The sum of a bigint is a decimal in PostgreSQL, and so keeps its fractions.
    kind = float if "bigint" in type_name else int
    is_whole = "int" in type_name
    if count == _ROWS:
        return list(map(kind, random.sample(range(1, 10_000), count)))
    # Of every size, so that a comparison of two columns comes out each way, and sometimes ties.
    amounts = [10 ** random.uniform(0 if is_whole else -2, 4) for _ in range(count)]
    ties = [1, 2] * (count // 4) if any(len(columns_in(test)) > 1 for _, test in tests) else []
    return [*pool, *(kind(int(own)) if is_whole else float(own) for own in (*amounts, *ties))]


def _values_for(column: exp.Column, test: exp.Expr) -> Iterator[object]:
    is_ordering = isinstance(test, _ORDERINGS)
    yield from (int(own.this) for own in test.find_all(exp.Boolean))
    is_of_a_date = column.find_ancestor(exp.Substring, exp.TimeToStr)
    for literal in test.find_all(exp.Literal):
        text = literal.name
        if literal.is_string and isinstance(test, exp.Like | exp.ILike):
            yield from (re.sub("%", filler, text).replace("_", "x") for filler in ("", "x"))
        elif is_of_a_date and re.fullmatch(r"[12]\d{3}(?:-\d\d)?", text):
            yield from (text + end[len(text) - 4 :] for end in ("-01-01", "-12-28"))
        elif literal.is_string:
            yield from _around(text) if is_ordering else [text]
        elif not is_of_a_date:
            number = -float(text) if isinstance(literal.parent, exp.Neg) else float(text)
            step = 1 if "int" in column.meta.get(TYPE, "") else 0.25
            whole = [number + step * side for side in ((-1, 0, 1) if is_ordering else [0])]
            yield from whole if step < 1 else map(math.floor, whole)


def _around(text: str) -> list[str]:
    with suppress(ValueError, OverflowError):
        return [str(date.fromisoformat(text) + timedelta(days)) for days in (-1, 0, 1)]
    return [text[:-1], text, f"{text} "]
