"""What is known of a loaded table: where it is stored, and what was done to it or is in doubt."""

from dataclasses import dataclass, field

IN_PERCENT = "in percent: 5 means 5%"
TOTALS = "\0totals"
"""Stands for the name of the table that holds another's totals, until all files have names."""


@dataclass
class LoadedTable:
    stored_as: str
    part: str | None = None
    """The sheet, the key or the archive's member that it is from."""
    suffix: str = ""
    """What tells it from the main table of that part, such as _2 or _totals."""
    rows: int = 0
    notes: list[str] = field(default_factory=list)
    """For the user alone, since they may quote the file."""
    comments: dict[str, str] = field(default_factory=dict)
    """For the model. Like `doubts`, by column, or under "" for the whole table."""
    doubts: dict[str, str] = field(default_factory=dict)
    ambiguous: list[str] = field(default_factory=list)
    offsets: dict[str, list[int]] = field(default_factory=dict)
    """By column of times that are as written: their offsets from UTC, in minutes."""
    conventions: dict[str, str] = field(default_factory=dict)
    """By column: the decimal mark or the date order with which it was read."""
    spellings: dict[str, list[str]] = field(default_factory=dict)
    """By column of several files: what each calls it."""

    @property
    def has_unequal_offsets(self) -> bool:
        return len({offset for own in self.offsets.values() for offset in own}) > 1

    def comment(self, text: str, column: str = "") -> None:
        self.comments[column] = "; ".join(filter(None, (self.comments.get(column), text)))

    def doubt(self, text: str, column: str = "") -> None:
        self.doubts[column] = " Also, ".join(filter(None, (self.doubts.get(column), text)))
