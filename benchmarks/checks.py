"""How many planted mistakes the checks catch, and how many untouched gold queries they flag.

    python benchmarks/checks.py DATA

A mistake is planted in a gold query by rewriting it, and counts only if it runs and changes the
rows. Where gold queries lack what a mistake needs, it is planted in a plain query of each column.
"""

import json
import os
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import sqlglot
from sqlglot import exp

from nlsql.config import Settings
from nlsql.core.compare import same_rows
from nlsql.session import Session
from nlsql.sql.scope import blocks_of

SETS = ("spider-dev", "bird-dev", "defog-sqlite")


def unknown_value(block, catalog):
    for test in block.own(exp.EQ):
        if test.expression.is_string and block.place(test.this):
            text = test.expression.name
            return test.expression.replace(
                exp.Literal.string(text.swapcase() + ("s" if len(text) % 2 else ""))
            )
    return None


def misspelt_in_a_list(block, catalog):
    """A letter is dropped from a value that is ruled out, or listed beside a true one."""
    for test in block.own(exp.NEQ, exp.In):
        node = test.expressions[-1] if test.expressions else test.expression
        if node and node.is_string and len(node.name) > 4 and block.place(test.this):
            return node.replace(exp.Literal.string(node.name[:2] + node.name[3:]))
    return None


def quoted_unknown_name(block, catalog):
    for column in block.own(exp.Column):
        if block.place(column) and len(column.name) > 3 and not column.find_ancestor(exp.Join):
            return column.replace(exp.column(column.name[:2] + column.name[3:], quoted=True))
    return None


def join_without_key(block, catalog):
    for join in block.own(exp.Join):
        if len(block.sources) == 2 and isinstance(on := join.args.get("on"), exp.EQ):
            place = block.place(on.this)
            others = (
                [key for key in place.table.primary_key if key != place.column.sql_name]
                if place
                else []
            )
            return on.this.replace(exp.column(others[0], on.this.table)) if others else on.pop()
    return None


def fan_out(block, catalog):
    for aggregate in block.own(exp.Sum, exp.Avg):
        place = block.place(aggregate.this)
        for table in catalog.index.tables if place else ():
            for key in table.foreign_keys:
                if key.target_table == place.table.sql_name and len(key.columns) == 1:
                    many = f"(SELECT {key.columns[0]} AS planted FROM {table.sql_name})"
                    on = f"planted = {place.source.qualifier}.{key.target_columns[0]}"
                    return block.select.join(f"{many} AS many", on=on, copy=False)
    return None


def integer_division(block, catalog):
    for division in block.own(exp.Div):
        for cast in list(division.find_all(exp.Cast)):
            cast.replace(cast.this)
        return division
    for mean in block.own(exp.Avg):
        return mean.replace(
            sqlglot.parse_one("sum({0}) / count({0})".format(mean.this.sql()), "sqlite")
        )
    return None


def ungrouped_column(block, catalog):
    if (group := block.select.args.get("group")) and any(block.own(exp.AggFunc)):
        return group.expressions[-1].pop() if len(group.expressions) > 1 else group.pop()
    return None


def tie_at_limit(block, catalog):
    """The limit is moved to where two different rows rank the same."""
    select = block.select
    if select.parent or not select.args.get("order"):
        return None
    keys = [
        (block.projection_for(ordered.this) or ordered.this).unalias()
        for ordered in select.args["order"].expressions
    ]
    rows, _ = catalog.database.probe(select.select(*keys).limit(100).sql("sqlite"), 5)
    values = rows.values if rows else ()
    for at in range(1, len(values)):
        if (
            values[at] != values[at - 1]
            and values[at][-len(keys) :] == values[at - 1][-len(keys) :]
        ):
            return select.limit(at, copy=False)
    return None


def tie_with_a_breaker(block, catalog):
    """As above, with a text column of the result to break the tie."""
    for place in filter(None, map(block.place, (part.unalias() for part in block.select.selects))):
        if "text" in place.column.type.lower() or "char" in place.column.type.lower():
            breaker = f"{place.source.qualifier}.{place.column.sql_name}"
            return tie_at_limit(block, catalog) and block.select.order_by(breaker, copy=False)
    return None


def of_each_column(catalog):
    """The kind, the honest query and the mistaken one."""
    for table in catalog.index.tables:
        name = table.sql_name
        for key in (key for key in table.foreign_keys if len(key.columns) == 1):
            start = (
                f"SELECT * FROM {key.target_table} WHERE {key.target_columns[0]} NOT IN (SELECT "
            )
            column = key.columns[0]
            honest = f"{start}{column} FROM {name} WHERE {column} IS NOT NULL)"
            yield "null_in_not_in", honest, f"{start}{column} FROM {name})"
        for column in (column.sql_name for column in table.columns):
            digits = f"{column} GLOB '[0-9]*' AND {column} NOT GLOB '*[^0-9.]*'"
            sql = f"SELECT avg(typeof({column}) = 'text' AND {digits}), avg({column}) FROM {name}"
            ((share_of_digits, mean),) = catalog.database.query(sql).values
            for extreme, way in (("max", "DESC"), ("min", "ASC")):
                rest = f"FROM {name} WHERE {digits}"
                honest = f"SELECT {column} {rest} ORDER BY {column} + 0 {way} LIMIT 1"
                if (share_of_digits or 0) > 0.5:
                    yield "number_as_text", honest, f"SELECT {extreme}({column}) {rest}"
            if 1e9 < (mean or 0) < 2e9:
                start, day = f"SELECT count(*) FROM {name} WHERE {column} >=", "'2001-01-01'"
                yield "number_as_date", f"{start} strftime('%s', {day}) + 0", f"{start} {day}"
            sql = f"SELECT date(max({column})) FROM {name} WHERE {column} LIKE '____-__-__ %'"
            if day := catalog.database.query(sql).values[0][0]:
                start = f"SELECT count(*) FROM {name} WHERE {column}"
                yield "date_boundary", f"{start} < date('{day}', '+1 day')", f"{start} <= '{day}'"


KINDS = {misspelt_in_a_list: "unknown_value", tie_with_a_breaker: "tie_at_limit"}


def planted_in(gold, catalog):
    plants = (unknown_value, quoted_unknown_name, join_without_key, fan_out)
    for plant in (*plants, integer_division, ungrouped_column, tie_at_limit, *KINDS):
        statement = sqlglot.parse_one(gold, "sqlite")
        if any(plant(block, catalog) for block in blocks_of(statement, catalog.find, "sqlite")):
            yield KINDS.get(plant, plant.__name__), gold, statement.sql("sqlite")


def main(data):
    golds = defaultdict(dict)
    for name in SETS:
        for case in map(json.loads, (data / f"questions/{name}.jsonl").read_bytes().splitlines()):
            golds[case["database"]][case["sql"]] = None
    planted, caught, flagged, untouched = Counter(), Counter(), Counter(), Counter()
    for database, queries in golds.items():
        with Session(
            Settings(db=[str(data / f"databases/{database}.sqlite")], timeout=5)
        ) as session:
            catalog = session.workspace().catalog(None)
            answers = {sql: session.sql(sql).answer for sql in queries}
            for sql, answer in answers.items():
                kinds = {warning.kind for warning in answer.warnings}
                flagged.update(kinds)
                untouched[bool(kinds)] += 1
                for warning in answer.warnings if "-v" in sys.argv else ():
                    sys.stdout.write(
                        f"{warning.kind}: {warning.message}\n    {' '.join(sql.split())}\n"
                    )
            mistakes = [mistake for sql in queries for mistake in planted_in(sql, catalog)]
            for kind, honest, sql in [*mistakes, *of_each_column(catalog)]:
                right, wrong = (
                    answers.get(honest) or session.sql(honest).answer,
                    session.sql(sql).answer,
                )
                if not (
                    wrong.error or same_rows(right.rows.values, wrong.rows.values, is_ordered=False)
                ):
                    planted[kind] += 1
                    caught[kind] += (
                        is_caught := kind in {warning.kind for warning in wrong.warnings}
                    )
                    if "-v" in sys.argv and not is_caught:
                        sys.stdout.write(f"missed {kind}: {sql}\n")
    for kind in planted:
        sys.stdout.write(
            f"{kind}: caught {caught[kind]} of {planted[kind]}, flagged {flagged[kind]} gold\n"
        )
    sys.stdout.write(
        f"all: caught {caught.total()} of {planted.total()}, "
        f"flagged {untouched[True]} of {untouched.total()} gold\n"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["NLSQL_HOME"] = home
        main(Path(sys.argv[1]))
