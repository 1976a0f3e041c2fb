"""What an engine can say of one table or view without reading its rows."""

from collections import defaultdict
from collections.abc import Sequence

from sqlglot import exp

from nlsql.core.schema import Statistics, Table
from nlsql.database.engines.catalog_queries import catalog_queries
from nlsql.database.engines.engine import Engine
from nlsql.errors import ActionError

_SECONDS = 1


def read_statistics(table: Table, engine: Engine) -> Statistics:
    facts: dict[object, dict[object, list[str]]] = defaultdict(lambda: defaultdict(list))
    rows = [] if table.kind == "view" else _fetch(engine.rules.dialect, table, engine)
    for fact, subject, value in rows:
        if value is not None:
            facts[fact][subject].append(str(value))
    return Statistics(
        rows=next(map(int, facts["rows"][""]), None),
        unique=tuple(map(frozenset, facts["unique"].values())),
        not_null=frozenset(facts["not_null"][""]),
        indexed=frozenset(facts["indexed"][""]),
        common={str(column): values for column, values in facts["common"].items()},
    )


def read_definition(view: Table, engine: Engine) -> str:
    """Empty if the account may not see it."""
    rows = _fetch(f"{engine.rules.dialect}_view", view, engine)
    return str(rows[0][0] or "") if rows else ""


def _fetch(query: str, table: Table, engine: Engine) -> list[Sequence[object]]:
    if not (template := catalog_queries("table_facts").get(query)):
        return []
    dialect = engine.rules.dialect
    schema, name = (exp.Literal.string(part).sql(dialect) for part in table.path[-2:])
    catalog = exp.to_identifier(table.path[0], quoted=True).sql(dialect)
    sql = template.format(catalog=catalog, schema=schema, name=name, table=table.sql_name)
    try:
        with engine.execute(sql, max(_SECONDS, engine.probe_seconds)) as cursor:
            return list(cursor.rows)
    except ActionError:
        return []
