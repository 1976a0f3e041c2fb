"""Settles a file's ambiguous dates and numbers by how its folder's other files write them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from nlsql.database.files.tables.loaded import LoadedTable
from nlsql.database.sources.source import DataFile


def settled_by_others(
    files: Sequence[DataFile], loaded: Sequence[Sequence[LoadedTable]]
) -> Iterator[tuple[int, DataFile]]:
    """Yield each file to read again, with its place, if all the others agree on its column."""
    known: dict[object, set[str]] = defaultdict(set)
    for file, tables in zip(files, loaded, strict=True):
        for table in tables if file.folder else ():
            for column, convention in table.conventions.items():
                known[file.folder, column.lower()].add(convention)
    for at, (file, tables) in enumerate(zip(files, loaded, strict=True)):
        found = (known[file.folder, name.lower()] for table in tables for name in table.ambiguous)
        agreed = {convention for own in found if len(own) == 1 for convention in own}
        marks = agreed & {".", ","}
        decimal, order = (min(own) if len(own) == 1 else None for own in (marks, agreed - marks))
        if decimal or order:
            yield (
                at,
                replace(file, decimal=file.decimal or decimal, date_order=file.date_order or order),
            )
