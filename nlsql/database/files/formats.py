"""The ways in which a column of text could be read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CellFormat:
    type: str
    fits: str
    """A template of SQL: whether a cell can be read this way, with nothing lost."""
    value: str
    plain: str = "false"
    """A far quicker test, for the cells that a cast alone reads rightly."""
    unit: str = ""
    loose: str | None = None
    """For a number: its text in plain digits, however many decimals it has."""


@dataclass(frozen=True)
class FormatCandidates:
    formats: dict[str, CellFormat]
    """By decimal mark or by date order, or under "" if those make no difference."""
    hint: str | None = None
    """The reading that the cells make likely, though others fit them too."""
