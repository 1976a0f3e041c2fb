"""The tables and columns that a query names."""

from sqlglot import exp

from nlsql.catalog.lookup import find_table
from nlsql.database.guard import table_references
from nlsql.database.guard.parsing import parse
from nlsql.database.schema import Schema, Table
from nlsql.errors import RefusedError


def table_names(statement: exp.Expr) -> list[str]:
    named = (".".join(path) for path, is_cte in table_references(statement) if not is_cte)
    return list(dict.fromkeys(named))


def tables_if_it_fits(sql: str, schema: Schema) -> list[Table] | None:
    """The tables that a query reads, or None if it names anything that the schema lacks."""
    try:
        _, statement = parse(sql, schema.dialect)
    except RefusedError:
        return None
    found = [find_table(schema.tables, name) for name in table_names(statement)]
    tables = list(filter(None, found))
    known = {column.name.casefold() for table in tables for column in table.columns}
    named = [each.this for each in statement.find_all(exp.Column) if not each.is_star]
    for name in statement.find_all(exp.Identifier):
        if isinstance(name.parent, exp.Alias | exp.TableAlias):
            # Not the label in `sum(total) AS total`, which would vouch for its own column.
            inside = {each.name for each in name.parent.find_all(exp.Column)}
            known |= {name.name.casefold()} if name.name not in inside else set()
    fits = len(tables) == len(found) and all(each.name.casefold() in known for each in named)
    return tables if fits and isinstance(statement, exp.Query) else None
