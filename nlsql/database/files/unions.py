"""Makes one table of a folder's files that have much the same columns."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import PurePosixPath

import duckdb

from nlsql.database.files.named import Family
from nlsql.database.files.tables.loaded import LoadedTable
from nlsql.database.files.values.sql_text import identifier, literal
from nlsql.database.sources.folders import series_name
from nlsql.language.words import unique
from nlsql.sql.types import NUMBERS, TIMES, duckdb_type

FILE_COLUMN = "file_name"
_SHARED = 0.6
# Files such as sales_01 and sales_02 are one table on less evidence.
_SHARED_IN_A_SERIES = 0.5
# These say nothing of what a table is about.
_COMMONPLACE = {"id", "name"}
# A view of many tables is slow to plan, and a copy of so many rows is quick to make.
_COPIED_ROWS = 1_000_000
_LISTED = 3

_Member = tuple[str, LoadedTable]
"""A file's label, and one of its tables."""


class Unions:
    def __init__(self, connection: duckdb.DuckDBPyConnection, catalog: str) -> None:
        self._connection = connection
        self._names = (f"{catalog}.nlsql_union_{number}" for number in count())
        self._types: dict[str, dict[str, str]] = defaultdict(dict)
        for table, column, type_name in connection.execute(
            "SELECT database_name || '.' || table_name, column_name, data_type "
            "FROM duckdb_columns() WHERE NOT internal ORDER BY column_index"
        ).fetchall():
            self._types[table][column] = type_name

    def merge(self, families: Sequence[Family]) -> Iterator[Family]:
        """Yield the families in their order, with each group in the place of its first."""
        groups: list[list[Family]] = []
        for family in families:
            alike = (group for group in groups if self._are_alike(group[0], family))
            if group := next(alike, None):
                group.append(family)
            else:
                groups.append([family])
        unions = Counter(group[0].file.folder for group in groups if group[1:])
        for first, *others in groups:
            is_alone = unions[first.file.folder] == 1
            yield self._family([first, *others], is_alone=is_alone) if others else first

    def _are_alike(self, one: Family, other: Family) -> bool:
        # A workbook's Budget and Actual have the same columns, and are not one table.
        if not one.file.folder or (one.file.folder, one.sheet) != (other.file.folder, other.sheet):
            return False
        ours, theirs = (
            set(map(str.lower, self._types[family.tables[0].stored_as])) for family in (one, other)
        )
        if series_name(one.file.name).lower() == series_name(other.file.name).lower():
            return len(ours & theirs) >= _SHARED_IN_A_SERIES * len(ours | theirs)
        shared, either = (ours & theirs) - _COMMONPLACE, (ours | theirs) - _COMMONPLACE
        return ours == theirs or len(shared) > _SHARED * len(either)

    def _family(self, group: Sequence[Family], *, is_alone: bool) -> Family:
        first = group[0]
        assert first.file.folder
        by_suffix: dict[str, list[_Member]] = defaultdict(list)
        for family in group:
            for table in family.tables:
                by_suffix[table.suffix].append((family.label, table))
        suffixes = sorted(by_suffix, key=lambda own: (own.removesuffix("_totals"), own))
        tables = [self._union(by_suffix[suffix], suffix) for suffix in suffixes]
        self._doubt_copies(by_suffix[""], tables[0])
        name = first.file.folder.name if is_alone else _group_name(group)
        label = f"{len(group):,} files in {first.file.folder.name}"
        members = tuple(dict.fromkeys(family.name for family in group))
        return Family(name, tables, first.file, label, first.sheet, members)

    def _union(self, members: Sequence[_Member], suffix: str) -> LoadedTable:
        union = LoadedTable(next(self._names), suffix=suffix)
        union.rows = sum(table.rows for _, table in members)
        names: dict[str, str] = {}
        types: dict[str, dict[str, str]] = defaultdict(dict)
        for _, table in members:
            for column, type_name in self._types[table.stored_as].items():
                types[names.setdefault(column.lower(), column)][table.stored_as] = type_name
        values = {name: self._values(name, own, union) for name, own in types.items()}
        file_column = unique([*names.values(), FILE_COLUMN], str.lower)[-1]
        selects = (
            "SELECT "
            + "".join(
                f"{own.get(table.stored_as, 'NULL')} AS {identifier(name)}, "
                for name, own in values.items()
            )
            + f"{literal(label)} AS {identifier(file_column)} FROM {table.stored_as}"
            for label, table in members
        )
        kind = "TABLE" if union.rows <= _COPIED_ROWS else "VIEW"
        self._connection.execute(
            f"CREATE {kind} {union.stored_as} AS {' UNION ALL '.join(selects)}"
        )
        union.comment("the file that the row is from", file_column)
        for name, own in types.items():
            if lacking := [label for label, table in members if table.stored_as not in own]:
                union.doubt(f"{name} is missing from {_listed(lacking)}, where it is NULL.", name)
                union.comment("NULL for the files that lack it", name)
        _gather_reports(members, names, union)
        return union

    def _values(self, name: str, types: Mapping[str, str], union: LoadedTable) -> dict[str, str]:
        """Return SQL for the column in each table that has it, in types that fit together."""
        column = identifier(name)
        if len(set(map(_kind, types.values()))) > 1:
            # A column with no values was given its type on no evidence.
            counts = (f"(SELECT count({column}) FROM {table})" for table in types)
            (filled,) = self._connection.execute(f"SELECT {', '.join(counts)}").fetchall()
            types = {table: types[table] for table, own in zip(types, filled, strict=True) if own}
        if len(set(map(_kind, types.values()))) > 1:
            union.doubt(f"{name} is text, since its type differs from file to file.", name)
            column += "::VARCHAR"
        return dict.fromkeys(types, column)

    def _doubt_copies(self, members: Sequence[_Member], union: LoadedTable) -> None:
        """A second download, or the same export in two formats, would count twice."""
        sizes = Counter(table.rows for _, table in members)
        labels = [label for label, table in members if table.rows > 1 and sizes[table.rows] > 1]
        if not labels:
            return
        *columns, file = map(identifier, self._connection.sql(f"FROM {union.stored_as}").columns)
        for (copies,) in self._connection.execute(
            f"""SELECT list(file ORDER BY file) FROM (
                    SELECT {file} AS file, sum(hash({", ".join(columns)})) AS digest
                    FROM {union.stored_as} WHERE {file} IN (SELECT unnest(?)) GROUP BY ALL)
                GROUP BY digest HAVING count(*) > 1 ORDER BY 1 LIMIT 1""",
            [labels],
        ).fetchall():
            union.doubt(f"{_listed(copies)} hold the same rows, and all of them count.")


def _gather_reports(
    members: Sequence[_Member], names: Mapping[str, str], union: LoadedTable
) -> None:
    """Give the union what was noted of its files: each thing once, with the files that it is of."""

    def own_name(column: str) -> str:
        return names.get(column.lower(), column)

    def files_by(texts: Iterable[tuple[str, str]]) -> list[str]:
        found: dict[str, list[str]] = defaultdict(list)
        for label, text in texts:
            found[text].append(label)
        lines = [f"in {_listed(labels)}, {text}" for text, labels in found.items()]
        more = [f"other files have {len(lines) - _LISTED:,} more."] if lines[_LISTED:] else []
        return lines[:_LISTED] + more

    union.notes += files_by((label, note) for label, table in members for note in table.notes)
    doubts: dict[str, list[tuple[str, str]]] = defaultdict(list)
    comments: dict[str, dict[str, None]] = defaultdict(dict)
    for label, table in members:
        union.ambiguous += map(own_name, table.ambiguous)
        union.unequal_offsets += map(own_name, table.unequal_offsets)
        for column, doubt in table.doubts.items():
            doubts[own_name(column)].append((label, doubt))
        for column, comment in table.comments.items():
            comments[own_name(column)] |= dict.fromkeys(comment.split("; "))
    for column, own in doubts.items():
        for line in files_by(own):
            union.doubt(line, column)
    for column, texts in comments.items():
        if column and len(units := [text for text in texts if text.startswith("in ")]) > 1:
            union.doubt(f"{column} is {' or '.join(units[:_LISTED])}, by the file.", column)
        for text in list(texts)[:_LISTED]:
            union.comment(text, column)


def _group_name(group: Sequence[Family]) -> str:
    """Name one of several groups after what its files share: a sheet, a name or a subfolder."""
    assert group[0].file.folder
    shared: list[set[str | None]] = [
        {family.sheet for family in group},
        {series_name(family.file.name) for family in group},
        {PurePosixPath(family.label).parent.name for family in group},
    ]
    names = (name for own in shared if len(own) == 1 for name in own)
    return next(filter(None, names), group[0].file.folder.name)


def _kind(type_name: str) -> str:
    own = duckdb_type(type_name)
    return "number" if own in NUMBERS else "time" if own in TIMES else own


def _listed(labels: Sequence[str]) -> str:
    if len(labels) > _LISTED:
        return f"{', '.join(labels[: _LISTED - 1])} and {len(labels) - _LISTED + 1:,} other files"
    return " and ".join(labels)
