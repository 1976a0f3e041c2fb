"""Names the tables of the files that are given together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nlsql.database.files.tables.loaded import TOTALS, LoadedTable
from nlsql.database.sources.source import DataFile
from nlsql.language.words import unique


@dataclass(frozen=True)
class NamedTable:
    name: str
    loaded: LoadedTable
    label: str
    """Of its file."""
    main: str
    """The name of the main table of its sheet, which may be its own."""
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
        yield f"Loaded {self.name} from {self.label}: {rows}"
        yield from (
            f"  {self.name}: {note}" for note in (*self.loaded.notes, *self.doubts().values())
        )


def name_tables(
    files: Sequence[DataFile], loaded: Sequence[Sequence[LoadedTable]]
) -> dict[str, NamedTable]:
    found: list[tuple[DataFile, LoadedTable]] = []
    wanted = []
    for file, tables in zip(files, loaded, strict=True):
        mains = [table for table in tables if not table.suffix]
        wanted += [(table.part if len(mains) > 1 else file.name) or "" for table in mains]
        found += [(file, table) for table in tables]
    # The main tables come first, so that a name never depends on what was split from another.
    main_names = unique([name.strip() or "data" for name in wanted], str.lower)
    each_main = iter(main_names)
    owners: list[str] = []
    for _, table in found:
        owners.append(owners[-1] if table.suffix else next(each_main))
    split = [owner + t.suffix for owner, (_, t) in zip(owners, found, strict=True) if t.suffix]
    each_split = iter(unique([*main_names, *split], str.lower)[len(main_names) :])
    names = [next(each_split) if t.suffix else o for o, (_, t) in zip(owners, found, strict=True)]
    rows = zip(names, found, owners, ["", *names], [*names[1:], ""], strict=False)
    return {
        name: NamedTable(name, table, file.label, owner, previous, following)
        for name, (file, table), owner, previous, following in rows
    }
