"""Names the tables of the files that are given together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from nlsql.database.files.tables.loaded import TOTALS, LoadedTable
from nlsql.database.sources.folders import names_in_a_folder
from nlsql.database.sources.namesakes import distinct_names
from nlsql.database.sources.source import DataFile
from nlsql.language.words import unique


@dataclass(frozen=True)
class Family:
    """A main table, and then the tables that were split from it."""

    name: str
    """What it is called, unless another has that name."""
    tables: Sequence[LoadedTable]
    file: DataFile
    label: str
    sheet: str | None = None
    """Its name, if its file has several."""
    members: Sequence["Family"] = ()
    """Those that it is made of, if it joins several files."""

    @property
    def other_names(self) -> set[str]:
        """Each name that its rows could have, since a folder's names depend on all its files."""
        names = {self.name, *(name for member in self.members for name in member.other_names)}
        if self.file.folder:
            names |= names_in_a_folder(Path(self.file.label)) | {self.file.folder.name}
            names |= {self.tables[0].part or self.name}
        return names


@dataclass(frozen=True)
class NamedTable:
    name: str
    loaded: LoadedTable
    family: Family
    main: str
    """The name of its family's main table, which may be its own."""
    previous: str
    following: str
    """The names of its neighbours. A table's totals follow it."""

    def comment(self, column: str = "") -> str | None:
        if not column and self.loaded.suffix.endswith("_totals"):
            return f"the file's totals and summaries, left out of {self.previous}; do not add them"
        comment = self.loaded.comments.get(column)
        return comment and comment.replace(TOTALS, self.following)

    def doubts(self) -> dict[str, str]:
        doubts = self.loaded.doubts.items()
        return {column: doubt.replace(TOTALS, self.following) for column, doubt in doubts}

    def report(self) -> Iterator[str]:
        rows = "1 row" if self.loaded.rows == 1 else f"{self.loaded.rows:,} rows"
        yield f"Loaded {self.name} from {self.family.label}: {rows}"
        yield from (
            f"  {self.name}: {note}" for note in (*self.loaded.notes, *self.doubts().values())
        )


def families_in(file: DataFile, tables: Sequence[LoadedTable]) -> Iterator[Family]:
    starts = [at for at, table in enumerate(tables) if not table.suffix]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        sheet = (tables[start].part or "") if starts[1:] else None
        name = (file.name if sheet is None else sheet).strip() or "data"
        yield Family(name, tables[start:end], file, file.label, sheet)


def name_tables(families: Sequence[Family], *, numbers_namesakes: bool) -> dict[str, NamedTable]:
    wanted = [family.name for family in families]
    paths = [family.file.path for family in families]
    mains = distinct_names(wanted, paths, by_number=numbers_namesakes)
    # The main tables come first, so that a name never depends on what was split from another.
    split = [
        main + table.suffix
        for main, family in zip(mains, families, strict=True)
        for table in family.tables[1:]
    ]
    split_names = iter(unique([*mains, *split], str.lower)[len(mains) :])
    named = {}
    for main, family in zip(mains, families, strict=True):
        names = [main, *islice(split_names, len(family.tables) - 1)]
        before, after = ["", *names[:-1]], [*names[1:], ""]
        for name, table, *neighbours in zip(names, family.tables, before, after, strict=True):
            named[name] = NamedTable(name, table, family, main, *neighbours)
    return named
