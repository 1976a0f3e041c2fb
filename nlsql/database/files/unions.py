"""Makes one table of a folder's files that have much the same columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count
from pathlib import PurePosixPath

import duckdb

from nlsql.database.files.named import Family
from nlsql.database.files.tables.loaded import LoadedTable
from nlsql.database.files.union_reports import Member, gather_reports, listed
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
        self._keys = {table: _keyed(columns) for table, columns in self._types.items()}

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
        for group in groups:
            is_alone = unions[group[0].file.folder] == 1
            family = self._family(group, is_alone=is_alone) if group[1:] else group[0]
            if strays := _strays(group, families):
                family.tables[0].doubt(
                    f"the rows of {listed(strays)} are in another table, since their columns or "
                    "sheets differ."
                )
            yield family

    def _are_alike(self, one: Family, other: Family) -> bool:
        # A workbook's Budget and Actual have the same columns, and are not one table.
        is_same_sheet = one.tables[0].part == other.tables[0].part or not (one.sheet or other.sheet)
        if not (one.file.folder and one.file.folder == other.file.folder and is_same_sheet):
            return False
        ours, theirs = self._columns(one), self._columns(other)
        if _series(one) == _series(other):
            return len(ours & theirs) >= _SHARED_IN_A_SERIES * len(ours | theirs)
        shared, either = (ours & theirs) - _COMMONPLACE, (ours | theirs) - _COMMONPLACE
        return ours == theirs or len(shared) > _SHARED * len(either)

    def _columns(self, family: Family) -> frozenset[str]:
        return frozenset(self._keys[family.tables[0].stored_as])

    def _family(self, group: Sequence[Family], *, is_alone: bool) -> Family:
        first = group[0]
        assert first.file.folder
        by_suffix: dict[str, list[Member]] = defaultdict(list)
        for family in group:
            for table in family.tables:
                by_suffix[table.suffix].append((family.label, table))
        suffixes = sorted(by_suffix, key=lambda own: (own.removesuffix("_totals"), own))
        tables = [self._union(by_suffix[suffix], suffix) for suffix in suffixes]
        self._doubt_copies(by_suffix[""], tables[0])
        if len(set(map(_series, group))) > 1 and len(set(map(self._columns, group))) > 1:
            tables[0].doubt(
                f"{listed([family.label for family in group])} are one table, since they share "
                f"most columns. If they hold different things, filter on {FILE_COLUMN}."
            )
        is_the_folders = is_alone and not all(family.sheet for family in group)
        name = first.file.folder.name if is_the_folders else _group_name(group)
        label = f"{len(group):,} files in {first.file.folder.name}"
        return Family(name, tables, first.file, label, first.sheet, group)

    def _union(self, members: Sequence[Member], suffix: str) -> LoadedTable:
        union = LoadedTable(next(self._names), suffix=suffix)
        union.rows = sum(table.rows for _, table in members)
        spelt: dict[str, dict[str, str]] = defaultdict(dict)
        for _, table in members:
            for key, column in self._keys[table.stored_as].items():
                spelt[key][table.stored_as] = column
        names = unique(
            [*(next(iter(own.values())) for own in spelt.values()), FILE_COLUMN], str.lower
        )
        file_column, columns = names[-1], dict(zip(names, spelt.values(), strict=False))
        values = {name: self._values(name, own, union) for name, own in columns.items()}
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
        for name, own in columns.items():
            union.spellings[name] = sorted(set(own.values()))
            if lacking := [label for label, table in members if table.stored_as not in own]:
                union.doubt(f"{name} is missing from {listed(lacking)}, where it is NULL.", name)
                union.comment("NULL for the files that lack it", name)
        gather_reports(members, union)
        return union

    def _values(self, name: str, columns: Mapping[str, str], union: LoadedTable) -> dict[str, str]:
        """Return SQL for the column in each table that has it, in types that fit together."""
        values = {table: identifier(column) for table, column in columns.items()}
        kinds = {table: _kind(self._types[table][column]) for table, column in columns.items()}
        if len(set(kinds.values())) > 1:
            # A column with no values is text on no evidence.
            for table in (table for table, kind in kinds.items() if kind == "VARCHAR"):
                filled = f"FROM {table} WHERE {values[table]} IS NOT NULL LIMIT 1"
                if not self._connection.execute(filled).fetchall():
                    del values[table]
        if len({kinds[table] for table in values}) < 2:
            return values
        union.doubt(f"{name} is text, since its type differs from file to file.", name)
        return {table: f"{value}::VARCHAR" for table, value in values.items()}

    def _doubt_copies(self, members: Sequence[Member], union: LoadedTable) -> None:
        """A second download, or the same export in two formats, would count twice."""
        sizes = Counter(table.rows for _, table in members)
        labels = [label for label, table in members if table.rows and sizes[table.rows] > 1]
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
            union.doubt(f"{listed(copies)} hold the same rows, and all of them count.")


def _keyed(columns: Collection[str]) -> dict[str, str]:
    """Order ID and order_id are one column, unless one file has both."""
    keys = {re.sub(r"[\s_.-]", "", column.lower()): column for column in columns}
    return keys if len(keys) == len(columns) else {column.lower(): column for column in columns}


def _series(family: Family) -> str:
    return series_name(family.file.name).lower()


def _strays(group: Sequence[Family], families: Sequence[Family]) -> list[str]:
    """Return the files that belong to the group by their names, and gave it no table."""
    first = group[0]
    if not group[1:] or all(family.sheet for family in group):
        return []
    series = {_series(family) for family in group}
    paths = {family.file.path for family in group}
    strays = (
        other.label
        for other in families
        if other.file.folder == first.file.folder and other.file.path not in paths
        if _series(other) in series
    )
    return list(dict.fromkeys(strays))


def _group_name(group: Sequence[Family]) -> str:
    """Name a group after what its files share: a sheet, a name or a subfolder."""
    shared: list[set[str | None]] = [
        {family.sheet for family in group},
        {series_name(family.file.name) for family in group},
        {PurePosixPath(family.label).parent.name for family in group},
    ]
    names = (name for own in shared if len(own) == 1 for name in own)
    return next(filter(None, names), f"{group[0].file.name}_and_others")


def _kind(type_name: str) -> str:
    own = duckdb_type(type_name)
    return "number" if own in NUMBERS else "time" if own in TIMES else own
