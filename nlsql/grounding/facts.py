"""All that an answer may rest on."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import date

from nlsql.core.references import Results
from nlsql.core.results import Cell, Result
from nlsql.core.schema import Schema
from nlsql.history import History
from nlsql.language.columns import ColumnName, read_column
from nlsql.sql.meaning import Meaning, meanings_of


@dataclass(frozen=True)
class Facts:
    results: Results
    question: str
    today: date
    locale: str
    schemas: Mapping[str, Schema] = field(default_factory=dict)
    history: History = field(default_factory=History)
    knowledge: Sequence[str] = ()
    """The definitions and passages that the model was shown."""
    briefing: str = ""
    """What it was told of the calendar and the tables."""
    row_counts: Set[int] = frozenset()
    _meanings: dict[str, list[Meaning]] = field(default_factory=dict, init=False)

    def meaning(self, cell: Cell) -> Meaning:
        return self._meanings_of(cell.result)[cell.column]

    def column_name(self, cell: Cell) -> ColumnName:
        return read_column(cell.name, cell.result.rows.columns, tuple(self.meaning(cell).sources))

    def _meanings_of(self, result: Result) -> list[Meaning]:
        if not (result.query and (schema := self.schemas.get(result.query.database))):
            return [Meaning() for _ in result.rows.columns]
        if result.id not in self._meanings:
            if result.tables:
                schema = replace(
                    schema, tables=(*(own.as_table() for own in result.tables), *schema.tables)
                )
            earlier = {own.id: self._meanings_of(own) for own in result.tables}
            self._meanings[result.id] = meanings_of(
                result.query.sql, schema, result.rows.columns, earlier
            )
        return self._meanings[result.id]

    @property
    def asked(self) -> str:
        return "\n".join([*self.history.questions, self.question])
