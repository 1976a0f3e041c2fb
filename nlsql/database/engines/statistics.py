"""What an engine knows of one table without reading it."""

from collections import defaultdict

from sqlglot import exp

from nlsql.database.engines.catalog_queries import catalog_queries
from nlsql.database.engines.engine import Engine
from nlsql.database.schema import Statistics, Table
from nlsql.errors import ActionError

_SECONDS = 1


def read_statistics(table: Table, engine: Engine) -> Statistics:
    dialect = engine.rules.dialect
    if table.kind == "view" or not (template := catalog_queries("statistics").get(dialect)):
        return Statistics()
    schema, name = (exp.Literal.string(part).sql(dialect) for part in table.path[-2:])
    facts: dict[str, dict[object, list[str]]] = defaultdict(lambda: defaultdict(list))
    try:
        sql = template.format(schema=schema, name=name, table=table.sql_name)
        with engine.execute(sql, _SECONDS) as cursor:
            for fact, subject, value in cursor.rows:
                if value is not None:
                    facts[str(fact)][subject].append(str(value))
    except ActionError:
        return Statistics()
    return Statistics(
        rows=next(map(int, facts["rows"][""]), None),
        unique=tuple(map(frozenset, facts["unique"].values())),
        not_null=frozenset(facts["not_null"][""]),
        indexed=frozenset(facts["indexed"][""]),
        common={str(column): values for column, values in facts["common"].items()},
    )
