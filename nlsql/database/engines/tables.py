"""Building tables from the rows of a catalog query, with names as the dialect needs them."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sqlglot import Dialect, exp

from nlsql.core.schema import Column, ForeignKey, Table
from nlsql.database.guard.rules import Path


class ColumnRow(NamedTuple):
    table: Path
    kind: str
    table_comment: str | None
    name: str
    type: str
    comment: str | None


class KeyRow(NamedTuple):
    table: Path
    columns: Sequence[str]
    target: Path | None = None
    """None for a primary key."""
    target_columns: Sequence[str] = ()


@dataclass(frozen=True)
class Naming:
    dialect: str
    reserved: Collection[str]
    home: Path
    """The schema whose tables need no qualifying."""
    keeps_case: bool = False
    """Whether a name's case is changed unless it is quoted."""
    usual_case: Callable[[str], str] = str.lower

    def quote(self, name: str) -> str:
        is_plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
        loses_case = self.keeps_case and name != self.usual_case(name)
        if is_plain and not loses_case and name.lower() not in self._keywords:
            return name
        return exp.to_identifier(name, quoted=True).sql(self.dialect)

    def shortest(self, path: Path) -> Path:
        if path[:-1] == self.home:
            return path[-1:]
        return path[-2:] if path[:-2] == self.home[:-1] else path

    def table(self, path: Path) -> str:
        return ".".join(map(self.quote, self.shortest(path)))

    @cached_property
    def _keywords(self) -> set[str]:
        """The engine's reserved words, and those that the guard's parser would trip on."""
        dialect = Dialect.get_or_raise(self.dialect)
        usable = dialect.parser_class.ID_VAR_TOKENS
        keywords = dialect.tokenizer_class.KEYWORDS
        ours = {word for word, kind in keywords.items() if kind not in usable}
        return {word.lower() for word in (*self.reserved, *ours)}


def build_tables(
    columns: Iterable[ColumnRow], keys: Iterable[KeyRow], naming: Naming
) -> list[Table]:
    columns_of: dict[Path, list[ColumnRow]] = defaultdict(list)
    keys_of: dict[Path, list[KeyRow]] = defaultdict(list)
    for column in columns:
        columns_of[column.table].append(column)
    for key in keys:
        keys_of[key.table].append(key)

    def quoted(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(naming.quote, names))

    return [
        Table(
            path,
            ".".join(naming.shortest(path)),
            naming.table(path),
            tuple(Column(row.name, naming.quote(row.name), row.type, row.comment) for row in rows),
            rows[0].kind,
            next((quoted(key.columns) for key in keys_of[path] if key.target is None), ()),
            tuple(
                ForeignKey(
                    quoted(key.columns), naming.table(key.target), quoted(key.target_columns)
                )
                for key in keys_of[path]
                if key.target
            ),
            rows[0].table_comment,
        )
        for path, rows in columns_of.items()
    ]
