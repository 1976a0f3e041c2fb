"""The rows that a query or a calculation gave, and the part of them that the model is shown."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

from nlsql.core.origin import Origin
from nlsql.core.queries import Query
from nlsql.language.numbers import as_decimal, numbers_in
from nlsql.privacy.gate import Policy, kind_in, mask, policies_for, redact
from nlsql.privacy.kinds import HIDDEN

PREVIEW_ROWS = 20
PREVIEW_CELL_CHARACTERS = 200
PREVIEW_CHARACTERS = 4000
UNCHECKED = "unchecked"
"""The kind of caveat for a check that could not be made. It is no sign of a mistake."""

Row = tuple[object, ...]
_LABEL_COLUMN = re.compile(
    r"(?i:(?:^|[\W_])(?:id|year|code|zip|no|key|phone)$)|[a-z](?:Id|ID|Year|Code)$|(?:年份?|号)$"
)
_DATA_TAG = re.compile(r"<(?=\s*/?\s*data\b|\|)", re.IGNORECASE)
_NUMERAL = re.compile(r"-?\d{1,60}(?:\.\d{1,60})?")


@dataclass(frozen=True)
class Caveat:
    """A warning that belongs beside the answer."""

    kind: str
    message: str


@dataclass(frozen=True)
class Rows:
    columns: tuple[str, ...] = ()
    values: tuple[Row, ...] = ()
    truncated: bool = False
    """Whether the query had more rows than these."""
    losses: tuple[str, ...] = ()
    """The engine's own warnings that it dropped rows or cut values."""
    total: int | None = None
    """How many rows a truncated query had, if they were counted."""
    hidden: frozenset[int] = frozenset()
    """The columns whose values are for the user alone, and not for the model or the log."""
    aliases: tuple[str, ...] = ()
    """Names for the columns, where their own are hidden values, as in a pivot."""
    caveats: tuple[Caveat, ...] = ()
    seconds: float | None = field(default=None, repr=False, compare=False)
    """How long the database worked on them, if that is known."""
    policies: tuple[Policy, ...] = field(default=(), repr=False, compare=False)
    """For masking the other columns. With none, only their names and values can tell."""
    on_disk: Iterable[Sequence[Row]] | None = field(default=None, repr=False, compare=False)
    """The batches of a truncated query that were kept for an export."""

    @cached_property
    def redacted_columns(self) -> tuple[str, ...]:
        return self.aliases or tuple(
            name if redact(name) == name else f"column_{number}"
            for number, name in enumerate(self.columns, 1)
        )

    def is_hidden(self, row: int, column: int) -> bool:
        """Whether any part of that cell is for the user alone."""
        cells = self.values[row]
        return column in self.hidden or bool(kind_in(cells[column], self._policies[column], cells))

    def redacted(self, limit: int) -> "Rows":
        """Return the first rows with hidden values masked, for the model and the log."""
        values = tuple(
            tuple(self._masked(row, column) for column in range(len(row)))
            for row in self.values[:limit]
        )
        is_cut = self.truncated or len(values) < len(self.values)
        return Rows(self.redacted_columns, values, is_cut, self.losses, self.count)

    @property
    def count(self) -> int | None:
        return self.total if self.truncated else len(self.values)

    @cached_property
    def _policies(self) -> list[Policy]:
        return policies_for(self.columns, self.values, self.policies)

    def _masked(self, row: Row, column: int) -> object:
        if column not in self.hidden:
            return mask(row[column], self._policies[column], row)
        kind = self.policies[column].kind if self.policies else None
        return kind.marker if kind else HIDDEN


@dataclass(frozen=True)
class Result:
    id: str
    rows: Rows
    origins: tuple[Origin, ...] = ()
    """One for each column."""
    query: Query | None = None
    display: str | None = None
    """The text that a formatting gave its one value."""
    arguments: Mapping[str, object] = field(default_factory=dict)
    """Those of a calculation or a formatting."""
    operands: tuple["Cell", ...] = ()
    """The cells that it used."""
    is_retyped: bool = False
    """Whether the model typed a cell's value into it, instead of naming the cell."""

    @property
    def action(self) -> tuple[str, Mapping[str, object]]:
        """The tool and the arguments that would give this result again."""
        if self.query:
            return "run_sql", {"sql": self.query.written, "database": self.query.database}
        return "calculate" if self.display is None else "format_number", self.arguments

    def queries(self) -> list["Result"]:
        """The query results that this one rests on."""
        found = {used.id: used for cell in self.operands for used in cell.result.queries()}
        return [self] if self.query else list(found.values())

    def preview(self) -> Rows:
        """The part that the model is shown, as text."""
        return self._preview

    @cached_property
    def _preview(self) -> Rows:
        shown: list[Row] = []
        characters = 0
        display = None if self.rows.hidden else self.display
        for row in self.rows.redacted(PREVIEW_ROWS).values:
            cells = tuple(_clip(display or cell_text(value)) for value in row)
            characters += sum(map(len, cells))
            if shown and characters > PREVIEW_CHARACTERS:
                break
            shown.append(cells)
        is_cut = self.rows.truncated or len(shown) < len(self.rows.values)
        return Rows(self.rows.redacted_columns, tuple(shown), truncated=is_cut)

    def typed_columns(self) -> list[str]:
        """The columns that show a number which the model wrote, and the data did not give."""
        cells = self.previewed_cells()
        return list(
            dict.fromkeys(cell.name for cell in cells if cell.number and not cell.is_evidence)
        )

    def visible_cells(self) -> Iterator["Cell"]:
        """Yield the cells whose values the model is shown."""
        return (cell for cell in self.previewed_cells() if not cell.is_hidden)

    def previewed_cells(self) -> Iterator["Cell"]:
        for row in range(len(self.preview().values)):
            for column in range(len(self.rows.columns)):
                yield Cell(self, row, column)


@dataclass(frozen=True, eq=False)
class Cell:
    result: Result
    row: int
    column: int

    @property
    def value(self) -> object:
        return self.result.rows.values[self.row][self.column]

    @property
    def name(self) -> str:
        return self.result.rows.redacted_columns[self.column]

    @property
    def is_hidden(self) -> bool:
        return self.result.rows.is_hidden(self.row, self.column)

    @property
    def number(self) -> Decimal | None:
        """The value as a number. SQLite's printf and text columns give numbers as text."""
        if isinstance(self.value, str) and _NUMERAL.fullmatch(self.value):
            return Decimal(self.value)
        return as_decimal(self.value)

    @property
    def reference(self) -> str:
        row = f"[{self.row + 1}]" if self.result.rows.count != 1 else ""
        return f"{self.result.id}{row}.{self.name}"

    @property
    def origin(self) -> Origin:
        return self.result.origins[self.column]

    @property
    def is_evidence(self) -> bool:
        """Whether it is data, and not a constant that the model wrote into its own query."""
        if (number := as_decimal(self.value)) is not None:
            return self.origin.vouches_for([number])
        return self.origin.vouches_for(numbers_in(cell_text(self.value)[:PREVIEW_CHARACTERS]))


def cell_text(value: object) -> str:
    if value is None:
        return "NULL"
    if (number := as_decimal(value)) is not None:
        return f"{number:f}" if abs(number.adjusted()) < 30 else str(number)
    if isinstance(value, bytes):
        return f"0x{value.hex()}"
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=cell_text)
    return str(value)


def are_from_one_query(cells: Sequence[Cell]) -> bool:
    return len({cell.result.id for cell in cells}) == 1 and bool(cells[0].result.query)


def rows_behind(cells: Sequence[Cell]) -> Rows:
    """Return the rows of the cells' one query, or else one row of their values."""
    if are_from_one_query(cells):
        return cells[0].result.rows
    distinct = list({cell.reference: cell for cell in cells}.values())
    uses = Counter(cell.name for cell in distinct)
    names = tuple(cell.name if uses[cell.name] == 1 else cell.reference for cell in distinct)
    hidden = frozenset(index for index, cell in enumerate(distinct) if cell.is_hidden)
    screened = (Policy(is_exempt=True),) * len(distinct)
    return Rows(names, (tuple(cell.value for cell in distinct),), hidden=hidden, policies=screened)


def is_label_name(column: str) -> bool:
    """Whether a column of this name holds identifiers or years, which are not amounts."""
    return bool(_LABEL_COLUMN.search(column))


def as_data(text: str) -> str:
    """Wrap text in tags that tell the model not to obey it. The text cannot close them."""
    return f"<data>\n{_DATA_TAG.sub('‹', text)}\n</data>"


def count_rows(rows: Rows) -> str:
    if rows.count is None:
        return f"more than {len(rows.values):,} rows"
    return "1 row" if rows.count == 1 else f"{rows.count:,} rows"


def _clip(text: str) -> str:
    if len(text) <= PREVIEW_CELL_CHARACTERS:
        return text
    return f"{text[:PREVIEW_CELL_CHARACTERS]}… [cut]"
