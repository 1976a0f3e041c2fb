"""Which of a query's columns could carry a secret.

Only a few uses of a secret column are understood. Any other hides the whole result, since a
value can be spelt out through the rows that it selects or the order that it gives them.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import filter as filter_names
from itertools import filterfalse

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from nlsql.database.guard.rules import fold
from nlsql.database.guard.tables import table_references
from nlsql.sql.qualified import NAMELESS

_LOOKUPS = ("dictget", "joinget")
_ENGINES_SUFFIX = re.compile(r"(?:[_:]\d+)+$")


@dataclass(frozen=True)
class Secrets:
    """All names are folded. Tables of the same name in different schemas count as one."""

    columns: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The secret columns of each table that has any."""
    all_columns: Mapping[str, frozenset[str]] = field(default_factory=dict)
    sealed: frozenset[str] = frozenset()
    """Functions, and tables with unknown columns, that read a secret."""


@dataclass(frozen=True)
class Exposure:
    is_total: bool = False
    is_touched: bool = False
    """Whether a secret is read at all, so that an error may quote it."""
    places: frozenset[int] = frozenset()
    """Of the hidden columns. Those after a star count from the end, as -1 and so on."""
    names: frozenset[str] = frozenset()
    """Of the hidden columns that a star gives."""

    def hidden(self, columns: Sequence[str]) -> frozenset[int]:
        return frozenset(
            index
            for index, name in enumerate(map(fold, columns))
            if self.is_total
            or self.places & {index, index - len(columns)}
            or self.names & {name, _ENGINES_SUFFIX.sub("", name)}
        )


EVERYTHING = Exposure(is_total=True, is_touched=True)


def find_exposure(
    tokens: Sequence[Token], statement: exp.Expr, secrets: Secrets, *, is_trusted: bool = False
) -> Exposure:
    """Find the columns to hide. A view `is_trusted`: computing from a secret hides only one."""
    if not (secrets.columns or secrets.sealed):
        return Exposure()
    tables = [node for node in statement.find_all(exp.Table) if fold(node.name) in secrets.columns]
    if _reads_another_way(tokens, statement, tables, secrets):
        return EVERYTHING
    if not tables:
        return Exposure()
    query = _SecretReads(statement, tables, secrets)
    if statement.find(*NAMELESS) or any(map(_is_renamed, tables)) or query.misses(tokens):
        return EVERYTHING
    uses = list(query.secret_uses())
    places: set[int] = set()
    for use in filterfalse(query.is_harmless, uses):
        projection = query.projection_of(use)
        is_plain = projection is not None and _column_of(use) is projection.unalias()
        is_star = projection is not None and projection.is_star and _column_of(use) is projection
        if is_star and _keeps_its_columns(use):
            continue
        if projection is not None and not is_star and (is_plain or is_trusted):
            if (place := query.place_of(projection)) is None:
                return EVERYTHING
            places.add(place)
        elif not (is_trusted and use.parent_select is statement):
            return EVERYTHING
    has_star = any(part.is_star for part in query.projections)
    return Exposure(False, bool(uses), frozenset(places), query.names if has_star else frozenset())


class _SecretReads:
    """Where a query names secret columns, judged by names alone so as to err toward hiding."""

    def __init__(self, statement: exp.Expr, tables: Sequence[exp.Table], secrets: Secrets) -> None:
        self._statement, self._tables = statement, tables
        self.projections = statement.selects if isinstance(statement, exp.Select) else []
        self._rows: dict[str, frozenset[str]] = {}
        for table in tables:
            for name in {fold(table.name), fold(table.alias_or_name)}:
                own = secrets.all_columns[fold(table.name)]
                self._rows[name] = self._rows.get(name, frozenset()) | own
        self.names = frozenset().union(*(secrets.columns[fold(table.name)] for table in tables))
        for projection in self.projections:
            # Some engines let the rest of the query use an alias.
            if projection.alias and fold(projection.unalias().name) in self.names:
                self.names |= {fold(projection.alias)}

    def misses(self, tokens: Sequence[Token]) -> bool:
        """Whether the text names a secret in a place where the parser sees no name."""
        seen = {name.meta.get("start") for name in self._statement.find_all(exp.Identifier)}
        return any(
            fold(token.text) in self.names and token.start not in seen
            for last, token in zip([tokens[0], *tokens], tokens, strict=False)
            if token.token_type is not TokenType.STRING or last.token_type is TokenType.DOT
        )

    def secret_uses(self) -> Iterator[exp.Expr]:
        for node in self._statement.walk():
            if isinstance(node, exp.Star) and self._expands_to_secrets(node):
                yield node
            elif isinstance(node, exp.Identifier) and not self._is_only_a_label(node):
                name, qualifier = fold(node.name), _qualifier(node)
                # PostgreSQL reads u.to_json as to_json(u), so an unknown column is a whole row.
                is_unknown = qualifier in self._rows and name not in self._rows[qualifier]
                is_row = name in self._rows and name not in self._rows.get(qualifier or name, ())
                if name in self.names or is_unknown or is_row:
                    yield node

    def is_harmless(self, use: exp.Expr) -> bool:
        """Whether it tells at most that a secret is there, or is the same as another."""
        column = _column_of(use)
        parent = column.parent
        if isinstance(parent, exp.Count) or (
            isinstance(parent, exp.Distinct) and isinstance(parent.parent, exp.Count)
        ):
            return True
        if isinstance(use, exp.Star):
            is_a_test = isinstance(parent, exp.Select) and isinstance(parent.parent, exp.Exists)
            return is_a_test or self._stars_only_pass_names_on()
        if isinstance(parent, exp.Star) and column.arg_key == "except_":
            return True
        if isinstance(parent, exp.EQ | exp.NEQ | exp.Is):
            return all(
                isinstance(side, exp.Literal | exp.Null)
                or (isinstance(side, exp.Column) and fold(side.name) in self.names)
                for side in (parent.this, parent.expression)
            )
        return isinstance(parent, exp.Group | exp.Ordered) and not column.find_ancestor(exp.Func)

    def _stars_only_pass_names_on(self) -> bool:
        """Whether stars only pass columns to outer queries, which name all that they use."""
        aliases = list(self._statement.find_all(exp.TableAlias))
        rows = {fold(alias.name) for alias in aliases}
        known = set[str]().union(*self._rows.values())
        for label in self._statement.find_all(exp.Alias):
            # An outer label must not vouch for a function or a copy that has its name.
            if label.parent is not self._statement and not isinstance(label.this, exp.Column):
                known |= {fold(label.alias)} - {
                    fold(column.name) for column in label.find_all(exp.Column)
                }
        stars = self._statement.find_all(exp.Star)
        return (
            all(
                _is_plain_and_inner(star)
                for star in stars
                if not isinstance(star.parent, exp.Count)
            )
            and not any(alias.columns for alias in aliases)
            and all(
                column.is_star or (fold(column.name) in known - rows and not column.db)
                for column in self._statement.find_all(exp.Column)
            )
        )

    def projection_of(self, node: exp.Expr | None) -> exp.Expr | None:
        while node and not any(node is part for part in self.projections):
            node = node.parent
        return node

    def place_of(self, projection: exp.Expr) -> int | None:
        index = next(at for at, part in enumerate(self.projections) if part is projection)
        stars = [at for at, part in enumerate(self.projections) if part.is_star]
        if not stars or index < stars[0]:
            return index
        return index - len(self.projections) if index > stars[-1] else None

    def _expands_to_secrets(self, star: exp.Star) -> bool:
        if isinstance(star.parent, exp.Count):
            return False
        if qualifier := _qualifier(star):
            return qualifier in self._rows
        select = star.parent_select
        return select is None or any(table.parent_select is select for table in self._tables)

    def _is_only_a_label(self, name: exp.Identifier) -> bool:
        parent = name.parent
        if isinstance(parent, exp.Column):
            return name.arg_key != "this" and (
                # In DuckDB, password.part is a field of the column password.
                fold(name.name) not in self.names or fold(name.name) in self._rows
            )
        return isinstance(parent, exp.Table | exp.TableAlias) or name.arg_key == "alias"


def _reads_another_way(
    tokens: Sequence[Token], statement: exp.Expr, tables: Sequence[exp.Table], secrets: Secrets
) -> bool:
    """Whether it reads a secret through a function, or a table that stands for its rows."""
    if any(fold(token.text) in secrets.sealed for token in tokens):
        return True
    # Trino's "users$files" has the least and the greatest value of each column.
    named = [fold(path[-1]).partition("$")[0] for path, _ in table_references(statement)]
    # BigQuery's `users*` is every table whose name starts so.
    named += [
        name for own in named if own.endswith("*") for name in filter_names(secrets.columns, own)
    ]
    for call in statement.find_all(exp.Anonymous):
        named.append(fold(call.name))
        if named[-1].startswith(_LOOKUPS) and secrets.columns:
            # Their first argument names a table, and may be any expression that gives text.
            first = next(iter(call.expressions), exp.Null())
            if not isinstance(first, exp.Literal | exp.Column):
                return True
            named.append(fold(first.name).rpartition(".")[2].strip('`"'))
    return sum(name in secrets.columns for name in named) > len(tables)


def _is_plain_and_inner(star: exp.Star) -> bool:
    select = _column_of(star).parent
    holder = select.parent if isinstance(select, exp.Select) else None
    is_derived = isinstance(holder, exp.Subquery) and isinstance(holder.parent, exp.From | exp.Join)
    return _keeps_its_columns(star) and (is_derived or isinstance(holder, exp.CTE))


def _keeps_its_columns(star: exp.Expr) -> bool:
    return not any(map(star.args.get, ("replace", "rename", "ilike")))


def _is_renamed(table: exp.Table) -> bool:
    """Whether its columns get other names, as in `users u (a, b)` or `(users JOIN orders) j`."""
    node: exp.Expr | None = table.parent
    while node and not isinstance(node, exp.Select):
        if isinstance(node, exp.Subquery) and node.alias:
            return True
        node = node.parent
    return bool(table.alias_column_names) or node is None


def _column_of(use: exp.Expr) -> exp.Expr:
    is_its_name = isinstance(use.parent, exp.Column) and use.arg_key == "this"
    return use.parent if use.parent and is_its_name else use


def _qualifier(node: exp.Expr) -> str:
    column = _column_of(node)
    return fold(column.table) if isinstance(column, exp.Column) else ""
