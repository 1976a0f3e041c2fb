"""Reduces a long stored table to lines that Python can classify.

The first rows, the last, and those that may be no data stay whole. Each run of rows between them
becomes one line that holds its sums.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise

from duckdb import DuckDBPyConnection

from nlsql.database.files.rows.layout import Table
from nlsql.database.files.tables.loaded import LoadedTable
from nlsql.database.files.values.cells import MISSING, NUMBER, Line, fitted
from nlsql.database.files.values.labels import TOTAL
from nlsql.database.files.values.numbers import bare_number
from nlsql.database.files.values.sql_text import CELL, identifier, literal, literals

_EDGE_ROWS = 250
_MAX_LINES, _MAX_CELLS = 50_000, 1_000_000
# A query for each run skips the rest of the table. One for all must sort it.
_MAX_RUNS_ONE_BY_ONE = 100


class Condenser:
    def __init__(
        self,
        connection: DuckDBPyConnection,
        stored: LoadedTable,
        types: Mapping[str, str],
        guess: Table,
        first_row: int,
    ) -> None:
        """`guess` is the table as its first rows show it."""
        self._connection, self._stored, self._guess = connection, stored, guess
        self._names, self._types = list(map(identifier, types)), list(types.values())
        self._first_row, self._rows, self._has_blanks = first_row, stored.rows, False
        self._is_blank = " AND ".join(f"{name} IS NULL" for name in self._names)
        self.is_complete = True
        """Whether every row that may be no data could be looked at."""

    def lines(self, computed: Collection[int]) -> list[Line]:
        most = min(_MAX_LINES, _MAX_CELLS // len(self._names))
        has_surprises = bool(self._guess.left_out or self._guess.outline.changes_rows)
        odd = self._fetch(
            "true" if has_surprises and self._rows <= most else self._is_odd(), most + 1
        )
        if len(odd) > most:
            odd, self.is_complete = [], not has_surprises
        # Each apart, since DuckDB then skips the rest of the table.
        odd += self._fetch(f"rowid < {_EDGE_ROWS}") + self._fetch(
            f"rowid >= {self._rows - _EDGE_ROWS}"
        )
        odd += self._fetch(self._is_among(computed))
        whole = {line.number: line for line in odd}
        places = [-1, *(number - self._first_row for number in sorted(whole)), self._rows]
        runs = list(self._runs([(a + 1, b - 1) for a, b in pairwise(places) if b > a + 1]))
        single = self._fetch(self._is_among([run.number for run in runs if run.count == 1]))
        lines = [*whole.values(), *single, *(run for run in runs if run.count > 1)]
        self._has_blanks = sum(line.count for line in lines) < self._rows
        return sorted(lines, key=lambda line: line.number)

    def delete(self, numbers: Collection[int]) -> int:
        """Delete these lines, and the blank ones. Return how many there were."""
        unwanted = self._is_among(numbers) + f" OR {self._is_blank}" * self._has_blanks
        deleted = self._connection.execute(f"DELETE FROM {self._stored.stored_as} WHERE {unwanted}")
        return int(deleted.fetchall()[0][0])

    def _is_among(self, numbers: Collection[int]) -> str:
        rows = ", ".join(str(number - self._first_row) for number in numbers)
        return f"rowid IN ({rows})" if rows else "false"

    def _is_odd(self) -> str:
        guess, names = self._guess, self._names
        rows = [line for line in guess.data if line.filled > 1]
        keys = [at for at in guess.roles.keys if all(line.cell(at) for line in rows)]
        tests = [f"{names[at]} IS NULL" for at in keys]
        tests += [f"{name} IS NOT NULL" for name in names[guess.outline.width :]]
        # A label that is written once may head more rows than have been seen.
        for at in range(min(2, len(names)) if rows else 0):
            if rows[0].cell(at) and 10 * sum(bool(line.cell(at)) for line in rows) < len(rows):
                tests.append(f"{names[at]} IS NOT NULL")
        texts = [at for at, kind in enumerate(self._types) if kind == "VARCHAR"]
        for at in [at for at in texts if at in guess.kinds.values][:2]:
            is_word = f"{names[at]} >= 'A' AND NOT regexp_matches({names[at]}, '[0-9]')"
            tests.append(f"({is_word} AND {names[at]} NOT IN {literals(MISSING)})")
        if texts and (header := guess.header.main):
            tests.append(f"{names[texts[0]]} = {literal(header.cell(texts[0]))}")
        # A total with a date or a number of its own would have others like it in the first rows.
        if guess.left_out or not any(at in guess.kinds.values for at in keys):
            labels = [at for at in guess.kinds.labels[:2] if at in texts]
            pattern = literal(rf"(?i)^\W*(?:{TOTAL})|(?:{TOTAL})\W*$")
            tests += [f"regexp_matches({names[at]}, {pattern})" for at in labels]
        return " OR ".join(tests) or "false"

    def _fetch(self, condition: str, limit: int = _MAX_CELLS) -> list[Line]:
        cells = ", ".join(
            f"coalesce({self._with_mark(f'{name}::VARCHAR', kind)}, '')"
            for name, kind in zip(self._names, self._types, strict=True)
        )
        found = self._connection.execute(
            f"""SELECT rowid + {self._first_row}, {cells} FROM {self._stored.stored_as}
                WHERE ({condition}) AND NOT ({self._is_blank}) LIMIT {limit}"""
        ).fetchall()
        return [Line(number, cells) for number, *cells in found]

    def _with_mark(self, text: str, kind: str) -> str:
        is_number = kind == "DOUBLE" or kind.startswith("DECIMAL")
        return f"replace({text}, '.', ',')" if is_number and self._guess.roles.mark == "," else text

    def _runs(self, spans: Sequence[tuple[int, int]]) -> Iterator[Line]:
        guess = self._guess
        amounts = [at for at in guess.roles.amounts if guess.kinds.values[at] == NUMBER]
        sums = "".join(f", sum({self._amount(at)})" for at in amounts)
        select = f"SELECT min(nlsql_row), count(*){sums}"
        filled = f"{self._stored.stored_as} WHERE NOT ({self._is_blank})"
        rows = f"(SELECT rowid AS nlsql_row, * FROM {filled})"
        queries = [f"{select} FROM {rows} WHERE nlsql_row BETWEEN {a} AND {b}" for a, b in spans]
        if len(spans) > _MAX_RUNS_ONE_BY_ONE:
            firsts, lasts = map(list, zip(*spans, strict=True))
            queries = [
                f"""{select} FROM {rows} ASOF JOIN (SELECT unnest({firsts}) AS nlsql_first,
                        unnest({lasts}) AS nlsql_last) ON nlsql_row >= nlsql_first
                    WHERE nlsql_row <= nlsql_last GROUP BY nlsql_first"""
            ]
        # Its other cells are those of any plain row.
        left_out = guess.left_out
        plain = [line for line in guess.body if line.number not in left_out]
        pattern = max(plain[1:50] or plain, key=lambda line: line.filled).cells
        for query in queries:
            for start, count, *totals in self._connection.execute(query).fetchall():
                cells = [
                    "" if at in guess.outline.filled or at in guess.roles.amounts else cell
                    for at, cell in enumerate(fitted(pattern, len(self._names)))
                ]
                for at, total in zip(amounts, totals, strict=True):
                    cells[at] = "" if total is None else f"{total:f}".replace(".", guess.roles.mark)
                if count:
                    yield Line(start + self._first_row, cells, count)

    def _amount(self, index: int) -> str:
        name, mark = self._names[index], self._guess.roles.mark
        if self._types[index] != "VARCHAR":
            return f"TRY_CAST({name} AS DOUBLE)"
        bare = f"TRY_CAST({bare_number(mark).replace(CELL, name)} AS DOUBLE)"
        return f"coalesce(TRY_CAST({name} AS DOUBLE), {bare})" if mark == "." else bare
