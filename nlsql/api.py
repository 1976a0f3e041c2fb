"""What `nlsql.connect` gives: a session whose answers go to data frames and show in notebooks."""

import warnings
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

from nlsql import events
from nlsql.database.export import Export, query_of
from nlsql.errors import NlsqlError
from nlsql.history import History
from nlsql.session import ExampleFilter, Session


class Answer(events.Answer):
    # Not fields, so that an answer can still be compared, copied and pickled as plain data.
    _connection: "Connection | None" = None
    _history = History()
    _run: events.Finished | None = None

    def __getstate__(self) -> dict[str, object]:
        return _fields_of(self)

    @property
    def sql(self) -> str | None:
        """That of its rows."""
        query = query_of(self)
        return query.sql if query else None

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Give every row. Raises NlsqlError if there are none to give, or if they break off."""
        from nlsql.output.arrow import typed_table

        if self.error or not self.rows.columns:
            raise NlsqlError(f"The answer has no rows. {self.error or self.text or ''}".strip())
        with self._export() as export:
            zone = self._connection.timezone if self._connection else "UTC"
            table = typed_table(export, zone) if export.columns else None
        if table is None or export.is_broken:
            raise NlsqlError(export.finished.answer.error)
        for caveat in export.finished.answer.warnings:
            if caveat.kind in ("rerun", "truncated", "incomplete"):
                warnings.warn(caveat.message, stacklevel=2)
        return table.__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> Any:
        """Keep Arrow's types. In NumPy's, one NULL turns a column of integers into floats."""
        import pandas
        import pyarrow

        return pyarrow.table(self).to_pandas(types_mapper=pandas.ArrowDtype)

    def _repr_html_(self) -> str:
        from nlsql.output.html import fragment
        from nlsql.output.presentation import Presentation

        run, session = self._run or events.Finished("", None, self), self._connection
        if session is None:
            return fragment(run, Presentation())
        locale = session.locale_for(run.question or "")
        return fragment(run, Presentation("auto", locale, session.timezone, session.databases))

    def _export(self) -> Export:
        finished, connection = events.Finished("", None, self), self._connection
        if connection and connection.is_open:
            return connection.export(finished)
        max_rows = connection.settings.max_rows if connection else None
        if self.rows.truncated and not self.rows.on_disk and len(self.rows.values) != max_rows:
            raise NlsqlError("Not all rows were kept. Read them before the session is closed.")
        return Export(finished, {}, max_rows)


class Finished(events.Finished):
    answer: Answer

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.answer.__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> Any:
        return self.answer.to_pandas()

    def _repr_html_(self) -> str:
        return self.answer._repr_html_()


class Connection(Session):
    is_open = True

    def close(self) -> None:
        self.is_open = False
        super().close()

    def answer(self, question: str, *, after: Answer | Finished | None = None) -> Answer:
        """Ask, and return the final answer. A follow-up comes `after` an earlier one."""
        earlier = after.answer if isinstance(after, Finished) else after
        *_, finished = self.ask(question, earlier._history if earlier else None)
        assert isinstance(finished, Finished)
        return finished.answer

    def ask(
        self,
        question: str,
        history: History | None = None,
        *,
        example_filter: ExampleFilter | None = None,
    ) -> Iterator[events.Event]:
        for event in super().ask(question, history, example_filter=example_filter):
            yield self._bound(event, history) if isinstance(event, events.Finished) else event

    def sql(self, sql: str, *, history: History | None = None, deferred: bool = False) -> Finished:
        # With a history, the rows are screened for the model, since a question may come after.
        history = history or History()
        return self._bound(super().sql(sql, history=history, deferred=deferred), history)

    def _bound(self, finished: events.Finished, history: History | None) -> Finished:
        answer = Answer(**_fields_of(finished.answer))
        answer._connection, answer._history = self, (history or History()).after(finished)
        answer._run = finished
        return Finished(**_fields_of(replace(finished, answer=answer)))


def _fields_of(value: events.Answer | events.Finished) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}
