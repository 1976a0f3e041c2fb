"""The rows that a query or a calculation gave, and the part of them that the model is shown."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Literal

from nlsql.core.exact import to_json
from nlsql.core.origin import Origin
from nlsql.core.queries import Query
from nlsql.core.schema import Column, Table
from nlsql.core.summary import Summary, summarise
from nlsql.language.numbers import as_decimal, numbers_in
from nlsql.language.tokens import count_tokens
from nlsql.privacy.gate import Policy, kind_in, mask, policies_for, redact
from nlsql.privacy.kinds import HIDDEN

PREVIEW_ROWS = 100
PREVIEW_CELL_CHARACTERS = 200
_PREVIEW_TOKENS = 1800
_CUT_ROWS = 20
_SUMMARISED_COLUMNS = 20
_EXTREME_ROWS = 10
_TRACED_CHARACTERS = 4000
UNCHECKED = "unchecked"
"""The kind of caveat for a check that could not be made. It is no sign of a mistake."""
BREACHES = ("rule", "definition")
"""The kinds of caveat for a query that departs from what the team has written."""

Row = tuple[object, ...]
_LABEL_COLUMN = re.compile(
    r"(?i:(?:^|[\W_])(?:id|year|code|zip|no|key|phone|postal|plz|cp|sku|ean|isbn|version|nr|jahr|año)$|"
    r"(?:post(?:al)?|zip|bar|pin)code$|postleitzahl$|nummer$)|[a-z](?:Id|ID|Year|Code)$|"
    r"(?:年份?|号|邮编|编码)$"
)
_DATA_TAG = re.compile(r"<(?=\s*/?\s*data\b|\|)", re.IGNORECASE)
_NUMERAL = re.compile(r"-?\d{1,60}(?:\.\d{1,60})?")


@dataclass(frozen=True)
class Caveat:
    """A warning that belongs beside the answer."""

    kind: str
    message: str


@dataclass(frozen=True)
class Reference:
    """A piece of the user's own knowledge."""

    kind: Literal["definition", "rule", "metric", "trusted query", "document", "example"]
    name: str
    parameters: tuple[tuple[str, str], ...] = ()
    """The values that a trusted query ran with."""

    def as_json(self) -> dict[str, object]:
        values = {"parameters": dict(self.parameters)} if self.parameters else {}
        return {"kind": self.kind, "name": self.name, **values}


@dataclass(frozen=True)
class Verdict:
    """Whether a query follows a piece of knowledge."""

    reference: Reference
    breach: str | None = None


@dataclass(frozen=True)
class Fetch:
    """Rows that a combined query read from one of its sources."""

    database: str
    table: str
    rows: int
    sql: str = ""
    """For the user alone, since it may list another table's keys."""

    def __str__(self) -> str:
        rows = "1 row" if self.rows == 1 else f"{self.rows:,} rows"
        return f"Fetched {rows} from {self.database}: {self.sql or self.table}"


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
    types: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """DuckDB's name for each column's type, or "", if the engine tells them."""
    fetches: tuple[Fetch, ...] = field(default=(), repr=False, compare=False)
    size: int = field(default=0, repr=False, compare=False)
    """About how many bytes they take, with those on disk."""

    @cached_property
    def redacted_columns(self) -> tuple[str, ...]:
        return self.aliases or tuple(
            name if redact(name) == name else f"column_{number}"
            for number, name in enumerate(self.columns, 1)
        )

    def is_hidden(self, row: int, column: int) -> bool:
        """Whether any part of that cell is for the user alone."""
        cells = self.values[row]
        return column in self.hidden or bool(kind_in(cells[column], self.masking[column], cells))

    def redacted(self, limit: int) -> "Rows":
        """Return the first rows with hidden values masked, for the model and the log."""
        values = tuple(map(self.redacted_row, range(min(limit, len(self.values)))))
        is_cut = self.truncated or len(values) < len(self.values)
        return Rows(self.redacted_columns, values, is_cut, self.losses, self.count)

    def redacted_row(self, row: int) -> Row:
        return tuple(self._masked(self.values[row], column) for column in range(len(self.columns)))

    @property
    def count(self) -> int | None:
        return self.total if self.truncated else len(self.values)

    @property
    def have_been_read(self) -> bool:
        """False for a query that has only been accepted, and so has no columns yet."""
        return bool(self.columns)

    @property
    def is_blank(self) -> bool:
        """Whether there is no row, or nothing but NULL."""
        return all(value is None for row in self.values for value in row)

    @cached_property
    def masking(self) -> list[Policy]:
        """Each column's policy, with what its values add to it."""
        return policies_for(self.columns, self.values, self.policies)

    def _masked(self, row: Row, column: int) -> object:
        if column not in self.hidden:
            return mask(row[column], self.masking[column], row)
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
    tables: tuple["Result", ...] = ()
    """The results that its query read as tables."""
    verdicts: tuple[Verdict, ...] = ()

    @property
    def number(self) -> int:
        return int(self.id[1:])

    @property
    def action(self) -> tuple[str, Mapping[str, object]]:
        """The tool and the arguments that would give this result again."""
        if self.query:
            return "run_sql", {"sql": self.query.written, "database": self.query.database}
        return "calculate" if self.display is None else "format_number", self.arguments

    @property
    def inputs(self) -> list["Result"]:
        """The results whose cells or rows it used."""
        used = (*self.tables, *(cell.result for cell in self.operands))
        return list({result.id: result for result in used}.values())

    def as_table(self) -> Table:
        columns = tuple(
            Column(name, name, "", is_secret=at in self.rows.hidden)
            for at, name in enumerate(self.rows.redacted_columns)
        )
        return Table((self.id,), self.id, self.id, columns)

    def queries(self) -> list["Result"]:
        """The query results that this one rests on."""
        return [own for own in (*self.ancestors, self) if own.query]

    @cached_property
    def ancestors(self) -> tuple["Result", ...]:
        """Its inputs and theirs, each after those that it used."""
        found = {own.id: own for used in self.inputs for own in (*used.ancestors, used)}
        return tuple(found.values())

    def preview(self) -> Rows:
        """The part that the model is shown, as text."""
        return self._preview

    @cached_property
    def _preview(self) -> Rows:
        """All of the rows if they fit, or else a few, since part of a list tells little."""
        may_fit = not self.rows.truncated and len(self.rows.values) <= PREVIEW_ROWS
        shown: list[Row] = []
        tokens = 0
        for row in range(min(len(self.rows.values), PREVIEW_ROWS if may_fit else _CUT_ROWS)):
            cells = self.shown_row(row)
            tokens += count_tokens(" | ".join(cells))
            if shown and tokens > _PREVIEW_TOKENS:
                del shown[_CUT_ROWS:]
                break
            shown.append(cells)
        is_cut = self.rows.truncated or len(shown) < len(self.rows.values)
        return Rows(self.rows.redacted_columns, tuple(shown), truncated=is_cut)

    def shown_row(self, row: int) -> tuple[str, ...]:
        display = None if self.rows.hidden else self.display
        return tuple(clipped(display or cell_text(value)) for value in self.rows.redacted_row(row))

    @cached_property
    def summaries(self) -> dict[int, Summary]:
        """What the model is told of each visible column, if the preview is cut and all is kept."""
        preview, rows = self.preview(), self.rows
        if rows.truncated or not preview.truncated:
            return {}
        found: dict[int, Summary] = {}
        for index, column in enumerate(zip(*rows.values, strict=True)):
            if len(found) == _SUMMARISED_COLUMNS:
                break
            summary = summarise(column)
            seen = (*range(len(preview.values)), *summary.extremes, *summary.categories)
            is_amount = summary.total is not None and not is_label_name(rows.columns[index])
            if (is_amount or summary.categories) and not any(
                rows.is_hidden(row, index) for row in seen
            ):
                found[index] = summary
        return found

    @property
    def shown_rows(self) -> list[int]:
        """The rows that the model sees: those of the preview, and then the extremes."""
        extremes = [row for summary in self.summaries.values() for row in summary.extremes]
        ends = sorted(set(extremes[:_EXTREME_ROWS]))
        return list(dict.fromkeys([*range(len(self.preview().values)), *ends]))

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
        for row in self.shown_rows:
            for column in range(len(self.rows.columns)):
                yield Cell(self, row, column)


@dataclass(frozen=True, eq=False)
class Cell:
    result: Result
    row: int
    column: int

    def __eq__(self, other: object) -> bool:
        is_in_the_same = isinstance(other, Cell) and other.result is self.result
        return is_in_the_same and hash(other) == hash(self)

    def __hash__(self) -> int:
        return self.row << 20 | self.column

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
    def expression(self) -> str:
        """Its reference, or the arithmetic that gave it."""
        arguments = self.result.arguments
        return str(arguments.get("expression") or arguments.get("value") or self.reference)

    @property
    def origin(self) -> Origin:
        return self.result.origins[self.column]

    @property
    def is_evidence(self) -> bool:
        """Whether it is data, and not a constant that the model wrote into its own query."""
        if (number := as_decimal(self.value)) is not None:
            return self.origin.vouches_for([number])
        return self.origin.vouches_for(numbers_in(cell_text(self.value)[:_TRACED_CHARACTERS]))


def breaches_in(verdicts: Iterable[Verdict]) -> tuple[Caveat, ...]:
    return tuple(Caveat(own.reference.kind, own.breach) for own in verdicts if own.breach)


def cell_text(value: object) -> str:
    if value is None:
        return "NULL"
    if (number := as_decimal(value)) is not None:
        return f"{number:f}" if abs(number.adjusted()) < 30 else str(number)
    if isinstance(value, bytes):
        return f"0x{value.hex()}"
    if isinstance(value, bool | list | dict):
        return to_json(value)
    return str(value)


def is_label_name(column: str) -> bool:
    """Whether a column of this name holds identifiers or years, which are not amounts."""
    return bool(_LABEL_COLUMN.search(column))


def as_data(text: str) -> str:
    """Wrap text in tags that tell the model not to obey it. The text cannot close them."""
    return f"<data>\n{_DATA_TAG.sub('‹', text)}\n</data>"


def count_rows(rows: Rows) -> str:
    if rows.truncated and not rows.have_been_read:
        return "accepted, and not run"
    if rows.count is None:
        return f"more than {len(rows.values):,} rows"
    return "1 row" if rows.count == 1 else f"{rows.count:,} rows"


def clipped(text: str, characters: int = PREVIEW_CELL_CHARACTERS) -> str:
    return text if len(text) <= characters else f"{text[:characters]}… [cut]"
