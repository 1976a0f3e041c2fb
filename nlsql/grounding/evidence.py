"""Reading the rows that the model has seen as quantities, each with its measure and its labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property

from nlsql.core.results import Cell, Result, cell_text, is_label_name
from nlsql.grounding.facts import Facts
from nlsql.grounding.quantities import MEASURE, Context, Quantity, compare, total_of
from nlsql.language.dates import Span, period_of, together
from nlsql.language.figures import number_in
from nlsql.language.vocabulary import PERCENT, column_words, currency_of
from nlsql.sql.meaning import TIME, Labels

_MAX_OPERANDS = 200
_Column = Sequence[Cell]


class Evidence:
    def __init__(self, facts: Facts, cited: Iterable[Cell]) -> None:
        self.facts = facts
        self.cells: dict[Cell, Quantity] = {}
        self.labels: dict[Cell, Labels] = {}
        """Of the cells that are labels."""
        self.tallies: list[Quantity] = []
        """How many rows have each label, where labels repeat."""
        self.names: dict[str, Context] = defaultdict(lambda: defaultdict(set))
        """What each visible text stands for."""
        self.terms: dict[str, dict[str, bool]] = defaultdict(dict)
        """The measures that each word stands for, and whether it is in their own names."""
        self.stretches: set[Span] = set()
        """The periods of rows that have a first and a last date."""
        rows, shown = defaultdict(set), {result.id for result in facts.results.shown()}
        for cell in _stored_cells(cited):
            rows[cell.result.id].add(cell.row)
        self.results = [own for own in facts.results if own.query and own.id in {*shown, *rows}]
        for result in (result for result in reversed(self.results) if result.rows.values):
            self._add(result, sorted({*result.shown_rows, *rows[result.id]}))

    @cached_property
    def visible(self) -> list[Quantity]:
        """Those that the model has seen, with its calculations."""
        made = (Cell(own, 0, 0) for own in self.facts.results.shown() if not own.query)
        found = [*self.cells.values(), *(self.quantity_of(own) for own in made if own.is_evidence)]
        return [one for one in found if one and not one.cell.is_hidden]

    def quantity_of(self, cell: Cell) -> Quantity | None:
        """Return a cell's quantity. That of a calculation has the labels of its operands."""
        if cell.result.query or cell.number is None:
            return self.cells.get(cell)
        operands = dict.fromkeys(cell.result.operands[:_MAX_OPERANDS])
        if not (parts := list(filter(None, map(self.quantity_of, operands)))):
            return None
        made, expression = parts[0], cell.expression
        if len(parts) == 2 and not re.search(r"\+|sum|avg", expression):
            made = next(compare(parts[1], parts[0], ["difference"]))
            made = made if "-" in expression else replace(made, kind="quotient", trend=None)
        elif len(parts) > 1:
            made = replace(total_of(parts)[0], kind="total")
        unit = None if re.search("[*/]", expression) else made.unit
        unit = PERCENT if cell.origin.scale == "percent" else unit
        return replace(made, value=cell.number, cell=cell, unit=unit)

    def _add(self, result: Result, rows: Sequence[int]) -> None:
        table = [[Cell(result, row, at) for row in rows] for at in range(len(result.rows.columns))]
        named = self._label_columns(table)
        for column in named:
            self._read_labels(column)
        by_row = [_merged(self.labels.get(own[at], {}) for own in named) for at in range(len(rows))]
        for at, labels in enumerate(by_row):
            days = {self.labels.get(own[at], {}).get(TIME) for own in named} - {None}
            if isinstance(period := labels.get(TIME), Span) and period not in days:
                self.stretches.add(period)
        names = list(dict.fromkeys(name for labels in by_row for name in labels))
        unique = [name for name in names if len({own.get(name) for own in by_row}) == len(rows)]
        axes = {*(unique[:1] or names or [result.id])} if result.rows.count != 1 else set()
        for column in (column for column in table if column not in named):
            shared = self._describe(column[0], names, axes)
            for cell, labels in zip(column, by_row, strict=True):
                if (number := _number(cell)) is not None and cell.is_evidence:
                    own = {**shared.labels, **(labels or dict.fromkeys(axes, str(cell.row)))}
                    unit = shared.unit or next(filter(None, map(currency_of, own.values())), None)
                    trend = None if shared.trend is None else int(number.compare(0))
                    one = Quantity(number, cell, own, shared.axes, unit, shared.is_ratio)
                    self.cells[cell] = replace(one, trend=trend)

    def _label_columns(self, table: Sequence[_Column]) -> list[_Column]:
        named = []
        for column in table:
            cell = next((cell for cell in column if cell.value is not None), column[0])
            meaning = self.facts.meaning(cell)
            is_period = "count" not in meaning.functions and period_of(_name(column), cell.value)
            if _number(cell) is None or meaning.is_key or is_label_name(cell.name) or is_period:
                named.append(column)
        # Whole numbers that repeat, such as bedrooms, are labels if the rows need them to differ.
        for column in [column for column in table if named and column not in named]:
            keys = {repr([cell.value for cell in row]) for row in zip(*named, strict=True)}
            values = {cell.value if type(cell.value) is int else None for cell in column}
            if len(keys) < len(column) >= 2 * len(values) and None not in values:
                named.append(column)
        return named

    def _read_labels(self, column: _Column) -> None:
        result, name, dimension = column[0].result, _name(column), column[0].name.casefold()
        summary = result.summaries.get(column[0].column)
        categories = summary.categories if summary else {}
        counts = {replace(column[0], row=row): count for row, count in categories.items()}
        for cell in (cell for cell in (*column, *counts) if cell.value is not None):
            text, period = cell_text(cell.value)[:200], period_of(name, cell.value)
            self.labels[cell] = {TIME: period} if period else {dimension: text.casefold()}
            # The model wrote "3-5 minutes" in a CASE, but the data chose its rows.
            is_a_band = cell.origin.from_data and len(column) > 1 and cell.number is None
            is_a_name = is_a_band or cell.is_evidence or not re.search(r"\d", text)
            if is_a_name and not (period or cell.is_hidden):
                self.names[text][dimension].add(text.casefold())
        if not result.preview().truncated:
            firsts = {repr(cell.value): cell for cell in column}
            counts = Counter(firsts[repr(cell.value)] for cell in column)
        axes = frozenset({MEASURE, dimension})
        for cell, count in counts.items() if len(set(counts.values())) > 1 else ():
            if dimension in (labels := self.labels.get(cell, {})):
                own = labels | {MEASURE: f"rows by {dimension}"}
                self.tallies.append(Quantity(Decimal(count), cell, own, axes, kind="total"))

    def _describe(self, cell: Cell, row_dimensions: Sequence[str], axes: set[str]) -> Quantity:
        """Return what a column's cells share. `may` and `june` have one measure, and two labels."""
        meaning, column = self.facts.meaning(cell), self.facts.column_name(cell)
        labels = {name: own for name, own in meaning.labels.items() if name not in row_dimensions}
        if column.period and not (any(meaning.cases) and TIME in labels):
            labels = replace(meaning, cases=[]).labels | {TIME: column.period}
        if isinstance(period := labels.get(TIME), Span):
            labels[TIME] = period.until(self.facts.today)
        terms = column.terms_without(own for own in labels.values() if isinstance(own, str))
        is_pivoted = labels and len(list(filter(None, meaning.cases))) == 1
        measure = f"{meaning.functions}{meaning.sources}" if is_pivoted or not terms else terms
        if column.period and not any(meaning.cases):
            measure = terms or str(meaning.functions)
        for term in {*column.source_terms, *terms.split()} - column_words("generic"):
            self.terms[term][measure] = self.terms[term].get(measure) or not terms or term in terms
        for name, label in labels.items():
            if isinstance(label, str):
                self.names[label][name].add(label)
        is_as_stored = not (cell.origin.assumed or {"div", "count"} & set(meaning.functions))
        unit = column.unit or (column.source_unit if is_as_stored else None)
        unit = PERCENT if cell.origin.scale == "percent" else unit
        is_ratio = column.is_ratio or unit == PERCENT
        is_ratio |= not {"avg", "div", "max", "min"}.isdisjoint(meaning.functions)
        every_axis, trend = frozenset({*labels, *axes, MEASURE}), 0 if column.is_change else None
        labels[MEASURE] = measure
        return Quantity(Decimal(0), cell, labels, every_axis, unit, is_ratio, trend=trend)


def _name(column: _Column) -> str:
    """Return a column's name, or "year" if its values tell that."""
    are_years = all(type(cell.value) is int and 1990 <= cell.value <= 2040 for cell in column)
    return "year" if are_years and len(column) > 1 else column[0].name


def _merged(cells: Iterable[Labels]) -> Labels:
    pairs = [pair for labels in cells for pair in labels.items()]
    period = together(label for _, label in pairs)
    return dict(pairs) | ({TIME: period} if period else {})


def _stored_cells(cells: Iterable[Cell]) -> Iterator[Cell]:
    for cell in cells:
        operands = cell.result.operands[:_MAX_OPERANDS]
        yield from [cell] if cell.result.query else _stored_cells(operands)


def _number(cell: Cell) -> Decimal | None:
    return number_in(cell.value) if isinstance(cell.value, str) else cell.number
