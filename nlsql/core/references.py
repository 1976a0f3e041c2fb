"""A run's results in order, and the names by which the model refers to their cells."""

import re
from collections.abc import Iterable, Iterator

from nlsql.core.results import Cell, Result, count_rows
from nlsql.errors import ActionError

_REFERENCE = re.compile(r"(r\d+)(?:\[(-?\d{1,9})\])?(?:\.(.+))?", re.DOTALL)


class Results:
    """A run's results, in order: r1, r2 and so on, counting on from its conversation's."""

    def __init__(self, earlier: Iterable[Result] = ()) -> None:
        self._by_id = {result.id: result for result in earlier}
        self._earlier = set(self._by_id)
        self._shown: set[str] = set()
        self._next = max((result.number for result in self), default=0) + 1

    def __iter__(self) -> Iterator[Result]:
        return iter(self._by_id.values())

    @property
    def next_id(self) -> str:
        return f"r{self._next}"

    def count_from(self, result_id: str) -> None:
        self._next = int(result_id[1:])

    def add(self, result: Result) -> Result:
        self._by_id[result.id] = result
        self._next += 1
        return result

    def branch(self, earlier: Iterable["Result"]) -> "Results":
        """Return the results of a child run, which has only `earlier` and reuses no id."""
        child = Results(earlier)
        child._next = self._next
        return child

    def mark_shown(self, result: Result) -> None:
        self._shown.add(result.id)

    def shown(self) -> list[Result]:
        """The results whose values the model may repeat.

        An earlier question's count only beside a new query: alone, last month's figure could
        pass for this month's.
        """
        known = self._shown | (self._earlier if self.queries() else set())
        return [result for result in self if result.id in known]

    def new(self) -> list[Result]:
        return [result for result in self if result.id not in self._earlier]

    def queries(self) -> list[Result]:
        """The query results of this run, without those of earlier questions."""
        return [result for result in self.new() if result.query]

    def find(self, result_id: str) -> Result:
        if result_id not in self._by_id:
            known = ", ".join(self._by_id) or "none yet"
            raise ActionError(f"There is no result {result_id}. Results: {known}.")
        return self._by_id[result_id]

    def cell(self, reference: str) -> Cell:
        """The cell named `r1`, `r1.total` or `r1[2].total`."""
        result, row, column = self._read(reference)
        return Cell(result, _find_row(result, row), _find_column(result, column))

    def column(self, reference: str) -> list[Cell]:
        """Every cell of the column named `r1.total`."""
        result, _, name = self._read(reference)
        _find_row(result, "1")
        if result.rows.truncated:
            raise ActionError(f"Not all rows of {result.id} were kept. Aggregate them in SQL.")
        column = _find_column(result, name)
        return [Cell(result, row, column) for row in range(len(result.rows.values))]

    def _read(self, reference: str) -> tuple[Result, str | None, str | None]:
        match = _REFERENCE.fullmatch(reference.strip())
        if not match:
            raise ActionError(f"{reference} is not a cell. Write r1, r1.total or r1[2].total.")
        result_id, row, column = match.groups()
        return self.find(result_id), row, column


def _find_row(result: Result, number: str | None) -> int:
    count = len(result.rows.values)
    if count == 0 and result.rows.truncated:
        raise ActionError(f"The rows of {result.id} were not kept. Run its query again.")
    if count == 0:
        raise ActionError(f"{result.id} has no rows, so it has no cell to name.")
    if number is None and (count > 1 or result.rows.truncated):
        example = f"{result.id}[1].{result.rows.redacted_columns[0]}"
        raise ActionError(f"{result.id} has {count_rows(result.rows)}. Name one, as in {example}.")
    if not 1 <= int(number or 1) <= count:
        raise ActionError(f"{result.id} has no row {number}. Its rows count from 1 to {count}.")
    return int(number or 1) - 1


def _find_column(result: Result, name: str | None) -> int:
    columns = result.rows.redacted_columns
    # A lone expression with no alias, such as count(*), is what any name must mean.
    if len(columns) == 1 and (name is None or columns[0].endswith(")")):
        return 0
    wanted = (name or "").strip()
    matches = [index for index, column in enumerate(columns) if column == wanted] or [
        index
        for index, column in enumerate(columns)
        if column.casefold() == wanted.strip("\"'`").casefold()
    ]
    if len(matches) > 1:
        raise ActionError(f"{result.id} has several columns named {wanted}. Give each an alias.")
    if not matches:
        problem = f"has no column {wanted}" if name else "has several columns, so name one"
        raise ActionError(f"{result.id} {problem}. Its columns: {', '.join(columns)}.")
    return matches[0]
