"""Making a view's definition traceable: as its author wrote it, and without its tables."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from nlsql.core.schema import Column, Table
from nlsql.errors import RefusedError
from nlsql.privacy.names import kind_of_name
from nlsql.sql.parse import parse
from nlsql.sql.qualified import FindByPath


def query_of(definition: str, dialect: str) -> exp.Query | None:
    """Parse it, without the casts that PostgreSQL adds, which hide keys and filters."""
    try:
        _, statement = parse(definition, dialect)
    except RefusedError:
        return None
    query = statement.expression if isinstance(statement, exp.Create) else statement
    if not isinstance(query, exp.Query):
        return None
    query = query.copy()
    for cast in reversed(list(query.find_all(exp.Cast))):
        inner = cast.this.unnest()
        is_compared = isinstance(cast.parent, exp.EQ) and cast.to.is_type("text")
        if not _has_a_length(cast) and (
            inner.is_string or isinstance(inner, exp.Array) or is_compared
        ):
            cast.replace(inner)
    for choice in list(query.find_all(exp.Any)):
        test, listed = choice.parent, choice.this.unnest()
        if isinstance(test, exp.EQ) and isinstance(listed, exp.Array):
            test.replace(exp.In(this=test.this, expressions=listed.expressions))
    return query


def _has_a_length(cast: exp.Cast) -> bool:
    return bool(cast.to.find(exp.DataTypeParam))


def with_stand_ins(find: FindByPath, view: Table, query: exp.Query) -> Iterator[FindByPath]:
    """Extend `find`, so that a table which it lacks has each column that the view may take.

    A name may be an earlier alias or a stored column, so there is a reading for each.
    """
    aliases = [node for node in query.find_all(exp.Alias) if not isinstance(node.parent, exp.Star)]
    made = {node.alias.casefold() for node in aliases}
    renamed = {
        node.alias.casefold(): node.this.name
        for star in query.find_all(exp.Star)
        for node in star.args.get("rename") or ()
    }
    # These come first and in order, since they are what a star stands for.
    shown = (column.name.casefold() for column in view.columns)
    passed = [renamed.get(name, name).casefold() for name in shown if name not in made]
    read = _names_read(query)
    yield _finding(find, [*passed, *read])
    made -= {
        node.alias.casefold() for node in aliases if node.alias.casefold() in _names_read(node)
    }
    if made.intersection(read):
        yield _finding(find, [*passed, *(name for name in read if name not in made)])


def _names_read(node: exp.Expr) -> list[str]:
    aliases = (table.alias.casefold() for table in node.find_all(exp.Table) if table.alias)
    # A table's alias stands for its row, but `email` may be a column of that table too.
    rows = {alias for alias in aliases if not kind_of_name(alias)}
    parts: list[exp.Expr] = []
    for column in node.find_all(exp.Column):
        if not (column.is_star or column.name.casefold() in rows):
            parts.append(column)
        elif isinstance(column.parent, exp.Func):
            # As in `to_jsonb(c) ->> 'address'`.
            parts += (key for key in node.find_all(exp.Literal, exp.JSONPathKey) if key.name)
    parts += (key for join in node.find_all(exp.Join) for key in join.args.get("using") or ())
    return [part.name.casefold() for part in parts]


def _finding(find: FindByPath, names: Sequence[str]) -> FindByPath:
    columns = tuple(Column(name, name, "") for name in dict.fromkeys(names))

    def find_or_make(path: Sequence[str]) -> Table | None:
        if (table := find(path)) or not path:
            return table
        return Table(tuple(path), ".".join(path), ".".join(path), columns)

    return find_or_make
