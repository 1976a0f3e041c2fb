"""Gives a table of several files what was noted of each, and doubts where they disagree."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from nlsql.database.files.tables.loaded import IN_PERCENT, LoadedTable

_LISTED = 3

Member = tuple[str, LoadedTable]
"""A file's label, and one of its tables."""


def gather_reports(members: Sequence[Member], union: LoadedTable) -> None:
    names = {spelt: name for name, own in union.spellings.items() for spelt in own} | {"": ""}
    union.notes += _by_files((label, note) for label, table in members for note in table.notes)
    doubts: dict[str, list[tuple[str, str]]] = defaultdict(list)
    comments: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for label, table in members:
        union.ambiguous += (names[column] for column in table.ambiguous)
        for column, doubt in table.doubts.items():
            doubts[names.get(column, column)].append((label, doubt))
        for column, comment in table.comments.items():
            for text in comment.split("; "):
                comments[names.get(column, column)][text].append(label)
        for column, own in table.offsets.items():
            union.offsets.setdefault(names[column], []).extend(own)
    for column, texts in doubts.items():
        for line in _by_files(texts):
            union.doubt(line, column)
    for column, labels in comments.items():
        units = [text for text in labels if column and text.startswith("in ")]
        if units[1:]:
            union.doubt(f"{column} is {' or '.join(units[:_LISTED])}, by the file.", column)
        # A spreadsheet stores 5% as 0.05, where a CSV file's 5% is read as 5.
        elif units == [IN_PERCENT] and len(labels[IN_PERCENT]) < sum(
            bool(own.rows) for _, own in members
        ):
            union.doubt(
                f"{column} is in percent in {listed(labels[IN_PERCENT])}, where 5 means 5%. In the "
                "other files, 5% may be 0.05.",
                column,
            )
        for text in list(labels)[:_LISTED]:
            union.comment(text, column)


def listed(labels: Sequence[str]) -> str:
    if len(labels) > _LISTED:
        return f"{', '.join(labels[: _LISTED - 1])} and {len(labels) - _LISTED + 1:,} other files"
    return " and ".join(labels)


def _by_files(texts: Iterable[tuple[str, str]]) -> list[str]:
    """Word each text once, with the files that it is about."""
    found: dict[str, list[str]] = defaultdict(list)
    for label, text in texts:
        found[text].append(label)
    lines = [f"in {listed(labels)}, {text}" for text, labels in found.items()]
    more = [f"other files have {len(lines) - _LISTED:,} more."] if lines[_LISTED:] else []
    return lines[:_LISTED] + more
