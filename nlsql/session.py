"""The wiring: settings in, a stream of events out."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import TYPE_CHECKING, Self

from nlsql.config import Settings
from nlsql.database.choosing import find_sources
from nlsql.database.connection import Approve, Database
from nlsql.database.passwords import holds_url_password
from nlsql.database.requests import Limits
from nlsql.errors import ActionError, UsageError
from nlsql.events import (
    Answer,
    Event,
    Finished,
    Started,
    Status,
    Usage,
    failure,
    loss_warnings,
    new_run_id,
)
from nlsql.export import Export
from nlsql.history import History
from nlsql.model.address import choose_model
from nlsql.numbers import find_locale, locale_for_question
from nlsql.results import Query, Result, Results, Rows

if TYPE_CHECKING:
    from nlsql.model.chat import Model
    from nlsql.saved.file import SavedQuestion

MAX_QUESTION_CHARACTERS = 10_000
_KEPT_ROWS = 10_000
_COUNTING_SECONDS = 2


class Session:
    """Open databases and a model, for any number of questions. Use it in a `with` block."""

    def __init__(
        self,
        settings: Settings,
        notify: Callable[[str], None] = lambda _: None,
        approve: Approve | None = None,
    ) -> None:
        """`notify` is told of slow or surprising set-up. `approve` is asked before each query."""
        self.settings = settings
        self._locale = find_locale(settings.locale)
        self._notify, self._approve = notify, approve
        self._model: Model | None = None
        self._opening_model = Lock()
        self._model_resources = ExitStack()
        self.databases, self._database_resources = self._open_databases(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._model_resources:
            self._database_resources.close()

    @property
    def today(self) -> date:
        return self.settings.today or date.today()

    def connect(self) -> None:
        for database in self.databases.values():
            database.connect()

    def switch(self, db: list[str]) -> None:
        """Move to other databases, keeping the model. If they cannot be opened, nothing changes."""
        settings = self.settings.model_copy(update={"db": db})
        databases, resources = self._open_databases(settings)
        with resources:
            for database in databases.values():
                database.connect()
            self._database_resources.close()
            self.settings, self.databases = settings, databases
            self._database_resources = resources.pop_all()

    def ask(self, question: str, history: History | None = None) -> Iterator[Event]:
        """Yield the run's events. The last is always Finished, unless set-up raises."""
        question, history = checked_question(question), history or History()
        started = time.monotonic()
        model = self.open_model()
        from nlsql.agent.answers import rows_alone
        from nlsql.agent.loop import solve
        from nlsql.agent.run import Run
        from nlsql.tools.tool import Workspace

        workspace = Workspace(self.databases, self._locale_for(question), Results(history.results))
        run = Run(question, self.today, model, workspace, self.settings.max_steps, history)
        yield Started(run.id, question, tuple(self.databases), model.name)
        try:
            answer: Answer = yield from solve(run)
        except KeyboardInterrupt:
            answer = rows_alone(run, Status.CANCELLED)
        usage = Usage(run.steps, run.input_tokens, run.output_tokens, time.monotonic() - started)
        yield Finished(run.id, question, answer, tuple(workspace.results.new()), usage)

    def sql(self, sql: str, *, history: History | None = None, deferred: bool = False) -> Finished:
        """Run the user's own SQL, with the same guard and limits, and no model.

        With a `history`, its result is one that later questions can cite. If it is `deferred`,
        it runs only when it is exported.
        """
        if not (sql := sql.strip()):
            raise UsageError('There is no SQL. Try: nlsql sql --db demo "SELECT * FROM products"')
        if len(self.databases) > 1:
            raise UsageError("SQL runs on one database. Give --db once.")
        started = time.monotonic()
        (database,) = self.databases.values()
        try:
            if deferred:
                database.approve(sql)
            rows = Rows(truncated=True) if deferred else database.query(sql)
        except ActionError as error:
            return Finished(new_run_id(), None, failure(error))
        result = Result("r1", rows, query=Query(database.name, sql))
        if history is not None:
            from nlsql.tools.run_sql import traced_result

            result = traced_result(Results(history.results).next_id, database, sql, rows)
        answer = Answer(Status.ANSWERED, None, None, rows, (result,), loss_warnings(rows.losses))
        usage = Usage(seconds=time.monotonic() - started)
        return Finished(new_run_id(), None, answer, (result,), usage)

    def rerun(self, saved: "SavedQuestion") -> Finished:
        """Run a saved question's steps on today's data, with no model."""
        from nlsql.saved.rerun import rerun
        from nlsql.tools.tool import Workspace

        started = time.monotonic()
        workspace = Workspace(self.databases, self._locale_for(saved.question or ""))
        answer = rerun(saved, workspace, self.today)
        usage = Usage(seconds=time.monotonic() - started)
        return Finished(new_run_id(), saved.question, answer, tuple(workspace.results), usage)

    def export(self, finished: Finished) -> Export:
        return Export(finished, self.databases, self.settings.max_rows)

    def open_model(self) -> "Model":
        choice = choose_model(self.settings)
        # Imported here, while the workers read their schemas.
        from nlsql.model.opening import open_model

        # A mistyped database is reported before gigabytes of model are fetched.
        self.connect()
        with self._opening_model:
            if self._model is None:
                opening = open_model(choice, self.settings, self._notify)
                self._model = self._model_resources.enter_context(opening)
        return self._model

    def _locale_for(self, question: str) -> str:
        return self._locale if self.settings.locale else locale_for_question(self._locale, question)

    def _open_databases(self, settings: Settings) -> tuple[dict[str, Database], ExitStack]:
        limits = Limits(
            settings.timeout,
            rows=min(settings.max_rows or _KEPT_ROWS, _KEPT_ROWS),
            # Someone who limits the rows does not want to wait for the rest to be counted.
            counting_seconds=0.1 if settings.max_rows else _COUNTING_SECONDS,
            memory_bytes=settings.max_memory_mb * 2**20,
        )
        with ExitStack() as resources:
            scratch = Path(resources.enter_context(TemporaryDirectory(prefix="nlsql-")))
            databases = {
                source.name: resources.enter_context(
                    closing(Database(source, limits, self._approve))
                )
                for source in find_sources(settings, self.today, scratch)
            }
            return databases, resources.pop_all()


def checked_question(question: str) -> str:
    if not any(character.isalnum() for character in question):
        raise UsageError('The question is empty. Try: nlsql --db demo "How many orders are there?"')
    if len(question) > MAX_QUESTION_CHARACTERS:
        raise UsageError(f"The question is longer than {MAX_QUESTION_CHARACTERS:,} characters.")
    if any("\ud800" <= character <= "\udfff" for character in question):
        raise UsageError("The question is not valid text in this terminal's encoding.")
    if holds_url_password(question):
        raise UsageError("The question holds a URL with a password. A database goes after --db.")
    return question.strip()
