"""Reading the rows that the model has seen as quantities, each with its measure and its labels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property

from nlsql.core.results import Cell, Result, cell_text, is_label_name
from nlsql.grounding.facts import Facts
from nlsql.grounding.quantities import MEASURE, STAGES, Context, Quantity, compare, total_of
from nlsql.language.dates import Span, as_span, period_of, together
from nlsql.language.figures import number_in
from nlsql.language.vocabulary import PERCENT, unit_in, vocabulary_of
from nlsql.language.words import split_name, terms_of
from nlsql.sql.meaning import TIME, Labels

_GENERIC = frozenset(terms_of("total sum count number num value n id avg average min max pct"))
_EARLIER, _LATER = ("before", "prev", "previous", "prior", "old"), ("after", "current", "new")
_MAX_OPERANDS = 200


class Evidence:
    def __init__(self, facts: Facts, cited: Iterable[Cell]) -> None:
        self.facts = facts
        self.cells: dict[Cell, Quantity] = {}
        self.labels: dict[Cell, Labels] = {}
        """Of the cells that are labels."""
        self.names: dict[str, Context] = defaultdict(lambda: defaultdict(set))
        """What each visible text stands for."""
        self.terms: dict[str, dict[str, bool]] = defaultdict(dict)
        """The measures that each word stands for, and whether it is in their own names."""
        rows, shown = defaultdict(set), {result.id for result in facts.results.shown()}
        for cell in _stored_cells(cited):
            rows[cell.result.id].add(cell.row)
        self.results = [own for own in facts.results if own.query and own.id in {*shown, *rows}]
        for result in reversed(self.results):
            self._add(result, sorted({*result.shown_rows, *rows[result.id]}))

    @cached_property
    def visible(self) -> list[Quantity]:
        """Those that the model has seen, with its calculations."""
        calculated = (Cell(own, 0, 0) for own in self.facts.results.shown() if not own.query)
        found = [*self.cells.values(), *filter(None, map(self.quantity_of, calculated))]
        return [one for one in found if one.cell.is_evidence and not one.cell.is_hidden]

    def is_an_amount(self, year: str, following: str) -> bool:
        """Whether digits that could be a year are a cell, or count things as in "2025 orders"."""
        if not year.isdigit():
            return False
        queries = [result.query for result in self.results if result.query]
        dated = repr([self.facts.asked, [own.sql for own in queries], self.labels.values()])
        tables = (table.name for own in self.facts.schemas.values() for table in own.tables)
        is_counting = year not in dated and following.partition(" ")[2].startswith(tuple(tables))
        return is_counting or any(one.value == int(year) for one in self.cells.values())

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
            made = made if "-" in expression else replace(made, trend=None)
        elif len(parts) > 1:
            made = replace(next(total_of(parts)), kind="total")
        unit = None if re.search("[*/]", expression) else made.unit
        unit = PERCENT if cell.origin.scale == "percent" else unit
        return replace(made, value=cell.number, cell=cell, unit=unit)

    def _add(self, result: Result, rows: Sequence[int]) -> None:
        table = [[Cell(result, row, at) for row in rows] for at in range(len(result.rows.columns))]
        named = [column for column in table if column and self._is_label(column)]
        # Whole numbers that repeat, such as bedrooms, are labels if the rows need them to differ.
        for column in table if named else ():
            keys = {repr([cell.value for cell in row]) for row in zip(*named, strict=True)}
            values = {cell.value if type(cell.value) is int else None for cell in column}
            if len(keys) < len(rows) >= 2 * len(values) and None not in values:
                named += [column] if column not in named else []
        by_row = [self._labels_of([column[at] for column in named]) for at in range(len(rows))]
        for column, summary in result.summaries.items():
            self._labels_of([Cell(result, row, column) for row in summary.categories])
        names = list(dict.fromkeys(name for labels in by_row for name in labels))
        unique = [name for name in names if len({own.get(name) for own in by_row}) == len(rows)]
        axes = {*(unique[:1] or names or [result.id])} if result.rows.count != 1 else set()
        for column in (column for column in table if column and column not in named):
            kind = self._describe(column[0], names)
            kind = replace(kind, axes=kind.axes | axes)
            for cell, labels in zip(column, by_row, strict=True):
                if (number := _number(cell)) is not None and cell.is_evidence:
                    codes = (
                        unit_in(own)
                        for own in labels.values()
                        if isinstance(own, str) and len(own) == 3
                    )
                    unit = kind.unit or next((own for own in codes if own and own.currencies), None)
                    own = kind.labels | (labels or dict.fromkeys(axes, str(cell.row)))
                    trend = None if kind.trend is None else int(number.compare(0))
                    self.cells[cell] = replace(
                        kind, value=number, cell=cell, labels=own, unit=unit, trend=trend
                    )

    def _is_label(self, column: Sequence[Cell]) -> bool:
        cell = next((cell for cell in column if cell.value is not None), column[0])
        meaning = self.facts.meaning(cell.result, cell.column)
        is_period = "count" not in meaning.functions and period_of(cell.name, cell.value)
        return (
            _number(cell) is None or meaning.is_key or is_label_name(cell.name) or bool(is_period)
        )

    def _labels_of(self, cells: Iterable[Cell]) -> Labels:
        labels: Labels = {}
        periods = []
        for cell in (cell for cell in cells if cell.value is not None):
            text = cell_text(cell.value)[:200]
            if period := period_of(cell.name, cell.value):
                self.labels[cell] = {TIME: period}
                periods.append(period)
                continue
            labels |= self.labels.setdefault(cell, {cell.name.casefold(): text.casefold()})
            if not cell.is_hidden and (cell.is_evidence or not re.search(r"\d", text)):
                self.names[text][cell.name.casefold()].add(text.casefold())
        return labels | ({TIME: span} if (span := together(periods)) else {})

    def _describe(self, cell: Cell, row_dimensions: Sequence[str]) -> Quantity:
        """Return what a column's cells share. `may` and `june` have one measure, and two labels."""
        meaning = self.facts.meaning(cell.result, cell.column)
        words = re.sub(r"\b([qh]) (\d)\b", r"\1\2", " ".join(split_name(cell.name))).split()
        labels = {name: own for name, own in meaning.labels.items() if name not in row_dimensions}
        dated: dict[str, Span] = {word: span for word in words if (span := as_span(word))}
        siblings = set(split_name(" ".join(cell.result.rows.redacted_columns)))
        if (
            not dated
            and TIME not in row_dimensions
            and all(map(siblings.intersection, (_EARLIER, _LATER)))
        ):
            dated = {word: STAGES[word in _LATER] for word in words if word in (*_EARLIER, *_LATER)}
        if not any(meaning.cases) and (period := together(dated.values())):
            labels[TIME] = period
        texts = [own for own in labels.values() if isinstance(own, str)]
        terms = set(terms_of(cell.name)) - set(terms_of(" ".join([*dated, *texts])))
        is_pivoted = labels and len(list(filter(None, meaning.cases))) == 1
        measure = (
            f"{meaning.functions}{meaning.sources}"
            if is_pivoted or not terms - _GENERIC
            else " ".join(sorted(terms))
        )
        for term in {*terms_of(" ".join(meaning.sources)), *terms} - _GENERIC:
            self.terms[term][measure] = (
                self.terms[term].get(measure) or term in terms or not terms - _GENERIC
            )
        for name, label in labels.items():
            if isinstance(label, str):
                self.names[label][name].add(label)
        is_as_stored = not (cell.origin.assumed or {"div", "count"} & set(meaning.functions))
        units = map(unit_in, [cell.name, *(meaning.sources if is_as_stored else ())])
        unit = PERCENT if cell.origin.scale == "percent" else next(filter(None, units), None)
        kinds = {term.kind for term in vocabulary_of("en").find(" ".join(words))}
        is_ratio = (
            "derived" in kinds
            or unit == PERCENT
            or bool({"avg", "div", "max", "min"} & {*meaning.functions, *words})
        )
        trend = 0 if kinds & {"change", "rise"} else None
        return Quantity(
            Decimal(0),
            cell,
            labels | {MEASURE: measure},
            frozenset({*labels, MEASURE}),
            unit,
            is_ratio,
            trend=trend,
        )


def _stored_cells(cells: Iterable[Cell]) -> Iterator[Cell]:
    for cell in cells:
        yield from (
            [cell] if cell.result.query else _stored_cells(cell.result.operands[:_MAX_OPERANDS])
        )


def _number(cell: Cell) -> Decimal | None:
    return number_in(cell.value) if isinstance(cell.value, str) else cell.number
