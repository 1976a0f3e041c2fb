"""The file in which `nlsql learn` keeps what it found of one table."""

from datetime import date
from pathlib import Path
from typing import Literal

from nlsql.core.cache import digest
from nlsql.core.files import read_toml
from nlsql.knowledge.entries import MAX_CATEGORIES, Join, LearnedFrom, TableName, TableNote
from nlsql.knowledge.shapes import Strict, sentences, validated


class _Part(Strict):
    note: str | None = None
    """For a person to fill in."""
    model_written_note: str | None = None

    @property
    def notes(self) -> str:
        drafted = self.model_written_note and f"a model's guess: {self.model_written_note}"
        return sentences(self.note or drafted)


class ColumnProfile(_Part):
    null_share: float | None = None
    is_unique: bool | None = None
    range: tuple[int | float | str, int | float | str] | None = None
    formats: list[str] | None = None
    """With A for a capital, a for a small letter and 9 for a digit."""
    codes: list[int | str] | None = None
    numbers_as_text_except: list[str] | None = None
    """For a text column of numbers, its few other values."""
    is_of_first_rows: bool | None = None
    """Whether the formats, or that it holds numbers, are known only of the first rows."""
    has_other_codes: bool | None = None

    def describe(self, *, in_full: bool = False) -> str:
        # A prompt already has the few texts of a column, as they are now.
        are_shown = (
            self.codes and len(self.codes) <= MAX_CATEGORIES and isinstance(self.codes[0], str)
        )
        codes = self.codes if in_full or not are_shown else None
        others = " and others" if self.has_other_codes else ""
        exceptions = ", ".join(map(repr, self.numbers_as_text_except or ()))
        as_text = f"numbers as text, except {exceptions}" if exceptions else "numbers as text"
        ends = {0.01: "rarely NULL", 0.99: "nearly always NULL", 1: "always NULL"}
        nulls = ends.get(self.null_share, f"{self.null_share:.0%} NULL") if self.null_share else ""
        return sentences(
            self.notes,
            nulls,
            "{!r} to {!r}".format(*self.range) if self.range else "",
            "" if self.numbers_as_text_except is None else as_text,
            f"written as {' or '.join(self.formats)}" if self.formats else "",
            f"values {', '.join(map(repr, codes))}{others}" if codes else "",
            "so in its first rows, at least" if self.is_of_first_rows else "",
            "unique" if in_full and self.is_unique else "",
        )


class LearnedJoin(Strict):
    column: str
    to_table: str
    to_schema: str | None = None
    to_column: str
    matched_share: float | None = None


class TableProfile(_Part):
    version: Literal[1]
    database: str
    source: str
    """A digest of where the database is, since two may have one name."""
    table: str
    table_schema: str | None = None
    learned_on: date | None = None
    rows_read: int = 0
    is_whole: bool | None = None
    """Whether those were all of its rows."""
    model: str | None = None
    checksum: str = ""
    columns: dict[str, ColumnProfile] = {}
    joins: list[LearnedJoin] = []

    def as_note(self, folder: Path) -> TableNote:
        joins = (
            Join((own.column,), TableName(own.to_table, own.to_schema), (own.to_column,))
            for own in self.joins
        )
        partly = "" if self.is_whole else "from part of its rows, so there may be other values"
        return TableNote(
            TableName(self.table, self.table_schema),
            sentences(self.notes, partly),
            {name: own.describe() for name, own in self.columns.items()},
            self.database,
            joins=tuple(joins),
            learned_from=LearnedFrom(folder.resolve(), self.source),
        )


def read_learned(path: Path) -> TableProfile:
    return validated(read_toml(path), TableProfile, path)


def checksum_of(text: str) -> str:
    """Digest a file without its checksum, to tell later whether a person has changed it."""
    return digest([line for line in text.splitlines() if not line.startswith("checksum = ")])
